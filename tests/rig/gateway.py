"""Discord's gateway: sessions, shards, resuming, and the ways a connection fails."""

import asyncio
import json
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from aiohttp import WSMsgType, web

from .waiting import until
from .world import Json, snowflake

if TYPE_CHECKING:
    from .state import DiscordState

MESSAGE_CONTENT_INTENT = 1 << 15
DISPATCH, HEARTBEAT, IDENTIFY, RESUME, RECONNECT, INVALID_SESSION, HELLO, HEARTBEAT_ACK = 0, 1, 2, 6, 7, 9, 10, 11
REQUEST_MEMBERS = 8
REPLAYABLE_EVENTS = 5000


@dataclass(eq=False)
class Connection:
    socket: web.WebSocketResponse
    transport: asyncio.Transport
    silent: bool = False
    read_up_to: int = 0

    @property
    def live(self) -> bool:
        return not (self.silent or self.socket.closed or self.transport.is_closing())

    async def send(self, frame: str | Json) -> None:
        if self.live:
            with suppress(ConnectionError):  # the bot may be killed at any moment
                await self.socket.send_str(frame if isinstance(frame, str) else json.dumps(frame))


@dataclass(eq=False)
class Session:
    shard: int
    shards: int
    connection: Connection
    id: str = field(default_factory=lambda: str(snowflake()))
    sequence: int = 0
    frames: deque[tuple[int, str]] = field(default_factory=lambda: deque(maxlen=REPLAYABLE_EVENTS))

    def covers(self, guild_id: int) -> bool:
        return (guild_id >> 22) % self.shards == self.shard

    async def send(self, event: str, data: Json) -> None:
        self.sequence += 1
        frame = json.dumps({"op": DISPATCH, "t": event, "s": self.sequence, "d": data})
        self.frames.append((self.sequence, frame))
        await self.connection.send(frame)


