import json
import re
from pathlib import Path

import pytest

from support.command import ragsnap, serve
from support.pipelines import evaluated, lightrag_answer, newest, write, write_cases

pytestmark = pytest.mark.usefixtures("cases")


def test_gates_fail_on_a_low_score_and_on_a_drop(lightrag):
    evaluated("--url", lightrag.url, "--fail-under", "recall=0.75")
    baseline = newest("*.json")
    lightrag.answer = lambda _: lightrag_answer("x.pdf", "y.pdf", "c.pdf")
    flags = "eval", "cases.yaml", "--url", lightrag.url
    assert "recall is 0.5000" in ragsnap(*flags, "--fail-under", "recall=0.75", status=1).out
    assert (
        "c0 lost a.pdf"
        in ragsnap(*flags, "--baseline", baseline, "--max-drop", "0.1", status=1).out
    )
    assert (
        "c0 lost a.pdf" in ragsnap(*flags, "--baseline", baseline, "--max-drop", "recall=25%").out
    )


def test_harmless_documents_fail_only_a_gate_that_names_f1(lightrag):
    lightrag.answer = lambda _: lightrag_answer("a.pdf", "b.pdf", "c.pdf")
    evaluated("--url", lightrag.url)
    harmless = [f"{n}.txt" for n in range(8)]
    lightrag.answer = lambda _: lightrag_answer("a.pdf", "b.pdf", "c.pdf", *harmless)
    assert "recall went from 1.0000 to 1.0000" in gated(lightrag.url)
    assert re.search("FAILED +f1 went", gated(lightrag.url, "--max-drop", "f1=0.02", status=1))


def test_dropping_cases_does_not_pass_a_baseline():
    evaluated("--command", "echo a.pdf")
    write_cases({"eins": ["a.pdf", "b.pdf"]})
    flags = "--command", "echo a.pdf", "--baseline", newest("*.json")
    assert "1 case of the baseline (c1)" in ragsnap("eval", "cases.yaml", *flags, status=1).out


def gated(url, *flags, status=0):
    gate = "--baseline", min(Path("reports").glob("*.json")), "--max-drop", "0.02"
    return ragsnap("eval", "cases.yaml", "--url", url, *flags, *gate, status=status).out


def test_a_gate_that_asked_the_target_nothing_fails_while_recording(lightrag):
    record = "--snapshot", "run1", "--mode", "record"
    evaluated("--url", lightrag.url, *record, "--fail-under", "recall=0.5")
    lightrag.answer = lambda _: lightrag_answer("x.pdf")
    assert re.search(r"FAILED +The target was not tested", gated(lightrag.url, *record, status=1))
    evaluated("--url", lightrag.url, *record, "--fail-under", "recall=0.5", status=1)
    gated(lightrag.url, "--snapshot", "run1")
    write_cases({"eins": ["a.pdf", "b.pdf"], "два": ["c.pdf"], "neu": ["x.pdf"]})
    assert re.search(r"FAILED +The target was not tested", gated(lightrag.url, *record, status=1))


def test_such_a_gate_fails_through_a_running_proxy_too(lightrag):
    with serve("--upstream", f"lightrag={lightrag.url}", "--mode", "record") as served:
        evaluated("--url", f"{served.url}/lightrag", "--fail-under", "recall=0.5")
        for url in (f"{served.url}/lightrag", f"{served.url}/@own/lightrag"):
            assert re.search(r"FAILED +The target was not tested", gated(url, status=1))


def test_the_recipe_for_ci_sees_deleted_documents(lightrag):
    evaluated("--url", lightrag.url)
    gated(lightrag.url, "--snapshot", "build-1", "--mode", "record", "--junit", "junit.xml")
    lightrag.answer = lambda _: lightrag_answer("x.pdf", "c.pdf")
    build = "--snapshot", "build-2", "--mode", "record"
    assert "c0 lost a.pdf" in gated(lightrag.url, *build, status=1)
    assert "c0 lost a.pdf" in gated(lightrag.url, status=1)


def test_a_gate_says_when_no_case_was_scored(lightrag):
    evaluated("--url", lightrag.url)
    lightrag.answer = lambda _: (400, {"detail": "broken"})
    said = " ".join(gated(lightrag.url, "--fail-under", "recall=0.5", status=1).split())
    assert "No case was scored (2 errored), so nothing can be compared with the baseline." in said
    assert "No case was scored (2 errored), so recall is unknown; the floor is 0.5." in said


def test_a_gate_says_when_the_shared_cases_errored(lightrag):
    evaluated("--url", lightrag.url)
    write_cases({"eins": ["a.pdf", "b.pdf"], "neu": ["x.pdf"]})
    lightrag.answer = lambda seen: (400, {}) if seen.json["query"] == "eins" else lightrag_answer()
    said = " ".join(gated(lightrag.url, status=1).split())
    assert "Every case that is the same in the baseline errored, here or there (c0)." in said


def mixed_cases(*ids):
    expectations = {
        "name": {"expected_documents": ["a.pdf"]},
        "text": {"expected_text": ["30 Tage"]},
        "answer": {"expected_answer": "Berlin"},
    }
    write("cases.yaml", json.dumps([{"id": i, "prompt": i, **expectations[i]} for i in ids]))


def returning(text, answer):
    write(
        "out.json", json.dumps({"documents": [{"name": "a.pdf", "text": text}], "answer": answer})
    )
    return "eval", "cases.yaml", "--command", "cat out.json"


@pytest.mark.parametrize("ids", [("text", "answer"), ("name", "text", "answer")])
def test_a_bare_baseline_guards_passages_and_answers_over_their_own_cases(ids):
    mixed_cases(*ids)
    ragsnap(*returning("30 Tage", "Berlin"))
    gate = "--baseline", newest("*.json"), "--max-drop", "0.6"
    ragsnap(*returning("30 Tage", "Berlin"), *gate)
    said = ragsnap(*returning("20 Tage", "Berlin"), *gate, status=1).out
    assert re.search(r"FAILED +text_recall went from 1.0000 to 0.0000 over 1 case", said)
    assert "text lost the passage '30 Tage'" in said
    assert "answer lost its answer" in ragsnap(*returning("30 Tage", "Bonn"), *gate, status=1).out


def test_no_gate_passes_by_checking_nothing():
    mixed_cases("text")
    flags = returning("30 Tage", "Berlin")
    assert "No case can have recall" in ragsnap(*flags, "--fail-under", "recall=0", status=2).err
    ragsnap(*flags)
    unlabelled = json.loads(newest("*.json").read_text())
    unlabelled["results"][0]["textRecall"] = None
    write("baseline.json", json.dumps(unlabelled))
    assert "has no recall scores" in ragsnap(*flags, "--baseline", "baseline.json", status=2).err
