"""Chat Completions, read loosely enough for every compatible server."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

import orjson

from parlour.messages import Json, Message, ToolCall
from parlour.providers.apis.adapter import new_call_id
from parlour.providers.apis.cache_points import MARK, cache_points
from parlour.providers.apis.choices import ChoicesAdapter
from parlour.providers.apis.history import data_url, replayed, tool_images
from parlour.providers.endpoints import Endpoint
from parlour.providers.learning.quirks import Quirks, Topic
from parlour.providers.learning.refusals import CACHE_POINTS, THOUGHT_FIELDS
from parlour.providers.request import Progress, Reply, Request

NO_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}  # Gemini's word for "not mine"
# Names at OpenRouter: Claude, and the models that Alibaba serves, except for their dated snapshots.
CACHES_ONLY_MARKED = re.compile(
    r"~?anthropic/|(qwen/qwen[\d.]*-(coder-)?(max|plus|flash)(?!-\d)|deepseek/deepseek-v3\.2(:|$))"
)
JOINED_DETAILS = {"reasoning.text": "text", "reasoning.summary": "summary"}


@dataclass
class PartialCall:
    """A tool call that is still arriving."""

    id: str
    index: int | None
    name: str = ""
    arguments: list[str] = field(default_factory=list)


class Chat(ChoicesAdapter):
    """Speaks Chat Completions."""

    path = "/chat/completions"

    def __init__(self, request: Request, endpoint: Endpoint, quirks: Quirks, progress: Progress) -> None:
        super().__init__(request, endpoint, quirks, progress)
        self._calls: list[PartialCall] = []

    def fields(self) -> Json:
        request = self.request
        fields: Json = {"messages": self._messages(), "stream_options": {"include_usage": True}}
        usual_cap_name = "max_completion_tokens" if self.endpoint.is_official else "max_tokens"
        fields[self.quirks.get(Topic.CAP_NAME, default=usual_cap_name)] = self.output_tokens
        fields["reasoning_effort"] = self.quirks.effort(request)
        if request.tools:
            functions = [
                {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
                for tool in request.tools
            ]
            fields["tools"] = [{"type": "function", "function": function} for function in functions]
            if not request.may_call:
                fields["tool_choice"] = "none"
        if self.endpoint.may_reach_openai:
            fields["store"] = False
        if self.endpoint.is_official:
            fields["safety_identifier"] = self.hashed_user
        return fields

    @property
    def _needs_cache_points(self) -> bool:
        is_openrouter = self.endpoint.name == "openrouter" or self.endpoint.host.endswith("openrouter.ai")
        needs_them = is_openrouter and CACHES_ONLY_MARKED.match(self.request.model.name)
        return bool(needs_them) and not self.quirks.refuses(CACHE_POINTS)

    def _messages(self) -> list[Json]:
        messages = replayed(self.request.messages, self.origin)
        items = [self._item(message) for message in messages]
        system: list[Json] = []
        if self.request.instructions:
            system.append({"role": "system", "content": self.request.instructions})
        if self._needs_cache_points:
            for item in system + [items[index] for index in cache_points(self.request, messages)]:
                _mark(item)
        for index, message in reversed(list(enumerate(messages))):
            if message.role == "tool" and message.images:
                shown = [Message("assistant", "(looking at the images)"), tool_images(message)]
                items[index + 1 : index + 1] = map(self._item, shown)
        # Mistral refuses a user's message straight after a tool's result. A stopped turn leaves one there.
        for index in reversed(range(1, len(items))):
            if (items[index - 1]["role"], items[index]["role"]) == ("tool", "user"):
                items.insert(index, self._assistant(Message("assistant", "(interrupted)")))
        return system + items

    def _item(self, message: Message) -> Json:
        if message.role == "assistant":
            return self._assistant(message)
        if message.role == "tool":
            return {"role": "tool", "tool_call_id": message.call_id, "content": message.content}
        return {"role": message.role, "content": _content(message)}

    def _assistant(self, message: Message) -> Json:
        item: Json = {"role": "assistant", "content": message.content}
        opaque = message.opaque or {}
        if message.calls:
            item["tool_calls"] = [self._call(call, opaque.get("extras", {}).get(call.id)) for call in message.calls]
        if self.quirks.demands("reasoning_content"):
            item["reasoning_content"] = ""
        if self.request.tools:
            item |= {name: opaque[name] for name in THOUGHT_FIELDS if name in opaque and not self.quirks.refuses(name)}
        if "reasoning_details" in item:  # an earlier version stored them as fragments
            item["reasoning_details"] = _joined_details(item["reasoning_details"])
        return item

    def _call(self, call: ToolCall, extra: Json | None) -> Json:
        item = {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
        if extra:
            item["extra_content"] = extra
        elif self.quirks.demands("thought_signature"):
            item["extra_content"] = NO_SIGNATURE
        return item

    def read(self, event: Json) -> None:
        if not (delta := self.read_choice(event).get("delta")):
            return
        if len(delta) > 1 or "content" not in delta:  # nearly every delta is text alone
            self._read_thoughts(delta)
            for part in delta.get("tool_calls") or ():
                self._read_call(part)
        text = delta.get("content") or delta.get("refusal")
        if isinstance(text, list):
            text = self._read_parts(text)
        if text:
            self.read_text(text)

    def _read_parts(self, parts: list[Json]) -> str:
        """Mistral's reasoning models send their thoughts and their text as parts."""
        for part in parts:
            if part.get("type") == "thinking":
                self.note_reasoning()
                self.count_unseen("".join(piece.get("text", "") for piece in part.get("thinking") or ()))
        return "".join(part.get("text", "") for part in parts)

    def _read_thoughts(self, delta: Json) -> None:
        if isinstance(text := delta.get("reasoning_content") or delta.get("reasoning"), str):
            self.count_unseen(text)
        if delta.get("extra_content"):  # Gemini's signature
            self.note_reasoning()
        for name in THOUGHT_FIELDS:
            thought = delta.get(name)
            if thought:
                self.note_reasoning()
            if thought is not None and self.request.tools:  # only then does a server want them back
                self._keep_thought(name, thought)

    def _keep_thought(self, name: str, thought: str | list[Json]) -> None:
        if name == "reasoning_details" and isinstance(thought, list):
            self.opaque.setdefault(name, []).extend(map(dict, thought))
        elif name != "reasoning_details" and isinstance(thought, str):
            self.opaque[name] = self.opaque.get(name, "") + thought

    def _read_call(self, part: Json) -> None:
        function = part.get("function") or {}
        call = self._continued(part, is_named=bool(function.get("name")))
        if call is None:
            call = PartialCall(str(part.get("id") or new_call_id()), part.get("index"))
            self._calls.append(call)
        call.name = call.name or str(function.get("name") or "")
        if arguments := function.get("arguments"):
            if not isinstance(arguments, str):
                arguments = orjson.dumps(arguments).decode()
            call.arguments.append(arguments)
            self.count_unseen(arguments)
        if extra := part.get("extra_content"):
            self.note_reasoning()
            self.opaque.setdefault("extras", {})[call.id] = extra

    def _continued(self, part: Json, *, is_named: bool) -> PartialCall | None:
        """The call that a delta belongs to: by id, else by index, else the last, unless it names another tool."""
        if part.get("id"):
            return next((call for call in self._calls if call.id == str(part["id"])), None)
        if part.get("index") is not None:
            return next((call for call in reversed(self._calls) if call.index == part["index"]), None)
        if not self._calls or (is_named and self._calls[-1].name):
            return None
        return self._calls[-1]

    def calls(self) -> list[ToolCall]:
        return [ToolCall(call.id, call.name, "".join(call.arguments)) for call in self._calls if call.name]

    def reply(self) -> Reply:
        if "reasoning_details" in self.opaque:
            self.opaque["reasoning_details"] = _joined_details(self.opaque["reasoning_details"])
        return super().reply()


