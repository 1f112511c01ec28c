"""The whole bot: the client with its cogs, and what it does at start-up."""

import sys
from functools import partial
from typing import Any

import discord

from parlour import i18n
from parlour.background import log_failure
from parlour.discord import internals
from parlour.discord.answers.recovery import repair
from parlour.discord.authorship import is_echo
from parlour.discord.client import Client
from parlour.discord.cogs import COGS
from parlour.discord.process.gateway import Gateway
from parlour.discord.ui.actions import Interaction
from parlour.discord.ui.responder import Responder
from parlour.errors import NotFoundError
from parlour.i18n import _

ACTION_TYPES = (discord.InteractionType.component, discord.InteractionType.modal_submit)


class Bot(Client):
    """Loads the cogs, and routes what is not a command."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.gateway = Gateway(self)

    async def setup_hook(self) -> None:
        app = self.app
        self.pacer.install(self.http)
        flags = self.application_flags
        # Asking for an intent that is switched off in the developer portal would close the gateway.
        has_content = flags.gateway_message_content or flags.gateway_message_content_limited
        internals.set_message_content_intent(self, has_content)
        internals.skip_events(self, "MESSAGE_CREATE", partial(is_echo, client=self, is_edit=False))
        internals.skip_events(self, "MESSAGE_UPDATE", partial(is_echo, client=self, is_edit=True))
        internals.keep_names_in_forwards()
        for cog in COGS:
            await self.add_cog(cog(self))
        for dead in await app.recovery.find_dead(self.platform.shard_ids, self.holds):
            app.tasks.start(repair(self, dead))
        if self.holds(None):
            await self.tree.sync_if_changed(app.database)
            app.tasks.start(self._apply_retention())
        if self.share < 1:
            app.tasks.start(self.platform.member_relay.serve(self.holds, app.tasks))
        app.tasks.start(self._refresh_sites())
        self.pacer.refuse_long_waits(self.http)  # only now, since registering commands is worth any wait
        await app.start()

    async def _apply_retention(self) -> None:
        await self.wait_until_ready()  # a server may have invited the bot back while it was down
        await self.app.apply_retention_hourly()

    async def _refresh_sites(self) -> None:
        await self.wait_until_ready()
        await self.app.refresh_sites(lambda guild_id: self.get_guild(guild_id) is not None)

    async def before_identify_hook(self, shard_id: int | None, *, initial: bool = False) -> None:
        await self.gateway.before_identify(shard_id, initial)

    async def on_message(self, message: discord.Message) -> None:
        """There are no prefix commands."""

    async def on_interaction(self, interaction: Interaction) -> None:
        i18n.locale.set(interaction.locale.value)
        self.app.tasks.start(self.app.languages.remember(interaction.user.id, interaction.locale.value))
        if interaction.type not in ACTION_TYPES:
            return
        responder = Responder.of(interaction)
        name, _colon, arguments = str(dict(interaction.data or {}).get("custom_id")).partition(":")
        try:
            if name not in self.actions:
                raise NotFoundError(_("That button is out of date. Run the command again."))
            await self.actions[name](interaction, arguments)
        except Exception as error:
            await responder.fail(error)

    async def on_error(self, event: str, /, *args: Any, **kwargs: Any) -> None:
        if error := sys.exception():
            log_failure(event, error)

    async def close(self) -> None:
        await super().close()
        await self.app.close()
