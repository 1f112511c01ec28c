"""/schedule."""

from dataclasses import replace

import discord
from discord import app_commands

from parlour.admin import settings
from parlour.admin.session import AdminSession
from parlour.clock.delivery import Obstacle
from parlour.clock.describing import timing
from parlour.clock.drafts import Draft
from parlour.clock.limits import SCHEDULES
from parlour.clock.schedules import agent_reference, find_agent, name_of
from parlour.discord.cogs.admin.agents import suggest as suggest_agent
from parlour.discord.cogs.admin.panels import Panel, open_session
from parlour.discord.cogs.clock.questions import settle
from parlour.discord.cogs.clock.remind import TypedTime
from parlour.discord.delivery import DiscordCourier
from parlour.discord.markdown import clip
from parlour.discord.ui.actions import Cog, Interaction, action, chosen, menu, option
from parlour.discord.ui.responder import plain
from parlour.errors import ParlourError
from parlour.i18n import N_, _
from parlour.storage.clock.alarms import Alarm

Prompt = app_commands.Range[str, 1, SCHEDULES.characters]
Destination = discord.TextChannel | discord.VoiceChannel | discord.Thread


async def suggest_schedule(interaction: Interaction, typed: str) -> list[app_commands.Choice[int]]:
    try:
        session = await open_session(interaction)
    except ParlourError:
        return []
    labels = {each.id: _label(each) for each in await interaction.client.app.schedules.of_server(session.guild_id)}
    wanted = typed.strip().casefold()
    return [app_commands.Choice(name=label, value=key) for key, label in labels.items() if wanted in label.casefold()]


class Schedule(Cog):
    """Adds, lists, resumes and deletes a server's schedules, and starts running them."""

    group = app_commands.Group(
        name="schedule",
        description=N_("Have an agent post on a timetable"),
        default_permissions=discord.Permissions(manage_guild=True),
        allowed_contexts=app_commands.AppCommandContext(guild=True, dm_channel=False, private_channel=False),
        allowed_installs=app_commands.AppInstallationType(guild=True, user=False),
    )

    async def cog_load(self) -> None:
        await super().cog_load()
        self._courier = DiscordCourier(self.bot)
        self.app.tasks.start(self._run())

    async def _run(self) -> None:
        await self.bot.wait_until_ready()
        await self.app.schedule_ticker.run(
            self.bot.shard_count or 1, lambda schedule: self.app.scheduled_posts.run(schedule, self._courier)
        )

    @group.command(description=N_("Add a scheduled post"))
    @app_commands.describe(
        when=N_("Such as: every day 9am, every Monday 18:00"),
        prompt=N_("What the agent is asked each time"),
        agent=N_("Which agent; by default the channel's"),
        channel=N_("Where it posts; by default here"),
        digest=N_("Give it the channel's new messages, and stay quiet if there are none"),
    )
    @app_commands.autocomplete(agent=suggest_agent)
    async def add(
        self,
        interaction: Interaction,
        when: TypedTime,
        prompt: Prompt,
        agent: str | None = None,
        channel: Destination | None = None,
        digest: bool = False,
    ) -> None:
        session = await open_session(interaction)
        schedule = Alarm(
            interaction.user.id,
            session.guild_id,
            channel.id if channel else interaction.channel_id,
            SCHEDULES.checked_text(prompt),
            agent=_reference_to_poster(session, agent, channel),
            is_digest=digest,
        )
        setting = await self.app.schedules.check(schedule, self._courier)
        await settle(interaction, Draft(replace(schedule, agent=agent_reference(setting.agent)), when))

    @group.command(name="list", description=N_("List this server's scheduled posts"))
    async def list_command(self, interaction: Interaction) -> None:
        await self._show(interaction, await open_session(interaction))

    @group.command(description=N_("Delete a scheduled post"))
    @app_commands.describe(schedule=N_("Which schedule"))
    @app_commands.autocomplete(schedule=suggest_schedule)
    async def remove(self, interaction: Interaction, schedule: int) -> None:
        await self._delete(interaction, schedule)

    @action("schedule.delete")
    async def delete_picked(self, interaction: Interaction) -> None:
        await self._delete(interaction, int(chosen(interaction)[0]))

    async def _delete(self, interaction: Interaction, schedule_id: int) -> None:
        session = await open_session(interaction)
        await session.confirm()
        found = await self.app.schedules.get(session.guild_id, schedule_id)
        await self.app.schedules.delete(found)

        def news() -> str:
            return _("Deleted the schedule {name}.", name=name_of(found))

        session.record(news)
        await self._show(interaction, session, news())

    @action("schedule.resume")
    async def resume(self, interaction: Interaction) -> None:
        session = await open_session(interaction)
        found = await self.app.schedules.get(session.guild_id, int(chosen(interaction)[0]))
        await self.app.schedules.resume(replace(found, user_id=interaction.user.id), self._courier)

        def news() -> str:
            return _("Resumed the schedule {name}.", name=name_of(found))

        session.record(news)
        await self._show(interaction, session, news())

    async def _show(self, interaction: Interaction, session: AdminSession, *news: str) -> None:
        schedules = await self.app.schedules.of_server(session.guild_id)
        empty = _("There are none. `/schedule add` adds one.")
        panel = Panel(_("Scheduled posts"), "" if schedules else empty)
        for schedule in schedules:
            panel.field(_label(schedule), _details(schedule, session))
        paused = [option(_label(schedule), schedule.id) for schedule in schedules if schedule.paused_for]
        panel.row(menu(_("Resume a schedule"), paused, "schedule.resume"))
        every = [option(_label(schedule), schedule.id) for schedule in schedules]
        panel.row(menu(_("Delete a schedule"), every, "schedule.delete"))
        await panel.show(interaction, *news)


def _reference_to_poster(session: AdminSession, name: str | None, channel: Destination | None) -> str:
    """Empty if no agent is named and none is offered to everyone."""
    if name:
        agent = session.named(name)
        session.check_shown(agent)
        return agent_reference(agent)
    channel_ids = session.caller.channel_ids
    if channel:
        channel_ids = (channel.id, channel.parent_id) if isinstance(channel, discord.Thread) else (channel.id,)
    default = settings.agent_of_channel(session, channel_ids)
    return agent_reference(default) if default else ""


def _label(schedule: Alarm) -> str:
    return clip(f"{schedule.id}. {schedule.text}", 100)


def _details(schedule: Alarm, session: AdminSession) -> str:
    facts = [f"<#{schedule.channel_id}>", f"<@{schedule.user_id}>"]
    agent = find_agent(schedule, session.agents)
    if agent:
        facts.append(plain(agent.id))
    if schedule.is_digest:
        facts.append(_("digest"))
    state = timing(schedule)
    if not (agent and session.is_shown(agent.id)):
        state += f"\n⚠️ {Obstacle.AGENT.text}"
    if schedule.paused_for:
        state = "⚠️ " + _("Paused. {reason}", reason=Obstacle(schedule.paused_for).text)
    return f"{' · '.join(facts)}\n{state}"
