import asyncio
import json
import sys
from decimal import Decimal
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from ragsnap.evaluator import compare, evaluate
from ragsnap.evaluator.comparison.gates import Gates
from ragsnap.evaluator.reports.numbers import score
from ragsnap.evaluator.run.scorers import load_scorers
from ragsnap.traffic.errors import InputError
from support.command import ragsnap
from support.pipelines import evaluated, newest, write
from support.viewer import client, viewer

pytestmark = pytest.mark.usefixtures("here")

CASES = [{"id": f"c{n}", "prompt": f"q{n}", "expected_documents": ["a.pdf"]} for n in range(8)]
MINE = """
    from pathlib import Path

    Path("imported").touch()

    def how_many(case, output):
        print("scoring", case.id)
        return len(output.documents) * 3
"""


@pytest.fixture(autouse=True)
def own_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


def scored(function, cases=CASES, documents=("a.pdf",), **options):
    return evaluate(cases, lambda _: documents, scorers={"my_own": function}, **options)


@pytest.mark.parametrize("value", [True, -2, 3.5, np.float32(2), np.bool_(1), Decimal(4), None])
def test_any_finite_number_is_a_score(value):
    saved = scored(lambda *_: value, CASES[:1], repeats=2).model_dump()
    expected = {"my_own": None if value is None else float(value)}
    assert saved["results"][0]["custom"] == saved["summary"]["custom"] == expected


@pytest.mark.parametrize("value", [float("nan"), float("inf"), "0.5", [1], 1j, 10**400, 1e300])
def test_anything_else_errors_the_case(value):
    report = scored(lambda case, _: value if case.id == "c0" else 1, CASES[:2])
    assert report.results[0].error.startswith("the scorer my_own returned")
    assert report.results[0].recall is None
    assert report.summary.custom == {"my_own": 1}


def test_a_scorer_that_raises_errors_the_case():
    (result,) = scored(lambda _, output: output.answer.lower(), CASES[:1]).results
    assert result.error.startswith("the scorer my_own raised AttributeError")


def test_a_scorer_may_start_a_loop_and_needs_no_labels():
    cases = [{"id": n, "prompt": "?"} for n in range(8)]

    def length(_, output):
        return asyncio.run(asyncio.sleep(0, len(output.answer)))

    old = evaluate(cases, lambda _: {"answer": "ja"}, scorers=length)
    new = evaluate(cases, lambda _: {"answer": "nein"}, scorers=length)
    found = compare(old, new, accept="live")
    assert (found.metric, found.verdict, found.delta) == ("length", "better", 2)


def test_none_in_one_report_alone_is_named_and_fails_the_gate():
    old = scored(lambda *_: 1)
    new = scored(lambda case, _: None if case.id == "c3" else 1)
    warnings = " ".join(compare(old, new, metric="my_own").warnings)
    assert "(c3)" in warnings
    assert "code of the scorer my_own differs" in warnings
    assert not Gates.from_flags([], old.save(), [], ["my_own"]).check(new).passed


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("faulty", "MODULE:FUNCTION"),
        ("absent:f", "No module named 'absent'"),
        ("json:loads", "Rename your file"),
        ("faulty:absent", "no attribute 'absent'"),
        ("faulty:textRecall", "built-in metric text_recall"),
        ("faulty:lonely", r"f\(case, output\)"),
        ("faulty:later", "is async"),
        ("faulty:LIMIT", "not a function"),
    ],
)
def test_a_bad_scorer_is_refused_before_anything_is_asked(spec, message):
    write("json.py", "")
    write(
        "faulty.py",
        """
        LIMIT = 3
        def textRecall(case, output): ...
        def lonely(output): ...
        async def later(case, output): ...
        """,
    )
    with pytest.raises(InputError, match=message):
        evaluate(CASES, pytest.fail, scorers=[spec])


def test_the_viewer_shows_sorts_and_compares_by_a_scorer():
    a, b = (scored(lambda *_, n=n: n, label="v").save().name for n in (2.5, 7.25))
    pages = {
        "/reports/one": {"a": b, "sort": "-my_own"},
        "/reports/compare": {"a": a, "b": b, "metric": "my_own"},
        "/reports/case": {"a": a, "b": b, "metric": "my_own", "id": "c0"},
        "/reports/trend": {"metric": "my_own"},
        "/reports": {},
    }
    with viewer() as link, client(link) as http:
        for path, query in pages.items():
            reply = http.get(path, params=query)
            assert reply.status_code == 200, path
            assert "my_own" in reply.text, path
            assert "7.250" in reply.text, path


@pytest.mark.slow
def test_a_scorer_is_gated_and_reproduced_and_no_report_runs_it(cases, search):
    write("mine.py", MINE)
    target, scorer = ["--function", "pipeline:retrieve"], ["--scorer", "mine:how_many"]
    frozen = [*target, "--snapshot", "web"]
    report = evaluated(*frozen, *scorer, "--mode", "record", "--fail-under", "how_many=2.5")
    assert report["summary"]["custom"] == {"how_many": 3}
    path = str(newest("*.json"))
    evaluated(*frozen, *scorer, "--fail-under", "how_many=3.5", status=1)

    Path("imported").unlink()
    refused = ragsnap("eval", "cases.yaml", *frozen, "--baseline", path, status=2)
    assert "--scorer MODULE:how_many" in refused.err
    assert "Not recomputed: how_many" in ragsnap("reproduce", path, *target).out
    assert "how_many" in ragsnap("compare", "reports", "--trend", "--metric", "how_many").out
    assert not Path("imported").exists()

    assert ragsnap("reproduce", path, *target, *scorer).out.strip() == "identical"
    write("mine.py", MINE.replace("* 3", "* 40"))
    assert "how_many 3.0 → 40.0" in ragsnap("reproduce", path, *target, *scorer, status=1).out


@pytest.mark.slow
def test_an_experiment_sweeps_by_a_scorer_that_lies_beside_its_file(search):
    write("trial/mine.py", MINE)
    write("trial/pipeline.py", Path("pipeline.py").read_text(encoding="utf-8"))
    write("trial/cases.yaml", json.dumps(CASES))
    write(
        "trial/experiment.yaml",
        """
        cases: cases.yaml
        snapshot: web
        scorers: mine:how_many
        metric: how_many
        concurrency: 1
        versions:
          - {name: v, function: "pipeline:retrieve", matrix: {top: [0, 1], suffix: ["", "?"]}}
        """,
    )
    found = ragsnap("experiment", "trial/experiment.yaml", "--record", "--json").json
    assert [version["means"]["how_many"] for version in found["versions"]] == [0, 0, 3, 3]
    assert [each["verdict"] for each in found["comparisons"]][1:] == ["better", "better"]
    assert found["sweep"]["effects"]


def test_a_scorer_is_known_by_its_code_and_the_values_bound_to_it():
    def longer(case, output, than):
        return len(output.answer) > than

    def closed(than):
        return lambda case, output: len(output.answer) > than

    one = lambda case, output: len(output.answer)  # noqa: E731
    same = lambda case, output: len(output.answer)  # noqa: E731
    others = [partial(longer, than=1), partial(longer, than=2), closed(1), closed(2)]
    hashes = [load_scorers({"m": each})[0].hash for each in (one, same, *others)]
    assert hashes[0] == hashes[1] and len(set(hashes)) == 5


def test_a_tiny_figure_is_not_shown_as_zero():
    assert [score(each) for each in (-8e-5, -1e-17, 0.0004, 0.25)] == [
        "-8e-05",
        "0.000",
        "0.0004",
        "0.250",
    ]
