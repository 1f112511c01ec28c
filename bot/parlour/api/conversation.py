"""A conversation that a program or the terminal has open."""

import asyncio
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing

from parlour.api.answers import Answer
from parlour.api.resources import Resources
from parlour.app.runtime import Runtime
from parlour.config import Agent
from parlour.conversations.turns.events import Notice, Outcome
from parlour.conversations.turns.request import Recorder, TurnRequest
from parlour.engine import Approve, Working
from parlour.errors import InputError
from parlour.messages import File, Message, Origin
from parlour.storage import deletion, files, messages, whole_conversations
from parlour.storage.conversations import Conversation, title_from
from parlour.storage.messages import Stored
from parlour.storage.whole_conversations import REPLACES, Addition
from parlour.tools import Tool

EARLY = "early"
"""In the `extra` of a question that was stored while its answer was being made."""

Progress = str | Working | Answer


class OpenConversation:
    """Its messages are `history`, then the stored but unanswered `_asked`, then the unstored `pending`.

    With no owner, nothing is stored. Callers run one operation at a time.
    """

    def __init__(self, resources: Resources, agent: Agent, owner: str | None, user_id: str | None = None) -> None:
        self._resources = resources
        self._owner = owner
        self._user_id = user_id
        self.agent = agent
        self.stored: Conversation | None = None
        self.history: list[Message] = []
        self.pending: list[Message] = []
        self._asked: list[Stored] = []
        self._stored_prompt: str | None = None
        self._is_agent_stored = False

    @property
    def said(self) -> list[Message]:
        return [*self.history, *self._asked, *self.pending]

    def switch(self, agent: Agent) -> None:
        self.agent = agent
        self._is_agent_stored = False

    async def load(self, conversation: Conversation) -> None:
        """Goes on under the conversation's own agent, or else with its own prompt."""
        await self._reload(await self._resources.runtime(), conversation)
        if agent := self._resources.config.agents.get(conversation.agent):
            self.agent = agent
        elif self._stored_prompt is not None:
            self.agent = self.agent.model_copy(update={"prompt": self._stored_prompt})
        self._is_agent_stored = True

    async def save(self) -> None:
        if self.pending or not self._is_agent_stored:
            await self.store(len(self.pending))

    async def discard(self) -> None:
        asked = self._asked
        self._asked = []
        self.pending = []
        if asked:
            await (await self._resources.runtime()).database.write(messages.reject, [each.id for each in asked])

    async def empty(self) -> None:
        if self.stored:
            runtime = await self._resources.runtime()
            await deletion.delete_attachments(runtime.database, self.stored.id)
            self.stored = await runtime.database.write(whole_conversations.empty, self.stored, self.agent.prompt)
            self._is_agent_stored &= self.stored is not None
        self.history = []
        self._asked = []
        self.pending = []

    async def ask(
        self, approve: Approve, *, tools: Sequence[Tool] = (), user_data: Mapping[str, object] = {}, live: bool = False
    ) -> AsyncGenerator[Progress, None]:
        """Stores the turn once it is whole. With `live`, someone is reading along, so what they saw is kept too."""
        runtime = await self._resources.runtime()
        await self._prepare(runtime)
        recorder = _WholeTurnRecorder(self, is_live=live)
        stored = self.stored
        request = TurnRequest(
            Origin.PROGRAM,
            self.agent,
            self._to_answer(),
            # One from Discord goes on as a copy, which holds none of its files.
            conversation=stored if stored and stored.home is None else None,
            user_id=self._user_id,
            user_data=user_data,
            tools=tools,
            approve=approve,
            recorder=recorder,
        )
        notices = []
        async with aclosing(runtime.runner.run(request)) as events:
            async for event in events:
                if isinstance(event, Notice):
                    notices.append(event.text)
                elif isinstance(event, Outcome):
                    outcome = event
                elif isinstance(event, str | Working):
                    if live:
                        await recorder.store_questions()
                    yield event
        yield Answer.of(outcome, notices)

    async def _prepare(self, runtime: Runtime) -> None:
        """Catches up with other writers, and checks that there is something to answer."""
        runtime.validate(self.agent)
        if self.stored:
            current = await runtime.database.read(whole_conversations.current, self.stored)
            if current.head != self.stored.head:
                await self._reload(runtime, current)
        if not (self.pending or self._asked or (self.history and self.history[-1].role != "assistant")):
            raise InputError("There is no message to answer. Add one first.")
        await self._resources.index(self.agent)

    def _to_answer(self) -> list[Message]:
        """Without questions that another writer is still answering, which a model would take as part of ours."""
        own = [*self._asked, *self.pending]
        end = len(self.history)
        while own and end and isinstance(last := self.history[end - 1], Stored) and EARLY in (last.extra or ()):
            end -= 1
        return self.history[:end] + own

    async def _reload(self, runtime: Runtime, conversation: Conversation) -> None:
        loaded = await runtime.database.read(whole_conversations.load, conversation)
        history = loaded.messages
        asked = {question.id for question in self._asked}
        following = [history[index + 1 : index + 2] for index, message in enumerate(history) if message.id in asked]
        if not following or any(message.role == "assistant" for message in following[-1]):
            # Another writer has deleted or answered them.
            self._asked = []
            asked = set()
        self.history = [message for message in history if message.id not in asked]
        self.stored = conversation
        self._stored_prompt = loaded.prompt

    async def store_early(self, count: int) -> bool:
        """Stores the first `count` pending questions ahead of their answer. False if nothing is ever stored."""
        if not self._owner:
            return False
        self.pending[:count] = [Stored("user", each.text, extra={EARLY: True}) for each in self.pending[:count]]
        await self.store(count)
        return True

    async def store(
        self,
        count: int,
        made: Sequence[Message] = (),
        cut: Message | None = None,
        attached: Sequence[File] = (),
    ) -> None:
        """Stores the first `count` pending questions and what was made in answer. Cancelling waits for that."""
        runtime = await self._resources.runtime()
        task = asyncio.ensure_future(self._commit(runtime, count, made, cut, attached))
        try:
            await asyncio.shield(task)
        except asyncio.CancelledError:
            await asyncio.wait([task])
            raise

    async def _commit(
        self, runtime: Runtime, count: int, made: Sequence[Message], cut: Message | None, attached: Sequence[File]
    ) -> None:
        questions = self.pending[:count]
        answers = [*made, *filter(None, [cut])]
        if not self._owner:
            self.history += questions + answers
            del self.pending[:count]
            return

        agent = self.agent
        system = self._system_message()
        addition = Addition(self._asked, [*system, *questions, *made], self._columns(questions), self._user_id, cut)
        self.stored, ids, has_moved = await runtime.database.write(
            whole_conversations.extend, self._owner, self.stored, addition
        )
        del self.pending[:count]
        self._is_agent_stored = agent is self.agent
        self._stored_prompt = agent.prompt if system else self._stored_prompt
        if answers:
            self.history += [*self._asked, *questions, *answers]
            self._asked = []
        else:
            self.history += self._asked
            newest = ids[len(ids) - count :]
            self._asked = [Stored("user", each.text, id=id_) for each, id_ in zip(questions, newest, strict=True)]
        if has_moved:
            await self._reload(runtime, self.stored)
        for file in attached if ids else ():
            await files.save(runtime.database, ids[-1], self._user_id or self._owner, file)
        if self._user_id:
            runtime.user_files.changed(self._user_id)

    def _system_message(self) -> list[Stored]:
        """The config holds its own agents' prompts. Any other is stored, as is one that replaces a stored one."""
        is_needed = not self.agent.id or self._stored_prompt is not None
        if self._is_agent_stored or not is_needed or self.agent.prompt == self._stored_prompt:
            return []
        return [Stored("system", self.agent.prompt, extra={REPLACES: True})]

    def _columns(self, questions: Sequence[Message]) -> dict[str, str]:
        columns = {} if self._is_agent_stored else {"agent": self.agent.id}
        by_prompt = title_from(self.agent.prompt)
        if not self.stored or (
            questions and self.stored.title in ("", by_prompt, title_from(self._stored_prompt or ""))
        ):
            columns["title"] = title_from(questions[0].text) if questions else by_prompt
        return columns


class _WholeTurnRecorder(Recorder):
    """Stores a turn once it is whole, so that a call which fails changes nothing."""

    def __init__(self, conversation: OpenConversation, is_live: bool) -> None:
        self._conversation = conversation
        self._is_live = is_live
        self._unstored = len(conversation.pending)
        self._steps: list[Message] = []

    async def store_questions(self) -> None:
        count = self._unstored
        self._unstored = 0
        if count and not await self._conversation.store_early(count):
            self._unstored = count

    async def conversation_key(self) -> str | None:
        if not self._conversation.stored:
            await self.store_questions()
        stored = self._conversation.stored
        return stored.key if stored else None

    def revise_question(self, question: Message) -> None:
        if self._unstored:
            self._conversation.pending[self._unstored - 1] = question

    async def add(self, message: Message) -> None:
        self._steps.append(message)

    async def finish(self, outcome: Outcome) -> None:
        if outcome.is_whole:
            made = [*self._steps, *filter(None, [outcome.last_message])]
            await self._conversation.store(self._unstored, made, attached=outcome.files)
        elif self._is_live and outcome.has_begun and not outcome.error:  # someone has read what there is
            await self._conversation.store(self._unstored, self._steps, cut=outcome.last_message)
