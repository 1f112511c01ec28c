"""Learns how many tokens a model can take: from what its server states, or from usage that stops growing."""

import math
import re
import time
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

import orjson

from parlour.errors import Fault, ProviderError
from parlour.messages import Json
from parlour.providers.endpoints import Endpoint
from parlour.providers.faults.failures import MALFORMED, Cause, Failure
from parlour.providers.learning.quirks import Lesson, ModelMemory, Quirks, Topic
from parlour.providers.learning.refusals import TOOLS
from parlour.providers.request import Request

if TYPE_CHECKING:
    from parlour.providers.connection import Connection

SMALLEST_CONTEXT = 256
SMALLEST_OLLAMA_CONTEXT = 2048
ASK_AGAIN_SECONDS = 300
ASK_AFTER_FAILURE_SECONDS = 1  # with the next question, but not twice for the same one
KEPT_COUNTS = 8
ESTIMATE_MARGIN = 0.9  # the size of a prompt is only estimated
LEAST_GROWTH = 100  # tokens; estimates of two short questions can differ by less, with the same true count
STATED = re.compile(
    r"(?:maximum (?:context|prompt|model) length (?:is|of)|n_ctx:|context (?:size|length) (?:of only|is only|\()"
    r"|tokens allowed \(|tokens >|model token limit:) ?(\d{3,9})\b|(\d{3,9}) maximum context length"
)
# Where a list of models gives the size: vLLM, Anthropic, Groq, Mistral and OpenRouter.
LISTED_FIELDS = ("max_model_len", "max_input_tokens", "context_window", "max_context_length", "context_length")


class Count(NamedTuple):
    """The size of one prompt, as Parlour estimated it and as the server reported it."""

    estimated: int
    reported: int


