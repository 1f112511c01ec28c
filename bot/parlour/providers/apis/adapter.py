"""What the three APIs have in common. An adapter serves one attempt: it writes the body and reads the events."""

import hashlib
import secrets
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from parlour.config import Agent
from parlour.messages import Json, Message, ToolCall
from parlour.providers.apis.thinking import ThinkingFilter
from parlour.providers.endpoints import Endpoint
from parlour.providers.failures import Cause, Failure
from parlour.providers.quirks import Quirks
from parlour.providers.request import Finish, Output, Reply, Request
from parlour.usage import Usage

MAX_HOSTED_CALLS = 5


def hosted_tools(agent: Agent) -> dict[str, Json]:
    """Those that the agent asks for, by the setting that asks."""
    offered: list[tuple[str, bool, Json]] = [
        ("code", agent.code == "hosted", {"type": "code_interpreter", "container": {"type": "auto"}}),
        ("webSearch", agent.web_search, {"type": "web_search"}),
        ("imageGeneration", agent.image_generation, {"type": "image_generation"}),
    ]
    return {setting: tool for setting, wanted, tool in offered if wanted}


class Adapter(ABC):
    path: ClassVar[str]
    least_output: ClassVar[int] = 1

    def __init__(self, request: Request, endpoint: Endpoint, quirks: Quirks) -> None:
        self.request, self.endpoint, self.quirks = request, endpoint, quirks
        self.origin = f"{endpoint.name} {endpoint.host} {self.path} {request.model}"
        self.pieces: list[str] = []
        self.opaque: Json = {}
        self.finish: Finish | None = None
        self.ended = False
        """No further event is due."""
        self.usage: Usage | None = None
        self.model = request.model
        self.container_files: dict[str, str] = {}
        """The names of the files that hosted code made, by the path to fetch each from."""
        self._thinking = ThinkingFilter()

    @abstractmethod
    def fields(self, messages: Sequence[Message]) -> Json:
        """The part of the body that is this API's own. A field that is None is left out."""

    @abstractmethod
    def read(self, event: Json) -> Output | None:
        """Takes in one event, and returns what it adds to the answer."""

    @abstractmethod
    def calls(self) -> tuple[ToolCall, ...]:
        """The tool calls that were read."""

    @property
    def output_tokens(self) -> int:
        tokens = self.request.agent.response_tokens + self.quirks.reasoning_tokens(self.request)
        return max(tokens, self.least_output)

    @property
    def safety_identifier(self) -> str | None:
        if not (self.request.user and self.endpoint.is_official):
            return None
        return hashlib.sha256(f"parlour:{self.request.user}".encode(errors="replace")).hexdigest()

    def body(self, messages: Sequence[Message]) -> Json:
        body = {"model": self.request.model.name, "stream": True, "temperature": self.quirks.temperature(self.request)}
        fields = (body | self.fields(messages)).items()
        return {name: value for name, value in fields if value is not None and name not in self.quirks.dropped}

    def say(self, text: str) -> str:
        """Adds text to the answer, and returns the part that can be shown now."""
        if not isinstance(text, str):
            raise Failure(Cause.GARBLED)
        if not self._thinking.passed:
            text = self._thinking.feed(text)
        if text:
            self.pieces.append(text)
        return text

    def flush(self) -> str:
        """The text that was held back in case it opened a thought."""
        self.pieces.append(text := self._thinking.flush())
        return text

    def count(self, reported: Json, sent: str, written: str, hosted_calls: int = 0) -> None:
        """Reads reported usage, in which the APIs differ only by their names for the two directions."""
        if not isinstance(tokens := reported.get(sent), int):
            return
        cache = reported.get(f"{sent}_details") or {}
        cached, cache_written = (int(cache.get(name) or 0) for name in ("cached_tokens", "cache_write_tokens"))
        # Gemini counts reasoning in the total alone.
        output = max(int(reported.get(written) or 0), int(reported.get("total_tokens") or 0) - tokens)
        self.usage = Usage(tokens, output, cached, cache_written, hosted_calls)
        if (reported.get(f"{written}_details") or {}).get("reasoning_tokens"):
            self.quirks.reasons = True

    def reply(self) -> Reply:
        calls = self.calls()
        self.quirks.reasons |= self._thinking.seen
        opaque = self.opaque | {"origin": self.origin} if self.opaque or calls else None
        message = Message("assistant", "".join(self.pieces), calls=calls, opaque=opaque)
        return Reply(message, self.finish or "stop", self.usage, str(self.model))


def new_call_id() -> str:
    return secrets.token_hex(5)[:9]
