"""Makes simcord run in real time.

It is built for tests: it stops the clock, and shows the result of an action once the bot has gone quiet. That would
hide the streaming and put Stop out of reach. These subclasses override private methods, so its version is pinned.
"""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any

import discord
import simcord
from discord.webhook.async_ import async_context
from simcord._clock import Clock
from simcord.backend.models import Interaction

from parlour.background import log_failure

RESPONSE_SECONDS = 3  # what Discord allows


class WallClock(Clock):
    """The real time."""

    def now(self) -> datetime:
        return datetime.now(UTC)


class LiveEnv(simcord.Env):
    """A simulated Discord that does not wait for the bot to finish its work."""

    def __init__(self, bot: discord.Client) -> None:
        super().__init__(bot, shard_count=1)
        self._unanswered: list[Interaction] = []
        self._register_dispatch_observer(self._unanswered.append)

    @contextmanager
    def _bot_scope(self) -> Iterator[None]:
        """Leaves the bot's tasks and timers to the event loop."""
        token = async_context.set(self._webhook_adapter)
        try:
            yield
        finally:
            async_context.reset(token)

    async def _settle_internal(self, **_options: Any) -> None:
        """Waits only for an interaction's first response, which may be a form or choices that the page must show."""
        while self._unanswered:
            interaction = self._unanswered.pop()
            with suppress(TimeoutError):
                async with asyncio.timeout(RESPONSE_SECONDS):
                    while not interaction.responded:  # noqa: ASYNC110
                        await asyncio.sleep(0.01)

    def _capture_errors(self) -> None:
        """The bot reports its own errors. simcord would take each refusal of a command for a crash."""

    def _record_error(self, error: BaseException) -> None:
        log_failure("The demo", error)
