"""From a folder of documents to a verdict, on the real LightRAG, with rules for both models."""

import json
import re
import shutil
from itertools import chain
from pathlib import Path

import pytest

from ragsnap.evaluator.judgements.sample import Sample
from support import rules
from support.command import ROOT, ragsnap
from support.judge import StandInJudge
from support.lightrag import lightrag
from support.manual import DOCS
from support.pipelines import evaluated, scores, write
from support.tutorial import follow

pytestmark = pytest.mark.integration


def grade_strictly(path):
    """Stand in for the people who check the judge."""
    sample = Sample.read(path)
    for row in sample.rows:
        sample.grade(row.id, int(row.expected in row.answer))
    sample.save()


def to_a_verdict(url, *record):
    """Generate, evaluate, pool, judge and compare. Returns every figure on the way."""
    assert ragsnap("cases", "generate", "corpus", "-n", 12, "--json").json["cases"] == 12
    asked = {"url": url, "endpoint": "query", "query_mode": "mix"}
    versions = {
        "terse": {"chunk_top_k": 1, "user_prompt": "Antworte in höchstens 4 Wörtern."},
        "full": {"chunk_top_k": 3},
    }

    def evaluate(folder, *flags):
        reports = []
        for name, params in versions.items():
            target = write("target.yaml", json.dumps({"lightrag": asked, "params": params}))
            judged = ["--target", target, "--label", name, "--snapshot", "answers", "--judge"]
            reports.append(evaluated(*judged, "-o", folder, *flags))
        return reports

    first = evaluate("first", *record)
    ragsnap("pool", "first", "-o", "judgements.csv")
    pages = ragsnap("judge", "judgements.csv", "--json").json
    graded = evaluate("graded", "--judgements", "judgements.csv")
    ragsnap("sample", "graded", "-n", 10, "--metric", "answer_judged")
    grade_strictly(Path("sample.csv"))

    def compare(*flags, status=0):
        done = ragsnap("compare", "graded", "--json", "--metric", *flags, status=status)
        (found,) = done.json["comparisons"]
        return {key: found[key] for key in ("verdict", "delta", "low", "high", "p", "judge")}

    return {
        "files": [Path(name).read_bytes() for name in ("cases.yaml", "judgements.csv")],
        "pages": (pages["filled"], pages["relevant"]),
        "first": [scores(report) for report in first],
        "graded": [scores(report) for report in graded],
        "answers": compare("answer_judged"),
        "corrected": compare("answer_judged", "--sample", "sample.csv"),
        "grounded": compare("grounded"),
        "precision": compare("precision", status=1),  # More chunks make it worse.
    }


def test_with_the_models_stopped_a_teammate_gets_the_same_figures(standin, here, monkeypatch):
    shutil.copytree(ROOT / "testcases/corpus", "corpus")
    with (
        StandInJudge(rules.judge) as judge,
        lightrag(here / "lightrag", f"{standin(rules.reader).url}/v1") as url,
    ):
        judge.configure()
        ragsnap("ingest", "corpus", "--url", url, "--sync")
        live = to_a_verdict(url, "--mode", "record")

    questions = [json.dumps(each) for each in judge.asked]
    assert len(set(questions)) == len(questions), "a question was paid for twice"
    assert not re.search(r"\b(terse|full)\b", "".join(questions))
    kinds = {schema for schema, _ in judge.asked}
    assert kinds == {"GeneratedCase", "AnswerJudged", "Grounded", "Relevance"}

    filled, relevant = live["pages"]
    assert 0 < relevant < filled and live["graded"] != live["first"]
    for result in chain(*live["graded"]):
        assert result["reasons"].keys() == {"answer_judged", "grounded"}
    assert live["answers"]["verdict"] == live["corrected"]["verdict"] == "better"
    assert live["corrected"]["judge"]["corrected"] and not live["answers"]["judge"]["corrected"]
    assert live["precision"]["judge"]["models"] == [judge.model]

    # The teammate has the documents, the config and two exports, and nothing listens any more.
    shutil.copytree("corpus", "teammate/corpus")
    shutil.copy("ragsnap.yaml", "teammate")
    for snapshot in "answers", "judge":
        shutil.move(ragsnap("snapshot", "export", snapshot).out.strip(), "teammate")
    monkeypatch.chdir("teammate")
    monkeypatch.setenv("RAGSNAP_CACHE", str(here / "teammate/cache"))
    ragsnap("snapshot", "import", *Path().glob("answers-*.ragsnap"))
    assert to_a_verdict(url) == live


def test_the_how_to_does_what_it_shows(standin, here):
    text = (DOCS / "how-to/judge.md").read_text(encoding="utf-8")
    with (
        StandInJudge(rules.judge) as judge,
        lightrag(here / "lightrag", f"{standin(rules.reader).url}/v1") as url,
    ):
        for shown, used in {
            "http://127.0.0.1:9621": url,
            "http://127.0.0.1:11434": judge.url,
            "qwen3:8b": judge.model,
            "~/ragsnap": f"'{ROOT}'",
        }.items():
            assert shown in text
            text = text.replace(shown, used)
        before, after = text.split("## Correct the verdict")
        follow(before, here / "transcript")
    grade_strictly(here / "sample.csv")
    follow(after, here / "transcript-2")
