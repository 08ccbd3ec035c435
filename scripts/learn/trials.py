"""Runs cases through a real client, in batches between healthy controls, and keeps the reactions under target/."""

import asyncio
import json
import re
import resource
import sys
import time
from collections import defaultdict
from dataclasses import asdict, dataclass, replace

from cases import Case
from clients import Client
from mutant import Mutant, mutants_for
from outcome import ACCEPTS, STOPS, Outcome, reaction_of
from sandbox import new_sandbox
from spec import ROOT

CACHE = ROOT / "target" / "learn"
BATCH_TIME_LIMIT = 300
# Sign-ins share one file of tokens, which a client rewrites for each.
SIGN_IN_BATCH_SIZE = 60
# A second try is given this much less load.
SECOND_TRY_DIVISOR = 3
TIMED_OUT = re.compile(r"timed out|time-?out|deadline", re.IGNORECASE)


@dataclass
class Result:
    reaction: str
    complaint: str
    # Whether load could explain it: the client ran out of time, never met a mutation, or did not use its token.
    is_doubtful: bool = False


def allow_many_sockets() -> None:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


async def run(client: Client, cases: list[Case]) -> list[tuple[Mutant, Outcome]]:
    """One process of the client, with a server for each case."""
    async with mutants_for(cases) as mutants, new_sandbox() as sandbox:
        try:
            async with asyncio.timeout(BATCH_TIME_LIMIT):
                outcomes = await client.drive(sandbox, mutants)
        except (EOFError, TimeoutError) as error:
            outcomes = {mutant.name: Outcome(complaint=f"it ended or hung: {error}") for mutant in mutants}
    return [(mutant, outcomes[mutant.name]) for mutant in mutants]


def result_of(mutant: Mutant, outcome: Outcome) -> Result:
    reaction = reaction_of(outcome, mutant)
    met_none = mutant.served.isdisjoint(mutation.message for mutation in mutant.case.mutations)
    if met_none and mutant.case.mutations:
        return Result(reaction, f"it never met the mutation; {outcome.complaint[:400]}", is_doubtful=True)
    has_timed_out = reaction != ACCEPTS and bool(TIMED_OUT.search(outcome.complaint))
    has_wasted_token = "token" in mutant.served and not outcome.tools
    return Result(reaction, outcome.complaint[:400], is_doubtful=has_timed_out or has_wasted_token)


async def run_controlled(client: Client, cases: list[Case]) -> list[Result]:
    """A batch counts only if its controls are healthy. If they are not, each half is tried on its own."""
    control = replace(cases[0].control, calls=any(case.calls for case in cases))
    first, *results, last = [result_of(*pair) for pair in await run(client, [control, *cases, control])]
    if first.reaction == last.reaction == ACCEPTS:
        return results
    complaint = first.complaint or last.complaint
    print(f"  a control failed beside {len(cases)} cases: {complaint}", file=sys.stderr)
    if len(cases) > 1:
        middle = len(cases) // 2
        return await run_controlled(client, cases[:middle]) + await run_controlled(client, cases[middle:])
    if result_of(*(await run(client, [control]))[0]).reaction != ACCEPTS:
        raise SystemExit(f"error: {client.name} fails with a healthy server: {complaint}")
    return [Result(STOPS, f"it takes other servers with it: {complaint}", is_doubtful=True)]


def may_hang(case: Case) -> bool:
    """Whether the client may never see an answer. Such cases share batches, so that their time-outs overlap."""
    return any(not one.edits or len(one.edits[-1].path) < 2 for one in case.mutations)


def disturbs_others(case: Case) -> bool:
    """A token that has expired is renewed for each request, and meanwhile the client cannot read its other tokens."""
    return any(mutation.key == "/expires_in" for mutation in case.mutations)


def batches(cases: list[Case], size: int) -> list[list[Case]]:
    found = []
    groups = defaultdict(list)
    for case in sorted(cases, key=may_hang):
        if disturbs_others(case):
            found.append([case])
        else:
            groups[case.variant, case.signs_in].append(case)
    for (_, signs_in), group in groups.items():
        step = min(size, SIGN_IN_BATCH_SIZE) if signs_in else size
        found += [group[start : start + step] for start in range(0, len(group), step)]
    return found


class Trials:
    """The reactions of one version of a client."""

    def __init__(self, client: Client, purpose: str) -> None:
        self.client = client
        self.file = CACHE / f"{client.name}-{client.version}-{purpose}.jsonl"
        self.file.parent.mkdir(parents=True, exist_ok=True)
        self.file.touch()
        self.known: dict[str, Result] = {}
        for line in self.file.read_text().splitlines():
            entry = json.loads(line)
            self.known[entry["digest"]] = Result(**entry["result"])

    async def results(self, cases: list[Case]) -> list[Result]:
        await self.measure([case for case in cases if case.digest not in self.known], self.client.batch_size)
        doubtful = [case for case in cases if self.known[case.digest].is_doubtful]
        await self.measure(doubtful, self.client.batch_size // SECOND_TRY_DIVISOR, is_second_try=True)
        return [self.known[case.digest] for case in cases]

    async def measure(self, cases: list[Case], size: int, is_second_try: bool = False) -> None:
        done, began = 0, time.monotonic()
        for batch in batches(cases, size):
            results = await run_controlled(self.client, batch)
            with self.file.open("a") as file:
                for case, result in zip(batch, results, strict=True):
                    result.is_doubtful &= not is_second_try
                    self.known[case.digest] = result
                    print(json.dumps({"case": case.name, "result": asdict(result), "digest": case.digest}), file=file)
            done += len(batch)
            what = "doubtful cases again" if is_second_try else "cases"
            seconds = time.monotonic() - began
            print(f"{self.client.name}: {done} of {len(cases)} {what}, {seconds:.0f} s", file=sys.stderr)
