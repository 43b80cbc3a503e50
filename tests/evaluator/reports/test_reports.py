import json
import re
from xml.etree import ElementTree

import pytest
import pytrec_eval
from markdown_it import MarkdownIt

from ragsnap.evaluator.run.provenance import Provenance
from support.command import ragsnap
from support.pipelines import evaluated, lightrag_answer, newest, write, write_cases

pytestmark = pytest.mark.usefixtures("cases")


def test_trec_files_give_trec_eval_the_same_scores(lightrag):
    lightrag.answer = lambda _: lightrag_answer("x y.pdf", "Mein A.pdf", "c.pdf")
    report = evaluated("--url", lightrag.url, "--trec")
    with (
        newest("*.qrels").open(encoding="utf-8") as qrels,
        newest("*.run").open(encoding="utf-8") as run,
    ):
        theirs = pytrec_eval.RelevanceEvaluator(pytrec_eval.parse_qrel(qrels), {"map"}).evaluate(
            pytrec_eval.parse_run(run)
        )
    assert [theirs[r["id"]]["map"] for r in report["results"]] == [
        r["averagePrecision"] for r in report["results"]
    ]


def test_trec_eval_counts_the_cases_that_retrieved_nothing(lightrag):
    write_cases({"eins": ["a.pdf"], "zwei": ["b.pdf"], "drei": ["c.pdf"]})
    lightrag.answer = lambda seen: lightrag_answer(*["a.pdf"] * (b"eins" in seen.body))
    report = evaluated("--url", lightrag.url, "--trec")
    qrels, run = (newest(f"*.{kind}").read_text("utf-8").splitlines() for kind in ("qrels", "run"))
    names = {"set_recall": "avgRecall", "set_P": "avgPrecision", "ndcg_cut_10": "avgNdcg"}
    scorer = pytrec_eval.RelevanceEvaluator(pytrec_eval.parse_qrel(qrels), set(names))
    theirs = scorer.evaluate(pytrec_eval.parse_run(run)).values()
    for name, ours in names.items():
        mean = sum(each[name] for each in theirs) / len(theirs)
        assert mean == report["summary"][ours] == pytest.approx(1 / 3)


def test_users_text_stays_text_in_every_report():
    nasty = "</title><script>alert(1)</script> | [x](y) *z* ]]> \x0b&"
    write(
        "cases.yaml",
        json.dumps([{"id": nasty, "prompt": nasty, "expected_documents": nasty, "notes": nasty}]),
    )
    evaluated("--command", "cat", "--label", nasty, "--junit", "junit.xml")
    assert "<script>alert" not in newest("*.html").read_text(encoding="utf-8")
    html = (
        MarkdownIt("commonmark").enable("table").render(newest("*.md").read_text(encoding="utf-8"))
    )
    assert not re.search("<(script|a|em)", html) and "| [x](y) *z*" in html
    assert (
        ElementTree.parse("junit.xml")
        .find(".//testcase")
        .get("name")
        .startswith("</title><script>")
    )


def pages():
    return [newest(pattern).read_text(encoding="utf-8") for pattern in ("*.md", "*.html")]


def test_a_caution_stands_above_the_scores_in_every_form(lightrag, monkeypatch):
    stated = Provenance.sources

    def with_caution(*arguments, **named):
        return stated(*arguments, **named).model_copy(update={"cautions": ["Mind <this>."]})

    monkeypatch.setattr(Provenance, "sources", with_caution)
    out = ragsnap("eval", "cases.yaml", "--url", lightrag.url, "--junit", "junit.xml").out
    markdown, html = pages()
    assert out.startswith("Caution: Mind <this>.\n")
    assert markdown.splitlines()[2] == "> **Caution:** Mind &lt;this&gt;."
    assert "Mind &lt;this&gt;." in html.partition("</h1>\n")[2].splitlines()[0]
    suite = ElementTree.parse("junit.xml").find("testsuite")
    assert suite[0][0].attrib == {"name": "caution", "value": "Mind <this>."}
    assert suite.find("system-out").text.startswith("Mind <this>.")


