"""ConversationManager: one user's conversations, from Python."""

import os
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from parlour.api.answers import Answer, check_provider, given, new_agent
from parlour.api.asking import Progress, TurnOptions, ask, final_answer, text_of
from parlour.api.conversation import OpenConversation
from parlour.api.questions import Attachments, question
from parlour.api.resources import Resources
from parlour.api.turn_lock import TurnLock
from parlour.app.runtime import Runtime
from parlour.config import Agent, Config, load_config, load_environment, read_text
from parlour.engine import NO_TRACE, Approve, Trace, only_unguarded
from parlour.errors import InputError, NotFoundError
from parlour.memory.notebook import Notebook
from parlour.privacy.overwriter import Overwriter
from parlour.storage import Connection, conversations
from parlour.storage.conversations import Conversation
from parlour.storage.search import message_index
from parlour.storage.user_files.codec import checked_user_id

DEFAULT_PROMPT = "You are a helpful assistant."


@dataclass(frozen=True, slots=True)
class Summary:
    """One saved conversation, as lists and searches show it."""

    id: str
    name: str
    agent: str
    updated: datetime
    snippet: str = ""


class ConversationManager:
    """Without a user, nothing is saved. `approve` decides on each call; unset, no tool that needs approval runs.

    With `summarize`, what leaves the window is summed up even for an agent without `memory`.
    """

    def __init__(
        self,
        user_id: str | int | None = None,
        *,
        approve: Approve = only_unguarded,
        user_data: object = None,
        trace: Trace = NO_TRACE,
        summarize: bool = False,
    ) -> None:
        self.user_id = None if user_id is None else checked_user_id(user_id)
        self.user_data = user_data
        """For tool handlers. A dict adds to the agent's userData, and any other object takes its place."""
        self.trace = trace
        self.last_answer: Answer | None = None
        load_environment()
        config = load_config(required=False)
        self.resources = Resources(config, stores=self.user_id is not None)
        self._owner = self.user_id and conversations.user(self.user_id)
        self._approve = approve
        self._summarizes = summarize
        self._chosen = config.default_agent if config.agents else new_agent(config, prompt=DEFAULT_PROMPT)
        self._open = self._fresh()
        self._lock = TurnLock()

    @property
    def agent(self) -> Agent:
        return self._open.agent

    @property
    def conversation_id(self) -> str | None:
        """None until the conversation is first stored."""
        return self._open.key

    def set_system(
        self,
        mode: Literal["direct", "file", "config"],
        *,
        agent_prompt: str | None = None,
        agent_file_path: str | os.PathLike[str] | None = None,
        model_id: str | None = None,
        model: str | None = None,
        provider: str | None = None,
        temperature: float | None = None,
        conversation_max_tokens: int | None = None,
        response_tokens: int | None = None,
    ) -> None:
        """Sets the agent of this conversation and of new ones. The settings from `model` on work in every mode."""
        sources = {"direct": "agent_prompt", "file": "agent_file_path", "config": "model_id"}
        if mode not in sources:
            raise InputError(f'There is no mode "{mode}". Use "direct", "file" or "config".')
        named = list(given(agent_prompt=agent_prompt, agent_file_path=agent_file_path, model_id=model_id))
        if named != [sources[mode]] and (named or mode != "direct"):
            raise InputError(f'The mode "{mode}" takes its prompt from {sources[mode]}, and from that alone.')

        config = self.resources.config
        if model_id is not None:
            base = vars(_configured(config, model_id))
        elif agent_file_path is not None:
            base = {"prompt": read_text(Path(agent_file_path)).strip()}
        else:
            base = {"prompt": DEFAULT_PROMPT} | given(prompt=agent_prompt)
        changes = given(
            model=model,
            provider=provider,
            temperature=temperature,
            conversation_max_tokens=conversation_max_tokens,
            response_tokens=response_tokens,
        )
        agent = new_agent(config, **base | changes)
        check_provider(config, agent.provider)
        self._chosen = agent
        self._open.switch(self._chosen)

    def add_message(self, text: str = "", files: Attachments = ()) -> None:
        """Each of `files` is a path or a File. They are read when the message is answered or saved."""
        self._open.pending.append(question(text, files))

    async def discard_unanswered(self) -> None:
        """Takes back the messages added since the last answer, such as one that the provider refuses."""
        async with self._turn():
            await self._open.discard()

    async def call_api(self) -> str:
        """Answers the messages that were added, and stores the turn. A failed call changes nothing."""
        return (await final_answer(self._events(is_live=False))).text

    def stream(self) -> AsyncGenerator[str, None]:
        """Like `call_api`, a piece at a time. Closing it stops the answer, and keeps what there is of it."""
        return self._lock.watch(text_of(self._events(is_live=True)))

    def events(self) -> AsyncGenerator[Progress, None]:
        """Like `stream`, but it also yields each tool as it starts and, last, the Answer."""
        return self._lock.watch(self._events(is_live=True))

    def get_history(self, exclude_system: bool = False) -> list[dict[str, str]]:
        return self._open.transcript(exclude_system)

    def start_new_conversation(self) -> None:
        self._open = self._fresh()

    async def save_history(self) -> None:
        """Stores messages that have no answer yet and, with `logPath`, writes the user's file now."""
        if self.user_id:
            async with self._turn() as runtime:
                await self._open.save()
                await runtime.user_files.write(self.user_id)

    async def wait_for_summary(self) -> None:
        """Gives a summary that is being made some time to finish. Call it before the event loop ends."""
        await (await self._open.runtime()).summaries.wait()

    async def delete_history(self) -> None:
        """Deletes this conversation's messages, except the system messages."""
        async with self._turn() as runtime:
            await self._open.empty()
            if self.user_id:
                await runtime.user_files.write(self.user_id)
                await Overwriter(runtime.database).run()

    async def load_latest_conversation(self) -> bool:
        """Whether there was one."""
        latest = await self.list_conversations(limit=1)
        if latest:
            await self.load_conversation_by_id(latest[0].id)
        return bool(latest)

    async def load_conversation_by_id(self, conversation_id: str | int) -> None:
        if not self._owner:
            raise NotFoundError(f'There is no conversation "{conversation_id}", since this manager has no user.')
        async with self._turn() as runtime:
            found = await runtime.database.read(conversations.by_key, self._owner, str(conversation_id))
            if not found:
                raise NotFoundError(f'The user "{self.user_id}" has no conversation "{conversation_id}".')
            loaded = self._fresh()
            await loaded.load(found)
            self._open = loaded

    async def list_conversations(self, limit: int | None = None, offset: int = 0) -> list[Summary]:
        """The most recently used first."""
        if not self._owner:
            return []
        _check_page(limit, offset)
        found = await (await self._runtime()).database.read(conversations.page, self._owner, offset=offset, limit=limit)
        return [_summary(conversation) for conversation in found]

    async def search(self, query: str, limit: int = 20, offset: int = 0) -> list[Summary]:
        """The conversations that hold every word, in their title or their messages, each with a snippet."""
        _check_page(limit, offset)
        if not self._owner:
            return []
        return await (await self._runtime()).database.read(_search, self._owner, query, limit, offset)

    async def memory(self) -> Notebook:
        """The user's instructions, time zone and notes, as /memory has them."""
        if not self.user_id:
            raise InputError("Memory needs a user, since nothing is saved without one.")
        return Notebook((await self._runtime()).database, self.user_id)

    def _fresh(self) -> OpenConversation:
        return OpenConversation(self.resources, self._chosen, self._owner, self.user_id)

    async def _runtime(self) -> Runtime:
        runtime = await self._open.runtime()
        if self.user_id:
            await runtime.user_files.adopt(self.user_id)
        return runtime

    @asynccontextmanager
    async def _turn(self) -> AsyncIterator[Runtime]:
        async with self._lock.hold():
            yield await self._runtime()

    async def _events(self, is_live: bool) -> AsyncGenerator[Progress, None]:
        options = TurnOptions(
            self._approve, user_data=self.user_data, trace=self.trace, summarizes=self._summarizes, is_live=is_live
        )
        async with self._turn(), aclosing(ask(self._open, options)) as events:
            async for event in events:
                if isinstance(event, Answer):
                    self.last_answer = event
                yield event


def _configured(config: Config, name: str) -> Agent:
    """Without a config, loading it again raises the error that says how to get one."""
    return (config if config.agents else load_config(config.path)).agent(name)


def _check_page(limit: int | None, offset: int) -> None:
    if not all(0 <= number < 1 << 31 for number in (limit or 0, offset)):
        raise InputError("limit and offset must be from 0 to 2,147,483,647.")


def _summary(conversation: Conversation, snippet: str = "") -> Summary:
    updated = datetime.fromtimestamp(conversation.updated_at, UTC)
    return Summary(conversation.key, conversation.title, conversation.agent, updated, snippet)


def _search(connection: Connection, owner: str, query: str, limit: int, offset: int) -> list[Summary]:
    hits = message_index.find(connection, owner, query, limit, offset)
    found = {each.id: each for each in conversations.by_ids(connection, [hit.conversation_id for hit in hits])}
    return [_summary(found[hit.conversation_id], hit.snippet) for hit in hits if hit.conversation_id in found]
