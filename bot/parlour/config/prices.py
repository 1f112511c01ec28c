"""An entry of `prices`."""

from typing import Annotated

from pydantic import Field

from parlour.config.base import Count, Strict

Dollars = Annotated[float, Field(ge=0, le=1_000_000)]


class TokenPrice(Strict):
    """Dollars per million tokens. Cached tokens cost the same as other input, unless they have a price."""

    input: Dollars
    output: Dollars = 0
    cached: Dollars | None = None
    cache_write: Dollars | None = None


class LongPromptPrice(TokenPrice):
    """What all the tokens of a call cost when its input is longer than `above` tokens."""

    above: Count


class Price(TokenPrice):
    """What a model costs. The last four are in dollars for one, and have a standard price when they are left out."""

    long_prompt: LongPromptPrice | None = None
    search: Dollars | None = None
    image: Dollars | None = None
    code_session: Dollars | None = None
    audio_minute: Dollars | None = None

    @property
    def has_free_tokens(self) -> bool:
        return not (self.input or self.output)
