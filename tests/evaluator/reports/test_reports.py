import json
import re
from xml.etree import ElementTree

import pytest
import pytrec_eval
from markdown_it import MarkdownIt

from support.pipelines import evaluated, lightrag_answer, newest, write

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
