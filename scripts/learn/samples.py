"""Healthy values for the shapes. The mutant server fills in {origin}, {version} and {redirect_uri}."""

import copy
from typing import Any

from spec import SHAPES, Member, children, members_of

MODERN_VERSION = "2026-07-28"
LEGACY_VERSIONS = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"]
ACCESS_TOKEN, CLIENT_ID = "made-up-access-token", "made-up-client"
FIRST_TOOL, SECOND_TOOL = "first", "second"
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
SILENCE = "UklGRiQAAABXQVZFZm10IBAAAAABAAEAQB8AAEAfAAABAAgAZGF0YQAAAAA="

BY_KIND: dict[str, Any] = {
    "string": "text",
    "url": "{origin}/page",
    "uri": "{origin}/page",
    "date-time": "2026-01-02T03:04:05Z",
    "base64": "dGV4dA==",
    "pattern": "^[a-z]+$",
    "integer": 3600,
    "number": 5,
    "proportion": 1,
    "boolean": False,
    "object": {},
    "any": "text",
    "nothing": {"code": -32603, "message": "Internal error"},
}

# Where the value means something to a client. The last item of a list is the one that is mutated, so none is needed.
BY_NAME: dict[str, Any] = {
    "resource-metadata.resource": "{origin}/mcp",
    "resource-metadata.authorization_servers": ["{origin}/tenant", "{origin}/tenant"],
    "resource-metadata.bearer_methods_supported": ["header", "body"],
    "server-metadata.issuer": "{origin}/tenant",
    "server-metadata.authorization_endpoint": "{origin}/named/authorize",
    "server-metadata.token_endpoint": "{origin}/named/token",
    "server-metadata.registration_endpoint": "{origin}/named/register",
    "server-metadata.response_types_supported": ["code", "code"],
    "server-metadata.response_modes_supported": ["query", "fragment"],
    "server-metadata.code_challenge_methods_supported": ["S256", "plain"],
    "server-metadata.grant_types_supported": ["authorization_code", "refresh_token"],
    "server-metadata.token_endpoint_auth_methods_supported": ["none", "client_secret_basic", "client_secret_post"],
    "server-metadata.subject_types_supported": ["public", "pairwise"],
    "server-metadata.id_token_signing_alg_values_supported": ["RS256", "ES256"],
    "registration.client_id": CLIENT_ID,
    "registration.client_secret": "made-up-secret",
    "registration.client_id_issued_at": 1700000000,
    "registration.client_secret_expires_at": 4102444800,
    "registration.redirect_uris": ["{redirect_uri}", "{redirect_uri}"],
    "registration.grant_types": ["authorization_code", "refresh_token"],
    "registration.response_types": ["code", "code"],
    "registration.application_type": "native",
    "registration.scope": "read write",
    "registration.jwks": {"keys": []},
    "token.access_token": ACCESS_TOKEN,
    "token.refresh_token": "made-up-refresh-token",
    "token.scope": "read write",
    "resource-metadata.scopes_supported": ["read", "write"],
    "server-metadata.scopes_supported": ["read", "write"],
    "initialize.protocolVersion": "{version}",
    "discover.supportedVersions": [MODERN_VERSION, LEGACY_VERSIONS[0]],
    "implementation.version": "1.0.0",
    "list-capability.listChanged": True,
    "resource-capability.listChanged": True,
    "icon.mimeType": "image/png",
    "icon.sizes": ["48x48", "96x96"],
    "input-schema.required": ["text", "other"],
    "input-schema.$schema": "https://json-schema.org/draft/2020-12/schema",
    "output-schema.required": ["text", "other"],
    "output-schema.$schema": "https://json-schema.org/draft/2020-12/schema",
    "subschema.$ref": "#",
    "subschema.format": "email",
    "resource.mimeType": "text/plain",
    "template.mimeType": "text/plain",
    "template.uriTemplate": "notes://note/{name}",
    "contents.mimeType": "text/plain",
    "block.image.data": PIXEL,
    "block.image.mimeType": "image/png",
    "block.audio.data": SILENCE,
    "block.audio.mimeType": "audio/wav",
    "block.resource_link.mimeType": "text/plain",
}

# What the specifications leave optional and the healthy server sends, so that clients ask for all that they would.
ALSO_SENT = {
    "server-metadata.registration_endpoint",
    "capabilities.tools",
    "capabilities.prompts",
    "capabilities.resources",
    "capabilities.logging",
    "list-capability.listChanged",
    "resource-capability.listChanged",
}


def sample(member: Member, variant: str) -> Any:
    if (name := f"{member.shape}.{member.name}") in BY_NAME:
        return copy.deepcopy(BY_NAME[name])
    if member.is_list:
        return [named(sample(member.item, variant), name) for name in (FIRST_TOOL, SECOND_TOOL)]
    if member.is_map:
        names = ("text", "other") if member.item.kind == "subschema" else ("com.example/one", "com.example/other")
        return {name: sample(member.item, variant) for name in names}
    if member.kind == "block":
        return block("text", variant)
    if member.kind in SHAPES:
        return sent(children(member), variant)
    if member.one_of:
        return member.one_of[0]
    return copy.deepcopy(BY_KIND[member.kind])


def sent(members: list[Member], variant: str) -> dict[str, Any]:
    return {
        member.name: sample(member, variant)
        for member in members
        if member.is_sent_by(variant) or f"{member.shape}.{member.name}" in ALSO_SENT
    }


def block(block_type: str, variant: str) -> dict[str, Any]:
    return {"type": block_type, **sent(members_of(f"block.{block_type}"), variant)}


def named(item: Any, name: str) -> Any:
    """Makes an item of a list differ from the other."""
    if item == BY_KIND["string"]:
        return name
    if isinstance(item, dict):
        if "name" in item:
            item["name"] = name
        for key in {"uri", "uriTemplate"} & item.keys():
            item[key] += f"/{name}"
    return item


def companions(member: Member, value: Any) -> dict[str, Any]:
    """The siblings that a server would send beside this value. None takes a sibling out."""
    secret = {"client_secret": BY_NAME["registration.client_secret"]}
    match member.shape, member.name:
        case "subschema", "items":
            return {"type": "array"}
        case "subschema", "properties" | "required" | "additionalProperties":
            return {"type": "object"}
        case "subschema", "minimum" | "exclusiveMinimum":
            return {"type": "number"}
        case "contents", "blob":
            return {"text": None}
        case "registration", "client_secret_expires_at":
            return secret
        case "registration", "token_endpoint_auth_method" if str(value).startswith("client_secret"):
            return secret
        case "block", "type" if value in member.one_of and value != "text":
            return {"text": None, **block(value, "")}
    return {}
