from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from ragsnap.traffic.inexact.clock import Moment, doubt
from ragsnap.traffic.inexact.outline import Tolerance, outline

BERLIN, MOSCOW = timezone(timedelta(hours=1)), timezone(timedelta(hours=3))
THEN = datetime(2026, 12, 5, 14, 3, 9, 123456, BERLIN)
NOW = datetime(2027, 1, 14, 9, 41, 7, 654321, BERLIN)
WORDS = {
    THEN: {"de": "Dezember", "ru": "декабря", "tag": "Samstag", "ta": "Sa", "den": "суббота"},
    NOW: {"de": "Januar", "ru": "января", "tag": "Donnerstag", "ta": "Do", "den": "четверг"},
}
SPELLINGS = [
    "%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d.%m.%Y", "{d}.{m}.%Y", "%d.%m.%y", "%d/%m/%Y", "%m/%d/%Y",
    "{m}/{d}/%y", "%d-%m-%Y", "%B %d, %Y", "%b {d}, %Y", "%a %b {d}, %Y", "%A, %B {d}th, %Y",
    "{d} %B %Y", "the {d}th of %B", "%d-%b-%Y", "%B {d}", "%Y-%m-%d (%A)", "%Y-%m-%d %A",
    "%Y-%m-%d %H:%M:%S", "%Y-%m-%d %H:%M:%S.%f", "%Y-%m-%dT%H:%M:%S%z", "%Y-%m-%dT%H:%M:%S+01:00",
    "%a, %d %b %Y %H:%M:%S CET", "%a %b %d %H:%M:%S %Y", "%A, %B %d, %Y at %I:%M %p",
    "Date: %Y-%m-%d Time: %H:%M", "Current date: %B %d, %Y\nCurrent time: %I:%M:%S %p",
    "**Time:** %H:%M\n**Date:** %d.%m.%Y", "%H:%M on %A, {d} %B %Y", "%H:%M:%S %d/%m/%Y",
    "<date>%Y-%m-%d</date><time>%H:%M</time>", "%Y-%m-%d and the current time is %H:%M",
    "Datum: %d.%m.%Y, Uhrzeit: %H:%M Uhr", "Дата: %d.%m.%Y. Текущее время: %H:%M",
    "{d}. {de} %Y", "{tag}, den {d}. {de} %Y um %H:%M Uhr", "{ta}., %d.%m.%Y",
    "{d} {ru} %Y", "{d} {ru} %Y г.", "{den}, {d} {ru} %Y года, %H:%M", "{d}-го {ru}",
]  # fmt: skip


def spelt(spelling, moment):
    return moment.strftime(spelling).format(d=moment.day, m=moment.month, **WORDS.get(moment, {}))


def doubt_between(recorded, asked, then=THEN, now=NOW, separators=()):
    old, new = (
        outline(
            {"json": {"prompt": text}},
            Tolerance(True, separators),
            Moment(at.timestamp(), int(at.utcoffset().total_seconds())),
        )
        for text, at in ((recorded, then), (asked, now))
    )
    return doubt(old.dates, new.dates) if old.digest == new.digest else None


def matches(*arguments, **moments):
    return doubt_between(*arguments, **moments) is not None


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("frame", ["{}", "Today is {}. What is 2 + 2?", 'Сегодня: "{}"\nВопрос 1'])
def test_now_matches_now_in_the_usual_spellings(spelling, frame):
    assert matches(*(frame.format(spelt(spelling, moment)) for moment in (THEN, NOW)))


@pytest.mark.parametrize(
    ("recorded", "asked"),
    [
        ("What happened on 1 May?", "What happened on 2 May?"),
        ("News of 2026-12-04", "News of 2027-01-13"),
        ("News of 2026-12-05", "News of 2027-01-13"),
        ("News of 2026-12-04", "News of 2027-01-14"),
        ("Today is 2026-12-05. Page of 2026-12-05", "Today is 2027-01-14. Page of 2026-12-06"),
        ("Born on 5 December 1990", "Born on 14 January 1990"),
        ("Due on Monday, 5 December", "Due on Monday, 14 January"),
        ("2026-12-05 12:59", "2027-01-14 09:41"),
        ("2026-12-05 14:03", "2027-01-14 09:55"),
        ("It is 14:03", "It is 09:41"),
        ("Today is 2026-12-05. Quote John 14:02.", "Today is 2027-01-14. Quote John 9:17."),
        ("Date: 2020-01-01 Time: 14:03", "Date: 2020-01-01 Time: 09:41"),
        ("2026-12-05 14:03", "2027-01-13 09:41"),
        ("2026-12-05", "09:41"),
        ("05/12/2026", "01/14/2027"),
        ("version 5.12.26.1", "version 14.1.27.1"),
        ("order A20261205", "order A20270114"),
        ("2026-12-05 14:03 PST", "2027-01-14 09:41 PST"),
    ],
)
def test_anything_else_must_be_equal(recorded, asked):
    assert not matches(recorded, asked)


