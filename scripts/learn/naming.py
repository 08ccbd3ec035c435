"""Measures what a client makes of tools' names and descriptions before it offers them to its model."""

import itertools
import string
from typing import Any

from cases import Case, Edit, Mutation
from clients import Client
from trials import run

LONG_NAME = 300
LONG_DESCRIPTION = 100_000
ODD_CHARACTERS = string.punctuation + " é"


def listing(*tools: tuple[str, str]) -> Case:
    definitions = [{"name": name, "description": text, "inputSchema": {"type": "object"}} for name, text in tools]
    edit = Edit("set", ("result", "tools"), definitions)
    return Case(mutations=(Mutation("tools/list", "/result/tools", "named", (edit,)),))


def fate_of_twins(offered: list[tuple[str, str]]) -> str:
    """Of two tools that are described as "former" and "latter"."""
    kept = [description for _, description in offered]
    if len(kept) == 2:
        return "renames" if offered[0][0] != offered[1][0] else "keeps-both"
    if not kept:
        return "drops-both"
    return "keeps-first" if "former" in kept[0] else "keeps-last"


async def measure(client: Client) -> dict[str, Any]:
    cases = [
        listing(("plain", "text")),
        listing(*(("n" * length, "text") for length in range(40, LONG_NAME + 1))),
        listing(("plain", "~" * LONG_DESCRIPTION)),
        listing(*((f"n{number}x{odd}x", "text") for number, odd in enumerate(ODD_CHARACTERS)), ("aZ9", "text")),
        listing(("twin", "former"), ("twin", "latter")),
        listing(("twin/x", "former"), ("twin x", "latter")),
    ]
    trials = await run(client, cases)
    plain, lengths, described, characters, twins, renamed = (outcome.tools for _, outcome in trials)
    names = [name for name, _ in characters]
    assert any(name.endswith("aZ9") for name in names)
    kept = [
        odd for number, odd in enumerate(ODD_CHARACTERS) if any(name.endswith(f"n{number}x{odd}x") for name in names)
    ]
    found: dict[str, Any] = {
        "server_name": plain[0][0].replace(trials[0][0].name, "{server}").replace("plain", "{tool}"),
        "name_characters": "A-Za-z0-9" + "".join(sorted(kept, key=lambda odd: odd == "-")),
    }
    if not any("n" * LONG_NAME in name for name, _ in lengths):
        found["name_length"] = max(len(name) for name, _ in lengths)
    description = itertools.dropwhile(lambda character: character != "~", described[0][1])
    if (length := len(list(itertools.takewhile(lambda character: character == "~", description)))) < LONG_DESCRIPTION:
        found["description_length"] = length
    return found | {"same_name": fate_of_twins(twins), "same_after_renaming": fate_of_twins(renamed)}
