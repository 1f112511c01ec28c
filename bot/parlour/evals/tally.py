"""Adds up what calls cost, at the prices that budgets use."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from parlour.providers import Prices, nanos
from parlour.usage import NOTHING, Charge, Usage


class Tally:
    """Its method `meter` is a Meter that refuses nothing and writes to no ledger."""

    def __init__(self, prices: Prices) -> None:
        self._prices = prices
        self._charges: list[tuple[str, str, Charge]] = []

    @asynccontextmanager
    async def meter(self, provider: str, model: str, most: Usage, /, *, spare_output: int = 0) -> AsyncIterator[Charge]:
        charge = Charge()
        self._charges.append((provider, model, charge))
        yield charge

    @property
    def tokens(self) -> int:
        return sum(charge.used.tokens + charge.lost.tokens for _provider, _model, charge in self._charges)

    async def nanos(self) -> int:
        """The cost so far, in billionths of a dollar."""
        total = 0
        for provider, model, charge in self._charges:
            if (charge.used, charge.lost) != (NOTHING, NOTHING):
                served = self._prices.note_reply(provider, model, charge.model, charge.used.dollars)
                price = await self._prices.rate(provider, model, served)
                total += nanos(price, charge.used) + nanos(price, charge.lost)
        return total
