"""A stub of three model APIs. It notes the tools that it is offered, calls some, and notes the results."""

import json
import re
from dataclasses import dataclass
from typing import Any

from mutant import EVENTS, NOT_FOUND, Mutant
from outcome import Outcome
from samples import FIRST_TOOL
from web import Request, Response

SERVER_NAME = re.compile(r"(?<![a-z])s\d{3}")
CODEX_FAILURE = re.compile(r"tool call (error|failed)|unsupported call|err: ")


@dataclass
class Tool:
    name: str
    description: str
    namespace: str = ""


class Model:
    def __init__(self, mutants: list[Mutant]) -> None:
        self.mutants = mutants
        self.outcomes = {mutant.name: Outcome() for mutant in mutants}
        self.has_called = False

    async def handle(self, request: Request) -> Response:
        if request.path == "/v1/messages":
            events = self.anthropic(json.loads(request.body))
        elif request.path == "/v1/responses":
            events = self.openai(json.loads(request.body))
        elif request.path.endswith(":streamGenerateContent"):
            events = self.google(json.loads(request.body))
        else:
            return NOT_FOUND
        names = [f"event: {event['type']}\n" if "type" in event else "" for event in events]
        frames = [f"{name}data: {json.dumps(event)}\n\n" for name, event in zip(names, events, strict=True)]
        return Response(200, "".join(frames), EVENTS)

    def choose(self, tools: list[Tool]) -> list[tuple[Mutant, Tool]]:
        """Notes the first offer, and picks from it the second tool of each server whose case calls."""
        if self.has_called or not tools:
            return []
        self.has_called = True
        seconds = {}
        for tool in tools:
            if server := SERVER_NAME.search(tool.namespace or tool.name):
                name = f"{tool.namespace}.{tool.name}" if tool.namespace else tool.name
                self.outcomes[server[0]].tools.append((name, tool.description))
                if not tool.name.endswith(FIRST_TOOL):
                    seconds[server[0]] = tool
        return [
            (mutant, seconds[mutant.name]) for mutant in self.mutants if mutant.case.calls and mutant.name in seconds
        ]

    def note(self, call_id: str, has_failed: bool, result: Any) -> None:
        if server := SERVER_NAME.search(call_id):
            outcome = self.outcomes[server[0]]
            outcome.call_worked = not has_failed
            outcome.received = result
            if has_failed:
                outcome.complaint = json.dumps(result)

    def anthropic(self, body: dict[str, Any]) -> list[dict[str, Any]]:
        for message in body["messages"]:
            for part in message["content"] if isinstance(message["content"], list) else []:
                if part["type"] == "tool_result":
                    self.note(part["tool_use_id"], bool(part.get("is_error")), part.get("content"))
        calls = self.choose([Tool(tool["name"], tool.get("description", "")) for tool in body.get("tools", [])])
        blocks = [
            (
                {"type": "tool_use", "id": f"toolu_{mutant.name}", "name": tool.name, "input": {}},
                {"type": "input_json_delta", "partial_json": json.dumps(mutant.arguments)},
            )
            for mutant, tool in calls
        ] or [({"type": "text", "text": ""}, {"type": "text_delta", "text": "done"})]
        usage = {"input_tokens": 1, "output_tokens": 1}
        start = {"id": f"msg_{len(body['messages'])}", "role": "assistant", "model": body["model"], "content": []}
        events: list[dict[str, Any]] = [
            {"type": "message_start", "message": {"type": "message", "usage": usage} | start}
        ]
        for index, (block, delta) in enumerate(blocks):
            events.append({"type": "content_block_start", "index": index, "content_block": block})
            events.append({"type": "content_block_delta", "index": index, "delta": delta})
            events.append({"type": "content_block_stop", "index": index})
        ending = {"stop_reason": "tool_use" if calls else "end_turn"}
        return [*events, {"type": "message_delta", "delta": ending, "usage": usage}, {"type": "message_stop"}]

    def openai(self, body: dict[str, Any]) -> list[dict[str, Any]]:
        for item in body["input"]:
            if item.get("type") == "function_call_output":
                # This API has no flag for a failed call, so only the words tell.
                self.note(item["call_id"], bool(CODEX_FAILURE.search(json.dumps(item["output"]))), item["output"])
        tools = [
            Tool(tool.get("name", ""), tool.get("description", ""), group["name"] if "tools" in group else "")
            for group in body.get("tools", [])
            for tool in group.get("tools", [group])
        ]
        items: list[dict[str, Any]] = [
            {"type": "function_call", "call_id": mutant.name, "name": tool.name}
            | {"arguments": json.dumps(mutant.arguments), "namespace": tool.namespace or None}
            for mutant, tool in self.choose(tools)
        ] or [{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "done"}]}]
        done = [{"type": "response.output_item.done", "item": item} for item in items]
        response = {"id": f"response-{len(body['input'])}"}
        return [
            {"type": "response.created", "response": response},
            *done,
            {"type": "response.completed", "response": response},
        ]

    def google(self, body: dict[str, Any]) -> list[dict[str, Any]]:
        for content in body["contents"]:
            for part in content["parts"]:
                if result := part.get("functionResponse"):
                    self.note(result["name"], "error" in result["response"], result["response"])
        declared = [tool for group in body.get("tools", []) for tool in group.get("functionDeclarations", [])]
        calls = self.choose([Tool(tool["name"], tool.get("description", "")) for tool in declared])
        parts: list[dict[str, Any]] = [
            {"functionCall": {"name": tool.name, "args": mutant.arguments}} for mutant, tool in calls
        ]
        return [
            {
                "candidates": [
                    {"content": {"role": "model", "parts": parts or [{"text": "done"}]}, "finishReason": "STOP"}
                ]
            }
        ]
