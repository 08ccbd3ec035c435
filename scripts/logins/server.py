"""An MCP server whose login is one of the pages beside this file. Usage: server.py PORT PAGE

It also listens on a second port, which stands for another site. GET /seen tells what has arrived where.
"""

import base64
import hashlib
import json
import secrets
import sys
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

HERE = Path(__file__).parent
PORT, PAGE = int(sys.argv[1]), sys.argv[2]
ORIGIN = f"http://127.0.0.1:{PORT}"
USER, PASSWORD = "smoke@example.test", "lab & pass-1"
TOOL = {"name": "hello", "description": "Greets", "inputSchema": {"type": "object"},
        "annotations": {"readOnlyHint": True}}

clients: dict[str, Any] = {}
flows: dict[str, dict[str, str]] = {}
codes: dict[str, dict[str, str]] = {}
tokens: set[str] = set()
seen: Counter[str] = Counter()


def page(name: str, flow: str) -> str:
    body = (HERE / f"{name}.html").read_text()
    script = f"<script>{(HERE / 'common.js').read_text()}</script>" if "<script" in body else ""
    text = f"<!doctype html><meta charset=utf-8><title>Lab</title>{script}{body}"
    return text.replace("$FLOW", flow).replace("$OTHER", f"127.0.0.1:{other.server_port}")


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_: Any) -> None:
        pass

    def answer(self, status: int, body: Any = "", **headers: str) -> None:
        is_page = isinstance(body, str)
        data = (body if is_page else json.dumps(body)).encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/html" if is_page else "application/json")
        self.send_header("Content-Length", str(len(data)))
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(data)

    def route(self) -> None:
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        fields = json.loads(body) if body.startswith("{") else dict(parse_qsl(body or url.query))
        if self.server is other:
            seen["other site"] += 1
        handler = getattr(self, "on" + url.path.replace("/", "_").replace("-", "_").replace(".", ""), None)
        if handler:
            handler(fields)
        else:
            self.answer(404, {"error": "not_found"})

    do_GET = do_POST = do_DELETE = do_HEAD = route

    def on_seen(self, _: Any) -> None:
        self.answer(200, {**seen, "other": f"http://127.0.0.1:{other.server_port}"})

    def on_well_known_oauth_protected_resource_mcp(self, _: Any) -> None:
        self.answer(200, {"resource": f"{ORIGIN}/mcp", "authorization_servers": [ORIGIN]})

    def on_well_known_oauth_authorization_server(self, _: Any) -> None:
        endpoints = {"authorization": "authorize", "token": "token", "registration": "register"}
        self.answer(200, {"issuer": ORIGIN, "response_types_supported": ["code"],
                          "code_challenge_methods_supported": ["S256"],
                          **{f"{name}_endpoint": f"{ORIGIN}/{path}" for name, path in endpoints.items()}})

    def on_register(self, fields: Any) -> None:
        client = {**fields, "client_id": secrets.token_hex(8), "token_endpoint_auth_method": "none"}
        clients[client["client_id"]] = client
        self.answer(201, client)

    def on_authorize(self, fields: dict[str, str]) -> None:
        if fields["redirect_uri"] not in clients[fields["client_id"]]["redirect_uris"]:
            return self.answer(400, "<h1>Unknown redirect URI</h1>")
        if "code_challenge" not in fields:
            return self.answer(400, "<h1>PKCE is required</h1>")
        flows[flow := secrets.token_hex(8)] = fields
        self.answer(302, Location=f"/page?flow={flow}&name={'consent' if self.is_signed_in() else PAGE}")

    def on_page(self, fields: dict[str, str]) -> None:
        self.answer(200, page(fields["name"], fields["flow"]))

    def is_signed_in(self) -> bool:
        return self.headers.get("Cookie", "").removeprefix("session=") in tokens

    def on_api_login(self, fields: dict[str, str]) -> None:
        seen["passwords"] += 1
        if "status" in fields:
            return self.answer(int(fields["status"]), {"error": "out of order"})
        if (fields.get("email"), fields.get("password")) != (USER, PASSWORD):
            return self.answer(int(fields.get("refusal", 401)), {"ok": False}, Access_Control_Allow_Origin="*")
        tokens.add(session := secrets.token_hex(16))
        self.answer(200, {"ok": True, "session": session}, Set_Cookie=f"session={session}; Path=/; HttpOnly",
                    Access_Control_Allow_Origin="*")

    def on_login(self, fields: dict[str, str]) -> None:
        """The plain form's. Its answer is a page that cannot be asked for again."""
        seen["passwords"] += 1
        if fields.get("password") != PASSWORD:
            return self.answer(401, "<h1>Wrong password</h1>")
        tokens.add(session := secrets.token_hex(16))
        self.answer(200, page("consent", fields["flow"]), Set_Cookie=f"session={session}; Path=/; HttpOnly")

    def callback(self, flow: str) -> str:
        asked = flows[flow]
        codes[code := secrets.token_hex(16)] = asked
        return f"{asked['redirect_uri']}?{urlencode({'code': code, 'state': asked['state']})}"

    def on_api_consent(self, fields: dict[str, str]) -> None:
        if not self.is_signed_in():
            return self.answer(401, {"error": "not signed in"})
        self.answer(200, {"url": self.callback(fields["flow"])})

    def on_consent(self, fields: dict[str, str]) -> None:
        self.answer(int(fields.get("status", 303)), Location=self.callback(fields["flow"]))

    def on_token(self, fields: dict[str, str]) -> None:
        asked = codes.pop(fields.get("code", ""), {})
        digest = hashlib.sha256(fields.get("code_verifier", "").encode()).digest()
        if asked.get("code_challenge") != base64.urlsafe_b64encode(digest).decode().rstrip("="):
            return self.answer(400, {"error": "invalid_grant"})
        tokens.add(token := secrets.token_hex(16))
        self.answer(200, {"access_token": token, "token_type": "Bearer"})

    def on_mcp(self, message: Any) -> None:
        if self.headers.get("Authorization", "").removeprefix("Bearer ") not in tokens:
            metadata = f"{ORIGIN}/.well-known/oauth-protected-resource/mcp"
            return self.answer(401, {"error": "no token"}, WWW_Authenticate=f'Bearer resource_metadata="{metadata}"')
        if self.command != "POST" or "id" not in message:
            return self.answer(202 if self.command == "POST" else 405)
        results = {
            "initialize": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}},
                           "serverInfo": {"name": "lab", "version": "1"}},
            "tools/list": {"tools": [TOOL]},
            "ping": {},
        }
        if message.get("params", {}).get("name") == TOOL["name"]:
            results["tools/call"] = {"content": [{"type": "text", "text": "Hello"}]}
        result = results.get(message["method"])
        outcome = {"error": {"code": -32601, "message": "Unknown"}} if result is None else {"result": result}
        self.answer(200, {"jsonrpc": "2.0", "id": message["id"], **outcome})


ThreadingHTTPServer.request_queue_size = 64
other = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
threading.Thread(target=other.serve_forever, daemon=True).start()
ThreadingHTTPServer(("127.0.0.1", PORT), Handler).serve_forever()
