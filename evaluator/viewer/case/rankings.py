"""A ranking, with what it has gained, lost and moved against another."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from ....traffic.urls import identity
from ...metrics.ranking import judge
from .frozen import Library
from .sides import CaseSide

Change = Literal["", "gained", "lost", "moved"]

_MOST_RANKS = 20  # beyond these, only the expected documents are listed


@dataclass(frozen=True, slots=True)
class Ranked:
    rank: int
    document: str
    link: str  # empty if no step holds the document
    is_expected: bool
    change: Change
    former_rank: int | None


@dataclass(frozen=True, slots=True)
class ShownRanking:
    entries: list[Ranked]
    left_out: int


def ranking(
    documents: Sequence[str],
    side: CaseSide,
    library: Library,
    *,
    before: Sequence[str] | None = None,
    after: Sequence[str] | None = None,
) -> ShownRanking:
    """The earlier of two rankings shows what is lost, and the later what is gained or moved."""
    result, match = side.result, side.report.configuration.match
    expected = judge(result.expected_documents, documents, match, result.grades).matching
    key = str if match == "id" else identity
    earlier, later = _ranks(map(key, before or ())), _ranks(map(key, after or ()))
    own, entries = _ranks(map(key, documents)), []
    for rank, document in enumerate(documents, 1):
        is_expected, name = rank - 1 in expected, key(document)
        if rank > _MOST_RANKS and not is_expected:
            continue
        change: Change = ""
        if after is not None and name not in later:
            change = "lost"
        elif before is not None and name not in earlier:
            change = "gained"
        elif before is not None and own[name] == rank != earlier[name]:
            change = "moved"
        found = library.find(document)
        link = found.link if found else ""
        entries.append(Ranked(rank, document, link, is_expected, change, earlier.get(name)))
    return ShownRanking(entries, len(documents) - len(entries))


def _ranks(names: Iterable[str]) -> dict[str, int]:
    """Return each name's first rank, since several of LightRAG's chunks may be of one file."""
    ranks: dict[str, int] = {}
    for rank, name in enumerate(names, 1):
        ranks.setdefault(name, rank)
    return ranks
