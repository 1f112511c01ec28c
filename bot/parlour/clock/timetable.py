"""When something is due, and when it is due again."""

import calendar
from dataclasses import asdict, dataclass, replace
from datetime import date, datetime, time, timedelta
from typing import Literal, Self
from zoneinfo import ZoneInfo

from parlour.messages import Json

Unit = Literal["minute", "day", "week", "month", "year"]

DAY_MINUTES = 24 * 60


@dataclass(frozen=True, slots=True)
class Series:
    """A timetable. Minutes count elapsed time. Longer units keep their time on the wall clock through summer time."""

    unit: Unit
    step: int = 1
    zone: str = "UTC"
    minute_of_day: int = 0
    weekdays: tuple[int, ...] = ()
    """For weeks. Monday is 0."""
    day: int = 0
    """For months and years. A month that is too short uses its last day."""
    month: int = 0
    """For years."""

    @classmethod
    def from_json(cls, data: Json) -> Self:
        return replace(cls(**data), weekdays=tuple(data["weekdays"]))

    def to_json(self) -> Json:
        return asdict(self)

    def first(self, now: float) -> float:
        if self.unit == "minute":
            return now + self.step * 60
        return self._search(now, anchor=None)

    def following(self, due_at: float, now: float) -> float:
        """The next time that is still to come. `due_at` is an earlier time of this series."""
        now = max(now, due_at)
        if self.unit == "minute":
            seconds = self.step * 60
            return due_at + ((now - due_at) // seconds + 1) * seconds
        return self._search(now, anchor=self._date_of(due_at))

    def _date_of(self, moment: float) -> date:
        return datetime.fromtimestamp(moment, ZoneInfo(self.zone)).date()

    def _search(self, now: float, anchor: date | None) -> float:
        """A time that summer time skips comes an hour later. One that it repeats comes the first time only."""
        clock_time = time(*divmod(self.minute_of_day, 60), tzinfo=ZoneInfo(self.zone))
        day = self._date_of(now)
        while True:
            is_in_step = anchor is None or (self._period(day) - self._period(anchor)) % self.step == 0
            if is_in_step and self._falls_on(day):
                moment = datetime.combine(day, clock_time).timestamp()
                if moment > now:
                    return moment
            day += timedelta(days=1)

    def _period(self, day: date) -> int:
        """The number of the day, week, month or year that holds this day."""
        match self.unit:
            case "week":
                return (day.toordinal() - 1) // 7  # the first ordinal is a Monday
            case "month":
                return day.year * 12 + day.month
            case "year":
                return day.year
        return day.toordinal()

    def _falls_on(self, day: date) -> bool:
        if self.unit == "day":
            return True
        if self.unit == "week":
            return day.weekday() in self.weekdays
        if self.unit == "year" and day.month != self.month:
            return False
        return day.day == min(self.day, calendar.monthrange(day.year, day.month)[1])


@dataclass(frozen=True, slots=True)
class When:
    """One reading of a time that someone typed."""

    at: float
    series: Series | None = None

    @classmethod
    def from_json(cls, data: Json) -> Self:
        return cls(data["at"], Series.from_json(data["series"]) if data["series"] else None)
