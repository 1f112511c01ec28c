"""The questions and turns that this process is working on. They outlast a reload of the config."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any

from parlour.conversations.turns.events import STOPPED
from parlour.conversations.turns.lanes import Lanes
from parlour.conversations.turns.opening import dropped
from parlour.conversations.turns.turn import Turn
from parlour.errors import BusyError, NotFoundError, RefusedError
from parlour.i18n import _
from parlour.policy.caller import Caller

MAX_PENDING = 400  # about twenty seconds of what Discord lets a bot send
CROWD = 16

log = logging.getLogger(__name__)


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
        self._one_left = asyncio.Event()

    @property
    def pending(self) -> int:
        """Questions that have been accepted and not yet answered."""
        return len(self._askers)

    @property
    def is_crowded(self) -> bool:
        """Whether other turns will soon write to the database."""
        return self.pending >= CROWD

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
    def register(self, turn: Turn) -> Iterator[None]:
        task = _current_task()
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
