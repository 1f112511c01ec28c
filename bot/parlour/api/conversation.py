"""A conversation that a program or the terminal has open."""

import asyncio
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing

from parlour.api.answers import Answer
from parlour.api.resources import Resources
from parlour.app.runtime import Runtime
from parlour.config import Agent
from parlour.engine import Approve, End, Working
from parlour.errors import InputError
from parlour.messages import File, Json, Message
from parlour.storage import files, messages, transcripts
from parlour.storage.conversations import Conversation, library, title_from
from parlour.storage.messages import Stored
from parlour.storage.transcripts import REPLACES, Addition
from parlour.tools import Tool, ToolContext
from parlour.usage import unmetered

OUTSIDE_DISCORD = ("user_id", "user_name", "guild_id", "guild_name", "channel_id", "channel_name", "thread_id")
EARLY = "early"
"""In the `extra` of a question that was stored while its answer was being made."""

Progress = str | Working | Answer


class OpenConversation:
    """Its messages are `history`, then the stored but unanswered `_asked`, then the unstored `pending`.

    With no owner, nothing is stored. Callers run one operation at a time.
    """

    def __init__(self, resources: Resources, agent: Agent, owner: str | None, user_id: str | None = None) -> None:
        self._resources, self._owner, self._user_id = resources, owner, user_id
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
        self.agent, self._is_agent_stored = agent, False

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
            await self._store(await self._resources.runtime(), len(self.pending))

    async def discard(self) -> None:
        asked, self._asked, self.pending = self._asked, [], []
        if asked:
            await (await self._resources.runtime()).database.write(messages.reject, [each.id for each in asked])

    async def empty(self) -> None:
        if self.stored:
            runtime = await self._resources.runtime()
            self.stored = await runtime.database.write(transcripts.empty, self.stored, self.agent.prompt)
            self._is_agent_stored &= self.stored is not None
        self.history, self._asked, self.pending = [], [], []

    async def ask(
        self, approve: Approve, *, tools: Sequence[Tool] = (), user_data: Mapping[str, object] = {}, live: bool = False
    ) -> AsyncGenerator[Progress, None]:
        """Stores the turn once it is whole. With `live`, someone is reading along, so what they saw is kept too."""
        runtime = await self._resources.runtime()
        offered = await self._prepare(runtime, tools)
        agent, unstored = self.agent, len(self.pending)
        if offered and self._owner and not self.stored:  # handlers are told the conversation's id
            await self._store_early(runtime, unstored)
            unstored = 0
        ctx = ToolContext(self._user_data(user_data))
        events = runtime.engine.run(
            agent, self._to_answer(), tools=offered, ctx=ctx, approve=approve, user=self._user_id or ""
        )
        made, attached, pieces, recorded = list[Message](), list[File](), list[str](), 0
        try:
            async with aclosing(events):
                async for event in events:
                    if isinstance(event, Message):
                        made.append(event)
                        recorded = len(pieces)
                    elif isinstance(event, File):
                        attached.append(event)
                    elif isinstance(event, End):
                        end = event
                    else:
                        if live and unstored and self._owner:
                            count, unstored = unstored, 0
                            await self._store_early(runtime, count)
                        pieces += [event] if isinstance(event, str) else []
                        yield event
        except (asyncio.CancelledError, GeneratorExit):
            if live and (pieces or made):
                rest = "".join(pieces[recorded:]).strip()
                await self._store(runtime, unstored, made, Message("assistant", rest) if rest else None)
            raise
        await self._store(runtime, unstored, made, attached=attached)
        yield Answer("".join(pieces), end.model, end.finish, end.usage, tuple(attached), tuple(ctx.sources))

    async def _prepare(self, runtime: Runtime, own_tools: Sequence[Tool]) -> list[Tool]:
        """Catches up with other writers, checks that there is something to answer, and returns the tools."""
        runtime.validate(self.agent)
        if self.stored:
            current = await runtime.database.read(transcripts.current, self.stored)
            if current.head != self.stored.head:
                await self._reload(runtime, current)
        if not (self.pending or self._asked or (self.history and self.history[-1].role != "assistant")):
            raise InputError("There is no message to answer. Add one first.")
        await self._resources.index(self.agent)
        stored = self.stored
        attached = [library(stored.id)] if stored and stored.has_documents and stored.home is None else []
        offered = [*await runtime.tools(self.agent, ToolContext({}), unmetered, *attached), *own_tools]
        return list({each.name: each for each in offered}.values())

    def _to_answer(self) -> list[Message]:
        """Without questions that another writer is still answering, which a model would take as part of ours."""
        own, end = [*self._asked, *self.pending], len(self.history)
        while own and end and isinstance(last := self.history[end - 1], Stored) and EARLY in (last.extra or ()):
            end -= 1
        return self.history[:end] + own

    def _user_data(self, added: Mapping[str, object]) -> Json:
        known: Json = {"conversation_id": self.stored and self.stored.key}
        known |= {"user_id": self._user_id} if self._user_id else {}
        return {
            **dict.fromkeys(OUTSIDE_DISCORD),
            "role_ids": [],
            "server": {},
            **self.agent.user_data,
            **added,
            **known,
        }

    async def _reload(self, runtime: Runtime, conversation: Conversation) -> None:
        transcript = await runtime.database.read(transcripts.load, conversation)
        history, asked = transcript.history, {question.id for question in self._asked}
        following = [history[index + 1 : index + 2] for index, message in enumerate(history) if message.id in asked]
        if not following or any(message.role == "assistant" for message in following[-1]):
            self._asked, asked = [], set()  # another writer has deleted or answered them
        self.history = [message for message in history if message.id not in asked]
        self.stored, self._stored_prompt = conversation, transcript.prompt

    async def _store_early(self, runtime: Runtime, count: int) -> None:
        self.pending[:count] = [Stored("user", each.text, extra={EARLY: True}) for each in self.pending[:count]]
        await self._store(runtime, count)

    async def _store(
        self,
        runtime: Runtime,
        count: int,
        made: Sequence[Message] = (),
        cut: Message | None = None,
        attached: Sequence[File] = (),
    ) -> None:
        """Stores the first `count` pending questions and what was made in answer. Cancelling waits for that."""
        task = asyncio.ensure_future(self._commit(runtime, count, made, cut, attached))
        try:
            await asyncio.shield(task)
        except asyncio.CancelledError:
            await asyncio.wait([task])
            raise

    async def _commit(
        self, runtime: Runtime, count: int, made: Sequence[Message], cut: Message | None, attached: Sequence[File]
    ) -> None:
        questions, answers = self.pending[:count], [*made, *filter(None, [cut])]
        if not self._owner:
            self.history += questions + answers
            del self.pending[:count]
            return

        agent, system = self.agent, self._system_message()
        addition = Addition(self._asked, [*system, *questions, *made], self._columns(questions), self._user_id, cut)
        self.stored, ids, has_moved = await runtime.database.write(
            transcripts.extend, self._owner, self.stored, addition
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
