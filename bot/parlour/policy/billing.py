"""Reserves the most that a call could cost before it runs, and settles what it did cost afterwards."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial

from parlour.background import Tasks
from parlour.config import Config, Price
from parlour.policy import budget_notices
from parlour.policy.budgets import Budget, Grant, Need, Payer, Shortfall, budgets_of, nearly_spent, reserve, today
from parlour.policy.caller import Platform
from parlour.providers.pricing.prices import FREE, Prices, nanos, rates_for
from parlour.storage import Connection, Database, ledger
from parlour.storage.ledger import Cost, Reservation
from parlour.usage import NOTHING, Charge, Meter, Usage


class Billing:
    """Gives each payer a meter that keeps their calls within the budgets."""

    def __init__(self, config: Config, database: Database, platform: Platform, tasks: Tasks) -> None:
        self._limits = config.file.limits
        self._database = database
        self._platform = platform
        self._tasks = tasks
        self.prices = Prices(config)

    def budgets_of(self, payer: Payer) -> list[Budget]:
        return budgets_of(payer, self._limits)

    def meter(self, payer: Payer) -> Meter:
        return partial(self._call, payer)

    @asynccontextmanager
    async def _call(
        self, payer: Payer, provider: str, model: str, most: Usage, /, *, spare_output: int = 0
    ) -> AsyncIterator[Charge]:
        grant = await self._admit(payer, provider, model, most, spare_output)
        charge = Charge(output_cut=grant.output_cut)
        try:
            yield charge
        finally:
            self._settle(payer, grant, provider, model, charge)

    async def _admit(self, payer: Payer, provider: str, model: str, most: Usage, spare_output: int) -> Grant:
        if most.dollars is not None:
            outcome = await self._reserve(payer, _need(FREE, most, 0))
        elif self.prices.is_loaded(provider, model):
            outcome = await self._reserve(payer, _need(self.prices.current(provider, model), most, spare_output))
        else:
            # A call that fits at the assumed price does not wait for the price table.
            outcome = await self._reserve(payer, _need(self.prices.current(provider, model), most, 0))
            if isinstance(outcome, Grant):
                self._tasks.start(self._reprice(outcome.reservation, provider, model, most))
            else:
                price = await self.prices.rate(provider, model)
                outcome = await self._reserve(payer, _need(price, most, spare_output))
        if isinstance(outcome, Shortfall):
            raise budget_notices.refusal(outcome)
        return outcome

    async def _reprice(self, held: Reservation, provider: str, model: str, most: Usage) -> None:
        """Replaces the assumed price in a running call's reservation, so that it leaves room for other calls."""
        need = _need(await self.prices.rate(provider, model), most, 0)
        await self._database.write(ledger.reprice, held, need.most.nanos)

    async def _reserve(self, payer: Payer, need: Need) -> Grant | Shortfall:
        shard = min(self._platform.shard_ids)
        writing = self._database.write(reserve, shard, today(), payer.agent, self.budgets_of(payer), need)
        try:
            return await asyncio.shield(writing)
        except asyncio.CancelledError:
            writing.add_done_callback(self._give_back)
            await asyncio.wait([writing])  # or a bot that is stopping could close its database first
            raise

    def _give_back(self, writing: "asyncio.Future[Grant | Shortfall]") -> None:
        """The call was stopped before it began."""
        if not writing.exception() and isinstance(grant := writing.result(), Grant):
            self._tasks.watch(self._database.write_patiently(ledger.settle, grant.reservation, Cost()))

    def _settle(self, payer: Payer, grant: Grant, provider: str, model: str, charge: Charge) -> None:
        """Queues the write at once, so that the next reservation comes after it. It shares the next commit."""
        served = self.prices.note_reply(provider, model, charge.model, charge.used.dollars)
        needs_price = any(part != NOTHING and part.dollars is None for part in (charge.used, charge.lost))
        price = self.prices.current(provider, model, served)
        cost = _cost_of(price, charge)
        used = charge.used + charge.lost
        is_provisional = needs_price and not self.prices.is_loaded(provider, model, served)
        held = grant.reservation
        writing = self._database.write_with_next(_settle, held, payer, used, cost)

        async def follow_up() -> None:
            final = cost
            if await writing and is_provisional:
                final = _cost_of(await self.prices.rate(provider, model, served), charge)
                await self._correct(payer, held, final.nanos - cost.nanos)
            if _may_be_low(grant, final):
                await budget_notices.warn(self._database, self._platform, payer.guild_id, grant.budgets, held.day)

        if is_provisional or _may_be_low(grant, cost):
            self._tasks.start(follow_up())
        else:
            self._tasks.watch(writing)

    async def _correct(self, payer: Payer, held: Reservation, nanos: int) -> None:
        if nanos:
            await self._database.write_patiently(
                ledger.correct, held, payer.guild_id, payer.user_id, payer.agent, nanos
            )


def _may_be_low(grant: Grant, cost: Cost) -> bool:
    """The reservation's totals include the most that was expected, so most calls need not read them again."""
    cost_more = any(spent > reserved for spent, reserved in zip(cost, grant.cost, strict=True))
    return cost_more or bool(nearly_spent(grant.budgets, grant.reservation.totals))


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
    if charge.lost is NOTHING:
        return _cost(price, charge.used)
    return Cost(*map(sum, zip(_cost(price, charge.used), _cost(price, charge.lost), strict=True)))


def _settle(connection: Connection, held: Reservation, payer: Payer, used: Usage, cost: Cost) -> bool:
    if not ledger.settle(connection, held, cost):
        return False
    if used != NOTHING or cost.nanos:
        ledger.record(connection, held.day, payer.guild_id, payer.user_id, payer.name, payer.agent, used, cost.nanos)
    return True
