"""/settings, and the panels of the settings that hold one value."""

from typing import Any

import discord
from discord import app_commands

from parlour.admin import settings
from parlour.admin.lists import LISTS
from parlour.admin.session import AdminSession
from parlour.discord import permissions
from parlour.discord.cogs.admin import inputs, overview
from parlour.discord.cogs.admin.drafts import kept_if_refused
from parlour.discord.cogs.admin.lists import WRITABLE, show_list
from parlour.discord.cogs.admin.panels import (
    DANGER,
    PRIMARY,
    Panel,
    abridged,
    agent_options,
    open_session,
    page_of,
    sorted_agents,
)
from parlour.discord.ui.actions import Cog, Interaction, action, button, chosen, menu, submitted
from parlour.discord.ui.responder import Responder
from parlour.errors import InputError
from parlour.i18n import N_, _, ngettext


def _default_panel(session: AdminSession, number: int) -> Panel:
    panel = overview.section("default", overview.default_agent(session))
    page = page_of(sorted_agents(session), number)
    panel.row(menu(_("Choose an agent"), agent_options(session, page.items), "s.default"))
    reset = button(_("Use the operator's default"), "s.default", "none") if session.settings.default_agent else None
    panel.row(button(_("Back"), "s.show"), reset, *panel.paging(page, "s.section", "default"))
    return panel


def _kept_panel(session: AdminSession, number: int) -> Panel:
    kept = abridged(overview.kept_agents(session), "\n", 2000) or _("No agent is kept for roles.")
    panel = overview.section("kept", kept)
    page = page_of(sorted_agents(session), number)
    panel.row(menu(_("Choose an agent"), agent_options(session, page.items), "r.open"))
    panel.row(button(_("Back"), "s.show"), *panel.paging(page, "s.section", "kept"))
    return panel


def _retention_panel(session: AdminSession, _number: int) -> Panel:
    panel = overview.section("retention", overview.retention(session))
    lift = button(_("Lift the server's limit"), "s.retained", 0) if session.settings.retention_days else None
    panel.row(button(_("Set the days"), "s.days", style=PRIMARY), lift, button(_("Back"), "s.show"))
    return panel


def _log_panel(session: AdminSession, _number: int) -> Panel:
    panel = overview.section("log", overview.log_channel(session))
    panel.row(
        discord.ui.ChannelSelect[Any](custom_id="s.log", placeholder=_("Choose a channel"), channel_types=WRITABLE)
    )
    panel.row(
        button(_("Back"), "s.show"),
        button(_("Stop logging"), "s.log", "none") if session.settings.log_channel else None,
    )
    return panel


PANELS = {"default": _default_panel, "kept": _kept_panel, "retention": _retention_panel, "log": _log_panel}


class Settings(Cog):
    """The /settings command, and the settings that hold one value."""

    @app_commands.command(name="settings", description=N_("Decide who may use the bot here, where, and how much"))
    @app_commands.default_permissions(manage_guild=True)
    @app_commands.allowed_contexts(guilds=True, dms=False, private_channels=False)
    @app_commands.allowed_installs(guilds=True, users=False)
    async def settings_command(self, interaction: Interaction) -> None:
        await self.show(interaction)

    @action("s.show")
    async def show(self, interaction: Interaction) -> None:
        await overview.overview(interaction, await open_session(interaction)).show(interaction)

    @action("s.open")
    async def show_chosen(self, interaction: Interaction) -> None:
        await self.show_section(interaction, 0, chosen(interaction)[0])

    @action("s.section")
    async def show_section(self, interaction: Interaction, page: int, key: str) -> None:
        session = await open_session(interaction)
        if key in LISTS:
            await show_list(interaction, session, LISTS[key])
        else:
            await PANELS[key](session, page).show(interaction)

    @action("s.default")
    async def set_default_agent(self, interaction: Interaction) -> None:
        """As a button it chooses nothing, which clears the setting."""
        session = await open_session(interaction)
        agent = next(map(session.find, chosen(interaction)), None)
        await settings.set_default_agent(session, agent)
        await _saved(interaction, session)

    @action("s.days")
    async def ask_for_days(self, interaction: Interaction) -> None:
        days = (await open_session(interaction)).settings.retention_days
        await Responder.of(interaction).ask(_("Retention"), "s.retain", *_days_fields(str(days or "")))

    @action("s.retain")
    async def ask_to_retain(self, interaction: Interaction) -> None:
        session = await open_session(interaction)
        typed = submitted(interaction)["days"]
        async with kept_if_refused(interaction, _("Retention"), lambda: _days_fields(typed)):
            days = inputs.whole_number(typed)
            settings.check_retention(session, days)
            await Responder.of(interaction).replace(
                ngettext(
                    "Members' conversations here will be deleted for good after {count:,} day, the old ones too.",
                    "Members' conversations here will be deleted for good after {count:,} days, the old ones too.",
                    days,
                ),
                button(_("Confirm"), "s.retained", days, style=DANGER),
                button(_("Cancel"), "s.show"),
            )

    @action("s.retained")
    async def set_retention(self, interaction: Interaction, days: int) -> None:
        session = await open_session(interaction)
        await settings.set_retention(session, days or None)
        await _saved(interaction, session)

    @action("s.log")
    async def set_log_channel(self, interaction: Interaction) -> None:
        """As a button it chooses nothing, which clears the setting."""
        session = await open_session(interaction)
        channel_id = next(map(int, chosen(interaction)), None)
        if channel_id:
            _check_log_channel(interaction, channel_id)
        await settings.set_log_channel(session, channel_id)
        await _saved(interaction, session)


def _days_fields(days: str) -> list[inputs.Label]:
    field = inputs.text_input("days", days, inputs.NUMBER_LENGTH, required=True)
    return [inputs.labelled(_("Days"), field, _("Counted from a conversation's last message"))]


def _check_log_channel(interaction: Interaction, channel_id: int) -> None:
    channel = interaction.guild and interaction.guild.get_channel_or_thread(channel_id)
    if not channel:
        raise InputError(_("I cannot see that channel in this server. If it is a private thread, add me to it."))
    if lacking := permissions.missing_to_post(channel):
        raise InputError(overview.cannot_log(channel, lacking))


async def _saved(interaction: Interaction, session: AdminSession) -> None:
    await overview.overview(interaction, session).show(interaction, _("Saved."))
