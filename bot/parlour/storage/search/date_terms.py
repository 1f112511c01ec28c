"""Turns dates into terms, so that a search for "in May" or "2026-05-03" finds what was said then."""

import re
from datetime import date, timedelta
from functools import lru_cache

HALF_DAY_SECONDS = 12 * 3600
EPOCH = date(1970, 1, 1)
TOLD_LATER = timedelta(days=7)  # people often tell of a thing some days after it

_MONTHS = "january|february|march|april|may|june|july|august|september|october|november|december"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_IN_DIGITS = re.compile(r"\b(?P<year>\d{4})-(?P<month>\d\d)(?:-(?P<day>\d\d))?\b", re.ASCII)
_IN_WORDS = re.compile(
    rf"\b(?:(?:in|of|last)\s)?(?:(?P<day>{_DAY})\s(?:of\s)?)?(?P<month>{_MONTHS})"
    rf"(?:\s(?P<day_after>{_DAY}))?(?:,?\s?(?P<year>\d{{4}}))?\b",
    re.ASCII,
)
_ALSO_VERBS = ("march", "may")


def of_question(question: str) -> list[str]:
    """A term for each month that it names, and one more for each day."""
    terms = []
    for match in _IN_DIGITS.finditer(question):
        terms += _named(match["year"], int(match["month"]), match["day"])
    for match in _IN_WORDS.finditer(question.lower()):
        if match[0] not in _ALSO_VERBS:
            month = _MONTHS.split("|").index(match["month"]) + 1
            terms += _named(match["year"], month, match["day"] or match["day_after"])
    return terms


def _named(year: str | None, month: int, day: str | None) -> list[str]:
    term = f"{year or ''}-{month}"
    if not day:
        return [term]
    return [term, f"{term}-{int(day.rstrip('stndrh'))}"]


def of_time(created_at: float) -> frozenset[str]:
    """The terms that find a message. They include the nearest other day, since members live in many time zones."""
    return _of_half_day(int(created_at // HALF_DAY_SECONDS))


@lru_cache(64)
def _of_half_day(number: int) -> frozenset[str]:
    later = EPOCH + timedelta(days=(number + 1) // 2)
    earlier = later - timedelta(days=1)
    terms = []
    for day in (later, earlier, later - TOLD_LATER):
        for year in (str(day.year), None):
            terms += _named(year, day.month, str(day.day) if day >= earlier else None)
    return frozenset(terms)
