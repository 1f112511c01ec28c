"""/history."""

import asyncio
import re
from collections.abc import Sequence

import discord
from discord import app_commands

from parlour.conversations.history import Transcript
from parlour.discord.markdown import close_spoiler, split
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

LIST_SIZE = 10
SEARCH_SIZE = 6
PAGE_LENGTH = 3500
QUERY_LENGTH = 80  # it travels in the ids of the paging buttons


def _pages(transcript: Transcript, message_id: int = 0) -> tuple[list[str], int]:
    """The pages, and the number of the one on which that message starts."""
    pages = [""]
    starts: dict[int, int] = {}
    last_speaker = ""
    for entry in transcript.entries:
        speaker = listing.speaker(transcript.conversation, entry.parts[0])
        text = close_spoiler(entry.text) if entry.is_cut else entry.text
        lines = [text, *(f"-# {plain(remark)}" for remark in entry.remarks)]
        if speaker != last_speaker:
            lines.insert(0, f"**{speaker}**")
        last_speaker = speaker
        if entry.summary:
            explanation = _("The agent gets this in place of the messages that no longer fit.")
            lines += ["\n**{}**".format(_("Summary so far")), f"-# {explanation}", entry.summary]
            last_speaker = ""
        for piece in split("\n".join(filter(None, lines)), PAGE_LENGTH):
            if len(pages[-1]) + len(piece) > PAGE_LENGTH:
                pages.append("")
            pages[-1] += f"{piece}\n\n"
            for part in entry.parts:
                starts.setdefault(part.id, len(pages) - 1)
    return pages, starts.get(message_id, 0)


def _branch_menu(transcript: Transcript) -> Item | None:
    if len(transcript.tips) < 2:
        return None
    conversation = transcript.conversation
    # A default option would hide the placeholder, which alone says what the menu is for.
    options = [
        option(tip.text or "…", tip.id, _("Current branch") if tip.id == conversation.head else "")
        for tip in transcript.tips
    ]
    return menu(_("Switch to another branch"), options, "branch", conversation.id)


class History(Cog):
    """/history: lists, searches and shows a member's conversations."""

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
        text = _("You have no conversations yet.")
        if found:
            text = _("Your conversations") + listing.page_of(page, pages)
        picker = menu(_("Open a conversation"), listing.options(found), "open")
        await self._list(
            interaction, f"{news}\n{text}".strip(), rows, picker, *pager(page, page + 1 < pages, "history")
        )

    @action("search")
    async def search(self, interaction: Interaction, page: int, query: str) -> None:
        hits = await self.app.history(interaction.user.id).search(query, page * SEARCH_SIZE, SEARCH_SIZE + 1)
        shown = hits[:SEARCH_SIZE]
        rows = [(conversation, f"> {plain(hit.snippet)}") for conversation, hit in shown]
        options = [
            listing.as_option(conversation, f"{conversation.id}:{hit.message_id}") for conversation, hit in shown
        ]
        text = _("Conversations that match your search") if hits else _("None of your conversations match that.")
        picker = menu(_("Open a conversation"), options, "open-hit")
        await self._list(interaction, text, rows, picker, *pager(page, len(hits) > SEARCH_SIZE, "search", query))

    async def _list(
        self, interaction: Interaction, text: str, rows: Sequence[tuple[Conversation, str]], *items: Item | None
    ) -> None:
        body = "\n".join(f"{listing.heading(conversation)}\n{detail}" for conversation, detail in rows)
        await Responder.of(interaction).replace(text, *items, embed=discord.Embed(description=body) if rows else None)

    @action("open")
    async def open_chosen(self, interaction: Interaction) -> None:
        await self._read(interaction, 0, int(chosen(interaction)[0]))

    @action("read")
    async def read(self, interaction: Interaction, page: int, conversation_id: int) -> None:
        await self._read(interaction, page, conversation_id)

    @action("open-hit")
    async def open_hit(self, interaction: Interaction) -> None:
        conversation_id, message_id = map(int, chosen(interaction)[0].split(":"))
        await self._read(interaction, None, conversation_id, message_id)

    @action("read-branch")
    async def read_branch(self, interaction: Interaction, page: int, conversation_id: int, tip_id: int) -> None:
        await self._read(interaction, page, conversation_id, tip_id)

    async def _read(self, interaction: Interaction, page: int | None, which: int | str, message_id: int = 0) -> None:
        """Without a page, it opens at that message."""
        transcript = await self.app.history(interaction.user.id).transcript(which, message_id)
        conversation = transcript.conversation
        pages, page_of_message = await asyncio.to_thread(_pages, transcript, message_id)
        if page is None:
            page = page_of_message
        page = min(page, len(pages) - 1)
        has_next = page + 1 < len(pages)
        text = f"{listing.heading(conversation)}\n-# {listing.details(conversation, interaction.channel_id)}"
        text += listing.page_of(page, len(pages))
        primary = discord.ButtonStyle.primary
        if transcript.is_current:
            first = button(_("Resume"), "resume", conversation.id, style=primary)
            paging = pager(page, has_next, "read", conversation.id)
        else:
            text += "\n" + _("This is another branch of the conversation. Switch to it if you want to continue here.")
            first = button(_("Switch to this branch"), "switch-to", conversation.id, transcript.tip_id, style=primary)
            paging = pager(page, has_next, "read-branch", conversation.id, transcript.tip_id)
        await Responder.of(interaction).replace(
            text,
            first,
            button(_("Rename"), "rename", conversation.id),
            button(_("Download"), "download", conversation.id),
            button(_("Delete"), "delete", conversation.id, style=discord.ButtonStyle.danger),
            button(_("Back"), "history", 0),
            *paging,
            _branch_menu(transcript),
            embed=discord.Embed(description=pages[page] or "…"),
        )

    @action("branch")
    async def switch_to_chosen(self, interaction: Interaction, conversation_id: int) -> None:
        await self.switch_to(interaction, conversation_id, int(chosen(interaction)[0]))

    @action("switch-to")
    async def switch_to(self, interaction: Interaction, conversation_id: int, tip_id: int) -> None:
        await self.app.history(interaction.user.id).switch_branch(conversation_id, tip_id)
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
        async with self.app.running.paused(conversation.id):
            await self.app.privacy.delete_conversation(conversation)
        await self.list_all(interaction, 0, _("Deleted."))

    @action("download")
    async def download(self, interaction: Interaction, conversation_id: int) -> None:
        conversation, markdown = await self.app.history(interaction.user.id).download(conversation_id)
        stem = re.sub(r"[^0-9A-Za-z]+", "-", conversation.title).strip("-")[:60] or "conversation"
        file = File(f"{stem}.md", "text/markdown", markdown.encode())
        if len(file.data) > interaction.filesize_limit:
            raise InputError(_("That is too large for one upload. Export in /privacy sends it in parts."))
        await Responder.of(interaction).say(listing.heading(conversation), files=[file])
