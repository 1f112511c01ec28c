"""/history."""

import asyncio
import re
from collections.abc import Sequence
from functools import partial
from itertools import groupby

import discord
from discord import app_commands

from parlour.conversations.history import Transcript
from parlour.discord.markdown import split
from parlour.discord.ui import listing
from parlour.discord.ui.actions import (
    Cog,
    Interaction,
    action,
    button,
    chosen,
    custom_id,
    menu,
    option,
    pager,
    submitted,
)
from parlour.discord.ui.responder import Item, Responder, plain
from parlour.errors import InputError
from parlour.i18n import N_, _
from parlour.messages import File
from parlour.storage.conversations import TITLE_LENGTH, Conversation

LIST_SIZE, SEARCH_SIZE = 10, 6
PAGE_LENGTH = 3500
QUERY_LENGTH = 80  # it travels in the ids of the paging buttons


def _pages(transcript: Transcript) -> list[str]:
    pages = [""]
    for speaker, messages in groupby(transcript.said, partial(listing.speaker, transcript.conversation)):
        texts = [message.text for message in messages]
        texts[0] = f"**{speaker}**\n{texts[0]}"
        for part in (part for text in texts for part in split(text, PAGE_LENGTH)):
            if len(pages[-1]) + len(part) > PAGE_LENGTH:
                pages.append("")
            pages[-1] += f"{part}\n\n"
    return pages


class History(Cog):
    @app_commands.command(description=N_("Read, search and manage your conversations"))
    @app_commands.describe(conversation=N_("Its title or number"), search=N_("Words to look for"))
    @app_commands.autocomplete(conversation=listing.suggest)
    async def history(
        self,
        interaction: Interaction,
        conversation: str | None = None,
        search: app_commands.Range[str, 1, QUERY_LENGTH] | None = None,
    ) -> None:
        if conversation:
            await self._read(interaction, 0, conversation)
        elif search:
            await self.search(interaction, 0, search[:QUERY_LENGTH])
        else:
            await self.list_all(interaction, 0)

    @action("history")
    async def list_all(self, interaction: Interaction, page: int, news: str = "") -> None:
        found, page, pages = await self.app.history(interaction.user.id).page(
            interaction.channel_id or 0, page, LIST_SIZE
        )
        rows = [(c, listing.details(c, interaction.channel_id)) for c in found]
        text = _("Your conversations") + listing.page_of(page, pages) if found else _("You have no conversations yet.")
        await self._list(interaction, f"{news}\n{text}".strip(), rows, pager(page, page + 1 < pages, "history"))

    @action("search")
    async def search(self, interaction: Interaction, page: int, query: str) -> None:
        hits = await self.app.history(interaction.user.id).search(query, page * SEARCH_SIZE, SEARCH_SIZE + 1)
        rows = [(conversation, f"> {plain(' '.join(snippet.split()))}") for conversation, snippet in hits[:SEARCH_SIZE]]
        text = _("Conversations that match your search") if hits else _("None of your conversations match that.")
        await self._list(interaction, text, rows, pager(page, len(hits) > SEARCH_SIZE, "search", query))

    async def _list(
        self, interaction: Interaction, text: str, rows: Sequence[tuple[Conversation, str]], paging: Sequence[Item]
    ) -> None:
        body = "\n".join(f"{listing.heading(conversation)}\n{detail}" for conversation, detail in rows)
        picker = menu(
            _("Open a conversation"), listing.options([conversation for conversation, _detail in rows]), "open"
        )
        await Responder.of(interaction).replace(
            text, picker, *paging, embed=discord.Embed(description=body) if rows else None
        )

    @action("open")
    async def open_chosen(self, interaction: Interaction) -> None:
        await self._read(interaction, 0, int(chosen(interaction)[0]))

    @action("read")
    async def read(self, interaction: Interaction, page: int, conversation_id: int) -> None:
        await self._read(interaction, page, conversation_id)

    async def _read(self, interaction: Interaction, page: int, which: int | str) -> None:
        transcript = await self.app.history(interaction.user.id).transcript(which)
        conversation, pages = transcript.conversation, await asyncio.to_thread(_pages, transcript)
        page = min(page, len(pages) - 1)
        # A default option would hide the placeholder, which alone says what the menu is for.
        branches = [
            option(tip.text or "…", tip.id, _("Current branch") if tip.id == conversation.head else "")
            for tip in transcript.tips
        ]
        actions = [
            button(_("Resume"), "resume", conversation.id, style=discord.ButtonStyle.primary),
            button(_("Rename"), "rename", conversation.id),
            button(_("Download"), "download", conversation.id),
            button(_("Delete"), "delete", conversation.id, style=discord.ButtonStyle.danger),
            button(_("Back"), "history", 0),
        ]
        await Responder.of(interaction).replace(
            f"{listing.heading(conversation)}\n-# {listing.details(conversation, interaction.channel_id)}"
            + listing.page_of(page, len(pages)),
            *actions,
            *pager(page, page + 1 < len(pages), "read", conversation.id),
            menu(_("Switch to another branch"), branches if len(branches) > 1 else [], "branch", conversation.id),
            embed=discord.Embed(description=pages[page] or "…"),
        )

    @action("branch")
    async def switch_branch(self, interaction: Interaction, conversation_id: int) -> None:
        await self.app.history(interaction.user.id).switch_branch(conversation_id, int(chosen(interaction)[0]))
        await self._read(interaction, 0, conversation_id)

    @action("rename")
    async def ask_for_title(self, interaction: Interaction, conversation_id: int) -> None:
        conversation = await self.app.history(interaction.user.id).find(conversation_id)
        field = discord.ui.TextInput[discord.ui.Modal](
            custom_id="title", default=listing.title(conversation), max_length=TITLE_LENGTH
        )
        label = discord.ui.Label[discord.ui.Modal](text=_("Title"), component=field)
        await Responder.of(interaction).ask(_("Rename"), custom_id("renamed", conversation_id), label)

    @action("renamed")
    async def rename(self, interaction: Interaction, conversation_id: int) -> None:
        await self.app.history(interaction.user.id).rename(conversation_id, submitted(interaction)["title"])
        await self._read(interaction, 0, conversation_id)

    @action("delete")
    async def ask_to_delete(self, interaction: Interaction, conversation_id: int) -> None:
        conversation = await self.app.history(interaction.user.id).find(conversation_id)
        await Responder.of(interaction).replace(
            _("Delete {title} for good?", title=listing.heading(conversation)),
            button(_("Confirm"), "deleted", conversation_id, style=discord.ButtonStyle.danger),
            button(_("Cancel"), "read", 0, conversation_id),
        )

    @action("deleted")
    async def delete(self, interaction: Interaction, conversation_id: int) -> None:
        conversation = await self.app.history(interaction.user.id).find(conversation_id)
        await self.app.privacy.delete_conversation(conversation)
        await self.list_all(interaction, 0, _("Deleted."))

    @action("download")
    async def download(self, interaction: Interaction, conversation_id: int) -> None:
        conversation, markdown = await self.app.history(interaction.user.id).download(conversation_id)
        file = File(
            f"{re.sub(r'[^0-9A-Za-z]+', '-', conversation.title).strip('-')[:60] or 'conversation'}.md",
            "text/markdown",
            markdown.encode(),
        )
        if len(file.data) > interaction.filesize_limit:
            raise InputError(_("That is too large for one upload. Export in /privacy sends it in parts."))
        await Responder.of(interaction).say(listing.heading(conversation), files=[file])
