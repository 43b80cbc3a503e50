"""How far one ranking could lead another, if any of their unjudged pages were relevant.

A page that turns out relevant counts for every ranking that holds it, and makes the list of
expected documents longer for all. No bound here tries the subsets of pages, which are too many.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from math import fsum, log2
from typing import Any

from ..metrics.ranking import MatchedRanking
from ..metrics.table import ROUNDING


@dataclass(frozen=True, slots=True)
class GradedRanking:
    judgement: MatchedRanking
    ranks: list[int | None]  # of each of the case's unjudged pages, some of which it may lack

    @property
    def relevant_ranks(self) -> list[int]:
        return sorted(place + 1 for place in self.judgement.credited().values())


def largest_lead(
    ahead: GradedRanking, behind: GradedRanking, metric: str, k: int, top_grade: int
) -> float:
    """Return a figure that `ahead` minus `behind` cannot exceed, with grades up to `top_grade`.

    Some grading reaches it, except for AP and for nDCG with several grades. A case with no
    relevant document counts as 0.
    """
    match metric:
        case "mrr" | "hit":
            return _by_first_find(ahead, behind, metric)
        case "ndcg":
            return _by_ndcg(ahead, behind, k, top_grade)
        case "average_precision":
            return _by_average_precision(ahead, behind)
        case "recall" | "precision" | "f1":
            return _by_counts(ahead, behind, metric)
        case _:
            return 1.0  # No share can lead by more.


def _by_first_find(ahead: GradedRanking, behind: GradedRanking, metric: str) -> float:
    """One page is enough for the largest lead, since a second could only help the other side."""

    def scores(ranking: GradedRanking) -> list[float]:
        first = ranking.relevant_ranks[:1]
        found = [[*first, rank] if rank else first for rank in (None, *ranking.ranks)]
        if metric == "hit":
            return [float(bool(ranks)) for ranks in found]
        return [1 / min(ranks) if ranks else 0.0 for ranks in found]

    return max(ours - theirs for ours, theirs in zip(scores(ahead), scores(behind), strict=True))


def _by_counts(ahead: GradedRanking, behind: GradedRanking, metric: str) -> float:
    """Take all pages that only `ahead` has, and any number of those that both or neither have."""
    import numpy as np

    held = [(bool(a), bool(b)) for a, b in zip(ahead.ranks, behind.ranks, strict=True)]
    own = held.count((True, False))
    shared, elsewhere = np.mgrid[: held.count((True, True)) + 1, : held.count((False, False)) + 1]
    expected = np.maximum(len(ahead.judgement.expected) + own + shared + elsewhere, 1)

    def scores(judgement: MatchedRanking, added: Any) -> Any:
        recall = (sum(map(bool, judgement.places)) + added) / expected
        precision = (len(judgement.matching) + added) / max(len(judgement.retrieved), 1)
        f1 = 2 * recall * precision / np.maximum(recall + precision, ROUNDING)
        return {"recall": recall, "precision": precision, "f1": f1}[metric]

    return float((scores(ahead.judgement, own + shared) - scores(behind.judgement, shared)).max())


def _by_ndcg(ahead: GradedRanking, behind: GradedRanking, k: int, top_grade: int) -> float:
    """Cut the gains into layers, so that in each layer a page is either relevant or not."""

    def discount(rank: int | None) -> float:
        return 1 / log2(rank + 1) if rank and rank <= k else 0.0

    def gained(judgement: MatchedRanking) -> float:
        credited = judgement.credited().items()
        return fsum(judgement.gains[name] * discount(place + 1) for name, place in credited)

    gains = ahead.judgement.gains
    worth = [discount(a) - discount(b) for a, b in zip(ahead.ranks, behind.ranks, strict=True)]
    # With n more relevant pages, the lead grows by at most `leads[n]`.
    leads = [0.0, *accumulate(sorted(worth, reverse=True))]
    ideals = [0.0, *accumulate(map(discount, range(1, len(gains) + len(worth) + 1)))]
    layers = []
    for below, grade in pairwise(sorted({0, *gains, top_grade})):
        height, known = grade - below, sum(gain >= grade for gain in gains)
        choices = zip(leads, ideals[known:], strict=False)
        layers.append([(height * lead, height * ideal) for lead, ideal in choices])
    return _largest_ratio(gained(ahead.judgement) - gained(behind.judgement), layers)


def _largest_ratio(lead: float, layers: Sequence[Sequence[tuple[float, float]]]) -> float:
    """Choose a numerator and a denominator to add from each layer (Dinkelbach's method)."""
    chosen = [layer[0] for layer in layers]
    best = float("-inf")
    while True:
        ideal = fsum(denominator for _, denominator in chosen)
        ratio = (lead + fsum(numerator for numerator, _ in chosen)) / ideal if ideal else 0.0
        if ratio <= best + ROUNDING:
            return max(best, ratio)
        best = ratio
        chosen = [max(layer, key=lambda pair: pair[0] - best * pair[1]) for layer in layers]


def _by_average_precision(ahead: GradedRanking, behind: GradedRanking) -> float:
    """AP's numerator adds 1/rank for each relevant page, and for each pair that of the later.

    Among n relevant pages, each brings at most its own part and half of its n - 1 best pairs.
    """
    import numpy as np

    def parts(ranking: GradedRanking) -> tuple[Any, Any, Any]:
        known = 1 / np.array(ranking.relevant_ranks, dtype=float)
        new = np.array([1 / rank if rank else 0.0 for rank in ranking.ranks])
        so_far = float(known @ np.arange(1, len(known) + 1))
        return so_far, new + np.minimum.outer(new, known).sum(axis=1), np.minimum.outer(new, new)

    lead, own, pairs = (a - b for a, b in zip(parts(ahead), parts(behind), strict=True))
    pages, expected = len(ahead.ranks), len(ahead.judgement.expected)
    others = pairs[~np.eye(pages, dtype=bool)].reshape(pages, max(pages - 1, 0))
    best_first = -np.sort(-others, axis=1)
    best = lead / expected if expected else 0.0
    for number in range(1, pages + 1):
        brought = np.sort(own + best_first[:, : number - 1].sum(axis=1) / 2)[-number:]
        best = max(best, (lead + brought.sum()) / (expected + number))
    return min(float(best), 1.0)
