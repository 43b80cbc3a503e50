"""Narrows the recorded requests down to the few that may be nearest to one that missed.

A request is cut into sentences, and each distinct sentence is indexed once. So a prompt that all
requests share, or a conversation that each turn repeats, costs little and hides nothing.
"""

import re
from array import array
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...traffic.difference import Leaf, leaves

# The search is a courtesy, so its memory and the text that it reads are bounded.
_MAX_BYTES = 96 << 20
_MAX_CHARACTERS = 512 << 20
_ENTRY_BYTES = 100  # what Python takes for a request's key, or for a sentence's number
_MAX_VALUE = 1 << 20
_MAX_SENTENCE = 64 * 1024
_FEATURE_MASK = (1 << 24) - 1
_SHORTLIST = 8
_WORD = re.compile(r"\w+")


def _sentences(leaf: Leaf) -> list[str]:
    return leaf.text[:_MAX_VALUE].replace("\n", ".").split(".")


def _features(field: str, sentence: str) -> list[int]:
    """Hash a sentence as a whole, by the order of its words, and by both ends of each word."""
    words = _WORD.findall(sentence[:_MAX_SENTENCE].lower())
    parts = [
        (field, sentence),
        *zip(words, words[1:], words[2:], strict=False),
        *[word[:4] for word in words],
        *[word[-4:] for word in words],
    ]
    return [hash(part) & _FEATURE_MASK for part in parts]


def _shape(found: list[Leaf]) -> int:
    """Hash which fields a request has, and how often: the turns of a conversation differ in it."""
    return hash(tuple(sorted([leaf.field for leaf in found])))


class _Rows:
    """Rows of numbers, none of them empty, packed end to end."""

    def __init__(self) -> None:
        self.numbers = array("i")
        self._starts = array("i")

    def append(self, row: list[int]) -> None:
        self._starts.append(len(self.numbers))
        self.numbers.fromlist(row)

    def sums(self, weights: NDArray[Any]) -> NDArray[np.int32]:
        """Return, for each row, the sum of the weights at its numbers."""
        return np.add.reduceat(weights[np.asarray(self.numbers)], self._starts, dtype=np.int32)

    def lengths(self) -> NDArray[Any]:
        return np.diff(self._starts, append=len(self.numbers))


class RequestIndex:
    """The recorded requests of one upstream. Each is given as its `Matcher.view`."""

    def __init__(self) -> None:
        self._keys: list[bytes] = []
        self._shapes = array("q")
        self._requests = _Rows()  # of the numbers of sentences
        self._sentences = _Rows()  # of features
        self._numbers: dict[int, int] = {}  # a sentence's number, by its hash
        self._characters = 0

    @property
    def full(self) -> bool:
        packed = 4 * (len(self._requests.numbers) + len(self._sentences.numbers))
        entries = _ENTRY_BYTES * (len(self._keys) + len(self._numbers))
        return packed + entries > _MAX_BYTES or self._characters > _MAX_CHARACTERS

    def add(self, key: bytes, view: dict[str, Any]) -> None:
        found = leaves(view)
        self._keys.append(key)
        self._shapes.append(_shape(found))
        self._requests.append(list(self._numbered(found)))

    def _numbered(self, found: list[Leaf]) -> Iterator[int]:
        for leaf in found:
            self._characters += len(leaf.text)
            for sentence in _sentences(leaf):
                name = hash((leaf.field, sentence))
                if name not in self._numbers:
                    self._numbers[name] = len(self._numbers)
                    self._sentences.append(_features(leaf.field, sentence))
                yield self._numbers[name]

    def shortlist(self, view: dict[str, Any]) -> list[bytes]:
        """Return the keys of the most similar requests, and of the most similar of this shape."""
        if not self._keys:
            return []
        found = leaves(view)
        asked = [
            feature
            for leaf in found
            for sentence in _sentences(leaf)
            for feature in _features(leaf.field, sentence)
        ]
        is_asked = np.zeros(_FEATURE_MASK + 1, dtype=np.bool_)
        is_asked[asked] = True
        shared = self._requests.sums(self._sentences.sums(is_asked))
        surplus = self._requests.sums(self._sentences.lengths()) - shared
        # A request that repeats what was asked shares more than there is, which also differs.
        order = np.argsort(surplus + np.abs(len(asked) - shared), kind="stable")
        same_shape = order[np.asarray(self._shapes)[order] == _shape(found)]
        numbers = dict.fromkeys([*order[:_SHORTLIST], *same_shape[:_SHORTLIST]])
        return [self._keys[number] for number in numbers]
