"""Reads a whole phrase."""

import re
from contextlib import suppress
from datetime import datetime
from zoneinfo import ZoneInfo

from parlour.clock.parsing import moments
from parlour.clock.parsing.clock_times import splits
from parlour.clock.parsing.days import Day, read_day
from parlour.clock.parsing.repeats import find_repeat
from parlour.clock.parsing.wording import plain_wording
from parlour.clock.times import MAX_YEARS, YEAR_SECONDS, NeedsTimeZoneError, Readings, too_far, unreadable
from parlour.clock.timetable import When
from parlour.errors import InputError
from parlour.i18n import _
from parlour.policy import zone_names

MAX_ZONE_WORDS = 4  # Central European Summer Time

_TIMESTAMP = re.compile(r"<t:(\d{1,12})(?::\w)?>")
_ISO = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d\S*")
_AN_HOUR_OR_HOURS = re.compile(r"\d\d?h(?:\d\d)?$")


def read_phrase(typed: str, zone: ZoneInfo | None, now: float, language: str) -> Readings:
    typed, named_zone = _split_zone(typed.strip())
    zone = named_zone or zone
    local_now = datetime.fromtimestamp(now, zone or ZoneInfo("UTC"))
    options, needs_zone = _exact(typed, local_now) or _in_words(plain_wording(typed), local_now, language)
    if needs_zone and not zone:
        raise NeedsTimeZoneError(_("I need your time zone for that."))
    upcoming = {option.at: option for option in options if option.at > now}
    if not upcoming:
        raise InputError(_("That time has already passed."))
    if min(upcoming) > now + MAX_YEARS * YEAR_SECONDS:
        raise too_far()
    return Readings([upcoming[at] for at in sorted(upcoming)], str(local_now.tzinfo))


def _split_zone(typed: str) -> tuple[str, ZoneInfo | None]:
    """A phrase may end with a time zone of its own."""
    words = typed.split(" ")
    for count in range(MAX_ZONE_WORDS, 0, -1):
        if name := _zone_name(" ".join(words[-count:]).strip("()").casefold()):
            return " ".join(words[:-count]), ZoneInfo(name)
    return typed, None


def _zone_name(typed: str) -> str | None:
    if re.match("[a-z]+/", typed):
        return next((name for name in zone_names.all_names() if name.casefold() == typed), None)
    return zone_names.full_name(typed)


def _exact(typed: str, now: datetime) -> tuple[list[When], bool] | None:
    """A Discord timestamp or an ISO 8601 time, and whether it depends on the time zone."""
    if match := _TIMESTAMP.fullmatch(typed):
        return [When(float(match[1]))], False
    if _ISO.fullmatch(typed):
        with suppress(ValueError):
            moment = datetime.fromisoformat(typed)
            return [When(moment.replace(tzinfo=moment.tzinfo or now.tzinfo).timestamp())], not moment.tzinfo
    return None


def _in_words(text: str, now: datetime, language: str) -> tuple[list[When], bool]:
    """The readings, and whether they depend on the time zone."""
    repeat, text = find_repeat(text)
    for clock, rest in splits(text, language):
        day = read_day(rest, language)
        if day is None or (not clock and _ends_with_hour(text, day, is_repeated=bool(repeat))):
            continue
        if repeat:
            return moments.repeating(repeat, day, clock, now), repeat.unit != "minute"
        if not clock and day.is_counted and not (day.weekdays or day.dates):
            later = [When(moments.after_amounts(day.amounts, now))]
            if language != "en" and _AN_HOUR_OR_HOURS.match(text) and 6 < day.amounts["hour"] < 24:
                return later + _in_words(f"at {text}", now, language)[0], True  # "18h" is also six in the evening
            return later, False
        if clock or day != Day():
            return moments.once(day, clock, now), True
    raise unreadable()


def _ends_with_hour(text: str, day: Day, *, is_repeated: bool) -> bool:
    """Whether a final "18h" is a time of day, as in "demain 18h", and not a number of hours."""
    if not _AN_HOUR_OR_HOURS.search(text):
        return False
    has_unwritten_number = len(day.amounts) > len(re.findall(r"\d+", text))
    return is_repeated or has_unwritten_number or bool(day.weekdays or day.dates)
