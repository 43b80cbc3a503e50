"""The metrics of one ranking, given the names that were expected in it.

Where each expected name stands for one document, the metrics equal trec_eval's.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import fsum, log2

from ..matching.documents import (
    Match,
    as_id,
    distinct_expected,
    is_domain,
    matches,
    names_in,
    own_name,
    splits_a_word,
)


@dataclass(frozen=True)
class MatchedRanking:
    expected: list[str]
    retrieved: Sequence[str]
    places: list[list[int]]  # for each expected name, where in the ranking it matches
    gains: list[int]  # for each expected name, its grade
    irrelevant: set[int]  # the places of the documents that are graded 0

    @property
    def ranks(self) -> dict[str, int | None]:
        return {
            name: found[0] + 1 if found else None
            for name, found in zip(self.expected, self.places, strict=True)
        }

    @property
    def matching(self) -> set[int]:
        return {place for found in self.places for place in found}

    def unjudged(self, k: int) -> list[int]:
        """Return the places in the top k whose documents the case says nothing about."""
        judged = self.matching | self.irrelevant
        return [place for place in range(min(k, len(self.retrieved))) if place not in judged]

    def ambiguous(self) -> dict[str, list[str]]:
        """Return the names that match several documents, which only a domain is meant to."""
        return {
            name: [self.retrieved[place] for place in found]
            for name, found in zip(self.expected, self.places, strict=True)
            if len(found) > len(names_in(name)) and not is_domain(name, self.retrieved[found[0]])
        }

    def inside_words(self) -> dict[str, str]:
        """Return the names whose one match is inside a longer word or number."""
        inside = {}
        for name, found in zip(self.expected, self.places, strict=True):
            if len(found) == 1 and splits_a_word(own_name(name), self.retrieved[found[0]]):
                inside[name] = self.retrieved[found[0]]
        return inside

    def credited(self) -> dict[int, int]:
        """Give each expected name a document of its own if there is one, preferring high ranks.

        Rank metrics count these, so a name that matches five files earns once, and no score
        exceeds 1. The result maps the index of a name to the place of its document.
        """
        lengths = [len(own_name(name)) for name in self.expected]
        holder: dict[int, int] = {}
        names_at: dict[int, list[int]] = {}
        for name, found in enumerate(self.places):
            for place in found:
                names_at.setdefault(place, []).append(name)

        def seat(place: int, tried: set[int]) -> bool:
            # The longest name says most about a document, so its grade holds.
            names = sorted(names_at[place], key=lambda name: lengths[name], reverse=True)
            # Free names come first. A taken one serves if its document can move to another name.
            for name in sorted(names, key=lambda name: name in holder):
                if name not in tried:
                    tried.add(name)
                    if name not in holder or seat(holder[name], tried):
                        holder[name] = place
                        return True
            return False

        for place in sorted(self.matching):
            seat(place, set())
        return holder

    def recall(self) -> float:
        return sum(map(bool, self.places)) / len(self.expected)

    def precision(self) -> float:
        return len(self.matching) / len(self.retrieved) if self.retrieved else 0.0

    def f1(self) -> float:
        recall, precision = self.recall(), self.precision()
        return 2 * recall * precision / (recall + precision) if recall else 0.0

    def reciprocal_rank(self) -> float:
        return 1 / min(self._gain_at) if self._gain_at else 0.0

    def ndcg(self, k: int) -> float:
        ideal = dict(enumerate(sorted(self.gains, reverse=True), 1))
        return _discounted(self._gain_at, k) / _discounted(ideal, k)

    def average_precision(self) -> float:
        precisions = (number / rank for number, rank in enumerate(sorted(self._gain_at), 1))
        return fsum(precisions) / len(self.expected)

    def judged(self, k: int) -> float:
        top = min(k, len(self.retrieved))
        return (top - len(self.unjudged(k))) / top if top else 0.0

    @cached_property
    def _gain_at(self) -> dict[int, int]:
        return {place + 1: self.gains[name] for name, place in self.credited().items()}


def _discounted(gain_at: Mapping[int, int], k: int) -> float:
    return fsum(gain / log2(rank + 1) for rank, gain in gain_at.items() if rank <= k)


def judge(
    expected: Sequence[str],
    retrieved: Sequence[str],
    match: Match,
    grades: Mapping[str, int] | None = None,
) -> MatchedRanking:
    """Find the expected names in a ranking. `grades` has the names whose grade is not 1."""
    grades = grades or {}

    # A query of a BEIR test set may have thousands of ids, so they are looked up.
    by_id = {as_id(document): [place] for place, document in enumerate(retrieved)}

    def places_of(name: str) -> list[int]:
        if match == "id":
            return by_id.get(as_id(name), [])
        return [place for place, found in enumerate(retrieved) if matches(name, found, match)]

    # A page that is graded 0 earns nothing, though a shorter name, such as its site's, is expected.
    ruled_out: dict[int, int] = {}
    for name in sorted((name for name, grade in grades.items() if grade == 0), key=len):
        ruled_out |= dict.fromkeys(places_of(name), len(name))

    def earning(name: str) -> list[int]:
        return [place for place in places_of(name) if len(name) >= ruled_out.get(place, 0)]

    names = list(dict.fromkeys(expected)) if match == "id" else distinct_expected(expected)
    places = [sorted(set().union(*map(earning, names_in(name)))) for name in names]
    gains = [grades.get(name, 1) for name in names]
    return MatchedRanking(names, retrieved, places, gains, set(ruled_out))
