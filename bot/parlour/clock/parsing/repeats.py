"""Finds the words that make a time repeat, such as "every" or "daily"."""

import re
from dataclasses import dataclass

from parlour.clock.parsing.wording import cut, tidy
from parlour.clock.timetable import Unit

_EVERY = r"(?:\b(?:every|each|jede[nrs]?|alle|immer|cada|tod[oa]s l[oa]s)\b|毎)"
_OTHER = r"(?:other|zweite[nrs]?)"
_STEP = r"(?P<step>\d{1,4})"


@dataclass(frozen=True, slots=True)
class _UnitWords:
    unit: Unit
    size: int
    nouns: str
    japanese: str
    adverbs: str


_UNITS = (
    _UnitWords("minute", 1, "m|mins?|minutes?|minuten|minutos?", "分", "minütlich"),
    _UnitWords("minute", 60, "h|hrs?|hours?|stunden?|std|horas?", "時間?", "hourly|stündlich"),
    _UnitWords("day", 1, "d|days?|tage?|d[ií]as?", "日(?!曜)", "daily|everyday|täglich|diariamente|a diario"),
    _UnitWords("week", 1, "w|wks?|weeks?|wochen?|semanas?", "週間?", "weekly|wöchentlich|semanalmente"),
    _UnitWords("month", 1, "months?|monate?|monats|mes|meses", "か?月(?!曜)", "monthly|monatlich|mensualmente"),
    _UnitWords("year", 1, "years?|jahre?|años?", "年", "yearly|annually|jährlich|anualmente"),
)
_GROUPS = {
    r"\b(?:on )?(?:weekdays?|workdays?|werktags?|wochentags?|(?:d[ií]as? )?laborables?|entre semana)\b|平日": range(5),
    r"\b(?:on )?weekends\b|\bfines de semana\b": range(5, 7),
    rf"{_EVERY} ?(?:weekend|wochenende|fin de semana|週末)": range(5, 7),
}
# "Mondays", "montags" and "los lunes" repeat without a word such as "every".
_PLURAL_DAYS = re.compile(
    r"\b((?:mon|tues|wednes|thurs|fri|satur|sun)day|(?:mon|diens|donners|frei|sams|sonn)tag|mittwoch|s[aá]bado|domingo)s\b"
)


@dataclass(frozen=True, slots=True)
class Repeat:
    """How often. With no unit, the day that is named decides."""

    unit: Unit | None = None
    step: int = 1
    weekdays: tuple[int, ...] = ()


def find_repeat(text: str) -> tuple[Repeat | None, str]:
    """The repetition if there is one, and the rest of the phrase."""
    text = text.replace("隔週", "2週間毎").replace("隔日", "2日毎")
    text, plural_days = _PLURAL_DAYS.subn(r"\1", text)
    for pattern, weekdays in _GROUPS.items():
        if match := re.search(pattern, text):
            rest = re.sub(rf"{_EVERY}日?|\blos\b", " ", cut(text, match))
            return Repeat("week", weekdays=tuple(weekdays)), tidy(rest)
    for words in _UNITS:
        patterns = (
            rf"(?:of |de )?{_EVERY} (?:{_STEP} ?|(?P<other>{_OTHER}) )?(?:{words.nouns})\b",
            rf"{_STEP}(?:{words.japanese})毎",
            rf"毎(?:{words.japanese})|\b(?:{words.adverbs})\b",
        )
        for pattern in patterns:
            if match := re.search(pattern, text):
                return Repeat(words.unit, _step(match) * words.size), cut(text, match)
    if match := re.search(rf"{_EVERY}(?: (?P<other>other)\b)?", text):
        return Repeat(step=_step(match)), cut(text, match)
    if plural_days or text.startswith("los "):
        return Repeat(), text
    return None, text


def _step(match: re.Match[str]) -> int:
    found = match.groupdict()
    return 2 if found.get("other") else int(found.get("step") or 1)
