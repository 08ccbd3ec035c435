"""The clients without a model: a program of ours tries every server with the client's code, and prints the outcomes.

It is given a file of jobs, and prints a line of JSON for each: {name, connected, tools, call_worked, complaint}.
"""

from pathlib import Path

from mutant import Mutant
from outcome import Outcome
from samples import FIRST_TOOL
from sandbox import Sandbox
from spec import MODERN

# Seconds for a whole job. The Python SDK waits ten for server/discover, and then falls back.
PATIENCE = 14


async def drive(command: list[str | Path], sandbox: Sandbox, mutants: list[Mutant]) -> dict[str, Outcome]:
    jobs = [
        {
            "name": mutant.name,
            "url": mutant.url,
            "modern": mutant.case.variant == MODERN,
            "signs_in": mutant.case.signs_in,
            "calls": mutant.case.calls,
            "arguments": mutant.arguments,
            "uncalled": FIRST_TOOL,
            "patience": PATIENCE,
        }
        for mutant in mutants
    ]
    process = await sandbox.start(*command, sandbox.write("jobs", jobs))
    outcomes = {}
    for _ in jobs:
        line = await process.receive(lambda message: "connected" in message)
        tools = [(name, "") for name in line["tools"]]
        outcomes[line["name"]] = Outcome(line["connected"], tools, line["call_worked"], line["complaint"])
    return outcomes
