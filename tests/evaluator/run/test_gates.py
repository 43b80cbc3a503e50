import pytest

from support.command import ragsnap
from support.pipelines import evaluated, lightrag_answer, newest, write_cases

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


def test_dropping_cases_does_not_pass_a_baseline():
    evaluated("--command", "echo a.pdf")
    write_cases({"eins": ["a.pdf", "b.pdf"]})
    flags = "--command", "echo a.pdf", "--baseline", newest("*.json")
    assert "1 case of the baseline (c1)" in ragsnap("eval", "cases.yaml", *flags, status=1).out
