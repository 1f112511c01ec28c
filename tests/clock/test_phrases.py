"""Times as people type them. It is Wednesday, 6 January 2027, 14:30 in Berlin."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from parlour.clock.parsing.phrases import read_phrase
from parlour.clock.times import NeedsTimeZoneError
from parlour.errors import InputError

BERLIN = ZoneInfo("Europe/Berlin")

# Each line is a phrase and every time that it may mean.
ONCE = {
    "en": """
        in 20 minutes = 01-06 14:50
        2h30m = 01-06 17:00
        1h30 = 01-06 16:00
        in half an hour = 01-06 15:00
        in two and a half hours = 01-06 17:00
        in twenty five minutes = 01-06 14:55
        in two days = 01-08 14:30
        in 3 days at 9am = 01-09 09:00
        Tomorrow 9AM = 01-07 09:00
        tomorrow at 9 = 01-07 09:00, 01-07 21:00
        tomorrow 7:30 = 01-07 07:30, 01-07 19:30
        tomorrow = 01-07 09:00, 01-07 12:00, 01-07 14:30, 01-07 19:00
        tomorrow midnight = 01-07 00:00, 01-08 00:00
        today at 9 = 01-06 21:00
        9:30 = 01-06 21:30, 01-07 09:30
        09:30 = 01-07 09:30
        7:30 p.m. = 01-06 19:30
        12am = 01-07 00:00
        12pm = 01-07 12:00
        quarter to 5pm = 01-06 16:45
        tonight at 8 = 01-06 20:00
        tonight 1am = 01-07 01:00
        wednesday 3pm = 01-06 15:00
        wednesday 1pm = 01-13 13:00
        next friday 5pm = 01-08 17:00, 01-15 17:00
        next monday 9am = 01-11 09:00
        friday next week 10am = 01-15 10:00
        a week from monday 9am = 01-11 09:00, 01-18 09:00
        3/4 10am = 03-04 10:00, 04-03 10:00
        25/12 10am = 12-25 10:00
        March 3rd, 2027 at 9pm = 03-03 21:00
        Jan 6 3pm = 01-06 15:00
        Fri 8 Jan 10:00 = 01-08 10:00
        the 15th at 10am = 01-15 10:00
        2027-03-04T10:00Z = 03-04 11:00
        <t:1800000000:R> = 01-15 09:00
        3pm EST = 01-06 21:00
        3pm Eastern Standard Time = 01-06 21:00
        3pm (UK time) = 01-06 16:00
        9am utc+2 = 01-07 08:00
        3pm BST = 01-06 16:00
        9am MST = 01-06 17:00
        3pm UTC+5:30 = 01-07 10:30
        3pm GMT+0545 = 01-07 10:15
        9am UTC-10 = 01-06 20:00
        at 1730 = 01-06 17:30
        3 March at 2030 = 03-03 20:30
        9am Asia/Tokyo = 01-07 01:00
        morgen 9 Uhr = 01-07 09:00""",
    "de": """
        in zwanzig Minuten = 01-06 14:50
        in 1,5 Stunden = 01-06 16:00
        in einer Viertelstunde = 01-06 14:45
        18 Uhr = 01-06 18:00
        um 18.30 = 01-06 18:30
        9 Uhr 30 = 01-07 09:30
        morgen um 9 = 01-07 09:00, 01-07 21:00
        morgen früh um halb 8 = 01-07 07:30
        übermorgen 10:00 = 01-08 10:00
        heute Abend um 8 = 01-06 20:00
        nachmittags um 3 = 01-06 15:00
        Freitagabend = 01-08 19:00
        um 9 am Freitag = 01-08 09:00, 01-08 21:00
        um 15:00 am 3. März = 03-03 15:00
        3.4. 10 Uhr = 04-03 10:00
        nächste Woche Montag 10 Uhr = 01-11 10:00""",
    "es": """
        en 2w = 01-20 14:30
        1 hora y 30m = 01-06 16:00
        en 2 meses = 03-06 14:30
        dentro de dos horas = 01-06 16:30
        en hora y media = 01-06 16:00
        mañana a las 9 = 01-07 09:00, 01-07 21:00
        mañana a las 9 de la mañana = 01-07 09:00
        pasado mañana a las 10:00 = 01-08 10:00
        esta noche a las 10 = 01-06 22:00
        a las 8 y media de la noche = 01-06 20:30
        el viernes a las 5 de la tarde = 01-08 17:00
        el 3 de marzo a las 14:00 = 03-03 14:00
        3/4 10:00 = 04-03 10:00""",
    "ja": """
        ２０分後 = 01-06 14:50
        三十分後 = 01-06 15:00
        1時間半後 = 01-06 16:00
        明日の午後3時 = 01-07 15:00
        あしたの朝7時半 = 01-07 07:30
        今夜8時 = 01-06 20:00
        3時 = 01-06 15:00, 01-07 03:00
        25時 = 01-07 01:00
        昼の11時 = 01-07 11:00
        3月3日 10時 = 03-03 10:00
        来月15日10時 = 02-15 10:00
        来週の月曜日10時 = 01-11 10:00""",
    "fr": """
        dans 20 minutes = 01-06 14:50
        dans 10m = 01-06 14:40
        2j = 01-08 14:30
        demain 9h = 01-07 09:00""",
    "ru": """
        через час = 01-06 15:30
        завтра в 18:00 = 01-07 18:00""",
}
# Each line is a phrase and its first three times.
REPEATED = {
    "en": """
        every Monday 18:00 = 01-11 18:00, 01-18 18:00, 01-25 18:00
        mondays at 6pm = 01-11 18:00, 01-18 18:00, 01-25 18:00
        every mon, wed and fri 7pm = 01-06 19:00, 01-08 19:00, 01-11 19:00
        every mon-fri 9am = 01-07 09:00, 01-08 09:00, 01-11 09:00
        every other tuesday 10am = 01-12 10:00, 01-26 10:00, 02-09 10:00
        every 3 days at 9am = 01-07 09:00, 01-10 09:00, 01-13 09:00
        every 2w monday 9am = 01-11 09:00, 01-25 09:00, 02-08 09:00
        every 2 hours = 01-06 16:30, 01-06 18:30, 01-06 20:30
        every month on the 31st at 9am = 01-31 09:00, 02-28 09:00, 03-31 09:00""",
    "de": """
        jeden Morgen um 7 = 01-07 07:00, 01-08 07:00, 01-09 07:00
        werktags 8 Uhr = 01-07 08:00, 01-08 08:00, 01-11 08:00
        alle zwei Wochen freitags 16 Uhr = 01-08 16:00, 01-22 16:00, 02-05 16:00""",
    "es": """
        todos los lunes a las 18:00 = 01-11 18:00, 01-18 18:00, 01-25 18:00
        de lunes a viernes a las 9:00 = 01-07 09:00, 01-08 09:00, 01-11 09:00
        el 1 de cada mes a las 10:00 = 02-01 10:00, 03-01 10:00, 04-01 10:00""",
    "ja": """
        毎朝7時 = 01-07 07:00, 01-08 07:00, 01-09 07:00
        毎週月曜と木曜の19時 = 01-07 19:00, 01-11 19:00, 01-14 19:00
        毎月1日 9時 = 02-01 09:00, 03-01 09:00, 04-01 09:00""",
}
UNREADABLE = [
    *("", "soon", "20", "may", "25:00", "13am", "in 1:30", "in 2-3 hours", "-5 minutes", "5 minutes ago", "10 to 5"),
    *("feb 30 9am", "Thu 8 Jan 10:00", "friday 15", "9am and 5pm", "3pm CST", "last friday 9am", "10.10", "9時10分前"),
    *("-5m", "2-3h", "10m ago", "10m 10m", "at 2560", "3pm UTC+15", "3pm UTC+5:10"),
    *("every", "every 0 days 9am", "every first monday 9am", "every day except sunday 9am", "cada lunes a jueves 9am"),
]


def lines(table):
    return [(language, *line.strip().split(" = ")) for language in table for line in table[language].splitlines()[1:]]


def read(phrase, language="en", now="2027-01-06 14:30", zone=BERLIN):
    return read_phrase(phrase, zone, datetime.fromisoformat(now).replace(tzinfo=BERLIN).timestamp(), language).options


def written(moments, form="%m-%d %H:%M"):
    return ", ".join(datetime.fromtimestamp(moment, BERLIN).strftime(form) for moment in moments)


def first_three(when):
    moments = [when.at]
    for _ in range(2):
        moments.append(when.series.following(moments[-1], moments[-1]))
    return moments


@pytest.mark.parametrize(("language", "phrase", "expected"), lines(ONCE))
def test_a_phrase_gives_every_time_that_it_may_mean(language, phrase, expected):
    options = read(phrase, language)
    assert written([option.at for option in options], "%Y-%m-%d %H:%M").replace("2027-", "") == expected
    assert not any(option.series for option in options)


@pytest.mark.parametrize(("language", "phrase", "expected"), lines(REPEATED))
def test_a_phrase_that_repeats_gives_a_series(language, phrase, expected):
    [when] = read(phrase, language)
    assert written(first_three(when)) == expected


@pytest.mark.parametrize("language", ["de", "es", "fr", "hr", "id", "ja", "lt"])
def test_short_units_mean_what_they_mean_in_english(language):
    for phrase in ("30s", "10m", "in 10 m", "1h30m", "1h 30m", "1.5h", "3h", "2hr", "2d", "1d12h", "2w", "2d 9am"):
        assert read(phrase, language) == read(phrase), phrase


@pytest.mark.parametrize("phrase", UNREADABLE)
def test_a_phrase_that_is_only_partly_understood_is_refused(phrase):
    with pytest.raises(InputError, match="could not read"):
        read(phrase)


@pytest.mark.parametrize(
    ("phrase", "reason"), [("today 9am", "passed"), ("in 100 years", "too far"), ("9999-12-31 10am", "too far")]
)
def test_a_time_out_of_reach_is_refused_with_the_reason(phrase, reason):
    with pytest.raises(InputError, match=reason):
        read(phrase)


def test_only_a_time_on_the_wall_clock_needs_a_time_zone():
    for phrase in ("in 20 minutes", "in 3 days", "every 2 hours", "15:00 UTC", "<t:1800000000>"):
        assert read(phrase, zone=None) == read(phrase)
    for phrase in ("9am", "tomorrow", "every day 9am", "2027-03-04 10:00"):
        with pytest.raises(NeedsTimeZoneError):
            read(phrase, zone=None)


def test_tomorrow_is_in_doubt_just_after_midnight():
    assert written(option.at for option in read("tomorrow 9am", now="2027-01-07 00:30")) == "01-07 09:00, 01-08 09:00"


@pytest.mark.parametrize(
    ("now", "phrase", "expected"),
    [
        ("2027-03-26 12:00", "every day 02:30", "27 02:30 CET, 28 03:30 CEST, 29 02:30 CEST"),
        ("2027-10-29 12:00", "every day 02:30", "30 02:30 CEST, 31 02:30 CEST, 01 02:30 CET"),
        ("2027-03-26 12:00", "every day 9am", "27 09:00 CET, 28 09:00 CEST, 29 09:00 CEST"),
        ("2027-10-31 01:00", "hourly", "31 02:00 CEST, 31 02:00 CET, 31 03:00 CET"),
    ],
)
def test_a_series_comes_once_across_a_change_of_summer_time(now, phrase, expected):
    [when] = read(phrase, now=now)
    assert written(first_three(when), "%d %H:%M %Z") == expected


@pytest.mark.parametrize(
    ("now", "phrase", "expected"),
    [
        ("2027-03-27 12:00", "in 24 hours", "28 13:00 CEST"),
        ("2027-03-27 12:00", "in 1 day", "28 12:00 CEST"),
        ("2027-03-27 12:00", "tomorrow 02:30", "28 03:30 CEST"),
        ("2027-10-30 12:00", "tomorrow 02:30", "31 02:30 CEST, 31 02:30 CET"),
    ],
)
def test_a_single_time_respects_summer_time(now, phrase, expected):
    assert written([option.at for option in read(phrase, now=now)], "%d %H:%M %Z") == expected


WORDS = sorted({word for _, phrase, _ in lines(ONCE) + lines(REPEATED) for word in phrase.split()})


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from([*WORDS, "0", "999999999", "\0", "0000-00-00"]), max_size=4), st.sampled_from([*ONCE]))
def test_any_words_give_future_times_or_a_clear_error(words, language):
    try:
        options = read(" ".join(words), language)
    except InputError:
        return
    assert 1 <= len(options) <= 25
    assert all(option.at > datetime(2027, 1, 6, 14, 30, tzinfo=BERLIN).timestamp() for option in options)
