"""The tokens that a model's answer says it took, by the names in its upstream's rules."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ..jsonpath import member
from ..messages import Response
from ..quality import documents
from ..rules import TokenShape


class Tokens(NamedTuple):
    input: int
    output: int


def tokens_of(answer: Response, shape: TokenShape) -> Tokens | None:
    """Return None if the answer has no count. In a stream, a later count replaces an earlier."""
    counts: dict[str, int] = {}
    for document in documents(answer):
        for place in (document, *(member(document, path) for path in shape.within)):
            if isinstance(place, dict):
                counts |= {name: value for name, value in place.items() if type(value) is int}
    taken, given = _first_sum(shape.input, counts), _first_sum(shape.output, counts)
    return None if taken is None and given is None else Tokens(taken or 0, given or 0)


def _first_sum(choices: Iterable[tuple[str, ...]], counts: Mapping[str, int]) -> int | None:
    stated = (names for names in choices if not counts.keys().isdisjoint(names))
    return next((sum(counts.get(name, 0) for name in names) for names in stated), None)
