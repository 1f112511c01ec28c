"""Carries out a plan: stores the question, runs the turn on the member's budget, and closes it."""

from collections.abc import Sequence

from parlour.background import Tasks
from parlour.conversations.question import Question
from parlour.conversations.turns.context import restore
from parlour.conversations.turns.opening import Opener
from parlour.conversations.turns.plan import Plan
from parlour.conversations.turns.runner import TurnRunner
from parlour.conversations.turns.running import RunningTurns
from parlour.conversations.turns.turn import OpenScreen, Turn
from parlour.errors import RefusedError
from parlour.policy.budgets import Budgets, Payer
from parlour.storage import Database, turns
from parlour.storage.user_files.mirror import UserFiles


class Answerer:
    """Answers members' questions, once it is known where they belong."""

    def __init__(
        self,
        database: Database,
        tasks: Tasks,
        running: RunningTurns,
        budgets: Budgets,
        opener: Opener,
        runner: TurnRunner,
        user_files: UserFiles,
    ) -> None:
        self._database = database
        self._tasks = tasks
        self._running = running
        self._budgets = budgets
        self._opener = opener
        self._runner = runner
        self._user_files = user_files

    async def answer(
        self, plan: Plan, questions: Sequence[Question], open_screen: OpenScreen, waiting_ids: Sequence[int] = ()
    ) -> None:
        """Returns when the answer is shown. If there is none to show, it raises the reason."""
        caller = plan.caller
        meter = self._budgets.meter(Payer.of(caller.id, plan.admission, plan.agent.id, caller.name))
        opening = await self._opener.open(plan, questions, meter, waiting_ids)
        turn = Turn(opening, plan.admission, open_screen(opening))
        # A turn that is cancelled stays open, so that the next start shows what this one could not.
        try:
            with self._running.register(turn):
                ended = await turn.run(self._runner, self._database, meter)
        except Exception as error:
            await self._close(turn, keeps_earlier=isinstance(error, RefusedError))
            raise
        await self._close(turn, keeps_earlier=ended.is_withheld)
        if ended.is_withheld and ended.outcome.error:
            raise ended.outcome.error

    async def _close(self, turn: Turn, keeps_earlier: bool) -> None:
        """An earlier answer that is still on the screen is the one that the conversation goes on from."""
        self._tasks.watch(self._database.write_patiently(turns.close, turn.id))
        if keeps_earlier and (earlier := turn.opening.replaces or turn.opening.continues):
            await self._database.write(restore, earlier)
        self._user_files.changed(str(turn.caller.id))
