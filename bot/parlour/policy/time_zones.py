"""Members' time zones: reading and setting them, and finding one by what a person types."""

import asyncio
from functools import cache
from zoneinfo import ZoneInfo

from parlour.errors import InputError
from parlour.i18n import _
from parlour.policy import zone_names
from parlour.storage import Database
from parlour.storage.memory import memory_settings
from parlour.storage.search.words import fold

MAX_TYPED_CHARACTERS = 100
REGIONS = ("Africa", "America", "Antarctica", "Arctic", "Asia", "Atlantic", "Australia", "Europe", "Indian", "Pacific")


async def of_member(database: Database, user_id: int | str) -> ZoneInfo | None:
    """None if they have set none."""
    settings = await database.read(memory_settings.get, user_id)
    if not settings.time_zone:
        return None
    return ZoneInfo(settings.time_zone)


async def set_for_member(database: Database, user_id: int | str, typed: str) -> ZoneInfo:
    zone = await parse(typed)
    await database.write(memory_settings.put, user_id, time_zone=zone.key)
    return zone


async def parse(typed: str) -> ZoneInfo:
    """Takes a zone's name or its city in any letter case, "EST" or "UTC+2". Raises InputError."""
    zones = await asyncio.to_thread(_zones)
    wanted = _key(typed)
    if wanted.startswith(("+", "-")):
        wanted = f"utc{wanted}"
    if name := zone_names.full_name(wanted):  # first, since there is also a zone "EST", which has no summer time
        return ZoneInfo(name)
    if wanted in zones:
        return ZoneInfo(zones[wanted])
    cities = [name for key, name in zones.items() if key.endswith(f"/{wanted}") and name.startswith(REGIONS)]
    if cities:
        return ZoneInfo(cities[0])
    raise InputError(_("I do not know that time zone. Give one such as Europe/Berlin or America/New_York."))


async def suggest(typed: str, limit: int) -> list[str]:
    """The names that hold what was typed. The zone that it is short for leads, then cities that start with it."""
    zones = await asyncio.to_thread(_zones)
    wanted = _key(typed)
    keys = [key for key, name in zones.items() if wanted in key and (name.startswith(REGIONS) or name == "UTC")]
    keys.sort(key=lambda key: not key.rpartition("/")[2].startswith(wanted))
    names = [zones[key] for key in keys]
    if meant := zone_names.full_name(wanted):
        names = [meant, *(name for name in names if name != meant)]
    return names[:limit]


@cache
def _zones() -> dict[str, str]:
    """By `_key`."""
    return {_key(name): name for name in zone_names.all_names()}


def _key(name: str) -> str:
    return " ".join(fold(name[:MAX_TYPED_CHARACTERS]).replace("_", " ").split())
