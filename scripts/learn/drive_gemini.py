"""Gemini CLI: one headless turn with every server configured, after gemini-sign-in.mjs for those that need it."""

import re

from model import SERVER_NAME, Model
from mutant import Mutant
from outcome import Outcome
from sandbox import HERE, PACKAGES, PATIENCE, Sandbox
from web import serving

BUNDLE = PACKAGES / "@google" / "gemini-cli" / "bundle"
SETTINGS = {
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "tools": {"useRipgrep": False},
    "model": {"disableLoopDetection": True},
}


async def drive(sandbox: Sandbox, mutants: list[Mutant]) -> dict[str, Outcome]:
    servers = {one.name: {"type": "http", "url": one.url, "trust": True, "timeout": PATIENCE * 1000} for one in mutants}
    sandbox.write(".gemini/settings.json", SETTINGS | {"mcpServers": servers})
    sandbox.write(".gemini/trustedFolders.json", {str(sandbox.project): "TRUST_FOLDER"})
    sandbox.environment |= {
        "GEMINI_API_KEY": "placeholder",
        "GEMINI_CLI_NO_RELAUNCH": "true",
        "GEMINI_FORCE_FILE_STORAGE": "true",
    }
    model = Model(mutants)
    if signing_in := {mutant.name: mutant.url for mutant in mutants if mutant.case.signs_in}:
        process = await sandbox.start("node", HERE / "gemini-sign-in.mjs", BUNDLE, sandbox.write("jobs", signing_in))
        await process.finish()
        for message in process.messages:
            model.outcomes[message["name"]].complaint = message["complaint"]
    async with serving(model.handle) as origin:
        sandbox.environment["GOOGLE_GEMINI_BASE_URL"] = origin
        process = await sandbox.start("gemini", "--debug", "--model", "gemini-2.5-pro", "--prompt", "hi")
        await process.finish()
    for line in process.lines:
        if (server := SERVER_NAME.search(line)) and re.search("error", line, re.IGNORECASE):
            outcome = model.outcomes[server[0]]
            outcome.complaint = outcome.complaint or line
            outcome.says_connected |= "No prompts, tools, or resources found" in line
    return model.outcomes
