"""The messages that people send, and the bot's answers to them."""

import mimetypes
import re
import secrets
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import PurePosixPath

from .discord_server import DiscordServer
from .messages import VOICE_MESSAGE, Message
from .world import Channel, Json, Tag, User, now, snowflake


def poll_payload(question: str, *answers: str) -> Json:
    return {"question": {"text": question}, "expiry": now(), "allow_multiselect": False, "layout_type": 1,
            "answers": [{"answer_id": n, "poll_media": {"text": a}} for n, a in enumerate(answers, 1)]}  # fmt: skip


class Chatting:
    discord: DiscordServer

    def file(self, name: str, data: bytes, content_type: str | None = None) -> Json:
        """An attachment for a message, a command's option or a form. As on Discord, its `filename` is ASCII."""
        filename = name.encode("ascii", "ignore").decode()
        if filename != name and filename.startswith("."):
            filename = secrets.token_hex(8) + filename
        attachment = self.discord.upload(filename, data, content_type or mimetypes.guess_type(name)[0])
        if filename != name:
            attachment["title"] = PurePosixPath(name).stem
        return attachment

    async def say(self, user: User, text: str, channel: Channel | None = None, *, mention: bool = True,
                  reply_to: Message | None = None, attachments: list[Json] | None = None, extra: Json | None = None,
                  embeds: Sequence[Json] = (), sticker: str = "", poll: Sequence[str] = ()) -> Message:  # fmt: skip
        """Sends a DM, or with `channel` a message that mentions the bot; in a reply, `mention` is the ping."""
        where = channel or (reply_to.channel if reply_to else self.discord.dm(user))
        content = f"{self.discord.bot.mention} {text}" if where.guild and mention and not reply_to else text
        body = {"content": content, "uploaded": attachments or [], "embeds": list(embeds)}
        if sticker:
            body["sticker_items"] = [{"id": str(snowflake()), "name": sticker, "format_type": 1}]
        if poll:
            body["poll"] = poll_payload(*poll)
        message = Message(where, user, body, reply_to, extra=extra or {})
        message.mentions = self._mentions(message, ping=mention)
        return await self._send(message)

    async def forward(self, user: User, original: Message, channel: Channel | None = None) -> Message:
        snapshot = replace(original, body=dict(original.body))
        return await self._send(Message(channel or self.discord.dm(user), user, {"flags": 1 << 14}, forwarded=snapshot))

    async def voice(self, user: User, audio: bytes, channel: Channel | None = None, *, seconds: float = 2.0,
                    reply_to: Message | None = None) -> Message:  # fmt: skip
        recording = self.file("voice-message.ogg", audio, "audio/ogg")
        recording |= {"duration_secs": seconds, "waveform": "AAAA"}
        where = channel or (reply_to.channel if reply_to else self.discord.dm(user))
        message = Message(where, user, {"uploaded": [recording], "flags": VOICE_MESSAGE}, reply_to)
        message.mentions = self._mentions(message, ping=True)
        return await self._send(message)

    async def post(self, user: User, forum: Channel, title: str, text: str, mention: bool = True, *,
                   tags: Sequence[Tag] = (), attachments: list[Json] | None = None) -> Message:  # fmt: skip
        """Opens a forum post and returns its first message, whose channel is the post."""
        thread = await self.discord.open_thread(forum, title, user, False, None, tags)
        content = f"{self.discord.bot.mention} {text}" if mention else text
        message = Message(thread, user, {"content": content, "uploaded": attachments or []}, id=thread.id)
        message.mentions = self._mentions(message, ping=False)
        return await self._send(message)

    async def edit(self, message: Message, text: str) -> None:
        """Changes the text; a mention of the bot at its start stays."""
        prefix = f"{self.discord.bot.mention} "
        message.body["content"] = prefix * message.text.startswith(prefix) + text
        ping = message.reply_to is not None and message.reply_to.author in message.mentions
        message.mentions, message.edited_at = self._mentions(message, ping), now()
        await self.discord.announce("MESSAGE_UPDATE", self.discord.store(message))

    async def preview_link(self, message: Message, title: str = "A page") -> None:
        message.body["embeds"] = [{"type": "link", "url": "https://example.com/", "title": title}]
        await self.discord.announce("MESSAGE_UPDATE", message)

    async def duplicate(self, message: Message | None = None) -> None:
        """Delivers a message again, or else the last event, whatever it was."""
        if message:
            await self.discord.announce("MESSAGE_CREATE", message)
        else:
            await self.discord.dispatch(*self.discord.last_event)

    def _mentions(self, message: Message, ping: bool) -> list[User]:
        ids = [int(id_) for id_ in re.findall(r"<@!?(\d+)>", message.body.get("content", ""))]
        ids += [message.reply_to.author.id] if message.reply_to and ping else []
        return [self.discord.users[id_] for id_ in dict.fromkeys(ids) if id_ in self.discord.users]

    async def _send(self, message: Message) -> Message:
        channel = self.discord.store(message).channel
        await self.discord.reopen(channel)
        if channel.parent:
            was_visible = channel.visible_to(self.discord.bot)
            channel.members |= {message.author, *message.mentions}
            if not was_visible:  # a mention brings the bot into a private thread
                await self.discord.announce_channel("CREATE", channel)
        await self.discord.announce("MESSAGE_CREATE", message)
        return message

    def answers(self, message: Message) -> list[Message]:
        """What the bot has posted in that channel since, under any name."""
        later = takewhile(lambda m: m.id > message.id, reversed(message.channel.messages.values()))
        return [m for m in later if self.discord.bot in (m.author, m.webhook and m.webhook.application)][::-1]

    def answer_text(self, message: Message) -> str:
        return "\n".join(answer.text for answer in self.answers(message))

    def dms(self, user: User) -> list[Message]:
        """All that the bot has sent to that person's DMs."""
        return [m for m in self.discord.dm(user).messages.values() if m.author is self.discord.bot]
