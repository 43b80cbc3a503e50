"""Says how two requests differ, and how much, for the message of a miss."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar
from unicodedata import normalize

from . import exact_json
from .stretches import AGREEMENT, Stretch, shared_ends, stretches
from .text import count, first_few, printable, shorten

T = TypeVar("T")

_ABSENT = object()
_END = 90  # how much is shown of each end of a long stretch
_MOST = 8
_TOKEN = re.compile(r"\w+\W*|\W+")


@dataclass(frozen=True, slots=True)
class Difference:
    """Two values, or a stretch of two texts. With neither side, `field` counts those left out."""

    field: str
    recorded: str
    asked: str

    def __str__(self) -> str:
        if not self.recorded:
            return self.field
        return f"{self.field}: recorded {self.recorded}, asked {self.asked}"


class Leaf(NamedTuple):
    """A value that has no parts, as text, under the name of its member."""

    field: str
    text: str


class _Change(NamedTuple):
    field: str
    old: Any
    new: Any

    def stretches(self) -> list[Stretch | None]:
        """Return where two texts differ. Other values differ as a whole."""
        if isinstance(self.old, str) and isinstance(self.new, str):
            return [*stretches(self.old, self.new)]
        return [None]

    def described(self, stretch: Stretch | None) -> Difference:
        if stretch is not None:
            return Difference(self.field, *_spans(self.old, self.new, stretch))
        if isinstance(self.old, exact_json.Vector) and isinstance(self.new, exact_json.Vector):
            old, new = self.old.as_written(), self.new.as_written()
            head, tail = shared_ends(old, new)
            whole = Stretch(slice(head, len(old) - tail), slice(head, len(new) - tail))
            return Difference(self.field, *_spans(old, new, whole))
        return Difference(self.field, _shown(self.old), _shown(self.new))

    def sizes(self) -> list[int]:
        """Return how many characters change in each value."""
        old, new = leaves(self.old), leaves(self.new)
        if len(old) == len(new) == 1:
            return [_changed_characters(old[0].text, new[0].text)]
        return [len(leaf.text) for leaf in old + new]


def differences(
    recorded: dict[str, Any], asked: dict[str, Any], most: int = _MOST
) -> list[Difference]:
    """Compare two `Matcher.view`s. Beyond `most` differences, a last entry counts the rest.

    Each field has its turn before any has a second. Both ends come before the middle, since a
    prompt's question tends to stand at one of them.
    """
    changes = list(_changes(recorded, asked))
    found = [
        ((turn, order), change, stretch)
        for order, change in _from_both_ends(changes)
        for turn, stretch in _from_both_ends(change.stretches())
    ]
    chosen = set(sorted(rank for rank, _, _ in found)[:most])
    shown = [change.described(stretch) for rank, change, stretch in found if rank in chosen]
    if rest := [change.field for rank, change, _ in found if rank not in chosen]:
        fields = first_few(dict.fromkeys(rest), 3)
        shown.append(Difference(f"{count(len(rest), 'more place')}, in {fields}", "", ""))
    return shown


def _from_both_ends(items: list[T]) -> Iterator[tuple[int, T]]:
    """Rank the items: the first, the last, the second, and so on."""
    for index, item in enumerate(items):
        yield min(2 * index, 2 * (len(items) - index) - 1), item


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
    head, tail = shared_ends(old, new)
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


def _spans(old: str, new: str, stretch: Stretch) -> tuple[str, str]:
    """Return both sides of a stretch, with a little of what surrounds it."""
    before, after = _surrounded(old, stretch.old), _surrounded(new, stretch.new)
    escaped = _looks_alike(before, after)
    return _quoted(before, escaped=escaped), _quoted(after, escaped=escaped)


def _surrounded(text: str, part: slice) -> str:
    start, end = max(0, part.start - AGREEMENT), part.stop + AGREEMENT
    return f"{'…' * (start > 0)}{text[start:end]}{'…' * (end < len(text))}"


def _quoted(text: str, *, escaped: bool) -> str:
    def quote(part: str) -> str:
        return printable(json.dumps(part, ensure_ascii=escaped))

    if len(text) <= 3 * _END:
        return quote(text)
    return f"{quote(text[:_END])} [{len(text) - 2 * _END:,} more characters] {quote(text[-_END:])}"


def _looks_alike(old: str, new: str) -> bool:
    """Two Unicode forms of one text print the same, so only their escapes show the difference."""
    return normalize("NFKC", old) == normalize("NFKC", new)
