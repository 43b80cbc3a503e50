"""Finds words in a text, whatever their case, their Unicode form and the space between them."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from unicodedata import normalize

from ...traffic.content.escapes import unescaped
from ...traffic.errors import InputError
from ...traffic.urls import address

# Soft hyphens, joiners and marks of direction are not seen, and SQLite takes no NUL or surrogate.
_UNSEEN = re.compile("[\0\xad\u200b-\u200f\u2060\ufeff\ud800-\udfff]")
# A text is cut only before a character that cannot combine with the one before it.
_PIECE = re.compile(r".{1,400}[^\0-\u02ff\u0400-\u0482\u4e00-\u9fff]*", re.DOTALL)
_URL_WITH_TAIL = re.compile(r"(?P<site>\w+://[^/?#\s]++)[^?#\s]*[?#]\S+")
_AROUND = 60  # characters on each side of a match


def _folded(text: str) -> str:
    caseless = normalize("NFKC", _UNSEEN.sub("", text)).casefold()
    # Case folding gives the Turkish İ a second dot.
    return normalize("NFC", caseless).replace("ё", "е").replace("i\u0307", "i")


def plain(text: str) -> str:
    """Return the form in which texts are compared: `Straße,  Ёж` is `strasse, еж`."""
    return " ".join(_folded(text).split())


@dataclass(frozen=True, slots=True)
class Snippet:
    before: str
    match: str
    after: str


class SearchQuery:
    """Words that must follow one another. They may be parts of longer words, as with grep."""

    def __init__(self, text: str) -> None:
        self.plain = plain(unescaped(text))
        if not self.plain:
            raise InputError("There is nothing to search for. Give a word or several.")
        self.forms = [self.plain]
        # A URL also finds its page without the tracking parameters and the anchor.
        url = text.strip()
        if (tailed := _URL_WITH_TAIL.fullmatch(url)) and (found := address(url)):
            self.forms.append(plain(tailed["site"] + found.page))
        words = (r"\s+".join(map(re.escape, form.split())) for form in self.forms)
        self._pattern = re.compile("|".join(words))

    def spans(self, text: str) -> Iterator[tuple[int, int]]:
        """Yield the start and the end of each match."""
        if not self._pattern.search(_folded(text)):
            return
        places = _Places(text)
        for match in self._pattern.finditer(places.folded):
            # A match may end within a letter, as "stras" does in "Straße".
            end = max(places.of(match.end()), places.of(match.end() - 1) + 1)
            yield places.of(match.start()), end

    def excerpt(self, text: str) -> Snippet | None:
        """Return the first match with the text around it, on one line."""
        for start, end in self.spans(text):
            before, after = text[max(start - _AROUND, 0) : start], text[end : end + _AROUND]
            if start > _AROUND:
                before = f"…{before}"
            if end + _AROUND < len(text):
                after = f"{after}…"
            parts = before.lstrip(), text[start:end], after.rstrip()
            return Snippet(*(re.sub(r"\s+", " ", part) for part in parts))
        return None


class _Places:
    """Leads from a place in the folded text back to the text, which differs in length."""

    def __init__(self, text: str) -> None:
        self._pieces = list(_PIECE.finditer(text))
        self._starts = [0]
        parts = [_folded(piece[0]) for piece in self._pieces]
        for part in parts[:-1]:
            self._starts.append(self._starts[-1] + len(part))
        self.folded = "".join(parts)

    def of(self, place: int) -> int:
        number = bisect_right(self._starts, place) - 1
        piece, within = self._pieces[number], place - self._starts[number]
        text = piece[0]
        ends = range(1, len(text) + 1)
        return piece.start() + bisect_right(ends, within, key=lambda end: len(_folded(text[:end])))
