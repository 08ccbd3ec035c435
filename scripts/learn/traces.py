"""Records what a client sends to a healthy server, in tests/traces/CLIENT.json."""

import asyncio
import contextlib
import io
import json

from cases import Case
from clients import Client
from mutant import Mutant
from sandbox import new_sandbox
from spec import MODERN, PLAIN, ROOT
from trials import run
from web import LOOPBACK

ALPN_EXTENSION = 16


def take(data: io.BytesIO, width: int) -> bytes:
    """A TLS vector, whose length comes first in `width` bytes."""
    return data.read(int.from_bytes(data.read(width)))


def offered_protocols(hello: bytes) -> list[str]:
    data = io.BytesIO(hello)
    data.read(4 + 2 + 32)  # The handshake's header, the version and the random bytes.
    for width in (1, 2, 1):  # The session, the cipher suites and the compression methods.
        take(data, width)
    extensions = io.BytesIO(take(data, 2))
    protocols = []
    while kind := extensions.read(2):
        content = take(extensions, 2)
        if int.from_bytes(kind) == ALPN_EXTENSION:
            names = io.BytesIO(content[2:])
            while name := take(names, 1):
                protocols.append(name.decode())
    return protocols


async def alpn(client: Client) -> list[str]:
    """What its first ClientHello offers. The handshake goes no further, so no certificate is needed."""
    offers = []

    async def listen(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer):
            header = await reader.readexactly(5)
            offers.append(offered_protocols(await reader.readexactly(int.from_bytes(header[3:]))))

    async with await asyncio.start_server(listen, LOOPBACK, 0) as server, new_sandbox() as sandbox:
        mutant = Mutant(Case(), "s000")
        mutant.origin = f"https://{LOOPBACK}:{server.sockets[0].getsockname()[1]}"
        await client.drive(sandbox, [mutant])
    return offers[0]


async def record(client: Client) -> None:
    ((legacy, _),) = await run(client, [Case(PLAIN, is_traced=True)])
    ((modern, _),) = await run(client, [Case(MODERN, is_traced=True)])
    trace = {
        "format": 1,
        "version": client.version,
        "legacy": legacy.requests,
        "modern": modern.requests,
        "modern_setting": client.modern_setting,
        "alpn": await alpn(client),
    }
    (ROOT / "tests" / "traces" / f"{client.name}.json").write_text(json.dumps(trace, indent=2) + "\n")
