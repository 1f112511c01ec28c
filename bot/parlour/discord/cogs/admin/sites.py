"""The form, the progress and the buttons for an agent's documentation sites."""

import time
from contextlib import suppress

import discord

from parlour.admin import sites
from parlour.admin.site_reading import Report
from parlour.discord.cogs.admin import inputs
from parlour.discord.cogs.admin.documents import show_documents
from parlour.discord.cogs.admin.panels import DANGER, abridged, open_session
from parlour.discord.ui.actions import Cog, Interaction, action, button, chosen, custom_id, submitted
from parlour.discord.ui.responder import Responder
from parlour.i18n import _, ngettext
from parlour.policy.agent_definition import quoted
from parlour.web.sitemaps import MAX_PAGES

PROGRESS_SECONDS = 3


class Sites(Cog):
    """Adds and deletes the sites of a server's agent."""

    @action("site.add")
    async def ask_for_address(self, interaction: Interaction, reference: str) -> None:
        agent = (await open_session(interaction)).find(reference)
        field = inputs.text_input("address", "", sites.MAX_ADDRESS_CHARACTERS, required=True)
        hint = _("A docs site, its sitemap or its llms.txt. Up to {count} pages, read again daily", count=MAX_PAGES)
        label = inputs.labelled(_("Address"), field, hint)
        await Responder.of(interaction).ask(agent.id, custom_id("site.added", reference), label)

    @action("site.added")
    async def add(self, interaction: Interaction, reference: str) -> None:
        session = await open_session(interaction)
        agent = session.find(reference)
        next_at = 0.0

        async def progress(done: int, total: int) -> None:
            nonlocal next_at
            if time.monotonic() >= next_at and not interaction.is_expired():
                next_at = time.monotonic() + PROGRESS_SECONDS
                text = _("Reading the site: {done:,} of {total:,} pages…", done=done, total=total)
                with suppress(discord.HTTPException):  # the reading goes on if the admin has closed the panel
                    await Responder.of(interaction).replace(text)

        report = await sites.add(session, agent, str(submitted(interaction).get("address") or ""), progress)
        if not interaction.is_expired():
            await show_documents(interaction, session, agent, 0, *_report_lines(report))

    @action("site.remove")
    async def ask_to_remove(self, interaction: Interaction, reference: str) -> None:
        session = await open_session(interaction)
        site = await sites.find(session, session.find(reference), int(chosen(interaction)[0]))
        await Responder.of(interaction).replace(
            _("Remove {file} for good?", file=quoted(site.address)),
            button(_("Confirm"), "site.removed", site.id, reference, style=DANGER),
            button(_("Cancel"), "d.list", 0, reference),
        )

    @action("site.removed")
    async def remove(self, interaction: Interaction, site_id: int, reference: str) -> None:
        session = await open_session(interaction)
        agent = session.find(reference)
        await sites.remove(session, agent, site_id)
        await show_documents(interaction, session, agent, 0, _("Removed."))


def _report_lines(report: Report) -> list[str]:
    lines = [_("No page was indexed.")]
    if report.pages:
        lines = [ngettext("Indexed {count:,} page.", "Indexed {count:,} pages.", report.pages)]
    if report.problem:
        lines.append(f"⚠️ {report.problem}")
    if report.shared:
        lines.append(_("Pages that the agent already has from another site: {count:,}.", count=report.shared))
    if report.beyond_limit:
        text = _(
            "Pages past the limit of {limit:,} were left out: {count:,}. Give the address of a smaller part.",
            limit=MAX_PAGES,
            count=report.beyond_limit,
        )
        lines.append(text)
    failures = report.failures.items()
    failed = [_("Not indexed: {file}. {cause}", file=quoted(address), cause=cause) for address, cause in failures]
    return [*lines, abridged(failed, "\n", 1000)]
