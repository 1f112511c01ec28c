"""What has been spent and reserved. The database does the adding, so processes cannot overshoot between them."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Row, bindparam, or_, select

from parlour.storage.db import direct
from parlour.storage.db.sql import storable, upsert
from parlour.storage.tables import reservations, spending, usage
from parlour.usage import Usage


class Cost(NamedTuple):
    """An amount in each of the measures that a budget can limit."""

    tokens: int = 0
    nanos: int = 0  # billionths of a dollar
    extra_calls: int = 0


Totals = dict[str, Cost]


class Reservation(NamedTuple):
    """An amount that is held in some accounts while a call runs."""

    id: int
    day: int
    accounts: list[str]
    totals: Totals
    """The accounts as they stood once this was added, with the other running calls at their most."""


_TOTALS = select(spending.c.account, *(spending.c[name] for name in Cost._fields)).where(
    spending.c.day == bindparam("day"), spending.c.account.in_(bindparam("accounts", expanding=True))
)
_REPORTED = ("calls", "input", "cached", "output", "nanos")
_RESERVE = reservations.insert().returning(reservations.c.id)
_RELEASE = (
    reservations.delete()
    .where(reservations.c.id == bindparam("id"))
    .returning(*(reservations.c[name] for name in Cost._fields))
)


def totals(connection: Connection, day: int, accounts: Sequence[str]) -> Totals:
    """What has been spent or reserved in each account."""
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


def _add(connection: Connection, day: int, accounts: Sequence[str], cost: Cost) -> Totals:
    """Returns the new totals."""
    adding = upsert(connection, spending, add=Cost._fields, returning=True)
    amounts = cost._asdict()
    # Sorted, so that two processes lock rows in the same order.
    changes = [{"day": day, "account": account, **amounts} for account in sorted(accounts)]
    return {account: Cost(*total) for _day, account, *total in direct.execute(connection, adding, *changes)}


def reserve(
    connection: Connection, shard: int, day: int, accounts: list[str], cost: Cost, agent: str = "", output: int = 0
) -> Reservation:
    """Adds `cost` to each account, which no other process can then change until the transaction ends.

    `agent` and `output`, the part of the tokens that is output, go in the reports if the call is never settled.
    """
    after = _add(connection, day, accounts, cost)
    row = {"shard": shard, "made_at": time.time(), "day": day, "accounts": accounts, "agent": agent, "output": output}
    [[reservation_id]] = direct.execute(connection, _RESERVE, row | cost._asdict())
    return Reservation(reservation_id, day, accounts, after)


def reprice(connection: Connection, reservation: Reservation, nanos: int) -> None:
    """Changes the money that a reservation holds, unless it has been settled."""
    this = reservations.c.id == reservation.id
    before = connection.scalar(select(reservations.c.nanos).where(this).with_for_update())
    if before is not None:
        connection.execute(reservations.update().where(this).values(nanos=nanos))
        _add(connection, reservation.day, reservation.accounts, Cost(nanos=nanos - before))


def settle(connection: Connection, reservation: Reservation, cost: Cost) -> bool:
    """Replaces what was reserved with what was used. Returns False if that was already done, so it can be retried."""
    reserved = direct.execute(connection, _RELEASE, {"id": reservation.id})
    if not reserved:
        return False
    _add(connection, reservation.day, reservation.accounts, _less(cost, reserved[0]))
    return True


def record(
    connection: Connection, day: int, guild_id: int, user_id: int, name: str, agent: str, used: Usage, nanos: int
) -> None:
    """Adds one call to the reports. An empty `name` leaves the member's stored name as it is."""
    amounts = {"calls": 1, "input": used.input, "cached": used.cached, "output": used.output, "nanos": nanos}
    _report(connection, day, guild_id, user_id, name, agent, amounts)


def correct(
    connection: Connection, reservation: Reservation, guild_id: int, user_id: int, agent: str, nanos: int
) -> None:
    """Adds `nanos`, which may be negative, to the cost of a call that was settled before its price was known."""
    _add(connection, reservation.day, reservation.accounts, Cost(nanos=nanos))
    amounts = dict.fromkeys(_REPORTED, 0) | {"nanos": nanos}
    _report(connection, reservation.day, guild_id, user_id, "", agent, amounts)


def _report(
    connection: Connection, day: int, guild_id: int, user_id: int, name: str, agent: str, amounts: dict[str, int]
) -> None:
    rows = [{"user_id": 0, "agent": agent, "name": ""}]
    if user_id:
        rows.append({"user_id": user_id, "agent": "", "name": storable(name)})
    statement = upsert(connection, usage, replace=("name",) if name else (), add=_REPORTED)
    direct.execute(connection, statement, *({"guild_id": guild_id, "day": day, **row, **amounts} for row in rows))


def rename_agent(connection: Connection, guild_id: int, old: str, new: str) -> None:
    """Moves an agent's usage in one server to its new name, and adds it to any that the new name has."""
    theirs = (usage.c.guild_id == guild_id) & (usage.c.user_id == 0) & (usage.c.agent == old)
    rows = connection.execute(usage.delete().where(theirs).returning(*usage.c)).mappings().all()
    if rows:
        connection.execute(upsert(connection, usage, add=_REPORTED), [{**row, "agent": new} for row in rows])


def release(connection: Connection, *, shards: Sequence[int] = (), made_before: float = 0.0) -> None:
    """Closes the reservations that killed processes left. They stay spent, because their calls may have run in full."""
    _close(connection, or_(reservations.c.shard.in_(shards), reservations.c.made_at < made_before))


def release_member(connection: Connection, user_id: int) -> None:
    """Closes those of a member who is being deleted. Settling one in another process would store their name again."""
    held = connection.execute(select(reservations.c.id, reservations.c.accounts))
    _close(connection, reservations.c.id.in_([row.id for row in held if _id_of("user", row.accounts) == user_id]))


def _close(connection: Connection, is_chosen: ColumnElement[bool]) -> None:
    for row in connection.execute(reservations.delete().where(is_chosen).returning(*reservations.c)).all():
        output = row.output or 0
        used = Usage(input=row.tokens - output, output=output)
        guild_id = _id_of("guild", row.accounts)
        user_id = _id_of("user", row.accounts)
        record(connection, row.day, guild_id, user_id, "", row.agent or "", used, row.nanos)


def _id_of(scope: str, accounts: Sequence[str]) -> int:
    """The number in an account such as `user:5`, or 0 if there is no account of that scope."""
    prefix = f"{scope}:"
    return next((int(account.removeprefix(prefix)) for account in accounts if account.startswith(prefix)), 0)


def prune(connection: Connection, before_day: int) -> None:
    connection.execute(spending.delete().where(spending.c.day < before_day))
