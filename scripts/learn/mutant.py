"""The mutant server: MCP and OAuth on one port, healthy and lenient but for one case's mutations.

The challenge and the documents name endpoints that no client could guess. The well-known URLs and the default
endpoints work too, but lead to other endpoints, so the requests show whether a client fell back.
"""

import asyncio
import contextlib
import functools
import json
from collections.abc import AsyncIterator
from typing import Any
from urllib.parse import urlencode

from cases import Case, edited
from samples import ACCESS_TOKEN, CLIENT_ID, LEGACY_VERSIONS, SECOND_TOOL, sample
from spec import MESSAGES, MODERN, OPENID, PLAIN, body_of
from web import Request, Response, serving

JSON, EVENTS = "application/json", "text/event-stream"
META = "io.modelcontextprotocol/"
POINTER = "/named/resource"
RESOURCE_URL = "/.well-known/oauth-protected-resource"
OAUTH_URL, OPENID_URL = "/.well-known/oauth-authorization-server", "/.well-known/openid-configuration"
DEFAULT_ENDPOINTS = ("/register", "/authorize", "/token")
NOT_FOUND = Response(404, "Not Found", "text/plain")
# A client asks for its stream and its lists at once. The lists wait, so that it meets an odd stream first every time.
STREAM_HEAD_START = 0.5


@functools.cache
def healthy_body(message: str, variant: str) -> Any:
    body = body_of(message)
    return sample(body, variant) if body else None


