"""Takes members' questions, and lets each be answered when its time has come."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager

from parlour.background import Tasks
from parlour.conversations.languages import Languages
from parlour.conversations.question import Question
from parlour.conversations.turns.deleted_questions import holders, mark_deleted
from parlour.conversations.turns.opening import Opener, Opening, dropped
from parlour.conversations.turns.past import restore
from parlour.conversations.turns.plan import Plan, TurnContext, load_context, plan_aside, plan_next
from parlour.conversations.turns.record import PostLog
from parlour.conversations.turns.runner import TurnRunner
from parlour.conversations.turns.running import Lane, RunningTurns, Waiting, row_ids_of
from parlour.conversations.turns.turn import OpenScreen, Screen, Turn
from parlour.errors import BusyError, RefusedError
from parlour.i18n import _
from parlour.policy.access import Access
from parlour.policy.billing import Billing
from parlour.policy.budgets import Payer
from parlour.policy.caller import Caller
from parlour.storage import Database, conversations, files, members, waiting
from parlour.storage.db.faults import UnavailableError
from parlour.storage.members import Member
from parlour.storage.user_files.mirror import UserFiles

MAX_WAITING = 20  # of one member in one channel


class TurnQueue:
    """Turns of one conversation run in order. Different conversations never wait for each other."""

    def __init__(
        self,
        database: Database,
        tasks: Tasks,
        running: RunningTurns,
        access: Access,
        billing: Billing,
        opener: Opener,
        runner: TurnRunner,
        post_log: PostLog,
        languages: Languages,
        user_files: UserFiles,
    ) -> None:
        self._database = database
        self._tasks = tasks
        self._running = running
        self._lanes = running.lanes
        self._access = access
        self._billing = billing
        self._opener = opener
        self._runner = runner
        self._post_log = post_log
        self._languages = languages
        self._user_files = user_files

    async def ask(self, caller: Caller, question: Question, open_screen: OpenScreen) -> None:
        """Messages that arrive while an answer streams are answered together, as a reply to the last."""
        for turn in self._running.of(caller):
            turn.decide(approved=False)
        with self.accept(caller):
            lane = self._lanes.of_member(caller)
            entry = self._join(lane, caller, Waiting(question, open_screen))
            async with lane.hold():
                if entry in lane.waiting:  # or it was answered with an earlier message
                    await self._answer_batch(caller, lane.take_batch())

    async def ask_aside(
        self, caller: Caller, question: Question, open_screen: OpenScreen, *, trying: str | None = None
    ) -> None:
        """A turn that only its asker sees, in a conversation of its own. `trying` names the agent an admin tests."""
        with self.accept(caller):
            context = await self._database.read(load_context, caller)
            admission = await self._access.admit(caller, context.member, as_admin=trying is not None)
            await self.answer(plan_aside(caller, context, admission, trying), [question], open_screen)

    async def answer(
        self, plan: Plan, questions: Sequence[Question], open_screen: OpenScreen, waiting_ids: Sequence[int] = ()
    ) -> None:
        """Stores the questions, and returns when the answer is shown. If there is none, it raises the reason."""
        caller = plan.caller
        meter = self._billing.meter(Payer.of(caller.id, plan.admission, plan.agent.id, caller.name))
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
        self._post_log.close(turn.id)
        opening = turn.opening
        if keeps_earlier and (earlier := opening.replaces or opening.continues):
            await self._database.write(restore, earlier)
        if opening.replaces and not opening.is_retry:  # an edit, which has stored its files again
            versions = [opening.replaces[0].question.id, turn.id]
            unused_id, kept_id = reversed(versions) if keeps_earlier else versions
            await self._database.write(files.delete_repeated, unused_id, kept_id)
        self._user_files.changed(str(turn.caller.id))

    async def withdraw(self, event_id: int) -> list[str]:
        """A Discord message was deleted. If it was a question, it is not answered, and not sent again.

        Returns the titles that it may have given to its conversation.
        """
        if entry := self._lanes.by_event.get(event_id):
            entry.is_deleted = True
            if not entry.is_taken:
                await self._forget([entry])
            await entry.has_left.wait()
            for turn in self._running.unfinished():  # at once, before the model is called
                turn.withdraw(event_id)
        affected = await self._database.read(holders, event_id)
        if not affected:
            return []
        for turn in self._running.unfinished():
            if turn.withdraw(event_id):
                await turn.until_stored()
        titles = await self._database.write_patiently(mark_deleted, event_id)
        member_prefix = conversations.user("")
        if affected[0].owner.startswith(member_prefix):
            self._user_files.changed(affected[0].owner.removeprefix(member_prefix))
        return titles

    async def edit_waiting(self, question: Question, open_screen: OpenScreen) -> bool:
        """Puts the new wording in place of a question that is still waiting. False if there is none."""
        entry = self._lanes.by_event.get(question.event_id or 0)
        if entry is None or entry.is_read or entry.has_left.is_set():
            return False
        entry.question = question
        entry.open_screen = open_screen
        for row_id in await row_ids_of([entry]):
            await self._database.write(waiting.reword, row_id, question.text)
        return True

    @contextmanager
    def accept(self, caller: Caller) -> Iterator[None]:
        """Counts a question against the limits on rate and load."""
        self._languages.speak_to(Member(caller.id))
        with self._running.accept(caller.id):
            self._access.count_message(caller.id)
            yield

    @asynccontextmanager
    async def context(
        self, caller: Caller, questions: Sequence[Question] = (), left_in: int | None = None
    ) -> AsyncIterator[TurnContext]:
        """How things stand, once it is this member's turn to speak. Enter it while holding their lane."""

        async def load() -> TurnContext:
            were_busy = self._running.busy_conversations()
            context = await self._database.read(load_context, caller, questions, left_in)
            # A change that ended during the read may be missing from it.
            just_changed = were_busy - self._running.busy_conversations()
            return context if just_changed.isdisjoint(context.joinable_ids) else await load()

        async with AsyncExitStack() as stack:
            context = await load()
            if context.place.is_shared:
                await stack.enter_async_context(self._lanes.of_thread(caller.channel_id).hold())
                context = await load()
            while await self._had_to_wait(context):
                context = await load()
            stack.enter_context(self._running.reserved(context.joinable_ids))
            await self._user_files.adopt_if_readable(str(caller.id))
            self._languages.speak_to(context.member)
            yield context

    async def _had_to_wait(self, context: TurnContext) -> bool:
        """The member may have left a conversation and come back, or be changing it in /history."""
        for conversation_id in context.joinable_ids:
            if await self._running.wait_if_busy(conversation_id):
                return True
        return False

    def _join(self, lane: Lane, caller: Caller, entry: Waiting) -> Waiting:
        if len(lane.waiting) >= MAX_WAITING:
            raise BusyError(_("Too many of your messages are waiting. Let me catch up first."))
        question = entry.question
        is_behind = lane.is_busy or self._running.of(caller) or self._lanes.of_thread(caller.channel_id).is_busy
        may_bring_files = caller.first_message_in and question.event_id != caller.channel_id
        if is_behind or question.takes_reading or may_bring_files:
            entry.row_id = self._tasks.start(self._keep(caller, question))
        if question.event_id:
            self._lanes.by_event.setdefault(question.event_id, entry)
        lane.waiting.append(entry)
        return entry

    async def _keep(self, caller: Caller, question: Question) -> int | None:
        """Stores a question that may wait long, so that a kill does not lose it."""
        try:
            admission = await self._access.admit(caller, await self._database.read(members.get, caller.id))
            await admission.confirm()
        except (RefusedError, UnavailableError):
            return None  # if that is still true when their turn comes, they are told then
        lost = [f"[Left out: {upload.name}, which was lost in a restart.]" for upload in question.all_uploads]
        row = waiting.WaitingQuestion(
            caller.id,
            caller.channel_id,
            caller.guild_id,
            question.event_id,
            question.text,
            context="\n\n".join([*question.extras, *lost]),
            lost_files=[upload.name for upload in question.all_uploads],
        )
        return await self._database.write_patiently(waiting.add, row)

    async def _answer_batch(self, caller: Caller, batch: list[Waiting]) -> None:
        is_cancelled = False
        try:
            async with self.context(caller, [entry.question for entry in batch], batch[0].left_in) as context:
                by_event = {entry.question.event_id: entry for entry in batch if not entry.is_deleted}
                fresh = [entry for event_id, entry in by_event.items() if event_id not in context.asked_before]
                if fresh:
                    await self._answer_together(caller, context, fresh)
        except asyncio.CancelledError:
            is_cancelled = True  # the bot is stopping, and its next start takes the stored questions up
            raise
        finally:
            for entry in batch:
                entry.has_left.set()
            if not is_cancelled and any(entry.row_id for entry in batch):
                self._tasks.start(self._forget(batch))

    async def _answer_together(self, caller: Caller, context: TurnContext, batch: list[Waiting]) -> None:
        def open_screen(opening: Opening) -> Screen:
            for entry in batch:
                entry.has_left.set()
            return batch[-1].open_screen(opening)

        row_ids = await row_ids_of(batch)
        # Another process may have deleted the member, and admitting them would store their id again.
        if row_ids and not await self._database.read(waiting.are_stored, row_ids):
            raise dropped()
        admission = await self._access.admit(caller, context.member)
        for entry in batch:
            entry.is_read = True
        questions = [entry.question for entry in batch]
        plan = plan_next(caller, context, admission, questions[0])
        for question in questions:
            plan = plan.put_to(question.agent)
        await self.answer(plan, questions, open_screen, row_ids)

    async def _forget(self, entries: Sequence[Waiting]) -> None:
        if row_ids := await row_ids_of(entries):
            await self._database.write_patiently(waiting.remove, row_ids)
