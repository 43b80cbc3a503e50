"""Reads when a report was written."""

from datetime import MAXYEAR, MINYEAR, UTC, datetime


def time_of(timestamp: str) -> datetime | None:
    """Read a report's time, with its zone if it has one."""
    try:
        moment = datetime.fromisoformat(timestamp)
    except ValueError:
        return None
    return moment if MINYEAR < moment.year < MAXYEAR else None  # Those would overflow in UTC.


def instant(timestamp: str) -> datetime:
    """A time without a zone is read as UTC, and one that cannot be read comes last."""
    moment = time_of(timestamp) or datetime.max
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