class Mutant:
    def __init__(self, case: Case, name: str) -> None:
        self.case = case
        self.name = name
        self.origin = ""
        self.requests: list[str] = []
        # The messages that were sent from where the case mutates them.
        self.served: set[str] = set()
        self.fell_back = False
        self.values = {"version": LEGACY_VERSIONS[0], "redirect_uri": ""}

    @property
    def url(self) -> str:
        return f"{self.origin}/mcp"

    @property
    def was_asked_for_a_list(self) -> bool:
        return any(request.endswith("/list") for request in self.requests)

    @property
    def called_tool(self) -> str:
        """The second tool's name, as it is listed."""
        match self.document("tools/list"):
            case {"result": {"tools": [_, {"name": str(name)}]}}:
                return name
        return SECOND_TOOL

    @property
    def arguments(self) -> dict[str, str]:
        """What the second tool is called with."""
        return self.conforming("inputSchema") or {}

    def conforming(self, schema_name: str) -> dict[str, str] | None:
        """A value with every member that a schema of the second tool requires, or None if it has no such schema."""
        try:
            schema = self.document("tools/list")["result"]["tools"][1][schema_name]
        except (LookupError, TypeError):
            return None
        required = schema.get("required") if isinstance(schema, dict) else None
        return {name: "text" for name in required if isinstance(name, str)} if isinstance(required, list) else {}

    def document(self, message: str) -> Any:
        edits = [edit for mutation in self.case.mutations if mutation.message == message for edit in mutation.edits]
        return edited(healthy_body(message, self.case.variant), edits)

    def aspect(self, message: str) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        for mutation in self.case.mutations:
            if mutation.message == message:
                merged |= mutation.aspect
        return merged

    def issued(self, message: str, member: str, healthy: str) -> set[str]:
        """What the server takes for the credential that it gave out."""
        document = self.document(message)
        value = document.get(member) if isinstance(document, dict) else None
        return {healthy, str(value)} if value and type(value) in (str, int) else {healthy}

    def fill(self, text: str) -> str:
        for name, value in {"origin": self.origin, **self.values}.items():
            text = text.replace(f"{{{name}}}", value)
        return text

    def plain(self, document: Any, status: int = 200) -> Response:
        return Response(status, self.fill(json.dumps(document)), JSON)

    def mutated(self, message: str, document: Any, status: int = 200, request_id: Any = None) -> Response:
        self.served.add(message)
        aspect = self.aspect(message)
        text = self.fill(json.dumps(document))
        if "body" in aspect:
            text = framed(aspect["body"], text, request_id)
        return Response(aspect.get("status", status), text, aspect.get("content_type", JSON))

    async def handle(self, request: Request) -> Response:
        call = json.loads(request.body) if request.path == "/mcp" and request.body else {}
        detail = call.get("method", "") if request.path == "/mcp" else request.path
        self.requests.append(f"{request.method} {detail}".strip())
        if request.path != "/mcp":
            return self.oauth(request) if self.case.signs_in else NOT_FOUND
        if self.case.signs_in and not self.is_authorized(request):
            return self.challenge()
        if request.method == "POST":
            if self.case.mutates("stream") and "id" in call:
                await asyncio.sleep(STREAM_HEAD_START)
            return self.rpc(call)
        if request.method == "GET" and "POST initialize" in self.requests:
            return self.bodiless("stream", 405)
        return Response(200 if request.method == "DELETE" else 405)

    def bodiless(self, message: str, status: int) -> Response:
        response = self.mutated(message, None)
        return response if self.aspect(message) else Response(status)

    def rpc(self, call: dict[str, Any]) -> Response:
        method, params = call.get("method"), call.get("params") or {}
        if method == "notifications/initialized":
            return self.bodiless("notification", 202)
        if method is None or "id" not in call:
            return Response(202)
        envelope = {"jsonrpc": "2.0", "id": call["id"]}
        is_modern = f"{META}protocolVersion" in (params.get("_meta") or {})
        if is_modern and self.case.variant != MODERN:
            return self.plain(envelope | {"error": {"code": -32000, "message": "Bad Request: no session"}}, 400)
        if method == "ping":
            return self.plain(envelope | {"result": {}})
        if method == "subscriptions/listen":
            return self.listen(call["id"], params)
        if method not in MESSAGES:
            return self.plain(envelope | {"error": {"code": -32601, "message": "Method not found"}})
        if method == "initialize" and params.get("protocolVersion") in LEGACY_VERSIONS:
            self.values["version"] = params["protocolVersion"]
        if self.case.variant == MODERN and not is_modern:
            self.fell_back = True
            return self.plain(healthy_body(method, PLAIN) | envelope)
        if params.get("cursor"):
            page = healthy_body(method, self.case.variant)["result"]
            last: dict[str, Any] = {name: [] if isinstance(value, list) else value for name, value in page.items()}
            return self.plain(envelope | {"result": last})
        return self.result(method, call["id"])

    def result(self, method: str, request_id: Any) -> Response:
        document, aspect = self.document(method), self.aspect(method)
        if method == "tools/call" and (structured := self.conforming("outputSchema")) is not None:
            with contextlib.suppress(LookupError, TypeError, AttributeError):
                document["result"].setdefault("structuredContent", structured)
        for answer in document if isinstance(document, list) else [document]:
            if isinstance(answer, dict) and aspect.get("id") != "absent":
                answer["id"] = answering(request_id, aspect.get("id"))
        response = self.mutated(method, document, request_id=request_id)
        if method == "initialize" and (session := aspect.get("session", "made-up-session")):
            response.headers["Mcp-Session-Id"] = session
        return response

    def listen(self, request_id: Any, params: dict[str, Any]) -> Response:
        granted = {"_meta": {f"{META}subscriptionId": request_id}, "notifications": params.get("notifications", {})}
        notice = {"jsonrpc": "2.0", "method": "notifications/subscriptions/acknowledged", "params": granted}
        response = self.mutated("subscriptions/listen", notice, request_id=request_id)
        if self.aspect("subscriptions/listen"):
            return response
        return Response(200, f"event: message\ndata: {response.body}\n\n", EVENTS, is_endless=True)

    def is_authorized(self, request: Request) -> bool:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        return scheme.lower() == "bearer" and token in self.issued("token", "access_token", ACCESS_TOKEN)

    def challenge(self) -> Response:
        response = self.mutated("challenge", {"error": "invalid_token"}, 401)
        header = self.aspect("challenge").get("challenge", 'Bearer resource_metadata="{pointer}"')
        response.headers["WWW-Authenticate"] = header.format(pointer=self.origin + POINTER, pointer_path=POINTER)
        return response

    def oauth(self, request: Request) -> Response:
        path = request.path
        if path in DEFAULT_ENDPOINTS:
            self.fell_back = True
        match path.removeprefix("/named"):
            case "/register":
                self.values["redirect_uri"] = next(iter(json.loads(request.body).get("redirect_uris") or []), "")
                return self.mutated("registration", self.document("registration"), 201)
            case "/authorize":
                return self.authorize(request.query)
            case "/token":
                return self.mutated("token", self.document("token"))
        return self.discovery(path)

    def discovery(self, path: str) -> Response:
        issuer_urls = [f"{OAUTH_URL}/tenant", f"{OPENID_URL}/tenant", f"/tenant{OPENID_URL}"]
        if self.case.variant == OPENID:
            del issuer_urls[0]
        if path == POINTER:
            return self.mutated("resource-metadata", self.document("resource-metadata"))
        if path == issuer_urls[0]:
            return self.mutated("server-metadata", self.document("server-metadata"))
        if path in issuer_urls:
            return self.spare_metadata("{origin}/tenant")
        if path in (OAUTH_URL, OPENID_URL):
            return self.spare_metadata("{origin}")
        if path in (RESOURCE_URL, f"{RESOURCE_URL}/mcp"):
            return self.plain(healthy_body("resource-metadata", PLAIN) | {"authorization_servers": ["{origin}"]})
        return NOT_FOUND

    def spare_metadata(self, issuer: str) -> Response:
        response = self.plain(healthy_body("server-metadata", OPENID) | {"issuer": issuer})
        response.body = response.body.replace("/named/", "/")
        return response

    def authorize(self, query: dict[str, str]) -> Response:
        client_id = query.get("client_id", "")
        is_known = client_id in self.issued("registration", "client_id", CLIENT_ID) or client_id.startswith("https://")
        if not is_known or "redirect_uri" not in query:
            return Response(400, "Unknown client", "text/plain")
        self.served.add("redirect")
        issuer = f"{self.origin}/tenant"
        back: dict[str, Any] = {"code": "made-up-code", "state": query.get("state", False)}
        metadata = self.document("server-metadata")
        if isinstance(metadata, dict) and metadata.get("authorization_response_iss_parameter_supported"):
            back["iss"] = False if self.fell_back else issuer
        back |= self.aspect("redirect").get("query", {})
        sent = {name: value.replace("{issuer}", issuer) for name, value in back.items() if value is not False}
        return Response(302, headers={"Location": f"{query['redirect_uri']}?{urlencode(sent)}"})


