"""The difference between two versions within each tag."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Literal

from ..reports.base import Record
from .judge_check import Correction
from .pairs import Pair, difference, score_of
from .statistics import ALPHA, estimate, fewest_moves, holm, p_value

TagVerdict = Literal["better", "worse", "inconclusive", "too small"]


class TagDelta(Record):
    cases: int
    before: float
    after: float
    delta: float
    low: float
    high: float
    p_uncorrected: float
    p: float | None = None  # Holm-corrected over every tag of every comparison
    verdict: TagVerdict | None = None  # null if the whole comparison is invalid or confounded
    needed: int = fewest_moves()  # the fewest cases that could give a verdict


def by_tag(
    pairs: Sequence[Pair], metric: str, comparisons: int, bound: float
) -> dict[str, TagDelta]:
    """Measure each tag's cases. The tags are the second report's, or the first's if it has none."""
    tagged_later = any(new.tags for _, new in pairs)
    slices: dict[str, list[Pair]] = defaultdict(list)
    for old, new in pairs:
        for tag in dict.fromkeys(new.tags if tagged_later else old.tags):
            slices[tag].append((old, new))
    tests = comparisons * len(slices)
    return {tag: _measured(slices[tag], metric, tests, bound) for tag in sorted(slices)}


def correct_tags(tags: dict[str, TagDelta], correction: Correction) -> None:
    """Correct each difference by the graded cases of its own tag, where the judge may err more."""
    for name, tag in tags.items():
        found = correction.estimate(name)
        tag.delta, tag.low, tag.high = found.delta, found.low, found.high
        tag.p_uncorrected = found.p


def _measured(pairs: Sequence[Pair], metric: str, tests: int, bound: float) -> TagDelta:
    differences = [difference(old, new, metric) for old, new in pairs]
    found = estimate(differences, bound)
    return TagDelta(
        cases=len(pairs),
        before=fmean(score_of(old, metric) for old, _ in pairs),
        after=fmean(score_of(new, metric) for _, new in pairs),
        delta=found.delta,
        low=found.low,
        high=found.high,
        p_uncorrected=p_value(differences, among=tests),
    )


def judge_tags(slices: Sequence[TagDelta]) -> None:
    """Give the slices their verdicts, as one family.

    A slice that could never get a verdict is no test, so it does not raise the bar for the others.
    """
    tested = [each for each in slices if each.cases >= fewest_moves()]
    for each, p in zip(tested, holm([each.p_uncorrected for each in tested]), strict=True):
        each.p = p
    for each in slices:
        each.needed = fewest_moves(len(tested) + (each.p is None))
        if each.p is not None and each.p < ALPHA:
            each.verdict = "better" if each.delta > 0 else "worse"
        elif each.cases < each.needed:
            each.verdict = "too small"
        else:
            each.verdict = "inconclusive"
