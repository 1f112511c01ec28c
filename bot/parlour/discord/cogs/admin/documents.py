"""The panel of an agent's documents."""

from typing import Any

import discord

from parlour.admin import documents, sites
from parlour.admin.session import AdminSession
from parlour.config import Agent
from parlour.discord.cogs.admin import inputs
from parlour.discord.cogs.admin.agent_panels import addition_lines, document_line
from parlour.discord.cogs.admin.inputs import fingerprint
from parlour.discord.cogs.admin.panels import DANGER, LINES, PRIMARY, Panel, open_session, page_of
from parlour.discord.markdown import clip
from parlour.discord.ui.actions import Cog, Interaction, action, button, chosen, custom_id, menu, option, submitted
from parlour.discord.ui.responder import Responder, plain
from parlour.errors import NotFoundError
from parlour.i18n import _
from parlour.policy.agent_definition import quoted
from parlour.retrieval.query import MAX_CHARACTERS

MAX_FILES = 10  # in one form
SHOWN_CHARACTERS = 350  # of a passage, so that five fit in an embed even when escaped


async def show_documents(
    interaction: Interaction, session: AdminSession, agent: Agent, number: int, *news: str
) -> None:
    held = await documents.listing(session, agent)
    added = await sites.listing(session, agent)
    files = [document for document in held if not any(document.name in each.pages for each in added)]
    page = page_of(files, number, LINES)
    own = session.own(agent)
    lines = [*map(_site_line, added), *map(document_line, page.items)] or [_("None yet. Add files for it to search.")]
    if held and not own.agent.retrieval:
        lines.append("\n⚠️ " + _("Document search is off. Switch it on under Model and tools."))
    panel = Panel(_("Documents of {agent}", agent=quoted(own.agent.id)), *lines)
    choices = [option(document.name.strip() or "…", fingerprint(document.name)) for document in page.items]
    panel.row(menu(_("Remove a document"), choices, "d.remove", own.row_id))
    addresses = [option(each.site.address, str(each.site.id)) for each in added]
    panel.row(menu(_("Remove a site"), addresses, "site.remove", own.row_id))
    panel.row(
        button(_("Add files"), "d.add", own.row_id, style=PRIMARY),
        button(_("Add a site"), "site.add", own.row_id) if session.operator_limits.offers("links") else None,
        button(_("Try a search"), "d.search", own.row_id) if held else None,
        button(_("Back"), "a.show", own.row_id),
    )
    panel.row(*panel.paging(page, "d.list", own.row_id))
    await panel.show(interaction, *news)


class Documents(Cog):
    """Lists, adds, searches and removes the documents of a server's agent."""

    @action("d.list")
    async def list_documents(self, interaction: Interaction, page: int, reference: str) -> None:
        session = await open_session(interaction)
        await show_documents(interaction, session, session.find(reference), page)

    @action("d.add")
    async def ask_for_files(self, interaction: Interaction, reference: str) -> None:
        agent = (await open_session(interaction)).find(reference)
        upload = discord.ui.FileUpload[Any](custom_id="files", max_values=MAX_FILES)
        label = inputs.labelled(
            _("Files"), upload, _("Documents, spreadsheets, slides or ZIP archives. The same name replaces a file")
        )
        await Responder.of(interaction).ask(agent.id, custom_id("d.added", reference), label)

    @action("d.added")
    async def add(self, interaction: Interaction, reference: str) -> None:
        session = await open_session(interaction)
        agent = session.find(reference)
        additions = await documents.add(session, agent, inputs.uploaded(interaction))
        await show_documents(interaction, session, agent, 0, *addition_lines(additions))

    @action("d.search")
    async def ask_for_query(self, interaction: Interaction, reference: str) -> None:
        agent = (await open_session(interaction)).find(reference)
        field = inputs.labelled(_("Question"), inputs.text_input("query", "", MAX_CHARACTERS, required=True))
        await Responder.of(interaction).ask(agent.id, custom_id("d.searched", reference), field)

    @action("d.searched")
    async def search(self, interaction: Interaction, reference: str) -> None:
        session = await open_session(interaction)
        query = str(submitted(interaction).get("query") or "")
        found = await documents.search(session, session.find(reference), query)
        lines = [_shown(query, 200)]
        if not found:
            lines.append(_("Nothing in the documents fits that question."))
        panel = Panel(_("What the search finds"), *lines)
        for number, passage in enumerate(found, 1):
            panel.field(f"[{number}] {_shown(passage.source, 100)}", _shown(passage.excerpt, SHOWN_CHARACTERS))
        panel.row(button(_("Try a search"), "d.search", reference), button(_("Back"), "d.list", 0, reference))
        await panel.show(interaction)

    @action("d.remove")
    async def ask_to_remove(self, interaction: Interaction, reference: str) -> None:
        session = await open_session(interaction)
        mark = chosen(interaction)[0]
        name = await _name(session, session.find(reference), mark)
        await Responder.of(interaction).replace(
            _("Remove {file} for good?", file=quoted(name)),
            button(_("Confirm"), "d.removed", mark, reference, style=DANGER),
            button(_("Cancel"), "d.list", 0, reference),
        )

    @action("d.removed")
    async def remove(self, interaction: Interaction, mark: str, reference: str) -> None:
        session = await open_session(interaction)
        agent = session.find(reference)
        await documents.remove(session, agent, await _name(session, agent, mark))
        await show_documents(interaction, session, agent, 0, _("Removed."))


def _site_line(added: sites.Added) -> str:
    site = added.site
    state = _("being read")
    if site.read_at:
        state = _("read {time}", time=f"<t:{int(site.read_at)}:R>")
    counts = _("pages: {pages:,}", pages=len(added.pages))
    line = f"🌐 {quoted(site.address)} ({counts}, {state})"
    return f"{line}\n⚠️ {clip(site.problem, 200)}" if site.problem else line


def _shown(text: str, length: int) -> str:
    return plain(clip(" ".join(text.split()), length))


async def _name(session: AdminSession, agent: Agent, mark: str) -> str:
    for document in await documents.listing(session, agent):
        if fingerprint(document.name) == mark:
            return document.name
    raise NotFoundError(_("There is no document of that name."))
