"""Daily budgets. The most that a call could cost is reserved before it, and what it did cost is settled after."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial

from parlour.config import Config
from parlour.conversations.access import Admission
from parlour.conversations.caller import Platform
from parlour.conversations.tasks import Tasks
from parlour.errors import RefusedError
from parlour.i18n import N_, _
from parlour.providers import Prices, nanos
from parlour.storage import Connection, Database, ledger, notes
from parlour.storage.ledger import Cost, Reservation, Totals
from parlour.usage import Charge, Meter, Usage

DAY_SECONDS = 86_400
NANOS = 10**9
WARNING_SHARE = 0.8
TOTAL = "total"


def today() -> int:
    return int(time.time() // DAY_SECONDS)


def resets() -> str:
    """The next UTC midnight, which Discord shows in each reader's own time."""
    midnight = (today() + 1) * DAY_SECONDS
    return f"<t:{midnight}:t> (<t:{midnight}:R>)"


@dataclass(frozen=True, slots=True)
class Payer:
    user_id: int = 0
    guild_id: int = 0
    agent: str = ""
    member_tokens: int | None = None
    """What the server's admins allow this member."""

    @classmethod
    def of(cls, user_id: int, admission: Admission, agent: str = "") -> "Payer":
        server = admission.server
        return cls(user_id, server.id or 0, agent, server.settings.daily_tokens(user_id, admission.role_ids))


@dataclass(frozen=True, slots=True)
class Budget:
    account: str
    measure: str  # a field of Cost
    limit: int | None
    label: str

    def used(self, totals: Totals) -> int:
        amount: int = getattr(totals[self.account], self.measure)
        return amount

    def amount(self, value: int) -> str:
        return f"${value / NANOS:,.2f}" if self.measure == "nanos" else f"{value:,}"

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
        dollars = None if limits.total_dollars_per_day is None else round(limits.total_dollars_per_day * NANOS)
        extras = N_("the bot's daily budget of {limit} hosted tool calls and transcriptions")
        return [
            *budgets,
            Budget(TOTAL, "tokens", limits.total_tokens_per_day, N_("the bot's total daily budget of {limit} tokens")),
            Budget(TOTAL, "nanos", dollars, N_("the bot's total daily budget of {limit}")),
            Budget(TOTAL, "extra_calls", limits.extra_calls_per_day, extras),
        ]

    def meter(self, payer: Payer) -> Meter:
        return partial(self._metered, payer)

    @asynccontextmanager
    async def _metered(self, payer: Payer, provider: str, model: str, most: Usage) -> AsyncIterator[Charge]:
        price, budgets, charge = await self.prices.rate(provider, model), self.of(payer), Charge()

        def cost(usage: Usage) -> Cost:
            return Cost(usage.tokens, nanos(price, usage) if price else 0, usage.extra_calls)

        accounts, held = list({budget.account for budget in budgets}), list[Reservation]()

        def reserve(connection: Connection) -> None:
            check = partial(_check, budgets, cost(most))
            held[:] = [ledger.reserve(connection, min(self._platform.shard_ids), today(), accounts, cost(most), check)]

        def settle(connection: Connection) -> list[Budget]:
            if not held:
                return []
            ledger.settle(connection, held[0], cost(charge.used))
            if charge.used != Usage():
                day, spent = held[0].day, cost(charge.used).nanos
                ledger.record(connection, day, payer.guild_id, payer.user_id, payer.agent, charge.used, spent)
            return _newly_low(connection, held[0].day, budgets)

        try:
            await self._database.write(reserve)
            yield charge
        except _Exceeded as exceeded:
            text = _("That would go over {budget}. It resets at {time}.", budget=exceeded.budget.name, time=resets())
            raise RefusedError(text) from None
        finally:
            # Queued behind the reservation even if this task is cancelled, and not awaited: the answer need not wait.
            self._tasks.start(self._warn(payer, self._database.write(settle)))

    async def _warn(self, payer: Payer, settled: Awaitable[list[Budget]]) -> None:
        for budget in await settled:
            text: Callable[[], str] = partial(_warning, budget)
            if budget.account == TOTAL:
                await self._platform.tell_operator(text())
            else:
                await self._platform.tell_admins(payer.guild_id, text)


class _Exceeded(Exception):
    def __init__(self, budget: Budget) -> None:
        self.budget = budget


def _check(budgets: list[Budget], added: Cost, totals: Totals) -> None:
    for budget in budgets:
        if budget.limit is not None and getattr(added, budget.measure) and budget.used(totals) > budget.limit:
            raise _Exceeded(budget)


def _newly_low(connection: Connection, day: int, budgets: list[Budget]) -> list[Budget]:
    """The shared budgets that have just passed the warning mark, each once a day."""
    shared = [budget for budget in budgets if budget.limit and budget.account.startswith((TOTAL, "guild:"))]

    def low(totals: Totals) -> list[Budget]:
        return [budget for budget in shared if budget.used(totals) >= WARNING_SHARE * (budget.limit or 0)]

    accounts = list({budget.account for budget in shared})
    if not shared or not low(ledger.totals(connection, day, accounts)):
        return []
    passed = low(ledger.settled_totals(connection, day, accounts))
    return [budget for budget in passed if notes.put(connection, f"warned:{budget.account}:{budget.measure}", str(day))]


def _warning(budget: Budget) -> str:
    return _("80% of {budget} has been used. It resets at {time}.", budget=budget.name, time=resets())
