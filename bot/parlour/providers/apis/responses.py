"""Responses, used statelessly, with OpenAI's hosted tools."""

import base64
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePosixPath
from urllib.parse import quote

from parlour.messages import File, Json, Message, ToolCall
from parlour.providers.apis.adapter import Adapter, new_call_id
from parlour.providers.apis.history import data_url, replayed, tool_images
from parlour.providers.apis.usage_fields import read_usage, shows_reasoning
from parlour.providers.endpoints import Endpoint
from parlour.providers.faults.failures import diagnose
from parlour.providers.learning.quirks import Quirks
from parlour.providers.learning.refusals import DEVELOPER_ROLE
from parlour.providers.request import Progress, Request, Working

HOSTED_CALLS = ("code_interpreter_call", "web_search_call", "image_generation_call")
MAX_HOSTED_CALLS = 5


def hosted_tools(request: Request) -> list[Json]:
    """Those that the agent asks for. A fallback model may have been given Parlour's own tools for the same jobs."""
    agent = request.agent
    own = {tool.name for tool in request.tools}
    tools: list[Json] = []
    if agent.code == "hosted":
        tools.append({"type": "code_interpreter", "container": {"type": "auto"}})
    if agent.web_search and "web_search" not in own:
        tools.append({"type": "web_search"})
    if agent.image_generation and "generate_image" not in own:
        tools.append({"type": "image_generation"})
    return tools


class Responses(Adapter):
    """Speaks OpenAI's Responses API."""

    path = "/responses"
    least_output = 16

    def __init__(self, request: Request, endpoint: Endpoint, quirks: Quirks, progress: Progress) -> None:
        super().__init__(request, endpoint, quirks, progress)
        self._hosted_tools: list[Json] = []
        if endpoint.may_reach_openai:
            self._hosted_tools += hosted_tools(request)
        self._calls: list[ToolCall] = []
        self._hosted_calls = 0
        self._images = 0

    @property
    def most_hosted_calls(self) -> int:
        return MAX_HOSTED_CALLS if self._hosted_tools and self.request.may_call else 0

    def fields(self) -> Json:
        request = self.request
        fields: Json = {"input": list(self._items()), "max_output_tokens": self.output_tokens, "store": False}
        functions = [
            # `strict` is on by default here, which would make every optional argument required.
            {"type": "function", "name": tool.name, "description": tool.description}
            | {"parameters": tool.parameters, "strict": False}
            for tool in request.tools
        ]
        if tools := self._hosted_tools + functions:
            fields["tools"] = tools
            if not request.may_call:
                fields["tool_choice"] = "none"
        if self._hosted_tools:
            fields["max_tool_calls"] = MAX_HOSTED_CALLS
        if effort := self.quirks.effort(request):
            fields["reasoning"] = {"effort": effort}
        if self.endpoint.is_official:
            fields["safety_identifier"] = self.hashed_user
        return fields

    def _items(self) -> Iterator[Json]:
        # Not the field `instructions`, which some models place after the input, where it is never cached.
        if self.request.instructions:
            takes_developer = self.endpoint.is_official and not self.quirks.refuses(DEVELOPER_ROLE)
            yield {"role": "developer" if takes_developer else "system", "content": self.request.instructions}
        for message in replayed(self.request.messages, self.origin):
            if message.role == "assistant":
                yield from self._assistant(message)
            elif message.role == "tool":
                yield {"type": "function_call_output", "call_id": message.call_id, "output": message.content}
                if message.images:
                    yield {"role": "user", "content": _content(tool_images(message))}
            else:
                yield {"role": message.role, "content": _content(message)}

    def _assistant(self, message: Message) -> Iterator[Json]:
        """No item carries its id: nothing is stored, so the server could not look one up."""
        opaque = message.opaque or {}
        if message.calls:
            yield from opaque.get("reasoning", ())
        if message.content:
            item = {"type": "message", "role": "assistant", "content": message.content}
            if "phase" in opaque:
                item["phase"] = opaque["phase"]
            yield item
        for call in message.calls:
            yield {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}

    def read(self, event: Json) -> File | Working | None:
        match event.get("type"):
            case "response.output_text.delta" | "response.refusal.delta":
                self.read_text(event["delta"])
            case "response.function_call_arguments.delta" | "response.reasoning_text.delta":
                self.count_unseen(event["delta"])
            case "response.output_item.added":
                return self._item_began(event["item"]["type"])
            case "response.output_item.done":
                return self._item_done(event["item"])
            case "response.completed" | "response.incomplete":
                self._end(event["response"])
            case "response.failed":
                raise diagnose(event["response"].get("error"))
            case "error":
                raise diagnose(event)
        return None

    def _item_began(self, kind: str) -> Working | None:
        if kind in HOSTED_CALLS:
            self._hosted_calls += 1
            return Working(kind.removesuffix("_call"))
        if kind == "message" and self.has_text:
            self.read_text("\n\n")
        return None

    def _item_done(self, item: Json) -> File | None:
        match item["type"]:
            case "function_call" if item.get("status") != "incomplete":
                call_id = str(item.get("call_id") or new_call_id())
                self._calls.append(ToolCall(call_id, str(item["name"]), (item.get("arguments") or "").strip()))
            case "reasoning" if item.get("encrypted_content") and self.request.tools:
                kept = {"type": "reasoning", "summary": [], "encrypted_content": item["encrypted_content"]}
                self.opaque.setdefault("reasoning", []).append(kept)
            case "message":
                self._message_done(item)
            case "image_generation_call" if item.get("result"):
                self._images += 1
                kind = item["output_format"] if item.get("output_format") in ("jpeg", "webp") else "png"
                return File(f"image-{self._images}.{kind}", f"image/{kind}", base64.b64decode(item["result"]))
        return None

    def _message_done(self, item: Json) -> None:
        if item.get("phase"):
            self.opaque["phase"] = item["phase"]
        notes = [note for part in item.get("content") or () for note in part.get("annotations") or ()]
        for note in notes:
            if note["type"] == "container_file_citation":
                container = quote(note["container_id"], safe="")
                file = quote(note["file_id"], safe="")
                name = PurePosixPath(note["filename"]).name or "file"
                self.files_to_fetch[f"/containers/{container}/files/{file}/content"] = name

    def _end(self, response: Json) -> None:
        self.has_ended = True
        if response.get("status") != "incomplete":
            self.finish = "stop"
        elif (response.get("incomplete_details") or {}).get("reason") == "content_filter":
            self.finish = "content_filter"
        else:
            self.finish = "length"
        self.model_name = response.get("model") or self.model_name
        reported = response.get("usage") or {}
        if usage := read_usage(reported, "input_tokens", "output_tokens"):
            self.usage = replace(usage, extra_calls=self._hosted_calls)
            self.progress.usage = self.usage
        if shows_reasoning(reported, "input_tokens", "output_tokens"):
            self.note_reasoning()
        if not self._calls:
            self.opaque.pop("reasoning", None)  # it is large, and only a tool round needs it back

    def calls(self) -> list[ToolCall]:
        return list(self._calls)


def _content(message: Message) -> str | list[Json]:
    if not message.images:
        return message.content
    parts = [{"type": "input_image", "image_url": data_url(image), "detail": "auto"} for image in message.images]
    if message.content:
        parts.insert(0, {"type": "input_text", "text": message.content})
    return parts
