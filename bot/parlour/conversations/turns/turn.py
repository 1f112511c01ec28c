"""A member's turn while it runs: it can be stopped, it waits for their approvals, and a screen listens to it."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing, suppress
from typing import Protocol

from parlour.background import log_failure
from parlour.conversations.turns.events import ApprovalEnded, ApprovalNeeded, Ended, Notice, Outcome, ScreenEvent
from parlour.conversations.turns.opening import Opening
from parlour.conversations.turns.record import StepRecorder, is_rejected, is_withheld
from parlour.conversations.turns.request import TurnRequest
from parlour.conversations.turns.runner import TurnRunner
from parlour.errors import RefusedError
from parlour.i18n import _
from parlour.messages import ToolCall
from parlour.policy.access import Admission
from parlour.providers import Demand
from parlour.storage import Database
from parlour.tools import Tool
from parlour.usage import Meter

APPROVAL_SECONDS = 120


class Screen(Protocol):
    """Where a turn is shown."""

    demand: Demand

    async def ready(self) -> None:
        """Returns when an answer could be shown. The model is not called before."""

    def receive(self, event: ScreenEvent) -> None: ...

    async def show(self) -> None:
        """Shows the events that it receives, and returns when it has shown the end."""


OpenScreen = Callable[[Opening], Screen]


class Turn:
    """One answer in the making."""

    def __init__(self, opening: Opening, admission: Admission, screen: Screen) -> None:
        self.id = opening.question_id
        self.opening = opening
        self.caller = opening.caller
        self.ended: Ended | None = None
        self._admission = admission
        self._screen = screen
        self._answering: asyncio.Task[object] | None = None
        self._is_stopped = False
        self._deleted_ids: set[int] = set()
        self._approvals = 0
        self._decision: asyncio.Future[bool] | None = None
        self._stored = asyncio.Event()

    async def run(self, runner: TurnRunner, database: Database, meter: Meter) -> Ended:
        """Returns once the answer is stored and shown."""
        opening = self.opening
        request = TurnRequest(
            opening.origin,
            opening.agent,
            opening.history,
            tokens_before=opening.history[0].position if opening.history else 0,
            conversation=opening.conversation,
            user_id=str(self.caller.id),
            caller=self.caller,
            approve=self._approve,
            guards_tools=opening.guards_tools,
            replaces_answer=bool(opening.replaces),
            meter=meter,
            recorder=StepRecorder(database, opening, self._admission.confirm),
            demand=self._screen.demand,
        )
        answering = asyncio.create_task(self._answer(runner, request))
        try:
            await self._admission.confirm()
            await self._screen.show()
        except asyncio.CancelledError:
            self.stop()
            raise
        except Exception:
            self.stop()
            await answering
            raise
        return await answering

    def stop(self) -> None:
        self._is_stopped = True
        if self._answering:
            self._answering.cancel()

    def withdraw(self, event_id: int) -> bool:
        """Takes back a deleted Discord message, and stops if no question is left. False if it asked none."""
        opening = self.opening
        if any(past.question.event_id == event_id for past in opening.continues):
            deleted_ids = set(opening.question_ids)
        else:
            asked = {message.id for message in opening.history if message.event_id == event_id}
            deleted_ids = asked.intersection(opening.question_ids)
        self._deleted_ids |= deleted_ids
        if deleted_ids and self._is_withdrawn:
            self.stop()
        return bool(deleted_ids)

    @property
    def _is_withdrawn(self) -> bool:
        return self._deleted_ids.issuperset(self.opening.question_ids)

    def is_waiting_for(self, approval: int) -> bool:
        return approval == self._approvals and self._decision is not None and not self._decision.done()

    def decide(self, approved: bool) -> None:
        if self._decision and not self._decision.done():
            self._decision.set_result(approved)

    async def until_stored(self) -> None:
        await self._stored.wait()

    async def _answer(self, runner: TurnRunner, request: TurnRequest) -> Ended:
        self._answering = asyncio.current_task()
        outcome = Outcome()
        if not self._is_stopped:
            with suppress(asyncio.CancelledError):
                await self._screen.ready()
        if self._is_stopped:
            self.stop()  # again, now for the runner, which records that it was stopped
        try:
            async with aclosing(runner.run(request)) as events:
                async for event in events:
                    if isinstance(event, Outcome):
                        outcome = event
                    else:
                        self._screen.receive(event)
        except (asyncio.CancelledError, RefusedError):
            pass  # the outcome says so
        except Exception as error:
            log_failure(f"Turn {self.id}", error)
        return self._end(outcome)

    def _end(self, outcome: Outcome) -> Ended:
        self._answering = None
        if len(self.opening.question_ids) > 1 and _lacked_questions(outcome, self.opening):
            notice = _("This agent had no room for all of your messages, so the first were cut or left out.")
            self._screen.receive(Notice(notice))
        # The buttons of an answer have moved to its Continue, so they stay even if the provider rejects that.
        is_hopeless = is_rejected(outcome) and not self.opening.continues
        self.ended = Ended(
            outcome,
            is_withheld=is_withheld(outcome, self.opening) or (self._is_withdrawn and not outcome.has_begun),
            can_retry=not (is_hopeless or self.id in self._deleted_ids),
        )
        self._stored.set()
        self._screen.receive(self.ended)
        return self.ended

    async def _approve(self, tool: Tool, call: ToolCall) -> bool:
        await self._admission.confirm()
        if not tool.approval:
            return True
        self._approvals += 1
        self._decision = asyncio.get_running_loop().create_future()
        self._screen.receive(ApprovalNeeded(self._approvals, call))
        try:
            return await asyncio.wait_for(self._decision, APPROVAL_SECONDS)
        except TimeoutError:
            return False
        finally:
            self._screen.receive(ApprovalEnded())


def _lacked_questions(outcome: Outcome, opening: Opening) -> bool:
    """Of messages that are answered together, the window is sure to hold only the last."""
    if not outcome.sent:
        return False
    count = len(opening.question_ids)
    asked = [message.text for message in opening.history[-count:]]
    sent = [message.text for message in outcome.sent.prompt.messages[-count:]]
    return len(sent) < count or sent != asked
