"""Runs a schedule: one turn on the server's budget, which is posted if it has something to say."""

import textwrap
import time
from contextlib import ExitStack, aclosing
from dataclasses import replace

from parlour import i18n
from parlour.background import log_failure
from parlour.clock.delivery import BlockedError, Courier, TryLaterError
from parlour.clock.describing import lateness, timestamp
from parlour.clock.schedules import Schedules, Setting, name_of
from parlour.clock.ticker import Ticker
from parlour.clock.timetable import Series
from parlour.conversations.turns.events import Notice, Outcome
from parlour.conversations.turns.request import TurnRequest
from parlour.conversations.turns.runner import TurnRunner
from parlour.conversations.turns.running import RunningTurns
from parlour.errors import ParlourError, RefusedError, ToolError
from parlour.i18n import _
from parlour.messages import Message, Origin, paragraphs
from parlour.policy.billing import Billing
from parlour.policy.budgets import DAY_SECONDS, Payer
from parlour.policy.caller import Caller, Platform
from parlour.storage.clock.alarms import Alarm
from parlour.tools.context import MAX_HISTORY, CatchUp

NOTHING = "NOTHING_TO_POST"
SCHEDULED = (
    "This is a scheduled task from an admin. Your answer is posted in the channel as it is, and nobody can reply "
    f"to a question. If there is nothing worth posting, answer with only {NOTHING}. The task:"
)


class ScheduledPosts:
    """A post belongs to no conversation, and nothing of it is stored."""

    def __init__(
        self,
        ticker: Ticker,
        schedules: Schedules,
        runner: TurnRunner,
        running: RunningTurns,
        billing: Billing,
        platform: Platform,
    ) -> None:
        self._ticker = ticker
        self._schedules = schedules
        self._runner = runner
        self._running = running
        self._billing = billing
        self._platform = platform

    async def run(self, schedule: Alarm, courier: Courier) -> None:
        assert schedule.guild_id
        i18n.locale.set(courier.language(schedule.guild_id))
        with ExitStack() as stack:
            try:  # as a pending question, it is waited for by a reload and by a stop
                stack.enter_context(self._running.accept(schedule.user_id))
            except RefusedError:
                raise TryLaterError from None
            try:
                await self._run(schedule, courier)
            except BlockedError as error:
                await self._pause(schedule, error)

    async def _run(self, schedule: Alarm, courier: Courier) -> None:
        if schedule.is_running:  # a kill cut this run off
            await self._give_up(schedule)
            return
        setting = await self._schedules.check(schedule, courier)
        read_until = time.time()
        talk = await _talk_since(setting.author, _digest_start(schedule)) if schedule.is_digest else None
        try:
            if talk or not schedule.is_digest:
                await self._ask_and_post(schedule, setting, talk, courier)
        except ParlourError as error:
            log_failure(f"Schedule {schedule.id}", error)
            news = _("The schedule {name} was skipped this time. {reason}", name=name_of(schedule), reason=error)
            await self._tell(schedule, news)
            read_until = _digest_start(schedule)
        await self._advance(schedule, read_until)

    async def _ask_and_post(self, schedule: Alarm, setting: Setting, talk: CatchUp | None, courier: Courier) -> None:
        """The start is stored first, so that no kill can make it run twice."""
        if not await self._ticker.update(schedule, is_running=True):
            return
        notices = lateness(schedule)
        outcome = await self._ask(self._request(schedule, setting, talk), notices)
        has_news = outcome.files or outcome.text.strip(" \n.*`\"'") not in ("", NOTHING)
        if has_news and await self._ticker.update(schedule, is_running=True):  # unless it was deleted meanwhile
            await courier.post(schedule, setting.agent, outcome, notices)

    async def _give_up(self, schedule: Alarm) -> None:
        news = _(
            "The schedule {name} was interrupted. Its post for {time} may be missing or incomplete.",
            name=name_of(schedule),
            time=timestamp(schedule.due_at),
        )
        await self._tell(schedule, news)
        await self._advance(schedule, _digest_start(schedule))

    async def _advance(self, schedule: Alarm, read_until: float) -> None:
        await self._ticker.advance(schedule, is_running=False, read_until=read_until if schedule.is_digest else None)

    def _request(self, schedule: Alarm, setting: Setting, talk: CatchUp | None) -> TurnRequest:
        """Everyone in the channel reads the post, so it gets nothing of its author's own, such as their notes."""
        agent = setting.agent.model_copy(update={"memory": False})
        quote = textwrap.indent(talk.text, "> ") if talk else ""  # so that only members' links in it can be opened
        return TurnRequest(
            Origin.SCHEDULE,
            agent,
            [Message("user", schedule.text, context=paragraphs(quote, SCHEDULED))],
            posted_links=talk.links if talk else frozenset(),
            caller=replace(setting.author, is_admin=False),
            guards_tools=schedule.is_digest,  # anyone may have written orders into a digest's talk
            meter=self._billing.meter(Payer(guild_id=schedule.guild_id or 0, agent=agent.id)),
        )

    async def _ask(self, request: TurnRequest, notices: list[str]) -> Outcome:
        outcome = Outcome()
        async with aclosing(self._runner.run(request)) as events:
            async for event in events:
                if isinstance(event, Notice):
                    notices.append(event.text)
                elif isinstance(event, Outcome):
                    outcome = event
        return outcome

    async def _pause(self, schedule: Alarm, error: BlockedError) -> None:
        if await self._ticker.pause(schedule, error.obstacle):
            news = _("The schedule {name} is paused. {reason}", name=name_of(schedule), reason=error)
            await self._tell(schedule, f"{news} " + _("`/schedule list` can resume it."))

    async def _tell(self, schedule: Alarm, news: str) -> None:
        await self._platform.tell_admins(schedule.guild_id or 0, lambda: news)


async def _talk_since(author: Caller, since: float) -> CatchUp | None:
    """None if nobody but the bot has said anything."""
    assert author.channel
    try:
        talk = await author.channel.catch_up(MAX_HISTORY, (time.time() - since) / 3600, None)
    except ToolError:
        raise TryLaterError from None
    return talk if talk.has_others else None


def _digest_start(schedule: Alarm) -> float:
    """The first digest covers as long a time as lies between two."""
    if schedule.read_until:
        return schedule.read_until
    if not schedule.series:
        return schedule.due_at - DAY_SECONDS
    return 2 * schedule.due_at - Series.from_json(schedule.series).following(schedule.due_at, schedule.due_at)
