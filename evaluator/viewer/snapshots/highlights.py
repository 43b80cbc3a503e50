"""Highlights passages and searched words in recorded text, and cuts a huge text down to them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from ....store.fulltext.query import SearchQuery
from ...matching.passages import Searchable

_SHOWN = 200_000  # characters of one text
_HIGHLIGHTS_IN_A_TEXT = 100


@dataclass(frozen=True, slots=True)
class Highlighted:
    pieces: list[tuple[str, bool]]  # each with whether it is highlighted
    cut_before: int = 0  # characters
    cut_after: int = 0

    @property
    def has_highlight(self) -> bool:
        return any(is_highlighted for _, is_highlighted in self.pieces)

    @property
    def length(self) -> int:
        return sum(len(text) for text, _ in self.pieces)


class Highlighter:
    """Passages are found as a case's are when it is scored, and words as a search finds them."""

    def __init__(self, passages: Sequence[str], words: str = "") -> None:
        self._passages = [passage for passage in passages if passage.strip()]
        self._words = words.strip()
        self.query = SearchQuery(words) if self._words else None
        self._found: set[str] = set()

    def missing(self) -> list[str]:
        """Return what none of the texts so far has held."""
        wanted = dict.fromkeys([*self._passages, self._words])
        return [each for each in wanted if each and each not in self._found]

    def __call__(self, text: str) -> Highlighted:
        spans = sorted(self._spans(text))
        first = 0
        if spans and spans[0][1] > _SHOWN:
            first = max(spans[0][0] - _SHOWN // 10, 0)
        last = min(first + _SHOWN, len(text))
        pieces, place = [], first
        for start, end in spans:
            start, end = max(start, place), min(end, last)
            if start < end:
                pieces += [(text[place:start], False), (text[start:end], True)]
                place = end
        pieces.append((text[place:last], False))
        return Highlighted(pieces, first, len(text) - last)

    def _spans(self, text: str) -> list[tuple[int, int]]:
        spans: list[tuple[int, int]] = []
        if self.query:
            spans += islice(self.query.spans(text), _HIGHLIGHTS_IN_A_TEXT)
            if spans:
                self._found.add(self._words)
        if self._passages:
            searchable = Searchable(text)
            for passage in self._passages:
                if span := searchable.find([passage]):
                    spans.append(span)
                    self._found.add(passage)
        return spans
