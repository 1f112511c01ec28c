"""Reads usage as OpenAI's APIs report it, with the fields that compatible servers add."""

import math

from parlour.messages import Json
from parlour.usage import Usage

TICKS_PER_DOLLAR = 10**10


def read_usage(reported: Json, input_name: str, output_name: str) -> Usage | None:
    """OpenAI's APIs differ only in their names for the two directions."""
    input_tokens = reported.get(input_name)
    if not isinstance(input_tokens, int):
        return None
    cache = reported | (reported.get(f"{input_name}_details") or {})
    cached = first_count(cache, "cached_tokens", "prompt_cache_hit_tokens", "num_cached_tokens")
    written = first_count(cache, "cache_write_tokens", "cache_creation_input_tokens")
    # Gemini and xAI count reasoning in the total alone.
    output_tokens = max(first_count(reported, output_name), first_count(reported, "total_tokens") - input_tokens)
    return Usage(input_tokens, output_tokens, cached, written, dollars=reported_cost(reported))


def shows_reasoning(reported: Json, input_name: str, output_name: str) -> bool:
    details = reported | (reported.get(f"{output_name}_details") or {})
    if first_count(details, "reasoning_tokens", "thinking_tokens"):
        return True
    if output_name not in reported:
        return False
    return first_count(reported, "total_tokens") > first_count(reported, input_name) + first_count(
        reported, output_name
    )


def first_count(reported: Json, *names: str) -> int:
    return next((max(0, int(reported[name])) for name in names if reported.get(name)), 0)


def reported_cost(reported: Json) -> float | None:
    """What the server says that the call cost, in dollars."""
    if (ticks := _amount(reported.get("cost_in_usd_ticks"))) is not None:  # xAI
        return ticks / TICKS_PER_DOLLAR
    cost = reported.get("cost", reported.get("estimated_cost"))  # the second is DeepInfra's
    if isinstance(cost, dict):  # Perplexity
        return _amount(cost.get("total_cost"))
    dollars = _amount(cost)
    if dollars is None or not reported.get("is_byok"):
        return dollars
    # With the operator's own key behind a router, `cost` is only the router's fee.
    upstream = (reported.get("cost_details") or {}).get("upstream_inference_cost") or reported.get("market_cost")
    if upstream_dollars := _amount(upstream):
        return dollars + upstream_dollars
    return None


def _amount(value: object) -> float | None:
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        return None
    try:
        amount = float(value)
    except ValueError:
        return None
    return amount if 0 <= amount < math.inf else None
