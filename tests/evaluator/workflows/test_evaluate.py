import asyncio
import itertools
import json
import re
import shlex
import sys
from pathlib import Path
from xml.etree import ElementTree

import httpx
import pytest

from support.command import ragsnap, serve
from support.data import lightrag_reply
from support.pipelines import evaluated, lightrag_answer, newest, scores, write, write_cases
from support.standin import dead_url

PYTHON = shlex.quote(sys.executable)

pytestmark = pytest.mark.usefixtures("cases")


def test_ragcheckers_settings_and_report_keys_work_unchanged(standin):
    service = standin(lambda _: json.loads(lightrag_reply("1.5.7_data_mix")["body"]))
    write_cases({"Who approves?": ["VACATION_policy", "absent.pdf"]}, "testcases/testcases.yaml")
    write(
        ".env",
        f"RAGCHECKER_LIGHTRAG_URL={service.url}/ # local\n"
        "RAGCHECKER_TOP_K=3\nRAGCHECKER_OUTPUT_PATH=out\n",
    )
    ragsnap("eval")
    assert [(seen.path, seen.json) for seen in service.queries] == [
        ("/query/data", {"query": "Who approves?", "mode": "hybrid", "top_k": 3})
    ]
    html, saved, markdown = sorted(Path("out").iterdir())
    assert (
        re.fullmatch(r"ragcheck_\d{8}_\d{6}", saved.stem)
        and html.stem == markdown.stem == saved.stem
    )
    report = json.loads(saved.read_text(encoding="utf-8"))
    (result,) = report["results"]
    assert report["configuration"].items() >= {"queryMode": "hybrid", "topK": 3}.items()
    assert (
        report["summary"].items()
        >= {"avgRecall": 0.5, "avgF1": result["f1"], "totalTestCases": 1}.items()
    )
    assert (
        result["precision"]
        == report["summary"]["avgPrecision"]
        == 1 / len(result["retrievedDocuments"])
    )
    assert all(
        result[key]
        for key in ("entityCount", "relationshipCount", "chunkCount", "lowLevelKeywords")
    )
    assert "Live" in report["sources"]["summary"][0] and "❌" in markdown.read_text(
        encoding="utf-8"
    )


@pytest.mark.parametrize(("header", "value"), [("X-API-Key", "{}"), ("Authorization", "Bearer {}")])
@pytest.mark.parametrize("key", ["plain-key-0123456789", "eyJhbGc.eyJzdWI.c2ln"])
def test_the_key_works_as_an_api_key_or_as_a_token(lightrag, header, value, key):
    def answer(seen):
        sent = {
            name: seen.headers[name]
            for name in ("X-API-Key", "Authorization")
            if name in seen.headers
        }
        return (
            lightrag_answer("c.pdf")
            if sent == {header: value.format(key)}
            else (401, {"detail": "no"})
        )

    lightrag.answer = answer
    report = evaluated(
        "--url", lightrag.url, "--api-key", key, "--snapshot", "s", "--mode", "record"
    )
    assert report["summary"]["avgRecall"] == 0.5 and key not in json.dumps(report)
    assert (
        "RAGCHECKER_LIGHTRAG_API_KEY"
        in evaluated("--url", lightrag.url, status=1)["results"][0]["error"]
    )


def test_replay_gives_the_recorded_scores_and_says_so(lightrag):
    recorded = evaluated(
        "--url", lightrag.url, "--snapshot", "s", "--mode", "record", "--param", "chunk=512"
    )
    with dead_url() as url:
        replayed = evaluated("--url", url, "--snapshot", "s")
        missed = evaluated("--url", url, "--snapshot", "s", "--top-k", 5, status=1)
    assert scores(replayed) == scores(recorded) and recorded["parameters"] == {"chunk": "512"}
    assert replayed["results"][0]["ranks"] == {"a.pdf": 2, "b.pdf": None}
    assert (
        replayed["sources"]["snapshot"]["id"]
        == ragsnap("snapshot", "show", "s", "--json").json["id"]
    )
    assert replayed["sources"]["evidence"] == recorded["sources"]["evidence"]
    assert "LightRAG was replayed from the snapshot." in replayed["sources"]["summary"]
    assert "LightRAG was replayed from the snapshot." not in recorded["sources"]["summary"]
    assert "$.top_k: recorded 10, asked 5" in missed["results"][0]["error"]
    assert missed["summary"]["avgRecall"] is None and len(list(Path("reports").iterdir())) == 9


def test_it_works_through_a_running_proxy_and_leaves_its_default_run_alone(lightrag, monkeypatch):
    with serve("--upstream", f"lightrag={lightrag.url}", "--mode", "record") as served:
        sources = evaluated("--url", f"{served.url}/lightrag")["sources"]
        assert (sources["counts"]["recorded"], sources["snapshot"]["name"]) == (2, "default")
        assert ragsnap("status", "--json").json["answers"] == 0
        monkeypatch.chdir("reports")
        sources = evaluated("--url", f"{served.url}/lightrag", cases="../cases.yaml")["sources"]
        assert sources["counts"] == {"hit": 2} and "RAGSNAP_TOKEN" in sources["summary"][1]


