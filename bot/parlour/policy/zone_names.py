"""The names, short names and offsets that people write for time zones."""

import re
from functools import cache
from zoneinfo import available_timezones

# People write "EST" all year for the time in New York. "CST" and "IST" are each common in several countries.
SHORT_NAMES = {
    "UTC": ("utc", "gmt"),
    "America/New_York": ("et", "est", "edt", "eastern"),
    "America/Chicago": ("ct", "cdt", "central"),
    "America/Denver": ("mt", "mst", "mdt", "mountain"),
    "America/Los_Angeles": ("pt", "pst", "pdt", "pacific"),
    "Pacific/Honolulu": ("hst", "hawaii"),
    "Europe/London": ("bst", "british", "uk"),
    "Europe/Berlin": ("cet", "cest", "mez", "mesz", "central european"),
    "Europe/Athens": ("eet", "eest", "eastern european"),
    "Asia/Kolkata": ("india", "indian"),
    "Asia/Tokyo": ("jst", "japan"),
}
# The Etc/GMT zones have only whole hours. These places keep one offset all year.
PART_HOURS = {
    "-9:30": "Pacific/Marquesas",
    "+3:30": "Asia/Tehran",
    "+4:30": "Asia/Kabul",
    "+5:30": "Asia/Kolkata",
    "+5:45": "Asia/Kathmandu",
    "+6:30": "Asia/Yangon",
    "+8:45": "Australia/Eucla",
    "+9:30": "Australia/Darwin",
}
WHOLE_HOURS = range(-12, 15)

_TIME = re.compile(r"(?: standard| daylight| summer)? time$")
_OFFSET = re.compile(r"(?:utc|gmt) ?(?P<sign>[+-]) ?(?P<hours>\d\d??)(?::?(?P<minutes>\d\d))?")


@cache
def all_names() -> tuple[str, ...]:
    """In alphabetical order. Listing them opens several hundred files."""
    return tuple(sorted(available_timezones() - {"localtime", "Factory"}))


def full_name(typed: str) -> str | None:
    """The zone that a word such as "EST", "Pacific Time" or "UTC+5:30" stands for."""
    typed = _TIME.sub("", typed.casefold())
    if offset := _OFFSET.fullmatch(typed):
        return _at_offset(offset["sign"], int(offset["hours"]), int(offset["minutes"] or 0))
    return next((name for name, short_names in SHORT_NAMES.items() if typed in short_names), None)


def _at_offset(sign: str, hours: int, minutes: int) -> str | None:
    if minutes:
        return PART_HOURS.get(f"{sign}{hours}:{minutes}")
    ahead = int(f"{sign}{hours}")
    if ahead not in WHOLE_HOURS:
        return None
    return f"Etc/GMT{-ahead:+}"  # these names have the opposite sign
