import json

import pytest

from ragsnap.evaluator.present.outcomes import brief_of, sentence_of
from ragsnap.evaluator.reports.model import Result, TextMatch
from ragsnap.evaluator.reports.steps import ReportStep
from ragsnap.evaluator.trace.outcomes import outcomes_of
from ragsnap.evaluator.trace.steps import TraceStep
from ragsnap.traffic.content.chat.turns import Message
from ragsnap.traffic.content.exchange import Conversation, Pages, Search, ToolUse
from ragsnap.traffic.content.search import WebPage

STEP = ReportStep(upstream="any", key="0" * 64, outcome="hit")
WANTED, OTHER = "https://example.org/мир", "https://example.org/other"
SEARCH = Search("мир", [WebPage(OTHER), WebPage("https://example.org/%D0%BC%D0%B8%D1%80")])


def outcome_of(*contents, **result):
    steps = [
        TraceStep(number, STEP, content=content, new_turns=getattr(content, "asked", []))
        for number, content in enumerate(contents, 1)
    ]
    if "expected_text" not in result:
        result.setdefault("expected_documents", [WANTED])
    [outcome] = outcomes_of(Result(id="a", **result), steps, "contains")
    return outcome


def prompt(text):
    return Conversation("m", [Message("tool result", text)], [])


def test_a_returned_document_is_followed_from_the_search_to_the_result():
    outcome = outcome_of(SEARCH, Pages([WebPage(WANTED, text="Мир")]), retrieved_documents=[WANTED])
    assert (outcome.rank, outcome.lost_at) == (1, None)
    assert sentence_of(outcome) == (
        "Returned at rank 1; it was at rank 2 of the search at step 1, then read at step 2."
    )


def test_a_result_that_was_passed_over_is_lost_after_its_search():
    outcome = outcome_of(SEARCH, Pages([WebPage(OTHER, text="…")]))
    assert sentence_of(outcome) == (
        "Lost after step 1: it was at rank 2 of the search at step 1, but never read."
    )


def test_a_dead_page_is_lost_where_it_was_read():
    outcome = outcome_of(SEARCH, Pages([WebPage(WANTED)]))
    assert (outcome.lost_at, [each.where for each in outcome.occurrences]) == (
        2,
        ["result", "dead"],
    )
    assert sentence_of(outcome) == (
        "Dead page: it was at rank 2 of the search at step 1, then dead when it was read at step 2."
    )
    retried = outcome_of(SEARCH, Pages([WebPage(WANTED)]), Pages([WebPage(WANTED, text="Мир")]))
    assert brief_of(retried) == "lost after step 3"


@pytest.mark.parametrize(
    ("read", "brief"),
    [
        ([WebPage(OTHER, text="…")], "not in what was read"),
        ([WebPage(OTHER, text="…"), WebPage(WANTED)], "not in what was read"),
        ([WebPage(OTHER, text="…"), WebPage(WANTED, text="…")], "never found"),
        ([], "never found"),
    ],
)
def test_the_query_is_not_blamed_for_a_passage_that_an_unread_page_may_have(read, brief):
    outcome = outcome_of(
        SEARCH, Pages(read), expected_text=[["мир и труд"]], text_matches=[TextMatch()]
    )
    assert brief_of(outcome) == brief and sentence_of(outcome).lower().startswith(brief)


@pytest.mark.parametrize(
    "text", [json.dumps([{"url": WANTED}]), f"See [this]({WANTED}).", f"url={WANTED}, title=x"]
)
def test_a_document_is_seen_in_any_text_that_names_it(text):
    outcome = outcome_of(ToolUse("search", "{}", text), prompt(text))
    assert [each.where for each in outcome.occurrences] == ["tool", "prompt"]


def test_a_longer_url_or_a_mere_word_is_not_the_document():
    assert sentence_of(outcome_of(prompt(f"{WANTED}-2"))) == "Never found: no step has it."
    assert not outcome_of(prompt("Wie viel Urlaub?"), expected_documents=["urlaub"]).occurrences
    assert outcome_of(prompt("Quelle: urlaub.pdf."), expected_documents=["urlaub"]).occurrences


def test_a_passage_is_found_through_the_escapes_of_a_tool_result():
    outcome = outcome_of(
        Pages([WebPage(OTHER, text="Мир и\nтруд.")]),
        prompt(json.dumps({"text": "Мир и\nтруд."})),
        expected_text=[["мир и труд"]],
        text_matches=[TextMatch()],
    )
    assert (outcome.lost_at, [each.where for each in outcome.occurrences]) == (
        2,
        ["page", "prompt"],
    )


def test_no_loss_is_placed_where_steps_cannot_be_read_or_the_case_errored():
    unread = outcome_of(SEARCH, None)
    assert unread.lost_at is None and "1 step cannot be read" in sentence_of(unread)
    errored = outcome_of(SEARCH, error="a miss")
    assert errored.lost_at is None and sentence_of(errored).endswith("but the case errored.")
    assert "no steps" in sentence_of(outcome_of())
