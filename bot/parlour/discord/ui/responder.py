"""Answers an interaction: in time, once, in private, and with every error turned into words."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import discord

from parlour.background import log_failure
from parlour.discord import internals
from parlour.discord.internals import uploads
from parlour.discord.markdown import split
from parlour.errors import ParlourError, ProviderError
from parlour.i18n import _
from parlour.messages import File

PATIENCE_SECONDS = 1.5  # Discord allows 3, of which the network takes some
MAX_REQUEST_BYTES = 24 << 20  # of files; Discord takes 25 MiB in one request, whatever a server's upload limit
MAX_ERROR_LENGTH = 1900
ALREADY_RESPONDED = 40060
NO_MENTIONS = discord.AllowedMentions.none()

Item = discord.ui.Item[Any]


def view(*items: Item | None) -> discord.ui.View:
    """Stopped, so that discord.py keeps no state for it. `actions` routes its components by their ids."""
    built = discord.ui.View(timeout=None)
    for item in filter(None, items):
        built.add_item(item)
    built.stop()
    return built


def plain(text: str) -> str:
    """Someone's text, to be shown inside Parlour's own Markdown."""
    return discord.utils.escape_markdown(text, ignore_links=False).replace("<", "\\<")


class Responder:
    """If nothing has been said within `PATIENCE_SECONDS`, it tells Discord that something will be."""

    def __init__(self, interaction: discord.Interaction[Any]) -> None:
        self.interaction = interaction
        self.is_public = False
        self._lock = asyncio.Lock()
        self._is_thinking = False
        self._deferring: asyncio.Task[None] | None = None
        self._timer = asyncio.get_running_loop().call_later(PATIENCE_SECONDS, self.acknowledge)

    @classmethod
    def of(cls, interaction: discord.Interaction[Any]) -> "Responder":
        if "responder" not in interaction.extras:
            interaction.extras["responder"] = cls(interaction)
        responder: Responder = interaction.extras["responder"]
        return responder

    def acknowledge(self) -> None:
        """Defers now, without waiting for Discord. On a button, that leaves its message as it is."""
        self._timer.cancel()
        self._deferring = self._deferring or asyncio.create_task(self._defer())

    async def _defer(self) -> None:
        async with self._lock:
            if not self.interaction.response.is_done():
                thinking = self.interaction.message is None
                with suppress(discord.HTTPException):  # whatever is said next meets the same fault, and reports it
                    await self.interaction.response.defer(ephemeral=not self.is_public, thinking=thinking)
                    self._is_thinking = thinking

    async def say(
        self,
        text: str = "",
        *items: Item | None,
        embed: discord.Embed | None = None,
        files: Sequence[File] = (),
        public: bool = False,
    ) -> int:
        """Sends a new message, and returns its id."""
        self._timer.cancel()
        interaction = self.interaction
        embeds = [embed] if embed else []

        def options() -> dict[str, Any]:
            contents = {"embeds": embeds, "files": uploads(files), "view": view(*items)}
            return contents | {"allowed_mentions": NO_MENTIONS, "ephemeral": not public, "suppress_embeds": not embed}

        async with self._lock:
            if not interaction.response.is_done():
                with self._unless_responded():
                    return (await interaction.response.send_message(text, **options())).message_id or 0
            if not self._is_thinking:
                return (await interaction.followup.send(text, wait=True, **options())).id
            post_id = await self._edit_original(
                content=text, view=view(*items), embed=embed, attachments=uploads(files)
            )
            self._is_thinking = False
            return post_id

    @contextmanager
    def _unless_responded(self) -> Iterator[None]:
        """A response that seemed to fail may have arrived, which only the next attempt reveals."""
        try:
            yield
        except discord.HTTPException as error:
            if error.code != ALREADY_RESPONDED:
                raise
            internals.mark_responded(self.interaction)
            self._is_thinking = self.interaction.message is None

    async def replace(
        self, text: str = "", *items: Item | None, embed: discord.Embed | None = None, files: Sequence[File] = ()
    ) -> None:
        """Rewrites the message whose component was used. After a command, there is none, so it sends one."""
        if self.interaction.message is None:
            await self.say(text, *items, embed=embed, files=files)
        else:
            await self.edit(content=text, view=view(*items), embed=embed, attachments=uploads(files))

    async def edit(self, **changes: Any) -> None:
        """Discord has one switch for link previews and embeds, so it is on only for a change that brings an embed."""
        self._timer.cancel()
        async with self._lock:
            if self.interaction.response.is_done():
                await self._edit_original(**changes)
            else:
                await self.interaction.response.edit_message(
                    allowed_mentions=NO_MENTIONS, suppress_embeds=not changes.get("embed"), **changes
                )

    async def _edit_original(self, **changes: Any) -> int:
        """A deferral cannot carry the flag that stops link previews, so the edit does."""
        flags = discord.MessageFlags(suppress_embeds=not changes.get("embed"))
        return await internals.edit_original_response(
            self.interaction, flags=flags, allowed_mentions=NO_MENTIONS, **changes
        )

    async def ask(self, title: str, custom_id: str, *fields: Item) -> None:
        """Opens a form. It must be the first response, so do nothing slow before it."""
        self._timer.cancel()
        form = discord.ui.Modal(title=title[:45], custom_id=custom_id)
        for field in fields:
            form.add_item(field)
        form.stop()
        await self.interaction.response.send_modal(form)

    async def fail(self, error: Exception) -> None:
        with suppress(discord.HTTPException):
            await self.say(explain(error))


def explain(error: Exception) -> str:
    """What to tell a member. Anything unforeseen is logged."""
    if not isinstance(error, ParlourError):
        log_failure("A request", error)
    return in_words(error)


def in_words(error: Exception) -> str:
    if not isinstance(error, ParlourError):
        return _("Something went wrong on my side. Please try again.")
    text = split(str(error), MAX_ERROR_LENGTH)[0]
    if isinstance(error, ProviderError) and error.reference:
        return f"{text}\n-# " + _("Reference: {reference}", reference=error.reference)
    return text
