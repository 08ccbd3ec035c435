"""Turns the specification's shapes into cases: a variant of the server, and what is changed in its answers."""

import copy
import functools
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

from forms import ABSENT, forms_of
from samples import block, companions, sample
from spec import ASPECTS, MESSAGES, OAUTH_MESSAGES, PLAIN, SHAPES, Member, body_of, children, members_of

Path = tuple[str | int, ...]
# These say that there is no tool, and that the call failed. A client that believes them has not reacted to a shape.
NOT_MUTATIONS = {("/result/tools", "empty-list"), ("/result/isError", "true")}


@dataclass(frozen=True)
class Edit:
    """`ensure` sets a member only if it is missing."""

    action: Literal["set", "ensure", "remove"]
    path: Path
    value: Any = None


@dataclass(frozen=True)
class Mutation:
    """A field's mutation has edits, of which the last is the odd one. An aspect's has none."""

    message: str
    key: str
    form: str
    edits: tuple[Edit, ...] = ()

    @property
    def aspect(self) -> dict[str, Any]:
        return {} if self.edits else ASPECTS[MESSAGES[self.message]["aspects"][self.key]][self.form]


@dataclass(frozen=True)
class Case:
    variant: str = PLAIN
    mutations: tuple[Mutation, ...] = ()
    signs_in: bool = False
    # Whether the client is made to call the second tool.
    calls: bool = False
    # Whether the client is given time for all that it would send.
    is_traced: bool = False

    def mutates(self, message: str) -> bool:
        return any(mutation.message == message for mutation in self.mutations)

    @property
    def name(self) -> str:
        names = [f"{table_name(one.message, self.variant)} {one.key} {one.form}" for one in self.mutations]
        return " + ".join(names) or "healthy"

    @property
    def digest(self) -> str:
        content = repr((self, [mutation.aspect for mutation in self.mutations]))
        return hashlib.sha256(content.encode()).hexdigest()[:20]

    @property
    def control(self) -> "Case":
        return replace(self, mutations=())


@dataclass(frozen=True)
class Field:
    """A place in a message. `setup` makes its parents exist, and `is_sent` says whether they then have it."""

    member: Member
    key: str
    path: Path
    healthy: Any
    setup: tuple[Edit, ...] = ()
    is_sent: bool = False


def table_name(message: str, variant: str) -> str:
    return f"{message}@{variant}" if variant else message


def case_of(variant: str, *mutations: Mutation) -> Case:
    messages = {mutation.message for mutation in mutations}
    signs_in = not messages.isdisjoint(OAUTH_MESSAGES)
    return Case(variant, mutations, signs_in, calls=not messages.isdisjoint(("tools/list", "tools/call")))


def edited(document: Any, edits: list[Edit]) -> Any:
    holder = [copy.deepcopy(document)]
    for edit in edits:
        *parents, last = (0, *edit.path)
        parent: Any = holder
        for step in parents:
            parent = parent[step]
        if edit.action == "remove":
            parent.pop(last, None)
        elif edit.action == "set" or last not in parent:
            parent[last] = copy.deepcopy(edit.value)
    return holder[0]


@dataclass(frozen=True)
class Walk:
    """Finds the fields of a message. Learning takes the last item of a list, and enters a shape once."""

    variant: str
    position: int = -1
    nesting: int = 1

    def fields(self, message: str) -> Iterator[Field]:
        if body := body_of(message):
            yield from self.below(Field(body, "", (), sample(body, self.variant)), ())

    def below(self, field: Field, entered: tuple[str, ...]) -> Iterator[Field]:
        yield field
        kind = field.member.kind
        if field.member.is_list or field.member.is_map:
            steps = list(field.healthy) if field.member.is_map else list(range(len(field.healthy)))
            step = steps[self.position]
            item = Field(field.member.item, f"{field.key}/*", (*field.path, step), field.healthy[step], field.setup)
            yield from self.below(item, entered)
        elif kind in SHAPES and entered.count(kind) < self.nesting:
            for member in children(field.member):
                yield from self.below(self.child(field, member), (*entered, kind))
            if kind == "block":
                yield from self.blocks(field, entered)

    def blocks(self, field: Field, entered: tuple[str, ...]) -> Iterator[Field]:
        for shape in SHAPES:
            if shape.startswith("block."):
                block_type = shape.removeprefix("block.")
                healthy = block(block_type, self.variant)
                setup = (*field.setup, Edit("set", field.path, healthy))
                typed = replace(field, key=f"{field.key}/[{block_type}]", healthy=healthy, setup=setup)
                for member in members_of(shape):
                    yield from self.below(self.child(typed, member), entered)

    def child(self, parent: Field, member: Member) -> Field:
        is_sent = member.name in parent.healthy
        healthy = parent.healthy[member.name] if is_sent else sample(member, self.variant)
        path = (*parent.path, member.name)
        setup = (*parent.setup, *beside(member, path, healthy), Edit("ensure", path, healthy))
        escaped = member.name.replace("~", "~0").replace("/", "~1")
        return Field(member, f"{parent.key}/{escaped}", path, healthy, setup, is_sent)


def beside(member: Member, path: Path, value: Any) -> list[Edit]:
    siblings = companions(member, value).items()
    return [Edit("remove" if sibling is None else "set", (*path[:-1], name), sibling) for name, sibling in siblings]


def mutations_of(message: str, field: Field) -> Iterator[list[Mutation]]:
    """For each form that applies to the field, one mutation for each of the form's values."""
    key = field.key or "/"
    if field.is_sent:
        yield [Mutation(message, key, ABSENT, (*field.setup, Edit("remove", field.path)))]
    for form, values in forms_of(field.member, field.healthy).items():
        if (key, form) not in NOT_MUTATIONS:
            yield [Mutation(message, key, form, setting(field, value)) for value in values]


def setting(field: Field, value: Any) -> tuple[Edit, ...]:
    return (*field.setup, *beside(field.member, field.path, value), Edit("set", field.path, value))


def aspect_mutations(message: str) -> list[Mutation]:
    aspects = MESSAGES[message].get("aspects", {})
    return [Mutation(message, key, form) for key, aspect in aspects.items() for form in ASPECTS[aspect]]


@functools.cache
def learning_cases(table: str) -> list[Case]:
    message, _, variant = table.partition("@")
    mutations = aspect_mutations(message)
    for field in Walk(variant).fields(message):
        mutations += [values[0] for values in mutations_of(message, field)]
    return [case_of(variant, mutation) for mutation in mutations]


def presence_cases(table: str) -> list[Case]:
    """Each optional member with a healthy value. If a client refuses that, the member's forms say nothing."""
    message, _, variant = table.partition("@")
    return [
        case_of(variant, Mutation(message, field.key, "healthy", field.setup))
        for field in Walk(variant).fields(message)
        if field.path and not field.is_sent and not field.key.endswith("*") and field.member.kind != "nothing"
    ]
