"""Describes the person behind a message or an interaction, and the channel that their tools may read."""

from dataclasses import replace
from typing import Any

import discord

from parlour.discord.client import Client
from parlour.discord.talk.reader import ChannelReader
from parlour.discord.visibility import MemberSight
from parlour.policy.caller import Caller

Person = discord.User | discord.Member


def caller_of_message(client: Client, message: discord.Message) -> Caller:
    return _caller(
        client,
        message.author,
        message.channel,
        message.channel.id,
        message.guild,
        is_dm=not message.guild,
        message_id=message.id,
    )


def caller_of_member(client: Client, member: discord.Member, channel: Any) -> Caller:
    """For work that is done in a member's name while they are away."""
    return _caller(client, member, channel, channel.id, member.guild, is_dm=False)


def caller_of_interaction(interaction: discord.Interaction[Any]) -> Caller:
    client = interaction.client
    channel_id = interaction.channel_id or 0
    return _caller(
        client,
        interaction.user,
        client.get_channel(channel_id) or interaction.channel,
        channel_id,
        interaction.guild,
        is_dm=not (interaction.guild_id or interaction.context.private_channel),
        is_moderator=bool(interaction.guild_id and interaction.permissions.manage_messages),
        is_admin=bool(interaction.guild_id and interaction.permissions.manage_guild),
    )


def _caller(
    client: Client,
    person: Person,
    channel: Any,
    channel_id: int,
    guild: discord.Guild | None,
    *,
    is_dm: bool,
    is_moderator: bool = False,
    is_admin: bool = False,
    message_id: int | None = None,
) -> Caller:
    cached_guild = client.get_guild(guild.id) if guild else None
    with_bot = cached_guild is not None
    parent = getattr(channel, "parent", None)
    is_forum_post = isinstance(parent, discord.ForumChannel)
    me = (cached_guild and cached_guild.me) or client.user
    caller = Caller(
        id=person.id,
        name=person.display_name,
        channel_id=channel_id,
        channel_name=getattr(channel, "name", None),
        parent_id=getattr(channel, "parent_id", None),
        parent_name=parent and parent.name,
        guild_id=guild.id if guild else None,
        guild_name=guild.name if guild and with_bot else None,
        role_ids=tuple(role.id for role in getattr(person, "roles", ()) if not role.is_default()),
        with_bot=with_bot,
        is_dm=is_dm,
        is_moderator=is_moderator,
        is_admin=is_admin,
        sight=MemberSight(client.channel_lookup, person, channel_id, cached_guild),
        bot_name=me.display_name if me else "",
        topic=getattr(parent or channel, "topic", None),
        is_forum_post=is_forum_post,
        tags=tuple(tag.name for tag in channel.applied_tags) if is_forum_post else (),
        first_message_in=_first_message_in(channel) if with_bot else None,
    )
    if not (with_bot or is_dm):
        return caller
    return replace(caller, channel=ChannelReader(client, channel, caller, message_id))


def _first_message_in(channel: object) -> int | None:
    """A private thread never begins from a message, and neither does one that `/new` opened."""
    if not isinstance(channel, discord.Thread) or channel.is_private():
        return None
    if isinstance(channel.parent, discord.ForumChannel):
        return channel.id
    if channel.owner_id == channel.guild.me.id:
        return None
    return channel.parent_id
