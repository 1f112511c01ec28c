"""The names of channels, roles and members, for menus. A menu cannot hold a mention."""

import asyncio
from collections.abc import Collection
from contextlib import suppress

import discord

from parlour.admin.lists import Kind, Target
from parlour.discord.faults import FAULTS
from parlour.discord.ui.actions import Interaction
from parlour.i18n import _

PATIENCE_SECONDS = 3


async def names_of(interaction: Interaction, targets: Collection[Target]) -> dict[Target, str]:
    guild = interaction.guild
    assert guild, "the session opens only in a server"
    members = await _member_names(interaction, guild, [target.id for target in targets if target.kind is Kind.MEMBER])

    def name(target: Target) -> str:
        if target.kind is Kind.MEMBER:
            return members.get(target.id) or _("Member {id}", id=target.id)
        if role := guild.get_role(target.id):
            return f"@{role.name.removeprefix('@')}"
        if channel := guild.get_channel_or_thread(target.id):
            return f"#{channel.name}"
        return str(target.id)  # deleted, or an archived thread

    return {target: name(target) for target in targets}


async def _member_names(interaction: Interaction, guild: discord.Guild, user_ids: list[int]) -> dict[int, str]:
    """Discord is asked each time, so that no name has to be stored. Those that it does not give are left out."""
    names: dict[int, str] = {}
    if not user_ids:
        return names
    with suppress(*FAULTS, TimeoutError, discord.ConnectionClosed):
        async with asyncio.timeout(PATIENCE_SECONDS):
            for member in await guild.query_members(user_ids=user_ids, limit=len(user_ids), cache=False):
                names[member.id] = member.display_name
            for user_id in set(user_ids) - names.keys():  # they have left the server
                names[user_id] = (await interaction.client.fetch_user(user_id)).display_name
    return names
