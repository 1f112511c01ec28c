"""setup_assistant: a named agent with a thread, both of which outlive the program."""

import asyncio
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal
from weakref import WeakValueDictionary

from pydantic import Field, SecretStr, ValidationError

from parlour.api.answers import Answer, new_agent, question
from parlour.api.conversation import OpenConversation
from parlour.api.resources import Resources
from parlour.config import Api, Config, Strict, load_config, load_environment
from parlour.config.base import Name
from parlour.config.loading import BUILT_IN_PROVIDERS, first_problem, suggestion
from parlour.config.providers import KeyedProvider
from parlour.documents import load_document
from parlour.engine.loop import Approve, only_unguarded
from parlour.errors import InputError, SetupError
from parlour.messages import File, Json
from parlour.privacy.overwriter import Overwriter
from parlour.storage import assistants, deletion, markers
from parlour.storage.assistants import NEW, REUSE, Record
from parlour.storage.db.sql import storable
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
    user_data: Json | None = None


class Assistant:
    """Made by `setup_assistant`."""

    def __init__(
        self, record: Record, conversation: OpenConversation, resources: Resources, tools: list[Tool], approve: Approve
    ) -> None:
        assert conversation.stored
        self.id = record.id
        self.name = record.name
        self.thread_id = conversation.stored.key
        self.last_answer: Answer | None = None
        self._conversation = conversation
        self._resources = resources
        self._tools = tools
        self._approve = approve
        self._locks = WeakValueDictionary[asyncio.AbstractEventLoop, asyncio.Lock]()

    async def run(self, text: str, user_data: Mapping[str, object] | None = None) -> str:
        """Asks in the thread. `user_data` adds to the assistant's for this call. A failed call changes nothing."""
        asked = question(text)
        async with self._locks.setdefault(asyncio.get_running_loop(), asyncio.Lock()):
            self._conversation.pending = [asked]
            async for event in self._conversation.ask(self._approve, tools=self._tools, user_data=user_data or {}):
                if isinstance(event, Answer):
                    self.last_answer = answer = event
        return answer.text

    async def add_document(self, document: str | os.PathLike[str] | File) -> None:
        """Indexes a file for `retrieval`, in place of any document of the same name."""
        if not self._conversation.agent.retrieval:
            raise SetupError(f'The assistant "{self.name}" cannot search documents. Set it up with "retrieval": true.')
        try:
            file = document if isinstance(document, File) else await asyncio.to_thread(load_document, Path(document))
            await (await self._resources.runtime()).library.add(assistants.owner(self.id), file)
        except InputError as error:
            raise InputError(f"{document.name if isinstance(document, File) else document}: {error}") from None

    async def remove_document(self, name: str) -> None:
        runtime = await self._resources.runtime()
        await runtime.library.remove(assistants.owner(self.id), name)
        await runtime.database.write(markers.mark_overwrite_due)
        await Overwriter(runtime.database).run()

    async def documents(self) -> list[str]:
        indexed = await (await self._resources.runtime()).library.documents(assistants.owner(self.id))
        return [document.name for document in indexed]


async def setup_assistant(
    config: Mapping[str, Any], tools: Iterable[Tool] = (), *, approve: Approve = only_unguarded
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
    definition |= {"instructions": storable(settings.instructions)} if settings.instructions else {}

    known = await database.read(assistants.find, settings.assistantid, name)
    options = (known.definition if known else {}) | definition
    agent = new_agent(home, prompt=options.pop("instructions", ""), **options)
    resources = Resources(home, {agent.provider: _provider(home, agent.provider, settings.credentials)}, stores=True)
    (await resources.runtime()).validate(agent)

    record, thread = await database.write(assistants.set_up, settings.assistantid, name, settings.threadid, definition)
    if NEW in (settings.assistantid, settings.threadid):
        await deletion.delete_abandoned(database)
        await Overwriter(database).run()
    own = {"library": assistants.owner(record.id), "user_data": agent.user_data | (settings.user_data or {})}
    conversation = OpenConversation(resources, agent.model_copy(update=own), thread.owner)
    await conversation.load(thread)
    return Assistant(record, conversation, resources, own_tools, approve)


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
    known = [*BUILT_IN_PROVIDERS, *config.file.providers]
    if name not in known:
        raise InputError(f'provider: there is none called "{name}".{suggestion(name, known)}')
    return KeyedProvider.model_validate({"key": credentials.key, "base_url": credentials.end_point or None})
