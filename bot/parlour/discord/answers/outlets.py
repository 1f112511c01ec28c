"""Shows an answer under the bot's own name: as messages in a channel, or through an interaction's token."""

import asyncio
import secrets
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, ClassVar, Protocol

import discord
from cachetools import TTLCache
from discord.http import Route

from parlour.discord.answers.pacer import Pacer
from parlour.discord.answers.render import Control, Part, buttons, rows
from parlour.discord.authorship import button_ids
from parlour.discord.faults import FAULTS
from parlour.discord.internals import uploads, with_files
from parlour.discord.ui.responder import NO_MENTIONS, Responder, view

DEFAULT_FILE_BYTES = 10 << 20
TOKEN_SECONDS = 900
SLOW_START_SECONDS = 1.0
POSTS = "/channels/{channel_id}/messages"
# Discord would fetch any address that a model was tricked into writing.
NO_LINK_PREVIEWS = {"flags": discord.MessageFlags(suppress_embeds=True).value}


class Outlet(Protocol):
    """A way to send, edit and delete an answer's messages."""

    channel_id: int
    file_bytes: int
    webhook_id: int | None
    """Set if it posts under a character's name."""

    def route(self, method: str) -> Route | None:
        """What a send ("POST") or an edit ("PATCH") is paced as."""

    async def send(self, index: int, part: Part) -> tuple[int, bool]:
        """The new message's id, and whether it shows `part`: a send that is repeated returns the first one."""

    async def find_unconfirmed(self) -> int | None:
        """The message of a send that seemed to fail, where sending it again would post it twice."""

    async def edit(self, post_id: int, part: Part) -> None: ...

    async def edit_controls(self, post_id: int, controls: Sequence[Control]) -> None:
        """Changes the buttons, and leaves the rest of the message."""

    async def delete(self, post_id: int) -> None: ...

    def start_over(self) -> None:
        """From now on, a send is not a repeat of any earlier one."""


class ChannelOutlet:
    """Posts as the bot, in reply to the question."""

    def __init__(
        self, client: discord.Client, channel_id: int, reply_to: int | None, may: discord.Permissions | None = None
    ) -> None:
        """`may` is what the bot is allowed in a server's channel."""
        self._http = client.http
        self.channel = client.get_partial_messageable(channel_id)
        self.channel_id = channel_id
        self.file_bytes = DEFAULT_FILE_BYTES if not may or may.attach_files else 0
        self.webhook_id: int | None = None
        self.reply_to = reply_to if not may or may.read_message_history else None
        self._nonce = str(reply_to)
        self._routes: dict[tuple[str, int], Route] = {}

    def start_over(self) -> None:
        self._nonce = secrets.token_hex(8)

    def route(self, method: str, post_id: int = 0) -> Route:
        if (method, post_id) not in self._routes:
            path = POSTS if method == "POST" else POSTS + "/{message_id}"
            self._routes[method, post_id] = Route(method, path, channel_id=self.channel_id, message_id=post_id)
        return self._routes[method, post_id]

    async def send(self, index: int, part: Part) -> tuple[int, bool]:
        payload = part.payload | NO_LINK_PREVIEWS | {"nonce": f"{self._nonce}-{index}", "enforce_nonce": True}
        if self.reply_to and not index:
            payload["message_reference"] = {"message_id": str(self.reply_to), "fail_if_not_exists": False}
        posted = await self._http.request(self.route("POST"), **with_files(payload, part.files))
        is_current = posted["content"].strip() == part.content.strip() and button_ids(posted) == button_ids(payload)
        return int(posted["id"]), is_current

    async def type_unless_quick(self, pacer: Pacer) -> None:
        """Shows the bot as typing when an answer is slow to start. Cancel it once there is something to show."""
        await asyncio.sleep(SLOW_START_SECONDS)
        route = Route("POST", "/channels/{channel_id}/typing", channel_id=self.channel_id)
        with suppress(*FAULTS):
            async with pacer.ticket(route, urgent=False):
                await self.channel.typing()

    async def find_unconfirmed(self) -> None:
        """The nonce makes it safe to send again."""

    async def edit(self, post_id: int, part: Part) -> None:
        await self._http.request(self.route("PATCH", post_id), **with_files(part.payload, part.files))

    async def edit_controls(self, post_id: int, controls: Sequence[Control]) -> None:
        await self._http.request(self.route("PATCH", post_id), json={"components": rows(tuple(controls))})

    async def delete(self, post_id: int) -> None:
        await self.channel.get_partial_message(post_id).delete()


class TokenOutlet:
    """Works wherever the app is installed, for fifteen minutes, and costs nothing of the bot-wide budget."""

    _overflowed: ClassVar[TTLCache[int, "TokenOutlet"]] = TTLCache(1000, TOKEN_SECONDS)

    def __init__(self, responder: Responder, *, public: bool) -> None:
        self._responder = responder
        self._interaction = responder.interaction
        responder.is_public = public
        self.channel_id = self._interaction.channel_id or 0
        self.file_bytes = self._interaction.filesize_limit
        self.webhook_id: int | None = None

    @classmethod
    def of(cls, post_id: int) -> "TokenOutlet | None":
        """The outlet whose token still reaches a part of a long answer."""
        return cls._overflowed.get(post_id)

    def start_over(self) -> None:
        """Sends on a token are never taken for repeats."""

    def route(self, method: str) -> None:
        return None

    async def send(self, index: int, part: Part) -> tuple[int, bool]:
        responder = self._responder
        post_id = await responder.say(part.content, *part.items, files=part.files, public=responder.is_public)
        self._remember(post_id, part.controls)
        return post_id, True

    async def find_unconfirmed(self) -> None:
        """The responder finds out whether its response arrived."""

    def _remember(self, post_id: int, controls: Sequence[Control]) -> None:
        if not controls:  # the buttons are on a later part
            self._overflowed[post_id] = self

    async def edit(self, post_id: int, part: Part) -> None:
        self._remember(post_id, part.controls)
        await self._edit(post_id, content=part.content, view=view(*part.items), attachments=uploads(part.files))

    async def edit_controls(self, post_id: int, controls: Sequence[Control]) -> None:
        self._remember(post_id, controls)
        await self._edit(post_id, view=view(*buttons(controls)))

    async def _edit(self, post_id: int, **changes: Any) -> None:
        pressed = self._interaction.message
        if pressed and pressed.id == post_id:
            await self._responder.edit(**changes)
        else:
            await self._interaction.followup.edit_message(post_id, **changes, allowed_mentions=NO_MENTIONS)

    async def delete(self, post_id: int) -> None:
        await self._interaction.followup.delete_message(post_id)
