"""Discord's gateway and REST API on loopback, with its latency, size limits and rate limits."""

import asyncio
import json
import time
import zlib
from collections import Counter
from collections.abc import Awaitable, Callable

from aiohttp import WSMsgType, web

from . import rules
from .world import Channel, Guild, Interaction, Json, Message, User, snowflake

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]
MESSAGE_CONTENT_INTENT = 1 << 15
MESSAGE_CONTENT_FLAG = 1 << 19


def ok(data: object, status: int = 200, headers: dict[str, str] | None = None) -> web.Response:
    # discord.py compares the content type exactly, so it must carry no charset.
    return web.Response(body=json.dumps(data).encode(), status=status, headers=headers, content_type="application/json")


class Refused(Exception):
    def __init__(self, status: int, code: int, reason: str) -> None:
        self.status, self.code, self.reason = status, code, reason


class DiscordServer:
    def __init__(self, round_trip: float = 0.0, rate_limits: bool = True) -> None:
        self.round_trip, self.rate_limits = round_trip, rate_limits
        self.content_intent_granted = True
        self.origin = ""
        self.bot, self.owner = User("RigBot", bot=True), User("owner", admin=True)
        self.users = {self.bot.id: self.bot, self.owner.id: self.owner}
        self.guilds: list[Guild] = []
        self.channels: dict[int, Channel] = {}
        self.messages: dict[int, Message] = {}
        self.interactions: dict[str, Interaction] = {}
        self.uploads: dict[str, bytes] = {}
        self.commands: list[Json] = []
        self.requests: Counter[str] = Counter()
        self.violations: list[str] = []
        self.pings: list[str] = []
        self.rate_limited = 0
        self.intents = 0
        self.identified = asyncio.Event()
        self._socket: web.WebSocketResponse | None = None
        self._sequence = 0
        self._global = rules.Bucket(rules.GLOBAL_PER_SECOND, 1.0)
        self._buckets: dict[tuple[str, str], rules.Bucket] = {}

    def app(self) -> web.Application:
        app = web.Application(middlewares=[self._network], client_max_size=32 << 20)
        app.router.add_get("/gateway", self._gateway)
        app.router.add_get("/cdn/{upload}/{name}", self._download)
        routes: list[tuple[str, str, Handler]] = [
            ("GET", "/users/@me", self._me),
            ("GET", "/users/{user}", self._user),
            ("GET", "/guilds/{guild}", self._guild),
            ("GET", "/oauth2/applications/@me", self._application),
            ("GET", "/applications/@me", self._application),
            ("GET", "/gateway/bot", self._gateway_bot),
            ("GET PUT", "/applications/{app}/commands", self._commands),
            ("GET", "/guilds/{guild}/members/{user}", self._member),
            ("POST", "/users/@me/channels", self._open_dm),
            ("GET PATCH", "/channels/{channel}", self._channel),
            ("POST", "/channels/{channel}/typing", self._nothing),
            ("PUT DELETE", "/channels/{channel}/thread-members/{user}", self._nothing),
            ("PUT DELETE", "/channels/{channel}/messages/{message}/reactions/{emoji}/@me", self._nothing),
            ("POST", "/channels/{channel}/threads", self._open_thread),
            ("POST", "/channels/{channel}/messages/{message}/threads", self._open_thread),
            ("GET", "/channels/{channel}/messages", self._history),
            ("POST", "/channels/{channel}/messages", self._send),
            ("GET PATCH DELETE", "/channels/{channel}/messages/{message}", self._message),
            ("POST", "/interactions/{id}/{token}/callback", self._callback),
            ("POST", "/webhooks/{app}/{token}", self._follow_up),
            ("GET PATCH DELETE", "/webhooks/{app}/{token}/messages/{message}", self._message),
        ]
        for methods, path, handler in routes:
            for method in methods.split():
                app.router.add_route(method, "/api/v10" + path, handler)
        return app

    async def dispatch(self, event: str, data: Json) -> None:
        if self._socket is not None and not self._socket.closed:
            self._sequence += 1
            await self._socket.send_json({"op": 0, "t": event, "s": self._sequence, "d": data})

    def store(self, message: Message) -> Message:
        self.messages[message.id] = message
        message.versions.append((time.monotonic(), message.text))
        return message

    def upload(self, name: str, data: bytes, content_type: str | None) -> Json:
        key = str(snowflake())
        self.uploads[key] = data
        url = f"http://{self.origin}/cdn/{key}/{name}"
        return {
            "id": key,
            "filename": name,
            "size": len(data),
            "url": url,
            "proxy_url": url,
            "content_type": content_type,
        }

    # The network

    @web.middleware
    async def _network(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if not request.path.startswith("/api/"):
            return await handler(request)

        await asyncio.sleep(self.round_trip / 2)
        response = await self._answer(request, handler)
        await asyncio.sleep(self.round_trip / 2)
        return response

    async def _answer(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        resource = request.match_info.route.resource
        if resource is None:
            self.violations.append(f"route that the rig lacks: {request.method} {request.path}")
            return ok({"code": 0, "message": "404: Not Found"}, 404)
        route = f"{request.method} {resource.canonical.removeprefix('/api/v10')}"
        self.requests[route] += 1
        match = request.match_info
        major = match.get("channel") or match.get("token") or match.get("guild") or ""
        is_write = "channel" in match and request.method != "GET"
        size = (rules.WRITES_PER_CHANNEL if is_write else rules.OTHER_PER_ROUTE) if self.rate_limits else (10**6, 1.0)
        bucket = self._buckets.setdefault((route, major), rules.Bucket(*size))
        name = f"{zlib.crc32(route.encode()):x}"
        over_global = self.rate_limits and "token" not in match and not self._global.take()
        if over_global or not bucket.take():
            self.rate_limited += 1
            wait = (self._global if over_global else bucket).wait
            headers = {"Via": "1.1 rig", "Retry-After": str(int(wait) + 1)}
            headers |= {"X-RateLimit-Global": "true"} if over_global else bucket.headers(name)
            return ok(
                {"message": "You are being rate limited.", "retry_after": wait, "global": over_global}, 429, headers
            )
        try:
            response = await handler(request)
        except Refused as refused:
            if refused.code not in (10007, 10008):  # asking after a stranger or a deleted message is no fault
                self.violations.append(f"{route}: {refused.reason}")
            response = ok({"code": refused.code, "message": refused.reason}, refused.status)
        response.headers.update(bucket.headers(name))
        return response

    async def _gateway(self, request: web.Request) -> web.StreamResponse:
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"op": 10, "d": {"heartbeat_interval": 41250}})
        async for frame in socket:
            packet = frame.json() if frame.type is WSMsgType.TEXT else {"op": None}
            if packet["op"] == 1:
                await socket.send_json({"op": 11})
            elif packet["op"] == 2:
                self.intents = packet["d"]["intents"]
                if self.intents & MESSAGE_CONTENT_INTENT and not self.content_intent_granted:
                    await socket.close(code=4014)
                    break
                self._socket = socket
                await self._send_ready()
            elif packet["op"] == 6:
                self._socket = socket
                await self.dispatch("RESUMED", {})
        return socket

    async def _send_ready(self) -> None:
        await self.dispatch("READY", {
            "v": 10, "user": self.bot.payload(), "session_id": "rig", "shard": [0, 1],
            "resume_gateway_url": f"ws://{self.origin}/gateway", "application": {"id": str(self.bot.id), "flags": self._flags},
            "guilds": [{"id": str(guild.id), "unavailable": True} for guild in self.guilds],
        })  # fmt: skip
        for guild in self.guilds:
            await self.dispatch("GUILD_CREATE", guild.payload(self.bot))
        self.identified.set()

    # The application and its surroundings

    @property
    def _flags(self) -> int:
        return MESSAGE_CONTENT_FLAG * self.content_intent_granted

    async def _nothing(self, _: web.Request) -> web.Response:
        return web.Response(status=204)

    async def _me(self, _: web.Request) -> web.Response:
        return ok(self.bot.payload())

    async def _user(self, request: web.Request) -> web.Response:
        return ok(self.users[int(request.match_info["user"])].payload())

    async def _guild(self, request: web.Request) -> web.Response:
        return ok(next(g for g in self.guilds if g.id == int(request.match_info["guild"])).payload(self.bot))

    async def _application(self, _: web.Request) -> web.Response:
        return ok({"id": str(self.bot.id), "name": self.bot.name, "description": "", "icon": None, "bot_public": True,
                   "bot_require_code_grant": False, "owner": self.owner.payload(), "verify_key": "", "flags": self._flags})  # fmt: skip

    async def _gateway_bot(self, _: web.Request) -> web.Response:
        limit = {"total": 1000, "remaining": 1000, "reset_after": 0, "max_concurrency": 1}
        return ok({"url": f"ws://{self.origin}/gateway", "shards": 1, "session_start_limit": limit})

    async def _commands(self, request: web.Request) -> web.Response:
        if request.method == "PUT":
            extra = {"application_id": str(self.bot.id), "version": "1", "description": ""}
            self.commands = [extra | command | {"id": str(snowflake())} for command in await request.json()]
        return ok(self.commands)

    async def _member(self, request: web.Request) -> web.Response:
        guild = next(g for g in self.guilds if g.id == int(request.match_info["guild"]))
        user = self.users.get(int(request.match_info["user"]))
        if user is None or user in guild.outsiders:
            raise Refused(404, 10007, "Unknown Member")
        return ok(guild.member(user))

    async def _download(self, request: web.Request) -> web.Response:
        data = self.uploads.get(request.match_info["upload"])
        return web.Response(status=404) if data is None else web.Response(body=data)

    def dm(self, user: User) -> Channel:
        channel = next((c for c in self.channels.values() if c.recipient is user), None) or Channel(
            "dm", recipient=user
        )
        return self.channels.setdefault(channel.id, channel)

    async def _open_dm(self, request: web.Request) -> web.Response:
        return ok(self.dm(self.users[int((await request.json())["recipient_id"])]).payload())

    def _channel_of(self, request: web.Request) -> Channel:
        return self.channels[int(request.match_info["channel"])]

    async def _channel(self, request: web.Request) -> web.Response:
        return ok(self._channel_of(request).payload())

    async def _open_thread(self, request: web.Request) -> web.Response:
        parent, body = self._channel_of(request), await request.json()
        if not parent.guild or parent.parent or not 0 < len(body["name"]) <= 100:
            raise Refused(400, 50035, "thread outside a text channel, or name not 1-100")
        thread = Channel(
            body["name"], parent.guild, parent=parent, staff_only=body.get("type") == 12, owner_id=self.bot.id
        )
        thread.id = int(request.match_info.get("message", thread.id))
        self.channels[thread.id] = thread
        parent.guild.channels.append(thread)
        await self.dispatch("THREAD_CREATE", thread.payload() | {"newly_created": True})
        return ok(thread.payload())

    # Messages

    async def _read(self, request: web.Request) -> tuple[Json, dict[str, bytes]]:
        if request.content_type == "application/json":
            return await request.json(), {}
        form = await request.post()
        files = {part.filename: part.file.read() for part in form.values() if isinstance(part, web.FileField)}
        return json.loads(str(form["payload_json"])), files

    def _check(self, body: Json) -> None:
        if reason := rules.refusal(body):
            raise Refused(400, 50035, reason)
        self.pings += rules.pings(body)

    def _write(self, message: Message, body: Json, files: dict[str, bytes], may_be_empty: bool = False) -> Message:
        self._check(body)
        merged = message.body | body | {"flags": (message.body.get("flags") or 0) | (body.get("flags") or 0)}
        shown = (merged.get("content") or "").strip() or merged.get("embeds") or merged.get("components")
        if not (shown or files or message.files or may_be_empty):
            raise Refused(400, 50006, "Cannot send an empty message")
        message.body, message.files = merged, message.files | files
        return self.store(message)

    async def _echo(self, event: str, message: Message) -> web.Response:
        if not message.ephemeral:
            await self.dispatch(event, message.payload())
        return ok(message.payload())

    async def _history(self, request: web.Request) -> web.Response:
        channel, before = self._channel_of(request), int(request.query.get("before", 1 << 63))
        found = [m for m in self.messages.values() if m.channel is channel and m.id < before and not m.ephemeral]
        return ok([m.payload() for m in found[::-1][: int(request.query.get("limit", 50))]])

    async def _send(self, request: web.Request) -> web.Response:
        body, files = await self._read(request)
        reference = body.get("message_reference") or {}
        reply_to = self.messages.get(int(reference.get("message_id", 0)))
        if reference and reply_to is None and reference.get("fail_if_not_exists", True):
            raise Refused(400, 50035, "message_reference: Unknown message")
        if body.get("enforce_nonce"):
            for earlier in self.messages.values():
                if earlier.body.get("nonce") == body["nonce"]:
                    return ok(earlier.payload())
        message = Message(self._channel_of(request), self.bot, {}, reply_to)
        return await self._echo("MESSAGE_CREATE", self._write(message, body, files))

    async def _message(self, request: web.Request) -> web.Response:
        key = request.match_info["message"]
        if key == "@original":
            message = self.interactions[request.match_info["token"]].original
        else:
            message = self.messages.get(int(key))
        if message is None:
            raise Refused(404, 10008, "Unknown Message")
        if request.method == "DELETE":
            self.messages.pop(message.id, None)
            return web.Response(status=204)
        if request.method == "PATCH":
            return await self._echo("MESSAGE_UPDATE", self._write(message, *await self._read(request)))
        return ok(message.payload())

    # Interactions

    async def _callback(self, request: web.Request) -> web.Response:
        interaction = self.interactions[request.match_info["token"]]
        if interaction.acknowledged_at:
            raise Refused(400, 40060, "Interaction has already been acknowledged.")
        if time.monotonic() - interaction.sent_at > 3:
            raise Refused(404, 10062, "Unknown interaction: not acknowledged within 3 s")
        callback, files = await self._read(request)
        kind, body = callback["type"], callback.get("data") or {}
        message = None
        if kind in (4, 5):
            message = self._write(Message(interaction.channel, self.bot, {}), body, files, may_be_empty=kind == 5)
        elif kind in (6, 7) and interaction.source:
            message = self._write(interaction.source, body, files)
        else:
            self._check(body)
        interaction.acknowledged_at, interaction.callback, interaction.original = time.monotonic(), callback, message
        resource: Json = {"type": kind}
        summary: Json = {"id": str(interaction.id), "type": kind}
        if message:
            interaction.messages.append(message)
            resource["message"] = message.payload()
            summary |= {"response_message_id": str(message.id), "response_message_loading": kind == 5,
                        "response_message_ephemeral": message.ephemeral}  # fmt: skip
        return ok({"interaction": summary, "resource": resource})

    async def _follow_up(self, request: web.Request) -> web.Response:
        interaction = self.interactions[request.match_info["token"]]
        if not interaction.acknowledged_at:
            raise Refused(404, 10015, "Unknown Webhook: follow-up before the acknowledgement")
        body, files = await self._read(request)
        original = interaction.original
        if original and interaction.callback["type"] == 5 and len(original.versions) == 1:
            body["flags"] = (body.get("flags") or 0) & ~64  # it replaces "thinking…" and keeps its visibility
            return await self._echo("MESSAGE_UPDATE", self._write(original, body, files))
        message = self._write(Message(interaction.channel, self.bot, {}), body, files)
        interaction.messages.append(message)
        return await self._echo("MESSAGE_CREATE", message)
