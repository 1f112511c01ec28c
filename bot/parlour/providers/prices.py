"""What models cost: from `prices` in the config, else from the table that genai-prices ships."""

import asyncio
import logging
from collections import defaultdict
from contextlib import suppress
from typing import Any

from parlour.config import Config, Price
from parlour.errors import InputError
from parlour.isolation import isolated
from parlour.providers.endpoints import resolve
from parlour.usage import Usage

log = logging.getLogger(__name__)


class ListPrice(Price):
    call: float = 0
    """Dollars for one call of a hosted tool. Only web search has a published price, which stands in for all."""


class Prices:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._known: dict[tuple[str, str], Price | None] = {}
        self._locks: defaultdict[tuple[str, str], asyncio.Lock] = defaultdict(asyncio.Lock)

    async def rate(self, provider: str, model: str) -> Price | None:
        """None when the price is unknown. The first look-up of a listed model takes about a second."""
        key = (provider, model)
        if key not in self._known:
            async with self._locks[key]:
                if key not in self._known:
                    await self._find(provider, model)
        return self._known.get(key)

    async def _find(self, provider: str, model: str) -> None:
        price: Price | None = self._config.file.prices.get(model)
        if price is None and provider == "local":
            price = Price(input=0, output=0, cached=0, cache_write=0)
        try:
            # The table takes 11 MB once imported, so it is read in a process of its own.
            url = resolve(self._config, {}, provider).url
            self._known[provider, model] = price or await isolated(_listed, url, model)
        except (InputError, OSError):
            log.warning("The price of %s could not be looked up. The next call tries again.", model)


def nanos(price: Price, usage: Usage) -> int:
    """The cost in billionths of a dollar."""
    millionths = (
        max(usage.input - usage.cached - usage.cache_written, 0) * price.input
        + usage.cached * (price.input if price.cached is None else price.cached)
        + usage.cache_written * (price.input if price.cache_write is None else price.cache_write)
        + usage.output * price.output
    )
    calls = usage.extra_calls * price.call if isinstance(price, ListPrice) else 0
    return round(millionths * 1e3 + calls * 1e9)


def _listed(url: str, model: str) -> ListPrice | None:
    """The price at that address if the table knows it, else the price that the model's maker asks."""
    import genai_prices

    sellers: list[dict[str, Any]] = [{"provider_api_url": url}, {}, {"provider_id": "openai"}]
    for seller in sellers:
        with suppress(LookupError):
            return _list_price(genai_prices.calc_price(genai_prices.Usage(), model, **seller).model_price)
    return None


def _list_price(listed: Any) -> ListPrice | None:
    def dollars(name: str) -> float | None:
        price = getattr(listed, name)
        return None if price is None else float(getattr(price, "base", price))  # the first tier, if it has tiers

    if (per_input := dollars("input_mtok")) is None:
        return None
    return ListPrice(
        input=per_input,
        output=dollars("output_mtok") or 0,
        cached=dollars("cache_read_mtok"),
        cache_write=dollars("cache_write_mtok"),
        call=(dollars("web_searches_kcount") or 0) / 1000,
    )
