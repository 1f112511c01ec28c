"""Finds the time of day in a phrase."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from parlour.clock.parsing.wording import cut
from parlour.clock.times import unreadable

Part = Literal["morning", "afternoon", "evening", "night"]

TWELVE_HOUR_LANGUAGES = ("en", "es")
USUAL_HOURS: dict[Part, int] = {"morning": 9, "afternoon": 15, "evening": 19, "night": 21}
# Written as "7:30", an hour up to these may well mean the afternoon or the evening.
LAST_DOUBTFUL_HOUR = 6
LAST_DOUBTFUL_HOUR_OF_TWELVE = 8
LAST_NIGHT_HOUR = 5
LAST_JAPANESE_HOUR = 29  # "25時" is one in the following night

_PARTS: dict[Part, str] = {
    "morning": r"\b(?:(?:in the )?mornings?|(?:am )?(?:morgens|vormittags?)|früh|(?:de|por|en) la (?:ma[ñn]ana"
    r"|madrugada))\b|午前中?|朝",
    "afternoon": r"\b(?:(?:in the )?afternoons?|(?:am )?nachmittags?|(?:de|por|en) la tarde)\b|午後|昼",
    "evening": r"\b(?:(?:in the )?evenings?|(?:am )?abends?)\b|夕方",
    "night": r"\b(?:(?:at )?nights?|nachts?|(?:de|por|en) la noche)\b|深?夜中?|晩",
}
_AT = r"(?:\b(?:at|around|um|gegen|a las?|sobre las|alle|às?|om)\s|@\s?)"
_NOON = re.compile(rf"{_AT}?(?:12 ?)?\b(?:noon|midday|mittags?|(?:al? )?mediod[ií]a)\b|正午")
_MIDNIGHT = re.compile(rf"{_AT}?(?:12 ?)?\b(?:midnight|mitternacht|(?:a (?:la )?)?medianoche)\b")
_HOUR = r"(?<![\d.:/-])(?P<hour>\d{1,2})"
_HALF = r"(?: ?(?P<half>[ap])m\b(?! (?:\d+\.|[a-z]+tag|mittwoch)))"  # German "am" also comes before a day

_SPOKEN = {
    rf"{_AT}?\bhalf past {_HOUR}": 30,
    rf"{_AT}?\b(?:a )?(?:quarter past|viertel nach) {_HOUR}": 15,
    rf"{_AT}?\b(?:a )?(?:quarter to|viertel vor) {_HOUR}": -15,
    rf"{_AT}?\bhalb {_HOUR}": -30,
    rf"{_AT}{_HOUR} y media": 30,
    rf"{_AT}{_HOUR} y cuarto": 15,
    rf"{_AT}{_HOUR} menos cuarto": -15,
    rf"{_AT}?{_HOUR} ?o['’]? ?clock": 0,
}
_WRITTEN = (
    rf"{_AT}?{_HOUR}(?:[:.](?P<minute>\d\d))? ?uhr\b",
    rf"{_AT}?{_HOUR}:(?P<minute>\d\d)(?::00)?(?![\d:]){_HALF}?(?: ?(?:h|hrs?|horas)\b)?",
    rf"{_AT}?{_HOUR}(?:\.?(?P<minute>\d\d))?{_HALF}",
    rf"{_AT}{_HOUR}[.h](?P<minute>\d\d)\b(?!\.)",
    rf"(?:\b(?:at|um|a las) |@ ?){_HOUR}(?P<minute>\d\d)(?: ?(?:h|hrs?|uhr))?(?![\w.:/-])",
    rf"{_HOUR}時(?!間)(?:(?P<minute>\d+)分|(?P<thirty>半))?(?:頃|ごろ)?",
)
_AFTER_AT = rf"{_AT}{_HOUR}(?: ?h| horas)?(?![\w.:/])"
# Each of these could also be part of a date or of a length of time.
_DOUBTFUL = (rf"{_HOUR}h(?P<minute>\d\d)?$", rf"{_HOUR}\.(?P<minute>00|1[3-9]|[2-5]\d)$")
_BARE = rf"(?:^|(?<= )){_HOUR}$"


@dataclass(frozen=True, slots=True)
class Clock:
    """The times of day that a phrase may mean, in minutes. Those past 24 hours lie in the night that follows."""

    minutes: tuple[int, ...]
    if_sooner: int | None = None
    """Also possible, if no day is named and this comes first."""


def splits(text: str, language: str) -> Iterator[tuple[Clock | None, str]]:
    """The ways to part a phrase into a time of day and the rest, the likeliest first."""
    if match := _NOON.search(text):
        yield Clock((12 * 60,)), cut(text, match)
        return
    part, text = _part_of_day(text)
    if match := _MIDNIGHT.search(text):
        yield Clock((24 * 60,) if part == "night" else (0, 24 * 60)), cut(text, match)
        return
    for pattern, shift in _SPOKEN.items():
        if match := re.search(rf"{pattern}{_HALF}?(?: uhr)?", text):
            yield _clock(match, part, language, is_spoken=True, shift=shift), cut(text, match)
            return
    for pattern in (*_WRITTEN, _AFTER_AT):
        if match := re.search(pattern, text):
            yield _clock(match, part, language, is_spoken=pattern is _AFTER_AT), cut(text, match)
            return
    yield Clock((USUAL_HOURS[part] * 60,)) if part else None, text
    for pattern in _DOUBTFUL:
        if match := re.search(pattern, text):
            yield _clock(match, part, language), cut(text, match)
    match = re.search(_BARE, text)
    # "20" alone may be minutes, and "Friday 15" may be a date.
    if match and (part or (match.start() and int(match["hour"]) < 12)):
        yield _clock(match, part, language, is_spoken=True), cut(text, match)


def _part_of_day(text: str) -> tuple[Part | None, str]:
    for part, pattern in _PARTS.items():
        if match := re.search(pattern, text):
            return part, cut(text, match)
    return None, text


def _clock(match: re.Match[str], part: Part | None, language: str, *, is_spoken: bool = False, shift: int = 0) -> Clock:
    found = match.groupdict()
    hour = int(found["hour"])
    minute = 30 if found.get("thirty") else int(found.get("minute") or 0)
    last_hour = LAST_JAPANESE_HOUR if "時" in match[0] else 24
    if hour > last_hour or minute > 59:
        raise unreadable()
    counts_to_twelve = language in TWELVE_HOUR_LANGUAGES and not re.search("uhr|時", match[0])
    if_sooner = None
    if found.get("half"):
        hours = [_in_half(hour, found["half"])]
        if part == "night" and hours[0] <= LAST_NIGHT_HOUR:
            hours = _in_part(hours[0], part)
    elif part:
        hours = _in_part(hour, part)
    elif hour >= 12 or found["hour"].startswith("0"):
        hours = [hour]
    elif is_spoken or hour <= (LAST_DOUBTFUL_HOUR_OF_TWELVE if counts_to_twelve else LAST_DOUBTFUL_HOUR):
        hours = [hour, hour + 12]
    else:
        hours = [hour]
        if "uhr" not in match[0] and language != "de":
            if_sooner = (hour + 12) * 60 + minute
    return Clock(tuple(each * 60 + minute + shift for each in hours), if_sooner)


def _in_half(hour: int, half: str) -> int:
    if half == "p" and hour:
        return hour % 12 + 12
    if half == "a" and hour <= 12:
        return hour % 12
    raise unreadable()


def _in_part(hour: int, part: Part) -> list[int]:
    if hour > 12:
        return [hour]
    if part == "morning":
        return [0, 12] if hour == 12 else [hour]
    if part == "afternoon":
        return [hour] if hour >= 10 else [hour + 12]  # "昼の11時" is late in the morning
    if hour in (0, 12):
        return [24]
    if part == "night" and hour <= LAST_NIGHT_HOUR:
        return [hour, hour + 24]  # "Friday night at 1" is said of both nights
    return [hour + 12]
