"""Tries servers with the official Python SDK's client, for drive_program.py: python_sdk.py JOBS

It is the least that an application does: connect, sign in if asked to, list the tools, and call one.
"""

import asyncio
import json
import logging
import os
import sys
import time
from pathlib import Path
from typing import Any

from mcp import Client
from mcp.client.oauth import BrowserAuth

AT_ONCE = 8
MOST_WAITING = 100
IDLE_WINDOW = 0.03


async def open_url(url: str) -> None:
    await (await asyncio.create_subprocess_exec("xdg-open", url)).wait()


async def attempt(job: dict[str, Any], outcome: dict[str, Any]) -> None:
    auth = BrowserAuth("mcp-smoke", open_url=open_url) if job["signs_in"] else None
    async with Client(job["url"], auth=auth) as client:
        outcome["connected"] = True
        outcome["tools"] = [tool.name for tool in (await client.list_tools()).tools]
        seconds = [name for name in outcome["tools"] if name != job["uncalled"]]
        if job["calls"] and seconds:
            outcome["call_worked"] = not (await client.call_tool(seconds[0], job["arguments"])).is_error


def complaint(error: BaseException) -> str:
    if isinstance(error, BaseExceptionGroup):
        return complaint(error.exceptions[0])
    return f"{type(error).__name__}: {error}"


async def run_job(job: dict[str, Any]) -> None:
    outcome = {"name": job["name"], "connected": False, "tools": [], "call_worked": False, "complaint": ""}
    (ending,) = await asyncio.gather(asyncio.wait_for(attempt(job, outcome), job["patience"]), return_exceptions=True)
    if ending:
        outcome["complaint"] = complaint(ending)
    print(json.dumps(outcome), flush=True)


async def room_beside(running: set[asyncio.Task[None]]) -> None:
    """Jobs that only wait for their time-out leave the process idle, so more may start beside them."""
    while len(running) >= AT_ONCE:
        before = time.process_time()
        done, _ = await asyncio.wait(running, timeout=IDLE_WINDOW, return_when=asyncio.FIRST_COMPLETED)
        running -= done
        if not done and time.process_time() - before < IDLE_WINDOW / 10 and len(running) < MOST_WAITING:
            return


async def main() -> None:
    running: set[asyncio.Task[None]] = set()
    for job in json.loads(Path(sys.argv[1]).read_text()):
        running.add(asyncio.create_task(run_job(job)))
        await room_beside(running)
    await asyncio.gather(*running)


if __name__ == "__main__":
    logging.disable()
    # Each HTTP client would load the system's certificates, which takes longer than its case. No server here has TLS.
    os.environ["SSL_CERT_DIR"] = str(Path.home())
    asyncio.run(main())