def test_latency_says_what_it_is_of(lightrag):
    def timed(*flags):
        return evaluated("--url", lightrag.url, *flags)["summary"]["latencyOf"]

    assert timed() == "live"
    assert timed("--snapshot", "s", "--mode", "record") == "recording"
    assert all("while recording" in page for page in pages())
    assert timed("--snapshot", "s") == "replay"
    assert all("ms in replay" in page for page in pages())
    write_cases({"eins": ["a.pdf"], "neu": ["a.pdf"]})
    assert timed("--snapshot", "s", "--mode", "record") == "mixed"


@pytest.fixture
def one_of_five(lightrag):
    write_cases({"q": ["a.pdf"]})
    lightrag.answer = lambda _: lightrag_answer("a.pdf", "v.pdf", "w.pdf", "x.pdf", "y.pdf")
    return "--url", lightrag.url


def test_cases_are_graded_by_recall_where_f1_cannot_reach_good(one_of_five, lightrag):
    report = evaluated(*one_of_five)
    assert (report["configuration"]["metric"], report["summary"]["ceiling"]) == ("recall", None)
    assert "✅" in pages()[0] + pages()[1] and all("❌" not in page for page in pages())
    lightrag.answer = lambda _: lightrag_answer("x.pdf")
    assert evaluated(*one_of_five)["configuration"]["metric"] == "f1"


def test_a_metric_that_cannot_reach_good_says_so(one_of_five):
    one_of_five += ("--metric", "f1")
    ceiling = evaluated(*one_of_five)["summary"]["ceiling"]
    assert ceiling == {"mean": pytest.approx(1 / 3), "cappedTestCases": 1}
    out = ragsnap("eval", "cases.yaml", *one_of_five).out
    assert all("In 1 of 1 case, F1 cannot reach" in page for page in [out, *pages()])


@pytest.mark.parametrize("printed", ["[]", '["https://a.org/1", "https://b.org/1"]'])
def test_an_empty_ranking_and_a_domain_have_no_ceiling(printed):
    write_cases({printed: ["a.org"]})
    assert evaluated("--command", "cat")["summary"]["ceiling"] is None


@pytest.mark.parametrize(
    ("flags", "metric"),
    [
        (["--metric", "recall"], "recall"),
        (["--fail-under", "ndcg=0.5"], "ndcg"),
        (["--metric", "AP", "--fail-under", "f1=0.1"], "average_precision"),
    ],
)
def test_cases_are_graded_by_the_chosen_metric(one_of_five, flags, metric):
    assert evaluated(*one_of_five, *flags)["configuration"]["metric"] == metric
    markdown, html = pages()
    assert "✅" in markdown and "❌" not in markdown and "cannot reach" not in markdown
    assert "<b>1</b> good" in html and "card good" in html and 'poor"' not in html


def test_scores_over_all_files_come_with_those_over_the_chunks(lightrag):
    answer = lightrag_answer("a.pdf")
    answer["data"]["entities"] = [{"file_path": "b.pdf<SEP>c.pdf"}]
    lightrag.answer = lambda _: answer
    chunks = evaluated("--url", lightrag.url)["summary"]
    both = evaluated("--url", lightrag.url, "--documents", "all", "--repeats", 2)
    assert chunks["overAllFiles"].items() <= both["summary"].items()
    assert (both["summary"]["avgRecall"], chunks["avgRecall"]) == (1, 0.25)
    assert both["summary"]["overChunks"].items() <= chunks.items() and not chunks["overChunks"]
    assert both["results"][0]["overChunks"]["retrievedDocuments"] == ["a.pdf"]
    for flags in [], ["--documents=all"]:
        out = " ".join(ragsnap("eval", "cases.yaml", "--url", lightrag.url, *flags).out.split())
        for page in [out, *pages()]:
            assert "0.250" in page and "1.000" in page and "an entity or a" in page


def test_a_history_is_warned_of_for_lightrag_only(lightrag):
    write("cases.yaml", "- {id: a, prompt: und dann?, expected_documents: c.pdf, history: [erst]}")
    (warning,) = evaluated("--url", lightrag.url)["warnings"]
    assert warning.startswith("a: LightRAG does not use history for retrieval")
    assert evaluated("--command", "echo c.pdf")["warnings"] == []
