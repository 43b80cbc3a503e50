"""Text and answers, in the forms that pipelines return them."""

import json

import pytest

from ragsnap.traffic.content.lightrag import answered
from support.command import ragsnap
from support.pipelines import evaluated, write

pytestmark = pytest.mark.usefixtures("cases")

EVERYTHING = {
    "expected_documents": ["a.pdf"],
    "expected_text": ["30 Tage"],
    "expected_answer": "30 Tage",
}


def write_prompts(*prompts, expecting=EVERYTHING):
    write("cases.yaml", json.dumps([{"id": p, "prompt": p, **expecting} for p in prompts]))


def outcomes(report):
    return {
        each["id"]: each["error"] or (each["recall"], each["textRecall"], each["answerCorrect"])
        for each in report["results"]
    }


def test_a_function_may_return_objects_of_any_class():
    write(
        "f.py",
        """
        from collections import namedtuple
        from datetime import date
        from types import SimpleNamespace as Object
        from pydantic import BaseModel, HttpUrl

        class Page(BaseModel):
            url: HttpUrl
            content: str | None = None

        class Reply(BaseModel):
            documents: list[Page]
            answer: str

        TEXT, ANSWER = "Es gibt 30 Tage Urlaub.", "**30** Tage"
        def of(*documents, answer=ANSWER):
            return {"documents": documents, "answer": answer}
        RESULTS = {
            "dicts": of({"name": "a.pdf", "text": TEXT, "seen": date.today()}),
            "pydantic": Reply(
                documents=[Page(url="http://x/b"), Page(url="http://x/a.pdf", content=TEXT)],
                answer=ANSWER,
            ),
            "tuple": of(namedtuple("Hit", "url text")("a.pdf", TEXT)),
            "langchain": of(Object(id="7", page_content=TEXT, metadata={"source": "a.pdf"})),
            "number": of({"url": "a.pdf", "text": TEXT}, answer=30),
            "empty": of(answer=""),
            "no text": of({"url": "a.pdf", "text": None}),
            "no answer": [{"url": "a.pdf", "text": TEXT}],
            "answer alone": {"answer": ANSWER},
            "message": of("a.pdf", answer=Object(content=ANSWER)),
        }
        def retrieve(prompt):
            return RESULTS[prompt]
        """,
    )
    whole = ["dicts", "pydantic", "tuple", "langchain"]
    errors = {
        "no text": "without text",
        "no answer": "gave no answer",
        "answer alone": "an answer alone",
        "message": "the answer as text, and got {'type': 'SimpleNamespace'}",
    }
    write_prompts(*whole, "number", "empty", *errors)
    found = outcomes(evaluated("--function", "f:retrieve", "--concurrency", 1, status=1))
    assert [found[name] for name in whole] == [(1, 1, 1)] * 4
    assert (found["number"], found["empty"]) == ((1, 1, 0), (0, 0, 0))
    for name, words in errors.items():
        assert words in found[name]


def test_a_command_may_print_an_answer_alone_which_then_grades_the_cases():
    write_prompts('{"answer": "30 Tage"}', expecting={"expected_answer": "30 Tage"})
    report = evaluated("--command", "cat")
    assert report["summary"]["avgAnswerCorrect"] == 1
    assert report["summary"]["avgRetrievedCharacters"] is None
    assert report["configuration"]["metric"] == "answer_correct"


def test_http_paths_find_text_and_answer(upstream):
    replies = {
        "all": [{"file": "b.pdf", "body": None}, {"file": "a.pdf", "body": "30 Tage"}],
        "some": [{"file": "b.pdf"}, {"file": "a.pdf", "body": "30 Tage"}],
        "none": [{"file": "a.pdf"}],
    }
    write_prompts(*replies)
    upstream.answer = lambda seen: {"hits": replies[seen.json["q"]], "said": "30 Tage"}
    http = {"url": upstream.url, "body": {"q": "{prompt}"}}
    http |= {"documents": "$.hits[*].file", "text": "$.hits[*].body"}
    write("target.yaml", json.dumps({"http": http}))
    refusal = ragsnap("eval", "cases.yaml", "--target", "target.yaml", status=2).err
    assert "answer: $.response" in refusal and not upstream.seen

    write("target.yaml", json.dumps({"http": http | {"answer": "$.said"}}))
    report = evaluated("--target", "target.yaml", status=1)
    found = outcomes(report)
    assert found["all"] == found["some"] == (1, 1, 1) and "without text" in found["none"]
    assert [each["passages"][0]["document"] for each in report["results"][:2]] == ["a.pdf", ""]


