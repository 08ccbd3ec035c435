"""The work of fidelity.sh's --unseen, --learnt and --serve: holds the binary's verdicts to the real clients'."""

import argparse
import asyncio
import json
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

import table
import unseen
from cases import Case, learning_cases
from clients import CLIENTS, WITH_PROFILES, Client
from mutant import Mutant, mutants_for
from outcome import ACCEPTS, DROPS_ITEM, FAILS_CALL, FALLS_BACK, LOSES_TOOLS, STOPS, Outcome, reaction_of
from spec import MODERN
from trials import Trials, allow_many_sockets

# A client does not say at which step it gave up, so the two reactions that leave it no tool count as one.
SEVERITY = {ACCEPTS: 0, FALLS_BACK: 1, FAILS_CALL: 2, DROPS_ITEM: 3, LOSES_TOOLS: 4, STOPS: 4}
FLAGS = ["--format", "json", "--no-result-file", "--timeout", "3"]
# These are the tester's own probes, which no client sends.
FLAGS += ["--skip", "transport,guards,documents,calls.unknown-tool"]
RUNS_AT_ONCE = 4


@dataclass
class Expectation:
    case: Case
    # What --serve takes for the case.
    handle: str
    reaction: str
    complaint: str = ""


def settings(client: Client, mutant: Mutant) -> dict[str, str]:
    """The files of a run."""
    files = {"smoke.toml": f'profiles = ["{client.name}"]\n'}
    if mutant.case.variant == MODERN and client.modern_setting:
        files["modern.toml"] = f'extends = "{client.name}"\nmcp.era = "modern-first"\n'
        files["smoke.toml"] = 'profiles = ["./modern.toml"]\n'
    if mutant.case.calls:
        arguments = ", ".join(f"{json.dumps(name)} = {json.dumps(value)}" for name, value in mutant.arguments.items())
        tool = json.dumps(mutant.called_tool)
        files["smoke.toml"] += f'[[call]]\ntool = {tool}\narguments = {{ {arguments} }}\nread_only = true\n'
    return files


async def predict(binary: str, client: Client, case: Case) -> str:
    async with mutants_for([case]) as (mutant,):
        with tempfile.TemporaryDirectory() as home:
            for name, text in settings(client, mutant).items():
                Path(home, name).write_text(text)
            pipe = asyncio.subprocess.PIPE
            environment = {"HOME": home, "PATH": os.environ["PATH"]}
            run = await asyncio.create_subprocess_exec(
                binary, "run", mutant.url, *FLAGS, cwd=home, env=environment, stdin=pipe, stdout=pipe, stderr=pipe
            )
            report, errors = await run.communicate()
    if not report:
        raise SystemExit(f"error: no report for {case.name}: {errors.decode()}")
    verdict = json.loads(report)["clients"][0]
    count = (verdict.get("tool_count") or 0) if verdict["stopped_at"] in (None, "calls") else 0
    call_worked = verdict["stopped_at"] is None and verdict["stages"].get("calls") != "fail"
    return reaction_of(Outcome(tools=[("", "")] * count, call_worked=call_worked), mutant)


async def compare(binary: str, client: Client, expectations: list[Expectation]) -> tuple[int, str]:
    """Prints each disagreement. Returns how many there are, and a summary."""
    slots = asyncio.Semaphore(RUNS_AT_ONCE)

    async def predict_in_turn(case: Case) -> str:
        async with slots:
            return await predict(binary, client, case)

    predictions = await asyncio.gather(*(predict_in_turn(expected.case) for expected in expectations))
    misses = false_alarms = 0
    for expected, predicted in zip(expectations, predictions, strict=True):
        excess = SEVERITY[predicted] - SEVERITY[expected.reaction]
        if excess == 0:
            continue
        misses += excess < 0
        false_alarms += excess > 0
        kind = "miss" if excess < 0 else "false alarm"
        print(f"{client.name}, {kind}: the client {expected.reaction}, the profile {predicted}: '{expected.handle}'")
        if expected.handle != expected.case.name:
            describe(expected)
    total, wrong = len(expectations), misses + false_alarms
    broken = sum(expected.reaction != ACCEPTS for expected in expectations)
    return wrong, (
        f"{client.name}: agrees on {total - wrong} of {total} ({(total - wrong) / total:.1%}); "
        f"{misses} misses and {false_alarms} false alarms; the client does not accept {broken}"
    )


def describe(expected: Expectation) -> None:
    for mutation in expected.case.mutations:
        line = f"    {mutation.message} {mutation.key} {mutation.form}"
        if mutation.edits:
            edit = mutation.edits[-1]
            value = "removed" if edit.action == "remove" else f"= {json.dumps(edit.value)[:120]}"
            line += f": /{'/'.join(map(str, edit.path))} {value}"
        print(line)
    if expected.complaint:
        print(f"    the client says: {' '.join(expected.complaint.split())[:200]}")


def unseen_cases(seed: str, client: Client) -> list[Case]:
    """In the eras that the client speaks by default, as its profile does."""
    tables = [name for name in table.read(client.name).messages if not (client.modern_setting and MODERN in name)]
    return unseen.draw(seed, client.name, tables)


async def measured(seed: str, client: Client) -> list[Expectation]:
    cases = unseen_cases(seed, client)
    results = await Trials(client, f"unseen-{seed}").results(cases)
    return [
        Expectation(case, f"unseen {seed} {client.name} {number}", result.reaction, result.complaint)
        for number, (case, result) in enumerate(zip(cases, results, strict=True))
    ]


def stored(client: Client, every: int) -> list[Expectation]:
    expectations = [
        Expectation(case, case.name, reactions.get((case.mutations[0].key, case.mutations[0].form), ACCEPTS))
        for name, reactions in table.read(client.name).messages.items()
        for case in learning_cases(name)
    ]
    return expectations[::every]


async def serve(handle: str, port: int) -> None:
    match handle.split():
        case ["unseen", seed, client, number]:
            cases = [unseen_cases(seed, CLIENTS[client])[int(number)]]
        case [name, _, _]:
            cases = [case for case in learning_cases(name) if case.name == handle]
        case _:
            cases = []
    if not cases:
        raise SystemExit(f"error: there is no case '{handle}'")
    async with mutants_for(cases, port) as (mutant,):
        print(mutant.url, flush=True)
        await asyncio.Event().wait()


def read_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("fidelity.sh")
    mode = parser.add_mutually_exclusive_group(required=True)
    mode.add_argument("--unseen", metavar="SEED")
    mode.add_argument("--learnt", action="store_true")
    mode.add_argument("--serve", metavar="CASE")
    parser.add_argument("--every", type=int, default=1, metavar="N")
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("clients", nargs="*", metavar="CLIENT")
    arguments = parser.parse_args()
    if unknown := set(arguments.clients) - {client.name for client in WITH_PROFILES}:
        parser.error(f"{', '.join(unknown)} is not a client with a profile")
    return arguments


async def main() -> bool:
    arguments = read_arguments()
    if arguments.serve:
        await serve(arguments.serve, arguments.port)
    scores = []
    for client in [CLIENTS[name] for name in arguments.clients] or WITH_PROFILES:
        expectations = stored(client, arguments.every) if arguments.learnt else await measured(arguments.unseen, client)
        scores.append(await compare(os.environ["MCP_SMOKE"], client, expectations))
    print(*(summary for _, summary in scores), sep="\n")
    return any(wrong for wrong, _ in scores)


if __name__ == "__main__":
    allow_many_sockets()
    raise SystemExit(asyncio.run(main()))