def _joined_details(fragments: Iterable[Json]) -> list[Json]:
    """OpenRouter streams each block of reasoning in fragments. Claude takes back only the whole, with its signature."""
    blocks: list[Json] = []
    for fragment in fragments:
        text_field = JOINED_DETAILS.get(str(fragment.get("type")))
        if not (text_field and blocks and _continues(blocks[-1], fragment)):
            blocks.append(dict(fragment))
            continue
        text = f"{blocks[-1].get(text_field) or ''}{fragment.get(text_field) or ''}"
        blocks[-1] |= {name: value for name, value in fragment.items() if value}
        blocks[-1][text_field] = text
    return blocks


def _continues(block: Json, fragment: Json) -> bool:
    is_same_block = all(block.get(name) == fragment.get(name) for name in ("type", "index"))
    return is_same_block and not (block.get("signature") and fragment.get("text"))  # a signature ends its block


def _mark(item: Json) -> None:
    """Only a part can carry a mark, and an empty text cannot."""
    if not item["content"]:
        return
    if isinstance(item["content"], str):
        item["content"] = [{"type": "text", "text": item["content"]}]
    texts = [part for part in item["content"] if part["type"] == "text"]
    if texts:
        texts[-1] |= MARK


def _content(message: Message) -> str | list[Json]:
    if not message.images:
        return message.content
    parts: list[Json] = [{"type": "image_url", "image_url": {"url": data_url(image)}} for image in message.images]
    if message.content:
        parts.insert(0, {"type": "text", "text": message.content})
    return parts
