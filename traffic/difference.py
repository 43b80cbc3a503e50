"""Says how two requests differ, for the message of a miss."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from unicodedata import normalize

from . import exact_json
from .text import shorten

_ABSENT = object()
_CONTEXT = 24
_MOST = 8


@dataclass(frozen=True, slots=True)
class Difference:
    field: str
    recorded: str
    asked: str

    def __str__(self) -> str:
        return f"{self.field}: recorded {self.recorded}, asked {self.asked}"


def differences(recorded: dict[str, Any], asked: dict[str, Any]) -> list[Difference]:
    """Compare two `Matcher.view`s."""
    found: list[Difference] = []
    for part in sorted(recorded.keys() | asked.keys()):
        field = "$" if part == "json" else part
        found += _walk(field, recorded.get(part, _ABSENT), asked.get(part, _ABSENT))
    return found[:_MOST]


def _walk(field: str, old: Any, new: Any) -> Iterator[Difference]:
    if isinstance(old, dict) and isinstance(new, dict):
        for name in sorted(old.keys() | new.keys()):
            yield from _walk(
                f"{field}.{shorten(name, 60)}", old.get(name, _ABSENT), new.get(name, _ABSENT)
            )
    elif isinstance(old, list) and isinstance(new, list):
        length = max(len(old), len(new))
        # A parameter or header is a list only because it may repeat.
        indexed = field.startswith("$") or length > 1
        for i in range(length):
            yield from _walk(f"{field}[{i}]" if indexed else field, _at(old, i), _at(new, i))
    elif isinstance(old, str) and isinstance(new, str):
        if old != new:
            yield Difference(field, *_spans(old, new))
    elif old is _ABSENT or new is _ABSENT or exact_json.dumps(old) != exact_json.dumps(new):
        yield Difference(field, _shown(old), _shown(new))


def _at(items: list[Any], index: int) -> Any:
    return items[index] if index < len(items) else _ABSENT


def _shown(value: Any) -> str:
    if value is _ABSENT:
        return "nothing"
    text = exact_json.dumps(value, canonical=False)
    return shorten(json.dumps(value, ensure_ascii=False) if "\\u" in text else text, 120)


def _spans(old: str, new: str) -> tuple[str, str]:
    """Return the stretch in which two texts differ, with a little of what surrounds it."""
    head = _shared_start(old, new)
    tail = _shared_start(old[head:][::-1], new[head:][::-1])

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


def _shared_start(one: str, other: str) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(one), len(other)))
