import re
from itertools import product
from pathlib import Path

import numpy as np
import pytest

from ragsnap.evaluator.comparison.sweep import sweep
from ragsnap.evaluator.comparison.validity import Validity
from ragsnap.evaluator.comparison.verdict import compare
from ragsnap.evaluator.reports.model import Configuration, Git
from support.command import ragsnap
from support.reports import drawn, result, saved, scoring, version


def matrix(recalls, **values):
    """A version for each combination, whose recalls are a function of its parameters."""
    chosen = [dict(zip(values, each, strict=True)) for each in product(*values.values())]
    return [
        scoring(" ".join(f"{k}={v}" for k, v in each.items()), recalls(**each), parameters=each)
        for each in chosen
    ]


def by_size(size, top, **_):
    return [size / 10 + (n % 3) / 10 + (top == 5) * (-1) ** n / 100 for n in range(12)]


def twelve():
    return matrix(by_size, size=[1, 4, 2], top=[1, 5], stem=[False, True])


def test_an_effect_is_the_best_value_against_the_worst_averaged_over_the_others():
    found = compare(twelve()).sweep
    size, *others = found.effects
    assert (size.parameter, size.best, size.worst, size.verdict) == ("size", "4", "1", "matters")
    assert size.delta == pytest.approx(0.3) and 0 < size.low < 0.3 < size.high
    assert size.p == pytest.approx(9 * 2 / 2**12)  # three parameters, and three pairs of values
    assert [level.mean for level in size.levels] == pytest.approx([0.2, 0.5, 0.3])
    assert [each.verdict for each in others] == ["inconclusive"] * 2 and not found.notes
    assert not found.interactions


def test_an_interaction_that_cancels_both_main_effects_is_named():
    found = compare(matrix(lambda a, b: [float(a == b)] * 12, a=[0, 1], b=[0, 1])).sweep
    assert [effect.delta for effect in found.effects] == [0, 0]
    assert "0 to 1 gives +100.0 points with b=1, and -100.0 with b=0" in found.interactions[0].claim


def test_too_few_cases_decide_nothing():
    found = compare(matrix(lambda a: [a / 2] * 6, a=[0, 1, 2]))
    assert "| a | too few cases | +100.0 | – |" in drawn(found, "md")


def test_a_grid_with_a_hole_or_a_double_is_named_and_not_estimated():
    holed = compare(twelve()[:-1]).sweep
    assert (holed.effects, holed.not_estimated) == ([], ["size", "top", "stem"])
    assert "11 of the 12 combinations" in holed.notes[0]
    assert "the same values" in compare(twelve() + twelve()[3:4]).sweep.notes[0]


def test_parameters_that_change_together_are_named_and_the_others_estimated():
    versions = twelve()
    for each in versions:
        each.report.parameters["overlap"] = each.report.parameters["size"] * 10
    found = compare(versions).sweep
    assert found.not_estimated == ["size", "overlap"]
    assert {effect.parameter for effect in found.effects} == {"top", "stem"}


def test_a_parameter_is_not_credited_with_a_change_of_commit_or_of_target():
    versions = twelve()
    for each in versions:
        parameters = each.report.parameters
        each.report.git = Git(commit=f"abc{parameters['size']}", dirty=False)
        each.report.configuration = Configuration(target={"function": f"m:f{parameters['top']}"})
    assert compare(versions).sweep.not_estimated == ["size", "the commit", "top", "the target"]


def test_lightrags_mode_is_one_parameter_under_two_names():
    versions = matrix(lambda mode: [0.5] * 8, mode=["naive", "local", "mix"])
    for each in versions:
        each.report.configuration = Configuration(query_mode=each.report.parameters["mode"])
    assert [effect.parameter for effect in compare(versions).sweep.effects] == ["mode"]


