"""Reports on cases that expect different things: names, passages, answers, or nothing."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
import pytrec_eval

from ragsnap.evaluator.present.layout import Layout
from ragsnap.evaluator.reports.caveats import label_warnings
from ragsnap.evaluator.reports.model import Configuration, Report, Result
from support.command import ragsnap
from support.pipelines import evaluated, newest, write

pytestmark = pytest.mark.usefixtures("here")

KEY = "Zq81xT0pLm42vRw7Ks93"
CASES = {
    "graded": {"expected_documents": {"a.pdf": 1, "b.pdf": 3, "c.pdf": 0}, "tags": ["x|y"]},
    "text": {"expected_text": ["30 Tage", "Sabbatjahr"], "tags": ["x|y"]},
    "answer": {"expected_answer": "Berlin"},
    "nothing": {"expect_nothing": True},
}


def write_cases(cases=CASES):
    write("cases.yaml", json.dumps([{"id": i, "prompt": i, **rest} for i, rest in cases.items()]))


def replying(text="<b>Es gibt 30 Tage.", answer="In <i>**Berlin**."):
    documents = [{"name": "c.pdf"}, {"name": "a.pdf", "text": text}, {"name": "b.pdf"}]
    write("out.json", json.dumps({"documents": documents, "answer": answer}))
    return "--command", "cat out.json"


def read(pattern):
    return newest(pattern).read_text(encoding="utf-8")


def test_every_form_gives_each_metric_with_its_number_of_cases():
    write_cases()
    out = ragsnap("eval", "cases.yaml", *replying(), "--junit", "junit.xml").out
    assert "Text recall 0.500 in 19 characters a case over 1 case" in out
    assert "Abstained 0.000 over 1 case" in out and "x|y      2" in out
    markdown, html = read("*.md"), read("*.html")
    assert "| Text recall, in 19 characters a case | 0.500 | 1 |" in markdown
    assert "| x\\|y | 2 | 1.000 (1) |" in markdown and "“Sabbatjahr”" in markdown
    assert "| ❌ | nothing |" in markdown.partition("## Cases that expect nothing")[2]
    assert "errored" not in markdown and "<b>2</b> without F1" in html
    assert "&lt;b&gt;Es gibt <mark>30 Tage</mark>." in html
    assert "In &lt;i&gt;<mark>Berlin</mark>." in html
    junit = ElementTree.parse("junit.xml")
    stated = {each.get("name"): each.get("value") for each in junit.iter("property")}
    assert (stated["avgTextRecall"], stated["scoredTestCases.textRecall"]) == ("0.5", "1")
    assert "text recall 0.500" in junit.find(".//testcase[@name='text']/system-out").text


def test_a_case_without_a_label_is_sent_to_pool_and_not_graded():
    bare = Result(id="bare", prompt="Frage", judged=0)
    (warning,) = map(str, label_warnings([bare.case()]))
    assert warning.startswith("bare: no label") and "ragsnap pool" in warning
    report = Report(results=[bare], configuration=Configuration(metric="judged"))
    assert Layout(report).tones == ["ungraded"]


def test_qrels_carry_the_grades():
    write_cases()
    report = evaluated(*replying(), "--trec")
    qrels = pytrec_eval.parse_qrel(read("*.qrels").splitlines())
    assert qrels == {"graded": {"a.pdf": 1, "b.pdf": 3, "c.pdf": 0}}
    run = pytrec_eval.parse_run(read("*.run").splitlines())
    theirs = pytrec_eval.RelevanceEvaluator(qrels, {"ndcg_cut.10"}).evaluate(run)
    assert theirs["graded"]["ndcg_cut_10"] == pytest.approx(report["summary"]["avgNdcg"])


def test_a_target_without_text_has_no_size_though_a_case_found_nothing():
    write_cases({prompt: {"expected_documents": ["a"]} for prompt in ("[]", "a")})
    assert evaluated("--command", "cat")["summary"]["avgRetrievedCharacters"] is None


def test_a_key_is_hidden_wherever_text_is_cut_and_changes_no_score(monkeypatch):
    monkeypatch.setenv("MY_API_KEY", KEY)
    write_cases({"q": {"expected_text": ["30 Tage"], "expected_answer": "Berlin"}})
    # The passage's start ends inside the first key, and the excerpt inside the second.
    text = f"{'.' * 188}{KEY} 30 Tage{'.' * 88}{KEY}"
    report = evaluated(*replying(text, f"Berlin {KEY}"), "--repeats", 2)
    assert report["summary"]["avgTextRecall"] == report["summary"]["avgAnswerCorrect"] == 1
    assert report["summary"]["avgRetrievedCharacters"] == len(text)
    for file in Path("reports").iterdir():
        assert KEY[:10] not in file.read_text(encoding="utf-8")


def test_reproduce_sees_an_edited_answer_passage_or_tag(upstream):
    write_cases()
    upstream.answer = lambda _: {"hits": [{"url": "a.pdf", "text": "30 Tage"}], "said": "Berlin"}
    http = {"url": upstream.url, "body": "{prompt}", "documents": "$.hits", "answer": "$.said"}
    write("target.yaml", json.dumps({"http": http}))
    evaluated("--target", "target.yaml", "--snapshot", "s", "--mode", "record")
    assert "identical" in ragsnap("reproduce", newest("*.json")).out
    edits = {
        "the answer differs": lambda report: report["results"][0].update(answer="Bonn"),
        "text differs": lambda report: report["results"][0]["passages"][0].update(start="x"),
        "summary": lambda report: report["summary"]["byTag"]["x|y"].update(avgTextRecall=1),
    }
    for words, edit in edits.items():
        report = json.loads(read("*.json"))
        edit(report)
        assert words in ragsnap("reproduce", write("edited.json", json.dumps(report)), status=1).out
