"""What every API has in common."""

import hashlib
import json
import secrets
from abc import ABC, abstractmethod
from typing import ClassVar

import orjson

from parlour.messages import BYTES_PER_TOKEN, File, Json, Message, ToolCall
from parlour.providers.answer_text.markup import MarkupFilter
from parlour.providers.answer_text.sandbox_links import SandboxLinkFilter
from parlour.providers.answer_text.written_calls import read_calls
from parlour.providers.endpoints import Endpoint
from parlour.providers.learning import open_thoughts
from parlour.providers.learning.quirks import Quirks
from parlour.providers.request import Finish, Progress, Reply, Request, Working
from parlour.usage import Usage

Headers = dict[str, str | None]


class Adapter(ABC):
    """One attempt at a call, in one API: it writes the body, and reads the events of the answer."""

    path: ClassVar[str]
    least_output: ClassVar[int] = 1
    takes_images: ClassVar[bool] = True
    takes_tools: ClassVar[bool] = True

    def __init__(self, request: Request, endpoint: Endpoint, quirks: Quirks, progress: Progress) -> None:
        self.request = request
        self.endpoint = endpoint
        self.quirks = quirks
        self.progress = progress
        progress.reasoning_allowance = quirks.reasoning_tokens(request)
        self.origin = f"{endpoint.name} {endpoint.host} {self.path} {request.model.name}"
        """Marks the opaque fields of an answer, so that they go back only to where they came from."""
        self.opaque: Json = {}
        self.finish: Finish | None = None
        self.has_ended = False
        """No further event is due."""
        self.has_text = False
        self.usage: Usage | None = None
        self.model_name = request.model.name
        self.files_to_fetch: dict[str, str] = {}
        """The names of the files that hosted code made, by the path to fetch each from."""
        self._untaken = ""
        self._pieces: list[str] = []
        starts_in_thought = open_thoughts.is_expected(request, quirks.memory)
        self._markup = MarkupFilter({tool.name for tool in request.tools}, starts_in_thought=starts_in_thought)
        self._links = SandboxLinkFilter() if request.agent.code else None

    @classmethod
    def headers(cls, endpoint: Endpoint) -> Headers:
        """Changes to the usual headers, which carry the key as a bearer token. None removes a header."""
        return {}

    @abstractmethod
    def fields(self) -> Json:
        """The part of the body that is this API's own. A field that is None is left out."""

    @abstractmethod
    def read(self, event: Json) -> File | Working | None:
        """Takes in one event. Its text goes to `read_text`, and anything else for the answer is returned."""

    @abstractmethod
    def calls(self) -> list[ToolCall]:
        """The tool calls that were read, with their arguments as they came."""

    @property
    def output_tokens(self) -> int:
        return max(self.quirks.output_tokens(self.request), self.least_output)

    @property
    def most_hosted_calls(self) -> int:
        return 0

    @property
    def is_slow(self) -> bool:
        """The server may be silent for minutes while it works."""
        return self.progress.reasoning_allowance > 0 or self.most_hosted_calls > 0

    @property
    def hashed_user(self) -> str | None:
        if not self.request.user:
            return None
        return hashlib.sha256(f"parlour:{self.request.user}".encode(errors="replace")).hexdigest()

    def body(self) -> Json:
        fields = {"model": self.request.model.name, "stream": True} | self.quirks.sampling(self.request) | self.fields()
        body = {name: value for name, value in fields.items() if value is not None and not self.quirks.refuses(name)}
        return _merged(body, self.request.agent.extra_body)

    def read_text(self, text: str) -> None:
        self._untaken += text
        if text:
            self.has_text = True

    def take_text(self) -> str:
        """Of the text that was read since the last call, the part that can be shown now."""
        text = self._untaken
        if not text:
            return ""
        self._untaken = ""
        shown = self._markup.feed(text)
        self.count_unseen(text[len(shown) :])  # as much as was hidden or held back
        if self._links:
            shown = self._links.feed(shown)
        return self.add_text(shown)

    def add_text(self, text: str) -> str:
        if text:
            self._pieces.append(text)
        return text

    def flush(self) -> str:
        """The text that was held back in case it was the start of something to hide."""
        text = self._markup.flush(is_whole=self.finish != "length")
        if self._links:
            text = self._links.feed(text) + self._links.flush()
        return self.add_text(text)

    def count_unseen(self, text: str) -> None:
        self.progress.unseen_tokens += -(-len(text) // BYTES_PER_TOKEN)

    def note_reasoning(self) -> None:
        self.quirks.memory.reasons = True
        self._markup.expect_no_thought()

    def reply(self) -> Reply:
        if self._markup.has_seen_thought:
            self.note_reasoning()
        if self._markup.started_in_thought is not None:
            open_thoughts.learn(self.request, self.quirks.memory, self._markup.started_in_thought)
        calls = self._whole_calls() or self._written_calls()
        opaque = None
        if self.opaque or calls:
            opaque = self.opaque | {"origin": self.origin}
        text = "".join(self._pieces).removeprefix(self._markup.shown_by_mistake)
        message = Message("assistant", text, calls=tuple(calls), opaque=opaque)
        return Reply(message, self.finish or "stop", self.usage, str(self.model_name))

    def _whole_calls(self) -> list[ToolCall]:
        """A call that the limit on output cut off must not run with the arguments that are left."""
        calls = self.calls()
        if calls and self.finish in ("length", "content_filter") and json_object(calls[-1].arguments) is None:
            calls.pop()
        return [ToolCall(call.id, call.name, call.arguments.strip() or "{}") for call in calls]

    def _written_calls(self) -> list[ToolCall]:
        """The calls that the model wrote as text, because its server did not recognise them."""
        if not self.request.tools:
            return []
        found = [call for block in self._markup.call_blocks for call in read_calls(block, self.request.tools)]
        return [ToolCall(new_call_id(), name, json.dumps(arguments)) for name, arguments in found]


def new_call_id() -> str:
    return secrets.token_hex(5)[:9]


def json_object(text: str) -> Json | None:
    try:
        value = orjson.loads(text)
    except orjson.JSONDecodeError:
        return None
    return value if isinstance(value, dict) else None


def _merged(body: Json, extra: Json) -> Json:
    """An object in `extra` adds to the object of the same name. Any other value replaces what is there."""
    merged = dict(body)
    for name, value in extra.items():
        if isinstance(value, dict) and isinstance(body.get(name), dict):
            value = _merged(body[name], value)
        merged[name] = value
    return merged
