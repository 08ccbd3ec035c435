"""Measures what of a tool's result a client passes on to its model: results.py CLIENT

Codex sets its limit by model. Its driver names a model that it does not know, which gets about a quarter of the
room that its own models get.
"""

import asyncio
import json
import re
import sys
from typing import Any

from cases import Case, Edit, Mutation
from clients import CLIENTS, Client
from outcome import Outcome
from trials import run

SHORTEST, LONGEST = 1000, 1_000_000
WORDS = "the quick brown fox jumps over the lazy dog "
MARKERS = {"start": "START-MARK", "middle": "MIDDLE-MARK", "end": "END-MARK"}
FORMS = {"text": "TEXT-MARK", "structure": "STRUCTURE-MARK"}
SAVED_FILE = re.compile(r"/\S+\.txt")


def prose(length: int) -> str:
    """One line of words, with the markers in it."""
    start, middle, end = (f" {marker} " for marker in MARKERS.values())
    room = length - len(start.lstrip() + middle + end.rstrip())
    words = (WORDS * (room // len(WORDS) + 1))[:room]
    return (start + words[: room // 2] + middle + words[room // 2 :] + end).strip()


def blocks(text: str) -> list[dict[str, str]]:
    return [{"type": "text", "text": text}]


async def call(client: Client, result: dict[str, Any]) -> Outcome:
    """Each call has a process to itself, since the results of one turn may share a budget."""
    mutation = Mutation("tools/call", "/result", "given", (Edit("set", ("result",), result),))
    ((mutant, outcome),) = await run(client, [Case(mutations=(mutation,), calls=True)])
    if "tools/call" not in mutant.served or outcome.received is None:
        raise SystemExit(f"error: {client.name} sent its model no result: {outcome.complaint[:400]}")
    return outcome


def found_in(outcome: Outcome, markers: dict[str, str]) -> list[str]:
    return [name for name, marker in markers.items() if marker in json.dumps(outcome.received)]


async def arrives_whole(client: Client, length: int) -> bool:
    text = prose(length)
    outcome = await call(client, {"content": blocks(text)})
    # A time-out would otherwise pass for the limit.
    if not outcome.call_worked:
        print(f"warning: the call failed at {length} characters: {outcome.complaint[:400]}", file=sys.stderr)
    return text in json.dumps(outcome.received)


async def longest_whole(client: Client) -> int:
    if not await arrives_whole(client, SHORTEST):
        raise SystemExit(f"error: {client.name} does not pass on {SHORTEST} characters whole")
    whole, too_long = SHORTEST, LONGEST + 1
    while too_long - whole > 1:
        length = max(whole + 1, int((whole * too_long) ** 0.5))
        if await arrives_whole(client, length):
            whole = length
        else:
            too_long = length
    return whole


async def fate_of_text(client: Client, length: int) -> str:
    outcome = await call(client, {"content": blocks(prose(length))})
    received = json.dumps(outcome.received)
    facts = [f"about {len(received)} arrive", f"markers: {', '.join(found_in(outcome, MARKERS)) or 'none'}"]
    if SAVED_FILE.search(received):
        facts.append("the model is pointed to a file")
    if not outcome.call_worked:
        facts.append("the call fails")
    return "; ".join(facts)


async def fate_of_structure(client: Client, content: list[dict[str, str]]) -> str:
    outcome = await call(client, {"content": content, "structuredContent": {"value": FORMS["structure"]}})
    return (" and ".join(found_in(outcome, FORMS)) or "nothing") if outcome.call_worked else "the call fails"


async def report(client: Client) -> None:
    print(client.name, client.version)
    print("text beside structuredContent:", await fate_of_structure(client, blocks(FORMS["text"])))
    print("structuredContent with empty content:", await fate_of_structure(client, []))
    longest = await longest_whole(client)
    print(f"longest whole text: {'at least ' if longest == LONGEST else ''}{longest} characters")
    if longest < LONGEST:
        for length in sorted({longest + 1, min(longest * 3 // 2, LONGEST), LONGEST}):
            print(f"of {length} characters:", await fate_of_text(client, length))


if __name__ == "__main__":
    names = [name for name, client in CLIENTS.items() if client.has_model]
    if len(sys.argv) != 2 or sys.argv[1] not in names:
        raise SystemExit(f"usage: learn.sh --results {'|'.join(names)}")
    asyncio.run(report(CLIENTS[sys.argv[1]]))
