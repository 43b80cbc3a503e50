import json
import time

import pytest

from support.command import ragsnap
from support.pipelines import SEARCHING, evaluated, lightrag_answer, newest, write, write_cases
from support.rig import sql
from support.web import configured

RIGHT, WRONG = "https://right.example/", "https://wrong.example/"


def ragchecker_report(name, recalls):
    results = [
        {
            "id": f"c{n}",
            "prompt": "p",
            "recall": r,
            "precision": r,
            "f1": r,
            "expectedDocuments": ["a.pdf"],
        }
        | {"retrievedDocuments": ["a.pdf" if r else "x.pdf"]}
        for n, r in enumerate(recalls)
    ]
    return write(
        name,
        json.dumps(
            {
                "timestamp": name,
                "configuration": {"queryMode": "mix", "topK": 5},
                "results": results,
            }
        ),
    )


def compared(*arguments, status=0):
    return ragsnap("compare", *arguments, "--json", status=status).json


def test_ragcheckers_reports_are_compared_with_a_warning():
    low, high = (
        ragchecker_report("low.json", [0] * 8 + [1] * 4),
        ragchecker_report("high.json", [1] * 12),
    )
    better = compared(low, high)
    assert (better["verdict"], better["wins"], better["ties"], better["losses"]) == (
        "better",
        8,
        4,
        0,
    )
    assert (
        better["delta"] == pytest.approx(8 / 12)
        and 0 < better["low"] < better["delta"] < better["high"]
    )
    assert better["movers"][0]["documents"] == "gained a.pdf" and "unknown" in better["warnings"][0]
    assert compared(high, low, status=1)["verdict"] == "worse"
    same = compared(low, low)
    assert (
        same["verdict"] == "inconclusive"
        and "could have shown a change of about 22.1 points" in same["claim"]
    )
    assert (
        compared(low, ragchecker_report("fewer.json", [1] * 11), status=1)["verdict"] == "invalid"
    )
    assert "has no ndcg scores" in ragsnap("compare", low, high, "--metric", "ndcg", status=2).err


def test_a_folder_gives_a_leaderboard_corrected_against_the_first():
    for number, wins in enumerate([0, 6, 12, 1]):
        ragchecker_report(f"reports/{number}.json", [1] * wins + [0] * (12 - wins))
    shown = ragsnap("compare", "reports", "-o", "reports").out.splitlines()
    assert [line.split()[0] for line in shown[1:5]] == ["2", "1", "3", "0"]
    six, twelve, _ = compared("reports")["comparisons"]
    assert (six["pUncorrected"], six["p"], six["verdict"]) == (2 / 64, 4 / 64, "inconclusive")
    assert twelve["verdict"] == "better" and "queryMode" not in shown[0] and "top_k=5" in shown[1]


@pytest.fixture
def service(standin):
    """A query finds the right page if it ends in `!`."""
    write_cases({f"Frage {n}": [RIGHT] for n in range(8)})
    write("pipeline.py", SEARCHING + "\n    def loud(prompt): return retrieve(prompt, '!')\n")
    return configured(
        standin, lambda seen: {"results": [{"url": RIGHT if "!" in seen.json["query"] else WRONG}]}
    )


def report_of(function, *flags, status=0):
    evaluated("--function", f"pipeline:{function}", "--concurrency", 1, *flags, status=status)
    return newest("ragcheck*.json")


def test_live_sources_confound_and_errored_cases_invalidate(service):
    live = report_of("retrieve"), report_of("loud")
    assert "'search' was live" in compared(*live, status=1)["reasons"][0]
    assert compared(*live, status=1)["verdict"] == "confounded"
    assert compared(*live, "--accept", "live")["verdict"] == "better"
    recorded = report_of("retrieve", "--snapshot", "s", "--mode", "record")
    assert (
        compared(recorded, report_of("loud", "--snapshot", "s", status=1), status=1)["verdict"]
        == "invalid"
    )


def test_a_request_answered_in_two_ways_confounds(service):
    then = report_of("retrieve", "--snapshot", "then", "--mode", "record")
    service.answer = lambda _: {"results": [{"url": RIGHT}]}
    found = compared(then, report_of("retrieve", "--snapshot", "now", "--mode", "record"), status=1)
    assert (found["verdict"], found["delta"]) == ("confounded", 1)
    assert "answered 8 requests differently" in found["reasons"][0]


def test_sources_recorded_a_month_apart_confound_even_in_one_snapshot(service):
    report_of("retrieve", "--snapshot", "s", "--mode", "record")
    sql(
        "snapshots/s.ragsnap", "UPDATE exchanges SET recorded_at = ?", int(time.time()) - 30 * 86400
    )
    pair = (
        report_of("retrieve", "--snapshot", "s"),
        report_of("loud", "--snapshot", "s", "--mode", "record"),
    )
    assert "30.0 days apart" in compared(*pair, status=1)["reasons"][0]
    assert compared(*pair, "--max-skew", "31d")["verdict"] == "better"
    assert compared(pair[0], pair[0])["verdict"] == "inconclusive"


def test_lightrag_is_the_thing_under_test_and_no_source(standin):
    write_cases({f"Frage {n}": ["a.pdf"] for n in range(8)})
    lightrag, reports = standin(), []
    for found in ("x.pdf", "x.pdf", "a.pdf"):
        lightrag.answer = lambda _, found=found: lightrag_answer(found)
        evaluated("--url", lightrag.url)
        reports.append(newest("*.json"))
    assert "very same answers" in compared(*reports[:2])["warnings"][0]
    assert compared(*reports[1:]).items() >= {"verdict": "better", "warnings": []}.items()
