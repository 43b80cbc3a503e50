"""Finds dates and times of day in text, in numeric, English, German and Russian spellings."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from threading import Thread
from typing import NamedTuple

_MONTH_NAMES = (
    "january jan januar jänner января январь янв",
    "february feb februar февраля февраль фев февр",
    "march mar märz mär mrz марта март мар",
    "april apr апреля апрель апр",
    "may mai мая май",
    "june jun juni июня июнь июн",
    "july jul juli июля июль июл",
    "august aug августа август авг",
    "september sep sept сентября сентябрь сен сент",
    "october oct oktober okt октября октябрь окт",
    "november nov ноября ноябрь ноя нояб",
    "december dec dezember dez декабря декабрь дек",
)
_WEEKDAY_NAMES = (
    "monday mon montag mo понедельник пн",
    "tuesday tue tues dienstag di вторник вт",
    "wednesday wed mittwoch mi среда среду ср",
    "thursday thu thur thurs donnerstag do четверг чт",
    "friday fri freitag fr пятница пятницу пт",
    "saturday sat samstag sonnabend sa суббота субботу сб",
    "sunday sun sonntag so воскресенье вс",
)
_MONTHS = {name: n for n, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
_WEEKDAYS = {name: n for n, names in enumerate(_WEEKDAY_NAMES) for name in names.split()}
# These are also words, so they are weekdays only with a capital and a comma or a full stop.
_WORDLIKE = ("mo", "di", "mi", "do", "fr", "sa", "so")
_ZONE_HOURS = {
    "Z": 0, "UTC": 0, "GMT": 0, "BST": 1, "CET": 1, "MEZ": 1, "CEST": 2, "MESZ": 2, "EET": 2,
    "EEST": 3, "MSK": 3, "МСК": 3, "EDT": -4, "EST": -5, "CDT": -5, "CST": -6, "MDT": -6,
    "MST": -7, "PDT": -7, "PST": -8,
}  # fmt: skip

# A spelling begins at most this many characters before its first digit.
_LEAD = 32
_LONGEST = 96
# The first number of any spelling: a day or an hour, a year before its month, or a packed date.
_NUMBER = re.compile(
    r"[0-9](?<![0-9]{2})(?:[0-9]?(?![0-9])|[0-9]{3}(?=[-/.][0-9])|[0-9]{7}(?![0-9]))"
)
_DAY_TO_MONTH = r"(?:st|nd|rd|th|\.|-?го|-?е)?(?:\s{1,2}(?:of\s)?|-)"
_MONTH_TO_DAY = r"\.?\s{1,2}"
_MONTH_LEAD = max(map(len, _MONTHS)) + 3
# All that may stand between a date and its time of day, beside punctuation.
_LINK_WORDS = (
    "date time day today todays s now current currently local the and is it at on of utc",
    "datum uhrzeit zeit heute heutiges jetzt aktuelle aktuelles die das der den und ist es um am",
    "дата время сегодня сегодняшняя сейчас текущая текущее местное и в",
)
_LINKS = frozenset(word for words in _LINK_WORDS for word in words.split())
_LONGEST_LINK = 48
_WORD = re.compile(r"[^\W_]+")
_WORD_START = re.compile(r"(?<![^\W_])[^\W\d_]")


class Day(NamedTuple):
    """One way to read a date."""

    year: int | None  # of two or four digits
    month: int
    day: int
    order: str = ""  # `dm` or `md`, where the spelling does not say which comes first


class Mention(NamedTuple):
    """A date, a time of day, or a date with its time."""

    start: int
    end: int
    days: tuple[Day, ...]  # empty for a time with no date beside it
    weekday: int | None
    seconds: int | None  # since midnight
    offset: int | None  # from UTC, in seconds, if the text states it

    @property
    def kind(self) -> str:
        if not self.days:
            return "time"
        return "date" if self.seconds is None else "date and time"


def _any_of(names: Iterable[str]) -> str:
    return "|".join(sorted(names, key=len, reverse=True))


@cache
def _pattern() -> re.Pattern[str]:
    month = _any_of(_MONTHS)
    plain_weekday = _any_of([name for name in _WEEKDAYS if name not in _WORDLIKE])
    short_weekday = _any_of([name.title() for name in _WORDLIKE])
    weekday = rf"(?:{plain_weekday}|(?-i:{short_weekday})(?=[.,)]))"
    year = r"(?:19|2[01])[0-9]{2}"
    date = rf"""
        (?P<iso_year>{year})(?P<iso_gap>[-/.])(?P<iso_month>[0-9]{{1,2}})(?P=iso_gap)
            (?P<iso_day>[0-9]{{1,2}})
      | (?P<packed>{year}[01][0-9][0-3][0-9])
      | (?P<first>[0-9]{{1,2}})(?P<gap>[-/.])(?P<second>[0-9]{{1,2}})(?P=gap)
            (?P<third>{year}|[0-9]{{2}})
      | (?: (?P<day>[0-9]{{1,2}}){_DAY_TO_MONTH}(?P<month>{month})
          | (?P<month_first>{month}){_MONTH_TO_DAY}(?P<day_second>[0-9]{{1,2}})(?:st|nd|rd|th)?
        ) (?:\.?(?:,?\s|-)(?P<year>{year})(?:\s?г\.|\sгода)?)?
    """
    time = rf"""
        (?P<hour>[012]?[0-9]):(?P<minute>[0-5][0-9])
        (?::(?P<secs>[0-5][0-9])(?:[.,][0-9]{{1,9}})?)?
        (?:\s?(?P<half>[ap])(?:m|\.m\.))? (?:\sUhr)?
        (?:\s?(?P<zone>(?-i:{_any_of(_ZONE_HOURS)})))?
        # After bare minutes, `-15:00` would be the end of a span of time.
        (?: (?(secs)\s?|(?(zone)|(?=\+)))
            (?P<sign>[-+])(?P<hours>[01][0-9]):?(?P<minutes>[0-5][0-9]) )?
    """
    return re.compile(
        rf"""
        (?<![^\W_]) (?<![0-9][.:/-])
        (?P<date> (?:(?P<weekday>{weekday})\.?,?\s(?:(?:den|der|the)\s)?)? (?:{date})
            (?:,?\s\(?(?P<weekday_after>{plain_weekday})\b\)?)? )?
        (?: (?(date)(?:T|,?\s(?:(?:at|um|в|-)\s)?)) {time}
            (?(date)(?:\s(?P<year_after>{year}))?) )?
        # It has a date or a time, and is not the start of a word or of a longer number.
        (?(date)|(?(hour)|(?!))) (?![^\W_]) (?![.:/-][0-9](?![0-9]:))
        """,
        re.IGNORECASE | re.VERBOSE,
    )


@cache
def _signs() -> tuple[re.Pattern[str], re.Pattern[str]]:
    """Return what must begin at the first number of a spelling, or else end just before it."""
    month = _any_of(_MONTHS)
    after = rf"[0-9]++(?:[-/.:][0-9]|(?<=[0-9]{{8}})|{_DAY_TO_MONTH}(?:{month}))"
    before = rf"(?<![^\W_])(?:{month}){_MONTH_TO_DAY}\Z"
    return re.compile(after, re.IGNORECASE), re.compile(before, re.IGNORECASE)


def _may_be_first_number(text: str, digit: int) -> bool:
    """Most numbers in a text are of no date, and this tells so at a fraction of the cost."""
    after, before = _signs()
    return bool(after.match(text, digit) or before.search(text, max(0, digit - _MONTH_LEAD), digit))


@cache
def prepare() -> None:
    """Compile the patterns while a pipeline starts. That is most of a first `clock` match."""
    Thread(target=mentions, args=["2000-01-01"], name="ragsnap-dates", daemon=True).start()


def mentions(text: str) -> list[Mention]:
    """Return each date and time. In "Date: … Time: …" and its like, the time has that date."""
    found = list(_spelt(text))
    # The date before a time comes last, and so counts for more than the one after it.
    neighbours = [(n, n + 1) for n in range(len(found) - 1)]
    linked = list(found)
    for time, date in (*neighbours, *((b, a) for a, b in neighbours)):
        if not found[time].days and found[date].seconds is None:
            gap = text[found[min(time, date)].end : found[max(time, date)].start]
            if len(gap) <= _LONGEST_LINK and _LINKS.issuperset(_WORD.findall(gap.lower())):
                linked[time] = found[time]._replace(days=found[date].days)
    return linked


def _spelt(text: str) -> Iterator[Mention]:
    """Each date and time has a digit, so only the text around digits is searched."""
    done = 0
    while number := _NUMBER.search(text, done):
        found = _around(text, max(done, number.start() - _LEAD), number.start())
        done = found.end() if found else number.end()
        if found:
            yield _read(found)


def _around(text: str, low: int, digit: int) -> re.Match[str] | None:
    """Match from one of the words before a digit, or else from the digit."""
    if not _may_be_first_number(text, digit):
        return None
    words = [word.start() for word in _WORD_START.finditer(text, low, digit)]
    for start in [*words, digit]:
        found = _pattern().match(text, start, start + _LONGEST)
        if found and found.end() > digit:
            return found
    return None


def _read(found: re.Match[str]) -> Mention:
    weekday = (found["weekday"] or found["weekday_after"] or "").lower()
    return Mention(
        found.start(),
        found.end(),
        _days(found) if found["date"] else (),
        _WEEKDAYS.get(weekday),
        _seconds(found) if found["hour"] else None,
        _offset(found),
    )


def _days(found: re.Match[str]) -> tuple[Day, ...]:
    if found["iso_year"]:
        return (Day(int(found["iso_year"]), int(found["iso_month"]), int(found["iso_day"])),)
    if packed := found["packed"]:
        return (Day(int(packed[:4]), int(packed[4:6]), int(packed[6:])),)
    if found["first"]:
        year, first, second = int(found["third"]), int(found["first"]), int(found["second"])
        if found["gap"] == ".":
            return (Day(year, second, first),)
        return Day(year, second, first, "dm"), Day(year, first, second, "md")
    stated_year = found["year"] or found["year_after"]
    month = _MONTHS.get((found["month"] or found["month_first"]).lower(), 0)
    day = int(found["day"] or found["day_second"])
    return (Day(int(stated_year) if stated_year else None, month, day),)


def _seconds(found: re.Match[str]) -> int:
    hour = int(found["hour"])
    if found["half"] and 1 <= hour <= 12:
        hour = hour % 12 + (12 if found["half"].lower() == "p" else 0)
    return hour * 3600 + int(found["minute"]) * 60 + int(found["secs"] or 0)


def _offset(found: re.Match[str]) -> int | None:
    if found["sign"]:
        size = int(found["hours"]) * 3600 + int(found["minutes"]) * 60
        return size if found["sign"] == "+" else -size
    return _ZONE_HOURS[found["zone"]] * 3600 if found["zone"] else None
