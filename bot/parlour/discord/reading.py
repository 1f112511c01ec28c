"""Reads a Discord message into a question. Whatever it carries is passed on, or named as left out."""

import asyncio
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath
from typing import Any

import aiohttp
import discord

from parlour.conversations.question import Link, Question, Quote, Upload
from parlour.discord.authorship import members_words, spoken_text
from parlour.discord.internals import Forward
from parlour.errors import InputError
from parlour.i18n import _
from parlour.links import links_in
from parlour.messages import Origin

DOWNLOAD_SECONDS = 60
MARKUP = re.compile(r"<(?P<kind>@!?|@&|#)(?P<id>\d{1,20})>|<a?(?P<emoji>:\w+:)\d+>")

Person = discord.User | discord.Member
Reader = Person | discord.Role
"""Whose permissions decide which channels a mention may name."""


def read_question(message: discord.Message, bot_mentions: Iterable[str]) -> Question:
    """The mention that summons the bot is not part of the question, unless it stands mid-sentence."""
    text = message.content.strip()
    for mention in bot_mentions:
        text = text.removeprefix(mention).removesuffix(mention).strip()
    question = replace(read_message(message, message.author, text), origin=Origin.MESSAGE, event_id=message.id)
    if message.flags.voice:
        question = replace(question, uploads=tuple(replace(upload, is_spoken=True) for upload in question.uploads))

    reference = message.reference
    if message.type is not discord.MessageType.reply or not reference:
        return question
    if isinstance(reference.resolved, discord.Message):
        return replace(question, quote=read_quote(reference.resolved, message.author))
    gone = Question("", left_out=(_("the message you replied to, which is deleted or out of my reach."),))
    return replace(question, quote=Quote(reference.message_id or 0, "someone", gone))


def read_quote(message: discord.Message, reader: Person) -> Quote:
    content = read_message(message, reader)
    if is_blank(content) and not content.left_out:
        reason = _("the message you replied to. Discord hides it from me; use Apps → Ask Parlour on it instead.")
        content = Question("", left_out=(reason,))
    me = getattr(message.guild or message.channel, "me", None)
    is_own = me is not None and me.id in (message.author.id, message.application_id)
    links = tuple(links_in(members_words(message)))
    return Quote(message.id, message.author.display_name, content, is_own, replied_to_id(message), links)


def replied_to_id(message: discord.Message) -> int | None:
    """A forward or a pin refers to a message too, but is no reply."""
    if message.type is discord.MessageType.reply and message.reference:
        return message.reference.message_id
    return None


def is_blank(question: Question) -> bool:
    return not (question.text or question.uploads or question.extras or question.pictures)


def read_message(message: discord.Message, reader: Reader, text: str | None = None) -> Question:
    named = partial(with_names, reader=reader, people=_mentioned(message))
    extras = list(_extras(message))
    attachments = list(message.attachments)
    if poll := message.poll:
        extras.append("\n- ".join([f"[Poll] {poll.question}", *(answer.text for answer in poll.answers)]))
    for forward in message.message_snapshots:
        extras.append("\n".join(["[Forwarded message]", forward.content, *_extras(forward)]))
        attachments += forward.attachments
    return Question(
        named(spoken_text(message) if text is None else text),
        uploads=tuple(map(read_attachment, attachments)),
        extras=tuple(map(named, extras)),
        left_out=tuple(_left_out(message)),
        pictures=tuple(picture for each in _with_forwards(message) for picture in _pictures(each)),
    )


def read_attachment(attachment: discord.Attachment) -> Upload:
    async def read() -> bytes:
        try:
            return await asyncio.wait_for(attachment.read(), DOWNLOAD_SECONDS)
        except (discord.HTTPException, aiohttp.ClientError, TimeoutError):
            raise InputError(_("Discord would not let me download it. Please send it again.")) from None

    return Upload(_name_of(attachment), (attachment.content_type or "").partition(";")[0], attachment.size, read)


