"""Draws cases that learning did not use: other values of a form, other positions, deeper nesting, and pairs."""

import functools
import math
import random

from cases import Case, Edit, Mutation, Walk, aspect_mutations, case_of, learning_cases, mutations_of
from spec import OAUTH_MESSAGES, OPENID, PLAIN

SINGLES = PAIRS = 60
DEEPEST_NESTING = 3
# How often a mutation in a pair is of an aspect. Aspects have one sample each, so alone they are never unseen.
ASPECT_SHARE = 0.25


@functools.cache
def learnt(table: str) -> set[str]:
    return {repr(case.mutations[0].edits) for case in learning_cases(table)}


def field_mutation(chance: random.Random, table: str) -> Mutation | None:
    """One that learning did not use, unless the message has no fields."""
    message, _, variant = table.partition("@")
    while True:
        walk = Walk(variant, position=chance.choice([0, -1]), nesting=chance.randint(1, DEEPEST_NESTING))
        fields = list(walk.fields(message))
        if not fields:
            return None
        # A depth is chosen first, or the many fields of nested schemas would crowd out the rest.
        depth = chance.choice(sorted({min(len(field.path), 8) for field in fields}))
        field = chance.choice([field for field in fields if min(len(field.path), 8) == depth])
        mutation = chance.choice(chance.choice(list(mutations_of(message, field))))
        if repr(mutation.edits) not in learnt(table):
            return mutation


def any_mutation(chance: random.Random, table: str) -> Mutation:
    mutation = None if chance.random() < ASPECT_SHARE else field_mutation(chance, table)
    return mutation or chance.choice(aspect_mutations(table.partition("@")[0]))


def overwrites(one: Edit, other: Edit) -> bool:
    return one != other and one.action != "ensure" and other.path[: len(one.path)] == one.path


def conflict(one: Mutation, other: Mutation) -> bool:
    """Whether one would undo the other."""
    if one.message != other.message:
        return False
    if one.key == other.key or one.aspect.keys() & other.aspect.keys():
        return True
    return any(overwrites(a, b) or overwrites(b, a) for a in one.edits for b in other.edits)


def draw(seed: str, client: str, tables: list[str]) -> list[Case]:
    """From the messages that a client reads. A message's chance grows with the root of its size."""
    chance = random.Random(f"{seed} {client}")

    def pick(among: list[str]) -> str:
        return chance.choices(among, [math.sqrt(len(learning_cases(table))) for table in among])[0]

    found: dict[str, Case] = {}
    while len(found) < SINGLES + PAIRS:
        table = pick(tables)
        variant = table.partition("@")[2]
        if len(found) < SINGLES:
            mutation = field_mutation(chance, table)
            mutations = [mutation] if mutation else []
        else:
            partner = table if chance.random() < 0.5 else pick([other for other in tables if fits(other, variant)])
            mutations = [any_mutation(chance, table), any_mutation(chance, partner)]
            if conflict(*mutations):
                continue
        if mutations:
            case = case_of(variant, *mutations)
            found[case.digest] = case
    return list(found.values())


def fits(table: str, variant: str) -> bool:
    """Whether a server of that variant sends this message."""
    message, _, own_variant = table.partition("@")
    if own_variant == PLAIN and message != "server-metadata":
        return variant in (PLAIN, OPENID) or message in OAUTH_MESSAGES
    return own_variant == variant
