"""Describes the person behind a message or an interaction, and the channel that their tools may read."""

from dataclasses import dataclass
from typing import Any

import discord

from parlour.discord.client import Client
from parlour.discord.reading import read_message
from parlour.discord.sight import MemberSight
from parlour.errors import ToolError
from parlour.messages import Json
from parlour.policy.caller import Caller

Person = discord.User | discord.Member


def caller_of_message(client: Client, message: discord.Message) -> Caller:
    return _caller(client, message.author, message.channel, message.channel.id, message.guild, is_dm=not message.guild)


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
) -> Caller:
    cached_guild = client.get_guild(guild.id) if guild else None
    with_bot = cached_guild is not None
    parent = getattr(channel, "parent", None)
    is_forum_post = isinstance(parent, discord.ForumChannel)
    me = (cached_guild and cached_guild.me) or client.user
    return Caller(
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
        channel=ChannelReader(channel, person, client.intents.message_content) if with_bot or is_dm else None,
        sight=MemberSight(client.channel_lookup, person, channel_id, cached_guild),
        bot_name=me.display_name if me else "",
        topic=getattr(parent or channel, "topic", None),
        is_forum_post=is_forum_post,
        tags=tuple(tag.name for tag in channel.applied_tags) if is_forum_post else (),
        first_message_in=_first_message_in(channel) if with_bot else None,
    )


def _first_message_in(channel: object) -> int | None:
    """A private thread never begins from a message, and neither does one that `/new` opened."""
    if not isinstance(channel, discord.Thread) or channel.is_private():
        return None
    if isinstance(channel.parent, discord.ForumChannel):
        return channel.id
    if channel.owner_id == channel.guild.me.id:
        return None
    return channel.parent_id


@dataclass(frozen=True, slots=True)
class ChannelReader:
    """Reads the one channel that the answer appears in, and only as far as the asker could."""

    _channel: Any
    _asker: Person
    can_read_messages: bool

    async def server_info(self) -> Json | None:
        guild: discord.Guild | None = getattr(self._channel, "guild", None)
        if guild is None:
            return None
        return {
            "name": guild.name,
            "description": guild.description,
            "members": guild.member_count,
            "created": guild.created_at.date().isoformat(),
            "language": guild.preferred_locale.value,
        }

    async def channel_info(self) -> Json:
        channel = self._channel
        details = {name: getattr(channel, name, None) for name in ("name", "topic")}
        within = getattr(channel, "parent", None) or getattr(channel, "category", None)
        return details | {"kind": channel.type.name if channel.type else "text", "in": within and within.name}

    async def recent_messages(self, limit: int) -> list[Json]:
        if isinstance(self._asker, discord.Member):
            may = self._channel.permissions_for(self._asker)
            if not (may.view_channel and may.read_message_history):
                raise ToolError("The user may not read this channel's history.")
        try:
            found: list[discord.Message] = [message async for message in self._channel.history(limit=limit)]
        except discord.Forbidden:
            raise ToolError("The bot lacks the permission Read Message History here.") from None
        return [self._summary(message) for message in reversed(found)]

    def _summary(self, message: discord.Message) -> Json:
        content = read_message(message, self._asker)
        parts = [content.text, *content.extras, *(f"[File: {upload.name}]" for upload in content.uploads)]
        at = message.created_at.isoformat(timespec="minutes")
        return {"author": message.author.display_name, "at": at, "text": "\n".join(filter(None, parts))}
