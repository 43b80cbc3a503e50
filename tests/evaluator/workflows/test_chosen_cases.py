"""--case and --tag, a report as the cases, and `eval` on an experiment's snapshot."""

import json
import sys
from pathlib import Path

import pytest

from support.command import ragsnap
from support.pipelines import evaluated, lightrag_answer, newest, scores, write
from support.viewer import client, viewer

OLD = Path(__file__).parents[2] / "fixtures/201496f/eval.json"


@pytest.fixture
def url(lightrag):
    cases = [
        {"id": f"c{n}", "prompt": f"Frage {n}", "expected_documents": "c.pdf", "tags": tag}
        for n, tag in enumerate(["счёт", "счёт", "rest", "rest"])
    ]
    write("cases.yaml", json.dumps(cases))
    return "--url", lightrag.url


def report(folder):
    return newest("ragcheck*.json", folder)


def experiment(versions, *flags, status=0):
    write("e.yaml", json.dumps({"cases": "cases.yaml", "snapshot": "s", "versions": versions}))
    return ragsnap("experiment", "e.yaml", *flags, status=status)


def test_a_partial_report_says_so_and_never_passes_for_a_whole_one(url):
    assert "partial" not in evaluated(*url, "--tag", "счёт", "--tag", "rest", "-o", "whole")
    flags = "--tag", "счёт", "--case", "c3", "--trec", "--junit", "part/j.xml"
    flags += "--summary", "part/summary.md"
    run = ragsnap("eval", "cases.yaml", *url, *flags, "-o", "part")
    assert "partial: it has only 3 of 4 cases" in run.out
    for file in set(Path("part").iterdir()) - set(Path("part").glob("*.qrels")):
        assert "partial" in file.read_text(encoding="utf-8"), file
    whole, part = report("whole"), report("part")
    for gate in (("--baseline", whole), ("--fail-under", "recall=0")):
        failed = ragsnap("eval", part, *url, *gate, status=1).out
        assert "passes no gate" in failed and "renew the baseline" not in failed
    assert "is partial" in ragsnap("eval", "cases.yaml", *url, "--baseline", part, status=2).err
    assert "every case" in ragsnap("eval", part, *url, "--save-baseline", "b.json", status=2).err
    compared = " ".join(ragsnap("compare", whole, part, status=1).out.split())
    assert "is partial" in compared and "depending on the version, of which 3 can be" in compared
    points = ragsnap("compare", whole, part, "--trend", "--json").json["points"]
    assert {(point["mean"], point["cases"]) for point in points} == {(1, 4), (None, 0)}
    assert "Did you mean 'rest'" in ragsnap("eval", "cases.yaml", "--tag", "rst", status=2).err


def test_an_experiment_records_a_part_and_then_the_rest(url, lightrag):
    versions = [{"name": "v", "lightrag": url[1], "matrix": {"top_k": [1, 2]}}]
    found = experiment(versions, "--record", "--case", "c1", "--json", "--junit", "j.xml").json
    assert found["claim"].startswith("Partial, on 1 of 4 cases") and len(lightrag.queries) == 2
    assert "(partial: 1 of 4 cases)" in Path("j.xml").read_text(encoding="utf-8")
    assert [file.name for file in Path("snapshots").glob("*.ragsnap")] == ["s.ragsnap"]
    assert [row["isPartial"] for row in ragsnap("reports", "--json").json] == [True] * 3
    with viewer() as link, client(link) as http:
        assert http.get("/reports").text.count(">partial</span>") == 3
    for page in Path("reports").glob("experiment*"):
        assert "Partial, on 1 of 4 cases" in page.read_text(encoding="utf-8"), page
    assert "partial" not in experiment(versions, "--record", "--json").json
    assert len(lightrag.queries) == 8
    again = evaluated(*url, "--snapshot", "s", "--top-k", 2)
    assert "top-k-2" in again["configuration"]["proxyPath"] and len(lightrag.queries) == 8


