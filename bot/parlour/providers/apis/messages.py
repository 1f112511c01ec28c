"""Anthropic's Messages API."""

import re

import orjson

from parlour.messages import File, Json, Message, ToolCall
from parlour.providers.apis.adapter import Adapter, Headers, json_object
from parlour.providers.apis.cache_points import MARK, cache_points
from parlour.providers.apis.history import base64_of, replayed, tool_images, with_calls_as_text
from parlour.providers.apis.usage_fields import first_count, reported_cost
from parlour.providers.endpoints import Endpoint
from parlour.providers.learning.quirks import REASONING_TOKENS, Quirks
from parlour.providers.learning.refusals import ADAPTIVE_THINKING, ALL_THOUGHTS, CACHE_POINTS
from parlour.providers.request import Finish, Progress, Reply, Request
from parlour.usage import Usage

VERSION = "2023-06-01"
HIGHEST_TEMPERATURE = 1
# Claude 4.5 and older need a budget for thinking. Later models take an effort, and some of them refuse a budget.
THINKS_ON_A_BUDGET = re.compile(r"claude-(3|[a-z]+-4([-.][015](?!\d)|-20|$))")
THINKING_BLOCKS = ("thinking", "redacted_thinking")
FINISHES: dict[str, Finish] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "content_filter",
}
DELTA_FIELDS = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "signature",
    "input_json_delta": "partial_json",
}


class Messages(Adapter):
    """Speaks Anthropic's Messages API."""

    path = "/messages"

    def __init__(self, request: Request, endpoint: Endpoint, quirks: Quirks, progress: Progress) -> None:
        super().__init__(request, endpoint, quirks, progress)
        self._blocks: dict[int, Json] = {}
        self._reported: Json = {}

    @classmethod
    def headers(cls, endpoint: Endpoint) -> Headers:
        headers: Headers = {"x-api-key": endpoint.key or "none", "anthropic-version": VERSION}
        if endpoint.name != "openrouter":  # which wants its bearer token in this API too
            headers["Authorization"] = None
        return headers

    def fields(self) -> Json:
        request = self.request
        fields: Json = {"max_tokens": self.output_tokens, "messages": self._messages()}
        if request.instructions.strip():
            fields["system"] = [_text(request.instructions)]
            if not self.quirks.refuses(CACHE_POINTS):
                fields["system"][0] |= MARK
        if request.tools:
            fields["tools"] = [
                {
                    "name": tool.name,
                    "description": tool.description,
                    "input_schema": tool.parameters | {"type": "object"},
                }
                for tool in request.tools
            ]
            if not request.may_call:
                fields["tool_choice"] = {"type": "none"}
        if self.hashed_user and self.endpoint.name == "anthropic":
            fields["metadata"] = {"user_id": self.hashed_user}
        if self.quirks.sampling(request).get("temperature", 0) > HIGHEST_TEMPERATURE:
            fields["temperature"] = HIGHEST_TEMPERATURE
        return fields | self._thinking()

    def _thinking(self) -> Json:
        effort = self.quirks.effort(self.request)
        if effort is None or self.quirks.refuses(ALL_THOUGHTS):
            return {}
        if effort == "none":
            return {"thinking": {"type": "disabled"}}
        fields: Json = {"temperature": None, "top_p": None}  # Claude refuses both while it thinks
        if THINKS_ON_A_BUDGET.search(self.request.model.name) or self.quirks.refuses(ADAPTIVE_THINKING):
            budget = min(self.quirks.reasoning_tokens(self.request), self.output_tokens - 1)
            fields["thinking"] = {"type": "enabled", "budget_tokens": max(budget, REASONING_TOKENS["minimal"])}
        else:
            fields["thinking"] = {"type": "adaptive"}
            fields["output_config"] = {"effort": "low" if effort == "minimal" else effort}
        return fields

    def _messages(self) -> list[Json]:
        messages = self.request.messages
        if not self.request.tools:  # blocks of tool use are refused in a request that defines no tools
            messages = with_calls_as_text(messages)
        messages = replayed(messages, self.origin)
        marked = set() if self.quirks.refuses(CACHE_POINTS) else cache_points(self.request, messages)
        items: list[Json] = []
        for index, message in enumerate(messages):
            blocks = _blocks(message)
            if index in marked and blocks[-1]["type"] not in THINKING_BLOCKS:
                blocks[-1] = blocks[-1] | MARK
            role = "assistant" if message.role == "assistant" else "user"
            if items and items[-1]["role"] == role:  # the results of one round go in one message
                items[-1]["content"] += blocks
            else:
                items.append({"role": role, "content": blocks})
        if items and items[0]["role"] == "assistant":
            items.insert(0, {"role": "user", "content": [_text("(start)")]})
        return items

    def read(self, event: Json) -> None:
        match event.get("type"):
            case "message_start":
                self.model_name = event["message"].get("model") or self.model_name
                self._read_usage(event["message"].get("usage"))
            case "content_block_start":
                self._block_began(event["index"], event["content_block"])
            case "content_block_delta":
                self._read_delta(self._blocks[event["index"]], event["delta"])
            case "message_delta":
                self._read_usage(event.get("usage"))
                if reason := event["delta"].get("stop_reason"):
                    self.finish = FINISHES.get(reason, "stop")
                    self.usage = self.progress.usage
            case "message_stop":
                self.has_ended = True

    def _block_began(self, index: int, block: Json) -> None:
        self._blocks[index] = block
        if block["type"] in THINKING_BLOCKS:
            self.note_reasoning()
        if block["type"] == "text":
            self.read_text(block.get("text") or "")

    def _read_delta(self, block: Json, delta: Json) -> None:
        if not (name := DELTA_FIELDS.get(delta["type"])):
            return
        block[name] = (block.get(name) or "") + delta[name]
        if name == "text":
            self.read_text(delta[name])
        elif name != "signature":
            self.count_unseen(delta[name])

    def _read_usage(self, reported: Json | None) -> None:
        """Later figures replace earlier ones. `input_tokens` leaves out what the cache read or stored."""
        self._reported |= {name: value for name, value in (reported or {}).items() if value}
        if not self._reported:
            return
        cached = first_count(self._reported, "cache_read_input_tokens")
        written = first_count(self._reported, "cache_creation_input_tokens")
        input_tokens = first_count(self._reported, "input_tokens") + cached + written
        output_tokens = first_count(self._reported, "output_tokens")
        self.progress.usage = Usage(input_tokens, output_tokens, cached, written, dollars=reported_cost(self._reported))

    def calls(self) -> list[ToolCall]:
        return [_call(block) for block in self._blocks.values() if block["type"] == "tool_use"]

    def reply(self) -> Reply:
        """Claude wants a message that thinks and calls tools back as it wrote it, with the blocks in their order."""
        blocks = list(self._blocks.values())
        if self.calls() and any(block["type"] in THINKING_BLOCKS for block in blocks):
            self.opaque["blocks"] = [block for block in map(_kept, blocks) if block]
        return super().reply()


