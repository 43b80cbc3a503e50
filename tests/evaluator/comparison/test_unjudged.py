"""The range that unjudged pages leave open, against scoring every grading of them."""

import random
from itertools import product
from statistics import fmean

import pytest

from ragsnap.evaluator.comparison.attribution import attribute
from ragsnap.evaluator.comparison.unjudged import OpenPages, unjudged
from ragsnap.evaluator.comparison.verdict import Comparison
from ragsnap.evaluator.metrics.ranking import judge
from ragsnap.evaluator.metrics.table import RANKING_METRICS, ranking_scores
from ragsnap.evaluator.reports.model import Configuration, Repeat, Report, Result
from ragsnap.evaluator.reports.summary import Summary

K = 3


def report(cases, rankings):
    """`cases` has the grades of each case, and `rankings` a list of repeats for each."""
    results = [
        Result(
            id=f"c{number}",
            expected_documents=[name for name, grade in grades.items() if grade],
            grades={name: grade for name, grade in grades.items() if grade != 1},
            judged=0,
            retrieved_documents=repeats[0],
            repeats=[Repeat(retrieved_documents=each) for each in repeats],
        )
        for number, (grades, repeats) in enumerate(zip(cases, rankings, strict=True))
    ]
    return Report(format_version=1, results=results, configuration=Configuration(k=K))


def possible_differences(grades, sides, top_grade):
    """Yield a case's difference in each metric under every grading, or None without scores."""
    found = {name for side in sides for ranking in side for name in ranking}
    pages = sorted(page for page in found if not any(name in page for name in grades))
    for chosen in product(range(top_grade + 1), repeat=len(pages)):
        full = grades | {f"exact:{page}": grade for page, grade in zip(pages, chosen, strict=True)}
        if not (expected := [name for name, grade in full.items() if grade]):
            yield None
            continue
        old, new = (
            [ranking_scores(judge(expected, ranking, "contains", full), K) for ranking in side]
            for side in sides[:2]
        )
        yield {
            metric: fmean(each[metric] for each in new) - fmean(each[metric] for each in old)
            for metric in RANKING_METRICS
        }


@pytest.mark.parametrize(
    ("grades", "repeats", "is_reached"),
    [([1], (1, 1, 1), True), ([0, 1, 2], (1, 1, 1), False), ([0, 1], (2, 3, 1), False)],
)
def test_no_grading_leaves_the_range(grades, repeats, is_reached):
    chance = random.Random(1)
    documents = ["a1", "a2", "b", "c", "d", "e", "f"]  # The name `a` matches two of them.
    for _ in range(25):
        cases = [
            {name: chance.choice(grades) for name in chance.sample("abcz", 2)} for _ in range(2)
        ]
        cases[0]["y"] = max(grades)
        sides = [
            [[chance.sample(documents, chance.randint(0, 4)) for _ in range(n)] for _ in cases]
            for n in repeats
        ]
        choices = [
            list(possible_differences(case, [side[number] for side in sides], max(grades)))
            for number, case in enumerate(cases)
        ]
        for metric in RANKING_METRICS:
            values = [{each and round(each[metric], 12) for each in case} for case in choices]
            means = [fmean(v for v in pick if v is not None) for pick in product(*values)]
            found = OpenPages([report(cases, side) for side in sides], metric).range(0, 1)
            assert found.low - 1e-9 <= min(means) and max(means) <= found.high + 1e-9
            if is_reached and metric != "average_precision":
                assert (found.low, found.high) == pytest.approx((min(means), max(means)))


@pytest.mark.parametrize("metric", RANKING_METRICS)
def test_pages_that_both_versions_rank_alike_leave_a_tie_a_tie(metric):
    same = report([{"a": 1}], [[["x", "a", "y"]]])
    assert unjudged(same, same, metric) is None


def test_a_shared_page_shrinks_a_gain_in_recall_and_text_recall_needs_no_warning():
    old, new = report([{"a": 1}], [[["x"]]]), report([{"a": 1}], [[["x", "a"]]])
    assert unjudged(old, new, "recall").in_words() == (
        "Once graded, 1 unjudged page could put the difference anywhere from +50.0 to +100.0; "
        "`ragsnap pool` lists it."
    )
    assert unjudged(old, new, "text_recall") is None


@pytest.mark.parametrize(("grades", "is_fact"), [({"a": 1}, False), ({"a": 1, "x": 0}, True)])
def test_a_gain_is_smaller_than_the_drift_only_if_no_grading_says_otherwise(grades, is_fact):
    def cell(document):
        found = report([grades, {"z": 0}], [[[document]], [["z"]]])  # The second has no recall.
        found.results[0].recall = float(document == "a")
        return found.model_copy(update={"summary": Summary(avg_recall=found.results[0].recall)})

    frozen = Comparison(metric="recall", first="old", second="new", verdict="inconclusive")
    found = attribute((cell("a"), cell("a")), (cell("x"), cell("x")), frozen, "recall")
    assert found.drift.delta == -1
    assert ("smaller than the drift" in found.claim) == is_fact == (found.unjudged is None)
