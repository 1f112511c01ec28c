"""/remind."""

import discord
from discord import app_commands

from parlour.clock.describing import timing
from parlour.clock.drafts import Draft
from parlour.clock.limits import REMINDERS
from parlour.clock.reminders import new_reminder
from parlour.clock.times import MAX_TYPED_CHARACTERS
from parlour.discord.answers.render import buttons_of
from parlour.discord.answers.undoing import receipt_lines, show_undone
from parlour.discord.cogs.admin import inputs
from parlour.discord.cogs.admin.panels import Panel, page_of
from parlour.discord.cogs.clock.questions import settle
from parlour.discord.delivery import DiscordCourier
from parlour.discord.markdown import clip
from parlour.discord.ui.actions import Cog, Interaction, action, chosen, custom_id, menu, option, submitted
from parlour.discord.ui.responder import Responder, plain
from parlour.i18n import N_, _
from parlour.storage.clock.alarms import Alarm

PAGE_SIZE = 10

TypedTime = app_commands.Range[str, 1, MAX_TYPED_CHARACTERS]
ReminderText = app_commands.Range[str, 1, REMINDERS.characters]


class Remind(Cog):
    """Sets, lists and cancels reminders, and starts their delivery."""

    async def cog_load(self) -> None:
        await super().cog_load()
        self.app.tasks.start(self._deliver())

    async def _deliver(self) -> None:
        await self.bot.wait_until_ready()
        courier = DiscordCourier(self.bot)
        await self.app.reminder_ticker.run(
            self.bot.shard_count or 1, lambda reminder: self.app.reminders.deliver(reminder, courier)
        )

    @app_commands.command(description=N_("Set a reminder, or list and cancel yours"))
    @app_commands.describe(
        when=N_("Such as: in 20 minutes, tomorrow 9am, every Monday 18:00"), what=N_("What to remind you of")
    )
    async def remind(
        self, interaction: Interaction, when: TypedTime | None = None, what: ReminderText | None = None
    ) -> None:
        if when:
            await self._set(interaction, when, what or _("This is your reminder."))
        elif what:
            await self._ask_when(interaction, what)
        else:
            await self.show(interaction, 0)

    async def _ask_when(self, interaction: Interaction, what: str) -> None:
        when_field = inputs.text_input("when", "", MAX_TYPED_CHARACTERS, required=True)
        what_field = inputs.text_input("what", what, REMINDERS.characters, required=True)
        await Responder.of(interaction).ask(
            _("Set a reminder"),
            "remind.form",
            inputs.labelled(_("When"), when_field, _("Such as: in 20 minutes, tomorrow 9am, every Monday 18:00")),
            inputs.labelled(_("What to remind you of"), what_field),
        )

    @action("remind.form")
    async def take_form(self, interaction: Interaction) -> None:
        answers = submitted(interaction)
        await self._set(interaction, answers["when"], answers["what"])

    async def _set(self, interaction: Interaction, when: str, what: str) -> None:
        caller, _responder = self.open(interaction)
        self.app.access.count_message(caller.id)
        await self.app.reminders.admit(caller)
        await settle(interaction, Draft(new_reminder(caller, what), when))

    @action("remind.list")
    async def show(self, interaction: Interaction, number: int) -> None:
        await (await self._panel(interaction, number)).show(interaction)

    @action("remind.pick")
    async def cancel_picked(self, interaction: Interaction, number: int) -> None:
        await self.app.reminders.delete(interaction.user.id, int(chosen(interaction)[0]))
        await (await self._panel(interaction, number)).show(interaction, _("The reminder is cancelled."))

    @action("remind.cancel")
    async def cancel(self, interaction: Interaction, reminder_id: int) -> None:
        """The button under a confirmation, an answer or a repeating reminder."""
        await self.app.reminders.delete(interaction.user.id, reminder_id)
        responder = Responder.of(interaction)
        pressed = custom_id("remind.cancel", reminder_id)
        if _is_confirmation(interaction.message):
            await responder.replace(_("The reminder is cancelled."))
        elif (line_number := _receipt_line(interaction.message, pressed)) is not None:
            await show_undone(interaction, pressed, line_number, _("The reminder is cancelled."))
        else:
            await responder.say(_("The reminder is cancelled."))

    async def _panel(self, interaction: Interaction, number: int) -> Panel:
        page = page_of(await self.app.reminders.of_member(interaction.user.id), number, PAGE_SIZE)
        numbered = list(enumerate(page.items, page.number * PAGE_SIZE + 1))
        lines = [f"**{position}.** {_entry(reminder)}" for position, reminder in numbered]
        empty = _("You have none. Try `/remind when:in 20 minutes what:tea`.")
        panel = Panel(_("Your reminders"), *(lines or [empty]))
        options = [option(f"{position}. {reminder.text}", reminder.id) for position, reminder in numbered]
        panel.row(menu(_("Cancel a reminder"), options, "remind.pick", page.number))
        panel.row(*panel.paging(page, "remind.list"))
        return panel


def _is_confirmation(message: discord.Message | None) -> bool:
    return bool(message and message.flags.ephemeral and message.content.startswith("⏰"))


def _receipt_line(answer: discord.Message | None, pressed: str) -> int | None:
    """The number of the line that belongs to this button. Receipts and their buttons are in the same order."""
    if not answer:
        return None
    numbers = [number for number, line in receipt_lines(answer).items() if line.startswith("⏰")]
    buttons = [item.custom_id for item in buttons_of(answer) if str(item.custom_id).startswith("remind.cancel:")]
    return dict(zip(reversed(buttons), reversed(numbers), strict=False)).get(pressed)


def _entry(reminder: Alarm) -> str:
    where = f"<#{reminder.channel_id}>" if reminder.channel_id else _("by DM")
    if reminder.paused_for:
        where = "⚠️ " + _("I could not deliver this one, and have stopped trying.")
    return f"{plain(clip(reminder.text, 80))}\n{timing(reminder)} · {where}"
