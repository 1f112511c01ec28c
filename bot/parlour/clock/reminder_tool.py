"""Lets an agent that lists the tool `set_reminder` set one for the member who asks."""

import asyncio
from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

from parlour.clock.describing import timing
from parlour.clock.drafts import Drafts
from parlour.clock.reminders import Reminders, new_reminder
from parlour.clock.times import NeedsTimeZoneError
from parlour.clock.timetable import When
from parlour.conversations.turns.heading import written_time
from parlour.conversations.turns.request import Feature, TurnRequest
from parlour.errors import InputError, RefusedError, ToolError
from parlour.i18n import _, in_english
from parlour.messages import Origin
from parlour.policy.caller import Caller
from parlour.storage.clock.alarms import Alarm
from parlour.storage.messages import Stored
from parlour.tools import ToolContext, shipped
from parlour.tools.context import Receipt, Undo

MAX_PER_TURN = 5
NOT_SET = "No reminder was set."
ASK_FOR_ZONE = (
    "The member's time zone is unknown. Do not guess it. Ask them to set it with `/memory timezone`, or to tell you. "
    'If they tell you, end `when` with its name, as in "tomorrow 9am Europe/Berlin".'
)


class ReminderTool(Feature):
    """Serves members' own turns on Discord."""

    def __init__(self, reminders: Reminders, drafts: Drafts) -> None:
        self._reminders = reminders
        self._drafts = drafts

    async def prepare(self, request: TurnRequest, ctx: ToolContext) -> None:
        if not request.caller or request.origin is Origin.SCHEDULE:
            return
        setter = _Setter(self._reminders, self._drafts, request, request.caller, ctx)
        if request.replaces_answer:
            await setter.show_earlier()
        if shipped.set_reminder.name in request.agent.tools:
            ctx.set_reminder = setter.set


class _Setter:
    """Sets the reminders of one turn."""

    def __init__(
        self, reminders: Reminders, drafts: Drafts, request: TurnRequest, caller: Caller, ctx: ToolContext
    ) -> None:
        self._reminders = reminders
        self._drafts = drafts
        self._request = request
        self._caller = caller
        self._ctx = ctx
        self._results: dict[tuple[str, str], str] = {}
        self._lock = asyncio.Lock()
        self._earlier_receipts: list[Receipt] = []

    async def show_earlier(self) -> None:
        """What the replaced answer set still comes, so the new answer shows it too."""
        if question_id := _question_id(self._request):
            earlier = await self._reminders.of_question(self._caller.id, question_id)
            self._earlier_receipts = [reminder_receipt(reminder) for reminder in earlier]
            self._ctx.receipts.extend(self._earlier_receipts)

    async def set(self, typed: str, text: str) -> str:
        """A call that the model repeats sets nothing more."""
        async with self._lock:
            if (typed, text) not in self._results:
                try:
                    self._results[typed, text] = await self._set(typed, text)
                except NeedsTimeZoneError:
                    raise ToolError(f"{NOT_SET} {ASK_FOR_ZONE}") from None
                except (InputError, RefusedError) as error:
                    raise ToolError(f"{NOT_SET} {in_english(error)}") from None
            return self._results[typed, text]

    async def _set(self, typed: str, text: str) -> str:
        if len(self._results) >= MAX_PER_TURN:
            raise ToolError(f"{NOT_SET} One answer can set at most {MAX_PER_TURN}.")
        caller = self._caller
        await self._reminders.admit(caller)
        reminder = new_reminder(caller, text, is_private=self._request.is_private)
        readings = await self._drafts.read_time(caller.id, typed)
        written = [_written(option, readings.zone) for option in readings.options]
        if len(written) > 1:
            raise ToolError(f"{NOT_SET} That could mean {' or '.join(written)}. Ask the member which they mean.")
        question_id = _question_id(self._request)
        if question_id and not self._results:  # an answer that replaces another also replaces its reminders
            await self._reminders.delete_of_question(caller.id, question_id)
            while self._earlier_receipts:
                self._ctx.receipts.remove(self._earlier_receipts.pop())
        reminder = await self._reminders.add(replace(reminder, question_id=question_id), readings.options[0])
        self._ctx.receipts.append(reminder_receipt(reminder))
        where = "in this channel" if reminder.channel_id else "by DM"
        return f"The reminder is set. It comes {where}, next on {written[0]}."


def reminder_receipt(reminder: Alarm) -> Receipt:
    undo = Undo(_("Cancel reminder"), ("remind.cancel", reminder.id))
    return Receipt("⏰ " + _("Reminder set for {time}", time=timing(reminder)), undo)


def _question_id(request: TurnRequest) -> int | None:
    """A question that is edited is stored again, but stays the same Discord message."""
    question = request.history[-1]
    if isinstance(question, Stored):
        return question.asked_by
    return None


def _written(when: When, zone: str) -> str:
    return written_time(datetime.fromtimestamp(when.at, ZoneInfo(zone)))
