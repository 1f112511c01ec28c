"""Turns Discord's messages into text that is fit for anyone who can read their channel."""

import discord

from parlour.conversations.question import Question, Quote
from parlour.discord.authorship import character_webhook, custom_ids, has_stop, is_own, members_words
from parlour.discord.faults import FAULTS, describe, is_rate_limit, is_refusal
from parlour.discord.reading import Reader, read_message, replied_to_id
from parlour.errors import InputError
from parlour.links import addresses_given, links_in
from parlour.surroundings.said import Said

MAX_CHARACTERS = 4000
SPOKEN = (
    discord.MessageType.default,
    discord.MessageType.reply,
    discord.MessageType.chat_input_command,
    discord.MessageType.context_menu_command,
)


def as_said(message: discord.Message, client: discord.Client) -> Said:
    is_bots_own = is_own(message, client)
    content = Question("")
    if message.type in SPOKEN and not (is_bots_own and is_being_written(message)):
        content = _content(message, is_bots_own)
    return Said(
        message.id,
        message.channel.id,
        message.created_at.timestamp(),
        message.author.id,
        message.author.display_name,
        _text(content)[:MAX_CHARACTERS],
        is_own=is_bots_own,
        reply_to=replied_to_id(message),
        mentioned_ids=tuple(person.id for person in message.mentions),
        reactions=sum(reaction.count for reaction in message.reactions),
        is_character=character_webhook(message, client) is not None,
        links=tuple(addresses_given(members_words(message))),
        files=(*(upload.name for upload in content.uploads), *(picture.shown for picture in content.pictures)),
    )


def is_being_written(message: discord.Message) -> bool:
    return has_stop(custom_ids(message))


def _content(message: discord.Message, is_bots_own: bool) -> Question:
    text = message.content
    if is_bots_own:  # its small lines are notices and sources, which a model would imitate
        text = "\n".join(line for line in text.splitlines() if not line.startswith("-# "))
    return read_message(message, _everyone(message), text)


def _text(content: Question) -> str:
    parts = [content.text, *content.extras, *(f"[File: {upload.name}]" for upload in content.uploads)]
    return "\n".join(filter(None, parts)).strip()


def _everyone(message: discord.Message) -> Reader:
    """With this reader, a mention names only a channel that the whole server can see."""
    return (message.guild and message.guild.default_role) or message.author


class DiscordMessages:
    """The MessageSource of a real Discord client."""

    def __init__(self, client: discord.Client) -> None:
        self._client = client

    async def said(self, channel_id: int, message_id: int) -> Said | None:
        message = await self._fetch(channel_id, message_id)
        return as_said(message, self._client) if message else None

    async def latest(self, channel_id: int, count: int, before: int | None) -> list[Said]:
        channel = self._channel(channel_id)
        try:
            history = channel.history(limit=count, before=discord.Object(before) if before else None)
            return [as_said(message, self._client) async for message in history][::-1]
        except FAULTS as error:
            raise InputError(describe(error)) from None

    async def quote(self, channel_id: int, message_id: int) -> Quote | None:
        message = await self._fetch(channel_id, message_id)
        if not message:
            return None
        content = read_message(message, _everyone(message))
        links = tuple(links_in(members_words(message)))
        return Quote(message.id, message.author.display_name, content, is_own(message, self._client), links=links)

    def _channel(self, channel_id: int) -> discord.abc.Messageable:
        channel = self._client.get_channel(channel_id)
        if isinstance(channel, discord.abc.Messageable):
            return channel
        return self._client.get_partial_messageable(channel_id)

    async def _fetch(self, channel_id: int, message_id: int) -> discord.Message | None:
        try:
            return await self._channel(channel_id).fetch_message(message_id)
        except FAULTS as error:
            if is_refusal(error) and not is_rate_limit(error):
                return None
            raise InputError(describe(error)) from None
