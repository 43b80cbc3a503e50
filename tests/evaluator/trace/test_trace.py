import json
import shlex
import shutil
from pathlib import Path

import pytest

from support.agent import AGENT, EVALUATE, Services, configure_agent
from support.command import ROOT, ragsnap
from support.pipelines import evaluated, newest, write

READ, PASSED_OVER = "https://example.org/мир", "https://example.org/far"
ESCAPES = "\x1b]0;title\x07 \x9b31m \u202e \u2028"
PAGES = {
    READ: f"Мир и труд. {ESCAPES}",
    "https://example.org/long": "Wort " * 200 + "Ende.",
    "https://example.org/third": "Drei.",
    PASSED_OVER: "Weit weg.",
}
CASES = [
    {"id": "good", "prompt": "Что такое мир?", "expected_documents": [READ]},
    {"id": "lost", "prompt": "Wo?", "expected_documents": [PASSED_OVER]},
    {"id": "text", "prompt": "Was?", "expected_text": ["мир и труд", "gibt es nicht"]},
]
OLD = ROOT / "tests/fixtures/e83bbd1"


@pytest.fixture
def report(standin):
    configure_agent(standin(Services(PAGES)).url)
    write("agent.py", AGENT)
    write("cases.yaml", json.dumps(CASES))
    evaluated(*EVALUATE, "--mode", "record")
    return newest("*.json")


def told(*arguments):
    return " ".join(ragsnap("trace", *arguments).out.split())


def test_a_trace_tells_each_step_and_where_what_was_expected_went(report):
    text = told(report, "lost")
    assert '← calls search: {"query": "Wo?"}' in text and "2. search (tavily): Wo?" in text
    assert f"#4 {PASSED_OVER} Titel · Weit weg. ★ expected document (last seen here)" in text
    assert "Lost after step 2: it was at rank 4 of the search at step 2, but never read." in text
    assert text.count("system: Kurz.") == 1 and "3 turns as before" in text
    assert "4 calls, 70 tokens, at least 0.02 USD" in text
    assert "Ende." not in text and "Ende." in told(report, "lost", "--full")
    assert "★ expected text: «Мир и труд»." in told(report, "text")

    listed = ragsnap("trace", report).out.splitlines()
    assert [line.split()[0] for line in listed] == ["case", "lost", "text", "good"]
    assert listed[1].endswith(f"lost after step 2: {PASSED_OVER}")
    assert listed[2].endswith("not in what was read: “gibt es nicht”")
    evaluated(*EVALUATE, "--metric", "f1")
    listed = ragsnap("trace", newest("*.json")).out.splitlines()
    assert listed[3].endswith("all found, as #1 of 3 returned")


def test_the_hint_can_be_pasted_into_a_shell(report):
    odd = report.rename("alt #1 & <b>отчёт's.json")
    Path("snapshots/web.ragsnap").rename("snapshots/web 2.bin")
    hint = ragsnap("trace", odd, "--snapshot", "snapshots/web 2.bin").err.partition("one: ")[2]
    assert "2. search (tavily): Wo?" in told(*shlex.split(hint.replace("CASE", "lost"))[2:])


def test_the_data_set_has_the_bodies_and_no_format_can_steer_a_terminal(report):
    lines = ragsnap("trace", report, "--format", "jsonl").out.splitlines()
    good, lost, _ = rows = [json.loads(line) for line in lines]
    assert rows == ragsnap("trace", report, "--json").json
    assert (good["prompt"], good["scores"]["recall"]) == ("Что такое мир?", 1)
    assert lost["fates"][0]["lostAt"] == 2
    read = good["steps"][2]
    assert [page["text"] for page in read["content"]["pages"]] == list(PAGES.values())[:3]
    [body] = [each["answer"]["body"] for each in good["steps"][1]["exchanges"]]
    assert [each["url"] for each in json.loads(body)["results"]] == list(PAGES)

    for flags in ((), ("--full",), ("--json",), ("--format", "jsonl")):
        assert not set(ragsnap("trace", report, "good", *flags).out) & set("\x1b\x07\x9b\u202e")


def test_a_missing_or_wrong_snapshot_and_an_unknown_case_are_named(report):
    assert "Did you mean 'lost'?" in ragsnap("trace", report, "lots", status=2).err
    Path("far").mkdir()
    moved = Path("snapshots/web.ragsnap").rename("far/web.ragsnap")
    without = ragsnap("trace", report, "lost")
    assert "the snapshot 'web'" in without.err and "--snapshot" in without.err
    assert "Where it was lost is not known" in without.out and "70 tokens" in without.out
    assert "Lost after step 2" in told(report, "lost", "--snapshot", moved)
    other = shutil.copy(OLD / "snapshots/working.ragsnap", "other.ragsnap")
    refused = ragsnap("trace", report, "--snapshot", other, status=2)
    assert "does not hold this report's answers" in refused.err


def test_an_old_report_says_what_it_lacks():
    old = OLD / "experiment/ragcheck_20261225_161958.json"
    case = json.loads(old.read_text(encoding="utf-8"))["results"][0]["id"]
    traced = ragsnap("trace", old, case)
    assert "from an earlier ragsnap" in traced.err and "Returned" in traced.out
    assert ragsnap("trace", old, case, "--json").json["steps"] is None


def test_an_experiment_names_the_reports_of_its_versions():
    refused = ragsnap("trace", OLD / "experiment/experiment_20261225_161958.json", status=2)
    assert "compares several" in refused.err and "ragcheck_20261225_161959.json" in refused.err
