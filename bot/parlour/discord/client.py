"""The Discord client as the cogs know it. `bot.py` adds the cogs to it."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any

import discord
from discord import app_commands
from discord.ext import commands

from parlour.app.app import App
from parlour.config import Config
from parlour.discord.answers.pacer import Pacer
from parlour.discord.answers.webhooks import Webhooks
from parlour.discord.platform import DiscordPlatform
from parlour.discord.proxy import connector
from parlour.discord.talk.messages import DiscordMessages
from parlour.discord.tree import Tree
from parlour.discord.ui.responder import NO_MENTIONS
from parlour.discord.visibility import ChannelLookup
from parlour.storage import Database

# Parlour has no use for voice, so its missing libraries are nothing to warn of.
discord.VoiceClient.warn_nacl = False
discord.VoiceClient.warn_dave = False


class Client(commands.AutoShardedBot):
    """A connection to Discord, with the application behind it."""

    tree: Tree

    def __init__(
        self,
        config: Config,
        database: Database,
        *,
        shard_ids: Sequence[int] | None = None,
        shard_count: int | None = None,
    ) -> None:
        self.share = len(shard_ids) / shard_count if shard_ids and shard_count else 1.0
        """This process's part of the whole bot."""
        self.pacer = Pacer(self.share)
        options: dict[str, Any] = {"shard_ids": shard_ids, "shard_count": shard_count}
        super().__init__(
            command_prefix=commands.when_mentioned,
            help_command=None,
            tree_cls=Tree,
            intents=discord.Intents(guilds=True, messages=True, webhooks=True),
            allowed_mentions=NO_MENTIONS,
            allowed_installs=app_commands.AppInstallationType(guild=True, user=True),
            allowed_contexts=app_commands.AppCommandContext(guild=True, dm_channel=True, private_channel=True),
            max_messages=None,
            member_cache_flags=discord.MemberCacheFlags.none(),
            **options,
        )
        self.platform = DiscordPlatform(self, database)
        self.channel_lookup = ChannelLookup(self)
        self.app = App(config, database, self.platform, DiscordMessages(self))
        self.webhooks = Webhooks(self, self.app)
        self.actions: dict[str, Callable[[discord.Interaction[Any], str], Awaitable[None]]] = {}
        """The handlers of buttons, menus and forms, by name."""

    async def login(self, token: str) -> None:
        self.http.connector = connector()
        await super().login(token)

    async def on_webhooks_update(self, channel: discord.abc.GuildChannel) -> None:
        self.webhooks.forget(channel.id)

    def shard_of(self, guild_id: int | None) -> int:
        """DMs come to shard 0."""
        return ((guild_id or 0) >> 22) % (self.shard_count or 1)

    def holds(self, guild_id: int | None) -> bool:
        """Whether a server's events come to this process."""
        return self.shard_of(guild_id) in self.platform.shard_ids
