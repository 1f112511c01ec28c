"""Bills the long scenario at Claude's prices for its cache, by Anthropic's own API and through OpenRouter."""

import random

from benchmarks.common import PARLOUR, files, main
from benchmarks.core import CONFIG, Figures, Script, words
from tests.rig.stage import Stage

TURNS = 120


async def _bill(dice: random.Random, provider: str, api: str, model: str) -> Figures:
    providers = {provider: {"baseUrl": "{model_url}", "api": api}}
    defaults = CONFIG["defaults"] | {"provider": provider, "model": model}
    async with Stage(PARLOUR, files(providers=providers, defaults=defaults), rate_limits=False) as stage:
        stage.model.simulate_cache = True
        script = Script(stage)
        member = stage.user("regular")
        await stage.start()
        for _ in range(TURNS):
            await script.ask(member, words(dice.randint(120, 200)))
        sent = sum(call.input_tokens for call in stage.model.calls)
        billed = sum(call.billed_tokens for call in stage.model.calls)
    return {
        "input sent, thousand tokens": sent / 1000,
        "input billed, thousand tokens": billed / 1000,
        "billed, % of the same input uncached": 100 * billed / sent,
    }


async def anthropic(dice: random.Random) -> Figures:
    """One conversation of 120 turns through the Messages API."""
    return await _bill(dice, "anthropic", "messages", "claude-sonnet-5")


async def openrouter(dice: random.Random) -> Figures:
    """The same through OpenRouter's Chat Completions."""
    return await _bill(dice, "openrouter", "chat", "anthropic/claude-sonnet-5")


async def haiku(dice: random.Random) -> Figures:
    """The same on a model that caches no prompt under 4,096 tokens."""
    return await _bill(dice, "anthropic", "messages", "claude-haiku-4-5")


if __name__ == "__main__":
    main(anthropic, openrouter, haiku)
