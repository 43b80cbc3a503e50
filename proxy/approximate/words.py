"""Text as stems, for Russian, German and English."""

import re
from collections import Counter
from functools import lru_cache
from unicodedata import normalize

from Stemmer import Stemmer

_WORD = re.compile(r"[^\W_]{1,64}")
_CYRILLIC = re.compile("[а-я]")
_GERMAN = {
    "das",
    "dem",
    "den",
    "der",
    "die",
    "ein",
    "eine",
    "für",
    "ist",
    "mit",
    "nicht",
    "und",
    "von",
    "zu",
}
_ENGLISH = {"a", "and", "are", "for", "is", "not", "of", "that", "the", "to", "with"}


def _words(text: str) -> list[str]:
    # Wikipedia marks Russian stress with an accent, and many write е for ё.
    return _WORD.findall(
        normalize("NFKC", text).lower().replace("\u0301", "").replace("\xad", "").replace("ё", "е")
    )


@lru_cache(maxsize=1 << 17)
def _stem(word: str, latin: str) -> str:
    # A stemmer is not safe across threads, so each call that is not cached makes its own.
    return str(Stemmer("russian" if _CYRILLIC.search(word) else latin, 0).stemWord(word))


def page_stems(text: str) -> list[str]:
    words = _words(text)
    times = Counter(words)
    latin = (
        "german"
        if sum(map(times.__getitem__, _GERMAN)) > sum(map(times.__getitem__, _ENGLISH))
        else "english"
    )
    stems = {word: _stem(word, latin) for word in times}
    return [stems[word] for word in words]


def query_stems(text: str) -> list[frozenset[str]]:
    """Stem each word as English and as German: a few keywords do not show their language."""
    stems = (frozenset({_stem(word, "english"), _stem(word, "german")}) for word in _words(text))
    return list(dict.fromkeys(stems))[:200]
