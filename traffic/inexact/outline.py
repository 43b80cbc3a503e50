"""What remains of a request without its dates, and perhaps without the order of its lines.

Requests with one outline are the only candidates for each other, so an outline is an index's key.
"""

import re
from collections.abc import Mapping, Sequence
from hashlib import sha256
from operator import attrgetter
from threading import Lock
from typing import Any, NamedTuple

from cachetools import LRUCache, cached

from .. import exact_json
from ..key import with_texts
from .clock import Dated, Moment, dated
from .dates import Day, Mention, mentions

_SHORT = 500
_KEPT_CHARACTERS = 4_000_000


class Tolerance(NamedTuple):
    """In what a request may differ from the recorded one."""

    clock: bool
    separators: tuple[str, ...] = ()  # the pieces between these may come in any order


class Outline(NamedTuple):
    digest: bytes
    dates: tuple[Dated, ...]

    @property
    def mentions_now(self) -> bool:
        return any(each.as_now for each in self.dates)


def outline(view: dict[str, Any], tolerance: Tolerance, moment: Moment) -> Outline:
    """`view` is a `Matcher.view`, and `moment` is when the request was made."""
    dates: list[Dated] = []
    splitter = _splitter(tolerance.separators)

    def outlined(text: str) -> list[Any]:
        pieces = splitter.split(text) if splitter else [text]
        # A time's date may be on the line before it.
        days = _days_by_spelling(text) if splitter and tolerance.clock else {}
        parts = [
            _without_dates(piece, moment, days) if tolerance.clock else ([piece], [])
            for piece in pieces
        ]
        parts.sort(key=_order)
        dates.extend(each for _, found in parts for each in found)
        # In a list, no text of the request's own can pass for the place of a date.
        return ["text", *(rest for rest, _ in parts)]

    text = exact_json.dumps(with_texts(view, outlined))
    return Outline(sha256(text.encode()).digest()[:16], tuple(dates))


def _splitter(separators: Sequence[str]) -> re.Pattern[str] | None:
    """The separators are pieces too, so that their number counts."""
    return re.compile(f"({'|'.join(map(re.escape, separators))})") if separators else None


def _order(part: tuple[list[str], list[Dated]]) -> tuple[list[str], list[str]]:
    """Lines that differ only in their dates sort alike on any day: "now" comes first."""
    rest, dates = part
    return rest, ["" if each.as_now else each.text for each in dates]


class _Scan(NamedTuple):
    characters: int
    mentions: tuple[Mention, ...]


@cached(LRUCache(_KEPT_CHARACTERS, attrgetter("characters")), lock=Lock())
def _scanned(text: str) -> _Scan:
    """Each turn of a conversation repeats the texts of those before it."""
    return _Scan(len(text), tuple(mentions(text)))


def kept_mentions(text: str) -> Sequence[Mention]:
    return _scanned(text).mentions if len(text) > _SHORT else mentions(text)


def _days_by_spelling(text: str) -> dict[str, tuple[Day, ...]]:
    return {text[each.start : each.end]: each.days for each in kept_mentions(text) if each.days}


def _without_dates(
    text: str, moment: Moment, days: Mapping[str, tuple[Day, ...]]
) -> tuple[list[str], list[Dated]]:
    """Return the text between the dates, with each date's kind in its place, and the dates."""
    rest, dates, done = [], [], 0
    for mention in kept_mentions(text):
        spelling = text[mention.start : mention.end]
        rest += [text[done : mention.start], mention.kind]
        whole = mention if mention.days else mention._replace(days=days.get(spelling, ()))
        dates.append(dated(spelling, whole, moment))
        done = mention.end
    return [*rest, text[done:]], dates
