from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from ragsnap.traffic.inexact.clock import Moment, doubt
from ragsnap.traffic.inexact.outline import Leeway, outline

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
    "%a, %d %b %Y %H:%M:%S CET", "%a %b %d %H:%M:%S %Y", "%A, %B %d, %Y at %I:%M %p", "%H:%M",
    "%I:%M:%S %p", "{d}. {de} %Y", "{tag}, den {d}. {de} %Y um %H:%M Uhr", "{ta}., %d.%m.%Y",
    "{d} {ru} %Y", "{d} {ru} %Y г.", "{den}, {d} {ru} %Y года, %H:%M", "{d}-го {ru}",
]  # fmt: skip


def spelt(spelling, moment):
    return moment.strftime(spelling).format(d=moment.day, m=moment.month, **WORDS.get(moment, {}))


def doubt_between(recorded, asked, then=THEN, now=NOW):
    old, new = (
        outline(
            {"json": {"prompt": text}},
            Leeway(clock=True),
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
        ("It is 12:59", "It is 09:41"),
        ("It is 14:03", "It is 09:55"),
        ("2026-12-05 14:03", "2027-01-13 09:41"),
        ("2026-12-05", "09:41"),
        ("05/12/2026", "01/14/2027"),
        ("version 5.12.26.1", "version 14.1.27.1"),
        ("order A20261205", "order A20270114"),
        ("It is 14:03 PST", "It is 09:41 PST"),
    ],
)
def test_anything_else_must_be_equal(recorded, asked):
    assert not matches(recorded, asked)


def test_a_pages_date_may_be_the_day_of_recording():
    assert matches("Today is 2026-12-05. Of 2026-12-05", "Today is 2027-01-14. Of 2026-12-05")


def test_a_time_may_lag_by_an_hour_even_across_midnight():
    assert matches("13:04", "08:42")
    assert matches("2026-12-05 14:03", "2027-01-13 23:50", now=NOW.replace(hour=0, minute=20))


def test_today_may_be_utcs_but_yesterday_is_not_taken_for_it():
    night = datetime(2026, 12, 5, 1, 0, tzinfo=MOSCOW)  # In UTC it is the 4th.
    assert not matches("2026-12-05", "2026-12-04", then=night, now=night)
    local, utc = (
        doubt_between(day, "2027-01-14", then=night) for day in ("2026-12-05", "2026-12-04")
    )
    assert local < utc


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
        return day.date() in (moment.date(), moment.astimezone(UTC).date())

    old_day, new_day = then + timedelta(days[0]), now + timedelta(days[1])
    assert matches(prompt(then, old_day, texts[0]), prompt(now, old_day, texts[0]), then, now)
    if texts[0] != texts[1]:
        assert not matches(
            prompt(then, old_day, texts[0]), prompt(now, old_day, texts[1]), then, now
        )
    assume(old_day.date() != new_day.date())
    assume(not (is_today(old_day, then) and is_today(new_day, now)))
    assert not matches(prompt(then, old_day, ""), prompt(now, new_day, ""), then, now)
