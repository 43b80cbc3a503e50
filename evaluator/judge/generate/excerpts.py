"""Cuts documents into excerpts, and puts those in an order that spreads cases over the corpus."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from hashlib import sha256
from itertools import zip_longest

from .corpus import CorpusDocument

# Short enough for a small model's context, and for a small quota.
_MOST_CHARACTERS = 1600
_BREAKS = [re.compile(each) for each in (r"\n(?=#)", r"(?<=[.!?。])\s", r"\n", r"\s")]


@dataclass(frozen=True, slots=True)
class SourceExcerpt:
    document: CorpusDocument
    text: str
    asked: tuple[str, ...] = ()  # the questions that it has given already


def spread(documents: Iterable[CorpusDocument]) -> list[SourceExcerpt]:
    """Take one excerpt of each document, then a second of each, and so on.

    Hashes shuffle both, so a new or changed document leaves the order of the others alone.
    """
    columns = [
        [SourceExcerpt(document, text) for text in sorted(set(_pieces(document.text)), key=_hash)]
        for document in sorted(documents, key=lambda each: _hash(each.name))
    ]
    return [excerpt for row in zip_longest(*columns) for excerpt in row if excerpt]


def _hash(text: str) -> bytes:
    return sha256(text.encode(errors="replace")).digest()


def _pieces(text: str) -> Iterator[str]:
    start = 0
    while len(text) - start > _MOST_CHARACTERS:
        # The last piece is never a scrap.
        latest = min(start + _MOST_CHARACTERS, len(text) - _MOST_CHARACTERS // 4)
        end = _best_break(text, start + _MOST_CHARACTERS // 2, latest)
        yield text[start:end].strip()
        start = end
    yield text[start:].strip()


def _best_break(text: str, earliest: int, latest: int) -> int:
    for pattern in _BREAKS:
        if found := list(pattern.finditer(text, earliest, latest)):
            return found[-1].end()
    return latest
