"""The questions and turns that this process is working on, and their order. They outlast a reload of the config."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import AsyncIterator, Collection, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any
from weakref import WeakValueDictionary

from parlour.conversations.question import Question
from parlour.conversations.turns.events import STOPPED
from parlour.conversations.turns.opening import dropped
from parlour.conversations.turns.turn import OpenScreen, Turn
from parlour.errors import BusyError, NotFoundError, RefusedError
from parlour.i18n import _
from parlour.messages import Origin
from parlour.policy.caller import Caller

MAX_PENDING = 400  # about twenty seconds of what Discord lets a bot send
SHARES_COMMITS_FROM = 16  # pending questions

log = logging.getLogger(__name__)


@dataclass(eq=False)
class Waiting:
    """A question that has been accepted, and is not yet part of a conversation."""

    question: Question
    open_screen: OpenScreen
    row_id: "asyncio.Task[int | None] | None" = None
    """Where it is stored in the meantime, if it may have to wait long."""
    left_in: int | None = None
    """The conversation that it was sent to, if the member has gone to another since."""
    is_deleted: bool = False
    is_taken: bool = False
    """Whether its batch is being prepared, which needs its stored row."""
    is_read: bool = False
    """Whether it is too late to change its wording. A batch that is taken may still wait for a shared thread."""
    has_left: asyncio.Event = field(default_factory=asyncio.Event)
    """Set when its turn begins, or when it is clear that there will be none."""


async def row_ids_of(entries: Sequence[Waiting]) -> list[int]:
    """Waits for those that are being stored."""
    row_ids = [await asyncio.shield(entry.row_id) for entry in entries if entry.row_id]
    return [row_id for row_id in row_ids if row_id]


class Lane:
    """Lets one turn through at a time."""

    def __init__(self) -> None:
        self.waiting: list[Waiting] = []
        self.queued = 0
        """How many turns wait to be let through."""
        self._lock = asyncio.Lock()

    @property
    def is_busy(self) -> bool:
        return self._lock.locked()

    @asynccontextmanager
    async def hold(self) -> AsyncIterator[None]:
        self.queued += 1
        try:
            await self._lock.acquire()
        finally:
            self.queued -= 1
        try:
            yield
        finally:
            self._lock.release()

    def take_batch(self) -> list[Waiting]:
        """Messages are answered together. A command is answered alone, since each needs a response of its own."""
        messages = takewhile(lambda waiting: waiting.question.origin is Origin.MESSAGE, self.waiting)
        batch = list(messages) or self.waiting[:1]
        del self.waiting[: len(batch)]
        for entry in batch:
            entry.is_taken = True
        return batch


class Lanes:
    """A member has a lane in each channel, and a shared thread has one for everyone. It exists only while in use."""

    def __init__(self) -> None:
        self._lanes: WeakValueDictionary[tuple[int | None, int], Lane] = WeakValueDictionary()
        self._left: WeakValueDictionary[int, Lane] = WeakValueDictionary()  # by the conversation that each stayed with
        self.by_event: WeakValueDictionary[int, Waiting] = WeakValueDictionary()

    def of_member(self, caller: Caller) -> Lane:
        return self._lane(caller.id, caller.channel_id)

    def of_thread(self, thread_id: int) -> Lane:
        return self._lane(None, thread_id)

    def _lane(self, user_id: int | None, channel_id: int) -> Lane:
        lane = self._lanes.get((user_id, channel_id))
        if not lane:
            lane = self._lanes[user_id, channel_id] = Lane()
        return lane

    def leave(self, caller: Caller, conversation_id: int) -> list[Waiting]:
        """Returns what waits in the member's lane, which stays with that conversation. They get a new lane."""
        lane = self._left[conversation_id] = self.of_member(caller)
        for entry in lane.waiting:
            entry.left_in = conversation_id
        del self._lanes[caller.id, caller.channel_id]
        return list(lane.waiting)

    def come_back(self, caller: Caller, conversation_id: int) -> list[Waiting]:
        """Returns what stayed with that conversation. The member's next question goes behind it."""
        lane = self._left.pop(conversation_id, None)
        if not lane:
            return []
        for entry in lane.waiting:
            entry.left_in = None
        self._lanes[caller.id, caller.channel_id] = lane
        return list(lane.waiting)

    def clear(self, user_id: int) -> None:
        for (owner_id, _channel_id), lane in self._lanes.items():
            if owner_id == user_id:
                for entry in lane.waiting:
                    entry.has_left.set()
                lane.waiting.clear()

    def __len__(self) -> int:
        return len(self._lanes)


