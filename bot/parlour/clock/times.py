"""Reads a time as a member typed it, in a worker process, so that the bot never loads the date library."""

from dataclasses import dataclass
from zoneinfo import ZoneInfo

from parlour import i18n
from parlour.clock.timetable import When
from parlour.errors import InputError
from parlour.i18n import _
from parlour.worker_processes import isolated

MAX_TYPED_CHARACTERS = 100
MAX_YEARS = 5
YEAR_SECONDS = 366 * 86_400


class NeedsTimeZoneError(InputError):
    """The time depends on a time zone, and the member has set none."""


@dataclass(frozen=True, slots=True)
class Readings:
    """What a typed time may mean."""

    options: list[When]
    """The earliest first. If there are several, the member must choose."""
    zone: str


def unreadable() -> InputError:
    return InputError(
        _('I could not read that time. Try "in 20 minutes", "tomorrow 9am", "3 March 14:00" or "every Monday 18:00".')
    )


def too_far() -> InputError:
    return InputError(_("That is too far ahead. The limit is {years} years.", years=MAX_YEARS))


async def read_time(typed: str, zone: ZoneInfo | None, now: float) -> Readings:
    """Raises InputError unless it names a time that is still to come."""
    if len(typed) > MAX_TYPED_CHARACTERS:
        raise unreadable()
    return await isolated(_read_in_worker, typed, zone, now)


def _read_in_worker(typed: str, zone: ZoneInfo | None, now: float) -> Readings:
    from parlour.clock.parsing.phrases import read_phrase

    return read_phrase(typed, zone, now, i18n.locale.get().partition("-")[0])
