"""When an expected passage occurs in a text.

Both are cut into words, numbers and signs, and the passage's must follow one another in the text.
So white space does not count, and `Rat` is not in `Betriebsrat`, nor `5` in `3,5`.
"""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import regex

from .documents import folded

# In Chinese, Japanese and Thai a word may start at any letter. Korean joins particles to its words.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Line_Break=Complex_Context}ーｰ]"
_LETTER = rf"[[\p{{L}}\p{{M}}\p{{Nd}}\p{{Nl}}]--{_UNSPACED}]"
_TOKEN = regex.compile(
    rf"""
      (?={_UNSPACED})\X
    | \d{{1,3}} (?: (?:\r\n|\s) \d{{3}} )+ (?:[.,]\d+)? (?!{_LETTER})  # 1 500 000
    | {_LETTER} (?:
          {_LETTER}+
        | \xad [ \t]* [\r\n] \s*          # a word that is divided at the end of a line
        | [\p{{Cf}}--\u200b]              # soft hyphens and other invisible signs
        | (?<=\d) [.,．] (?=\d)           # 3,5
        | (?<=\p{{L}}) \p{{No}}           # m²
      )*+
    | [^\s\p{{Cf}}]\p{{M}}*
    """,
    regex.VERBOSE | regex.VERSION1,
)
_UNSEEN = regex.compile(r"[\s\p{Cf}]")


class Span(NamedTuple):
    start: int
    end: int


@lru_cache(maxsize=1 << 16)
def _plain(token: str) -> tuple[str, ...]:
    """Return a token's plain form. One sign may stand for several, as `…` does for `...`."""
    return tuple(_TOKEN.findall(folded(_UNSEEN.sub("", token)).replace("ё", "е")))


def plain_words(text: str) -> str:
    """Return what counts of a text. Two passages with the same words match the same texts."""
    return " ".join(part for token in _TOKEN.findall(text) for part in _plain(token))


class Searchable:
    """A text in which several passages can be looked for."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._words = f" {plain_words(text)} "

    def find(self, wordings: Iterable[str]) -> Span | None:
        """Return where the first of the wordings that occurs stands in the text."""
        for wording in filter(None, map(plain_words, wordings)):
            place = self._words.find(f" {wording} ")
            if place >= 0:
                first = self._words.count(" ", 0, place)
                return self._span(first, first + wording.count(" "))
        return None

    def _span(self, first: int, last: int) -> Span:
        spans: list[tuple[int, int]] = []
        for token in _TOKEN.finditer(self.text):
            spans += [token.span()] * len(_plain(token[0]))
            if len(spans) > last:
                break
        return Span(spans[first][0], spans[last][1])
