"""Reads the `usage` table, which `ledger.record` fills."""

from collections.abc import Sequence
from datetime import date, timedelta
from typing import Any, NamedTuple

from sqlalchemy import BigInteger, ColumnElement, Connection, cast, func, select

from parlour.storage.tables import usage


class Use(NamedTuple):
    """What some calls used together."""

    calls: int = 0
    input: int = 0
    cached: int = 0  # a part of `input`
    output: int = 0
    nanos: int = 0

    @property
    def tokens(self) -> int:
        return self.input + self.output


class Row(NamedTuple):
    """One agent's day in a server, or one member's."""

    guild_id: int
    day: int
    user_id: int
    agent: str
    name: str
    use: Use


_KEYS = usage.c["guild_id", "day", "user_id", "agent", "name"]
_AMOUNTS = [usage.c[name] for name in Use._fields]
_SUMS = [cast(func.coalesce(func.sum(column), 0), BigInteger) for column in _AMOUNTS]
_TOKENS = usage.c.input + usage.c.output


def date_of(day: int) -> date:
    return date(1970, 1, 1) + timedelta(day)


def _rows(connection: Connection, *where: ColumnElement[bool], order: Any, limit: int | None = None) -> list[Row]:
    found = connection.execute(select(*_KEYS, *_AMOUNTS).where(*where).order_by(*order).limit(limit))
    return [Row._make((*row[: len(_KEYS)], Use(*row[len(_KEYS) :]))) for row in found]


def rows_of_member(connection: Connection, user_id: int) -> list[Row]:
    return _rows(connection, usage.c.user_id == user_id, order=[usage.c.day])


def rows_of_day(connection: Connection, guild_id: int, day: int) -> list[Row]:
    """The agents' first, then the members'."""
    return _rows(connection, usage.c.guild_id == guild_id, usage.c.day == day, order=usage.c["user_id", "agent"])


def of_member(connection: Connection, user_id: int, days: range) -> Use:
    """In every server, and in none."""
    where = usage.c.user_id == user_id, usage.c.day >= days.start
    return Use._make(connection.execute(select(*_SUMS).where(*where)).one())


def _of_agents(connection: Connection, guild_id: int, days: range, *keys: ColumnElement[Any]) -> Sequence[Any]:
    # Naming each day lets the look-up step over the members' rows, which lie between.
    where = usage.c.guild_id == guild_id, usage.c.day.in_(days), usage.c.user_id == 0
    return connection.execute(select(*keys, *_SUMS).where(*where).group_by(*keys)).all()


def by_day(connection: Connection, guild_id: int, days: range) -> dict[int, Use]:
    found = {day: Use(*use) for day, *use in _of_agents(connection, guild_id, days, usage.c.day)}
    return {day: found.get(day, Use()) for day in days}


def by_agent(connection: Connection, guild_id: int, days: range) -> dict[str, Use]:
    """The busiest first."""
    found = [(agent, Use(*use)) for agent, *use in _of_agents(connection, guild_id, days, usage.c.agent)]
    return dict(sorted(found, key=lambda pair: -pair[1].tokens))


def busiest_of_day(connection: Connection, guild_id: int, day: int, limit: int) -> list[Row]:
    where = usage.c.guild_id == guild_id, usage.c.day == day, usage.c.user_id != 0
    return _rows(connection, *where, order=[_TOKENS.desc()], limit=limit)


def busiest(connection: Connection, guild_id: int, days: range, limit: int) -> list[Row]:
    """Members, with their sums and their latest day and name. It reads every row of those days, which may be slow."""
    in_server = usage.c.guild_id == guild_id
    where = in_server, usage.c.day >= days.start, usage.c.user_id != 0
    query = select(usage.c.user_id, func.max(usage.c.day), *_SUMS).where(*where).group_by(usage.c.user_id)
    rows = []
    for user_id, day, *use in connection.execute(query.order_by(func.sum(_TOKENS).desc()).limit(limit)).all():
        named = select(usage.c.name).where(in_server, usage.c.user_id == user_id, usage.c.name != "")
        name = connection.scalar(named.order_by(usage.c.day.desc()).limit(1))
        rows.append(Row(guild_id, day, user_id, "", name or "", Use(*use)))
    return rows
