"""Makes simcord run in real time.

It is built for tests: it stops the clock, and shows the result of an action once the bot has gone quiet. That would
hide the streaming and put Stop out of reach. These subclasses override private methods, so its version is pinned.
"""

import asyncio
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any

import discord
import simcord
from discord.webhook.async_ import async_context
from simcord._clock import Clock
from simcord.backend.models import Interaction
from simcord.builders import ChannelHandle
from simcord.preview import Preview

from parlour.discord.demo.simcord_patches import FollowingServer

RESPONSE_SECONDS = 3  # what Discord allows
WIDTH, HEIGHT = 960, 720


class WallClock(Clock):
    def now(self) -> datetime:
        return datetime.now(UTC)


class LiveEnv(simcord.Env):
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


class Page(Preview):
    """One channel in the browser, as one person sees it."""

    def __init__(self, env: LiveEnv, channel: ChannelHandle, viewer: Any) -> None:
        super().__init__(
            env,
            channel,
            (viewer,),
            layout="channel",
            display="responsive",
            width=WIDTH,
            height=HEIGHT,
            locale="en-US",
            timezone="UTC",
            presentation_time=None,
            assets=None,
            port=0,
        )
        self._server = FollowingServer(self)

    async def __aenter__(self) -> "Page":
        self.env._preview = None  # simcord allows one at a time, so it is told only of the one in use
        await super().__aenter__()
        return self

    def update(self) -> None:
        self._advance_presentation_time()
        self._publish_message_pages(reason="refresh")

    def _initial_target(self, viewer: Any, channel_id: int) -> None:
        """With no message in focus, the page follows the newest."""

    async def _action(self, context_id: str | None, body: Mapping[str, Any]) -> dict[str, Any]:
        self.env._preview = self
        # While an answer streams the browser is always an edit behind, which simcord would take for a stale page.
        body = {**body, "published_revision": self._get_page(context_id).revision}
        if body.get("kind") == "send_message" and self.channel.guild and not body.get("reply_to_id"):
            body["content"] = self._addressed(str(body.get("content", "")))
        return await super()._action(context_id, body)

    def _addressed(self, text: str) -> str:
        """The page has no way to pick a mention, so the bot's is put in."""
        bot = self.env.backend.bot_user
        return f"<@{bot.id}> {text.removeprefix(f'@{bot.name}').lstrip()}"
