"""setup_assistant: a named agent with a thread, both of which outlive the program."""

import asyncio
import os
from collections.abc import AsyncGenerator, Iterable, Mapping
from contextlib import aclosing
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, SecretStr, ValidationError

from parlour.api.answers import Answer, check_provider, new_agent
from parlour.api.asking import Progress, TurnOptions, ask, final_answer, text_of
from parlour.api.conversation import OpenConversation
from parlour.api.questions import Attachments, NewQuestion, question
from parlour.api.resources import Resources
from parlour.api.turn_lock import TurnLock
from parlour.config import Api, Config, Strict, load_config, load_environment
from parlour.config.base import Name
from parlour.config.loading import first_problem
from parlour.config.providers import KeyedProvider
from parlour.documents import load_document
from parlour.engine import NO_TRACE, Approve, Trace, only_unguarded
from parlour.errors import InputError, SetupError
from parlour.messages import File
from parlour.privacy.overwriter import Overwriter
from parlour.storage import assistants, markers
from parlour.storage.assistants import NEW, REUSE, Record
from parlour.storage.db.sql import storable
from parlour.storage.privacy import deletion
from parlour.tools import Tool


class _Credentials(Strict):
    key: SecretStr | None = None
    end_point: Name | Literal[""] | None = None


class _Definition(Strict):
    """What is stored with an assistant. A key that a later set-up leaves out keeps its stored value."""

    provider: Name | None = None
    model: Name | None = None
    api: Api | None = None
    instructions: str | None = None
    temperature: float | None = None
    conversation_max_tokens: int | None = None
    response_tokens: int | None = None
    code: bool | Literal["hosted"] | None = None
    retrieval: bool | None = None


class _Settings(_Definition):
    credentials: _Credentials = Field(default_factory=_Credentials)
    assistantid: Name = REUSE
    assistant_name: Name | None = None
    threadid: Name = REUSE
    user_data: Any = None


class Assistant:
    """Made by `setup_assistant`."""

    def __init__(self, record: Record, conversation: OpenConversation, options: TurnOptions) -> None:
        assert conversation.stored
        self.id = record.id
        self.name = record.name
        self.thread_id = conversation.stored.key
        self.last_answer: Answer | None = None
        self._conversation = conversation
        self._resources = conversation.resources
        self._options = options
        self._lock = TurnLock()

    async def run(self, text: str, user_data: object = None, *, files: Attachments = ()) -> str:
        """Asks in the thread. A failed call changes nothing.

        `user_data` is for this call. A dict adds to the assistant's own dict, and anything else takes its place.
        """
        return (await final_answer(self._events(question(text, files), user_data, is_live=False))).text

    def stream(self, text: str, user_data: object = None, *, files: Attachments = ()) -> AsyncGenerator[str, None]:
        """Like `run`, a piece at a time. Closing it stops the answer, and keeps what there is of it."""
        return self._lock.watch(text_of(self._events(question(text, files), user_data, is_live=True)))

    def events(self, text: str, user_data: object = None, *, files: Attachments = ()) -> AsyncGenerator[Progress, None]:
        """Like `stream`, but it also yields each tool as it starts and, last, the Answer."""
        return self._lock.watch(self._events(question(text, files), user_data, is_live=True))

    def get_history(self, exclude_system: bool = False) -> list[dict[str, str]]:
        """The thread, as it was at the set-up or after the latest call."""
        return self._conversation.transcript(exclude_system)

    async def add_document(self, document: str | os.PathLike[str] | File) -> None:
        """Indexes a file for `retrieval`, in place of any document of the same name."""
        if not self._conversation.agent.retrieval:
            raise SetupError(f'The assistant "{self.name}" cannot search documents. Set it up with "retrieval": true.')
        try:
            file = document if isinstance(document, File) else await asyncio.to_thread(load_document, Path(document))
            await (await self._resources.runtime()).libraries.add(assistants.owner(self.id), file)
        except InputError as error:
            raise InputError(f"{document.name if isinstance(document, File) else document}: {error}") from None

    async def remove_document(self, name: str) -> None:
        runtime = await self._resources.runtime()
        await runtime.libraries.remove(assistants.owner(self.id), name)
        await runtime.database.write(markers.mark_overwrite_due)
        await Overwriter(runtime.database).run()

    async def documents(self) -> list[str]:
        indexed = await (await self._resources.runtime()).libraries.documents(assistants.owner(self.id))
        return [document.name for document in indexed]

    async def _events(self, asked: NewQuestion, user_data: object, is_live: bool) -> AsyncGenerator[Progress, None]:
        options = replace(self._options, user_data=_combined(self._options.user_data, user_data), is_live=is_live)
        async with self._lock.hold():
            self._conversation.pending = [asked]
            try:
                async with aclosing(ask(self._conversation, options)) as events:
                    async for event in events:
                        if isinstance(event, Answer):
                            self.last_answer = event
                        yield event
            finally:
                await self._conversation.discard()  # a question that got no answer must not go with the next one