def test_a_pages_date_may_be_the_day_of_recording():
    assert matches("Today is 2026-12-05. Of 2026-12-05", "Today is 2027-01-14. Of 2026-12-05")


def test_a_time_may_lag_by_an_hour_even_across_midnight():
    assert matches("2026-12-05 13:04", "2027-01-14 08:42")
    assert matches("2026-12-05 14:03", "2027-01-13 23:50", now=NOW.replace(hour=0, minute=20))


def test_today_may_be_utcs_but_yesterday_is_not_taken_for_it():
    night = datetime(2026, 12, 5, 1, 0, tzinfo=MOSCOW)  # In UTC it is the 4th.
    assert not matches("2026-12-05", "2026-12-04", then=night, now=night)
    local, utc = (
        doubt_between(day, "2027-01-14", then=night) for day in ("2026-12-05", "2026-12-04")
    )
    assert local < utc


def test_a_verse_is_no_time():
    morning = NOW.replace(hour=8, minute=27)
    assert not matches("Quote John 8:02.", "Quote John 8:17.", morning, morning)


def test_a_date_is_now_beside_a_time_that_is_not():
    assert matches("Date: 2026-12-05 Time: 18:00", "Date: 2027-01-14 Time: 18:00")


def test_a_time_keeps_its_date_among_shuffled_lines():
    recorded, asked = "Date: 2026-12-05\nTime: 14:03\na\nb", "Date: 2027-01-14\nTime: 09:41\nb\na"
    assert matches(recorded, asked, separators=("\n",))


NIGHT = datetime(2026, 11, 21, 0, 2, tzinfo=UTC)
SOON, NOON = NIGHT + timedelta(minutes=5), NIGHT + timedelta(hours=12)


@pytest.mark.parametrize(
    ("recorded", "then", "asked", "now", "expected"),
    [
        ("Today is 20 November", NIGHT, "Today is 14 January", NOW, True),
        ("Today is 20 November", NIGHT, "Today is 21 November", SOON, True),
        ("Today is Friday, 20 November", NIGHT, "Today is Saturday, 21 November", NOON, True),
        ("Today is 5 October", NOON.replace(month=10, day=5), "Today is 20 November", NIGHT, True),
        ("Date: 20.11.2026 Time: 23:58", NIGHT, "Date: 14.01.2027 Time: 09:41", NOW, True),
        ("Today is 21 November", NIGHT - timedelta(seconds=121), "Today is 14 January", NOW, True),
        ("News of 20 November", NOON, "News of 14 January", NOW, False),
        ("News of 19 November", NIGHT, "News of 14 January", NOW, False),
        ("News of 21 November", NIGHT, "News of 20 November", SOON, False),
        ("It is 21 Nov. News of 20 Nov", NIGHT, "It is 14 Jan. News of 14 Jan", NOW, False),
        ("It is 21 Nov. News of 20 Nov", NIGHT, "It is 21 Nov. News of 21 Nov", NOON, False),
    ],
)
def test_a_date_read_before_midnight_is_now_but_yesterday_is_not(
    recorded, then, asked, now, expected
):
    assert matches(recorded, asked, then, now) == expected


def test_a_date_read_before_midnight_gives_way_to_the_new_day():
    new_day, old_day = (doubt_between(day, "14 Jan", then=NIGHT) for day in ("21 Nov", "20 Nov"))
    assert new_day < old_day


moments = st.datetimes(
    datetime(2024, 1, 1), datetime(2030, 1, 1), timezones=st.sampled_from([UTC, BERLIN, MOSCOW])
)
with_a_year = [each for each in SPELLINGS if "%Y" in each and not set("{z+E") & set(each)]


@settings(max_examples=300)
@given(
    then=moments,
    now=moments,
    spelling=st.sampled_from(with_a_year),
    days=st.tuples(*[st.integers(-400, 400)] * 2),
    texts=st.tuples(*[st.text("ab1 .:-/\n", max_size=6)] * 2),
)
def test_a_request_that_differs_in_anything_but_now_never_matches(then, now, spelling, days, texts):
    def prompt(moment, other_day, text):
        return f"Today is {moment.strftime(spelling)}; see {other_day:%Y-%m-%d}; {text}"

    def is_today(day, moment):
        read_at = moment - timedelta(hours=1), moment + timedelta(seconds=5)
        zones = moment.tzinfo, UTC
        return day.date() in [at.astimezone(zone).date() for at in read_at for zone in zones]

    old_day, new_day = then + timedelta(days[0]), now + timedelta(days[1])
    assert matches(prompt(then, old_day, texts[0]), prompt(now, old_day, texts[0]), then, now)
    if texts[0] != texts[1]:
        assert not matches(
            prompt(then, old_day, texts[0]), prompt(now, old_day, texts[1]), then, now
        )
    assume(old_day.date() != new_day.date())
    assume(not (is_today(old_day, then) and is_today(new_day, now)))
    assert not matches(prompt(then, old_day, ""), prompt(now, new_day, ""), then, now)
