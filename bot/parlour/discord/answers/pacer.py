"""Owns the bot's budget of Discord requests, per route and bot-wide.

discord.py paces each route but not the global limit, serves requests in arrival order, and makes the one that empties
a route's bucket wait for the reset before it returns. This takes its place. Urgent requests (first words, final edits
and anything that is not part of an answer) go as soon as Discord's headers allow. Progress edits share what is left.
"""

import asyncio
import bisect
import math
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from operator import attrgetter
from time import monotonic
from typing import Any, Self

from aiohttp import ClientHandlerType, ClientRequest, ClientResponse
from cachetools import TTLCache
from discord import RateLimited
from discord.http import HTTPClient, Route

from parlour.discord import internals

GLOBAL_PER_SECOND = 50
LONGEST_WAIT_SECONDS = 30  # after a 429. Only an answer waits longer; any other request fails
BAN_SECONDS = 60  # where a ban does not say how long it lasts
# Part of the global budget is never given to progress edits. It grows with the answers that are about to begin.
LEAST_URGENT_SHARE = 0.06
MOST_URGENT_SHARE = 0.25
KEPT_FOR_A_BEGINNING = 0.6  # requests; less than one, because the answers do not all begin at the same moment
BUSY_SHARE = 0.25  # of the budget, in answers at once. From there on, none gets quick first edits
TRIP_ALLOWANCE = 0.8  # of the quickest round trip
MAX_ALLOWANCE_SECONDS = 0.1
LAST_CALL_SECONDS = 0.35  # what is left in a bucket this close to its reset need not be kept for later

_held: ContextVar["Ticket | None"] = ContextVar("ticket", default=None)


@dataclass(slots=True)
class _Bucket:
    limit: int | None  # unknown until Discord has answered on this route
    remaining: int = 0
    resets_at: float = 0.0
    in_flight: int = 0

    def free(self, now: float) -> int:
        return (self.remaining if now < self.resets_at else self.limit or 1) - self.in_flight


@dataclass(eq=False)
class Ticket:
    """Permission for one request: `async with` waits for it."""

    pacer: "Pacer"
    route: Route | None  # none for a request on an interaction's token, which no budget here covers
    bucket: _Bucket
    urgent: bool
    not_before: float
    due_at: float = 0.0
    granted_at: float = 0.0
    granted: asyncio.Future[None] = field(default_factory=lambda: asyncio.get_running_loop().create_future())

    def hurry(self) -> None:
        self.urgent = True
        self.not_before = 0.0
        if self in self.pacer.waiting:
            self.pacer.waiting.remove(self)
            self.pacer.enqueue(self)

    async def __aenter__(self) -> Self:
        self.pacer.enqueue(self)
        try:
            await self.granted
        except asyncio.CancelledError:
            if self in self.pacer.waiting:
                self.pacer.waiting.remove(self)
            elif not self.granted.cancelled():
                self.pacer.release(self)
            raise
        _held.set(self)
        return self

    async def __aexit__(self, *_: object) -> None:
        _held.set(None)
        self.pacer.release(self)


class _Listener:
    """Takes the place of discord.py's own limiter, to read each response's headers."""

    remaining = 0

    def update(self, response: ClientResponse, **_: object) -> None:
        if ticket := _held.get():
            ticket.pacer.learn(ticket, response)

    def is_inactive(self) -> bool:
        return True

    async def __aenter__(self) -> None: ...

    async def __aexit__(self, *_: object) -> None: ...


