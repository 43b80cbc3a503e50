"""Seeded simulations of a judge that errs and takes sides."""

from math import comb, nan
from random import Random
from statistics import fmean
from typing import NamedTuple

import pytest

from ragsnap.evaluator.comparison.correction import Observed, corrected
from ragsnap.evaluator.comparison.statistics import ALPHA, estimate
from ragsnap.evaluator.comparison.verdict import compare
from support.checked import answers, grades, pages


class Rates(NamedTuple):
    verdicts: float
    coverage: float
    width: float
    width_alone: float  # of people's grades without the judge's


def rates_of(trials, truth=0.0):
    """Each trial is a corrected estimate, and any differences by people to try alone."""
    found = [each for each, _ in trials]
    alone = [estimate(people) for _, people in trials if people]
    rates = Rates(
        fmean(each.p < ALPHA for each in found),
        fmean(each.low <= truth <= each.high for each in found),
        fmean(each.high - each.low for each in found),
        fmean(each.high - each.low for each in alone) if alone else nan,
    )
    print(*(f"{name}={figure:.3f}" for name, figure in rates._asdict().items()))
    return rates


def compared(trials, make=answers, metric="answer_judged", **settings):
    chance = Random(2026)
    for trial in range(trials):
        world = make(chance, **settings)
        sample = world.sample(50, trial, metric if make is answers else "relevance")
        (found,) = compare(world.versions, metric, sample=sample).comparisons
        assert found.judge.graded_cases == 50
        assert found.verdict in (("better", "worse") if found.p < ALPHA else ("inconclusive",))
        pairs = zip(sample.rows[::2], sample.rows[1::2], strict=True) if make is answers else []
        yield found, [new.grade - old.grade for old, new in pairs]


def estimated(trials, graded=50, **settings):
    """The same without reports, which is much faster."""
    chance = Random(2026)
    for trial in range(trials):
        cases = [(a is b, b[2] - a[2], b[1] - a[1]) for a, b in grades(chance, **settings)]
        seen = Observed(
            [0.0 for is_same, _, _ in cases if is_same],
            [(judge, people) for is_same, judge, people in cases[:graded] if not is_same],
            [judge for is_same, judge, _ in cases[graded:] if not is_same],
        )
        yield corrected(seen), [people for _, _, people in cases[:graded] if trial < 100]


@pytest.mark.parametrize(
    "trials",
    [pytest.param(200, marks=pytest.mark.slow), pytest.param(1000, marks=pytest.mark.stress)],
)
def test_a_judge_that_errs_and_takes_sides_gives_equal_versions_no_verdict(trials):
    found = list(compared(trials, errs=0.15, bias=0.05))
    rates = rates_of(found)
    assert rates.verdicts <= 0.07
    assert rates.coverage >= 0.93
    assert rates.width < rates.width_alone
    unchecked = fmean(each.judge.uncorrected.p < ALPHA for each, _ in found)
    print(f"{unchecked=:.3f}")
    assert unchecked > 0.15  # So there was something to correct.


@pytest.mark.stress
@pytest.mark.parametrize(
    "settings",
    [
        *({"graded": graded} for graded in (5, 10, 20, 100)),
        {"errs": 0.0, "bias": 0.0},
        *({"errs": errs} for errs in (0.05, 0.3, 0.5)),
        {"bias": 0.15},
        {"alike": 0.7},
        {"same": 0.8},
        {"same": 0.8, "bias": 0.15, "graded": 30},
        {"gain": 0.7, "right": 0.2, "bias": 0.1, "graded": 20},
        {"gain": 0.2},
    ],
    ids=str,
)
def test_other_judges_and_samples(settings):
    rates = rates_of(list(estimated(1000, **settings)), truth=settings.get("gain", 0.0))
    assert rates.coverage >= 0.93
    assert "gain" in settings or rates.verdicts <= 0.07


@pytest.mark.stress
@pytest.mark.parametrize("gain", [0.0, 0.3])
def test_a_judge_of_pages(gain):
    # A case counts if one of its three pages is relevant. A first page adds 1 to its MRR, or a half
    # if the second is relevant.
    truth = gain * 0.85 / (1 - 0.6 * (0.6 - gain) * 0.7)
    rates = rates_of(list(compared(300, pages, "mrr", gain=gain)), truth)
    assert rates.coverage >= 0.93
    assert gain or rates.verdicts <= 0.07


def test_a_sample_without_a_disagreement_leaves_room_for_one():
    judge = [0.0, 0.0, 1.0, -1.0, 1.0] * 60
    found = corrected(Observed([], [(each, each) for each in judge[:50]], judge[50:]))
    trusted = estimate(judge)
    assert found.delta == pytest.approx(trusted.delta)
    assert found.low < trusted.low
    assert found.high > trusted.high
    # Nor where the versions never differ for the judge: 50 cases cannot rule out one in twenty.
    assert corrected(Observed([], [(0.0, 0.0)] * 50, [0.0] * 250)).high > 0.05


@pytest.mark.parametrize("graded", [5, 10, 20, 50])
def test_a_judge_that_always_prefers_one_version_is_allowed_for(graded):
    """Its errors are as large as can be. The chance of each sample is exact here."""
    found = [
        corrected(Observed([], [(1, -1)] * lost + [(1, 1)] * (graded - lost), [1] * 1000))
        for lost in range(graded + 1)
    ]
    for losing in (percent / 100 for percent in range(1, 100)):
        coverage = sum(
            comb(graded, lost) * losing**lost * (1 - losing) ** (graded - lost)
            for lost, each in enumerate(found)
            if each.low <= 1 - 2 * losing <= each.high
        )
        assert coverage >= 0.93, losing


def test_a_sample_of_all_cases_gives_what_people_alone_give():
    people = [1.0] * 12 + [0.0] * 20 + [-1.0] * 2
    assert corrected(Observed([], [(-1.0, each) for each in people], [])) == estimate(people)


def test_the_interval_holds_the_estimate_and_agrees_with_p():
    chance = Random(1)
    for _ in range(150):
        values = chance.choices([-1.0, -0.2, 0.0, 0.5, 1.0], k=chance.randint(1, 4))
        draws = [chance.choices(values, k=chance.choice([0, 1, 10, 40])) for _ in range(3)]
        graded = [(chance.choice([each, each, 1.0]), each) for each in [*draws[1], values[0]]]
        found = corrected(Observed(draws[0], graded, draws[2]))
        assert -1 <= found.low <= found.delta <= found.high <= 1
        assert found.low < found.high
        assert (found.p < ALPHA) == (found.low * found.high > 0)
