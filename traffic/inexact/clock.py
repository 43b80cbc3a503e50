"""Says whether two requests differ only in dates and times that were "now" on each side."""

import time
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple, Self

from .dates import Day, Mention

_DAY = 86400
_LAG_SECONDS = 3600  # A pipeline may have read the clock when it started.
_LEAD_SECONDS = 5  # A recording's time is in whole seconds, and two machines' clocks differ.


class Moment(NamedTuple):
    seconds: float  # since the epoch
    utc_offset: int

    @classmethod
    def at(cls, seconds: float, utc_offset: int | None = None) -> Self:
        """Without an offset, this machine's at that time is taken."""
        return cls(seconds, time.localtime(seconds).tm_gmtoff if utc_offset is None else utc_offset)


class NowReading(NamedTuple):
    """A way in which a date or time is "now". Both sides must be "now" in the same way."""

    is_local: bool
    day_first: bool


class Dated(NamedTuple):
    """A date or time as a request spells it, and the ways in which it was "now" there."""

    text: str
    as_now: frozenset[NowReading] = frozenset()
    late: frozenset[NowReading] = frozenset()  # of those: a date whose day had only just ended
    seconds: float = 0  # what it names, since the epoch, if it was "now"


def dated(text: str, mention: Mention, moment: Moment) -> Dated:
    if not mention.days:  # 8:02 by itself may as well be a verse, a score or a departure.
        return Dated(text)
    named, late = {}, set()
    for is_local in (True, False):
        offset = moment.utc_offset if is_local else 0
        if mention.offset is not None:
            offset = mention.offset
        now = datetime.fromtimestamp(moment.seconds + offset, UTC)
        for day in _days_meant(mention, now):
            midnight = datetime(day.year, day.month, day.day, tzinfo=UTC).timestamp() - offset
            for order in _orders_naming(mention, day):
                reading = NowReading(is_local, order == "dm")
                named[reading] = midnight + (mention.seconds or 0)
                if mention.seconds is None and day < now.date():
                    late.add(reading)
    return Dated(text, frozenset(named), frozenset(late), next(iter(named.values()), 0))


def _days_meant(mention: Mention, now: datetime) -> set[date]:
    """Return the days that the mention may name, which are none if its time of day is not now."""
    latest = now + timedelta(seconds=_LEAD_SECONDS)
    if mention.seconds is None:
        return {latest.date(), (now - timedelta(seconds=_LAG_SECONDS)).date()}
    if mention.seconds >= _DAY:
        return set()
    behind = (latest.hour * 3600 + latest.minute * 60 + latest.second - mention.seconds) % _DAY
    # A time with no seconds is up to a minute behind the clock that it was read from.
    if behind > _LAG_SECONDS + _LEAD_SECONDS + (59 if mention.seconds % 60 == 0 else 0):
        return set()
    return {(latest - timedelta(seconds=behind)).date()}


def _orders_naming(mention: Mention, today: date) -> list[str]:
    if mention.weekday not in (None, today.weekday()):
        return []
    return [
        order
        for order in ("dm", "md")
        if any(day.order in ("", order) and _is(day, today) for day in mention.days)
    ]


def _is(day: Day, today: date) -> bool:
    in_year = day.year in (None, today.year, today.year % 100)
    return in_year and (day.month, day.day) == (today.month, today.day)


def doubt(recorded: Sequence[Dated], asked: Sequence[Dated]) -> int | None:
    """Return None unless each pair is equal or was "now" on both sides.

    Otherwise count what was "now" only in UTC, or only until midnight. Either may be yesterday's
    local date and meant as such, so such a match gives way to a plainer one.
    """
    total = 0
    pairs = list(zip(recorded, asked, strict=True))
    for old, new in pairs:
        if old.text == new.text:
            continue
        doubts = [
            (not reading.is_local) + (reading in old.late) + (reading in new.late)
            for reading in old.as_now & new.as_now
            if not _means_yesterday(old, new, reading, pairs)
        ]
        if not doubts:
            return None
        total += min(doubts)
    return total


def _means_yesterday(
    old: Dated, new: Dated, reading: NowReading, pairs: Sequence[tuple[Dated, Dated]]
) -> bool:
    """Say whether a date just after midnight cannot come from a clock that was read before it."""
    if reading in new.late and 0 < old.seconds - new.seconds < 1.5 * _DAY:
        return True  # The recording, which came first, already had the new day.
    # So it is if the request itself has the new day as its "now".
    return any(
        pair[side].seconds - mine.seconds >= _DAY
        for side, mine in enumerate((old, new))
        if reading in mine.late
        for pair in pairs
        if reading in pair[0].as_now & pair[1].as_now
    )


def in_time_order(dates: Sequence[Dated]) -> list[tuple[float, str]]:
    """Return a sort key for requests with one outline. The text tells fractions of a second."""
    return [(each.seconds, each.text) for each in dates if each.as_now]
