"""/privacy."""

import asyncio

import discord
from discord import app_commands

from parlour.discord.client import Client
from parlour.discord.markdown import split
from parlour.discord.ui.actions import Cog, Interaction, action, button
from parlour.discord.ui.responder import MAX_REQUEST_BYTES, Responder
from parlour.errors import RefusedError
from parlour.i18n import N_, _, ngettext
from parlour.privacy import export
from parlour.privacy.export import Cursor
from parlour.privacy.privacy import Terms
from parlour.storage.tables import MEMBER_USAGE_DAYS

FOLLOW_UPS = 5  # all that Discord allows an app that a member has installed for themselves
MESSAGES_AT_ONCE = 50  # elsewhere: well within the life of a token
EXPORTS_AT_ONCE = 2  # each holds one archive in memory


class Privacy(Cog):
    """/privacy: says what is stored, and exports or deletes it."""

    def __init__(self, bot: Client) -> None:
        super().__init__(bot)
        self._exporting: set[int] = set()
        self._export_slots = asyncio.Semaphore(EXPORTS_AT_ONCE)

    @app_commands.command(description=N_("What is stored about you; export or delete it"))
    async def privacy(self, interaction: Interaction) -> None:
        await self.explain(interaction)

    @action("privacy")
    async def explain(self, interaction: Interaction) -> None:
        caller, responder = self.open(interaction)
        is_out = await self.app.talk.has_opted_out(caller.id)
        choice = _("Let agents read my messages") if is_out else _("Keep my messages out")
        await responder.replace(
            split(_statement(await self.app.privacy.terms(caller), is_out))[0],
            button(_("Export"), "privacy-export", *Cursor(), style=discord.ButtonStyle.primary),
            button(_("Delete"), "privacy-delete", style=discord.ButtonStyle.danger),
            button(choice, "privacy-talk", int(not is_out)),
        )

    @action("privacy-talk")
    async def choose_about_talk(self, interaction: Interaction, is_out: int) -> None:
        await self.app.talk.set_opted_out(interaction.user.id, bool(is_out))
        await self.explain(interaction)

    @action("privacy-export")
    async def export(self, interaction: Interaction, number: int, section: int, row_id: int, piece: int) -> None:
        if interaction.user.id in self._exporting:
            raise RefusedError(_("Your export is on its way."))
        self._exporting.add(interaction.user.id)
        try:
            async with self._export_slots:
                await self._send_archives(interaction, Cursor(number, section, row_id, piece))
        finally:
            self._exporting.remove(interaction.user.id)

    async def _send_archives(self, interaction: Interaction, start: Cursor) -> None:
        """As many as one interaction may send. The last then has a button, whose press is a new interaction."""
        size = min(interaction.filesize_limit, MAX_REQUEST_BYTES)
        last = start.number - 1 + (FOLLOW_UPS if interaction.is_user_integration() else MESSAGES_AT_ONCE)
        number = start.number
        async for archive in export.archives(self.app.database, interaction.user.id, size, start):
            more = None
            if archive.next and number == last:
                more = button(_("Send the rest"), "privacy-export", *archive.next)
            text = _caption(number, is_last=not archive.next)
            await Responder.of(interaction).say(text, more, files=[archive.file])
            if more:
                return
            number += 1

    @action("privacy-delete")
    async def ask_to_delete(self, interaction: Interaction) -> None:
        question = _(
            "**Delete everything for good?** That is all your conversations, files and notes, in every server and DM, "
            "and your part of shared threads. Today's budget is not reset."
        )
        await Responder.of(interaction).replace(
            f"{question}\n\n{_out_of_reach()}",
            button(_("Confirm"), "privacy-deleted", style=discord.ButtonStyle.danger),
            button(_("Cancel"), "privacy"),
        )

    @action("privacy-deleted")
    async def delete(self, interaction: Interaction) -> None:
        if await self.app.privacy.delete_member(interaction.user.id):
            news = _("**Deleted.** Your conversations and files are gone.")
        else:
            news = _("**Deleted.** The last traces in my files will be overwritten shortly.")
        await Responder.of(interaction).replace(f"{news}\n\n{_out_of_reach()}")


def _how_long(terms: Terms) -> str:
    sentences = [_("Conversations are kept until you delete them.")]
    if terms.retention_days:
        sentences = [
            ngettext(
                "A conversation is deleted {count} day after its last message.",
                "A conversation is deleted {count} days after its last message.",
                terms.retention_days,
            )
        ]
    if terms.server_retention_days:
        sentences.append(
            ngettext(
                "Those in this server are deleted {count} day after their last message.",
                "Those in this server are deleted {count} days after their last message.",
                terms.server_retention_days,
            )
        )
    if terms.retention_days or terms.server_retention_days:
        sentences.append(_("A note is deleted that long after you last changed it."))
    sentences.append(
        ngettext(
            "Your token counts are kept for {count} day.",
            "Your token counts are kept for {count} days.",
            MEMBER_USAGE_DAYS,
        )
    )
    return " ".join(sentences)


def _who_receives(terms: Terms) -> str:
    text = _(
        "Your conversations go to the provider of the model: {providers}. An agent's tools get what they need "
        "for their task. Server admins see your token counts, never your conversations. "
        "The bot's operator holds the database.",
        providers=", ".join(terms.providers),
    )
    if terms.search_engine:
        text += " " + _("When an agent searches the web, its query may go to {engine}.", engine=terms.search_engine)
    return text


def _what_is_sent(is_out: bool) -> str:
    always = _("With a question: your display name, the time, and the server's and channel's names and topic.")
    if is_out:
        talk = _("Your other messages are kept out, unless someone quotes or links one.")
    else:
        talk = _("Agents may also read the channel's messages, including yours, to answer anyone. I do not store them.")
    return f"{always} {talk}"


def _statement(terms: Terms, is_out: bool) -> str:
    policy = [_("Privacy policy: {link}", link=f"<{terms.policy_url}>")] if terms.policy_url else []
    sections = {
        _("What is stored"): _(
            "What you send me or quote to me, your files, my answers and summaries, and what /memory shows. "
            "Also your reminders, id, name and language, your roles in one server, and how many tokens you use."
        ),
        _("For how long"): _how_long(terms),
        _("What is sent"): _what_is_sent(is_out),
        _("Who receives it"): _who_receives(terms),
        _("Report a problem"): "\n".join([terms.contact, *policy]),
    }
    return "\n\n".join(f"**{heading}**\n{text}" for heading, text in sections.items())


def _caption(number: int, is_last: bool) -> str:
    if number == 1 and is_last:
        return _("Here is everything: your conversations as JSON and as Markdown, and your files.")
    if not is_last:
        return _("Part {number} of your export.", number=number)
    return _(
        "Part {number}, the last. If you find files ending in .001, .002 and so on, join them in that order.",
        number=number,
    )


def _out_of_reach() -> str:
    return _(
        "I cannot reach messages in Discord itself, quotes of you in other members' conversations, "
        "the operator's backups, or what the provider keeps."
    )