def test_a_failure_and_a_timeout_are_errored_and_not_scored(lightrag):
    write_cases({"good": ["a.pdf"], "down": ["a.pdf"], "slow": ["a.pdf"], "none": ["a.pdf"]})
    answers = {
        "good": lightrag_answer("a.pdf"),
        "down": (500, {"detail": "boom"}),
        "none": lightrag_answer(),
    }
    lightrag.answer = lambda seen: answers.get(seen.json["query"]) or asyncio.sleep(60)
    report = evaluated("--url", lightrag.url, "--timeout", "2s", "--junit", "junit.xml", status=1)
    assert [result["recall"] for result in report["results"]] == [1, None, None, 0]
    assert (report["summary"]["avgRecall"], report["summary"]["erroredTestCases"]) == (0.5, 2)
    assert "2 of 4 cases errored" in newest("*.md").read_text(encoding="utf-8")[:100]
    assert len(ElementTree.parse("junit.xml").findall(".//error")) == 2


@pytest.mark.parametrize(
    "target", [("--function", "pipeline:retrieve"), ("--command", f"{PYTHON} pipeline.py")]
)
def test_a_swallowed_miss_errors_that_case_alone(search, target):
    evaluated(*target, "--snapshot", "s", "--mode", "record")
    write_cases({"eins": ["a.pdf"], "neu": ["a.pdf"], "два": ["example.org"]})
    report = evaluated(*target, "--snapshot", "s", status=1)
    assert [result["recall"] for result in report["results"]] == [1, None, 1]
    assert report["results"][1]["error"].startswith("miss:") and len(search.seen) == 2


@pytest.mark.parametrize(("status", "word"), [(429, "refused"), (503, "failed with 503")])
def test_a_swallowed_quota_or_outage_is_errored(search, status, word):
    search.answer = lambda _: (status, {"error": "no"})
    report = evaluated(
        "--function", "pipeline:retrieve", "--snapshot", "s", "--mode", "record", status=1
    )
    assert all(word in result["error"] for result in report["results"])


def test_a_pipeline_that_bypasses_the_proxy_is_an_error(search):
    write("local.py", "def retrieve(prompt): return ['a.pdf']")
    assert evaluated("--function", "local:retrieve")["sources"]["observed"] is False
    report = evaluated(
        "--function", "local:retrieve", "--snapshot", "s", "--mode", "record", status=1
    )
    assert all("sent nothing through the proxy" in result["error"] for result in report["results"])


def test_a_service_behind_the_default_run_can_be_watched(search, standin):
    async def answer(seen):
        await asyncio.to_thread(httpx.post, f"{served.url}/search/v1/search", json=seen.json)
        return lightrag_answer("a.pdf")

    with serve() as served:
        report = evaluated("--url", standin(answer).url, "--watch-proxy", status=1)
    assert all(result["error"].startswith("miss:") for result in report["results"])


def test_each_repeat_of_a_sampled_route_is_recorded_on_its_own(lightrag):
    write_cases({"q": ["a.pdf"]})
    turns = itertools.cycle(["a.pdf", "x.pdf"])
    lightrag.answer = lambda _: lightrag_answer(next(turns))
    flags = "--url", lightrag.url, "--snapshot", "s", "--repeats", 4
    recorded = evaluated(*flags, "--mode", "record")
    assert (recorded["summary"]["avgRecall"], len(lightrag.queries)) == (0.5, 4)
    assert recorded["results"][0]["spread"]["recall"] == pytest.approx(3**-0.5)
    assert scores(evaluated(*flags)) == scores(recorded)


def test_query_modes_get_a_report_each_and_history_is_sent(lightrag):
    write("cases.yaml", "- {id: 1, prompt: und dann?, expected_documents: pdf, history: [zuerst]}")
    reports = evaluated("--url", lightrag.url, "--query-mode", "naive,MIX", "--chunk-top-k", 4)
    assert [report["label"] for report in reports] == ["naive", "mix"]
    assert lightrag.queries[0].json["conversation_history"] == [
        {"role": "user", "content": "zuerst"}
    ]
    assert "'pdf' matches 3 documents" in reports[0]["warnings"][0]
    assert evaluated("--url", lightrag.url, "--match", "exact")["summary"]["avgRecall"] == 0


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--query-mode", "hybird"], "--query-mode: expected 'local'"),
        (["--url", "localhost:9621"], "--url: 'localhost:9621' is not a URL"),
        (["--fail-under", "recal=0.8"], "Did you mean 'recall'"),
        (["--fail-under", "recall=80"], "between 0 and 1"),
        (["--fail-under", "0.8"], "'--fail-under': it takes METRIC=VALUE"),
        (["--max-drop", "nan"], "'--max-drop': 'nan' is not a share"),
        (["--max-drop", "2%"], "--max-drop needs --baseline"),
        (["--param", "=512"], "'--param': it takes NAME=VALUE, and got '=512'"),
        (["--mode", "record"], "need --snapshot"),
        (["--snapshot", "absent"], "There is no snapshot 'absent'"),
        (["--command", "cat", "--top-k", "3"], "different targets"),
        (["--baseline", "cases.yaml"], "is not a report"),
        (["--output", "cases.yaml"], "Cannot write to the folder"),
    ],
)
def test_a_wrong_flag_is_named_before_anything_is_asked(flags, message, upstream, monkeypatch):
    monkeypatch.setenv("RAGCHECKER_LIGHTRAG_URL", upstream.url)
    assert message in ragsnap("eval", "cases.yaml", *flags, status=2).err
    assert not upstream.seen


def test_a_match_inside_a_number_is_flagged_and_a_list_in_one_string_is_split():
    write_cases({"q": "1.pdf, b.pdf"})
    report = evaluated("--command", "echo 11.pdf")
    assert (
        report["summary"]["avgRecall"] == 0.5
        and "'1.pdf' counts as found in '11.pdf'" in report["warnings"][0]
    )
