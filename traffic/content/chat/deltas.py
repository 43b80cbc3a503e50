"""Adds up the pieces of a stream to what a whole reply would have held."""

from collections.abc import Iterable
from typing import Any

from .turns import Json, objects, written

# Each piece may repeat these.
_LABELS = {"role", "type", "id", "name", "format", "channel", "toolUseId", "status", "tool_use_id"}


def summed(pieces: Iterable[Any]) -> Json:
    """Join the texts, and the lists, that stand at the same place in each piece."""
    places: dict[str, list[Any]] = {}
    for piece in objects(list(pieces)):
        for name, value in piece.items():
            if value not in (None, "", []):
                places.setdefault(name, []).append(value)
    return {name: _sum(name, values) for name, values in places.items()}


def _sum(name: str, values: list[Any]) -> Any:
    if all(isinstance(value, dict) for value in values):
        return summed(values)
    if any(isinstance(value, list) for value in values):
        return [
            each for value in values for each in (value if isinstance(value, list) else [value])
        ]
    if name in _LABELS or not any(isinstance(value, str) for value in values):
        return values[-1]
    return "".join(map(written, values))


def by_index(pieces: Iterable[tuple[Any, Any]]) -> list[list[Any]]:
    """Sort out the pieces of several choices, blocks or calls, which arrive in turns."""
    found: dict[int, list[Any]] = {}
    for index, piece in pieces:
        found.setdefault(index if isinstance(index, int) else 0, []).append(piece)
    return [found[index] for index in sorted(found)]


def last(pieces: Iterable[Json], name: str) -> Any:
    """Return the last value that is stated under this name."""
    stated = [piece[name] for piece in pieces if piece.get(name)]
    return stated[-1] if stated else None
