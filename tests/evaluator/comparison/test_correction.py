"""Seeded simulations of a judge that errs and takes sides, through `compare`."""

from random import Random
from statistics import fmean
from typing import NamedTuple

import pytest

from ragsnap.evaluator.comparison.correction import Observed, corrected
from ragsnap.evaluator.comparison.statistics import ALPHA, estimate
from ragsnap.evaluator.comparison.verdict import compare
from support.checked import answers, pages


class Rates(NamedTuple):
    verdicts: float
    unchecked_verdicts: float
    coverage: float
    width: float
    width_alone: float  # of people's grades without the judge's
    narrower: float


def simulated(trials, graded=50, make=answers, metric="answer_judged", truth=0.0, **settings):
    chance, rows = Random(2026), []
    for trial in range(trials):
        world = make(chance, **settings)
        sample = world.sample(graded, trial, metric if make is answers else "relevance")
        (found,) = compare(world.versions, metric, sample=sample).comparisons
        assert found.sound
        assert found.is_corrected
        width, alone = found.high - found.low, 0.0
        if make is answers:
            pairs = zip(sample.rows[::2], sample.rows[1::2], strict=True)
            people = estimate([new.grade - old.grade for old, new in pairs])
            alone = people.high - people.low
        verdicts = found.verdict != "inconclusive", found.judge.uncorrected.p < ALPHA
        rows.append((*verdicts, found.low <= truth <= found.high, width, alone, width < alone))
    rates = Rates(*map(fmean, zip(*rows, strict=True)))
    print(graded, metric, settings, *(f"{k}={v:.3f}" for k, v in rates._asdict().items()))
    return rates


@pytest.mark.slow
def test_a_judge_that_errs_and_takes_sides_gives_equal_versions_no_verdict():
    rates = simulated(400, errs=0.15, bias=0.05)
    assert rates.verdicts <= 0.07
    assert rates.coverage >= 0.93
    assert rates.width < rates.width_alone
    assert rates.unchecked_verdicts > 0.15  # So there was something to correct.


@pytest.mark.stress
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"graded": 3},
        {"graded": 10},
        {"graded": 20},
        {"graded": 100},
        {"errs": 0.0, "bias": 0.0},
        {"errs": 0.05},
        {"errs": 0.3},
        {"errs": 0.5},
        {"bias": 0.15},
        {"alike": 0.7},
        {"same": 0.8},
        {"gain": 0.2, "truth": 0.2},
        {"make": pages, "metric": "mrr"},
        # A case counts if one of its three pages is relevant. Only a first page can move its MRR.
        {"make": pages, "metric": "mrr", "gain": 0.3, "truth": 0.3 * 0.85 / (1 - 0.6 * 0.3 * 0.7)},
    ],
    ids=str,
)
def test_other_judges_and_samples(settings):
    rates = simulated(1000, **settings)
    assert rates.coverage >= 0.93
    assert settings.get("gain") or rates.verdicts <= 0.07


def test_a_sample_without_a_disagreement_leaves_room_for_one():
    judge = [0.0, 0.0, 1.0, -1.0, 1.0] * 60
    found = corrected(Observed([], [(each, each) for each in judge[:50]], judge[50:]))
    trusted = estimate(judge)
    assert found.delta == pytest.approx(trusted.delta)
    assert found.low < trusted.low
    assert found.high > trusted.high
    # Nor where the versions never differ for the judge: 50 cases cannot rule out one in twenty.
    assert corrected(Observed([], [(0.0, 0.0)] * 50, [0.0] * 250)).high > 0.05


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
