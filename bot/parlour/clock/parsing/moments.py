"""Works out the moments that a day and a time of day stand for."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, time, timedelta

from dateutil.relativedelta import relativedelta

from parlour.clock.parsing.clock_times import USUAL_HOURS, Clock
from parlour.clock.parsing.days import SHORT_UNITS, Date, Day
from parlour.clock.parsing.repeats import Repeat
from parlour.clock.times import MAX_YEARS, YEAR_SECONDS, too_far, unreadable
from parlour.clock.timetable import DAY_MINUTES, Series, Unit, When

SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400, "week": 7 * 86_400}
LONGEST_SECONDS = SECONDS | {"month": YEAR_SECONDS // 12, "year": YEAR_SECONDS}
NIGHT_ENDS_AT = 4  # before this hour, "tomorrow" may mean the day that has just begun


def after_amounts(amounts: dict[str, float], now: datetime) -> float:
    """Whole days keep the time on the wall clock. Hours are elapsed time, also across a change of summer time."""
    _check_reach(sum(LONGEST_SECONDS[unit] * number for unit, number in amounts.items()))
    months = amounts.get("month", 0) + 12 * amounts.get("year", 0)
    if months % 1:
        raise unreadable()
    days = amounts.get("day", 0) + 7 * amounts.get("week", 0)
    seconds = sum(SECONDS[unit] * amounts.get(unit, 0) for unit in SHORT_UNITS)
    if months or days:
        now += relativedelta(months=int(months)) + timedelta(days=days)
    return now.timestamp() + seconds


def once(day: Day, clock: Clock | None, now: datetime) -> list[When]:
    """Some may have passed."""
    clock = clock or _suggestions(now)
    if day == Day():
        return _next_times(clock, now)
    is_upcoming = not (day.amounts or day.says_next)
    moments = []
    for candidates in _dates(day, now):
        for minute in clock.minutes:
            found = [moment for each in candidates for moment in _on(each, minute, now)]
            upcoming = [moment for moment in found if moment > now.timestamp()]
            if is_upcoming and upcoming:
                found = [moment for moment in upcoming if moment < upcoming[0] + 7200]  # a repeated hour has two
            moments += found
    return [When(moment) for moment in moments]


def repeating(repeat: Repeat, day: Day, clock: Clock | None, now: datetime) -> list[When]:
    unit = repeat.unit or _unit_of(day)
    if day.amounts or day.says_next or not repeat.step or (unit == "minute" and clock):
        raise unreadable()
    _check_reach(LONGEST_SECONDS[unit] * repeat.step)
    if (day.weekdays and (unit != "week" or repeat.weekdays)) or (day.dates and unit not in ("month", "year")):
        raise unreadable()
    if unit == "minute":
        series = Series(unit, repeat.step)
        return [When(series.first(now.timestamp()), series)]
    if not (clock or repeat.unit or day != Day()):
        raise unreadable()
    weekdays = repeat.weekdays or day.weekdays or (now.weekday(),)
    options = []
    for named in day.dates or [Date(now.day, now.month if unit == "year" else 0)]:
        if named.year or bool(named.month) != (unit == "year") or not _date(2000, named.month or 1, named.day):
            raise unreadable()
        for minute in (clock or _suggestions(now)).minutes:
            days_later, minute_of_day = divmod(minute, DAY_MINUTES)
            if days_later and unit in ("month", "year"):
                continue
            shifted = tuple(sorted((weekday + days_later) % 7 for weekday in weekdays))
            series = Series(unit, repeat.step, str(now.tzinfo), minute_of_day, shifted, named.day, named.month)
            options.append(When(series.first(now.timestamp()), series))
    return options


def _check_reach(seconds: float) -> None:
    if seconds > MAX_YEARS * YEAR_SECONDS:
        raise too_far()


def _unit_of(day: Day) -> Unit:
    if day.dates:
        return "year" if day.dates[0].month else "month"
    return "week" if day.weekdays else "day"


def _suggestions(now: datetime) -> Clock:
    """A day with no time of day is a question to the member."""
    hours = (USUAL_HOURS["morning"], 12, USUAL_HOURS["evening"])
    return Clock((*(hour * 60 for hour in hours), now.hour * 60 + now.minute))


def _next_times(clock: Clock, now: datetime) -> list[When]:
    def upcoming(minute: int) -> list[float]:
        today = [moment for moment in _on(now.date(), minute % DAY_MINUTES, now) if moment > now.timestamp()]
        return today or _on(now.date(), minute % DAY_MINUTES + DAY_MINUTES, now)

    moments = [moment for minute in clock.minutes for moment in upcoming(minute)]
    if clock.if_sooner is not None:
        moments += [moment for moment in upcoming(clock.if_sooner) if moment < min(moments)]
    return [When(moment) for moment in moments]


def _on(day: date, minute: int, now: datetime) -> list[float]:
    """Two moments in the hour that the end of summer time repeats. In the hour that its start skips, the later one."""
    local = datetime.combine(day, time(tzinfo=now.tzinfo)) + timedelta(minutes=minute)
    first = local.timestamp()
    second = local.replace(fold=1).timestamp()
    return [first, second] if second > first else [first]


def _dates(day: Day, now: datetime) -> Iterator[list[date]]:
    """For each reading, the dates of which the first that is still to come is meant."""
    today = now.date()
    if day.amounts.keys() & SHORT_UNITS or len(day.weekdays) > 1:
        raise unreadable()
    base = datetime.fromtimestamp(after_amounts(day.amounts, now), now.tzinfo).date()
    if day.dates:
        yield from _named_dates(day, base)
    elif day.weekdays and day.amounts.keys() == {"week"}:
        in_that_week = base + timedelta(days=day.weekdays[0] - base.weekday())
        yield [in_that_week]
        if day.is_counted and in_that_week < base:  # "a week from Monday" counts from the coming one
            yield [in_that_week + timedelta(days=7)]
    elif day.amounts:
        if day.weekdays and day.weekdays != (base.weekday(),):
            raise unreadable()
        yield [base]
        if day.amounts == {"day": 1} and not day.is_counted and now.hour < NIGHT_ENDS_AT:
            yield [today]
    else:
        ahead = (day.weekdays[0] - today.weekday()) % 7
        coming = today + timedelta(days=ahead)
        week_later = coming + timedelta(days=7)
        if not day.says_next:
            yield [coming, week_later]
            return
        if ahead:
            yield [coming]
        if day.weekdays[0] >= today.weekday():  # "next Friday" is said of this week's and of next week's
            yield [week_later]


def _named_dates(day: Day, base: date) -> Iterator[list[date]]:
    readings = []
    for named in day.dates:
        if day.amounts and (named.month or day.amounts.keys() != {"month"}):
            raise unreadable()
        if named.year or day.amounts:
            months = [(named.year or base.year, named.month or base.month)]
        elif named.month:
            months = [(base.year + ahead, named.month) for ahead in range(MAX_YEARS)]
        else:
            months = [(base + relativedelta(months=ahead)).timetuple()[:2] for ahead in range(3)]
        dates = [each for year, month in months if (each := _date(year, month, named.day))]
        if day.weekdays:  # it must agree with the date, and does not choose the year
            dates = [each for each in dates if each >= base][:1]
            dates = [each for each in dates if each.weekday() in day.weekdays]
        if dates:
            readings.append(dates)
    if not readings:
        raise unreadable()
    yield from readings


def _date(year: int, month: int, day: int) -> date | None:
    with suppress(ValueError):
        return date(year, month, day)
    return None