@pytest.mark.parametrize("parameters", [{}, {"size": 9, "top": 1, "stem": False}])
def test_a_baseline_outside_the_grid_is_left_out_and_named(parameters):
    found = compare([scoring("old", [1] * 12, parameters=parameters), *twelve()]).sweep
    assert found.effects[0].delta == pytest.approx(0.3) and found.notes[0].endswith(": old.")


def test_an_errored_version_leaves_no_effect():
    versions = twelve()
    failed = versions[5].report.results[0]
    failed.error, failed.recall = "timed out", None
    report = compare(versions)
    assert not report.sweep.effects and "timed out" in report.sweep.notes[0]
    assert report.versions[5].beside("recall") is None and "1 invalid" in drawn(report, "md")


def test_effects_say_that_they_rest_on_unjudged_pages():
    def finding(name):
        results = [result(f"c{n}", document=name, expected_documents=["a.pdf"]) for n in range(9)]
        return version(name, results, parameters={"index": name})

    found = compare([finding("x.pdf"), finding("y.pdf"), finding("a.pdf")]).sweep
    assert "nobody has judged" in found.notes[-1]


def test_the_size_of_the_context_stands_beside_a_gain_in_text_recall():
    def with_text(size):
        text = "30 Tage".ljust(size, ".") if size > 100 else "." * size
        results = [result(f"c{n}", text, expected_text=["30 Tage"]) for n in range(12)]
        return version(f"size={size}", results, parameters={"size": size})

    report = compare([with_text(100), with_text(400), with_text(1200)])
    assert [each.avg_retrieved_characters for each in report.versions] == [100, 400, 1200]
    assert "size=1200 came with 12.0 times as much text" in report.sweep.notes[0]
    assert all("1,200" in drawn(report, kind) for kind in ("md", "html"))


def test_twelve_versions_lead_with_the_choice_and_their_pages_need_no_other_file():
    saved(twelve(), "all")
    shown = ragsnap("compare", "all", "-o", "all").out
    assert shown.startswith(f"Choose {compare(twelve()).leaderboard()[0].version.label}.")
    assert "11 versions against the baseline: 8 better, 3 inconclusive." in shown
    assert shown.count("is better than") == 1
    for kind in ("html", "md"):
        (page,) = Path("all").glob(f"compare_*.{kind}")
        text = page.read_text(encoding="utf-8")
        assert not re.search(r"<a |\]\(", text) and "11.json" in text


def simulated(random, cases, gain):
    """Draw a sweep of easy and hard cases, in which only the second size has the `gain`."""
    ease = random.uniform(0.1, 0.7, cases)

    def recalls(size, **_):
        return list(random.binomial(1, ease + gain * (size == 1)).astype(float))

    versions = matrix(recalls, size=[0, 1, 2], top=[0, 1], stem=[0, 1])
    return sweep(versions, "recall", lambda *_: Validity([], [], []))


@pytest.mark.parametrize(
    ("trials", "cases", "gain"),
    [(40, 12, 0.2)]
    + [pytest.param(400, *each, marks=pytest.mark.stress) for each in product((12, 50), (0, 0.2))],
)
def test_false_verdicts_are_rare_and_all_intervals_cover_at_once(trials, cases, gain):
    random = np.random.default_rng(7)
    false = missed = interactions = found_out = 0
    for _ in range(trials):
        found = simulated(random, cases, gain)
        truths = [
            (each, gain * ((each.best == "1") - (each.worst == "1")) * (each.parameter == "size"))
            for each in found.effects
        ]
        false += any(each.verdict == "matters" and truth <= 0 for each, truth in truths)
        found_out += any(each.verdict == "matters" and truth > 0 for each, truth in truths)
        missed += any(not each.low <= truth <= each.high for each, truth in truths)
        interactions += bool(found.interactions)
    print(f"{false=} {missed=} {interactions=} {found_out=} of {trials}")
    assert max(false, missed, interactions) <= 0.065 * trials
    assert cases < 50 or not gain or found_out >= 0.8 * trials
