"""What models cost: from `prices` in the config, else from a published table, else a high price that is assumed."""

import asyncio
import json
import logging
import subprocess
from collections.abc import Iterable

from parlour.config import Config, Price
from parlour.config.prices import TokenPrice
from parlour.providers import price_table
from parlour.providers.endpoints import resolve
from parlour.providers.self_hosted import is_self_hosted
from parlour.usage import Usage

log = logging.getLogger(__name__)

FREE = Price(input=0)
ASSUMED = Price(input=15, output=75)
STANDARD_DOLLARS = {"search": 0.01, "image": 0.25, "code_session": 0.03, "audio_minute": 0.02}
MAX_NAMES = 500  # a server could send a new name in every reply

Key = tuple[str, str]
"""A provider, and the name of a model."""


class Prices:
    """The prices of the models in use. Only `load`, `rate` and `review` wait for the table."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._found: dict[Key, Price | None] = {}
        """None for a name that has no known price."""
        self._served: dict[Key, Price] = {}
        """The highest price among the models that have answered under another name."""
        self._billed: set[Key] = set()
        self._asked: set[Key] = set()
        """The names that are configured or have been called, as opposed to those that only a reply gave."""
        self._loading = asyncio.Lock()

    def is_loaded(self, provider: str, model: str, served: str = "") -> bool:
        """Whether `current` gives the final price."""
        if model in self._config.file.prices:
            return True
        return self._is_found((provider, model)) and (not served or self._is_found((provider, served)))

    def current(self, provider: str, model: str, served: str = "") -> Price:
        """The price as far as it is known now. `served` is the model's name in the reply."""
        key = (provider, model)
        price = self._config.file.prices.get(model) or self._unconfigured(key, served)
        if price is None or (price.has_free_tokens and key in self._billed):
            return ASSUMED
        return price

    async def rate(self, provider: str, model: str, served: str = "") -> Price:
        """The final price."""
        self._asked.add((provider, model))
        await self.load((provider, name) for name in (model, served) if name)
        return self.current(provider, model, served)

    def note_billed(self, provider: str, model: str) -> None:
        """The server has reported a cost, so this model is not free, whatever its address."""
        self._billed.add((provider, model))

    async def load(self, keys: Iterable[Key]) -> None:
        """Looks up what is not yet known. If that fails, the next call tries again."""
        async with self._loading:
            wanted = [key for key in dict.fromkeys(keys) if not self._is_found(key)]
            if not wanted:
                return
            questions = [(resolve(self._config, {}, provider).url, name) for provider, name in wanted]
            try:
                entries = await asyncio.to_thread(price_table.look_up, questions)
            except (OSError, subprocess.SubprocessError) as error:
                log.warning("The price table could not be read (%s), so prices are assumed.", type(error).__name__)
                return
            for key, entry in zip(wanted, entries, strict=True):
                self._found[key] = Price(**entry) if entry else None

    async def review(self, config: Config) -> list[str]:
        """Loads the price of every model that `config` names. Returns a warning for each one that is assumed."""
        self._asked = set(_models_of(config))
        await self.load(self._asked)
        return [
            f'No price is known for the model "{name}". Unless its provider reports the cost, it counts as '
            f"${ASSUMED.input:g} for a million input tokens and ${ASSUMED.output:g} for a million output tokens. "
            f"Add its real prices to config.json, or 0 if it is free: {line_to_add(name)}"
            for name in self.assumed
        ]

    @property
    def assumed(self) -> list[str]:
        """The models whose price is assumed, of those that are configured or have been called."""
        return sorted({model for provider, model in self._asked if self.current(provider, model) is ASSUMED})

    def _is_found(self, key: Key) -> bool:
        """Settles at once the names that need no table."""
        if key in self._found or len(self._found) >= MAX_NAMES:
            return True
        provider, name = key
        if configured := self._config.file.prices.get(name):
            self._found[key] = configured
        elif is_self_hosted(resolve(self._config, {}, provider), name):
            self._found[key] = FREE
        return key in self._found

    def _unconfigured(self, key: Key, served: str) -> Price | None:
        """The name in the reply says more than the one that was asked for, which may be an alias or a deployment."""
        provider, model = key
        self._is_found(key)
        own = self._found.get(key)
        if served in ("", model):
            return self._served.get(key) or own
        self._is_found((provider, served))
        actual = self._found.get((provider, served))
        if actual is None and own is FREE:  # a proxy for a paid model whose price is unknown
            self._billed.add(key)
        if actual is None or actual is FREE:
            return own
        dearest = self._served.get(key)
        if dearest is None or actual.output > dearest.output:
            self._served[key] = actual
        return actual


def line_to_add(model: str) -> str:
    return '"prices": ' + json.dumps({model: {"input": ASSUMED.input, "output": ASSUMED.output}}, ensure_ascii=False)


def nanos(price: Price, usage: Usage) -> int:
    """The cost in billionths of a dollar."""
    if usage.dollars is not None:
        return round(usage.dollars * 1e9)
    dollars = _token_dollars(rates_for(price, usage), usage)
    counts = {
        "search": usage.searches,
        "image": usage.images,
        "code_session": usage.code_sessions,
        "audio_minute": usage.audio_seconds / 60,
    }
    for unit, count in counts.items():
        if count:
            dollars += count * _unit_dollars(price, unit)
    return round(dollars * 1e9)


def rates_for(price: Price, usage: Usage) -> TokenPrice:
    if price.long_prompt and usage.input > price.long_prompt.above:
        return price.long_prompt
    return price


def _token_dollars(rates: TokenPrice, usage: Usage) -> float:
    cached_rate = rates.input if rates.cached is None else rates.cached
    write_rate = rates.input if rates.cache_write is None else rates.cache_write
    fresh = max(usage.input - usage.cached - usage.cache_written, 0)
    input_cost = fresh * rates.input + usage.cached * cached_rate + usage.cache_written * write_rate
    return (input_cost + usage.output * rates.output) / 1e6


def _unit_dollars(price: Price, unit: str) -> float:
    stated: float | None = getattr(price, unit)
    if stated is not None:
        return stated
    return 0 if price.has_free_tokens else STANDARD_DOLLARS[unit]


def _models_of(config: Config) -> list[Key]:
    file = config.file
    keys = [(file.defaults.provider, name) for name in file.admins.models or ()]
    for agent in config.agents.values():
        keys.append((agent.provider, agent.model))
        if agent.fallback_model:
            keys.append((agent.fallback_provider or agent.provider, agent.fallback_model))
    if file.embeddings:
        keys.append((file.embeddings.provider, file.embeddings.model))
    for provider, settings in file.providers.items():
        if settings.transcription_model:
            keys.append((provider, settings.transcription_model))
    return keys
