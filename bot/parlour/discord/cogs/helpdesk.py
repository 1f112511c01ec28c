"""/helpdesk: admins open and close desks, and staff read the report."""

import discord
from discord import app_commands

from parlour.admin import desks
from parlour.characters.names import folded
from parlour.discord.cogs.admin.panels import Panel, open_session, sorted_agents
from parlour.discord.helpdesk import needs
from parlour.discord.ui.actions import MAX_OPTIONS, Cog, Interaction, action, pager
from parlour.discord.ui.responder import Responder
from parlour.errors import RefusedError
from parlour.helpdesk.report import Report
from parlour.i18n import N_, _, ngettext

REPORT_DAYS = 30
LINKS = 10  # of each list on one page, which then fit a field of an embed


class HelpDesk(Cog):
    """Discord has one permission for a whole group of commands, and staff need one of these. So each checks itself."""

    helpdesk = app_commands.Group(
        name="helpdesk",
        description=N_("Answer a support forum from an agent's documents"),
        allowed_contexts=app_commands.AppCommandContext(guild=True, dm_channel=False, private_channel=False),
        allowed_installs=app_commands.AppInstallationType(guild=True, user=False),
    )

    @helpdesk.command(name="open", description=N_("Make a forum or a text channel a help desk"))
    @app_commands.describe(
        channel=N_("Where members ask"), agent=N_("Who answers"), staff=N_("The role to ping when a person is needed")
    )
    async def open_desk(
        self,
        interaction: Interaction,
        channel: discord.ForumChannel | discord.TextChannel,
        agent: str,
        staff: discord.Role | None = None,
    ) -> None:
        session = await open_session(interaction)
        chosen = session.named(agent)
        if lacking := needs.essentials(channel):
            raise RefusedError(needs.cannot_work(channel, lacking))
        await desks.open_desk(session, channel.id, chosen, staff.id if staff else None)
        desk = session.settings.desks[channel.id]
        lines = [_("Opened a help desk: {desk}", desk=desks.describe(channel.id, desk))]
        if isinstance(channel, discord.ForumChannel):
            lines.append(_("I answer each new post, with no mention needed."))
        else:
            lines.append(_("Each question there gets a thread, in which I answer."))
        warnings = needs.extras(channel, desk, has_intent=self.bot.intents.message_content)
        if not await self.app.runtime.libraries.documents(chosen.library):
            warnings.append(_("That agent has no documents yet, so it will hand most posts over."))
        if not session.settings.offers(chosen.id, [session.guild_id]):
            warnings.append(_("That agent is kept for some roles. Other members get the default agent."))
        await Responder.of(interaction).say("\n".join([*lines, *(f"⚠️ {line}" for line in warnings)]))

    @open_desk.autocomplete("agent")
    async def suggest_agents(self, interaction: Interaction, typed: str) -> list[app_commands.Choice[str]]:
        try:
            agents = sorted_agents(await open_session(interaction))
        except RefusedError:
            return []
        names = [agent.id for agent in agents if folded(typed) in folded(agent.id)]
        return [app_commands.Choice(name=name, value=name) for name in names[:MAX_OPTIONS]]

    @helpdesk.command(name="close", description=N_("Stop answering a help desk's posts"))
    @app_commands.describe(channel=N_("The help desk's forum or channel"))
    async def close_desk(self, interaction: Interaction, channel: discord.ForumChannel | discord.TextChannel) -> None:
        await desks.close_desk(await open_session(interaction), channel.id)
        await Responder.of(interaction).say(_("Closed the help desk in {channel}.", channel=channel.mention))

    @helpdesk.command(description=N_("What came of the help posts, and which ones need work"))
    @app_commands.describe(days=N_("How far back to look. The default is 30"))
    async def report(self, interaction: Interaction, days: app_commands.Range[int, 1, 365] = REPORT_DAYS) -> None:
        await self.show_report(interaction, 0, days)

    @action("desk.report")
    async def show_report(self, interaction: Interaction, page: int, days: int) -> None:
        caller, _responder = self.open(interaction)
        report = Report.of(await self.app.desks.posts_for_report(caller, _readable_channels(interaction), days))
        counts = {
            _("Solved by the bot"): report.solved_by_bot,
            _("Solved by people"): report.solved_by_people,
            _("Handed over"): report.handed_over,
            _("Left open"): report.left_open,
            _("The documents had nothing"): report.lacking_documents,
        }
        links = {
            _("Handed over"): report.handed_over,
            _("Left open"): report.left_open,
            _("The documents had nothing"): report.lacking_documents,
        }
        title = ngettext("Help posts of the last {count} day", "Help posts of the last {count} days", days)
        panel = Panel(title, *(f"{name}: **{len(posts)}**" for name, posts in counts.items()))
        for name, posts in links.items():
            panel.field(name, "\n".join(post.url for post in posts[page * LINKS : (page + 1) * LINKS]))
        has_next = any(len(posts) > (page + 1) * LINKS for posts in links.values())
        panel.row(*pager(page, has_next, "desk.report", days))
        await panel.show(interaction)


def _readable_channels(interaction: Interaction) -> set[int]:
    """A help post is a public thread, so whoever can read its channel can read it."""
    reader = interaction.user
    if not (interaction.guild and isinstance(reader, discord.Member)):
        return set()
    granted = {channel.id: channel.permissions_for(reader) for channel in interaction.guild.channels}
    return {channel_id for channel_id, may in granted.items() if may.view_channel and may.read_message_history}
