"""Clients and databases, shared by every object of a program and closed with the event loop that opened them."""

import asyncio
from collections.abc import AsyncGenerator, Mapping
from contextlib import AsyncExitStack
from typing import Any, NoReturn

from parlour.app.runtime import Runtime
from parlour.config import Agent, Config
from parlour.config.providers import KeyedProvider
from parlour.errors import SetupError
from parlour.providers import Providers
from parlour.retrieval import FolderReport
from parlour.storage import Database


class Resources:
    """What an interface runs on. It opens nothing until it is used, and can be used under one loop after another."""

    def __init__(self, config: Config, keys: Mapping[str, KeyedProvider] | None = None, *, stores: bool) -> None:
        self.config = config
        self._keys = keys or {}
        self._url = config.database_url if stores else None
        self._identity = (repr(config), self._url, *self._keys.items())

    async def runtime(self) -> Runtime:
        opened = await _opened()
        if self._identity not in opened.runtimes:
            async with opened.opening:
                if self._identity not in opened.runtimes:
                    database = await opened.database(self._url)
                    providers = Providers(self.config, self._keys)
                    opened.stack.push_async_callback(providers.close)
                    runtime = await asyncio.to_thread(Runtime, self.config, database, providers, stores=bool(self._url))
                    opened.runtimes[self._identity] = runtime
                    opened.stack.push_async_callback(runtime.close)
        return opened.runtimes[self._identity]

    async def index(self, agent: Agent) -> FolderReport | None:
        """Brings the index of an agent's folder up to date, the first time that the agent is used."""
        if not (agent.retrieval and agent.documents):
            return None
        runtime = await self.runtime()
        opened = await _opened()
        library = (self._url, agent.library)
        async with opened.indexing:
            if library in opened.indexed:
                return None
            report = await runtime.library.sync_folder(agent.library, agent.documents, exclude=agent.documents_exclude)
            opened.indexed.add(library)
            return report


class _NoDatabase(Database):
    """Stands in where nothing may be saved. Only a search of documents can reach it."""

    def __init__(self) -> None:
        pass

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise SetupError('An agent with "retrieval" keeps its index in the database. Give the conversation a user.')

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
