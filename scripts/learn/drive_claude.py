"""Claude Code: one stream-json session with every server configured, which signs in, settles, and takes a turn."""

import asyncio
import contextlib
import itertools
from typing import Any

from model import Model
from mutant import Mutant
from outcome import Outcome
from sandbox import PATIENCE, Process, Sandbox, follow
from spec import MODERN
from web import serving

ENVIRONMENT = {
    "ANTHROPIC_API_KEY": "placeholder",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "DISABLE_AUTOUPDATER": "1",
    "DISABLE_ERROR_REPORTING": "1",
    "DISABLE_TELEMETRY": "1",
    "DISABLE_AUTO_COMPACT": "1",
    # Otherwise the model is offered only names, until it searches.
    "ENABLE_TOOL_SEARCH": "false",
    "MCP_TIMEOUT": str(PATIENCE * 1000),
    # Calls are made one after another, so none waits for the processor.
    "MCP_TOOL_TIMEOUT": "2000",
    "MCP_REMOTE_SERVER_CONNECTION_BATCH_SIZE": "50",
}
STATUS_POLL = 0.4
# It sends subscriptions/listen a second or two after it has connected.
LISTENING_DELAY = 4
# It tries a list that fails three more times. After a sign-in it does not call the server pending meanwhile.
RETRY_DELAY = 4
LISTS = ("tools/list", "prompts/list", "resources/list")
REQUEST_IDS = itertools.count()


async def control(process: Process, **request: Any) -> dict[str, Any]:
    request_id = str(next(REQUEST_IDS))
    process.send({"type": "control_request", "request_id": request_id, "request": request})
    message = await process.receive(lambda message: message.get("response", {}).get("request_id") == request_id)
    return dict(message["response"].get("response") or message["response"])


async def settled(process: Process, count: int) -> dict[str, dict[str, Any]]:
    """Each server's status, once none is connecting."""
    while True:
        servers = (await control(process, subtype="mcp_status"))["mcpServers"]
        if len(servers) == count and all(server["status"] != "pending" for server in servers):
            return {server["name"]: server for server in servers}
        await asyncio.sleep(STATUS_POLL)


async def sign_in(process: Process, mutant: Mutant, outcome: Outcome) -> None:
    answer = await control(process, subtype="mcp_authenticate", serverName=mutant.name)
    outcome.complaint = answer.get("error", "")
    if "authUrl" in answer and await follow(answer["authUrl"]):
        # It does not say when a sign-in has ended, so the server's requests have to.
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(0.5):
                while not mutant.was_asked_for_a_list:
                    await asyncio.sleep(0.01)


def awaits_listening(mutant: Mutant) -> bool:
    return mutant.case.variant == MODERN and (mutant.case.is_traced or mutant.case.mutates("subscriptions/listen"))


async def drive(sandbox: Sandbox, mutants: list[Mutant]) -> dict[str, Outcome]:
    sandbox.write(".claude.json", {"mcpServers": {one.name: {"type": "http", "url": one.url} for one in mutants}})
    model = Model(mutants)
    async with serving(model.handle) as origin:
        sandbox.environment |= ENVIRONMENT | {"ANTHROPIC_BASE_URL": origin}
        formats = ("--input-format", "stream-json", "--output-format", "stream-json")
        allowed = ",".join(f"mcp__{mutant.name}" for mutant in mutants)
        process = await sandbox.start("claude", "--print", "--verbose", *formats, "--allowedTools", allowed)
        servers = await settled(process, len(mutants))
        if signing_in := [mutant for mutant in mutants if mutant.case.signs_in]:
            for mutant in signing_in:
                await sign_in(process, mutant, model.outcomes[mutant.name])
            may_retry = any(one.message in LISTS for mutant in signing_in for one in mutant.case.mutations)
            await asyncio.sleep(RETRY_DELAY if may_retry else 1)
            servers = await settled(process, len(mutants))
        if any(awaits_listening(mutant) for mutant in mutants):
            await asyncio.sleep(LISTENING_DELAY)
            servers = await settled(process, len(mutants))
        process.send({"type": "user", "message": {"role": "user", "content": "hi"}})
        await process.receive(lambda message: message.get("type") == "result")
    for name, outcome in model.outcomes.items():
        outcome.says_connected = servers[name]["status"] == "connected"
        outcome.complaint = outcome.complaint or servers[name].get("error", "")
    return model.outcomes
