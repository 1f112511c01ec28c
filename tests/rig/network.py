"""What lies between the bot and a route: latency, the token check, rate limits, injected faults and the log."""

import asyncio
import json
import time
import zlib
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from aiohttp import web

from . import rules
from .rules import Refused, Unavailable
from .state import DiscordState

API = "/api/v10"
DROP = 0  # in place of a status: the connection breaks


@dataclass
class Request:
    time: float
    method: str
    route: str  # such as "POST /channels/{channel}/typing"
    path: str
    match: dict[str, str]
    query: Mapping[str, str]
    channel: int | None = None
    body: Any = field(default_factory=dict)
    files: list[tuple[str, bytes]] = field(default_factory=list, repr=False)
    status: int = DROP
    code: int = 0


Route = Callable[[Request], Awaitable[object]]  # returns JSON, or None for 204


@dataclass
class Fault:
    route: str
    status: int
    code: int
    times: float  # how many are still to come
    after_effect: bool
    retry_after: float
    is_global: bool


def ok(data: object, status: int = 200, headers: dict[str, str] | None = None) -> web.Response:
    # discord.py compares the content type exactly, so it must carry no charset.
    return web.Response(body=json.dumps(data).encode(), status=status, headers=headers, content_type="application/json")


def too_many(wait: float, headers: dict[str, str], code: int = 0) -> web.Response:
    body = {"message": "You are being rate limited.", "retry_after": wait, "global": "X-RateLimit-Global" in headers}
    return ok(body | {"code": code}, 429, {"Via": "1.1 rig", "Retry-After": str(int(wait) + 1)} | headers)


def bucket_name(request: Request) -> str:
    return f"{zlib.crc32(request.route.encode()):x}"


class Network(DiscordState):
    def __init__(self, round_trip: float = 0.0, rate_limits: bool = True) -> None:
        super().__init__()
        self.round_trip, self.rate_limits = round_trip, rate_limits
        self.requests: Counter[str] = Counter()
        self.log: list[Request] = []
        self.faults: list[Fault] = []
        self.rate_limited = 0
        self._global = rules.Bucket(rules.GLOBAL_PER_SECOND, 1.0)
        self._buckets: dict[tuple[str, str], rules.Bucket] = {}

    def fail(self, route: str, status: int, code: int = 0, times: float = 1, after_effect: bool = False,
             retry_after: float = 0.05, is_global: bool = False) -> Fault:  # fmt: skip
        """Fails the next requests whose route or path holds `route`; with `after_effect` they are carried out first."""
        self.faults.append(fault := Fault(route, status, code, times, after_effect, retry_after, is_global))
        return fault

    async def carry(self, handler: Route, incoming: web.Request) -> web.Response:
        await asyncio.sleep(self.round_trip / 2)
        request = await self._receive(incoming)
        if fault := self._next_fault(request):
            response = await self._inject(fault, request, handler)
        elif "token" not in request.match and incoming.headers.get("Authorization") != f"Bot {self.token}":
            response = ok({"code": 0, "message": "401: Unauthorized"}, 401)
        else:
            response = await self._limit(request, handler)
        request.status = DROP if response is None else response.status
        await asyncio.sleep(self.round_trip / 2)
        if response is None and incoming.transport:
            incoming.transport.abort()
        return web.Response() if response is None else response

    async def _receive(self, incoming: web.Request) -> Request:
        method, match = incoming.method, dict(incoming.match_info)
        route = f"{method} {incoming.match_info.route.resource.canonical.removeprefix(API)}"
        request = Request(time.monotonic(), method, route, incoming.path.removeprefix(API), match, incoming.query)
        if "channel" in match:
            request.channel = int(match["channel"])
        elif interaction := self.interactions.get(match.get("token", "")):
            request.channel = interaction.channel.id
        self.requests[route] += 1
        self.log.append(request)
        if incoming.content_type == "multipart/form-data":
            form = await incoming.post()
            request.body = json.loads(str(form["payload_json"]))
            for part in form.values():
                if isinstance(part, web.FileField):
                    request.files.append((part.filename, part.file.read()))
        elif incoming.can_read_body:
            request.body = await incoming.json()
        return request

    def _next_fault(self, request: Request) -> Fault | None:
        for fault in self.faults:
            if fault.times > 0 and (fault.route in request.route or fault.route in f"{request.method} {request.path}"):
                fault.times -= 1
                self.faults = [other for other in self.faults if other.times > 0]
                return fault
        return None

    async def _inject(self, fault: Fault, request: Request, handler: Route) -> web.Response | None:
        if fault.after_effect:
            await self._run(request, handler)
        request.code = fault.code
        if fault.status == DROP:
            return None
        if fault.is_global:
            return too_many(fault.retry_after, {"X-RateLimit-Global": "true"})
        if fault.status == 429:
            spent = rules.Bucket(5, fault.retry_after, used=5, resets_at=time.monotonic() + fault.retry_after)
            headers = spent.headers(bucket_name(request)) | {"X-RateLimit-Scope": "user"}
            return too_many(fault.retry_after, headers, fault.code)
        return ok({"code": fault.code, "message": "An injected fault"}, fault.status)

    async def _limit(self, request: Request, handler: Route) -> web.Response:
        match = request.match
        major = match.get("channel") or match.get("token") or match.get("guild") or ""
        is_write = "channel" in match and request.method != "GET"
        is_webhook = int(match.get("app", 0)) in self.webhooks
        size = rules.WRITES_PER_CHANNEL if is_write else rules.OTHER_PER_ROUTE
        if is_webhook:
            size = rules.WRITES_PER_WEBHOOK
        if not self.rate_limits:
            size = (10**6, 1.0)
        bucket = self._buckets.setdefault((request.route, major), rules.Bucket(*size))
        if self.rate_limits and (is_webhook or "token" not in match) and not self._global.take():
            self.rate_limited += 1
            return too_many(self._global.wait, {"X-RateLimit-Global": "true"})
        if not bucket.take():
            self.rate_limited += 1
            return too_many(bucket.wait, bucket.headers(bucket_name(request)))
        response = await self._run(request, handler)
        response.headers.update(bucket.headers(bucket_name(request)))
        return response

    async def _run(self, request: Request, handler: Route) -> web.Response:
        try:
            data = await handler(request)
        except Refused as refused:
            request.code = refused.code
            if not isinstance(refused, Unavailable):
                self.violations.append(f"{request.route}: {refused.reason}")
            return ok({"code": refused.code, "message": refused.reason}, refused.status)
        return web.Response(status=204) if data is None else ok(data)