def test_lightrag_is_scored_on_its_answer_and_references(upstream):
    references = [{"reference_id": "1", "file_path": "docs/a.pdf", "content": ["x", "30 Tage"]}]
    replies = {
        "right": {"response": "30 Tage [1].", "references": references},
        "cited": {"response": "Nein.\n\n### Quellen\n\n- [1] 30 Tage", "references": references},
        "nothing": {"response": "Sorry.[no-context]", "references": [], "llm_generated": False},
        "down": {"response": "No relevant context found for the query.", "references": []},
        "old": {"response": "30 Tage"},
    }
    write_prompts(*replies)
    upstream.answer = lambda seen: (
        replies[seen.json["query"]] if seen.path == "/query" else (404, {})
    )
    refusal = ragsnap("eval", "cases.yaml", "--url", upstream.url, status=2).err
    assert "--endpoint query" in refusal and not upstream.seen

    found = outcomes(evaluated("--url", upstream.url, "--endpoint", "/query", status=1))
    assert [found["right"], found["cited"], found["nothing"]] == [(1, 1, 1), (1, 1, 0), (0, 0, 0)]
    assert "has failed" in found["down"] and "1.4.9" in found["old"]
    asked = next(seen for seen in upstream.seen if seen.path == "/query")
    assert asked.json["include_chunk_content"] is True


@pytest.mark.parametrize(
    ("response", "answer"),
    [
        ("Zwei [1][2], sagt er [1, 3].", "Zwei, sagt er."),
        ("Да.\n\n### Источники\n* [1] Варшава\n* [2] 1998\n", "Да."),
        ("[1] Yes.", "Yes."),
    ],
)
def test_citations_are_no_part_of_lightrags_answer(response, answer):
    assert answered({"response": response, "references": []}).answer == answer


def test_a_metric_that_no_case_can_have_is_refused_before_anything_is_asked(upstream):
    flags = "--url", upstream.url, "--metric", "text_recall"
    assert "needs `expected_text`" in ragsnap("eval", "cases.yaml", *flags, status=2).err
    assert not upstream.seen


def test_lightrag_with_entities_and_no_chunk_retrieved_no_text(upstream):
    write_prompts("Frage", expecting={"expected_text": ["30 Tage"]})
    upstream.answer = lambda _: {"data": {"chunks": [], "entities": [{"file_path": "a.pdf"}]}}
    summary = evaluated("--url", upstream.url)["summary"]
    assert summary["avgTextRecall"] == summary["avgRetrievedCharacters"] == 0


def test_the_two_endpoints_of_lightrag_are_not_taken_for_scored_alike(upstream):
    write_prompts("Frage", expecting={"expected_documents": ["a.pdf"]})
    files = [{"file_path": "a.pdf"}]
    upstream.answer = lambda _: {"data": {"chunks": files}, "response": "x", "references": files}
    flags = "--url", upstream.url
    write("baseline.json", json.dumps(evaluated(*flags, "--documents", "chunks")))
    gate = "--baseline", "baseline.json", "--max-drop", "mrr=1"
    said = ragsnap("eval", "cases.yaml", *flags, "--endpoint", "query", *gate, status=1).out
    assert "with --endpoint query" in said


def report_on(*documents, status=0):
    """Score two cases that expect 007, for a function that returns these documents."""
    write_prompts("Erste", "Zweite", expecting={"expected_documents": ["007"]})
    write("fixed.py", f"def retrieve(prompt): return {list(documents)!r}")
    return evaluated("--function", "fixed:retrieve", status=status)


def test_an_id_with_an_underscore_is_the_last_choice_of_name():
    row = {"_id": "007", "title": "x", "text": "y"}
    report = report_on(row, row | {"metadata": {"source": "a.pdf"}})
    assert report["results"][0]["retrievedDocuments"] == ["007", "a.pdf"]


def test_a_document_without_a_name_is_shown_with_all_its_members():
    error = report_on({"text": "y" * 300, "doc_id": "007"}, status=1)["results"][0]["error"]
    assert "got an object with the members ['text', 'doc_id']" in error


def test_a_name_that_would_have_matched_is_pointed_out_once():
    hidden = {"id": "007", "url": "https://a.example/x"}
    report = report_on(hidden)
    [warning] = report["warnings"]
    assert report["summary"]["avgRecall"] == 0
    assert "'https://a.example/x' does not count as found, though its `id`, '007', is" in warning
    assert report_on(hidden, {"id": "1", "name": "007"})["warnings"] == []