def _combined(own: object, for_call: object) -> object:
    if for_call is None:
        return own
    if type(own) is dict and isinstance(for_call, Mapping):
        return {**own, **for_call}
    return for_call


async def setup_assistant(
    config: Mapping[str, Any], tools: Iterable[Tool] = (), *, approve: Approve = only_unguarded, trace: Trace = NO_TRACE
) -> Assistant:
    """Finds or makes an assistant and its thread. A set-up that fails deletes nothing."""
    settings = _checked(config)
    own_tools = list(tools)
    if not all(isinstance(each, Tool) for each in own_tools):
        raise InputError("tools: each must be a function marked with @tool.")
    home = await asyncio.to_thread(_load_config)
    database = (await Resources(home, stores=True).runtime()).database
    name = settings.assistant_name or ""
    definition = settings.model_dump(include=set(_Definition.model_fields), exclude_none=True)
    if settings.instructions:
        definition["instructions"] = storable(settings.instructions)

    known = await database.read(assistants.find, settings.assistantid, name)
    options = (known.definition if known else {}) | definition
    agent = new_agent(home, prompt=options.pop("instructions", ""), **options)
    resources = Resources(home, {agent.provider: _provider(home, agent.provider, settings.credentials)}, stores=True)
    (await resources.runtime()).validate(agent)

    record, thread = await database.write(assistants.set_up, settings.assistantid, name, settings.threadid, definition)
    if NEW in (settings.assistantid, settings.threadid):
        await deletion.delete_abandoned(database)
        await Overwriter(database).run()
    agent = agent.model_copy(update={"library": assistants.owner(record.id)})
    conversation = OpenConversation(resources, agent, thread.owner)
    await conversation.load(thread)
    user_data = {} if settings.user_data is None else settings.user_data
    return Assistant(record, conversation, TurnOptions(approve, own_tools, user_data, trace))


def _load_config() -> Config:
    load_environment()
    return load_config(required=False)


def _checked(config: Mapping[str, Any]) -> _Settings:
    try:
        settings = _Settings.model_validate(dict(config))
    except ValidationError as error:
        raise InputError(first_problem(error)) from None
    for key, value in (("assistantid", settings.assistantid), ("threadid", settings.threadid)):
        if value.startswith(("asst_", "thread_")):
            raise InputError(
                f'{key}: "{value}" belongs to the Assistants API, which OpenAI and Azure have shut down. '
                'Parlour keeps its own assistants and threads. Use "NEW", "REUSE" or an id that Parlour gave.'
            )
    if settings.assistantid in (NEW, REUSE) and not settings.assistant_name:
        raise InputError(f'assistantName: it is needed when assistantid is "{settings.assistantid}".')
    return settings


def _provider(config: Config, name: str, credentials: _Credentials) -> KeyedProvider:
    check_provider(config, name)
    return KeyedProvider.model_validate({"key": credentials.key, "base_url": credentials.end_point or None})
