"""Does ahead of time what a question would otherwise wait for."""

import logging
from contextlib import suppress

from parlour.app.runtime import Runtime
from parlour.errors import SetupError
from parlour.providers import Prices

log = logging.getLogger(__name__)


async def load_prices(runtime: Runtime, prices: Prices) -> None:
    for warning in await prices.review(runtime.config):
        log.warning("%s", warning)


async def start_models_and_tools(runtime: Runtime) -> None:
    await runtime.toolbox.start()
    by_model = {(agent.provider, agent.model): agent for agent in runtime.config.agents.values()}
    for agent in by_model.values():
        await runtime.providers.warm(agent)


async def keep_connections_open(runtime: Runtime) -> None:
    """Spares the first question after a quiet spell a new connection to its provider. It is not billed."""
    by_provider = {agent.provider: agent for agent in runtime.config.agents.values()}
    for agent in by_provider.values():
        with suppress(SetupError):  # the next question reports it
            await runtime.providers.warm(agent)
