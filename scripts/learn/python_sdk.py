"""Tries servers with the official Python SDK's client, for drive_program.py: python_sdk.py JOBS

It is the least that an application does: connect, sign in if asked to, list the tools, and call one.
"""

import asyncio
import json
import logging
import sys
from pathlib import Path
from typing import Any

from mcp import Client
from mcp.client.oauth import BrowserAuth

AT_ONCE = 12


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


async def work(jobs: list[dict[str, Any]]) -> None:
    while jobs:
        job = jobs.pop(0)
        outcome = {"name": job["name"], "connected": False, "tools": [], "call_worked": False, "complaint": ""}
        (ending,) = await asyncio.gather(
            asyncio.wait_for(attempt(job, outcome), job["patience"]), return_exceptions=True
        )
        if ending:
            outcome["complaint"] = complaint(ending)
        print(json.dumps(outcome), flush=True)


async def main() -> None:
    jobs = json.loads(Path(sys.argv[1]).read_text())
    await asyncio.gather(*(work(jobs) for _ in range(AT_ONCE)))


if __name__ == "__main__":
    logging.disable()
    asyncio.run(main())
