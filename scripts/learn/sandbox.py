"""A scratch home for one run of a client, the processes started in it, and the browser that they open."""

import asyncio
import contextlib
import json
import os
import signal
import tempfile
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import Any

from spec import ROOT
from web import visit

HERE = Path(__file__).resolve().parent
LAB = (ROOT / "target" / "lab").resolve()
PACKAGES = LAB / "clients" / "node_modules"
# How long a client is told to wait for an answer, in seconds.
PATIENCE = 8
POLL = 0.02
LONGEST_LINE = 1 << 28


class Process:
    """A child whose output is kept. It may be talked to in lines of JSON."""

    def __init__(self, child: asyncio.subprocess.Process) -> None:
        self.child = child
        self.lines: list[str] = []
        self.messages: list[dict[str, Any]] = []
        self.arrived = asyncio.Condition()
        self.has_ended = False
        self.reader = asyncio.create_task(self.read())

    async def read(self) -> None:
        assert self.child.stdout
        async for raw in self.child.stdout:
            line = raw.decode(errors="replace").rstrip()
            try:
                self.messages.append(dict(json.loads(line)))
            except (ValueError, TypeError):
                self.lines.append(line)
            async with self.arrived:
                self.arrived.notify_all()
        self.has_ended = True
        async with self.arrived:
            self.arrived.notify_all()

    def send(self, message: dict[str, Any]) -> None:
        assert self.child.stdin
        self.child.stdin.write(json.dumps(message).encode() + b"\n")

    async def receive(self, is_wanted: Callable[[dict[str, Any]], bool]) -> dict[str, Any]:
        """Takes the first message that is wanted."""
        async with self.arrived:
            while True:
                for index, message in enumerate(self.messages):
                    if is_wanted(message):
                        return self.messages.pop(index)
                if self.has_ended:
                    raise EOFError("\n".join(self.lines[-10:]))
                await self.arrived.wait()

    async def finish(self) -> None:
        assert self.child.stdin
        self.child.stdin.close()
        await asyncio.shield(self.reader)

    async def end(self) -> None:
        if self.child.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.child.pid, signal.SIGKILL)
        await self.child.wait()


class Sandbox:
    def __init__(self, home: Path) -> None:
        self.home = home
        self.project = home / "project"
        self.project.mkdir()
        self.processes: list[Process] = []
        self.opened = self.write("opened", "")
        browser = self.write("bin/xdg-open", f'#!/bin/sh\nprintf "%s\\n" "$1" >> "{self.opened}"\n')
        browser.chmod(0o755)
        self.environment = {
            "HOME": str(home),
            "TMPDIR": str(home),
            "PATH": f"{browser.parent}:{os.environ['PATH']}",
            "LANG": "C.UTF-8",
            "BROWSER": str(browser),
            "NODE_COMPILE_CACHE": str(LAB / "node-cache"),
        }

    def write(self, name: str, content: Any) -> Path:
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    async def start(self, *command: str | Path) -> Process:
        child = await asyncio.create_subprocess_exec(
            *command,
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
            env=self.environment,
            cwd=self.project,
            start_new_session=True,
            limit=LONGEST_LINE,
        )
        self.processes.append(Process(child))
        return self.processes[-1]

    async def browse(self) -> None:
        """Follows every URL that a client opens."""
        async with asyncio.TaskGroup() as tabs:
            with self.opened.open() as urls:
                while True:
                    for url in urls.readlines():
                        tabs.create_task(follow(url.strip()))
                    await asyncio.sleep(POLL)


async def follow(url: str) -> bool:
    """Goes to an authorization URL, and on to the client's callback. Says whether it was sent on at all."""
    redirects = 0
    with contextlib.suppress(OSError, ValueError, EOFError):
        async with asyncio.timeout(PATIENCE):
            while onward := await visit(url):
                url = onward
                redirects += 1
    return redirects > 0


@contextlib.asynccontextmanager
async def new_sandbox() -> AsyncIterator[Sandbox]:
    if not os.environ.get("MCP_SMOKE_ISOLATED"):
        raise SystemExit("error: clients run only with loopback as their network; use the shell script")
    with tempfile.TemporaryDirectory(dir=Path.home(), ignore_cleanup_errors=True) as home:
        sandbox = Sandbox(Path(home))
        browser = asyncio.create_task(sandbox.browse())
        try:
            yield sandbox
        finally:
            browser.cancel()
            for process in sandbox.processes:
                await process.end()
