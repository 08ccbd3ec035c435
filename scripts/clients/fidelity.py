"""The comparison of fidelity.sh: fidelity.py BINARY [CLIENT|FAULT]..."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

BINARY, ASKED = sys.argv[1], sys.argv[2:]
CLIENTS = ["codex", "claude-code", "gemini", "inspector"]
# These checks are of the tester's own probes, or of a process, so no real client of `verify` meets their faults.
NOT_ON_A_CLIENTS_PATH = (
    "guards.",
    "scopes.",
    "writes.",
    "documents.",
    "transport.",
    "stdio.",
    "spec.",
    "calls.contract",
    "calls.provenance",
    "calls.unknown-tool",
)
NEEDS_MORE_THAN_A_SERVER = {
    "made-up host names": "unknown-host private-dns ipv6-only metadata-leads-inward redirect-drops-token plain-http other-port",
    "a smoke.toml or saved state": "bearer-is-stale registrations-lost login-wrong-password csp-blocks-callback consent-answered-307",
    "other clients beside it": "one-request-at-a-time",
    "a fixed order of requests": "replicas-without-affinity",
    "a user who signs in unprompted": "challenge-is-403",
}
NOT_COMPARABLE = {
    # Its tools/list races with the refused GET, so it has tools in some runs and none in others.
    ("inspector", "get-answered-400"),
    # It lists a tool that it does not offer to its model, and `verify` sees only the list.
    ("codex", "tuples-of-draft-07"),
}


@dataclass
class Trial:
    client: str
    version: str
    fault: str
    profile: str
    real: str
    words: str


def faults() -> list[str]:
    listing = subprocess.run([BINARY, "demo", "--list-faults"], capture_output=True, text=True, check=True).stdout
    left_out = " ".join(NEEDS_MORE_THAN_A_SERVER.values()).split()
    rows = (line.split() for line in listing.splitlines())
    return [name for name, check, *_ in rows if name not in left_out and not check.startswith(NOT_ON_A_CLIENTS_PATH)]


@contextmanager
def serving(fault: str) -> Iterator[list[str]]:
    """Yields the URL, and the flags that its certificate needs."""
    command = [BINARY, "demo", "--serve", "--fault", fault]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as server:
        try:
            assert server.stdout
            url, _bearers = server.stdout.readline().strip(), server.stdout.readline()
            yield [url, *(server.stdout.readline().split() if url.startswith("https") else [])]
        finally:
            server.terminate()


def report(fault: str, *command: str) -> Any:
    with serving(fault) as target:
        flags = [*target, "--format", "json", "--no-result-file"]
        done = subprocess.run([BINARY, *command, *flags], capture_output=True, text=True, check=False)
    return json.loads(done.stdout or sys.exit(f"{fault}: {done.stderr}"))


def verdict(client: Any, with_calls: bool) -> str:
    """A client does not say at which step it gave up, so only whether it did is compared."""
    if client["stopped_at"] not in (None, "calls"):
        return "stops"
    calls = "" if not with_calls else ", calls fail" if client["stages"]["calls"] == "fail" else ", calls work"
    return f"{client['tool_count']} tools{calls}"


def trial(client: str, fault: str) -> Trial:
    predicted = report(fault, "run", "--timeout", "3", "--profile", client, "--skip", "transport,guards,documents")
    seen = report(fault, "clients", "verify", "--timeout", "40", "--client", client)
    real = seen["clients"][0]
    with_calls = real["call_count"] > 0
    words = "; ".join(check["message"] for check in seen["checks"] if "evidence" in check)
    return Trial(client, real["client_runtime_version"], fault, verdict(predicted["clients"][0], with_calls), verdict(real, with_calls), words)


def main() -> int:
    applying = faults()
    if unknown := set(ASKED) - {*CLIENTS, *applying}:
        sys.exit(f"error: {', '.join(unknown)} is neither a client nor a fault that applies")
    clients = [client for client in CLIENTS if client in ASKED] or CLIENTS
    pairs = [(client, fault) for fault in [fault for fault in applying if fault in ASKED] or applying for client in clients]
    trials = []
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 4) + 1) as pool:
        for done in pool.map(lambda pair: trial(*pair), [pair for pair in pairs if pair not in NOT_COMPARABLE]):
            trials.append(done)
            agrees = done.profile == done.real
            told = f"ok: {done.real}" if agrees else f"DIFFERS: the profile {done.profile}; the client {done.real}; {done.words}"
            print(f"{done.fault:<30}{done.client:<13}{told}", flush=True)
    for client in clients:
        own = [done for done in trials if done.client == client]
        print(f"{client} {own[0].version}: agrees on {sum(done.profile == done.real for done in own)} of {len(own)} faults")
    agreeing = sum(done.profile == done.real for done in trials)
    print(f"fidelity: {agreeing} of {len(trials)} agree, {datetime.now(UTC):%F}")
    return agreeing != len(trials)


sys.exit(main())
