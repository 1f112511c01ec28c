"""Reads the part of a phrase that names a day or a length of time."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from dateparser.conf import settings
from dateparser.data import language_order
from dateparser.languages import default_loader

from parlour.clock.parsing.wording import tidy
from parlour.i18n import LANGUAGES

WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
SHORT_UNITS = {"second", "minute", "hour"}
# They mean the same in every language. To the library, "m" is a month in German and "d" a second in Indonesian.
ABBREVIATIONS = {
    "s": "second",
    "m": "minute",
    "h": "hour",
    "hr": "hour",
    "d": "day",
    "w": "week",
    "wk": "week",
    "wks": "week",
}

_NEXT = re.compile(r"\b(?:next|nächste[nr]?|pr[oó]ximo|que viene)\b(?! (?:week|month|year|woche|monat|mes|año))|次")
_ORDINAL = re.compile(r"\d(?:st|nd|rd|th|\.|º)|\b(?:the|el|d[ií]a) \d")
_FILLER = re.compile(r"\b(?:on|this|coming|am|diese[nr]?|kommenden?|den|el|este|los)\b(?! (?:week|woche))|今週|今度")
_RANGE = re.compile(r"\b(?:to|till|until|through|bis|al?|hasta)\b|から|[-–~〜]")
_COUNTED = re.compile(r"\d|\b(?:in|en|dentro|a|an)\b|ty\b|teen\b")
_AMOUNT = r"(\d{1,9}(?:[.,]\d{1,2})?) (second|minute|hour|day|week|month|year)"
_ABBREVIATED = re.compile(rf"(?<![\d:/.-])(?<!\d,)(\d+(?:[.,]\d+)?) ?({'|'.join(ABBREVIATIONS)})(?=$|[\d ,.後后])")
_WEEKDAY = re.compile(rf"\b({'|'.join(WEEKDAYS)})\b")
_MONTH = rf"(?P<month>{'|'.join(MONTHS)})"
_DAY = r"(?P<day>\d{1,2})"
_YEAR = r"(?P<year>\d{4})"
_NAMED_DATES = (rf"{_DAY}\.? ?{_MONTH}\.?(?: {_YEAR})?", rf"{_MONTH}\.? {_DAY}(?: {_YEAR})?")
_NUMERIC_DATES = (
    rf"{_YEAR}[-/.](?P<month>\d\d?)[-/.]{_DAY}",
    rf"{_DAY}\. ?(?P<month>\d\d?)\.(?: ?(?P<year>\d{{4}}|\d\d))?",
)
_SLASHED = re.compile(r"(\d\d?)/(\d\d?)(?:/(\d{4}|\d\d))?")


@dataclass(frozen=True, slots=True)
class Date:
    """A date with the parts that were typed. The others are 0."""

    day: int
    month: int = 0
    year: int = 0


@dataclass(frozen=True, slots=True)
class Day:
    """What a phrase says apart from its time of day."""

    amounts: dict[str, float] = field(default_factory=dict)
    """How far ahead, by unit. Today is 0 days."""
    is_counted: bool = False
    """Whether that was said as in "in 1 day", and not as in "tomorrow"."""
    weekdays: tuple[int, ...] = ()
    says_next: bool = False
    dates: tuple[Date, ...] = ()
    """Several, if the order of day and month is in doubt."""


def read_day(text: str, language: str) -> Day | None:
    """None unless every word is understood."""
    says_next = bool(_NEXT.search(text))
    is_ordinal = bool(_ORDINAL.search(text))
    bare = tidy(_FILLER.sub(" ", _NEXT.sub(" ", text)))
    if not bare:
        return None if says_next else Day()
    for english in _translations(bare, language):
        weekdays = tuple(sorted({WEEKDAYS.index(name) for name in _WEEKDAY.findall(english)}))
        if (says_next and not weekdays) or (len(weekdays) > 1 and _RANGE.search(bare)):
            continue
        rest = tidy(_WEEKDAY.sub(" ", english).replace("0 day ago", "0 day").replace("0 week ago", "0 week"))
        amounts = _amounts(rest)
        if amounts is None:
            continue
        rest = tidy(re.sub(rf"{_AMOUNT}|\bin\b", " ", rest))
        dates = _dates(rest, language, is_ordinal)
        if (dates or not rest) and (amounts or weekdays or dates):
            is_counted = bool(_COUNTED.search(bare) or amounts.keys() & SHORT_UNITS)
            return Day(amounts, is_counted, weekdays, says_next, dates)
    return None


def _translations(text: str, language: str) -> Iterator[str]:
    """In English, from each language that knows all of its words. The member's own comes first."""
    amounts = " ".join(f"{number} {ABBREVIATIONS[unit]}" for number, unit in _ABBREVIATED.findall(text))
    words = tidy(_ABBREVIATED.sub(" ", text))
    if not words:
        yield amounts
        return
    for name in dict.fromkeys([language, "en", *LANGUAGES]):
        if name in language_order:
            locale = default_loader.get_locale(name)
            if locale.is_applicable(words, settings=settings):
                yield f"{amounts} {locale.translate(words, settings=settings)}"


def _amounts(english: str) -> dict[str, float] | None:
    """None if a unit comes twice."""
    found = re.findall(rf"(?<![\d.,:/-]){_AMOUNT}", english)
    amounts = {unit: float(number.replace(",", ".")) for number, unit in found}
    return amounts if len(amounts) == len(re.findall(_AMOUNT, english)) else None


def _dates(text: str, language: str, is_ordinal: bool) -> tuple[Date, ...]:
    for pattern in (*_NAMED_DATES, *_NUMERIC_DATES):
        if match := re.fullmatch(pattern, text):
            month = int(match["month"]) if match["month"].isdigit() else MONTHS.index(match["month"]) + 1
            return (Date(int(match["day"]), month, _year(match["year"])),) if month else ()
    if match := _SLASHED.fullmatch(text):
        day_first = Date(int(match[1]), int(match[2]), _year(match[3]))
        month_first = Date(day_first.month, day_first.day, day_first.year)
        possible = tuple(each for each in (day_first, month_first) if 1 <= each.month <= 12)
        if language in ("de", "es"):
            return possible[:1]
        return possible[-1:] if language == "ja" else possible
    if is_ordinal and (match := re.fullmatch(rf"(?:day )?{_DAY}\.?", text)):
        return (Date(int(match["day"])),)
    return ()


def _year(digits: str | None) -> int:
    if not digits:
        return 0
    return int(digits) if len(digits) == 4 else 2000 + int(digits)
