"""Says how two requests differ, and how much, for the message of a miss."""

import json
import math
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Any, NamedTuple
from unicodedata import normalize

from . import exact_json
from .text import shorten

_ABSENT = object()
_CONTEXT = 24
_MOST = 8
_TOKEN = re.compile(r"\w+\W*|\W+")


@dataclass(frozen=True, slots=True)
class Difference:
    field: str
    recorded: str
    asked: str

    def __str__(self) -> str:
        return f"{self.field}: recorded {self.recorded}, asked {self.asked}"


class Leaf(NamedTuple):
    """A value that has no parts, as text, under the name of its member."""

    field: str
    text: str


class _Change(NamedTuple):
    field: str
    old: Any
    new: Any

    def described(self) -> Difference:
        if isinstance(self.old, str) and isinstance(self.new, str):
            return Difference(self.field, *_spans(self.old, self.new))
        if isinstance(self.old, exact_json.Vector) and isinstance(self.new, exact_json.Vector):
            return Difference(self.field, *_spans(self.old.as_written(), self.new.as_written()))
        return Difference(self.field, _shown(self.old), _shown(self.new))

    def sizes(self) -> list[int]:
        """Return how many characters change in each value."""
        old, new = leaves(self.old), leaves(self.new)
        if len(old) == len(new) == 1:
            return [_changed_characters(old[0].text, new[0].text)]
        return [len(leaf.text) for leaf in old + new]


def differences(recorded: dict[str, Any], asked: dict[str, Any]) -> list[Difference]:
    """Compare two `Matcher.view`s."""
    return [change.described() for change in islice(_changes(recorded, asked), _MOST)]


def distance(recorded: dict[str, Any], asked: dict[str, Any]) -> float:
    """Measure how much two `Matcher.view`s differ.

    Each value counts by the logarithm of its change. So an agent's turn with another tool result,
    however long, is nearer than the turn before it, which lacks whole messages.
    """
    sizes = (size for change in _changes(recorded, asked) for size in change.sizes())
    return sum(math.log2(1 + max(1, size)) for size in sizes)


def leaves(value: Any, field: str = "") -> list[Leaf]:
    if isinstance(value, str):
        return [Leaf(field, value)]
    if isinstance(value, dict) and value:
        return [leaf for name, member in value.items() for leaf in leaves(member, name)]
    if isinstance(value, list) and value:
        return [leaf for item in value for leaf in leaves(item, field)]
    if isinstance(value, exact_json.Vector):
        return [Leaf(field, value.start())]
    return [] if value is _ABSENT else [Leaf(field, exact_json.dumps(value))]


def _changes(recorded: dict[str, Any], asked: dict[str, Any]) -> Iterator[_Change]:
    for part in sorted(recorded.keys() | asked.keys()):
        field = "$" if part == "json" else part
        yield from _walk(field, recorded.get(part, _ABSENT), asked.get(part, _ABSENT))


def _walk(field: str, old: Any, new: Any) -> Iterator[_Change]:
    if isinstance(old, dict) and isinstance(new, dict):
        for name in sorted(old.keys() | new.keys()):
            yield from _walk(
                f"{field}.{shorten(name, 60)}", old.get(name, _ABSENT), new.get(name, _ABSENT)
            )
    elif isinstance(old, list) and isinstance(new, list):
        # A parameter or header is a list only because it may repeat.
        indexed = field.startswith("$") or max(len(old), len(new)) > 1
        old, new = _without_shared_end(old, new)
        for i in range(max(len(old), len(new))):
            yield from _walk(f"{field}[{i}]" if indexed else field, _at(old, i), _at(new, i))
    elif not _same(old, new):
        yield _Change(field, old, new)


def _same(old: Any, new: Any) -> bool:
    if old is _ABSENT or new is _ABSENT or isinstance(old, str | exact_json.Vector):
        return bool(old == new)
    return exact_json.dumps(old) == exact_json.dumps(new)


def _without_shared_end(old: list[Any], new: list[Any]) -> tuple[list[Any], list[Any]]:
    """Drop the items that end both lists, so that one inserted item is one difference."""
    shared = 0
    if len(old) != len(new):
        while shared < min(len(old), len(new)) and _same(old[-1 - shared], new[-1 - shared]):
            shared += 1
    return old[: len(old) - shared], new[: len(new) - shared]


def _changed_characters(old: str, new: str) -> int:
    """Estimate the edit distance of two texts in linear time."""
    head, tail = _shared_ends(old, new)
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    before, after = _word_pairs(old), _word_pairs(new)
    # Each word is in two pairs.
    in_pairs = max(sum(map(len, only.elements())) for only in (before - after, after - before))
    return in_pairs // 2


def _word_pairs(text: str) -> Counter[str]:
    return Counter(map("".join, pairwise(["", *_TOKEN.findall(text), ""])))


def _at(items: list[Any], index: int) -> Any:
    return items[index] if index < len(items) else _ABSENT


def _shown(value: Any) -> str:
    if value is _ABSENT:
        return "nothing"
    text = exact_json.dumps(value, canonical=False)
    if "\\u" in text:
        text = json.dumps(value, ensure_ascii=False, default=lambda vector: vector.start())
    return shorten(text, 120)


def _spans(old: str, new: str) -> tuple[str, str]:
    """Return the stretch in which two texts differ, with a little of what surrounds it."""
    head, tail = _shared_ends(old, new)

    def span(text: str) -> str:
        start, end = max(0, head - _CONTEXT), min(len(text), len(text) - tail + _CONTEXT)
        cut = text[start:end]
        if start > 0:
            cut = f"…{cut}"
        if end < len(text):
            cut = f"{cut}…"
        return shorten(json.dumps(cut, ensure_ascii=False), 160)

    if _looks_alike(old, new):
        return shorten(json.dumps(old[head:]), 160), shorten(json.dumps(new[head:]), 160)
    return span(old), span(new)


def _looks_alike(old: str, new: str) -> bool:
    """Two Unicode forms of one text print the same, so only their escapes show the difference."""
    return normalize("NFKC", old) == normalize("NFKC", new)


def _shared_ends(old: str, new: str) -> tuple[int, int]:
    """Return the lengths of the start and of the end that two texts share."""
    head = _shared_start(old, new)
    return head, _shared_start(old[head:][::-1], new[head:][::-1])


def _shared_start(one: str, other: str) -> int:
    lengths = range(1, min(len(one), len(other)) + 1)
    return bisect_left(lengths, True, key=lambda length: one[:length] != other[:length])
