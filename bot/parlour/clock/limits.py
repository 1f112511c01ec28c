"""How many alarms there may be, how long, and how frequent."""

from dataclasses import dataclass

from parlour.clock.timetable import When
from parlour.errors import InputError
from parlour.i18n import _


@dataclass(frozen=True, slots=True)
class Limits:
    """The limits on one kind of alarm."""

    count: int
    characters: int
    minutes_between: int

    def checked_text(self, text: str) -> str:
        text = text.strip()
        if not 0 < len(text) <= self.characters:
            raise InputError(_("The text must have 1 to {limit} characters.", limit=self.characters))
        return text

    def check_frequency(self, when: When) -> None:
        if when.series and when.series.unit == "minute" and when.series.step < self.minutes_between:
            raise InputError(_("That is too often. The limit is once in {limit} minutes.", limit=self.minutes_between))


REMINDERS = Limits(count=25, characters=500, minutes_between=15)  # the count is for each member
SCHEDULES = Limits(count=10, characters=2000, minutes_between=60)  # the count is for each server
