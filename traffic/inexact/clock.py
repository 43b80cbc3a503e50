"""Says whether two requests differ only in dates and times that were "now" on each side."""

import time
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple, Self

from .dates import Day, Mention

_LAG_SECONDS = 3600  # A pipeline may have read the clock when it started.
_LEAD_SECONDS = 5  # A recording's time is in whole seconds, and two machines' clocks differ.


class Moment(NamedTuple):
    seconds: float  # since the epoch
    utc_offset: int

    @classmethod
    def at(cls, seconds: float, utc_offset: int | None = None) -> Self:
        """Without an offset, this machine's at that time is taken."""
        return cls(seconds, time.localtime(seconds).tm_gmtoff if utc_offset is None else utc_offset)


class Reading(NamedTuple):
    """A way in which a date or time is "now". Both sides must be "now" in the same way."""

    is_local: bool
    day_first: bool


class Dated(NamedTuple):
    """A date or time as a request spells it, and the ways in which it was "now" there."""

    text: str
    as_now: frozenset[Reading]


def readings_as_now(mention: Mention, moment: Moment) -> frozenset[Reading]:
    found = set()
    for is_local in (True, False):
        offset = moment.utc_offset if is_local else 0
        if mention.offset is not None:
            offset = mention.offset
        now = datetime.fromtimestamp(moment.seconds + offset, UTC)
        if (today := _day_meant(mention, now)) is None:
            continue
        if mention.weekday not in (None, today.weekday()):
            continue
        for order in ("dm", "md"):
            days = [day for day in mention.days if day.order in ("", order)]
            if not days or _is(days[0], today):
                found.add(Reading(is_local, order == "dm"))
    return frozenset(found)


def _day_meant(mention: Mention, now: datetime) -> date | None:
    """Return the day that the mention must name, or None if its time of day is not now."""
    if mention.seconds is None:
        return now.date()
    if mention.seconds >= 86400:
        return None
    latest = now + timedelta(seconds=_LEAD_SECONDS)
    behind = (latest.hour * 3600 + latest.minute * 60 + latest.second - mention.seconds) % 86400
    # A time with no seconds is up to a minute behind the clock that it was read from.
    if behind > _LAG_SECONDS + _LEAD_SECONDS + (59 if mention.seconds % 60 == 0 else 0):
        return None
    return (latest - timedelta(seconds=behind)).date()


def _is(day: Day, today: date) -> bool:
    in_year = day.year in (None, today.year, today.year % 100)
    return in_year and (day.month, day.day) == (today.month, today.day)


def doubt(recorded: Sequence[Dated], asked: Sequence[Dated]) -> int | None:
    """Return None unless each pair is equal or was "now" on both sides.

    Otherwise count the pairs that were "now" only in UTC. Around midnight, yesterday's local date
    is UTC's today, so such a match gives way to one in local time.
    """
    in_utc_only = 0
    for old, new in zip(recorded, asked, strict=True):
        if old.text == new.text:
            continue
        shared = old.as_now & new.as_now
        if not shared:
            return None
        if not any(reading.is_local for reading in shared):
            in_utc_only += 1
    return in_utc_only
