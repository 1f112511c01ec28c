"""What models cost: from `prices` in the config, else from a published table, else a high price that is assumed."""

import asyncio
import json
import logging
import subprocess
from collections.abc import Iterable

from parlour.config import Config, Price
from parlour.config.prices import TokenPrice
from parlour.providers.endpoints import resolve
from parlour.providers.pricing import price_table
from parlour.providers.pricing.self_hosted import is_self_hosted
from parlour.usage import Usage

log = logging.getLogger(__name__)

FREE = Price(input=0)
ASSUMED = Price(input=15, output=75)
STANDARD_DOLLARS = {"search": 0.01, "image": 0.25, "code_session": 0.03, "audio_minute": 0.02}
MAX_SERVED_NAMES = 50  # for one model; a server could send a new name in every reply

Key = tuple[str, str]
"""A provider, and the name of a model."""


class Prices:
    """The prices of the models in use. Only the async methods wait for the table."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._found: dict[Key, Price | None] = {}
        """None for a name that is not in the table."""
        self._served: dict[Key, set[str]] = {}
        """For each model that is configured or has been called, the names that its replies gave."""
        self._billed: set[Key] = set()
        self._loading = asyncio.Lock()

    def is_loaded(self, provider: str, model: str, served: str = "") -> bool:
        """Whether `current` gives the final price."""
        if model in self._config.file.prices:
            return True
        return self._is_found((provider, model)) and self._is_found((provider, served or model))

    def current(self, provider: str, model: str, served: str = "") -> Price:
        """The price as far as it is known now.

        `served` is the name in the reply. Until there is a reply, the costliest model that has answered is used.
        """
        price = self._config.file.prices.get(model)
        if price is None:
            names = [served] if served else self._served.get((provider, model)) or [model]
            prices = [self._price_of_reply(provider, model, name) for name in names]
            price = max(prices, key=lambda price: (price.output, price.input))
        if price.has_free_tokens and (provider, model) in self._billed:
            return ASSUMED
        return price

    async def rate(self, provider: str, model: str, served: str = "") -> Price:
        """The final price."""
        await self.load([(provider, model), (provider, served or model)])
        return self.current(provider, model, served)

    def note_reply(self, provider: str, model: str, served: str, dollars: float | None) -> str:
        """Learns what to reserve for later calls. Returns `served` if the call should be priced by it, else ""."""
        names = self._served.setdefault((provider, model), set())
        if dollars:
            self._billed.add((provider, model))  # so it is not free, whatever its address
        if dollars is None and served and len(names) < MAX_SERVED_NAMES:
            names.add(served)
        return served if served in names else ""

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
        self._served = {key: self._served.get(key, set()) for key in _models_of(config)}
        await self.load(list(self._served))
        return [
            f'No price is known for the model "{name}". Unless its provider reports the cost, it counts as '
            f"${ASSUMED.input:g} for a million input tokens and ${ASSUMED.output:g} for a million output tokens. "
            f"Add its real prices to config.json, or 0 if it is free: {line_to_add(name)}"
            for name in self.assumed
        ]

    @property
    def assumed(self) -> list[str]:
        """The models whose price is assumed, of those that are configured or have been called."""
        return sorted({key[1] for key in self._served if self.is_loaded(*key) and self.current(*key) is ASSUMED})

    def _is_found(self, key: Key) -> bool:
        return self._price_of(key) is not None or key in self._found

    def _price_of(self, key: Key) -> Price | None:
        provider, name = key
        if configured := self._config.file.prices.get(name):
            return configured
        if key not in self._found and is_self_hosted(resolve(self._config, {}, provider), name):
            self._found[key] = FREE
        return self._found.get(key)

    def _price_of_reply(self, provider: str, model: str, served: str) -> Price:
        """The name in the reply says more than the one that was asked for, which may be an alias or a deployment."""
        asked = self._price_of((provider, model))
        actual = self._price_of((provider, served))
        if actual is None and asked is FREE:
            return ASSUMED  # a proxy that passes the call on to a paid model
        if actual is None or actual is FREE:
            return asked or ASSUMED
        return actual


def line_to_add(*models: str) -> str:
    """A line for config.json, in which the operator replaces the assumed figures."""
    entries = {model: {"input": ASSUMED.input, "output": ASSUMED.output} for model in models}
    return '"prices": ' + json.dumps(entries, ensure_ascii=False)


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
    agents = list(config.agents.values())
    if file.admins.models:
        agents += file.admin_agents
    keys = []
    for agent in agents:
        keys.append((agent.provider, agent.model))
        if agent.fallback_model:
            keys.append((agent.fallback_provider or agent.provider, agent.fallback_model))
    if file.embeddings:
        keys.append((file.embeddings.provider, file.embeddings.model))
    if file.images:
        keys.append((file.images.provider, file.images.model))
    for provider, settings in file.providers.items():
        if settings.transcription_model:
            keys.append((provider, settings.transcription_model))
    return keys
