"""What a call to a provider uses, and the hook through which budgets see every such call."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, field
from typing import Protocol


@dataclass(frozen=True, slots=True)
class Usage:
    input: int = 0  # includes `cached` and `cache_written`
    output: int = 0  # includes reasoning
    cached: int = 0
    cache_written: int = 0
    extra_calls: int = 0  # not billed by the token: hosted tools and transcription
    dollars: float | None = None  # the cost, where the server reports it

    @property
    def tokens(self) -> int:
        return self.input + self.output

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input + other.input,
            self.output + other.output,
            self.cached + other.cached,
            self.cache_written + other.cache_written,
            self.extra_calls + other.extra_calls,
        )


@dataclass(slots=True)
class Charge:
    """Whoever makes the call sets `used`, even when the call is cut short."""

    used: Usage = field(default_factory=Usage)


class Meter(Protocol):
    def __call__(self, provider: str, model: str, most: Usage, /) -> AbstractAsyncContextManager[Charge]:
        """Reserves `most` on entry, or raises RefusedError, and settles the charge on exit."""


@asynccontextmanager
async def unmetered(provider: str, model: str, most: Usage, /) -> AsyncIterator[Charge]:
    yield Charge()
