"""Reads the table of prices that genai-prices ships.

The table takes 11 MB once imported, so this file is run as a short process. It imports nothing of Parlour's, which
lets that process start quickly.
"""

import json
import re
import subprocess
import sys
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

TIMEOUT_SECONDS = 60
AUDIO_TOKENS_PER_MINUTE = 2000  # Gemini counts 32 a second, and OpenAI fewer
TOKEN_RATES = {
    "input": "input_mtok",
    "output": "output_mtok",
    "cached": "cache_read_mtok",
    "cache_write": "cache_write_mtok",
}

Entry = dict[str, Any]
"""The fields of a Price."""


def look_up(models: list[tuple[str, str]]) -> list[Entry | None]:
    """The entry for each address and name, or None where the table has none. It blocks."""
    command = [sys.executable, "-P", __file__]
    question = json.dumps(models).encode()
    done = subprocess.run(command, input=question, capture_output=True, check=True, timeout=TIMEOUT_SECONDS)
    entries: list[Entry | None] = json.loads(done.stdout)
    return entries


def find(url: str, name: str) -> Entry | None:
    """The price at that address if the table knows it, else the price that the model's maker asks."""
    import genai_prices

    sellers: list[dict[str, Any]] = [{"provider_api_url": url}, {}, {"provider_id": "openai"}]
    for spelling in _spellings(name):
        for seller in sellers:
            with suppress(LookupError):
                model = genai_prices.calc_price(genai_prices.Usage(), spelling, **seller).model
                if entry := _entry(_prices_of_today(model)):
                    return entry
    return None


def _spellings(name: str) -> list[str]:
    """The name, and the name without a prefix such as `models/` or `anthropic/`.

    A name with a variant, such as `:nitro` or `ft:`, keeps its prefix: it costs more than the plain model.
    """
    if ":" in name:
        return [name]
    return list(dict.fromkeys([name, re.sub(r".*/", "", name)]))


def _prices_of_today(model: Any) -> list[Any]:
    """One for each half hour, because some providers charge more at peak times."""
    now = datetime.now(UTC)
    return [model.get_prices(now.replace(hour=hour, minute=minute)) for hour in range(24) for minute in (0, 30)]


def _entry(prices: list[Any]) -> Entry | None:
    entry = _token_rates(prices, with_tiers=False)
    if (hour := _highest(prices, "audio_hours") or _highest(prices, "input_audio_hours")) is not None:
        entry["audio_minute"] = hour / 60
        entry.setdefault("input", 0)
    elif (audio_tokens := _highest(prices, "input_audio_mtok")) is not None:
        entry["audio_minute"] = audio_tokens * AUDIO_TOKENS_PER_MINUTE / 1e6
    if "input" not in entry:
        return None
    if searches := _highest(prices, "web_searches_kcount"):
        entry["search"] = searches / 1000
    rates = [getattr(price, key) for price in prices for key in TOKEN_RATES.values()]
    if starts := [tier.start for rate in rates for tier in getattr(rate, "tiers", ())]:
        entry["long_prompt"] = {"above": min(starts), **_token_rates(prices, with_tiers=True)}
    return entry


def _token_rates(prices: list[Any], *, with_tiers: bool) -> Entry:
    rates = {field: _highest(prices, key, with_tiers=with_tiers) for field, key in TOKEN_RATES.items()}
    return {field: rate for field, rate in rates.items() if rate is not None}


def _highest(prices: list[Any], key: str, *, with_tiers: bool = False) -> float | None:
    amounts = []
    for price in prices:
        if (rate := getattr(price, key)) is None:
            continue
        amounts.append(getattr(rate, "base", rate))
        if with_tiers:
            amounts += [tier.price for tier in getattr(rate, "tiers", ())]
    return max(map(float, amounts), default=None)


if __name__ == "__main__":
    json.dump([find(url, name) for url, name in json.load(sys.stdin)], sys.stdout)
