"""An alarm's times, in words. Discord shows each timestamp in its reader's own time zone."""

import time

from parlour.clock.timetable import Series
from parlour.i18n import N_, _, ngettext
from parlour.storage.clock.alarms import Alarm

LATE_SECONDS = 3
WEEKDAYS = (N_("Mon"), N_("Tue"), N_("Wed"), N_("Thu"), N_("Fri"), N_("Sat"), N_("Sun"))


def timestamp(at: float) -> str:
    return f"<t:{int(at)}:F> (<t:{int(at)}:R>)"


def timing(alarm: Alarm) -> str:
    """Its next time, and how it repeats."""
    if not alarm.series:
        return timestamp(alarm.due_at)
    return f"{timestamp(alarm.due_at)} · {repetition(Series.from_json(alarm.series))}"


def lateness(alarm: Alarm) -> list[str]:
    """A line that says that it is late, if it is."""
    if time.time() - alarm.due_at < LATE_SECONDS:
        return []
    return [_("This comes late. It was due {time}.", time=timestamp(alarm.due_at))]


def repetition(series: Series) -> str:
    """It leaves out the time zone, whose name would tell a channel where a member lives."""
    step = series.step
    match series.unit:
        case "minute" if step % 60:
            return ngettext("every minute", "every {count} minutes", step)
        case "minute":
            return ngettext("every hour", "every {count} hours", step // 60)
        case "day":
            return ngettext("every day", "every {count} days", step)
        case "week":
            days = ", ".join(_(WEEKDAYS[weekday]) for weekday in series.weekdays)
            return ngettext("every week on {days}", "every {count} weeks on {days}", step, days=days)
        case "month":
            return ngettext("every month", "every {count} months", step)
    return ngettext("every year", "every {count} years", step)
