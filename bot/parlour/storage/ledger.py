"""What has been spent and reserved. The database does the adding, so processes cannot overshoot between them."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Row, bindparam, or_, select

from parlour.storage.db.sql import storable, upsert
from parlour.storage.tables import reservations, spending, usage
from parlour.usage import Usage


class Cost(NamedTuple):
    tokens: int = 0
    nanos: int = 0
    extra_calls: int = 0


class Reservation(NamedTuple):
    id: int
    day: int
    accounts: list[str]


Totals = dict[str, Cost]

_TOTALS = select(spending.c.account, *(spending.c[name] for name in Cost._fields)).where(
    spending.c.day == bindparam("day"), spending.c.account.in_(bindparam("accounts", expanding=True))
)
_RESERVE = reservations.insert()
_RELEASE = (
    reservations.delete()
    .where(reservations.c.id == bindparam("id"))
    .returning(*(reservations.c[name] for name in Cost._fields))
)


def totals(connection: Connection, day: int, accounts: Sequence[str]) -> Totals:
    found = {account: Cost(*cost) for account, *cost in connection.execute(_TOTALS, {"day": day, "accounts": accounts})}
    return {account: found.get(account, Cost()) for account in accounts}


def settled_totals(connection: Connection, day: int, accounts: Sequence[str]) -> Totals:
    """What has really been spent: the totals, less what calls in flight have reserved."""
    spent = totals(connection, day, accounts)
    for row in connection.execute(select(reservations).where(reservations.c.day == day)):
        for account in spent.keys() & row.accounts:
            spent[account] = _less(spent[account], _amounts(row))
    return spent


def _amounts(row: Row[Any]) -> Cost:
    return Cost(row.tokens, row.nanos, row.extra_calls)


def _less(cost: Cost, other: Sequence[int]) -> Cost:
    return Cost(*(a - b for a, b in zip(cost, other, strict=True)))


def _add(connection: Connection, day: int, accounts: Sequence[str], cost: Cost) -> None:
    # Sorted, so that two processes lock rows in the same order.
    rows = [{"day": day, "account": account, **cost._asdict()} for account in sorted(accounts)]
    connection.execute(upsert(connection, spending, add=Cost._fields), rows)


def reserve(connection: Connection, shard: int, day: int, accounts: list[str], cost: Cost) -> Reservation:
    """Adds `cost` to each account, which no other process can then change until the transaction ends."""
    _add(connection, day, accounts, cost)
    row = {"shard": shard, "made_at": time.time(), "day": day, "accounts": accounts, **cost._asdict()}
    return Reservation(connection.execute(_RESERVE, row).inserted_primary_key[0], day, accounts)  # type: ignore[index]


def settle(connection: Connection, reservation: Reservation, cost: Cost) -> None:
    """Replaces what was reserved with what was used."""
    reserved = connection.execute(_RELEASE, {"id": reservation.id}).first() or Cost()
    _add(connection, reservation.day, reservation.accounts, _less(cost, reserved))


def record(
    connection: Connection, day: int, guild_id: int, user_id: int, name: str, agent: str, used: Usage, nanos: int
) -> None:
    amounts = {"calls": 1, "input": used.input, "cached": used.cached, "output": used.output, "nanos": nanos}
    rows = [{"user_id": 0, "agent": agent, "name": ""}]
    if user_id:
        rows.append({"user_id": user_id, "agent": "", "name": storable(name)})
    statement = upsert(connection, usage, replace=("name",), add=tuple(amounts))
    connection.execute(statement, [{"guild_id": guild_id, "day": day, **row, **amounts} for row in rows])


def release(connection: Connection, *, shards: Sequence[int] = (), made_before: float = 0.0) -> None:
    """Frees what killed processes left reserved."""
    abandoned: ColumnElement[bool] = or_(reservations.c.shard.in_(shards), reservations.c.made_at < made_before)
    rows = connection.execute(reservations.delete().where(abandoned).returning(*reservations.c))
    held = [(row.day, account, _amounts(row)) for row in rows for account in row.accounts]
    for day, account, cost in sorted(held):  # the order in which `_add` locks them
        _add(connection, day, [account], _less(Cost(), cost))


def prune(connection: Connection, before_day: int) -> None:
    connection.execute(spending.delete().where(spending.c.day < before_day))