def answering(request_id: Any, form: str | None) -> Any:
    """The id of an answer, in a form of the aspect `id`."""
    is_number = isinstance(request_id, int)
    match form:
        case "string":
            return str(request_id)
        case "fraction" if is_number:
            return float(request_id)
        case "other":
            return request_id + 1000 if is_number else f"{request_id}-other"
        case "null":
            return None
    return request_id


def framed(template: str, text: str, request_id: Any) -> str:
    """Fills in the `body` of an aspect's form."""
    document = json.loads(text)
    members = document.items() if isinstance(document, dict) else []
    form = {name: " ".join(map(str, value)) if isinstance(value, list) else value for name, value in members}
    pretty = "\n".join(f"data: {line}" for line in json.dumps(document, indent=1).splitlines())
    for name, value in {"id": json.dumps(request_id), "form": urlencode(form), "pretty": pretty, "json": text}.items():
        template = template.replace(f"{{{name}}}", value)
    return template


@contextlib.asynccontextmanager
async def mutants_for(cases: list[Case], port: int = 0) -> AsyncIterator[list[Mutant]]:
    async with contextlib.AsyncExitStack() as servers:
        mutants = [Mutant(case, f"s{number:03}") for number, case in enumerate(cases)]
        for mutant in mutants:
            mutant.origin = await servers.enter_async_context(serving(mutant.handle, port))
        yield mutants
