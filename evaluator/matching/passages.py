"""When an expected passage occurs in a text.

Both are cut into words, numbers and signs, and the passage's must follow one another in the text.
So white space does not count, and `Rat` is not in `Betriebsrat`, nor `5` in `3,5` or `-5`.
Quotation marks, the form of a dash and the division of a word between lines do not count either.
"""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple
from unicodedata import normalize

import regex

from .documents import folded

# In Chinese, Japanese and Thai a word may start at any letter. Korean joins particles to its words.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Line_Break=Complex_Context}ーｰ]"
_LETTER = rf"[[\p{{L}}\p{{M}}\p{{Nd}}\p{{Nl}}]--{_UNSPACED}--ʼ]"
_DASH = r"[\-\u2010-\u2013−－]"
# A dash that touches what stands before it joins two things, as in 3-5, 3.-5. and COVID-19.
_JOINED = r"(?:[\p{L}\p{M}\p{N}\p{Pe}\p{Pd}\p{Sc}%°]|\d\.)\p{Cf}*"
_FRACTION = "[¼-¾⅐-⅞]"
_RAISED = "[⁺⁻]?[⁰¹²³⁴-⁹]+"
# The hyphen of a word that goes on in the next line, unlike in `Baden-Baden` or `Ein- und Ausgang`.
_DIVISION = (
    r"[\-\u2010][ \t]*(?:\r\n?|\n)[ \t]*(?!(?:und|oder|bzw|sowie|and|or|и|или)\b)"
    r"(?:(?<=\p{L}\p{M}*.\s+)(?=\p{Ll})|(?<=\p{Lu}.\s+)(?=\p{Lu}{2}))"
)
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
            | {_DIVISION}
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
_DIVIDED = regex.compile(_DIVISION)
_QUOTE = regex.compile(r"[\p{Quotation_Mark}`´ʼ]")
_ANY_DASH = regex.compile(r"[\p{Pd}−]")
_FINAL_STOP = regex.compile(r"(?<=\w) [.,;:!?]$")
_UNSEEN = regex.compile(r"[\s\p{Cf}]")
_STRESS = regex.compile(r"(?<=[аеиоуыэюяіє]\u0308?)[\u0300\u0301]")
_NUMBER = regex.compile(rf"{_DASH}?(?:\d|{_FRACTION})")
_EXPONENT = regex.compile(rf"(?<=\d)(?={_RAISED})")


class TextRange(NamedTuple):
    start: int
    end: int


class Token(NamedTuple):
    plain: str
    start: int
    end: int


def spelling(text: str) -> str:
    """Return a text's letters and signs, without case and white space."""
    return folded(_UNSEEN.sub("", text)).replace("ё", "е")


@lru_cache(maxsize=1 << 16)
def _plain(token: str) -> tuple[str, ...]:
    """Return a token's plain form. One sign may stand for several, as `…` does for `...`."""
    # Pages come as Markdown, whose bold type must not part a passage.
    if token == "**" or _QUOTE.fullmatch(token):
        return ()
    token = _ANY_DASH.sub("-", _DIVIDED.sub("", token))
    if _NUMBER.match(token):
        # A number stays in one piece, and folding alone would make 102 of 10².
        number = spelling(_EXPONENT.sub("^", token))
        return tuple(regex.sub(_DASH, "-", number).replace("⁄", "/").replace("’", "'").split())
    unstressed = _STRESS.sub("", normalize("NFD", folded(token)))
    return tuple(_TOKEN.findall(spelling(unstressed)))


def _plain_beside(token: str, wording: str) -> tuple[str, ...]:
    """A hyphen at the end of a line may be the word's own. It is if the wording has it too."""
    if len(pieces := _DIVIDED.split(token)) > 1:
        hyphenated = plain_words("-".join(pieces))
        if f" {hyphenated} " in f" {wording} ":
            return tuple(hyphenated.split())
    return _plain(token)


def tokens(text: str, wording: str = "") -> Iterator[Token]:
    """Yield each word, number and sign in its plain form, with its place in the text."""
    for token in _TOKEN.finditer(text):
        for part in _plain_beside(token[0], wording) if wording else _plain(token[0]):
            yield Token(part, *token.span())


def plain_words(text: str) -> str:
    """Return what counts of a text. Two passages with the same words match the same texts."""
    return " ".join(part for token in _TOKEN.findall(text) for part in _plain(token))


class Searchable:
    """A text in which several passages can be looked for."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._words = plain_words(text)

    def find(self, wordings: Iterable[str]) -> TextRange | None:
        """Return where the first of the wordings that occurs stands in the text."""
        for wording in filter(None, map(plain_words, wordings)):
            # Whoever copies part of a sentence is apt to end it with a full stop.
            for each in dict.fromkeys([wording, _FINAL_STOP.sub("", wording)]):
                if span := self._place(each):
                    return span
        return None

    def _place(self, wording: str) -> TextRange | None:
        words, beside = self._words, ""
        if " - " in wording and _DIVIDED.search(self.text):
            words, beside = " ".join(each.plain for each in tokens(self.text, wording)), wording
        place = f" {words} ".find(f" {wording} ")
        if place < 0:
            return None
        first = words.count(" ", 0, place)
        found = list(islice(tokens(self.text, beside), first, first + wording.count(" ") + 1))
        return TextRange(found[0].start, found[-1].end)