class Gateway:
    def __init__(self, discord: "DiscordState") -> None:
        self._discord = discord
        self.shards = 1  # what /gateway/bot recommends
        self.heartbeat_seconds = 41.25
        self.session_start_limit = {"total": 1000, "remaining": 1000, "reset_after": 0, "max_concurrency": 1}
        self.identifies = self.resumes = 0
        self.names_members = True
        self.sessions: dict[str, Session] = {}
        self._reachable = asyncio.Event()
        self._reachable.set()

    @property
    def url(self) -> str:
        return f"ws://{self._discord.origin}/gateway"

    def live(self, shard: int | None = None) -> list[Session]:
        return [s for s in self.sessions.values() if s.connection.live and shard in (None, s.shard)]

    async def dispatch(self, event: str, data: Json) -> None:
        guild_id = data["id"] if event in ("GUILD_CREATE", "GUILD_DELETE") else data.get("guild_id", 0)
        for session in list(self.sessions.values()):
            if session.covers(int(guild_id)):
                await session.send(event, data)

    async def delivered(self) -> None:
        """Waits until the bot has read every event so far, which its heartbeats tell."""
        targets = [(session.connection, session.sequence) for session in self.live()]
        for connection, _ in targets:
            await connection.send({"op": HEARTBEAT, "d": None})
        await until(lambda: all(c.read_up_to >= sequence or not c.live for c, sequence in targets))

    # Faults

    def drop(self, shard: int | None = None) -> None:
        for session in self.live(shard):
            session.connection.transport.abort()

    def go_silent(self, shard: int | None = None) -> None:
        for session in self.live(shard):
            session.connection.silent = True

    async def ask_to_reconnect(self, shard: int | None = None) -> None:
        for session in self.live(shard):
            await session.connection.send({"op": RECONNECT, "d": None})

    async def invalidate(self, shard: int | None = None) -> None:
        for session in self.live(shard):
            del self.sessions[session.id]
            await session.connection.send({"op": INVALID_SESSION, "d": False})

    @asynccontextmanager
    async def outage(self) -> AsyncIterator[None]:
        """Drops every connection, and lets the bot back in only once the block ends."""
        self._reachable.clear()
        self.drop()
        try:
            yield
        finally:
            self._reachable.set()

    # The protocol

    async def serve(self, request: web.Request) -> web.StreamResponse:
        await self._reachable.wait()
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        connection = Connection(socket, request.transport)
        await connection.send({"op": HELLO, "d": {"heartbeat_interval": int(self.heartbeat_seconds * 1000)}})
        handlers = {HEARTBEAT: self._heartbeat, IDENTIFY: self._identify, RESUME: self._resume}
        if self.names_members:
            handlers[REQUEST_MEMBERS] = self._request_members
        while (frame := await socket.receive()).type is WSMsgType.TEXT:
            packet = frame.json()
            if handler := handlers.get(packet["op"]):
                await handler(connection, packet["d"])
        if frame.type is WSMsgType.CLOSE and frame.data in (1000, 1001) and not connection.silent:
            self.sessions = {key: s for key, s in self.sessions.items() if s.connection is not connection}
        return socket

    async def _heartbeat(self, connection: Connection, sequence: int | None) -> None:
        connection.read_up_to = sequence or 0
        await connection.send({"op": HEARTBEAT_ACK})

    async def _request_members(self, _connection: Connection, request: Json) -> None:
        guild = next(guild for guild in self._discord.guilds if guild.id == int(request["guild_id"]))
        users = [self._discord.users.get(int(user_id)) for user_id in request["user_ids"][:100]]
        found = [guild.member(user) for user in users if user and user not in guild.outsiders]
        chunk = {"guild_id": str(guild.id), "members": found, "chunk_index": 0, "chunk_count": 1}
        await asyncio.sleep(self._discord.round_trip)
        await self.dispatch("GUILD_MEMBERS_CHUNK", chunk | {"nonce": request["nonce"]})

    def _close_code(self, identity: Json) -> int | None:
        shard, shards = identity.get("shard", (0, 1))
        if identity["token"] != self._discord.token:
            return 4004
        if not 0 <= shard < shards:
            return 4010
        if identity["intents"] & MESSAGE_CONTENT_INTENT and not self._discord.content_intent_granted:
            return 4014
        return None

    async def _identify(self, connection: Connection, identity: Json) -> None:
        discord = self._discord
        self.identifies += 1
        if self.session_start_limit["remaining"] > 0:
            self.session_start_limit["remaining"] -= 1
        else:
            discord.violations.append("identified with no session starts left")
        if code := self._close_code(identity):
            await connection.socket.close(code=code)
            return
        discord.intents = identity["intents"]
        session = Session(*identity.get("shard", (0, 1)), connection)
        self.sessions = {key: s for key, s in self.sessions.items() if s.connection.live or s.shard != session.shard}
        self.sessions[session.id] = session
        guilds = [guild for guild in discord.guilds if guild.joined and session.covers(guild.id)]
        await session.send("READY", {
            "v": 10, "user": discord.bot.payload(), "session_id": session.id, "shard": [session.shard, session.shards],
            "resume_gateway_url": self.url, "application": {"id": str(discord.bot.id), "flags": discord.flags},
            "guilds": [{"id": str(guild.id), "unavailable": True} for guild in guilds],
        })  # fmt: skip
        for guild in guilds:
            await session.send("GUILD_CREATE", guild.payload(discord.bot) | {"unavailable": False})
        discord.identified.set()

    async def _resume(self, connection: Connection, data: Json) -> None:
        session, sent = self.sessions.get(data["session_id"]), data["seq"]
        if session is None or session.sequence - sent > REPLAYABLE_EVENTS:
            await connection.send({"op": INVALID_SESSION, "d": False})
            return
        while sent < session.sequence:  # more events may arrive during the replay
            for sent_now, frame in [pair for pair in session.frames if pair[0] > sent]:
                await connection.send(frame)
                sent = sent_now
        session.connection = connection
        self.resumes += 1
        await session.send("RESUMED", {})
