"""Going back to the latest turn: editing its question, Retry, Continue and asking another agent."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace

from parlour.config import Agent
from parlour.continuation import CONTINUE
from parlour.conversations.question import Question
from parlour.conversations.turns.past import PastTurn, latest_of_event, past_turn, whole_answer
from parlour.conversations.turns.plan import Plan, TurnContext, is_trial, load_context, plan_within
from parlour.conversations.turns.queue import TurnQueue
from parlour.conversations.turns.running import RunningTurns
from parlour.conversations.turns.turn import OpenScreen
from parlour.errors import NotFoundError, RefusedError
from parlour.i18n import _
from parlour.policy.access import Access
from parlour.policy.caller import Caller
from parlour.storage import Database
from parlour.storage.characters import guests
from parlour.storage.messages import Status, Stored
from parlour.tools import Toolbox


class NeedsConfirmation(Exception):
    """Repeating the turn would run these tools again."""

    def __init__(self, tools: Sequence[str], attempt: int) -> None:
        self.tools = tools
        self.attempt = attempt
        """What to pass as `confirmed`. It holds for one Retry only."""


class Revisions:
    """Each revision adds a branch. The earlier version stays in the record."""

    def __init__(
        self,
        database: Database,
        running: RunningTurns,
        queue: TurnQueue,
        access: Access,
        toolbox: Toolbox,
    ) -> None:
        self._database = database
        self._running = running
        self._queue = queue
        self._access = access
        self._toolbox = toolbox

    async def edit(self, caller: Caller, question: Question, open_screen: OpenScreen) -> None:
        """Answers the member's latest question again. An edit to anything else changes nothing."""
        if await self._queue.edit_waiting(question, open_screen):
            return
        lane = self._running.lanes.of_member(caller)

        async def edited() -> list[PastTurn]:
            # A write runs behind the queued ones, which may hold the end of an answer that has just finished.
            query = self._database.write if lane.is_busy else self._database.read
            earlier = await query(latest_of_event, question.event_id or 0)
            return earlier if earlier and _has_changed(earlier[0].question, question) else []

        earlier = await edited()
        if earlier and not (await self._database.read(load_context, caller)).is_current(earlier[-1]):
            return
        if lane.waiting or self._running.lanes.of_thread(caller.channel_id).queued:  # a later question has been asked
            return
        if not (earlier or lane.is_busy):  # a question whose files are being read is not stored yet
            return
        if earlier and (turn := self._running.get(earlier[-1].question.id)):
            turn.stop()
        async with lane.hold(), self._queue.context(caller, [question]) as context:
            if (earlier := await edited()) and context.is_current(earlier[-1]):
                with self._queue.accept(caller):
                    plan = await self._plan(caller, context, earlier[0], earlier[0].question.parent_id)
                    plan = plan.put_to(question.agent)
                    plan = replace(plan, replaces=earlier, guards_tools=bool(await self._effects(plan, earlier)))
                    await self._queue.answer(plan, [question], open_screen)

    async def retry(self, caller: Caller, question_id: int, open_screen: OpenScreen, *, confirmed: int = 0) -> None:
        """Replaces the whole answer, with whatever Continue added to it."""
        async with self._latest(caller, question_id) as (context, earlier):
            plan = await self._plan(caller, context, earlier[0], earlier[0].question.id)
            attempt = earlier[-1].end
            if confirmed != attempt and (tools := await self._effects(plan, earlier)):
                raise NeedsConfirmation(tools, attempt)
            await self._queue.answer(replace(plan, replaces=earlier), [], open_screen)

    async def other_agents(self, caller: Caller, question_id: int) -> list[Agent]:
        """Those that the asker may put this question to."""
        past = await self.own_turn(caller, question_id)
        context = await self._database.read(load_context, caller)
        if not context.is_current(past):
            raise _not_latest(past)
        plan = await self._plan(caller, context, past, past.question.id)
        await plan.admission.confirm()
        answered_by = past.attempts[-1].agent if past.attempts else plan.agent.id
        return [agent for agent in plan.admission.agents.values() if agent.id != answered_by]

    async def ask_another(self, caller: Caller, question_id: int, agent_id: str, open_screen: OpenScreen) -> None:
        """Like Retry, but a guest answers. It needs Confirm to repeat a tool with effects."""
        async with self._latest(caller, question_id) as (context, earlier):
            plan = await self._plan(caller, context, earlier[0], earlier[0].question.id)
            if agent_id not in plan.admission.agents:
                raise NotFoundError(_("That agent is no longer available to you here."))
            plan = plan.put_to(agent_id)
            plan = replace(plan, replaces=earlier, guards_tools=bool(await self._effects(plan, earlier)))
            await self._queue.answer(plan, [], open_screen)

    async def continue_answer(self, caller: Caller, question_id: int, open_screen: OpenScreen) -> None:
        async with self._latest(caller, question_id) as (context, earlier):
            plan = await self._plan(caller, context, earlier[0], earlier[-1].head)
            question = Question("", extras=(CONTINUE,))
            await self._queue.answer(replace(plan, continues=earlier), [question], open_screen)

    async def own_turn(self, caller: Caller, question_id: int) -> PastTurn:
        past = await self._database.read(past_turn, question_id)
        if not past:
            raise NotFoundError(_("That conversation has been deleted."))
        if past.question.author != str(caller.id):
            raise RefusedError(_("Only the person who asked can do that."))
        if past.question.status == Status.DELETED:
            raise RefusedError(_("That question has been deleted."))
        return past

    async def _plan(self, caller: Caller, context: TurnContext, past: PastTurn, parent_id: int | None) -> Plan:
        as_admin = caller.is_admin and is_trial(past.conversation)
        admission = await self._access.admit(caller, context.member, as_admin=as_admin)
        plan = plan_within(caller, context, admission, past.conversation, parent_id)
        return plan.put_to(await self._database.read(guests.get, past.question.id))

    async def _effects(self, plan: Plan, earlier: Sequence[PastTurn]) -> list[str]:
        """The tools that these turns ran, and that could do harm if run twice."""
        called = {name for past in earlier for name in past.called}
        if not called:
            return []
        tools = await self._toolbox.for_agent(plan.agent, plan.caller.channel)
        return [tool.name for tool in tools if tool.name in called and not tool.repeatable]

    @asynccontextmanager
    async def _latest(self, caller: Caller, question_id: int) -> AsyncIterator[tuple[TurnContext, list[PastTurn]]]:
        pressed_on = await self.own_turn(caller, question_id)
        lane = self._running.lanes.of_member(caller)
        # An answer in a conversation that the member has left holds no lane, and blocks nothing.
        answering_in = {turn.opening.conversation.id for turn in self._running.of(caller)}
        if pressed_on.conversation.id in answering_in or (answering_in and lane.is_busy):
            raise RefusedError(_("I am still answering you. Stop that answer first, or let it finish."))
        with self._queue.accept(caller):
            async with lane.hold(), self._queue.context(caller) as context:
                past = await self.own_turn(caller, question_id)
                if past.end != pressed_on.end:
                    raise RefusedError(_("That was pressed twice, so I did it once."))
                if not context.is_current(past):
                    raise _not_latest(past)
                yield context, await self._database.read(whole_answer, past.head)


def _has_changed(stored: Stored, edited: Question) -> bool:
    """An edit can take a file away, but never add one."""
    return stored.text != edited.text or stored.upload_count > len(edited.uploads)


def _not_latest(past: PastTurn) -> RefusedError:
    if past.conversation.is_shared:  # which has no branches
        return RefusedError(_("In a shared thread, that works only on the latest answer. Ask again instead."))
    return RefusedError(_("That works only on your latest answer. Reply to this one to branch from it."))
