"""An entry of `prices`."""

from typing import Annotated

from pydantic import Field

from parlour.config.base import Count, Strict

Dollars = Annotated[float, Field(ge=0, le=1_000_000)]


class TokenPrice(Strict):
    """Dollars per million tokens. Cached tokens cost the same as other input, unless they have a price."""

    input: Dollars = Field(description="Input tokens.")
    output: Dollars = Field(default=0, description="Output tokens.")
    cached: Dollars | None = Field(
        default=None, description="Input that is read from the provider's cache. Unset, as `input`."
    )
    cache_write: Dollars | None = Field(
        default=None, description="Input that is written to the cache. Unset, as `input`."
    )


class LongPromptPrice(TokenPrice):
    """What all the tokens of a call cost when its input is longer than `above` tokens."""

    above: Count = Field(description="These prices apply to a call whose input has more tokens than this.")


class Price(TokenPrice):
    """What a model costs. The last four are in dollars for one, and have a standard price when they are left out."""

    long_prompt: LongPromptPrice | None = Field(default=None, description="Other prices for calls with a long input.")
    search: Dollars | None = Field(default=None, description="Dollars for one hosted web search. Unset, 0.01.")
    image: Dollars | None = Field(default=None, description="Dollars for one generated image. Unset, 0.25.")
    code_session: Dollars | None = Field(
        default=None, description="Dollars for the hosted code of one call. Unset, 0.03."
    )
    audio_minute: Dollars | None = Field(
        default=None, description="Dollars for one minute of transcription. Unset, 0.02."
    )

    @property
    def has_free_tokens(self) -> bool:
        return not (self.input or self.output)
