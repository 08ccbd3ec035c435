"""Codex: one app server with every server configured, which signs in, starts a thread, and takes a turn."""

import asyncio
import itertools
from typing import Any

from model import Model
from mutant import Mutant
from outcome import Outcome
from sandbox import PATIENCE, Process, Sandbox, follow
from spec import MODERN
from web import serving

SETTINGS = """\
check_for_update_on_startup = false
mcp_oauth_credentials_store = "file"
model = "stub"
model_provider = "stub"
model_providers.stub = {{ name = "stub", base_url = "{origin}/v1", wire_api = "responses" }}
analytics.enabled = false
feedback.enabled = false
features = {{ plugins = false, apps = false, shell_snapshot = false, mcp_2026_07_28 = {modern} }}
"""
SERVER = """\
[mcp_servers.{name}]
url = "{url}"
default_tools_approval_mode = "approve"
supports_parallel_tool_calls = true
startup_timeout_sec = {patience}
tool_timeout_sec = {patience}
"""
SIGN_IN_PATIENCE = 3
REQUEST_IDS = itertools.count()


async def ask(process: Process, method: str, **params: Any) -> dict[str, Any]:
    """The result, or the error."""
    request_id = next(REQUEST_IDS)
    process.send({"id": request_id, "method": method, "params": params})
    message = await process.receive(lambda message: message.get("id") == request_id and "method" not in message)
    return dict(message.get("result") or message.get("error") or {})


async def notice(process: Process, method: str, name: str | None = None) -> dict[str, Any]:
    def is_wanted(message: dict[str, Any]) -> bool:
        return message.get("method") == method and message["params"].get("name") == name

    return dict((await process.receive(is_wanted))["params"])


async def sign_in(process: Process, name: str) -> str:
    """Returns its complaint."""
    answer = await ask(process, "mcpServer/oauth/login", name=name, timeoutSecs=SIGN_IN_PATIENCE)
    if "authorizationUrl" not in answer:
        return str(answer.get("message"))
    await follow(answer["authorizationUrl"])
    return (await notice(process, "mcpServer/oauthLogin/completed", name)).get("error") or ""


async def started(process: Process, name: str) -> dict[str, Any]:
    while (status := await notice(process, "mcpServer/startupStatus/updated", name))["status"] == "starting":
        pass
    return status


async def drive(sandbox: Sandbox, mutants: list[Mutant]) -> dict[str, Outcome]:
    model = Model(mutants)
    async with serving(model.handle) as origin:
        settings = SETTINGS.format(origin=origin, modern=str(mutants[0].case.variant == MODERN).lower())
        servers = [SERVER.format(name=mutant.name, url=mutant.url, patience=PATIENCE) for mutant in mutants]
        sandbox.write(".codex/config.toml", settings + "".join(servers))
        process = await sandbox.start("codex", "app-server")
        await ask(process, "initialize", clientInfo={"name": "mcp-smoke", "version": "1.0.0"})
        process.send({"method": "initialized"})
        for mutant in mutants:
            if mutant.case.signs_in:
                model.outcomes[mutant.name].complaint = await sign_in(process, mutant.name)
        thread = (await ask(process, "thread/start", ephemeral=True))["thread"]["id"]
        for name, outcome in model.outcomes.items():
            status = await started(process, name)
            outcome.says_connected = status["status"] == "ready"
            outcome.complaint = outcome.complaint or status.get("error") or ""
        await ask(process, "turn/start", threadId=thread, input=[{"type": "text", "text": "hi"}])
        await notice(process, "turn/completed")
        if mutants[0].case.is_traced:
            # It ends its session as it leaves, which belongs in its trace.
            await asyncio.wait_for(process.finish(), PATIENCE)
    return model.outcomes