def _name_of(attachment: discord.Attachment) -> str:
    """Discord leaves only ASCII in `filename`. The whole name is then in `title`, without its suffix."""
    if not attachment.title or attachment.title.isascii():
        return attachment.filename
    suffix = PurePosixPath(attachment.filename).suffix
    return re.sub(r"[/\\]", "_", attachment.title).removesuffix(suffix) + suffix


def with_names(text: str, *, reader: Reader, people: Mapping[int, str]) -> str:
    """Mentions as the reader sees them, so a channel that is hidden from them stays nameless."""

    def name(match: re.Match[str]) -> str:
        if match["emoji"]:
            return match["emoji"]
        target = int(match["id"])
        member = reader if isinstance(reader, discord.Member | discord.Role) else None
        if match["kind"] == "@&":
            role = member and member.guild.get_role(target)
            return f"@{role.name.removeprefix('@') if role else 'unknown-role'}"
        if match["kind"] == "#":
            channel = member and member.guild.get_channel_or_thread(target)
            return f"#{channel.name if member and channel and _can_see(member, channel) else 'unknown'}"
        if target == reader.id and not isinstance(reader, discord.Role):
            return f"@{people.get(target) or reader.display_name}"
        return f"@{people.get(target) or 'unknown-user'}"

    return MARKUP.sub(name, text)


def _mentioned(message: discord.Message) -> dict[int, str]:
    names: dict[int, str] = {}
    for forward in message.message_snapshots:
        if isinstance(forward, Forward):
            names |= forward.names
    return names | {person.id: person.display_name for person in message.mentions}


def _can_see(reader: discord.Member | discord.Role, channel: discord.abc.GuildChannel | discord.Thread) -> bool:
    """A private thread has its channel's permissions, and only a request to Discord would tell who else is in it."""
    may = channel.permissions_for(reader)
    if isinstance(channel, discord.Thread) and channel.is_private():
        return may.view_channel and (may.manage_threads or channel.owner_id == reader.id)
    return may.view_channel


def _extras(message: discord.Message | discord.MessageSnapshot) -> Iterator[str]:
    for sticker in message.stickers:
        yield f"[Sticker: {sticker.name}]"
    for embed in message.embeds:
        fields = [f"{field.name}: {field.value}" for field in embed.fields]
        if parts := list(filter(None, [embed.author.name, embed.title, embed.description, *fields, embed.footer.text])):
            yield "\n".join(["[Embed]", *parts])
    yield from (part.content for part in _flattened(message.components) if isinstance(part, discord.TextDisplay))


def _left_out(message: discord.Message) -> Iterator[str]:
    if message.activity:
        yield _("an activity invite, which holds nothing that I can read.")
    parts = [part for each in _with_forwards(message) for part in _flattened(each.components)]
    if any(isinstance(part, discord.FileComponent) for part in parts):
        yield _("an embedded file. I read only what is attached.")


def _with_forwards(message: discord.Message) -> list[discord.Message | discord.MessageSnapshot]:
    return [message, *message.message_snapshots]


def _pictures(message: discord.Message | discord.MessageSnapshot) -> Iterator[Link]:
    """A web page's preview does not count: its picture is decoration. Of a GIF, Discord has a still picture."""
    for embed in message.embeds:
        if embed.type in ("image", "gifv") and (
            address := embed.thumbnail.proxy_url or embed.thumbnail.url or embed.url
        ):
            yield Link(embed.url or address, address)
        elif embed.type == "rich" and embed.image.url:
            yield Link(embed.image.url, embed.image.proxy_url or embed.image.url)
    for part in _flattened(message.components):
        if isinstance(part, discord.MediaGalleryComponent):
            yield from (Link(item.media.url, item.media.proxy_url or item.media.url) for item in part.items)


def _flattened(components: Iterable[Any]) -> Iterator[Any]:
    for component in components:
        yield component
        yield from _flattened(getattr(component, "children", ()))
