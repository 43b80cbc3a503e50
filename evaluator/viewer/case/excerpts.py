"""Cuts a text down to the place that matters: what differs from another, or what was expected."""

import re
from collections.abc import Sequence

from ...matching.passages import Searchable
from ...reports.model import Excerpt
from ...trace.steps import shared_start

_BEFORE = 80  # characters
_LENGTH = 280


def start_of(text: str) -> Excerpt:
    return Excerpt(before=_cut(text, _LENGTH), match="", after="")


def differing(text: str, other: str | None) -> Excerpt:
    """Highlight from the first word that differs to the last."""
    if other is None or text == other:
        return start_of(text)
    ours, theirs = re.split(r"(\W)", text), re.split(r"(\W)", other)
    same_start = shared_start(ours, theirs)
    same_end = shared_start(ours[same_start:][::-1], theirs[same_start:][::-1])
    start = sum(map(len, ours[:same_start]))
    return _around(text, start, sum(map(len, ours[: len(ours) - same_end])))


def expected_in(text: str, passages: Sequence[Sequence[str]]) -> Excerpt:
    """Highlight the first of the passages that the text has."""
    searchable = Searchable(text)
    span = next(filter(None, map(searchable.find, passages)), None)
    return _around(text, span.start, span.end) if span else start_of(text)


def _around(text: str, start: int, end: int) -> Excerpt:
    before = text[:start] if start <= _BEFORE else f"…{text[start - _BEFORE : start]}"
    if end - start > _LENGTH:
        return Excerpt(before=before, match=_cut(text[start:end], _LENGTH), after="")
    after = _cut(text[end:], max(_LENGTH - (end - start), _BEFORE))
    return Excerpt(before=before, match=text[start:end], after=after)


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length].rstrip()}…"
