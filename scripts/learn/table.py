"""Reads, writes and compares the tables in profiles/shapes/."""

import json
import re
import tomllib
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from outcome import ACCEPTS
from spec import SHAPES_FOLDER

# For each message, the reaction to each key and form that is not accepted.
Reactions = dict[str, dict[tuple[str, str], str]]


@dataclass
class Table:
    package: str = ""
    version: str = ""
    date: str = ""
    cases: int = 0
    messages: Reactions = field(default_factory=dict)
    model: dict[str, Any] = field(default_factory=dict)


def read(client: str) -> Table:
    file = SHAPES_FOLDER / f"{client}.toml"
    if not file.exists():
        return Table()
    stored = tomllib.loads(file.read_text())
    messages = {
        message: {
            (key, form): reaction
            for key, line in lines.items()
            for reaction, forms in line.items()
            for form in forms.split()
        }
        for message, lines in stored["messages"].items()
    }
    model = stored.get("model", {})
    return Table(stored["package"], stored["version"], stored["date"], stored["cases"], messages, model)


def toml_key(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+", name) else json.dumps(name)


def write(client: str, table: Table) -> None:
    lines = [
        f"# What {table.package} does with each odd answer. What it accepts is not listed.",
        f"# Measured and written by `scripts/learn.sh {client}`; do not edit.",
        "format = 1",
        f'package = "{table.package}"',
        f'version = "{table.version}"',
        f'date = "{table.date}"',
        f"cases = {table.cases}",
    ]
    if table.model:
        lines += ["", "[model]", *(f"{name} = {json.dumps(value)}" for name, value in table.model.items())]
    for message, reactions in table.messages.items():
        lines += ["", f"[messages.{toml_key(message)}]"]
        by_key: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for (key, form), reaction in sorted(reactions.items()):
            by_key[key][reaction].append(form)
        for key, by_reaction in by_key.items():
            parts = [f'{reaction} = "{" ".join(forms)}"' for reaction, forms in sorted(by_reaction.items())]
            lines.append(f"{toml_key(key)} = {{ {', '.join(parts)} }}")
    (SHAPES_FOLDER / f"{client}.toml").write_text("\n".join(lines) + "\n")


def changes(old: Table, new: Table) -> list[str]:
    found = [f"{message}: no longer read" for message in old.messages if message not in new.messages]
    for message, after in new.messages.items():
        if message not in old.messages:
            found.append(f"{message}: new, with {len(after)} forms that are not accepted")
            continue
        before = old.messages[message]
        for place in sorted(before.keys() | after.keys()):
            if before.get(place) != after.get(place):
                found.append(
                    f"{message} {' '.join(place)}: {before.get(place, ACCEPTS)} -> {after.get(place, ACCEPTS)}"
                )
    for name in sorted(old.model.keys() | new.model.keys()):
        if old.model.get(name) != new.model.get(name):
            found.append(f"model {name}: {old.model.get(name)} -> {new.model.get(name)}")
    return found
