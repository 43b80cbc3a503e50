"""A folder that holds an incomplete run, and its rerun."""

import json
from itertools import product
from pathlib import Path

import pytest

from ragsnap.evaluator.comparison.files import load_reports
from ragsnap.evaluator.reports.find import find_reports
from ragsnap.evaluator.reports.model import Result
from support.checked import POOLED, ranked
from support.command import ragsnap
from support.pipelines import write
from support.reports import saved, version


def run(label, errors=0, cases=8, **fields):
    results = [ranked(f"c{n}", ["a.md", f"{label}.md"], {"a.md": 1}) for n in range(cases)]
    results[:errors] = [
        Result(id=each.id, prompt=each.prompt, expected_documents=["a.md"], error="no grade")
        for each in results[:errors]
    ]
    return version(label, results, **POOLED | fields)


def folder(*runs):
    for second, each in enumerate(runs):
        each.report.timestamp = f"2026-01-01T10:00:{second:02}+00:00"
    return saved(runs, "r")


def compared(*paths):
    return [int(Path(each.path).stem) for each in load_reports([*map(Path, paths)])]


@pytest.mark.parametrize("errors", [each for each in product((0, 3), repeat=2) if any(each)])
def test_an_experiment_that_was_run_again_gives_only_its_rerun(errors):
    files = folder(run("old", errors[0]), run("new", errors[1]), run("old"), run("new"))
    versions = [{"path": str(file)} for file in files[:2]]
    write("r/experiment_1.json", json.dumps({"versions": versions}))
    assert compared("r") == [2, 3]
    assert [int(each.path.stem) for each in find_reports([Path("r")])] == [2, 3]
    for command in ("compare", "pool", "sample"):
        said = ragsnap(command, "r").err
        assert said.count("Left out") == said.count("was run again as") == 2


def test_a_rerun_keeps_the_place_of_the_baseline():
    folder(run("old", 3), run("new"), run("old", 1), run("old"))
    assert compared("r") == [3, 1]
    assert compared("r/03.json", "r") == [3, 1]
    assert compared("r/00.json", "r") == [0, 1, 3]


def test_a_run_of_some_cases_gives_way_to_the_whole():
    folder(run("old", cases=2, partial={"cases": 2, "of": 8}), run("old"), run("new"))
    assert compared("r") == [1, 2]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"errors": 0}, {}),
        ({}, {"errors": 4}),
        ({}, {"cases": 7}),
        ({}, {"parameters": {"top_k": 5}}),
        ({}, {"configuration": {"k": 3}}),
        ({"configuration": {"judge": {"model": "m"}}}, {}),
        ({"label": None}, {"label": None}),
    ],
)
def test_what_may_be_another_version_or_got_less_far_supersedes_nothing(first, second):
    folder(run(**{"label": "old", "errors": 3} | first), run(**{"label": "old"} | second))
    assert compared("r") == [0, 1]


def test_pool_calls_a_case_left_out_only_if_it_is():
    said = ragsnap("pool", *folder(run("old", 3), run("new", 1))).err
    assert "Left out 1 case for an error in a report: c0." in said
    assert "For 2 cases with an error in a report, only the other" in said


def test_means_over_different_cases_say_so():
    said = ragsnap("compare", *folder(run("old", 3), run("new", 1)), status=1).out
    assert "over 5 to 7 cases, depending on the version, of which 5 can be paired" in said
