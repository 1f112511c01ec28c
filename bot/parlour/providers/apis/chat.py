"""Chat Completions, read loosely enough for every compatible server."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import orjson

from parlour.messages import Json, Message, ToolCall
from parlour.providers.apis.adapter import Adapter, new_call_id
from parlour.providers.apis.history import data_url, replayed
from parlour.providers.endpoints import Endpoint
from parlour.providers.failures import Cause, Failure
from parlour.providers.quirks import THOUGHTS, Quirks
from parlour.providers.request import Finish, Request

FINISHES: dict[str, Finish] = {"length": "length", "model_length": "length", "content_filter": "content_filter"}
NO_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}  # Gemini's word for "not mine"


class Choices(Adapter):
    """The stream that Chat Completions and Completions share."""

    def choice(self, event: Json) -> Json:
        """The event's one choice, which may be missing, after noting what surrounds it."""
        self.model = event.get("model") or self.model
        if usage := event.get("usage"):
            self.count(usage, "prompt_tokens", "completion_tokens")
        choice: Json = choices[0] if (choices := event.get("choices")) else {}
        if reason := choice.get("finish_reason"):
            if reason in ("error", "insufficient_system_resource"):
                raise Failure(Cause.BUSY)
            if self.finish != "content_filter":
                self.finish = FINISHES.get(reason, "stop")
        return choice


@dataclass
class PartialCall:
    id: str
    index: int | None
    name: str = ""
    arguments: list[str] = field(default_factory=list)


class Chat(Choices):
    path = "/chat/completions"

    def __init__(self, request: Request, endpoint: Endpoint, quirks: Quirks) -> None:
        super().__init__(request, endpoint, quirks)
        self._calls: list[PartialCall] = []

    def fields(self, messages: Sequence[Message]) -> Json:
        request = self.request
        cap = self.quirks.cap or ("max_completion_tokens" if self.endpoint.is_official else "max_tokens")
        functions = [{"name": t.name, "description": t.description, "parameters": t.parameters} for t in request.tools]
        return {
            "messages": list(self._messages(messages)),
            cap: self.output_tokens,
            "tools": [{"type": "function", "function": function} for function in functions] or None,
            "tool_choice": "none" if functions and not request.may_call else None,
            "reasoning_effort": self.quirks.effort(request),
            "stream_options": {"include_usage": True},
            "store": False if self.endpoint.may_reach_openai else None,
            "safety_identifier": self.safety_identifier,
        }

    def _messages(self, messages: Sequence[Message]) -> Iterator[Json]:
        if prompt := self.request.instructions:
            yield {"role": "system", "content": prompt}
        previous = ""
        for message in replayed(messages, self.origin):
            if (previous, message.role) == ("tool", "user"):  # a stopped turn leaves this, and Mistral refuses it
                yield self._assistant(Message("assistant", "(interrupted)"))
            previous = message.role
            if message.role == "assistant":
                yield self._assistant(message)
            elif message.role == "tool":
                yield {"role": "tool", "tool_call_id": message.call_id, "content": message.content}
            else:
                yield {"role": message.role, "content": _content(message)}

    def _assistant(self, message: Message) -> Json:
        item: Json = {"role": "assistant", "content": message.content}
        opaque = message.opaque or {}
        if message.calls:
            item["tool_calls"] = [self._call(call, opaque.get("extras", {}).get(call.id)) for call in message.calls]
        if "reasoning_content" in self.quirks.demanded:
            item["reasoning_content"] = ""
        if self.request.tools:
            item |= {name: opaque[name] for name in THOUGHTS if name in opaque and name not in self.quirks.dropped}
        return item

    def _call(self, call: ToolCall, extra: Json | None) -> Json:
        item = {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
        extra = extra or (NO_SIGNATURE if "thought_signature" in self.quirks.demanded else None)
        return {**item, "extra_content": extra} if extra else item

    def read(self, event: Json) -> str | None:
        if not (delta := self.choice(event).get("delta")):
            return None
        if len(delta) > 1 or "content" not in delta:  # nearly every delta is text alone
            self._read_thoughts(delta)
            for part in delta.get("tool_calls") or ():
                self._read_call(part)
        text = delta.get("content") or delta.get("refusal")
        if isinstance(text, list):  # Mistral's reasoning models send parts
            text = "".join(part.get("text", "") for part in text)
        return self.say(text) if text else None

    def _read_thoughts(self, delta: Json) -> None:
        for name in THOUGHTS:
            if (thought := delta.get(name)) is not None:
                self.quirks.reasons |= bool(thought)
                if self.request.tools:  # only then does a server want them back
                    self.opaque[name] = self.opaque[name] + thought if name in self.opaque else thought

    def _read_call(self, part: Json) -> None:
        function = part.get("function") or {}
        call = self._continued(part, named=bool(function.get("name")))
        if call is None:
            self._calls.append(call := PartialCall(str(part.get("id") or new_call_id()), part.get("index")))
        call.name = call.name or str(function.get("name") or "")
        if arguments := function.get("arguments"):
            call.arguments.append(arguments if isinstance(arguments, str) else orjson.dumps(arguments).decode())
        if extra := part.get("extra_content"):
            self.opaque.setdefault("extras", {})[call.id] = extra

    def _continued(self, part: Json, *, named: bool) -> PartialCall | None:
        """The call that a delta belongs to: by id, else by index, else the last, unless it names another tool."""
        if part.get("id"):
            return next((call for call in self._calls if call.id == str(part["id"])), None)
        if part.get("index") is not None:
            return next((call for call in reversed(self._calls) if call.index == part["index"]), None)
        return self._calls[-1] if self._calls and not (named and self._calls[-1].name) else None

    def calls(self) -> tuple[ToolCall, ...]:
        return tuple(ToolCall(c.id, c.name, "".join(c.arguments).strip() or "{}") for c in self._calls if c.name)


def _content(message: Message) -> str | list[Json]:
    if not message.images:
        return message.content
    text: list[Json] = [{"type": "text", "text": message.content}] if message.content else []
    return text + [{"type": "image_url", "image_url": {"url": data_url(image)}} for image in message.images]
