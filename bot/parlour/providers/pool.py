"""Keeps one connection to each provider, and one running server for each local model."""

import asyncio
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from parlour.providers.endpoints import Endpoint
from parlour.providers.local.server import LocalServer

if TYPE_CHECKING:
    from parlour.providers.connection import Connection

Place = tuple[str, str]  # a provider, and for `local` a model


class Pool:
    """The open connections and local servers of one event loop."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._connections: dict[Place, Connection] = {}
        self._servers: dict[Place, LocalServer] = {}
        self._locks: defaultdict[Place, asyncio.Lock] = defaultdict(asyncio.Lock)

    def endpoint_of(self, provider: str) -> Endpoint | None:
        """Where the provider's open connection leads, unless Parlour runs its server."""
        connection = self._connections.get((provider, ""))
        return connection.endpoint if connection and not connection.endpoint.is_local else None

    async def connection(self, endpoint: Endpoint, model: str) -> "Connection":
        """Raises SetupError. A local server that has died is started again."""
        place = (endpoint.name, model if endpoint.is_local else "")
        async with self._locks[place]:
            if (server := self._servers.get(place)) and not server.running:
                await self._drop(place)
            if place not in self._connections:
                if endpoint.is_local:
                    endpoint = await self._serve(place, endpoint, model)
                endpoint.require()
                self._connections[place] = await asyncio.to_thread(_connect, endpoint)
            return self._connections[place]

    async def _serve(self, place: Place, endpoint: Endpoint, model: str) -> Endpoint:
        if place not in self._servers:
            self._servers[place] = LocalServer()
            await self._servers[place].start(self._folder, endpoint.settings, model)
        return replace(endpoint, url=self._servers[place].url, key=self._servers[place].key)

    async def _drop(self, place: Place) -> None:
        if connection := self._connections.pop(place, None):
            await connection.close()
        if server := self._servers.pop(place, None):
            await server.stop()

    async def close(self) -> None:
        for place in {*self._connections, *self._servers}:
            await self._drop(place)


def _connect(endpoint: Endpoint) -> "Connection":
    """Runs in a thread, since importing the SDK takes half a second."""
    from parlour.providers.connection import Connection

    return Connection(endpoint)
