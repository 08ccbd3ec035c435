"""FastMCP with its in-memory OAuth provider, DCR and scope-gated tools.

Usage: python fastmcp_oauth.py PORT [PUBLIC_ORIGIN]
"""

import os
import sys

os.environ["FASTMCP_CHECK_FOR_UPDATES"] = "off"  # read at import; otherwise it asks PyPI

from fastmcp import FastMCP
from fastmcp.server.auth import require_scopes
from fastmcp.server.auth.providers.in_memory import InMemoryOAuthProvider
from mcp.server.auth.settings import ClientRegistrationOptions, RevocationOptions

port = int(sys.argv[1])
auth = InMemoryOAuthProvider(
    base_url=sys.argv[2] if sys.argv[2:] else f"http://127.0.0.1:{port}",
    client_registration_options=ClientRegistrationOptions(
        enabled=True, valid_scopes=["read", "write", "admin"], default_scopes=["read", "write", "admin"]
    ),
    revocation_options=RevocationOptions(enabled=True),
)
server = FastMCP("fastmcp-oauth", version="1.0.0", auth=auth)
notes = ["first note"]


@server.tool(auth=require_scopes("read"), annotations={"readOnlyHint": True})
def list_notes() -> dict[str, list[str]]:
    """List all notes."""
    return {"notes": notes}


@server.tool(auth=require_scopes("read"), annotations={"readOnlyHint": True})
def get_note(id: int) -> dict[str, str]:
    """Read one note."""
    return {"text": notes[id]}


@server.tool(auth=require_scopes("write"), annotations={"readOnlyHint": False, "destructiveHint": False})
def create_note(text: str, dry_run: bool = False) -> dict[str, bool | int]:
    """Add a note. With dry_run, change nothing."""
    if not dry_run:
        notes.append(text)
    return {"dry_run": dry_run, "count": len(notes)}


@server.tool(auth=require_scopes("admin"), annotations={"readOnlyHint": False, "destructiveHint": True})
def purge_notes() -> dict[str, int]:
    """Delete all notes."""
    deleted = len(notes)
    notes.clear()
    return {"deleted": deleted}


server.run("http", host="127.0.0.1", port=port, show_banner=False)