class ContextSize:
    """The context of one model. A refusal that states no size teaches nothing here."""

    def __init__(self, memory: ModelMemory, endpoint: Endpoint, connect: Callable[[], Awaitable["Connection"]]) -> None:
        self.memory = memory
        self._endpoint = endpoint
        self._connect = connect
        self._cuts_silently = False  # the server shortens a prompt that is too long, and does not refuse it
        self._largest_reported = 0
        self._short_counts: deque[Count] = deque(maxlen=KEPT_COUNTS)
        self._next_ask_at = -math.inf

    @property
    def tokens(self) -> int | None:
        if self._endpoint.is_local:
            return self._endpoint.settings.context_tokens
        tokens: int | None = Quirks(self.memory).get(Topic.CONTEXT)
        return tokens

    @property
    def takes_tools(self) -> bool:
        """Tools that are never sent need no room."""
        return not Quirks(self.memory).refuses(TOOLS)

    async def prompt_limit(self, request: Request, prompt_tokens: int) -> int | None:
        """How many tokens a prompt may have and still leave room for the answer. None when that is not known."""
        if self._should_ask_ollama(prompt_tokens):
            await self._ask_ollama()
        return self.known_limit(request)

    def warn_of_shortening(self) -> None:
        """For a prompt that was over the limit."""
        if self._cuts_silently:
            self.memory.warn_once(
                f"has a context of only {self.tokens} tokens, so older messages are left out. To send more, give it a "
                "larger context on its server. For Ollama, set OLLAMA_CONTEXT_LENGTH."
            )

    def known_limit(self, request: Request) -> int | None:
        """Like `prompt_limit`, without asking the server."""
        if not (tokens := self.tokens):
            return None
        room = max(tokens - Quirks(self.memory).output_tokens(request), tokens // 2)
        return int(room * ESTIMATE_MARGIN)

    @property
    def cut_above(self) -> int | None:
        """The size past which the server would drop the start of a prompt, and answer as if it had read everything."""
        return self.tokens if self._cuts_silently else None

    def forget(self) -> None:
        """Forgets every lesson about the model, and the evidence for its size."""
        self.memory.forget(*Topic)
        self._cuts_silently = False
        self._largest_reported = 0
        self._short_counts.clear()
        self._next_ask_at = -math.inf

    def read_refusal(self, statement: str) -> None:
        """`statement` is a match of STATED in the words of a refusal."""
        self._keep(int(re.findall(r"\d+", statement)[0]))

    def read_listing(self, listing: bytes) -> None:
        with suppress(*MALFORMED):
            for entry in orjson.loads(listing)["data"]:
                if entry["id"] == self.memory.model.name:
                    self._keep(next(filter(None, map(entry.get, LISTED_FIELDS)), None))

    def read_usage(self, estimated: int, reported: int) -> None:
        count = Count(estimated, reported)
        self._largest_reported = max(self._largest_reported, count.reported)
        if count.reported > (self.tokens or math.inf):
            self.memory.forget(Topic.CONTEXT)
        if count.estimated <= count.reported or count.reported < SMALLEST_CONTEXT or not self._may_cut:
            return
        self._short_counts.append(count)
        if self._has_stopped_growing(count):
            self._cuts_silently = True
            self._keep(self._largest_reported)

    @property
    def _may_cut(self) -> bool:
        """The large providers refuse a prompt that is too long."""
        endpoint = self._endpoint
        return self.memory.is_on_ollama or not (endpoint.is_official or endpoint.url == endpoint.preset.url)

    def _should_ask_ollama(self, prompt_tokens: int) -> bool:
        """A prompt that fits in every context is sent at once."""
        is_due = time.monotonic() >= self._next_ask_at
        return self.memory.is_on_ollama and is_due and prompt_tokens > SMALLEST_OLLAMA_CONTEXT // 2

    async def _ask_ollama(self) -> None:
        """Ollama states the context only of a model that is loaded. The question would wait for the loading anyway."""
        root = self._endpoint.url.removesuffix("/v1")
        pause = ASK_AGAIN_SECONDS
        try:
            connection = await self._connect()
            loaded = await self._loaded_in_ollama(connection, root)
            if not loaded:
                await connection.post(f"{root}/api/generate", {"model": self.memory.model.name, "stream": False})
                loaded = await self._loaded_in_ollama(connection, root)
            self._keep(loaded["context_length"])
            self._cuts_silently = True
        except Failure as failure:
            if failure.cause.fault is Fault.DOWN or failure.cause is Cause.MODEL:  # it may be started, or pulled
                pause = ASK_AFTER_FAILURE_SECONDS
        except (ProviderError, *MALFORMED):
            pass
        self._next_ask_at = time.monotonic() + pause

    async def _loaded_in_ollama(self, connection: "Connection", root: str) -> Json:
        name = self.memory.model.name.lower()
        models = orjson.loads(await connection.get(f"{root}/api/ps"))["models"]
        return next((model for model in models if model["name"].lower() in (name, f"{name}:latest")), {})

    def _has_stopped_growing(self, newest: Count) -> bool:
        """Estimates are rough, so one count that is too low proves nothing."""
        at_the_top = [count for count in self._short_counts if count.reported > 0.9 * self._largest_reported]
        if newest not in at_the_top:
            return False
        # A prompt that is cut in mid-message stops at exactly one size, which is often a round number or next to one.
        same_size = [count for count in at_the_top if count.reported == newest.reported]
        is_round = (newest.reported + 4) % 512 <= 8
        if _has_grown(same_size, by=1.04) and (is_round or len(same_size) >= 3):
            return True
        # A prompt that loses whole messages stops a little below the context, however much it grows.
        return len(at_the_top) >= 3 and _has_grown(at_the_top, by=1.4)

    def _keep(self, tokens: object) -> None:
        if isinstance(tokens, int) and tokens >= SMALLEST_CONTEXT:
            self.memory.keep(Lesson(Topic.CONTEXT, value=tokens))


def _has_grown(counts: list[Count], *, by: float) -> bool:
    estimates = [count.estimated for count in counts]
    return max(estimates) > max(by * min(estimates), min(estimates) + LEAST_GROWTH)
