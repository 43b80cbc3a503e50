import json
import random

import httpx
import pytest

from support.command import ROOT, ragsnap
from support.data import xquad
from support.lightrag import index, lightrag, model
from support.pipelines import evaluated, newest, scores, write_cases

pytestmark = pytest.mark.integration


def recorded_and_replayed(standin, here, fill, cases, **settings):
    flags = "--snapshot", "s", "--chunk-top-k", 5, "--api-key", "key-0123456789"
    with lightrag(here / "lightrag", f"{standin(model).url}/v1", **settings) as url:
        fill(url)
        recorded = evaluated("--url", url, *flags, "--mode", "record", cases=cases)
    replayed = evaluated("--url", url, *flags, cases=cases)
    assert scores(replayed) == scores(recorded)
    assert "LightRAG was replayed from the snapshot." in replayed["sources"]["summary"]
    assert replayed["summary"]["usage"] == recorded["summary"]["usage"]
    assert_traced(replayed)
    return replayed["summary"]


def assert_traced(report):
    """What `trace` tells of each case is what LightRAG's raw reply holds."""
    file = newest("*.json")
    lines = ragsnap("trace", file, "--format", "jsonl").out.splitlines()
    for row, result in zip(map(json.loads, lines), report["results"], strict=True):
        (step,) = row["steps"]
        chunks = json.loads(step["exchanges"][0]["answer"]["body"])["data"].get("chunks", [])
        told = [page["text"] for page in step["content"]["results"] if page["text"]]
        assert told == [chunk["content"] for chunk in chunks]
        files = dict.fromkeys(chunk["file_path"] for chunk in chunks)
        assert result["retrievedDocuments"] == list(files)
        assert result["overAllFiles"]["recall"] >= result["recall"]
        assert (step["content"]["query"], row["id"]) == (result["prompt"], result["id"])
        assert row["scores"]["recall"] == result["recall"] and step["ms"] > 0
        # A file that only the graph names is in the reply, and has no rank among the chunks'.
        fates = [fate for fate in row["fates"] if fate["kind"] == "document"]
        for key, figures in {"rank": result, "sightings": result["overAllFiles"]}.items():
            assert sum(bool(fate[key]) for fate in fates) / len(fates) == figures["recall"]

    best = next(result for result in report["results"] if result["mrr"] == 1)
    story = " ".join(ragsnap("trace", file, best["id"]).out.split())
    assert f"1. search (lightrag): {best['prompt']}" in story and "★ expected document" in story
    assert "Returned at rank 1; it was at rank 1 of the search at step 1." in story
    assert "1 call, tokens unknown" in story


def test_the_example_cases_score_alike_with_lightrag_stopped(standin, here):
    def fill(url):
        command = "ingest", ROOT / "testcases/corpus", "--url", url, "--api-key", "key-0123456789"
        assert "Indexed 14 documents" in ragsnap(*command).out
        assert "already had 14" in ragsnap(*command).out

    summary = recorded_and_replayed(
        standin, here, fill, ROOT / "testcases/testcases.yaml", LIGHTRAG_API_KEY="key-0123456789"
    )
    assert summary["totalTestCases"] == 12 and summary["avgRecall"] > 0.7


def test_xquad_questions_score_alike_with_lightrag_stopped(standin, here):
    texts, questions = xquad("de")
    cases = write_cases(
        {
            question: [name]
            for question, name in random.Random(3).sample(sorted(dict(questions).items()), 100)
        }
    )

    def fill(url):
        with httpx.Client(base_url=url, timeout=120) as client:
            index(client, texts)

    summary = recorded_and_replayed(standin, here, fill, cases)
    assert summary["totalTestCases"] == 100 and summary["avgRecall"] > 0.5


def test_drift_sees_an_insert_and_sends_no_write(standin, start, here):
    texts = {
        file.name: file.read_text(encoding="utf-8")
        for file in (ROOT / "testcases/corpus").iterdir()
    }
    later = {"urlaubsordnung.md": texts.pop("urlaubsordnung.md")}

    def writes():
        return (here / "lightrag/log").read_text(encoding="utf-8").count('"POST /documents')

    with (
        lightrag(here / "lightrag", f"{standin(model).url}/v1") as url,
        httpx.Client(base_url=url) as direct,
    ):
        rig = start({"lightrag": url})
        with httpx.Client(base_url=f"{rig.url}/lightrag") as client:
            index(client, texts)
        rig.switch("replay")
        recording = (
            "--url",
            url,
            "--snapshot",
            "s",
            "--mode",
            "record",
            "--query-mode",
            "hybrid,naive",
        )
        evaluated(*recording, cases=ROOT / "testcases")
        drift = "drift", "s", "--upstream", f"lightrag={url}", "--json"
        unchanged = ragsnap(*drift).json
        assert (unchanged["changed"], unchanged["unchanged"], writes()) == (0, 24, 1)
        assert any("/documents/texts" in skipped["request"] for skipped in unchanged["skipped"])
        index(direct, later)
        gained = {
            name for ranking in ragsnap(*drift).json["rankings"] for name in ranking["gained"]
        }
        assert "urlaubsordnung.md" in gained and writes() == 2