def test_a_part_is_not_recorded_where_a_setup_would_lose_the_rest(url, lightrag):
    setup = [sys.executable, "-c", "open('ran', 'w')"]
    versions = [
        {"name": "a", "lightrag": url[1]},
        {"name": "b", "lightrag": url[1], "setup": setup},
    ]
    assert "without --case" in experiment(versions, "--record", "--case", "c1", status=2).err
    assert not Path("ran").exists() and not lightrag.queries


def test_eval_replays_the_version_that_its_label_or_report_names(url, lightrag):
    lightrag.answer = lambda _: lightrag_answer("x.pdf", Path("index").read_text(encoding="utf-8"))
    setups = {
        name: [sys.executable, "-c", f"open('index', 'w').write('{name}.pdf')"] for name in "bc"
    }
    versions = [{"name": f"v file={n}", "lightrag": url[1], "setup": setups[n]} for n in setups]
    experiment(versions, "--record", "-o", "e")
    lightrag.seen.clear()
    assert "--label" in ragsnap("eval", "cases.yaml", "--snapshot", "s", status=2).err
    for label, recall in (("v file=b", 0), ("v file=c", 1)):
        found = evaluated(*url, "--snapshot", "s", "--label", label)
        assert found["summary"]["avgRecall"] == recall
    then = json.loads(report("e").read_bytes())
    again = evaluated("--snapshot", "s", "--k", 1, cases=report("e"))
    assert (again["label"], again["casesHash"]) == (then["label"], then["casesHash"])
    assert [again["summary"][key] for key in ("avgRecall", "avgNdcg")] == [1, 0]
    assert not lightrag.seen


def test_a_report_gives_its_cases_and_settings_and_runs_nothing(url, lightrag):
    write("mine.py", "open('ran', 'a')\ndef search(prompt): return ['c.pdf']")
    evaluated("--function", "mine:search", "--k", 3, "--match", "exact", "-o", "r")
    Path("ran").unlink()
    assert "never runs" in ragsnap("eval", report("r"), status=2).err and not Path("ran").exists()
    settings = evaluated(*url, cases=report("r"))["configuration"]
    assert (settings["k"], settings["match"]) == (3, "exact")
    whole = evaluated(*url, "--snapshot", "s", "--mode", "record", "--save-baseline", "b.json")
    assert scores(evaluated("--snapshot", "s", cases="b.json")) == scores(whole)
    old = json.loads(OLD.read_bytes())
    again = evaluated("--function", "mine:search", cases=OLD, status=None)
    assert again["casesHash"] == old["casesHash"]
    old["results"][0]["prompt"] = ""
    cut = write("cut.json", json.dumps(old))
    assert "`prompt` is missing" in ragsnap("eval", cut, *url, status=2).err


def test_a_report_as_cases_keeps_its_judgements_and_their_model(url):
    write("j.csv", "case,document,grade,graded_by\nc0,x.pdf,1,small-model\n")
    then = evaluated(*url, "--judgements", "j.csv", "-o", "r")
    again = evaluated(*url, cases=report("r"))
    for new, old in zip(scores(again), scores(then), strict=True):
        assert new == old
    assert again["judgements"] == then["judgements"]
    assert again["summary"]["modelLabelled"]["recall"] == ["small-model"]
    assert "case file" in ragsnap("eval", report("r"), "--judgements", "j.csv", status=2).err


def test_a_function_replays_the_state_that_its_versions_setup_made(search):
    write("cases.yaml", "- {prompt: Frage, expected_documents: a.pdf}")
    setup = [sys.executable, "-c", "pass"]
    versions = [{"name": name, "function": "pipeline:retrieve", "setup": setup} for name in "ab"]
    file = {"cases": "cases.yaml", "snapshot": "s", "setup_changes": "search", "versions": versions}
    ragsnap("experiment", write("e.yaml", json.dumps(file)), "--record", "-o", "e")
    flags = "--function", "pipeline:retrieve", "--snapshot", "s"
    assert "--label" in ragsnap("eval", "cases.yaml", *flags, status=1).err
    for found in evaluated(*flags, "--label", "b"), evaluated(*flags, cases=report("e")):
        assert found["configuration"]["aliases"]["search"].startswith("search-b-")