@dataclass(frozen=True, slots=True)
class _Reservation:
    """The conversations that a question may join, from when it is planned until its turn has begun."""

    conversation_ids: Collection[int]
    has_ended: asyncio.Event = field(default_factory=asyncio.Event)


class RunningTurns:
    """Counts them, limits them, and finds one to stop or approve."""

    def __init__(self) -> None:
        self.lanes = Lanes()
        self.is_closing = False
        self.outcomes = Counter(dict.fromkeys(("answered", "stopped", "refused", "failed"), 0))
        self.seconds = 0.0
        """How long the turns in `outcomes` took."""
        self._turns: dict[int, Turn] = {}
        self._askers: dict[asyncio.Task[Any], int] = {}  # the member whose question each task handles
        self._answering: set[asyncio.Task[Any]] = set()
        self._dropped: set[asyncio.Task[Any]] = set()
        self._suspended: list[int] = []
        self._pauses: dict[asyncio.Event, int] = {}  # the conversation that each holds up, until it is set
        self._reservations: dict[asyncio.Task[Any], _Reservation] = {}
        self._one_left = asyncio.Event()

    @property
    def pending(self) -> int:
        """Questions that have been accepted and not yet answered."""
        return len(self._askers)

    def is_crowded(self) -> bool:
        """Whether other turns will soon write to the database."""
        return self.pending >= SHARES_COMMITS_FROM

    def get(self, question_id: int) -> Turn | None:
        return self._turns.get(question_id)

    def of(self, caller: Caller) -> list[Turn]:
        """The caller's turns in this channel that are still being answered."""
        turns = self.unfinished(user_id=caller.id)
        return [turn for turn in turns if turn.caller.channel_id == caller.channel_id]

    def unfinished(self, *, user_id: int | None = None, conversation_id: int | None = None) -> list[Turn]:
        return [
            turn
            for turn in self._turns.values()
            if user_id in (None, turn.caller.id)
            and conversation_id in (None, turn.opening.conversation.id)
            and not turn.ended
        ]

    @contextmanager
    def accept(self, user_id: int) -> Iterator[None]:
        """Counts the current task as a pending question, or refuses it."""
        if self.is_closing:
            raise BusyError(_("I am restarting. Please ask again in a minute."))
        if self.pending >= MAX_PENDING:
            raise BusyError(_("I have more questions than I can answer right now. Please wait a minute and ask again."))
        if user_id in self._suspended:
            raise dropped()
        task = _current_task()
        self._askers[task] = user_id
        try:
            yield
        except asyncio.CancelledError:
            if task in self._dropped and not task.uncancel():
                raise dropped() from None
            raise
        finally:
            del self._askers[task]
            self._dropped.discard(task)
            self._one_left.set()

    @contextmanager
    def reserved(self, conversation_ids: Collection[int]) -> Iterator[None]:
        """Holds back questions that come to these conversations by another lane, until this one's turn has begun."""
        task = _current_task()
        self._reservations[task] = _Reservation(conversation_ids)
        try:
            yield
        finally:
            self._end_reservation(task)

    def _end_reservation(self, task: "asyncio.Task[Any]") -> None:
        if reservation := self._reservations.pop(task, None):
            reservation.has_ended.set()

    @contextmanager
    def register(self, turn: Turn) -> Iterator[None]:
        task = _current_task()
        self._end_reservation(task)
        began_at = time.monotonic()
        self._turns[turn.id] = turn
        self._answering.add(task)
        try:
            yield
        finally:
            if self._turns.get(turn.id) is turn:
                del self._turns[turn.id]
            self._answering.discard(task)
            self._count(turn, time.monotonic() - began_at)

    def press_stop(self, caller: Caller, question_id: int) -> None:
        turn = self.get(question_id)
        if not turn:
            raise NotFoundError(_("That answer has already ended."))
        if turn.caller.id != caller.id and not caller.is_moderator:
            raise RefusedError(_("Only the person who asked, or a moderator, can stop an answer."))
        turn.stop()

    def decide(self, caller: Caller, question_id: int, approval: int, approved: bool) -> None:
        turn = self.get(question_id)
        if turn and turn.caller.id != caller.id:
            raise RefusedError(_("Only the person who asked can do that."))
        if not (turn and turn.is_waiting_for(approval)):
            raise NotFoundError(_("That request is no longer waiting."))
        turn.decide(approved)

    async def stop(self, *, user_id: int | None = None, conversation_id: int | None = None) -> None:
        """Stops a member's turns, a conversation's, or all, and waits until they are stored."""
        turns = self.unfinished(user_id=user_id, conversation_id=conversation_id)
        for turn in turns:
            turn.stop()
        for turn in turns:
            await turn.until_stored()

    @asynccontextmanager
    async def paused(self, conversation_id: int) -> AsyncIterator[None]:
        """Stops a conversation's turn, and holds back the questions behind it while the conversation is changed."""
        has_ended = asyncio.Event()
        self._pauses[has_ended] = conversation_id
        try:
            await self.stop(conversation_id=conversation_id)
            yield
        finally:
            del self._pauses[has_ended]
            has_ended.set()

    def busy_conversations(self) -> set[int]:
        """Those that a turn or a pause may change at any moment."""
        return {*(turn.opening.conversation.id for turn in self.unfinished()), *self._pauses.values()}

    async def wait_if_busy(self, conversation_id: int) -> bool:
        """Waits for one turn, pause or reservation of the conversation to end. False if it had none."""
        if turns := self.unfinished(conversation_id=conversation_id):
            await turns[0].until_stored()
            return True
        for has_ended, paused_id in self._pauses.items():
            if paused_id == conversation_id:
                return await has_ended.wait()
        for reservation in self._reservations.values():
            if conversation_id in reservation.conversation_ids:
                return await reservation.has_ended.wait()
        return False

    @asynccontextmanager
    async def suspended(self, user_id: int) -> AsyncIterator[None]:
        """While it lasts, nothing of the member's is asked or answered, so nothing of theirs is written."""
        self._suspended.append(user_id)
        try:
            self.lanes.clear(user_id)
            for task, asker_id in self._askers.items():
                if asker_id == user_id and task not in self._answering | self._dropped:
                    self._dropped.add(task)
                    task.cancel()
            await self.stop(user_id=user_id)
            yield
        finally:
            self._suspended.remove(user_id)

    async def until_answered(self, seconds: float | None = None) -> None:
        """Waits for the questions that are pending now."""
        tasks = set(self._askers)
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not tasks.isdisjoint(self._askers):
                    self._one_left.clear()
                    await self._one_left.wait()

    def _count(self, turn: Turn, seconds: float) -> None:
        result = _result(turn)
        self.outcomes[result] += 1
        self.seconds += seconds
        log.info("Turn %s in channel %s: %s after %.1f s.", turn.id, turn.caller.channel_id, result, seconds)


def _result(turn: Turn) -> str:
    if not turn.ended:
        return "stopped"
    outcome = turn.ended.outcome
    if outcome.error:
        return "refused" if isinstance(outcome.error, RefusedError) else "failed"
    return "stopped" if outcome.finish == STOPPED else "answered"


def _current_task() -> "asyncio.Task[Any]":
    task = asyncio.current_task()
    assert task
    return task