class Pacer:
    """Decides when each request to Discord may go."""

    def __init__(self, share: float = 1.0) -> None:
        """`share` is this process's part of the global limit."""
        self.per_second = max(1, int(GLOBAL_PER_SECOND * share))
        self.waiting: list[Ticket] = []
        self._in_flight = 0
        self._frees_at: deque[float] = deque()
        self._quickest_trip = math.inf
        self._buckets: TTLCache[tuple[str, str], _Bucket] = TTLCache(math.inf, 60)
        self._learnt: dict[str, tuple[str, int]] = {}  # by route: the name of Discord's bucket, and its limit
        self._answers: Counter[int] = Counter()
        self._beginning = 0
        self._timer: asyncio.TimerHandle | None = None
        self._wakes_at = math.inf
        self._closed_until: dict[tuple[str, str] | None, float] = {}  # by route, or under None for all of them

    def install(self, http: HTTPClient) -> None:
        send = http.request
        listener = _Listener()

        async def request(route: Route, **options: Any) -> Any:
            if not _held.get() and (seconds := self.closed_for(route)) > LONGEST_WAIT_SECONDS:
                raise RateLimited(seconds)
            options["middlewares"] = [*options.get("middlewares", ()), self._notice_long_wait]
            try:
                async with nullcontext() if _held.get() else self.ticket(route):
                    return await send(route, **options)
            except asyncio.CancelledError:
                internals.end_global_pause_soon(http)
                raise

        internals.replace_rate_limiter(http, request, listener)

    def refuse_long_waits(self, http: HTTPClient) -> None:
        http.max_ratelimit_timeout = LONGEST_WAIT_SECONDS

    def closed_for(self, route: Route | None) -> float:
        """For how many more seconds a long 429 closes this route."""
        if not (route and self._closed_until):
            return 0.0
        now = monotonic()
        self._closed_until = {key: until for key, until in self._closed_until.items() if until > now}
        return max(self._closed_until.get(key, now) for key in (None, _key(route))) - now

    async def _notice_long_wait(self, request: ClientRequest, send: ClientHandlerType) -> ClientResponse:
        """Shows the pacer each 429, which discord.py keeps to itself."""
        response = await send(request)
        if response.status != 429 or not ((ticket := _held.get()) and ticket.route):
            return response
        if response.headers.get("Via") and response.content_type == "application/json":
            refusal = await response.json()
        else:  # Cloudflare's ban, which covers every route
            refusal = {"retry_after": response.headers.get("Retry-After", BAN_SECONDS), "global": True}
        seconds = float(refusal["retry_after"])
        if seconds > LONGEST_WAIT_SECONDS:
            self._closed_until[None if refusal.get("global") else _key(ticket.route)] = monotonic() + seconds
        return response

    def ticket(self, route: Route | None, *, urgent: bool = True, not_before: float = 0.0) -> Ticket:
        return Ticket(self, route, self._bucket(route) if route else _Bucket(None), urgent, not_before)

    @contextmanager
    def answering(self, place_id: int) -> Iterator[None]:
        """Keeps a request in reserve for the final edit of an answer in this channel, or through this webhook."""
        self._answers[place_id] += 1
        try:
            yield
        finally:
            self._answers[place_id] -= 1
            if not self._answers[place_id]:
                del self._answers[place_id]

    @property
    def is_busy(self) -> bool:
        """Whether so many answers are being written that their edits should be spread out from the start."""
        return self._answers.total() > self.per_second * BUSY_SHARE

    @contextmanager
    def beginning(self) -> Iterator[None]:
        """Keeps room in the bot-wide budget for first words that are about to come."""
        self._beginning += 1
        try:
            yield
        finally:
            self._beginning -= 1

    def _bucket(self, route: Route) -> _Bucket:
        name, limit = self._learnt.get(route.key, (route.key, None))
        major = route.major_parameters
        bucket = self._buckets.get((name, major)) or self._buckets.get((route.key, major)) or _Bucket(limit)
        self._buckets[name, major] = bucket
        return bucket

    def learn(self, ticket: Ticket, response: ClientResponse) -> None:
        self._quickest_trip = min(self._quickest_trip, monotonic() - ticket.granted_at)
        headers = response.headers
        bucket = ticket.bucket
        bucket.limit = int(headers.get("X-RateLimit-Limit", 1))
        remaining = int(headers["X-RateLimit-Remaining"])
        resets_at = monotonic() + float(headers.get("X-RateLimit-Reset-After", 1))
        if resets_at > bucket.resets_at + 0.5:
            bucket.remaining = remaining
            bucket.resets_at = resets_at
        elif resets_at > bucket.resets_at - 0.5:  # the same window, whose responses may come in any order
            bucket.remaining = min(remaining, bucket.remaining)
            bucket.resets_at = max(resets_at, bucket.resets_at)
        if ticket.route:
            self._learnt[ticket.route.key] = (headers.get("X-RateLimit-Bucket", ticket.route.key), bucket.limit)

    def release(self, ticket: Ticket) -> None:
        ticket.bucket.in_flight -= 1
        if ticket.route:
            self._in_flight -= 1
            self._frees_at.append(monotonic() + 1 - self._time_on_the_way(ticket))
        self.pump()

    def _time_on_the_way(self, ticket: Ticket) -> float:
        """Discord counts a request for one second from its arrival.

        This response took time to come back, and the next request will take time to get there. Together that is about
        a round trip, so most of the quickest one is safe to leave out of the wait. A request that was cancelled may
        still be on its way, and gets no such allowance.
        """
        if monotonic() - ticket.granted_at < self._quickest_trip:
            return 0.0
        return min(self._quickest_trip * TRIP_ALLOWANCE, MAX_ALLOWANCE_SECONDS)

    def enqueue(self, ticket: Ticket) -> None:
        """Urgent tickets come first, and then the progress edit that has been due for longest."""
        ticket.due_at = 0.0 if ticket.urgent else ticket.not_before or monotonic()
        bisect.insort(self.waiting, ticket, key=attrgetter("due_at"))
        self.pump()

    def pump(self) -> None:
        """Grants what can go now, and sets a timer for when that could next change."""
        now = monotonic()
        while self._frees_at and self._frees_at[0] <= now:
            self._frees_at.popleft()
        wake_at = math.inf
        is_progress_blocked = False
        for ticket in self.waiting.copy():
            if is_progress_blocked and ticket.route:
                continue
            if (ready_at := self._ready_at(ticket, now)) <= now:
                self._grant(ticket, now)
                continue
            wake_at = min(wake_at, ready_at)
            if ticket.not_before > now:
                break
            is_progress_blocked = not ticket.urgent and self._is_spent(ticket)
        if wake_at < self._wakes_at:
            if self._timer:
                self._timer.cancel()
            self._wakes_at = wake_at
            self._timer = asyncio.get_running_loop().call_later(wake_at - now + 0.001, self._wake)

    def _wake(self) -> None:
        self._wakes_at = math.inf
        self.pump()

    def _grant(self, ticket: Ticket, now: float) -> None:
        self.waiting.remove(ticket)
        if ticket.granted.cancelled():
            return
        ticket.bucket.in_flight += 1
        self._in_flight += ticket.route is not None
        ticket.granted_at = now
        ticket.granted.set_result(None)

    def _is_spent(self, ticket: Ticket) -> bool:
        """Whether the bot-wide budget has no room for such a request."""
        used = self._in_flight + len(self._frees_at)
        if ticket.urgent:
            return used >= self.per_second
        kept = max(self.per_second * LEAST_URGENT_SHARE, self._beginning * KEPT_FOR_A_BEGINNING)
        return used >= self.per_second - min(kept, self.per_second * MOST_URGENT_SHARE)

    def _ready_at(self, ticket: Ticket, now: float) -> float:
        """When to look at a ticket again. Infinity means when some request in flight returns."""
        bucket = ticket.bucket
        if ticket.not_before > now or not ticket.route:
            return ticket.not_before
        if seconds := self.closed_for(ticket.route):
            return now + seconds
        if self._is_spent(ticket):
            return self._frees_at[0] if self._frees_at else math.inf
        free = bucket.free(now)
        if free <= 0:
            return bucket.resets_at if now < bucket.resets_at else math.inf
        if ticket.urgent or free > self._kept(ticket.route):
            return now
        if now < bucket.resets_at:
            return bucket.resets_at - LAST_CALL_SECONDS
        return math.inf if bucket.in_flight else now  # opens a new window, or nothing would ever move

    def _kept(self, route: Route) -> int:
        """One request for each answer's final edit and, in a busy channel, one for an answer yet to begin."""
        answers = self._answers.get(int(route.channel_id or route.webhook_id or 0), 0)
        return answers + (answers > 1)


def _key(route: Route) -> tuple[str, str]:
    return route.key, route.major_parameters
