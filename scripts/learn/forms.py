"""Which forms apply to which kind of field, and the values that stand for each.

Every field        absent (where the healthy answer has the member), null, true, false, empty-string, empty-list,
                   empty-object
Not a string       string, numeric-string
Not a number       number
Not a list         list
Not an object      object
A shape, object    extra-member
url, uri           malformed, other-scheme
date-time          malformed, no-offset
base64, pattern    malformed
With one_of        malformed, other-case, value:X for each
integer, number    fraction, negative, zero, whole-fraction
proportion         those four, and malformed, which is above 1

Learning uses the first value of a form. The others are kept for the unseen cases.
"""

from typing import Any

from spec import SHAPES, Member

ABSENT = "absent"
STRING_KINDS = ("string", "url", "uri", "date-time", "base64", "pattern")
NUMBER_KINDS = ("integer", "number", "proportion")
MALFORMED = {
    "url": ["not a url", "/relative/path", "localhost/page", "http://"],
    "uri": ["not a uri", "/relative/path", "notes.txt"],
    "date-time": ["yesterday", "02/01/2026", "2026-01-02"],
    "base64": ["not base64!", "data:image/png;base64,AAAA", "%%%"],
    "pattern": ["([a-z", "*a", "[z-a]"],
}


def forms_of(member: Member, healthy: Any) -> dict[str, list[Any]]:
    """Each form that applies, but `absent`, with its values."""
    forms: dict[str, list[Any]] = {
        "null": [None],
        "true": [True],
        "false": [False],
        "empty-string": [""],
        "empty-list": [[]],
        "empty-object": [{}],
    }
    if member.kind in STRING_KINDS:
        forms |= string_forms(member, healthy)
    elif member.kind != "any":
        forms["string"] = [as_text(healthy), "yes", "none"]
        forms["numeric-string"] = [str(healthy) if member.kind in NUMBER_KINDS else "7", "1", "42"]
    if member.kind in NUMBER_KINDS:
        forms |= number_forms(member, healthy)
    else:
        forms["number"] = [7, 1, 4711]
    if not member.is_list:
        forms["list"] = [[healthy], [healthy, healthy], ["one", "other"]]
    if member.kind in SHAPES or member.kind == "object":
        extras = [{"unknown": {}}, {"x-vendor": "text"}, {"timestamp": 1700000000}, {"extra": None}]
        forms["extra-member"] = [healthy | extra for extra in extras]
    elif member.kind == "nothing":
        forms["object"] = [healthy, {"code": 0, "message": ""}]
    elif not member.is_map:
        forms["object"] = [{"key": "value"}, {"value": healthy}, {"0": 1}]
    return forms


def string_forms(member: Member, healthy: str) -> dict[str, list[Any]]:
    forms: dict[str, list[Any]] = {}
    if member.kind in MALFORMED:
        forms["malformed"] = MALFORMED[member.kind]
    if member.kind == "url":
        forms["other-scheme"] = ["ftp://127.0.0.1/page", "custom://127.0.0.1/page", "urn:example:page"]
    if member.kind == "uri":
        forms["other-scheme"] = ["custom://host/page", "urn:example:page", "com.example.app:/page"]
    if member.kind == "date-time":
        forms["no-offset"] = ["2026-01-02T03:04:05", "2025-12-31T23:59:59.123456"]
    if member.one_of:
        forms["malformed"] = ["unheard-of", "other", f"{healthy}s"]
        cases = [other for other in (healthy.upper(), healthy.title()) if other not in member.one_of]
        if cases:
            forms["other-case"] = cases
        forms |= {f"value:{value}": [value] for value in member.one_of}
    return forms


def number_forms(member: Member, healthy: int) -> dict[str, list[Any]]:
    forms: dict[str, list[Any]] = {
        "fraction": [healthy - 0.5, healthy - 0.25],
        "negative": [-1, -3600],
        "zero": [0],
        "whole-fraction": [float(healthy)],
    }
    if member.kind == "proportion":
        forms["malformed"] = [2, 100, 1.5]
    return forms


def as_text(healthy: Any) -> str:
    """The string that a careless server would send in place of this value."""
    if isinstance(healthy, bool):
        return str(healthy).lower()
    if isinstance(healthy, list) and all(isinstance(item, str) for item in healthy):
        return " ".join(dict.fromkeys(healthy))
    return "text"
