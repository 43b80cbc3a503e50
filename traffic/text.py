"""Text for people: safe to print, short, and with the right plurals."""

import re
from collections.abc import Iterable

_UNPRINTABLE = re.compile("[\0-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Make text one line that cannot steer a terminal."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def shorten(text: str, width: int) -> str:
    return printable(text if len(text) <= width else text[: width - 1] + "…")


def count(number: int, noun: str, plural: str = "") -> str:
    word = noun if number == 1 else (plural or f"{noun}s")
    return f"{number:,} {word}"


def first_few(items: Iterable[object], most: int = 5) -> str:
    """List some items, and count the rest: "a, b and 3 more"."""
    names = list(map(str, items))
    named = ", ".join(names[:most])
    return f"{named} and {len(names) - most:,} more" if len(names) > most else named


def period(oldest: str | None, newest: str | None) -> str:
    """Word the span between two ISO times in UTC for people."""
    if oldest is None or newest is None:
        return ""
    first, last = (moment[:16].replace("T", " ") for moment in (oldest, newest))
    return f"{first} UTC" if first == last else f"{first} to {last} UTC"
