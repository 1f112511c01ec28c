"""The Discord client: it holds the parts together, and routes what is not a command."""

import sys
from collections.abc import Sequence
from typing import Any

import discord
from discord import app_commands
from discord.ext import commands

from parlour import i18n
from parlour.app.service import Service
from parlour.background import log_failure
from parlour.config import Config
from parlour.conversations.manager import Managers
from parlour.discord.answers.pacer import Pacer
from parlour.discord.cogs import COGS
from parlour.discord.directory import Directory
from parlour.discord.process.gateway import Gateway
from parlour.discord.tree import Tree
from parlour.discord.ui.actions import Action, Interaction
from parlour.discord.ui.responder import NO_MENTIONS, Responder
from parlour.errors import NotFoundError
from parlour.i18n import _
from parlour.storage import Database

LONGEST_WAIT_SECONDS = 30  # that a 429 may ask for; past it the request fails, and holds up no conversation

# Parlour has no use for voice, so its missing libraries are nothing to warn of.
discord.VoiceClient.warn_nacl = discord.VoiceClient.warn_dave = False


class Bot(commands.AutoShardedBot):
    tree: Tree

    def __init__(
        self,
        config: Config,
        database: Database,
        *,
        shard_ids: Sequence[int] | None = None,
        shard_count: int | None = None,
    ) -> None:
        options: dict[str, Any] = {"shard_ids": shard_ids, "shard_count": shard_count}
        super().__init__(
            command_prefix=commands.when_mentioned,
            help_command=None,
            tree_cls=Tree,
            intents=discord.Intents(guilds=True, messages=True),
            allowed_mentions=NO_MENTIONS,
            allowed_installs=app_commands.AppInstallationType(guild=True, user=True),
            allowed_contexts=app_commands.AppCommandContext(guild=True, dm_channel=True, private_channel=True),
            max_messages=None,
            member_cache_flags=discord.MemberCacheFlags.none(),
            **options,
        )
        self.share = len(shard_ids) / shard_count if shard_ids and shard_count else 1.0
        """This process's part of the whole bot."""
        self.pacer, self.gateway = Pacer(self.share), Gateway(self)
        self.directory = Directory(self)
        self.service = Service(config, database, self.directory)
        self.managers = Managers(self.service)
        self.actions: dict[str, Action] = {}

    async def setup_hook(self) -> None:
        self.pacer.install(self.http)
        flags = self.application_flags
        # Asking for an intent that is switched off would close the gateway. It is read only when identifying.
        self._connection._intents.message_content = (
            flags.gateway_message_content or flags.gateway_message_content_limited
        )
        for cog in COGS:
            await self.add_cog(cog(self))
        if self.holds(None):
            await self.tree.sync_if_changed(self.service.database)
        self.http.max_ratelimit_timeout = LONGEST_WAIT_SECONDS  # only now: registering commands is worth any wait
        await self.service.warm()
        self.service.tasks.start(self.service.keep_warm())

    async def before_identify_hook(self, shard_id: int | None, *, initial: bool = False) -> None:
        await self.gateway.before_identify(shard_id, initial)

    def holds(self, guild_id: int | None) -> bool:
        """Whether a server's events come to this process. DMs come to shard 0."""
        return ((guild_id or 0) >> 22) % (self.shard_count or 1) in self.directory.shard_ids

    async def on_message(self, message: discord.Message) -> None:
        """There are no prefix commands."""

    async def on_interaction(self, interaction: Interaction) -> None:
        i18n.locale.set(interaction.locale.value)
        self.service.tasks.start(self.managers.languages.remember(interaction.user.id, interaction.locale.value))
        if interaction.type in (discord.InteractionType.component, discord.InteractionType.modal_submit):
            responder = Responder.of(interaction)
            name, _colon, arguments = str(dict(interaction.data or {}).get("custom_id")).partition(":")
            try:
                if name not in self.actions:
                    raise NotFoundError(_("That button is out of date. Run the command again."))
                await self.actions[name].run(interaction, arguments)
            except Exception as error:
                await responder.fail(error)

    async def on_error(self, event: str, /, *args: Any, **kwargs: Any) -> None:
        if error := sys.exception():
            log_failure(event, error)

    async def close(self) -> None:
        await super().close()
        await self.service.close()
