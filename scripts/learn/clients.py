"""The clients that can be learnt, and how each is driven."""

import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import drive_claude
import drive_codex
import drive_gemini
import drive_program
from mutant import Mutant
from outcome import Outcome
from sandbox import HERE, LAB, PACKAGES, Sandbox

SDKS = LAB / "sdks" / "node_modules"
INSPECTOR = "@modelcontextprotocol/inspector"


@dataclass(frozen=True)
class Client:
    name: str
    package: str
    # Where the package is installed.
    folder: Path
    drive: Callable[[Sandbox, list[Mutant]], Awaitable[dict[str, Outcome]]]
    # How many servers one process is given.
    batch_size: int
    has_model: bool = False
    # What turns 2026-07-28 on, if the client speaks it only when told to.
    modern_setting: str | None = None

    @property
    def version(self) -> str:
        if self.folder.name == "venv":
            (found,) = self.folder.glob(f"lib/*/site-packages/{self.package}-*.dist-info")
            return found.stem.removeprefix(f"{self.package}-")
        return str(json.loads((self.folder / self.package / "package.json").read_text())["version"])


def program(*command: str | Path) -> Callable[[Sandbox, list[Mutant]], Awaitable[dict[str, Outcome]]]:
    return partial(drive_program.drive, list(command))


WITH_PROFILES = [
    Client("gemini", "@google/gemini-cli", PACKAGES, drive_gemini.drive, 120, has_model=True),
    Client("claude-code", "@anthropic-ai/claude-code", PACKAGES, drive_claude.drive, 80, has_model=True),
    Client("codex", "@openai/codex", PACKAGES, drive_codex.drive, 60, True, "features.mcp_2026_07_28 = true"),
    Client(
        "inspector",
        INSPECTOR,
        PACKAGES,
        program("node", HERE / "inspector.mjs", PACKAGES / INSPECTOR),
        300,
        modern_setting="--protocol-era auto",
    ),
]
SDK_CLIENTS = [
    Client("typescript-1", "@modelcontextprotocol/sdk", SDKS, program("node", HERE / "typescript.mjs", SDKS, "1"), 600),
    Client(
        "typescript-2", "@modelcontextprotocol/client", SDKS, program("node", HERE / "typescript.mjs", SDKS, "2"), 600
    ),
    Client("python", "mcp", LAB / "venv", program(LAB / "venv/bin/python", "-B", "-P", HERE / "python_sdk.py"), 600),
]
CLIENTS = {client.name: client for client in WITH_PROFILES + SDK_CLIENTS}
