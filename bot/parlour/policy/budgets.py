"""The daily budgets: who draws on which, and whether a call fits them."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from parlour.config.schema import Limits
from parlour.i18n import N_, _
from parlour.policy.access import Admission
from parlour.storage import Connection, ledger
from parlour.storage.ledger import Cost, Reservation, Totals

DAY_SECONDS = 86_400
NANOS = 10**9
WARNING_SHARE = 0.8
TOTAL = "total"


def today() -> int:
    return int(time.time() // DAY_SECONDS)


def dollars(nanos: int) -> str:
    """To the cent, or to a hundredth of one for an amount below a cent."""
    if 0 < nanos < NANOS // 100:
        return f"${nanos / NANOS:.4f}"
    return f"${nanos / NANOS:,.2f}"


@dataclass(frozen=True, slots=True)
class Payer:
    """Whose budgets a call counts against. Work that no member asked for has a server only, or neither."""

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


class Budget(NamedTuple):
    """The most that one account may use in a day, in one measure."""

    account: str
    measure: str  # a field of Cost
    limit: int | None
    label: str
    """Its name for people."""

    @property
    def scope(self) -> str:
        """One of "user", "member", "guild" and "total"."""
        return self.account.partition(":")[0]

    @property
    def name(self) -> str:
        return _(self.label, limit=self.amount(self.limit or 0))

    def amount(self, value: int) -> str:
        if self.measure == "nanos":
            return dollars(value)
        return f"{value:,}"

    def share(self, cost: Cost) -> int:
        amount: int = getattr(cost, self.measure)
        return amount

    def used(self, totals: Totals) -> int:
        return self.share(totals[self.account])


def budgets_of(payer: Payer, limits: Limits) -> list[Budget]:
    """Every budget that a call by this payer counts against, limited or not."""
    budgets = []
    if payer.user_id:
        label = N_("your daily budget of {limit} tokens")
        budgets.append(Budget(f"user:{payer.user_id}", "tokens", limits.user_tokens_per_day, label))
    if payer.user_id and payer.guild_id:
        label = N_("your daily budget of {limit} tokens in this server")
        budgets.append(Budget(f"member:{payer.guild_id}:{payer.user_id}", "tokens", payer.member_tokens, label))
    if payer.guild_id:
        label = N_("the server's daily budget of {limit} tokens")
        budgets.append(Budget(f"guild:{payer.guild_id}", "tokens", limits.guild_tokens_per_day, label))
    money = None if limits.total_dollars_per_day is None else round(limits.total_dollars_per_day * NANOS)
    extras = N_("the bot's daily budget of {limit} hosted tool calls and transcriptions")
    return [
        *budgets,
        Budget(TOTAL, "tokens", limits.total_tokens_per_day, N_("the bot's total daily budget of {limit} tokens")),
        Budget(TOTAL, "nanos", money, N_("the bot's total daily budget of {limit}")),
        Budget(TOTAL, "extra_calls", limits.extra_calls_per_day, extras),
    ]


def nearly_spent(budgets: Sequence[Budget], totals: Totals) -> list[Budget]:
    """The shared budgets that are past the warning mark."""
    shared = [budget for budget in budgets if budget.limit and budget.scope in (TOTAL, "guild")]
    return [budget for budget in shared if budget.used(totals) >= WARNING_SHARE * (budget.limit or 0)]


class Need(NamedTuple):
    """What a call may cost in full, and with its answer cut to the shortest that is useful."""

    most: Cost
    least: Cost
    output: int
    spare_output: int
    """How many output tokens lie between `most` and `least`."""

    def without(self, tokens: int) -> Cost:
        """The cost with that many fewer output tokens."""
        saved_nanos = (self.most.nanos - self.least.nanos) * tokens // self.spare_output
        return Cost(self.most.tokens - tokens, self.most.nanos - saved_nanos, self.most.extra_calls)


class Grant(NamedTuple):
    """Permission for a call to go ahead."""

    reservation: Reservation
    budgets: Sequence[Budget]
    cost: Cost
    output_cut: int


@dataclass(frozen=True, slots=True)
class Shortfall:
    """Why a call cannot go ahead."""

    budget: Budget
    needed: int
    unspent: int
    """What is left of the budget, counting what running calls have reserved as left."""


def reserve(
    connection: Connection, shard: int, day: int, agent: str, budgets: Sequence[Budget], need: Need
) -> Grant | Shortfall:
    """Runs in the database's writer. A refusal is returned, because raising would undo the commit's other writes."""
    accounts = list({budget.account for budget in budgets})
    held = ledger.reserve(connection, shard, day, accounts, need.most, agent, need.output)
    excesses = {budget: excess for budget in budgets if (excess := _excess(budget, held.totals, need.most)) > 0}
    if not excesses:
        return Grant(held, budgets, need.most, 0)

    ledger.settle(connection, held, Cost())
    cut = 0
    for budget, excess in excesses.items():
        spare = budget.share(need.most) - budget.share(need.least)
        if excess > spare:
            spent = budget.used(ledger.settled_totals(connection, day, accounts))
            return Shortfall(budget, budget.share(need.least), (budget.limit or 0) - spent)
        cut = max(cut, math.ceil(need.spare_output * excess / spare))
    cost = need.without(cut)
    held = ledger.reserve(connection, shard, day, accounts, cost, agent, need.output - cut)
    return Grant(held, budgets, cost, cut)


def _excess(budget: Budget, totals: Totals, cost: Cost) -> int:
    """A budget does not stop a call that takes nothing from it, such as a free model when the money is spent."""
    if budget.limit is None or not budget.share(cost):
        return 0
    return budget.used(totals) - budget.limit
