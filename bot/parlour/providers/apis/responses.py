"""Responses, used statelessly, with OpenAI's hosted tools."""

import base64
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from urllib.parse import quote

from parlour.messages import File, Json, Message, ToolCall
from parlour.providers.apis.adapter import MAX_HOSTED_CALLS, Adapter, hosted_tools, new_call_id
from parlour.providers.apis.history import data_url, replayed
from parlour.providers.endpoints import Endpoint
from parlour.providers.failures import diagnose
from parlour.providers.quirks import Quirks
from parlour.providers.request import Output, Request, Working

HOSTED_CALLS = ("code_interpreter_call", "web_search_call", "image_generation_call")


class Responses(Adapter):
    path = "/responses"
    least_output = 16

    def __init__(self, request: Request, endpoint: Endpoint, quirks: Quirks) -> None:
        super().__init__(request, endpoint, quirks)
        self._calls: list[ToolCall] = []
        self._hosted_calls = self._images = 0

    def fields(self, messages: Sequence[Message]) -> Json:
        request, hosted = self.request, list(hosted_tools(self.request.agent).values())
        tools = hosted + [
            {"type": "function", "name": t.name, "description": t.description, "parameters": t.parameters}
            | {"strict": False}  # on by default here, which would make every optional argument required
            for t in request.tools
        ]
        effort = self.quirks.effort(request)
        return {
            "input": list(self._items(messages)),
            "max_output_tokens": self.output_tokens,
            "tools": tools or None,
            "tool_choice": "none" if tools and not request.may_call else None,
            "max_tool_calls": MAX_HOSTED_CALLS if hosted else None,
            "reasoning": {"effort": effort} if effort else None,
            "store": False,
            "safety_identifier": self.safety_identifier,
        }

    def _items(self, messages: Sequence[Message]) -> Iterator[Json]:
        # Not `instructions`, which some models place after the input, where it is never cached.
        if prompt := self.request.instructions:
            yield {"role": "developer" if self.endpoint.is_official else "system", "content": prompt}
        for message in replayed(messages, self.origin):
            if message.role == "assistant":
                yield from self._assistant(message)
            elif message.role == "tool":
                yield {"type": "function_call_output", "call_id": message.call_id, "output": message.content}
            else:
                yield {"role": message.role, "content": _content(message)}

    def _assistant(self, message: Message) -> Iterator[Json]:
        """No item carries its id: nothing is stored, so the server could not look one up."""
        opaque = message.opaque or {}
        if message.calls and "encrypted_content" not in self.quirks.dropped:
            yield from opaque.get("reasoning", ())
        if message.content:
            phase = {"phase": opaque["phase"]} if "phase" in opaque else {}
            yield {"type": "message", "role": "assistant", "content": message.content} | phase
        for call in message.calls:
            yield {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}

    def read(self, event: Json) -> Output | None:
        match event.get("type"):
            case "response.output_text.delta" | "response.refusal.delta":
                return self.say(event["delta"])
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

    def _item_began(self, kind: str) -> Output | None:
        if kind in HOSTED_CALLS:
            self._hosted_calls += 1
            return Working(kind.removesuffix("_call"))
        return self.say("\n\n") if kind == "message" and self.pieces else None

    def _item_done(self, item: Json) -> File | None:
        match item["type"]:
            case "function_call":
                call_id, arguments = item.get("call_id") or new_call_id(), item.get("arguments") or ""
                self._calls.append(ToolCall(str(call_id), str(item["name"]), arguments.strip() or "{}"))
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
        for note in (note for part in item.get("content") or () for note in part.get("annotations") or ()):
            if note["type"] == "container_file_citation":
                container, file = quote(note["container_id"], safe=""), quote(note["file_id"], safe="")
                name = PurePosixPath(note["filename"]).name or "file"
                self.container_files[f"/containers/{container}/files/{file}/content"] = name

    def _end(self, response: Json) -> None:
        self.finish, self.ended = "stop", True
        if response.get("status") == "incomplete":
            filtered = (response.get("incomplete_details") or {}).get("reason") == "content_filter"
            self.finish = "content_filter" if filtered else "length"
        self.model = response.get("model") or self.model
        self.count(response.get("usage") or {}, "input_tokens", "output_tokens", self._hosted_calls)
        if not self._calls:
            self.opaque.pop("reasoning", None)  # it is large, and only a tool round needs it back

    def calls(self) -> tuple[ToolCall, ...]:
        return tuple(self._calls)


def _content(message: Message) -> str | list[Json]:
    if not message.images:
        return message.content
    text = [{"type": "input_text", "text": message.content}] if message.content else []
    return text + [{"type": "input_image", "image_url": data_url(image), "detail": "auto"} for image in message.images]
