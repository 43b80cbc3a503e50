"""When an expected passage occurs in a text.

Both are cut into words, numbers and signs, and the passage's must follow one another in the text.
So white space does not count, and `Rat` is not in `Betriebsrat`, nor `5` in `3,5` or `-5`.
"""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple
from unicodedata import normalize

import regex

from .documents import folded

# In Chinese, Japanese and Thai a word may start at any letter. Korean joins particles to its words.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Line_Break=Complex_Context}ーｰ]"
_LETTER = rf"[[\p{{L}}\p{{M}}\p{{Nd}}\p{{Nl}}]--{_UNSPACED}]"
_DASH = r"[\-\u2010-\u2013−－]"
# A dash that touches what stands before it joins two things, as in 3-5, 3.-5. and COVID-19.
_JOINED = r"(?:[\p{L}\p{M}\p{N}\p{Pe}\p{Pd}\p{Sc}%°]|\d\.)\p{Cf}*"
_FRACTION = "[¼-¾⅐-⅞]"
_RAISED = "[⁺⁻]?[⁰¹²³⁴-⁹]+"
_TOKEN = regex.compile(
    rf"""
      (?={_UNSPACED})\X
    | (?: {_DASH} (?<!{_JOINED}.) (?=\d|{_FRACTION}) )?                     # a minus sign
      (?:
          (?: \d{{1,3}} \p{{Zs}}? )? {_FRACTION}                            # 1½
        | (?: \d{{1,3}} \p{{Zs}} )? \d [/⁄] \d{{1,3}} (?![/.,]?\d)          # 1 1/2
        | \d{{1,3}} (?: (?:\r\n|\s) \d{{3}} )+ (?:[.,]\d+)? (?!{_LETTER})   # 1 500 000
        | {_LETTER} (?:
              {_LETTER}+
            | \xad [ \t]* [\r\n] \s*      # a word that is divided at the end of a line
            | [\p{{Cf}}--\u200b]          # soft hyphens and other invisible signs
            | (?<=\d) [.,．] (?=\d)       # 3,5
            | ['’] (?<=\d.) (?=\d{{3}})   # 1'500
            | : (?<=\b\d\d?:) (?=\d\d\b)  # 9:30
            | (?<=\p{{L}}) \p{{No}}       # m²
          )*+
      )
      (?: (?<=\d) (?: {_RAISED} | \^ {_DASH}? \d+ ) )?                      # 10², 10^2
    | \*\*
    | [^\s\p{{Cf}}]\p{{M}}*
    """,
    regex.VERBOSE | regex.VERSION1,
)
_UNSEEN = regex.compile(r"[\s\p{Cf}]")
_STRESS = regex.compile(r"(?<=[аеиоуыэюяіє]\u0308?)[\u0300\u0301]")
_NUMBER = regex.compile(rf"{_DASH}?(?:\d|{_FRACTION})")
_EXPONENT = regex.compile(rf"(?<=\d)(?={_RAISED})")


class TextRange(NamedTuple):
    start: int
    end: int


def spelling(text: str) -> str:
    """Return a text's letters and signs, without case and white space."""
    return folded(_UNSEEN.sub("", text)).replace("ё", "е")


@lru_cache(maxsize=1 << 16)
def _plain(token: str) -> tuple[str, ...]:
    """Return a token's plain form. One sign may stand for several, as `…` does for `...`."""
    if token == "**":  # Pages come as Markdown, whose bold type must not part a passage.
        return ()
    if _NUMBER.match(token):
        # A number stays in one piece, and folding alone would make 102 of 10².
        number = spelling(_EXPONENT.sub("^", token))
        return tuple(regex.sub(_DASH, "-", number).replace("⁄", "/").split())
    unstressed = _STRESS.sub("", normalize("NFD", folded(token)))
    return tuple(_TOKEN.findall(spelling(unstressed)))


def plain_words(text: str) -> str:
    """Return what counts of a text. Two passages with the same words match the same texts."""
    return " ".join(part for token in _TOKEN.findall(text) for part in _plain(token))


class Searchable:
    """A text in which several passages can be looked for."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._words = f" {plain_words(text)} "

    def find(self, wordings: Iterable[str]) -> TextRange | None:
        """Return where the first of the wordings that occurs stands in the text."""
        for wording in filter(None, map(plain_words, wordings)):
            place = self._words.find(f" {wording} ")
            if place >= 0:
                first = self._words.count(" ", 0, place)
                return self._span(first, first + wording.count(" "))
        return None

    def _span(self, first: int, last: int) -> TextRange:
        spans: list[tuple[int, int]] = []
        for token in _TOKEN.finditer(self.text):
            spans += [token.span()] * len(_plain(token[0]))
            if len(spans) > last:
                break
        return TextRange(spans[first][0], spans[last][1])
