"""The work of learn.sh: learn.py CLIENT [MESSAGE]..."""

import asyncio
import sys
from datetime import UTC, datetime

import naming
import table
import traces
from cases import Case, learning_cases, presence_cases, table_name
from clients import CLIENTS, WITH_PROFILES, Client
from outcome import ACCEPTS, FALLS_BACK, reaction_of
from spec import MESSAGES, MODERN, OAUTH_MESSAGES, OPENID, PLAIN
from trials import Trials, allow_many_sockets, run


async def messages_read(client: Client) -> list[str]:
    """The tables to learn: one for each message that the client asks a healthy server for."""
    found = []
    for variant in (PLAIN, MODERN):
        healthy = Case(variant, signs_in=variant == PLAIN, calls=True, is_traced=True)
        ((mutant, outcome),) = await run(client, [healthy])
        if reaction_of(outcome, mutant) not in (ACCEPTS, FALLS_BACK):
            raise SystemExit(f"error: {client.name} fails with a healthy server: {outcome.complaint}")
        if variant == PLAIN or not mutant.fell_back:
            found += [table_name(message, variant) for message in MESSAGES if message in mutant.served]
    assert set(OAUTH_MESSAGES) <= set(found)
    found.insert(found.index("server-metadata") + 1, table_name("server-metadata", OPENID))
    return found


async def learn(client: Client, only: list[str]) -> None:
    stored = table.read(client.name)
    names = await messages_read(client)
    if unknown := set(only) - set(names):
        raise SystemExit(f"error: {client.name} does not read {', '.join(unknown)}; it reads {', '.join(names)}")
    mutants = {name: learning_cases(name) for name in only or names}
    presences = [case for name in mutants for case in presence_cases(name)]
    trials = Trials(client, "learnt")
    await trials.results([case for cases in mutants.values() for case in cases] + presences)

    for case, result in zip(presences, await trials.results(presences), strict=True):
        if result.reaction != ACCEPTS:
            print(f"warning: {case.name}: {result.reaction}; {result.complaint}", file=sys.stderr)
    learnt = table.Table(client.package, client.version, f"{datetime.now(UTC):%F}", model=stored.model)
    for name in names:
        if name in mutants:
            results = zip(mutants[name], await trials.results(mutants[name]), strict=True)
            learnt.messages[name] = {
                (case.mutations[0].key, case.mutations[0].form): result.reaction
                for case, result in results
                if result.reaction != ACCEPTS
            }
        elif name in stored.messages and stored.version == client.version:
            learnt.messages[name] = stored.messages[name]
    learnt.cases = sum(len(learning_cases(name)) for name in learnt.messages)
    if client.has_model and not only:
        learnt.model = await naming.measure(client)
    if client in WITH_PROFILES and not only:
        await traces.record(client)

    changes = table.changes(stored, learnt)
    if changes or (stored.version, stored.cases) != (learnt.version, learnt.cases):
        table.write(client.name, learnt)
    print(*changes, sep="\n", end="\n" if changes else "")
    print(f"{client.name} {client.version}: {learnt.cases} cases, {len(changes)} changes")


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in CLIENTS:
        raise SystemExit(f"usage: learn.sh {'|'.join(CLIENTS)} [MESSAGE]...")
    allow_many_sockets()
    asyncio.run(learn(CLIENTS[sys.argv[1]], sys.argv[2:]))
