"""Reserves the most that a call could cost before it runs, and settles what it did cost afterwards."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Generic, NamedTuple, Protocol

from parlour.background import Tasks
from parlour.config import Price
from parlour.errors import RefusedError
from parlour.policy import reserving
from parlour.policy.reserving import Grant, L, Need, Shortfall
from parlour.providers.pricing.prices import FREE, Prices, nanos, rates_for
from parlour.storage import Connection, Database, ledger
from parlour.storage.ledger import Cost, Reservation, Totals
from parlour.usage import NOTHING, Charge, Usage


class Spender(NamedTuple):
    """The rows of the reports that a call is added to."""

    user_id: int
    guild_id: int
    agent: str
    name: str


class Rules(Protocol[L]):
    """The budgets that a call must fit, and what to say about them."""

    @property
    def budgets(self) -> Sequence[L]: ...

    def day(self) -> int: ...

    def refusal(self, shortfall: Shortfall[L]) -> RefusedError: ...

    def nearly_spent(self, totals: Totals) -> Sequence[L]: ...

    async def warn(self, day: int) -> None:
        """Tells of the budgets that are nearly spent."""


class Billing(Generic[L]):
    """Bills the calls of one payer. Its method `call` is their Meter."""

    def __init__(
        self, database: Database, tasks: Tasks, prices: Prices, shard: int, spender: Spender, rules: Rules[L]
    ) -> None:
        self._database = database
        self._tasks = tasks
        self._prices = prices
        self._shard = shard
        self._spender = spender
        self._rules = rules

    @asynccontextmanager
    async def call(self, provider: str, model: str, most: Usage, /, *, spare_output: int = 0) -> AsyncIterator[Charge]:
        grant = await self._admit(provider, model, most, spare_output)
        charge = Charge(output_cut=grant.output_cut)
        try:
            yield charge
        finally:
            self._settle(grant, provider, model, charge)

    async def _admit(self, provider: str, model: str, most: Usage, spare_output: int) -> Grant:
        if most.dollars is not None:
            outcome = await self._reserve(_need(FREE, most, 0))
        elif self._prices.is_loaded(provider, model):
            outcome = await self._reserve(_need(self._prices.current(provider, model), most, spare_output))
        else:
            # A call that fits at the assumed price does not wait for the price table.
            outcome = await self._reserve(_need(self._prices.current(provider, model), most, 0))
            if isinstance(outcome, Grant):
                self._tasks.start(self._reprice(outcome.reservation, provider, model, most))
            else:
                price = await self._prices.rate(provider, model)
                outcome = await self._reserve(_need(price, most, spare_output))
        if isinstance(outcome, Shortfall):
            raise self._rules.refusal(outcome)
        return outcome

    async def _reprice(self, held: Reservation, provider: str, model: str, most: Usage) -> None:
        """Replaces the assumed price in a running call's reservation, so that it leaves room for other calls."""
        need = _need(await self._prices.rate(provider, model), most, 0)
        await self._database.write(ledger.reprice, held, need.most.nanos)

    async def _reserve(self, need: Need) -> Grant | Shortfall[L]:
        rules = self._rules
        writing = self._database.write(
            reserving.reserve, self._shard, rules.day(), self._spender.agent, rules.budgets, need
        )
        try:
            return await asyncio.shield(writing)
        except asyncio.CancelledError:
            writing.add_done_callback(self._give_back)
            await asyncio.wait([writing])  # or a bot that is stopping could close its database first
            raise

    def _give_back(self, writing: "asyncio.Future[Grant | Shortfall[L]]") -> None:
        """The call was stopped before it began."""
        if not writing.exception() and isinstance(grant := writing.result(), Grant):
            self._tasks.watch(self._database.write_patiently(ledger.settle, grant.reservation, Cost()))

    def _settle(self, grant: Grant, provider: str, model: str, charge: Charge) -> None:
        """Queues the write at once, so that the next reservation comes after it. The answer does not wait for it."""
        served = self._prices.note_reply(provider, model, charge.model, charge.used.dollars)
        needs_price = any(part != NOTHING and part.dollars is None for part in (charge.used, charge.lost))
        price = self._prices.current(provider, model, served)
        cost = _cost_of(price, charge)
        used = charge.used + charge.lost
        is_provisional = needs_price and not self._prices.is_loaded(provider, model, served)
        held = grant.reservation
        writing = self._database.write_patiently(_settle, held, self._spender, used, cost)

        async def follow_up() -> None:
            final = cost
            if await writing and is_provisional:
                final = _cost_of(await self._prices.rate(provider, model, served), charge)
                await self._correct(held, final.nanos - cost.nanos)
            if self._may_be_low(grant, final):
                await self._rules.warn(held.day)

        if is_provisional or self._may_be_low(grant, cost):
            self._tasks.start(follow_up())
        else:
            self._tasks.watch(writing)

    def _may_be_low(self, grant: Grant, cost: Cost) -> bool:
        """The reservation's totals include the most that was expected, so most calls need not read them again."""
        cost_more = any(spent > reserved for spent, reserved in zip(cost, grant.cost, strict=True))
        return cost_more or bool(self._rules.nearly_spent(grant.reservation.totals))

    async def _correct(self, held: Reservation, nanos: int) -> None:
        if nanos:
            user_id, guild_id, agent, _name = self._spender
            await self._database.write_patiently(ledger.correct, held, guild_id, user_id, agent, nanos)


def _need(price: Price, most: Usage, spare_output: int) -> Need:
    """Reserves at least one token, so that a member with an empty budget cannot use up the bot's transcriptions."""
    if not most.input:
        most = replace(most, input=1)
    rates = rates_for(price, most)
    if (rates.cache_write or 0) > rates.input:
        most = replace(most, cache_written=most.input)
    least = replace(most, output=most.output - spare_output)
    return Need(_cost(price, most), _cost(price, least), most.output, spare_output)


def _cost(price: Price, usage: Usage) -> Cost:
    return Cost(usage.tokens, nanos(price, usage), usage.extra_calls)


def _cost_of(price: Price, charge: Charge) -> Cost:
    return Cost(*map(sum, zip(_cost(price, charge.used), _cost(price, charge.lost), strict=True)))


def _settle(connection: Connection, held: Reservation, spender: Spender, used: Usage, cost: Cost) -> bool:
    if not ledger.settle(connection, held, cost):
        return False
    if used != NOTHING or cost.nanos:
        user_id, guild_id, agent, name = spender
        ledger.record(connection, held.day, guild_id, user_id, name, agent, used, cost.nanos)
    return True
