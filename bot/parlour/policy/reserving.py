"""Fits a call into the budgets. This runs in the database's writer, inside one transaction."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from parlour.storage import Connection, ledger
from parlour.storage.ledger import Cost, Reservation, Totals


@dataclass(frozen=True, slots=True)
class Limit:
    """The most that one account may use in a day, in one measure."""

    account: str
    measure: str  # a field of Cost
    limit: int | None

    def share(self, cost: Cost) -> int:
        amount: int = getattr(cost, self.measure)
        return amount

    def used(self, totals: Totals) -> int:
        return self.share(totals[self.account])


L = TypeVar("L", bound=Limit)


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
    cost: Cost
    output_cut: int


@dataclass(frozen=True, slots=True)
class Shortfall(Generic[L]):
    """Why a call cannot go ahead."""

    budget: L
    needed: int
    unspent: int
    """What is left of the budget, counting what running calls have reserved as left."""


def reserve(
    connection: Connection, shard: int, day: int, agent: str, budgets: Sequence[L], need: Need
) -> Grant | Shortfall[L]:
    """A refusal is returned and not raised, because raising would undo the other writes in the transaction."""
    accounts = list({budget.account for budget in budgets})
    held = ledger.reserve(connection, shard, day, accounts, need.most, agent, need.output)
    excesses = {budget: excess for budget in budgets if (excess := _excess(budget, held.totals, need.most)) > 0}
    if not excesses:
        return Grant(held, need.most, 0)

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
    return Grant(held, cost, cut)


def _excess(budget: Limit, totals: Totals, cost: Cost) -> int:
    """A budget does not stop a call that takes nothing from it, such as a free model when the money is spent."""
    if budget.limit is None or not budget.share(cost):
        return 0
    return budget.used(totals) - budget.limit
