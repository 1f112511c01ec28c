"""A member's turns: asking, editing, retrying and continuing, one at a time in each channel."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any
from weakref import WeakValueDictionary

from parlour.app.service import Service
from parlour.conversations.languages import Languages
from parlour.conversations.turns import context
from parlour.conversations.turns.context import PastTurn, TurnContext
from parlour.conversations.turns.plan import Plan
from parlour.conversations.turns.turn import Show, Turn
from parlour.errors import NotFoundError, RefusedError
from parlour.i18n import _
from parlour.policy.caller import Caller, Question
from parlour.storage.members import Member

MAX_WAITING = 20  # of one member in one channel
MAX_PENDING = 400  # in the whole process: about twenty seconds of what Discord lets a bot send


class NeedsConfirmation(Exception):
    """Repeating the turn would run these tools again."""

    def __init__(self, tools: Sequence[str]) -> None:
        self.tools = tools


@dataclass
class _Lane:
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    waiting: list[tuple[Question, Show]] = field(default_factory=list)


class Asking:
    def __init__(self, service: Service, languages: Languages) -> None:
        self._service, self._database, self._languages = service, service.database, languages
        self._lanes: WeakValueDictionary[int, _Lane] = WeakValueDictionary()
        self._requests: set[asyncio.Task[Any]] = set()
        self._suspensions = 0

    async def ask(self, caller: Caller, question: Question, show: Show) -> None:
        """Messages that arrive while an answer streams are answered together, as a reply to the last."""
        lane, entry = self._lane(caller), (question, show)
        for turn in self._running(caller):
            turn.decide(approved=False)
        with self._taken(caller):
            if len(lane.waiting) >= MAX_WAITING:
                raise RefusedError(_("Too many of your messages are waiting. Let me catch up first."))
            lane.waiting.append(entry)
            async with lane.lock:
                if not any(waiting[1] is show for waiting in lane.waiting):
                    return
                batch = _take_batch(lane.waiting)
                async with self._surveyed(caller, [question for question, _show in batch]) as situation:
                    fresh = {q.event_id: (q, s) for q, s in batch if q.event_id not in situation.asked_before}
                    if fresh:
                        questions, shows = zip(*fresh.values(), strict=True)
                        plan = await Plan.next(self._service, caller, situation, questions[0])
                        await plan.answer(questions, shows[-1])

    async def ask_aside(self, caller: Caller, question: Question, show: Show, *, trying: str | None = None) -> None:
        """A turn that only its asker sees, in a conversation of its own. `trying` names the agent an admin tests."""
        with self._taken(caller):
            situation = await self._database.read(context.survey, caller)
            await (await Plan.aside(self._service, caller, situation, trying)).answer([question], show)

    async def edit(self, caller: Caller, question: Question, show: Show) -> None:
        """Answers the member's latest question anew. An edit to anything else changes nothing."""
        lane = self._lane(caller)
        for index, (waiting, its_show) in enumerate(lane.waiting):
            if waiting.event_id == question.event_id:
                lane.waiting[index] = (question, its_show)
                return

        async def edited() -> list[PastTurn]:
            # Behind the queued writes, one of which may record the last message of the answer that has just ended.
            query = self._database.write if lane.lock.locked() else self._database.read
            earlier = await query(context.latest_of_event, question.event_id or 0)
            return earlier if earlier and earlier[0].question.text != question.text else []

        earlier = await edited()
        if lane.waiting or self._service.thread_lock(caller.channel_id).waiting:  # a later question has been asked
            return
        if not (earlier or lane.lock.locked()):  # a question whose files are being read is not stored yet
            return
        if earlier and (running := self._service.turns.get(earlier[-1].question.id)):
            running.stop()
        async with lane.lock, self._surveyed(caller, [question]) as situation:
            if (earlier := await edited()) and situation.is_current(earlier[-1]):
                with self._taken(caller):
                    first = earlier[0]
                    plan = await Plan.within(self._service, caller, situation, first, first.question.parent_id)
                    plan.posts = [post_id for past in earlier for post_id in past.posts]
                    plan.guards_tools = any([await plan.effects(past) for past in earlier])
                    await self._revise(earlier, plan, question, show)

    async def retry(self, caller: Caller, question_id: int, show: Show, *, confirmed: bool = False) -> None:
        async with self._latest(caller, question_id) as (situation, past):
            plan = await Plan.within(self._service, caller, situation, past, question_id)
            if not confirmed and (tools := await plan.effects(past)):
                raise NeedsConfirmation(tools)
            plan.posts = past.posts
            await plan.answer([], show)

    async def carry_on(self, caller: Caller, question_id: int, show: Show) -> None:
        async with self._latest(caller, question_id) as (situation, past):
            plan = await Plan.within(self._service, caller, situation, past, past.conversation.head)
            await self._revise([past], plan, Question("", extras=(context.CARRY_ON,)), show)

    async def _revise(self, earlier: Sequence[PastTurn], plan: Plan, question: Question, show: Show) -> None:
        """A refusal leaves the earlier answer on the screen, so the conversation goes on from it."""
        try:
            await plan.answer([question], show)
        except RefusedError:
            await self._database.write(context.restore, earlier)
            raise

    async def own_turn(self, caller: Caller, question_id: int) -> PastTurn:
        past = await self._database.read(context.past_turn, question_id)
        if not past:
            raise NotFoundError(_("That conversation has been deleted."))
        if past.question.author != str(caller.id):
            raise RefusedError(_("Only the person who asked can do that."))
        return past

    def stop(self, caller: Caller, question_id: int) -> None:
        turn = self._service.turns.get(question_id)
        if not turn:
            raise NotFoundError(_("That answer has already ended."))
        if turn.caller.id != caller.id and not caller.is_moderator:
            raise RefusedError(_("Only the person who asked, or a moderator, can stop an answer."))
        turn.stop()

    def decide(self, caller: Caller, question_id: int, number: int, approved: bool) -> None:
        turn = self._service.turns.get(question_id)
        if turn and turn.caller.id != caller.id:
            raise RefusedError(_("Only the person who asked can do that."))
        if not (turn and turn.approval and turn.approval.number == number):
            raise NotFoundError(_("That request is no longer waiting."))
        turn.decide(approved)

    @asynccontextmanager
    async def suspended(self, user_id: int) -> AsyncIterator[None]:
        """While it lasts, nothing of the member's is being asked or answered, so nothing of theirs is written."""
        self._suspensions += 1
        try:
            for lane in self._lanes.values():
                lane.waiting.clear()
            unanswered = self._requests - {turn.request for turn in self._service.turns.values()}
            self._requests -= unanswered
            for request in unanswered:
                request.cancel()
            await self._service.stop_turns(user_id=user_id)
            yield
        finally:
            self._suspensions -= 1

    def _lane(self, caller: Caller) -> _Lane:
        return self._lanes.setdefault(caller.channel_id, _Lane())

    def _running(self, caller: Caller) -> list[Turn]:
        here = (caller.id, caller.channel_id)
        return [turn for turn in self._service.turns.values() if (turn.caller.id, turn.caller.channel_id) == here]

    @contextmanager
    def _taken(self, caller: Caller) -> Iterator[None]:
        service = self._service
        self._languages.speak_to(Member(caller.id))
        if service.is_closing:
            raise RefusedError(_("I am restarting. Please ask again in a minute."))
        if service.pending >= MAX_PENDING:
            raise RefusedError(
                _("I have more questions than I can answer right now. Please wait a minute and ask again.")
            )
        if self._suspensions:
            raise _dropped()
        service.access.count_message(caller.id)
        service.pending += 1
        request = asyncio.current_task()
        assert request
        self._requests.add(request)
        try:
            yield
        except asyncio.CancelledError:
            if request in self._requests or request.uncancel():  # by something other than `suspended`
                raise
            raise _dropped() from None
        finally:
            self._requests.discard(request)
            service.pending -= 1

    @asynccontextmanager
    async def _surveyed(self, caller: Caller, questions: Sequence[Question] = ()) -> AsyncIterator[TurnContext]:
        """How things stand, once it is this member's turn to speak."""
        async with AsyncExitStack() as stack:
            situation = await self._database.read(context.survey, caller, questions)
            if situation.place.is_shared:
                await stack.enter_async_context(self._service.thread_lock(caller.channel_id))
                situation = await self._database.read(context.survey, caller, questions)
            await self._service.adopt_file(caller.id)
            self._languages.speak_to(situation.member)
            yield situation

    @asynccontextmanager
    async def _latest(self, caller: Caller, question_id: int) -> AsyncIterator[tuple[TurnContext, PastTurn]]:
        await self.own_turn(caller, question_id)
        if any(not turn.is_over for turn in self._running(caller)):
            raise RefusedError(_("I am still answering you. Stop that answer first, or let it finish."))
        lane = self._lane(caller)
        with self._taken(caller):
            async with lane.lock, self._surveyed(caller) as situation:
                if not situation.is_current(past := await self.own_turn(caller, question_id)):
                    raise RefusedError(_("That works only on your latest answer. Reply to this one to branch from it."))
                yield situation, past


def _dropped() -> RefusedError:
    return RefusedError(_("I dropped that question, because you asked me to delete your data."))


def _take_batch(waiting: list[tuple[Question, Show]]) -> list[tuple[Question, Show]]:
    """A command is answered alone, since each needs a response of its own."""
    batch = list(takewhile(lambda entry: entry[0].event_id, waiting)) or waiting[:1]
    del waiting[: len(batch)]
    return batch
