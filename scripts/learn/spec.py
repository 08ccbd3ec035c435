"""Reads profiles/shapes/spec.toml: the messages, their aspects, and the members of each shape."""

import tomllib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
SHAPES_FOLDER = ROOT / "profiles" / "shapes"
SPEC = tomllib.loads((SHAPES_FOLDER / "spec.toml").read_text())
MESSAGES: dict[str, dict[str, Any]] = SPEC["messages"]
ASPECTS: dict[str, dict[str, dict[str, Any]]] = SPEC["aspects"]
SHAPES: dict[str, dict[str, Any]] = SPEC["shapes"]

OAUTH_MESSAGES = ("challenge", "resource-metadata", "server-metadata", "registration", "redirect", "token")
# The variants of a server. MODERN speaks 2026-07-28 too, and OPENID has its metadata at an OpenID URL.
PLAIN, MODERN, OPENID = "", "modern", "openid"


@dataclass(frozen=True)
class Member:
    shape: str
    name: str
    kind: str
    presence: str = "optional"
    one_of: tuple[str, ...] = ()
    required_in: str | None = None
    # For a message's result, which also has the members that every result has.
    is_result: bool = False

    @property
    def is_list(self) -> bool:
        return self.kind.startswith("list of ")

    @property
    def is_map(self) -> bool:
        return self.kind.startswith("map of ")

    @property
    def item(self) -> "Member":
        return replace(self, name=f"{self.name}/*", kind=self.kind.partition(" of ")[2])

    def is_sent_by(self, variant: str) -> bool:
        """Whether a healthy server of that variant sends it."""
        return self.presence != "optional" or self.required_in == variant


def read_member(shape: str, name: str, entry: Any) -> Member:
    table = entry if isinstance(entry, dict) else {"is": entry}
    words = [word for word in table["is"].split() if word != "filled"]
    presence = words.pop(0) if words[0] in ("required", "usual") else "optional"
    return Member(shape, name, " ".join(words), presence, tuple(table.get("one_of", ())), table.get("required_in"))


def members_of(shape: str) -> list[Member]:
    return [read_member(shape, name, entry) for name, entry in SHAPES[shape].items()]


def children(parent: Member) -> list[Member]:
    """The members of a member whose kind is a shape."""
    members = members_of(parent.kind)
    if parent.kind == "envelope":
        result = MESSAGES[parent.name]["result"]
        return [
            replace(member, kind=result, is_result=True) if member.name == "result" else member for member in members
        ]
    if parent.is_result and parent.kind != "result":
        members += members_of("result")
    return members


def body_of(message: str) -> Member | None:
    """The whole body of a message, unless the message has only aspects."""
    if "result" in MESSAGES[message]:
        return Member("", message, "envelope")
    if "shape" in MESSAGES[message]:
        return Member("", message, MESSAGES[message]["shape"])
    return None
