"""Clients and databases, shared by every object of a program and closed with the event loop that opened them."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import AsyncExitStack
from typing import Any, NoReturn

from parlour.api.unsaved import memory_database
from parlour.app.runtime import Runtime
from parlour.config import Agent, Config
from parlour.config.providers import KeyedProvider
from parlour.errors import SetupError
from parlour.providers import Providers
from parlour.retrieval import FolderReport
from parlour.storage import Database
from parlour.usage import Meter, unmetered

IN_MEMORY = "memory"  # in place of a database's URL

stand_ins: list[Callable[[Config], Providers]] = []
"""While it is not empty, its last item makes the providers. `parlour.testing` puts a scripted model here."""


class Resources:
    """What an interface runs on. It opens nothing until it is used, and can be used under one loop after another."""

    def __init__(self, config: Config, keys: Mapping[str, KeyedProvider] | None = None, *, stores: bool) -> None:
        self.config = config
        self._keys = keys or {}
        self._stores = stores
        self._url = config.database_url if stores else None
        self._identity = (repr(config), stores, *self._keys.items())

    def in_memory(self) -> "Resources":
        """The same, on a database that ends with the program."""
        resources = Resources(self.config, self._keys, stores=False)
        resources._url = IN_MEMORY
        return resources

    async def runtime(self, agent: Agent | None = None) -> Runtime:
        opened = await _opened()
        url = self._url_for(agent)
        identity = (self._identity, url, *stand_ins[-1:])
        if identity not in opened.runtimes:
            async with opened.opening:
                if identity not in opened.runtimes:
                    opened.runtimes[identity] = await self._open(opened, url)
        return opened.runtimes[identity]

    async def index(
        self, agent: Agent, meter: Meter = unmetered, *, question_waits: bool = True
    ) -> FolderReport | None:
        """Brings the index of an agent's folder up to date, the first time that the agent is used."""
        if not (agent.retrieval and agent.documents):
            return None
        library = (await self.runtime(agent)).libraries
        opened = await _opened()
        key = (self._url_for(agent), agent.library)
        async with opened.indexing:
            if key in opened.indexed:
                return None
            report = await library.sync_folder(
                agent.library, agent.documents, meter, exclude=agent.documents_exclude, question_waits=question_waits
            )
            opened.indexed.add(key)
            return report

    def _url_for(self, agent: Agent | None) -> str | None:
        """An agent's documents are indexed in the real database even where no conversation is saved."""
        if self._url is None and agent and agent.retrieval:
            return self.config.database_url
        return self._url

    async def _open(self, opened: "_Opened", url: str | None) -> Runtime:
        database = await opened.database(url)
        providers = stand_ins[-1](self.config) if stand_ins else Providers(self.config, self._keys)
        opened.stack.push_async_callback(providers.close)
        runtime = await asyncio.to_thread(Runtime, self.config, database, providers, stores=self._stores)
        opened.stack.push_async_callback(runtime.close)
        return runtime


class _NoDatabase(Database):
    """Used where nothing may be saved."""

    def __init__(self) -> None:
        pass

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise SetupError("This needs the database. Give the conversation a user.")

    read = write = _refuse


class _Opened:
    """All that is open under one event loop."""

    def __init__(self) -> None:
        self.stack = AsyncExitStack()
        self.opening = asyncio.Lock()
        self.indexing = asyncio.Lock()
        self.runtimes: dict[object, Runtime] = {}
        self.indexed: set[object] = set()
        self.lifetime = self._live()
        self._databases: dict[str, Database] = {}

    async def database(self, url: str | None) -> Database:
        if url is None:
            return _NoDatabase()
        if url == IN_MEMORY:
            return await memory_database()
        if url not in self._databases:
            self._databases[url] = await asyncio.to_thread(Database, url)
            self.stack.push_async_callback(asyncio.to_thread, self._databases[url].close)
        return self._databases[url]

    async def _live(self) -> AsyncGenerator[None, None]:
        """`asyncio.run` closes suspended generators while its loop still runs, and offers no other such hook."""
        try:
            yield
        finally:
            del _by_loop[asyncio.get_running_loop()]
            await self.stack.aclose()


_by_loop: dict[asyncio.AbstractEventLoop, _Opened] = {}


async def _opened() -> _Opened:
    loop = asyncio.get_running_loop()
    if loop not in _by_loop:
        _by_loop[loop] = _Opened()
        await anext(_by_loop[loop].lifetime)
    return _by_loop[loop]


async def close() -> None:
    """Writes pending user files and closes clients and databases. `asyncio.run` does this by itself."""
    if opened := _by_loop.get(asyncio.get_running_loop()):
        await opened.lifetime.aclose()
