import json
import time
from pathlib import Path

import pytest

from ragsnap.evaluator.comparison.pairs import scoring_difference
from ragsnap.evaluator.reports.model import Configuration, Report
from support.command import ragsnap
from support.pipelines import SEARCHING, evaluated, lightrag_answer, newest, write, write_cases
from support.rig import sql
from support.web import configured

RIGHT, WRONG = "https://right.example/", "https://wrong.example/"


def ragchecker_report(name, recalls, timestamp=None):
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
                "timestamp": timestamp or name,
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
        and "could have shown a change of about 57.8 points" in same["claim"]
    )
    assert (
        compared(low, ragchecker_report("fewer.json", [1] * 11), status=1)["verdict"] == "invalid"
    )
    assert "has no ndcg scores" in ragsnap("compare", low, high, "--metric", "ndcg", status=2).err


def test_a_folder_gives_a_leaderboard_corrected_against_the_first():
    for number, wins in enumerate([0, 6, 12, 1]):
        ragchecker_report(f"reports/{number}.json", [1] * wins + [0] * (12 - wins))
    shown = ragsnap("compare", "reports", "-o", "reports").out.splitlines()
    board = next(n for n, line in enumerate(shown) if line.startswith("Version"))
    assert [line.split()[0] for line in shown[board + 1 : board + 5]] == ["2", "1", "3", "0"]
    six, twelve, _ = compared("reports")["comparisons"]
    assert (six["pUncorrected"], six["p"], six["verdict"]) == (2 / 64, 4 / 64, "inconclusive")
    assert twelve["verdict"] == "better" and "queryMode" not in shown[board]
    assert [line.startswith("Means") for line in shown if "top_k=5" in line] == [True]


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


def test_the_change_that_could_have_been_shown_allows_for_six_moves_and_for_holm():
    full = ragchecker_report("full.json", [1] * 32)
    five_lost = compared(full, ragchecker_report("less.json", [0] * 5 + [1] * 27))
    alone = compared(full, full)["detectable"]
    assert five_lost["verdict"] == "inconclusive" and alone > 6 / 32
    assert compared(full, full, full)["comparisons"][0]["detectable"] > alone
    six = ragchecker_report("six.json", [1] * 6)
    claim = compared(six, six, six)["comparisons"][0]["claim"]
    assert "among 2 comparisons, that takes at least 7 cases, however large" in claim


def test_an_interval_that_excludes_zero_without_a_verdict_says_why():
    six, lost = ragchecker_report("six.json", [1] * 6), ragchecker_report("lost.json", [0] * 6)
    changed, same = compared(six, lost, six)["comparisons"]
    assert changed["verdict"] == "inconclusive" and changed["high"] < 0
    assert "before correcting for 2 comparisons" in changed["claim"]
    assert "correcting" not in same["claim"]


@pytest.mark.parametrize(
    ("older", "newer", "warning"),
    [
        ("2026-03-01T12:00:00+03:00", "2026-03-01T10:00:00+00:00", ""),
        ("2026-03-01T10:00:00Z", "2026-03-01T10:00:00.123456789Z", ""),
        ("2026-03-01T12:00:00+03:00", "2026-03-01T10:00:00", "a.json has no time zone"),
        ("2026-03-01T10:00:00Z", "1 March", "a.json has no readable timestamp"),
    ],
)
def test_a_folder_is_ordered_by_instant(older, newer, warning):
    ragchecker_report("reports/b.json", [0] * 8, older)
    ragchecker_report("reports/a.json", [1] * 8, newer)
    shown = ragsnap("compare", "reports", "--json")
    assert (shown.json["first"], shown.json["verdict"]) == ("b", "better")
    assert warning in shown.err


def test_equally_old_reports_go_by_name_with_a_warning():
    ragchecker_report("reports/a.json", [0] * 8, "2026-03-01T13:00:00+03:00")
    ragchecker_report("reports/b.json", [1] * 8, "2026-03-01T10:00:00Z")
    shown = ragsnap("compare", "reports", "--json")
    assert shown.json["first"] == "a" and "equally old" in shown.err


@pytest.fixture
def graph(standin):
    """A LightRAG whose chunks have one of three expected documents, and its entities another."""
    write_cases({f"Frage {n}": ["a.pdf", "b.pdf", "c.pdf"] for n in range(8)})
    answer = lightrag_answer("a.pdf")
    answer["data"]["entities"] = [{"file_path": "b.pdf"}]
    return standin(lambda _: answer)


