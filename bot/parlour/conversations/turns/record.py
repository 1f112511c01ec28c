"""Stores a member's turn as it goes, so that a kill loses little: its steps, and the posts that show it."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from parlour.background import Tasks
from parlour.conversations.turns.events import Outcome
from parlour.conversations.turns.opening import Opening
from parlour.conversations.turns.request import Recorder
from parlour.errors import Fault, ProviderError, RefusedError
from parlour.messages import Message
from parlour.storage import Connection, Database, conversations, files, messages, turns
from parlour.storage.messages import Status


def is_rejected(outcome: Outcome) -> bool:
    """Whether the provider will never accept this question."""
    if outcome.has_begun:
        return False
    error = outcome.error
    return outcome.finish == "content_filter" or (isinstance(error, ProviderError) and error.fault is Fault.REJECTED)


def is_withheld(outcome: Outcome, opening: Opening) -> bool:
    """A refusal is no answer, and a Retry that fails before it begins keeps the earlier one."""
    if outcome.has_begun or not outcome.error:
        return False
    return isinstance(outcome.error, RefusedError) or opening.is_retry


class PostLog:
    """Which Discord messages show which answer, for a reply, a Retry or a restart. Nobody waits for its writes."""

    def __init__(self, database: Database, tasks: Tasks, is_crowded: Callable[[], bool]) -> None:
        self._database = database
        self._tasks = tasks
        self._is_crowded = is_crowded

    def add(self, question_id: int, *post_ids: int, webhook_id: int | None = None) -> None:
        self._write(lambda connection: turns.add_posts(connection, question_id, post_ids, webhook_id))

    def remove(self, post_id: int) -> None:
        self._write(lambda connection: turns.remove_post(connection, post_id))

    def close(self, question_id: int) -> None:
        """The answer is shown, so the next start has nothing to repair."""
        self._write(lambda connection: turns.close(connection, question_id))

    def _write(self, change: Callable[[Connection], None]) -> None:
        if self._is_crowded():
            self._tasks.watch(self._database.write_with_next(change))
        else:
            self._tasks.watch(self._database.write_patiently(change))

    async def senders(self, post_ids: Sequence[int]) -> dict[int, int | None]:
        """The webhook that sent each post, or None if the bot itself did."""
        return await self._database.read(turns.senders, post_ids)


class StepRecorder(Recorder):
    """Adds each call, each result and the answer under the question that `opening` stored."""

    def __init__(self, database: Database, opening: Opening, confirm_admission: Callable[[], Awaitable[None]]) -> None:
        self._database = database
        self._opening = opening
        self._confirm_admission = confirm_admission
        self._last_write: asyncio.Future[list[int]] | None = None

    async def conversation_key(self) -> str:
        return self._opening.conversation.key

    async def add(self, message: Message, status: Status | None = None) -> None:
        await self._confirm_admission()  # or someone who is refused could read the answer in /history
        opening = self._opening
        parent_id = opening.question_id
        if self._last_write:
            [parent_id] = await asyncio.shield(self._last_write)
        self._last_write = self._database.write_patiently(
            messages.append,
            opening.conversation,
            parent_id,
            [message],
            agent=opening.agent.id,
            question_id=opening.question_id,
            author=str(opening.caller.id),
            status=status,
        )
        await asyncio.shield(self._last_write)  # Stop may come now, and the next step still needs this one's id

    async def finish(self, outcome: Outcome) -> None:
        opening = self._opening
        try:
            await self._confirm_admission()
        except RefusedError:
            await self._reject()
            raise
        continued_nothing = opening.continues and not self._last_write  # its order must not go with the next question
        if outcome.last_message:
            await self.add(outcome.last_message, Status.CUT if outcome.is_cut else None)
        elif is_rejected(outcome) or is_withheld(outcome, opening) or continued_nothing:
            await self._reject()
        elif opening.is_retry and not self._last_write:  # the earlier answer has left the screen
            await self._database.write_patiently(
                conversations.update, opening.conversation.id, head=opening.question_id
            )
        for file in outcome.files:
            await files.save(self._database, opening.question_id, str(opening.caller.id), file)

    async def _reject(self) -> None:
        """Keeps the question out of later requests, unless it already has an answer."""
        if not self._opening.is_retry:
            await self._database.write_patiently(messages.reject, self._opening.question_ids)
