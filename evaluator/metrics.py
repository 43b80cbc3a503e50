"""The metrics of one ranking, given the names that were expected in it.

Where each expected name stands for one document, the metrics equal trec_eval's.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import fsum, log2
from typing import Literal, get_args

from ..traffic.errors import InputError, suggestion
from .documents import Match, distinct_expected, is_domain, matches, splits_a_word

Metric = Literal["recall", "precision", "f1", "mrr", "ndcg", "average_precision", "hit"]
METRICS: tuple[Metric, ...] = get_args(Metric)
TITLES: dict[Metric, str] = {
    "recall": "Recall",
    "precision": "Precision",
    "f1": "F1",
    "mrr": "MRR",
    "ndcg": "nDCG",
    "average_precision": "AP",
    "hit": "Hit",
}

# Sums of floats are off in the last place; a score that is 0.8 on paper must count as 0.8.
ROUNDING = 1e-9


def title_in_sentence(metric: Metric) -> str:
    """Return the metric's title as it is written in the middle of a sentence."""
    return metric if metric in ("recall", "precision") else TITLES[metric]


def metric_named(name: str) -> Metric:
    known = {metric.replace("_", ""): metric for metric in METRICS}
    known |= {"ap": known["averageprecision"], "map": known["averageprecision"]}
    if (metric := known.get(name.lower().replace("_", "").replace("-", ""))) is None:
        raise InputError(f"There is no metric '{name}'. {suggestion(name, METRICS)}")
    return metric


@dataclass(frozen=True, slots=True)
class Judgement:
    expected: list[str]
    retrieved: Sequence[str]
    places: list[list[int]]  # for each expected name, where in the ranking it matches

    @property
    def ranks(self) -> dict[str, int | None]:
        return {
            name: found[0] + 1 if found else None
            for name, found in zip(self.expected, self.places, strict=True)
        }

    @property
    def matching(self) -> set[int]:
        return {place for found in self.places for place in found}

    def ambiguous(self) -> dict[str, list[str]]:
        """Return the names that match several documents, which only a domain is meant to."""
        return {
            name: [self.retrieved[place] for place in found]
            for name, found in zip(self.expected, self.places, strict=True)
            if len(found) > 1 and not is_domain(name, self.retrieved[found[0]])
        }

    def inside_words(self) -> dict[str, str]:
        """Return the names whose one match is inside a longer word or number."""
        inside = {}
        for name, found in zip(self.expected, self.places, strict=True):
            if len(found) == 1 and splits_a_word(name, self.retrieved[found[0]]):
                inside[name] = self.retrieved[found[0]]
        return inside

    def credited(self) -> dict[int, int]:
        """Give each expected name a document of its own if there is one, preferring high ranks.

        Rank metrics count these, so a name that matches five files earns once, and no score
        exceeds 1. The result maps the index of a name to the place of its document.
        """
        holder: dict[int, int] = {}

        def seat(place: int, tried: set[int]) -> bool:
            names = [name for name, found in enumerate(self.places) if place in found]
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

    def scores(self, k: int) -> dict[Metric, float]:
        wanted = len(self.expected)
        recall = sum(map(bool, self.places)) / wanted
        precision = len(self.matching) / len(self.retrieved) if self.retrieved else 0.0
        ranks = sorted(place + 1 for place in self.credited().values())
        ideal = fsum(1 / log2(rank + 1) for rank in range(1, min(wanted, k) + 1))
        precisions = [number / rank for number, rank in enumerate(ranks, 1)]
        return {
            "recall": recall,
            "precision": precision,
            "f1": 2 * recall * precision / (recall + precision) if recall else 0.0,
            "mrr": 1 / ranks[0] if ranks else 0.0,
            "ndcg": fsum(1 / log2(rank + 1) for rank in ranks if rank <= k) / ideal,
            "average_precision": fsum(precisions) / wanted,
            "hit": 1.0 if ranks else 0.0,
        }


def judge(expected: Sequence[str], retrieved: Sequence[str], match: Match) -> Judgement:
    names = distinct_expected(expected)
    places = [
        [place for place, found in enumerate(retrieved) if matches(name, found, match)]
        for name in names
    ]
    return Judgement(names, retrieved, places)
