"""A resource server on the Python SDK. It does not check the write scope.

Usage: python sdk_resource.py PORT ISSUER_PORT [--check-audience]
       python sdk_resource.py PORT --api-key [--open]
  ISSUER_PORT       where django_issuer.py introspects its tokens
  --check-audience  sets validate_token_resource; by default the SDK takes a token for any audience
  --api-key         wants a key in X-API-Key instead of a token
  --open            has lost that check
"""

import sys

import httpx2
import uvicorn
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

KEYS = ("lab-read-key-0123456789", "lab-write-key-0123456789")


class Introspection:
    def __init__(self, issuer: str) -> None:
        self.http = httpx2.AsyncClient(base_url=issuer, auth=("rs", "lab-rs-secret-0123456789"), trust_env=False)

    async def verify_token(self, token: str) -> AccessToken | None:
        claims = (await self.http.post("/introspect/", data={"token": token})).json()
        if not claims.get("active"):
            return None
        return AccessToken(
            token=token,
            client_id=claims.get("client_id", ""),
            scopes=claims["scope"].split(),
            expires_at=claims["exp"],
            resource=next(iter(claims.get("aud", [])), None),
        )


def behind_key(inner: ASGIApp) -> ASGIApp:
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and scope["path"] == "/mcp" and Headers(scope=scope).get("x-api-key") not in KEYS:
            await JSONResponse({"error": "missing or bad X-API-Key"}, 401)(scope, receive, send)
        else:
            await inner(scope, receive, send)

    return guarded


port = int(sys.argv[1])
keyed = "--api-key" in sys.argv
if keyed:
    server = MCPServer("notes", version="1.0.0")
else:
    issuer = f"http://127.0.0.1:{sys.argv[2]}"
    auth = {
        "issuer_url": issuer,
        "resource_server_url": f"http://127.0.0.1:{port}/mcp",
        "required_scopes": ["read"],
        "validate_token_resource": True if "--check-audience" in sys.argv else None,
    }
    server = MCPServer(
        "notes", version="1.0.0", token_verifier=Introspection(issuer), auth=AuthSettings.model_validate(auth)
    )
notes = ["first"]


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def list_notes() -> list[str]:
    """List notes."""
    return notes


@server.tool()
def create_note(text: str, dry_run: bool = False) -> dict[str, bool]:
    """Add a note."""
    if not dry_run:
        notes.append(text)
    return {"dry_run": dry_run}


app = server.streamable_http_app()
uvicorn.run(behind_key(app) if keyed and "--open" not in sys.argv else app, host="127.0.0.1", port=port)
