"""Settles the time of a new reminder or schedule. It asks for a missing time zone, and where a time is in doubt."""

from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

import discord

from parlour.clock.describing import repetition, timestamp, timing
from parlour.clock.drafts import Draft
from parlour.clock.schedules import name_of
from parlour.clock.times import NeedsTimeZoneError, Readings
from parlour.clock.timetable import When
from parlour.discord.callers import caller_of_interaction
from parlour.discord.cogs.admin import inputs
from parlour.discord.cogs.admin.panels import open_session
from parlour.discord.permissions import missing_to_post
from parlour.discord.ui.actions import Cog, Interaction, action, button, custom_id, submitted
from parlour.discord.ui.responder import Responder
from parlour.i18n import _
from parlour.policy.time_zones import MAX_TYPED_CHARACTERS
from parlour.storage.clock.alarms import Alarm


class TimeQuestions(Cog):
    """Takes the answers to the questions that `settle` asks."""

    @action("time.zone")
    async def open_zone_form(self, interaction: Interaction, draft_id: int) -> None:
        field = inputs.text_input("zone", "", MAX_TYPED_CHARACTERS, required=True)
        label = inputs.labelled(_("Time zone"), field, _("Such as Europe/Berlin, New York or UTC+2"))
        await Responder.of(interaction).ask(_("Your time zone"), custom_id("time.zoned", draft_id), label)

    @action("time.zoned")
    async def set_zone(self, interaction: Interaction, draft_id: int) -> None:
        draft = await self.app.drafts.take_with_zone(interaction.user.id, draft_id, submitted(interaction)["zone"])
        await settle(interaction, draft)

    @action("time.choose")
    async def choose(self, interaction: Interaction, draft_id: int, index: int) -> None:
        draft = await self.app.drafts.take(interaction.user.id, draft_id)
        await _finish(interaction, draft.alarm, draft.choose(index))


async def settle(interaction: Interaction, draft: Draft) -> None:
    drafts = interaction.client.app.drafts
    try:
        readings = await drafts.read_time(interaction.user.id, draft.typed)
    except NeedsTimeZoneError as error:
        set_zone = button(_("Set time zone"), "time.zone", await drafts.keep(draft), style=discord.ButtonStyle.primary)
        await Responder.of(interaction).replace(f"{error} " + _("I will remember it for next time."), set_zone)
        return
    if len(readings.options) > 1:
        await _ask_which(interaction, readings, await drafts.keep(replace(draft, options=readings.options)))
    else:
        await _finish(interaction, draft.alarm, readings.options[0])


async def _ask_which(interaction: Interaction, readings: Readings, draft_id: int) -> None:
    lines = [_("Which time do you mean? If it is none of these, run the command again with the full time.")]
    buttons = []
    for index, when in enumerate(readings.options):
        details = [timestamp(when.at), repetition(when.series)] if when.series else [timestamp(when.at)]
        lines.append(f"{index + 1}. {' · '.join(details)}")
        local = datetime.fromtimestamp(when.at, ZoneInfo(readings.zone))
        buttons.append(button(f"{index + 1}. {local:%Y-%m-%d %H:%M}", "time.choose", draft_id, index))
    await Responder.of(interaction).replace("\n".join(lines), *buttons)


async def _finish(interaction: Interaction, alarm: Alarm, when: When) -> None:
    """Rights are checked again, since a question may have waited for hours."""
    if alarm.agent:
        await _add_schedule(interaction, alarm, when)
    else:
        await _add_reminder(interaction, alarm, when)


async def _add_reminder(interaction: Interaction, reminder: Alarm, when: When) -> None:
    reminders = interaction.client.app.reminders
    await reminders.admit(caller_of_interaction(interaction))
    reminder = await reminders.add(reminder, when)
    channel = interaction.client.get_channel(reminder.channel_id or 0)
    is_closed = isinstance(channel, discord.abc.GuildChannel | discord.Thread) and missing_to_post(channel)
    if reminder.channel_id and not is_closed:
        text = _("I will remind you in this channel: {time}", time=timing(reminder))
    else:
        text = _("I will remind you by DM: {time}", time=timing(reminder))
    cancel = button(_("Cancel reminder"), "remind.cancel", reminder.id)
    await Responder.of(interaction).replace(f"⏰ {text}\n>>> {reminder.text}", cancel)


async def _add_schedule(interaction: Interaction, schedule: Alarm, when: When) -> None:
    session = await open_session(interaction)
    await session.confirm()
    added = await interaction.client.app.schedules.add(schedule, when)

    def news() -> str:
        return _("Added the schedule {name}: {time}", name=name_of(added), time=timing(added))

    session.record(news)
    if added.is_digest:
        hint = _("The agent gets the channel's new messages. If there are none, it is not asked.")
    else:
        hint = _("The agent is asked every time. To sum up the channel, set `digest` instead.")
    await Responder.of(interaction).replace(f"{news()}\n-# {hint}")
