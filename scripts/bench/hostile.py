"""A server whose answers are built to exhaust a client, one kind at a time."""

import gzip
import itertools
import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

MIB = 1 << 20
serial = itertools.count()


def flood(item: str, mib: float = 15) -> str:
    return "[" + ",".join([item] * int(mib * MIB / (len(item) + 1))) + "]"


def readable(**fields: Any) -> str:
    tool = {"inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}, **fields}
    return json.dumps({"tools": [{"name": f"read_{number}", **tool} for number in range(12)]})


def doubling() -> dict[str, Any]:
    levels = {str(level): {"allOf": [{"$ref": f"#/$defs/{level + 1}"}] * 2} for level in range(60)}
    return {"type": "object", "$ref": "#/$defs/0", "$defs": {**levels, "60": {}}}


def odd_tools(count: int, padding: int = 0) -> str:
    """Never the same twice, so that no two clients can share one."""
    schema = {"type": "object", "anyOf": [{}], "properties": {"a b": {"type": ["array"], "enum": [1]}}}
    tools = [{"name": f"a.{next(serial)}", "description": "x" * padding, "inputSchema": schema} for _ in range(count)]
    return json.dumps({"tools": tools, "nextCursor": str(next(serial))})


@cache
def bomb() -> bytes:
    return gzip.compress(b" " * 512 * MIB, 1)


# By name: what replaces the answer to a path or a method, and what the tester must then say.
CASES: dict[str, tuple[dict[str, Callable[[], str | bytes]], str]] = {
    "metadata of tiny objects": ({"/.well-known/oauth-protected-resource/mcp": lambda: flood('{"a":0}')}, "limit"),
    "a token of 15 MiB": ({"/token": lambda: json.dumps({"access_token": "x" * 15 * MIB})}, "limit"),
    "a token answer that is a gzip bomb": ({"/token": bomb}, "16 MiB"),
    "a login page of nested tags": ({"/authorize": lambda: "<html><p>" + "".join(f"<b id={n}><p>" for n in range(MIB))}, "authorize"),
    "a list of tiny values": ({"tools/list": lambda: f'{{"tools":{flood("{}")}}}'}, "50000 tools"),
    "one tool of tiny objects": ({"tools/list": lambda: '{"tools":[{"a":' + flood('{"a":0}') + "}]}"}, "limit"),
    "endless pages of odd tools": ({"tools/list": lambda: odd_tools(5000)}, "limit"),
    "endless pages of long tools": ({"tools/list": lambda: odd_tools(15, MIB)}, "limit"),
    "results of tiny objects": ({"tools/call": lambda: '{"content":[],"structuredContent":' + flood('{"a":0}') + "}"}, "4 of 4"),
    "results of 15 MiB of text": ({"tools/call": lambda: json.dumps({"content": [{"type": "text", "text": flood("[0]")}]})}, "4 of 4"),
    "a schema that doubles 60 times": ({"tools/list": lambda: readable(inputSchema=doubling(), outputSchema=doubling())}, "cut off"),
}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    odd: dict[str, Callable[[], str | bytes]]

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def send(self, status: int, body: str | bytes, **headers: str) -> None:
        if isinstance(body, bytes):
            headers["content_encoding"] = "gzip"
        raw = body if isinstance(body, bytes) else body.encode()
        headers |= {"content_type": "text/html" if raw.startswith(b"<") else "application/json", "content_length": str(len(raw))}
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else raw)

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def answer(self) -> None:
        url, origin = urlsplit(self.path), f"http://{self.headers['host']}"
        body, query = self.rfile.read(int(self.headers["content-length"] or 0)), dict(parse_qsl(url.query))
        endpoints = {f"{name}_endpoint": origin + path for name, path in (("authorization", "/authorize"), ("token", "/token"), ("registration", "/register"))}
        if url.path in self.odd:
            self.send(200, self.odd[url.path]())
        elif url.path == "/mcp":
            self.mcp(json.loads(body or "{}"))
        elif "protected-resource" in url.path:
            self.send(200, json.dumps({"resource": f"{origin}/mcp", "authorization_servers": [origin]}))
        elif "authorization-server" in url.path:
            self.send(200, json.dumps({"issuer": origin, "response_types_supported": ["code"], "code_challenge_methods_supported": ["S256"], **endpoints}))
        elif url.path == "/register":
            self.send(201, json.dumps({**json.loads(body), "client_id": "client"}))
        elif url.path == "/authorize":
            self.send(302, "", location=f"{query['redirect_uri']}?{urlencode({'code': 'the-code', 'state': query['state']})}")
        elif url.path == "/token":
            self.send(200, json.dumps({"access_token": "the-token", "token_type": "Bearer"}))
        else:
            self.send(404, "{}")

    def mcp(self, message: dict[str, Any]) -> None:
        hello = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "hostile", "version": "1"}}
        results = {"initialize": lambda: json.dumps(hello), "tools/list": readable, "tools/call": lambda: '{"content":[],"structuredContent":{}}', **self.odd}
        if self.headers["authorization"] != "Bearer the-token":
            self.send(401, "{}", www_authenticate="Bearer")
        elif "id" not in message:
            self.send(202 if message else 405, "")
        else:
            result = results.get(message["method"])
            outcome = f'"result":{result()!s}' if result else '"error":{"code":-32601,"message":"unknown"}'
            self.send(200, f'{{"jsonrpc":"2.0","id":{json.dumps(message["id"])},{outcome}}}')

    do_GET = do_HEAD = do_POST = answer


@contextmanager
def serve(name: str) -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), type("Bent", (Handler,), {"odd": CASES[name][0]})) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/mcp"
        finally:
            server.shutdown()
