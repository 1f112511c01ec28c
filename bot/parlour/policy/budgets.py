"""Daily budgets. The most that a call could cost is reserved before it, and what it did cost is settled after."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial

from parlour import i18n
from parlour.background import Tasks
from parlour.config import Config
from parlour.errors import RefusedError
from parlour.i18n import N_, _
from parlour.policy.access import Admission
from parlour.policy.caller import Platform
from parlour.providers import Prices, nanos
from parlour.storage import Connection, Database, ledger, markers
from parlour.storage.ledger import Cost, Reservation, Totals
from parlour.usage import Charge, Meter, Usage

DAY_SECONDS = 86_400
NANOS = 10**9
WARNING_SHARE = 0.8
INPUT_HEADROOM = 4 / 3  # input is estimated from its bytes, which undercounts code and East Asian text
TOTAL = "total"
WARNED = "warned:"  # begins the name of a note that holds the day of a budget's last warning


def today() -> int:
    return int(time.time() // DAY_SECONDS)


def resets() -> str:
    """The next UTC midnight, which Discord shows in each reader's own time."""
    midnight = (today() + 1) * DAY_SECONDS
    return f"<t:{midnight}:t> (<t:{midnight}:R>)"


def dollars(amount: int) -> str:
    """In cents, unless that would show nothing."""
    return f"${amount / NANOS:,.{4 if 0 < amount < NANOS // 100 else 2}f}"


@dataclass(frozen=True, slots=True)
class Payer:
    user_id: int = 0
    guild_id: int = 0
    agent: str = ""
    member_tokens: int | None = None
    """What the server's admins allow this member."""
    name: str = ""

    @classmethod
    def of(cls, user_id: int, admission: Admission, agent: str = "", name: str = "") -> "Payer":
        server = admission.server
        return cls(user_id, server.id or 0, agent, server.settings.daily_tokens(user_id, admission.role_ids), name)


@dataclass(frozen=True, slots=True)
class Budget:
    account: str
    measure: str  # a field of Cost
    limit: int | None
    label: str

    @property
    def scope(self) -> str:
        """One of "user", "member", "guild" and "total"."""
        return self.account.partition(":")[0]

    def used(self, totals: Totals) -> int:
        amount: int = getattr(totals[self.account], self.measure)
        return amount

    def amount(self, value: int) -> str:
        return dollars(value) if self.measure == "nanos" else f"{value:,}"

    @property
    def name(self) -> str:
        return _(self.label, limit=self.amount(self.limit or 0))


class Budgets:
    def __init__(self, config: Config, database: Database, platform: Platform, tasks: Tasks) -> None:
        self._limits, self._database, self._platform, self._tasks = config.file.limits, database, platform, tasks
        self.prices = Prices(config)

    def of(self, payer: Payer) -> list[Budget]:
        """Every budget that a call by this payer counts against, limited or not."""
        limits, user, guild, budgets = self._limits, payer.user_id, payer.guild_id, []
        if user:
            label = N_("your daily budget of {limit} tokens")
            budgets.append(Budget(f"user:{user}", "tokens", limits.user_tokens_per_day, label))
        if user and guild:
            label = N_("your daily budget of {limit} tokens in this server")
            budgets.append(Budget(f"member:{guild}:{user}", "tokens", payer.member_tokens, label))
        if guild:
            label = N_("the server's daily budget of {limit} tokens")
            budgets.append(Budget(f"guild:{guild}", "tokens", limits.guild_tokens_per_day, label))
        money = None if limits.total_dollars_per_day is None else round(limits.total_dollars_per_day * NANOS)
        extras = N_("the bot's daily budget of {limit} hosted tool calls and transcriptions")
        return [
            *budgets,
            Budget(TOTAL, "tokens", limits.total_tokens_per_day, N_("the bot's total daily budget of {limit} tokens")),
            Budget(TOTAL, "nanos", money, N_("the bot's total daily budget of {limit}")),
            Budget(TOTAL, "extra_calls", limits.extra_calls_per_day, extras),
        ]

    def meter(self, payer: Payer) -> Meter:
        return partial(self._metered, payer)

    @asynccontextmanager
    async def _metered(self, payer: Payer, provider: str, model: str, most: Usage) -> AsyncIterator[Charge]:
        price, budgets, charge = await self.prices.rate(provider, model), self.of(payer), Charge()

        def cost(usage: Usage) -> Cost:
            return Cost(usage.tokens, nanos(price, usage) if price else 0, usage.extra_calls)

        def settle(_reserving: object = None) -> None:
            """Nobody waits for it: the next reservation is queued behind it."""
            if not reserving.exception() and isinstance(held := reserving.result(), Reservation):
                settled = self._database.write(_settle, held, payer, budgets, charge.used, cost(charge.used))
                self._tasks.start(self._warn(payer, settled))

        reserving = self._database.write(_reserve, min(self._platform.shard_ids), budgets, cost(_with_headroom(most)))
        try:
            if isinstance(exceeded := await asyncio.shield(reserving), Budget):
                text = _("That would go over {budget}. It resets at {time}.", budget=exceeded.name, time=resets())
                raise RefusedError(text)
            yield charge
        finally:
            if reserving.done():
                settle()
            else:  # stopped before the call began
                reserving.add_done_callback(settle)

    async def _warn(self, payer: Payer, settled: Awaitable[list[Budget]]) -> None:
        i18n.locale.set("en")  # the operator's language, where this task began in the member's
        for budget in await settled:
            if budget.account == TOTAL:
                await self._platform.tell_operator(_warning(budget))
            else:
                await self._platform.tell_admins(payer.guild_id, partial(_warning, budget))


def _with_headroom(most: Usage) -> Usage:
    """Never no tokens at all, so that a member who has none cannot use up the bot's transcriptions."""
    return replace(most, input=int(most.input * INPUT_HEADROOM) + 1)


def _reserve(connection: Connection, shard: int, budgets: list[Budget], cost: Cost) -> Reservation | Budget:
    """Or the first budget that has no room. Raising would undo the other writes that share the transaction."""
    held = ledger.reserve(connection, shard, today(), list({budget.account for budget in budgets}), cost)
    totals = ledger.totals(connection, held.day, held.accounts)
    for budget in budgets:
        if budget.limit is not None and getattr(cost, budget.measure) and budget.used(totals) > budget.limit:
            ledger.settle(connection, held, Cost())
            return budget
    return held


def _settle(
    connection: Connection, held: Reservation, payer: Payer, budgets: list[Budget], used: Usage, cost: Cost
) -> list[Budget]:
    ledger.settle(connection, held, cost)
    if used != Usage():
        ledger.record(connection, held.day, payer.guild_id, payer.user_id, payer.name, payer.agent, used, cost.nanos)
    return _newly_low(connection, held.day, budgets)


def _newly_low(connection: Connection, day: int, budgets: list[Budget]) -> list[Budget]:
    """The shared budgets that have just passed the warning mark, each once a day."""
    shared = [budget for budget in budgets if budget.limit and budget.scope in (TOTAL, "guild")]

    def low(totals: Totals) -> list[Budget]:
        return [budget for budget in shared if budget.used(totals) >= WARNING_SHARE * (budget.limit or 0)]

    accounts = list({budget.account for budget in shared})
    if not shared or not low(ledger.totals(connection, day, accounts)):
        return []
    passed = low(ledger.settled_totals(connection, day, accounts))
    return [
        budget for budget in passed if markers.put(connection, f"{WARNED}{budget.account}:{budget.measure}", str(day))
    ]


def _warning(budget: Budget) -> str:
    return _("80% of {budget} has been used. It resets at {time}.", budget=budget.name, time=resets())