def _call(block: Json) -> ToolCall:
    arguments = block.get("partial_json") or ""
    if not arguments and block.get("input"):  # some compatible servers send it whole
        arguments = orjson.dumps(block["input"]).decode()
    return ToolCall(str(block.get("id")), str(block.get("name")), arguments)


def _kept(block: Json) -> Json | None:
    """A block as it is stored. The message itself holds the arguments of its calls."""
    match block["type"]:
        case "thinking":
            return {"type": "thinking", "thinking": block.get("thinking", ""), "signature": block.get("signature", "")}
        case "redacted_thinking":
            return block
        case "text" if block.get("text", "").strip():
            return _text(block["text"])
        case "tool_use":
            return {"type": "tool_use"}
    return None


def _blocks(message: Message) -> list[Json]:
    if message.role == "tool":
        result = {"type": "tool_result", "tool_use_id": message.call_id, "content": message.content}
        if not message.images:
            return [result]
        shown = [*map(_image, message.images), _text(tool_images(message).content)]
        return [result | {"content": [_text(message.content or "(empty)"), *shown]}]
    uses = [
        {"type": "tool_use", "id": call.id, "name": call.name, "input": json_object(call.arguments)}
        for call in message.calls
    ]
    blocks: list[Json] = []
    if uses and (stored := (message.opaque or {}).get("blocks")):
        for block in stored:
            if block["type"] != "tool_use":
                blocks.append(block)
            elif uses:
                blocks.append(uses.pop(0))
        return blocks + uses
    blocks += map(_image, message.images)
    if message.content.strip():
        blocks.append(_text(message.content))
    return blocks + uses or [_text("(empty)")]  # a message with no text is refused


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


def _image(image: File) -> Json:
    return {"type": "image", "source": {"type": "base64", "media_type": image.media_type, "data": base64_of(image)}}
