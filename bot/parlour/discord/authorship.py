"""Tells the bot's own messages from everyone else's, and those that speak to it."""

import re
from collections.abc import Iterable

import discord

from parlour.i18n import _
from parlour.messages import Json

ADDRESSEE_LINE = re.compile(r"\A-# ↳ (?:\[.+?\]\(<\S+/(?P<event_id>\d+)>\) )?<@\d+>\n?")

SPOKEN = (discord.MessageType.default, discord.MessageType.reply)


def is_spoken(message: discord.Message) -> bool:
    """Whether a person wrote it."""
    return message.type in SPOKEN and not (message.author.bot or message.webhook_id)


def members_words(message: discord.Message) -> str:
    """Empty unless a person wrote it. Embeds and forwards do not count, since anyone may be their author."""
    return message.content if is_spoken(message) else ""


def is_addressed(message: discord.Message, client: discord.Client) -> bool:
    """Whether it mentions the bot or its role, or replies to one of its posts."""
    replied_to = message.reference and message.reference.resolved
    if isinstance(replied_to, discord.Message) and is_own(replied_to, client):
        return True
    return client.user in message.mentions or bool(message.guild and message.guild.self_role in message.role_mentions)


def is_own(message: discord.Message, client: discord.Client) -> bool:
    """Whether the bot posted it, under its own name or a character's."""
    return message.author == client.user or character_webhook(message, client) is not None


def is_echo(payload: Json, client: discord.Client, *, is_edit: bool) -> bool:
    """Whether a gateway event only repeats what the bot has written, and is of no use to a channel's latest talk."""
    if not client.user or int(payload.get("author", {}).get("id", 0)) != client.user.id:
        return False
    return not payload.get("guild_id") or (is_edit and has_stop(button_ids(payload)))


def button_ids(payload: Json) -> list[str]:
    rows = payload.get("components") or ()
    return [item.get("custom_id", "") for row in rows for item in row.get("components", ())]


def custom_ids(message: discord.Message) -> list[str]:
    """The same for a message that discord.py has built."""
    items = [item for row in message.components for item in getattr(row, "children", ())]
    return [getattr(item, "custom_id", None) or "" for item in items]


def has_stop(ids: Iterable[str]) -> bool:
    """An answer has a Stop button until it ends."""
    return any(each.startswith("stop:") for each in ids)


def character_webhook(message: discord.Message, client: discord.Client) -> int | None:
    """The id of the bot's own webhook that posted it. The answer to a command has the application's id there."""
    if message.application_id == client.application_id and message.webhook_id != client.application_id:
        return message.webhook_id
    return None


def addressee_line(member_id: int, link: str) -> str:
    """Heads a character's post, and shows whom it answers."""
    if not link:
        return f"-# ↳ <@{member_id}>"
    label = _("Reply to")
    return f"-# ↳ [{label}](<{link}>) <@{member_id}>"


def answered_event(message: discord.Message) -> int | None:
    """The message that one of the bot's posts answers, by its reply or its addressee line."""
    if message.reference:
        return message.reference.message_id
    line = ADDRESSEE_LINE.match(message.content)
    return int(line["event_id"]) if line and line["event_id"] else None


def spoken_text(message: discord.Message) -> str:
    """Its content without the addressee line, which a model would imitate."""
    if message.webhook_id:
        return ADDRESSEE_LINE.sub("", message.content)
    return message.content
