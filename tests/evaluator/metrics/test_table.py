import json

import pytest

from ragsnap.evaluator import compare, evaluate
from ragsnap.evaluator.comparison.gates import Gates, Limit
from ragsnap.evaluator.metrics.table import METRICS, Metric
from ragsnap.evaluator.reports.load import load_report

CASES = [{"id": f"c{n}", "prompt": f"q{n}", "expected_documents": ["a.pdf"]} for n in range(8)]


def test_one_new_row_is_enough_for_a_report_a_gate_and_a_comparison(here, monkeypatch):
    row = Metric(
        "top_hit",
        title="Top hit",
        score=lambda seen: float(0 in seen.ranking.matching),
        needs="expected_documents",
        guarded=True,
    )
    monkeypatch.setitem(METRICS, row.name, row)
    old = evaluate(CASES, lambda _: ["a.pdf", "x.pdf"])
    new = evaluate(CASES, lambda _: ["x.pdf", "a.pdf"])

    path = old.save()
    saved = json.loads(path.read_text())
    assert saved["results"][0]["topHit"] == saved["summary"]["avgTopHit"] == 1
    assert load_report(path).summary.avg_top_hit == 1
    assert "Top hit" in str(old)
    assert "Top hit" in path.with_suffix(".html").read_text(encoding="utf-8")

    checks = Gates.from_flags([Limit("top-hit", 0.5)], path, []).check(new).checks
    failed = [check.name for check in checks if not check.passed]
    assert failed == ["top_hit >= 0.5", "top_hit against the baseline"]

    found = compare(path, new, metric="top_hit", accept="live")
    assert (found.verdict, found.delta) == ("worse", -1)


def test_a_report_without_scorers_has_no_keys_for_them(here):
    saved = evaluate(CASES, lambda _: ["a.pdf"]).model_dump()
    assert list(saved["results"][0])[:4] == ["id", "prompt", "recall", "precision"]
    assert saved["results"][0]["textRecall"] is None
    assert not {"custom", "builtIn", "scorers"} & {
        *saved["results"][0],
        *saved["summary"],
        *saved["configuration"],
    }


def test_a_misspelt_score_is_no_attribute(here):
    with pytest.raises(AttributeError):
        _ = evaluate(CASES, lambda _: ["a.pdf"]).summary.avg_recal
