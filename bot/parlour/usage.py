"""What a call to a provider uses, and the meter through which budgets see every such call."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from typing import Protocol

from parlour.errors import Fault, ProviderError


@dataclass(frozen=True, slots=True)
class Usage:
    """The amounts that a provider bills for."""

    input: int = 0  # includes `cached` and `cache_written`
    output: int = 0  # includes reasoning
    cached: int = 0
    cache_written: int = 0
    extra_calls: int = 0  # what counts against `extraCallsPerDay`, such as hosted tools and transcriptions
    dollars: float | None = None  # the whole cost, where the server reports it or the caller knows it
    searches: int = 0
    images: int = 0  # generated ones
    code_sessions: int = 0
    audio_seconds: float = 0

    @property
    def tokens(self) -> int:
        return self.input + self.output

    def __add__(self, other: "Usage") -> "Usage":
        """The sum has no `dollars`, because the cost of one part may be unknown."""
        return Usage(
            input=self.input + other.input,
            output=self.output + other.output,
            cached=self.cached + other.cached,
            cache_written=self.cache_written + other.cache_written,
            extra_calls=self.extra_calls + other.extra_calls,
            searches=self.searches + other.searches,
            images=self.images + other.images,
            code_sessions=self.code_sessions + other.code_sessions,
            audio_seconds=self.audio_seconds + other.audio_seconds,
        )


NOTHING = Usage()


@dataclass(slots=True)
class Charge:
    """The bill of one call. Whoever makes the call fills it in, even when the call is cut short."""

    used: Usage = NOTHING
    lost: Usage = NOTHING
    """What failed attempts may have used, in addition to `used`."""
    model: str = ""
    """The model's name in the reply."""
    output_cut: int = 0
    """Set by the meter: the call must ask for this many fewer output tokens, to fit a budget."""


class Meter(Protocol):
    """Counts calls against the budgets of one payer."""

    def __call__(
        self, provider: str, model: str, most: Usage, /, *, spare_output: int = 0
    ) -> AbstractAsyncContextManager[Charge]:
        """Reserves `most` on entry, or raises RefusedError. Settles the charge on exit.

        `spare_output` is how many of the output tokens the call can do without.
        """


@asynccontextmanager
async def unmetered(provider: str, model: str, most: Usage, /, *, spare_output: int = 0) -> AsyncIterator[Charge]:
    yield Charge()


@asynccontextmanager
async def flat_rate(meter: Meter, provider: str, model: str, usage: Usage) -> AsyncIterator[Charge]:
    """Meters a call whose usage is known beforehand, such as a search, an image or a transcription.

    It is charged however it ends, unless the provider refuses it. A caller that knows the price gives `usage.dollars`.
    """
    async with meter(provider, model, usage) as charge:
        charge.used = usage
        try:
            yield charge
        except ProviderError as error:
            if was_refused(error):
                charge.used = NOTHING
            raise


def was_refused(error: ProviderError) -> bool:
    """Whether the provider turned the call away, which costs nothing. A call that broke off may have been billed."""
    status = error.call.status if error.call else None
    return error.fault in (Fault.SETUP, Fault.OVERFLOW, Fault.REJECTED) or (status or 0) >= 400
