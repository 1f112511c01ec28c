"""/settings, and the panels of the settings that hold one value."""

from typing import Any

import discord
from discord import app_commands

from parlour.conversations.admin import settings
from parlour.conversations.admin.office import Office
from parlour.conversations.admin.rosters import ROSTERS
from parlour.discord import permissions
from parlour.discord.actions import Cog, Interaction, action, button, chosen, menu, submitted
from parlour.discord.cogs.admin import inputs, overview
from parlour.discord.cogs.admin.panels import (
    DANGER,
    PRIMARY,
    Panel,
    abridged,
    agent_options,
    open_office,
    page_of,
    sorted_agents,
)
from parlour.discord.cogs.admin.rosters import WRITABLE, show_roster
from parlour.discord.exchange import Exchange
from parlour.errors import InputError
from parlour.i18n import N_, _


def _default_panel(office: Office, number: int) -> Panel:
    panel, page = overview.section("default", overview.default_agent(office)), page_of(sorted_agents(office), number)
    panel.row(menu(_("Choose an agent"), agent_options(office, page.items), "s.default"))
    reset = button(_("Use the operator's default"), "s.default", "none") if office.settings.default_agent else None
    panel.row(button(_("Back"), "s.show"), reset, *panel.paging(page, "s.section", "default"))
    return panel


def _kept_panel(office: Office, number: int) -> Panel:
    kept = abridged(overview.kept_agents(office), "\n", 2000) or _("Every agent is on offer to everyone.")
    panel, page = overview.section("kept", kept), page_of(sorted_agents(office), number)
    panel.row(menu(_("Choose an agent"), agent_options(office, page.items), "r.open"))
    panel.row(button(_("Back"), "s.show"), *panel.paging(page, "s.section", "kept"))
    return panel


def _retention_panel(office: Office, _number: int) -> Panel:
    panel = overview.section("retention", overview.retention(office))
    lift = button(_("Lift the server's limit"), "s.retained", 0) if office.settings.retention_days else None
    panel.row(button(_("Set the days"), "s.days", style=PRIMARY), lift, button(_("Back"), "s.show"))
    return panel


def _log_panel(office: Office, _number: int) -> Panel:
    panel = overview.section("log", overview.log_channel(office))
    panel.row(
        discord.ui.ChannelSelect[Any](custom_id="s.log", placeholder=_("Choose a channel"), channel_types=WRITABLE)
    )
    panel.row(
        button(_("Back"), "s.show"), button(_("Stop logging"), "s.log", "none") if office.settings.log_channel else None
    )
    return panel


PANELS = {"default": _default_panel, "kept": _kept_panel, "retention": _retention_panel, "log": _log_panel}


class Settings(Cog):
    @app_commands.command(name="settings", description=N_("Decide who may use the bot here, where, and how much"))
    @app_commands.default_permissions(manage_guild=True)
    @app_commands.allowed_contexts(guilds=True, dms=False, private_channels=False)
    @app_commands.allowed_installs(guilds=True, users=False)
    async def settings_command(self, interaction: Interaction) -> None:
        await self.show(interaction)

    @action("s.show")
    async def show(self, interaction: Interaction) -> None:
        await overview.overview(interaction, await open_office(interaction)).show(interaction)

    @action("s.open")
    async def show_chosen(self, interaction: Interaction) -> None:
        await self.show_section(interaction, 0, chosen(interaction)[0])

    @action("s.section")
    async def show_section(self, interaction: Interaction, page: int, key: str) -> None:
        office = await open_office(interaction)
        if key in ROSTERS:
            await show_roster(interaction, office, ROSTERS[key])
        else:
            await PANELS[key](office, page).show(interaction)

    @action("s.default")
    async def set_default_agent(self, interaction: Interaction) -> None:
        """As a button it chooses nothing, which clears the setting."""
        office, references = await open_office(interaction), chosen(interaction)
        await settings.set_default_agent(office, office.find(references[0]) if references else None)
        await _saved(interaction, office)

    @action("s.days")
    async def ask_for_days(self, interaction: Interaction) -> None:
        days = (await open_office(interaction)).settings.retention_days
        field = inputs.text_input("days", str(days or ""), inputs.NUMBER_LENGTH, required=True)
        label = inputs.labelled(_("Days"), field, _("Counted from a conversation's last message"))
        await Exchange.of(interaction).ask(_("Retention"), "s.retain", label)

    @action("s.retain")
    async def ask_to_retain(self, interaction: Interaction) -> None:
        office, days = await open_office(interaction), submitted(interaction)["days"]
        settings.check_retention(office, days := inputs.whole_number(days))
        await Exchange.of(interaction).replace(
            _("Members' conversations here will be deleted for good after {days:,} days, the old ones too.", days=days),
            button(_("Confirm"), "s.retained", days, style=DANGER),
            button(_("Cancel"), "s.show"),
        )

    @action("s.retained")
    async def set_retention(self, interaction: Interaction, days: int) -> None:
        office = await open_office(interaction)
        await settings.set_retention(office, days or None)
        await _saved(interaction, office)

    @action("s.log")
    async def set_log_channel(self, interaction: Interaction) -> None:
        """As a button it chooses nothing, which clears the setting."""
        office, channel_id = await open_office(interaction), next(map(int, chosen(interaction)), None)
        if channel_id:
            _check_log_channel(interaction, channel_id)
        await settings.set_log_channel(office, channel_id)
        await _saved(interaction, office)


def _check_log_channel(interaction: Interaction, channel_id: int) -> None:
    channel = interaction.guild and interaction.guild.get_channel_or_thread(channel_id)
    if not channel:
        raise InputError(_("I cannot see that channel in this server. If it is a private thread, add me to it."))
    if lacking := permissions.missing_to_post(channel):
        raise InputError(overview.cannot_log(channel, lacking))


async def _saved(interaction: Interaction, office: Office) -> None:
    await overview.overview(interaction, office).show(interaction, _("Saved."))