def report_with(*flags):
    evaluated(*flags)
    return newest("ragcheck*.json")


def test_chunks_and_all_documents_are_compared_over_the_chunks(graph):
    everything = report_with("--url", graph.url, "--documents", "all")
    write("target.yaml", f"{{lightrag: '{graph.url}', params: {{documents: chunks}}}}")
    for chunks in report_with("--url", graph.url), report_with("--target", "target.yaml"):
        found = compared(everything, chunks)
        assert found["ties"] == 8 and any("--documents chunks" in w for w in found["warnings"])


def test_an_http_target_is_scored_by_its_path_into_the_answer(graph):
    def report_on(part):
        target = {"url": f"{graph.url}/query/data", "body": {"query": "{prompt}"}}
        target["documents"] = f"$.data.{part}[*].file_path"
        return report_with("--target", write("target.yaml", json.dumps({"http": target})))

    chunks = report_on("chunks")
    assert "$.data.entities" in compared(chunks, report_on("entities"), status=1)["reasons"][0]
    across = compared(chunks, report_with("--url", graph.url, "--documents=all"), "--accept=live")
    assert across["verdict"] == "better" and "--documents all" in across["warnings"][-1]


def test_a_new_setting_counts_as_scoring():
    class Later(Configuration):
        stem_names: bool = False

    one, other = (Report(results=[], configuration=Later(stem_names=on)) for on in (False, True))
    assert "--stem-names" in scoring_difference(one, other, "recall")


def nested_report(name, recall_by_mode):
    results = [
        {
            "id": f"c{n}",
            "queryMode": mode,
            "prompt": f"Frage {n}",
            "expectedDocuments": ["a.pdf", "b.pdf", "c.pdf"],
            "graph": {"avgMrr": 1, "avgNdcgAtK": 0.5, "avgRecallAtK": recall},
            "llm": {"avgRecall": 0, "avgPrecision": 1, "avgF1": 0.4, "hitRate": 1, "avgMrr": 0},
        }
        for n in range(8)
        for mode, recall in recall_by_mode.items()
    ]
    return write(name, json.dumps({"timestamp": "2026-03-01T10:00:00Z", "results": results}))


def test_each_query_mode_of_a_nested_report_is_a_version():
    both = nested_report("run.json", {"naive": 0.33, "mix": 1})
    found = compared(both)
    assert (found["first"], found["second"], found["verdict"]) == ("run naive", "run mix", "better")
    assert found["delta"] == pytest.approx(2 / 3) and "graph.avgRecallAtK" in found["warnings"][-1]
    assert "llm.avgF1" in compared(both, "--metric", "f1")["warnings"][-1]
    assert compared(f"{both}#mix", f"{both}#naive", status=1)["verdict"] == "worse"
    assert "It has: naive, mix" in ragsnap("compare", both, f"{both}#local", status=2).err


def test_a_nested_report_shares_only_its_recall_with_ours(graph):
    theirs = nested_report("run.json", {"naive": 1, "hybrid": 0.67})
    ours = report_with("--url", graph.url)
    assert compared(f"{theirs}#hybrid", ours)["ties"] == 8
    assert "llm.avgF1" in compared(f"{theirs}#hybrid", ours, "--metric=f1", status=1)["reasons"][0]
    assert any("over all files" in each for each in compared(f"{theirs}#hybrid", ours)["warnings"])

    gate = ("eval", "cases.yaml", "--url", graph.url, "--max-drop", "recall=0", "--baseline")
    assert "run.json#naive" in ragsnap(*gate, theirs, status=2).err
    ragsnap(*gate, f"{theirs}#hybrid", status=0)
    ragsnap(*gate, f"{theirs}#naive", status=1)


@pytest.mark.parametrize("others", [1, 2])
@pytest.mark.parametrize(("kind", "table"), [("md", "| Version"), ("html", "<table")])
def test_the_reasons_stand_above_the_leaderboard(others, kind, table):
    first, fewer = ragchecker_report("a.json", [1] * 8), ragchecker_report("b.json", [1] * 7)
    ragsnap("compare", first, *[fewer] * others, "-o", "pages", status=1)
    page = next(Path("pages").glob(f"*.{kind}")).read_text(encoding="utf-8")
    assert "only one report has c7" in page.partition(table)[0]
