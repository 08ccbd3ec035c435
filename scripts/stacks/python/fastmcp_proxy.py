"""FastMCP's OIDC proxy, with its consent page, in front of idp.mjs.

Usage: python fastmcp_proxy.py PORT IDP_PORT [--verify-id-token] [--loopback-callbacks]
  --verify-id-token     verifies the ID token, as it must when the provider's access tokens are opaque
  --loopback-callbacks  allows only callbacks on loopback, which shuts out the hosted clients
"""

import os
import sys

os.environ["FASTMCP_CHECK_FOR_UPDATES"] = "off"  # read at import; otherwise it asks PyPI

from fastmcp import FastMCP
from fastmcp.server.auth import require_scopes
from fastmcp.server.auth.oidc_proxy import OIDCProxy
from key_value.aio.stores.memory import MemoryStore

LOOPBACK = ["http://localhost:*", "http://127.0.0.1:*"]

port, idp_port = map(int, sys.argv[1:3])
auth = OIDCProxy(
    config_url=f"http://127.0.0.1:{idp_port}/.well-known/openid-configuration",
    client_id="proxy",
    client_secret="lab-proxy-secret-0123456789",
    base_url=f"http://127.0.0.1:{port}",
    required_scopes=["openid", "read"],
    valid_scopes=["openid", "read", "write"],
    verify_id_token="--verify-id-token" in sys.argv,
    allowed_client_redirect_uris=LOOPBACK if "--loopback-callbacks" in sys.argv else None,
    client_storage=MemoryStore(),
    enable_cimd=False,  # otherwise it fetches the vendors' metadata documents
)
server = FastMCP("notes", version="1.0.0", auth=auth)
notes = ["first"]


@server.tool(annotations={"readOnlyHint": True})
def list_notes() -> list[str]:
    """List notes."""
    return notes


@server.tool
def whoami() -> str:
    """A tool without annotations, as in most quick starts."""
    return "smoke"


@server.tool(auth=require_scopes("write"))
def create_note(text: str, dry_run: bool = False) -> dict[str, bool]:
    """Add a note."""
    if not dry_run:
        notes.append(text)
    return {"dry_run": dry_run}


@server.tool(auth=require_scopes("write"))
def rename_note(id: int, text: str, dry_run: bool | None = None) -> dict[str, bool | None]:
    """Rewrite a note."""
    if not dry_run:
        notes[id] = text
    return {"dry_run": dry_run}


server.run("http", host="127.0.0.1", port=port, show_banner=False)
