"""A conversation that a program or the terminal has open, and how it is kept in step with the database."""

import asyncio
from collections.abc import Coroutine, Sequence
from contextlib import closing
from dataclasses import replace

from parlour.api import unsaved
from parlour.api.questions import NewQuestion, as_row, is_unanswered, read_files, was_stored_early
from parlour.api.resources import Resources
from parlour.api.stored_agent import StoredAgent
from parlour.app.runtime import Runtime
from parlour.config import Agent
from parlour.conversations.attachments.intake import Intake, Prepared, Readers
from parlour.messages import File, Message, tokens_of
from parlour.storage import files, messages, whole_conversations
from parlour.storage.conversations import Conversation
from parlour.storage.messages import Stored
from parlour.storage.privacy import deletion
from parlour.storage.whole_conversations import Addition
from parlour.summaries.feature import FEWEST_SUMMARIZED_TOKENS
from parlour.usage import Meter, unmetered


class OpenConversation:
    """Its messages are `history`, then the stored but unanswered `_asked`, then the unstored `pending`.

    With no owner, nothing is saved: it lives in these lists and, once it has files, in the database in memory.
    Callers run one operation at a time.
    """

    def __init__(self, resources: Resources, agent: Agent, owner: str | None, user_id: str | None = None) -> None:
        self.resources = resources
        self.agent = agent
        self.user_id = user_id
        self.is_saved = owner is not None
        self.stored: Conversation | None = None
        self.history: list[Message] = []
        self.pending: list[NewQuestion] = []
        self.left_out: list[str] = []
        """What the model will not get of the unanswered questions' files."""
        self._owner = owner
        self._asked: list[Stored] = []
        self._stored_agent = StoredAgent()
        self._needs_ids = False

    @property
    def key(self) -> str | None:
        """The id under which it is saved."""
        return self.stored.key if self.stored and self.is_saved else None

    @property
    def with_own_files(self) -> Conversation | None:
        """None for one from Discord too. That goes on as a copy, which holds none of its files."""
        return self.stored if self.stored and self.stored.home is None else None

    @property
    def awaits_answer(self) -> bool:
        return bool(self.pending or self._asked or (self.history and self.history[-1].role != "assistant"))

    async def runtime(self) -> Runtime:
        return await self.resources.runtime(self.agent)

    def transcript(self, exclude_system: bool) -> list[dict[str, str]]:
        """What was said, without tool calls and their results."""
        lines = []
        prompt = self.agent.prompt or self.agent.chat_description
        if prompt and not exclude_system:
            lines.append({"role": "system", "content": prompt})
        for message in (*self.history, *self._asked, *self.pending):
            if message.role != "tool" and (message.text or not message.calls):
                lines.append({"role": message.role, "content": message.text})
        return lines

    def to_answer(self) -> list[Message]:
        """Without questions that another writer is still answering, which a model would take as part of ours."""
        history = list(self.history)
        own = [*self._asked, *self.pending]
        while own and history and was_stored_early(history[-1]):
            history.pop()
        return [*history, *own]

    def switch(self, agent: Agent) -> None:
        self.agent = agent
        self._stored_agent.is_current = False

    async def load(self, conversation: Conversation) -> None:
        """Goes on under the conversation's own agent, or else with its own prompt."""
        await self._reload(conversation)
        if agent := self.resources.config.agents.get(conversation.agent):
            self.agent = agent
        elif self._stored_agent.prompt is not None:
            self.agent = self.agent.model_copy(update={"prompt": self._stored_agent.prompt})
        self._stored_agent.is_current = True

    async def catch_up(self) -> None:
        """Loads what other writers have added."""
        if self.stored:
            current = await (await self.runtime()).database.read(whole_conversations.current, self.stored)
            if current.head != self.stored.head:
                await self._reload(current)

    async def save(self) -> None:
        await self.take_in_files(unmetered, is_early=False)
        if self.pending or not self._stored_agent.is_current:
            await self.store(len(self.pending))

    async def discard(self) -> None:
        ids = [question.id for question in self._asked]
        self._forget_unanswered()
        if ids:
            await (await self.runtime()).database.write(messages.reject, ids)

    async def empty(self) -> None:
        if self.stored:
            database = (await self.runtime()).database
            await deletion.delete_attachments(database, self.stored.id)
            self.stored = await database.write(whole_conversations.empty, self.stored, self.agent.prompt)
            if self.stored is None:
                self._stored_agent.is_current = False
        self.history = []
        self._forget_unanswered()

    async def take_in_files(self, meter: Meter, *, is_early: bool) -> None:
        """Reads the pending questions' files, and stores both. Only a stored file stays within the model's reach."""
        if not any(question.uploads for question in self.pending):
            return
        if not self._owner:
            await self._move_to_memory_database()
        runtime = await self.runtime()
        readers = Readers(runtime.config, runtime.database, runtime.providers)
        own = self.with_own_files
        with closing(Intake(readers, self.agent, self._author, meter, own.id if own else None)) as intake:
            prepared = [await read_files(intake, question) for question in list(self.pending)]
            await _to_the_end(self._commit_with_files(prepared, is_early))

    async def make_room_for_summaries(self) -> None:
        """A summary belongs to a stored message. So one that is not saved moves to the database in memory in time.

        It stays where it is if its agent has documents, since those would all be indexed again there.
        """
        self._needs_ids = True
        if self._owner or self.agent.retrieval:
            return
        if tokens_of(self.to_answer()) >= FEWEST_SUMMARIZED_TOKENS:
            await self._move_to_memory_database()

    async def store_early(self, count: int) -> None:
        """Stores the first `count` pending questions ahead of their answer."""
        await _to_the_end(self._commit([as_row(question, is_early=True) for question in self.pending[:count]]))

    async def store(
        self, count: int, made: Sequence[Message] = (), cut: Message | None = None, made_files: Sequence[File] = ()
    ) -> None:
        """Stores the first `count` pending questions, and what was made in answer."""
        questions = [as_row(question, is_early=False) for question in self.pending[:count]]
        await _to_the_end(self._commit(questions, made, cut, made_files))

    @property
    def _author(self) -> str:
        return self.user_id or self._owner or ""

    def _forget_unanswered(self) -> None:
        self._asked = []
        self.pending = []
        self.left_out = []

    async def _move_to_memory_database(self) -> None:
        resources = self.resources.in_memory()
        self.stored = await unsaved.hold((await resources.runtime()).database, self.history, holder=self)
        self.resources = resources
        self._owner = self.stored.owner

    async def _reload(self, conversation: Conversation) -> None:
        loaded = await (await self.runtime()).database.read(whole_conversations.load, conversation)
        asked_ids = {question.id for question in self._asked}
        if not is_unanswered(loaded.messages, asked_ids):  # another writer has deleted or answered them
            self._asked = []
            asked_ids.clear()
        self.history = [message for message in loaded.messages if message.id not in asked_ids]
        self.stored = conversation
        self._stored_agent.prompt = loaded.prompt

    async def _commit_with_files(self, prepared: Sequence[Prepared], is_early: bool) -> None:
        questions = [as_row(each.message(), is_early) for each in prepared]
        has_documents = any(each.has_documents for each in prepared)
        ids = await self._commit(questions, subject=prepared[0].subject, has_documents=has_documents)
        database = (await self.runtime()).database
        for question_id, each in zip(ids[-len(prepared) :], prepared, strict=True):
            self.left_out += [f"Left out: {reason}" for reason in each.left_out]
            for file in each.files:
                await files.save_new(database, question_id, self._author, file)

    async def _commit(
        self,
        questions: Sequence[Stored],
        made: Sequence[Message] = (),
        cut: Message | None = None,
        made_files: Sequence[File] = (),
        *,
        subject: str = "",
        has_documents: bool = False,
    ) -> list[int]:
        """`questions` take the place of the first pending ones. Returns the ids of the rows that it adds."""
        answers = [*made, *filter(None, [cut])]
        if not self._owner:
            self.history += [*questions, *answers]
            del self.pending[: len(questions)]
            return []

        runtime = await self.runtime()
        agent = self.agent
        system = self._stored_agent.system_messages(agent)
        subject = subject or next((question.text for question in questions), "")
        columns = self._stored_agent.columns(agent, self.stored, subject)
        addition = Addition(self._asked, [*system, *questions, *made], columns, self.user_id, cut, has_documents)
        self.stored, ids, has_moved = await runtime.database.write(
            whole_conversations.extend, self._owner, self.stored, addition
        )
        del self.pending[: len(questions)]
        self._stored_agent.is_current = agent is self.agent  # the program may have switched meanwhile
        if system:
            self._stored_agent.prompt = agent.prompt
        self._note_stored(questions, answers, ids)
        if has_moved or (answers and self._needs_ids):
            await self._reload(self.stored)
        if ids and self.is_saved:
            for file in made_files:
                await files.save(runtime.database, ids[-1], self._author, file)
        if self.user_id:
            runtime.user_files.changed(self.user_id)
        return ids

    def _note_stored(self, questions: Sequence[Stored], answers: Sequence[Message], ids: Sequence[int]) -> None:
        self.history += self._asked
        if answers:
            self.history += [*questions, *answers]
            self._asked = []
            self.left_out = []
        else:
            question_ids = ids[len(ids) - len(questions) :]
            self._asked = [replace(question, id=id_) for question, id_ in zip(questions, question_ids, strict=True)]


async def _to_the_end(write: Coroutine[None, None, object]) -> None:
    """Cancelling waits for the write, so that the lists and the database agree."""
    task = asyncio.create_task(write)
    try:
        await asyncio.shield(task)
    except asyncio.CancelledError:
        await asyncio.wait([task])
        raise
