"""The measurements of bench.sh: bench.py BINARY [PART...]."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import hostile

BINARY = sys.argv[1]
missed: list[str] = []


@dataclass
class Cost:
    seconds: float
    mib: float
    output: str = ""

    def __str__(self) -> str:
        return f"{self.seconds * 1000:.0f} ms, {self.mib:.1f} MiB"


def measure(command: list[str], env: dict[str, str] | None = None, codes: tuple[int, ...] = (0,)) -> Cost:
    """One run in a fresh home. GNU time reads the peak, since a child of Python would inherit Python's."""
    with tempfile.TemporaryDirectory() as home:
        began = time.perf_counter()
        done = subprocess.run(
            ["/usr/bin/time", "-f", "%M", "-o", "peak", *command],
            cwd=home,
            env={**os.environ, "HOME": home, **(env or {})},
            capture_output=True,
            text=True,
            timeout=600,
            check=False,
        )
        seconds = time.perf_counter() - began
        if done.returncode not in codes:
            sys.exit(f"{command[:3]} exited with {done.returncode}:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
        return Cost(seconds, int(Path(home, "peak").read_text().split()[-1]) / 1024, done.stdout)


def median(costs: list[Cost]) -> Cost:
    return Cost(statistics.median(cost.seconds for cost in costs), statistics.median(cost.mib for cost in costs))


def target(title: str, value: float, least: float = 0, most: float = float("inf")) -> None:
    met = least <= value <= most
    print(f"{'ok    ' if met else 'MISSED'} {title}: {value:.1f} ({f'at least {least}' if least else f'at most {most}'})")
    if not met:
        missed.append(title)


def note(words: str) -> None:
    print(f"       {words}", flush=True)


@contextmanager
def demo(*flags: str) -> Iterator[str]:
    command = [BINARY, "demo", "--serve", "--tools-only", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            assert server.stdout
            yield server.stdout.readline().strip()
        finally:
            server.terminate()


def inspector() -> None:
    with demo() as url, tempfile.TemporaryDirectory() as folder:
        browser = Path(folder, "xdg-open")
        browser.write_text('#!/bin/sh\nexec curl --silent --location --output /dev/null "$1"\n')
        browser.chmod(0o755)
        env = {
            "PATH": f"{folder}:{os.environ['PATH']}",
            "BROWSER": str(browser),
            "MCP_AUTO_OPEN_ENABLED": "true",
            "MCP_INSPECTOR_SECRET_STORE": "file",
            "NODE_COMPILE_CACHE": f"{folder}/cache",
        }
        listing = ["mcp-inspector", "--cli", url, "--format", "json", "--method", "tools/list"]
        # In turns, so that both meet the same load. The first pair warms the caches.
        pairs = [(measure([BINARY, "run", url]), measure(listing, env)) for _ in range(12)][1:]
    assert all("4 of 4 clients work" in ours.output and "list_pages" in theirs.output for ours, theirs in pairs)
    ours, theirs = median([pair[0] for pair in pairs]), median([pair[1] for pair in pairs])
    note(f"a default run: {ours}; Inspector signing in and listing once: {theirs}")
    target("times faster than Inspector", theirs.seconds / ours.seconds, least=30)
    target("times smaller than Inspector", theirs.mib / ours.mib, least=7)


def repeated(*flags: str) -> Cost:
    with demo(*flags) as url:
        return median([measure([BINARY, "run", url]) for _ in range(5)])


def latency() -> None:
    target("round trips, with 100 ms added to each answer", repeated("--latency", "100").seconds / 0.1, most=16)


def tools() -> None:
    few, many = repeated("--more-tools", "995"), repeated("--more-tools", "9995")
    note(f"1,000 tools: {few}; 10,000 tools: {many}")
    target("growth in time", many.seconds / few.seconds, most=12)
    target("growth in memory", many.mib / few.mib, most=12)


def comparison(more_tools: int) -> Cost:
    """`diff` of two files in which every tool has a breaking change, one to review and a safe one."""
    with demo("--more-tools", str(more_tools)) as url, tempfile.TemporaryDirectory() as folder:
        old, new = Path(folder, "old.json"), Path(folder, "new.json")
        measure([BINARY, "run", url, "--write-baseline", str(old)])
        baseline = json.loads(old.read_text())
        for part in baseline["catalogue"]["parts"]:
            for tool in part["see"].get("tools", {}).values():
                tool["description"] += " It is slow."
                tool["inputSchema"]["properties"].update(project={"type": "string"}, page={"type": "integer"})
                tool["inputSchema"]["required"].append("project")
        new.write_text(json.dumps(baseline, indent=2))
        costs = [measure([BINARY, "diff", str(old), str(new)], codes=(1,)) for _ in range(5)]
    assert all(f"{more_tools + 5} breaking changes" in cost.output for cost in costs)
    return median(costs)


def changes() -> None:
    few, many = comparison(995), comparison(9995)
    note(f"comparing 1,000 changed tools: {few}; 10,000: {many}")
    target("growth in a comparison's time", many.seconds / few.seconds, most=12)
    target("growth in a comparison's memory", many.mib / few.mib, most=12)


def fleet() -> None:
    with ExitStack() as servers, tempfile.NamedTemporaryFile("w") as targets:
        print(*(servers.enter_context(demo()) for _ in range(500)), sep="\n", file=targets, flush=True)
        cost = measure([BINARY, "run", "--targets", targets.name])
    assert "500 of 500 servers pass" in cost.output
    note(f"500 servers: {cost}")
    target("MiB for 500 servers", cost.mib, most=200)


def report() -> None:
    with tempfile.NamedTemporaryFile("r+") as results:
        measure([BINARY, "demo", "--fault", "waf-blocks-claude", "--result-file", results.name], codes=(1,))
        lines = [json.loads(line) for line in results]
        servers = ["".join(json.dumps({**line, "base_url": f"https://{n}.test/mcp"}) + "\n" for line in lines) for n in range(50)]
        results.writelines(servers[n % 50] for n in range(1_000_000 // len(lines)))
        results.flush()
        cost = measure([BINARY, "report", results.name])
    assert "49.test" in cost.output
    note(f"report on 1,000,000 lines: {cost}")
    target("MiB for report", cost.mib, most=50)


def hostile_answers() -> None:
    peaks = []
    for name, (_, words) in hostile.CASES.items():
        with hostile.serve(name) as url:
            cost = measure([BINARY, "run", url, "-v", "--har", "run.har"], codes=(0, 1, 3))
        assert words in cost.output, f"{name} does not say {words!r}:\n{cost.output[-2000:]}"
        note(f"{name}: {cost}")
        peaks.append(cost.mib)
    endless = measure([BINARY, "run", "--", "cat", "/dev/zero"], codes=(1,))
    assert "16 MiB" in endless.output
    note(f"an endless line over stdio: {endless}")
    target("MiB against the worst answer", max(*peaks, endless.mib), most=256)


PARTS: dict[str, Callable[[], None]] = {
    "inspector": inspector,
    "latency": latency,
    "tools": tools,
    "changes": changes,
    "fleet": fleet,
    "report": report,
    "hostile": hostile_answers,
}

if unknown := set(sys.argv[2:]) - set(PARTS):
    sys.exit(f"error: there is no part {', '.join(unknown)}")
for part in sys.argv[2:] or PARTS:
    PARTS[part]()
print(f"bench: missed {'; '.join(missed)}" if missed else "bench: every target is met")
sys.exit(bool(missed))
