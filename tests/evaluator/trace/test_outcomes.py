import json

import pytest

from ragsnap.evaluator.reports.model import Result, TextMatch
from ragsnap.evaluator.reports.steps import ReportStep
from ragsnap.evaluator.trace.outcomes import fates
from ragsnap.evaluator.trace.steps import TraceStep
from ragsnap.traffic.content.chat import Message
from ragsnap.traffic.content.exchange import Conversation, Pages, Search, ToolUse
from ragsnap.traffic.content.search import Page

STEP = ReportStep(upstream="any", key="0" * 64, outcome="hit")
WANTED, OTHER = "https://example.org/мир", "https://example.org/other"
SEARCH = Search("мир", [Page(OTHER), Page("https://example.org/%D0%BC%D0%B8%D1%80")])


def fate_of(*contents, **result):
    scenes = [
        TraceStep(number, STEP, content=content, new_turns=getattr(content, "asked", []))
        for number, content in enumerate(contents, 1)
    ]
    if "expected_text" not in result:
        result.setdefault("expected_documents", [WANTED])
    [fate] = fates(Result(id="a", **result), scenes, "contains")
    return fate


def prompt(text):
    return Conversation("m", [Message("tool result", text)], [])


def test_a_returned_document_is_followed_from_the_search_to_the_result():
    fate = fate_of(SEARCH, Pages([Page(WANTED, text="Мир")]), retrieved_documents=[WANTED])
    assert (fate.rank, fate.lost_at) == (1, None)
    assert fate.sentence == (
        "Returned at rank 1; it was at rank 2 of the search at step 1, then read at step 2."
    )


def test_a_result_that_was_passed_over_is_lost_after_its_search():
    fate = fate_of(SEARCH, Pages([Page(OTHER, text="…")]))
    assert fate.sentence == (
        "Lost after step 1: it was at rank 2 of the search at step 1, but never read."
    )


def test_a_dead_page_is_lost_where_it_was_read():
    fate = fate_of(SEARCH, Pages([Page(WANTED)]))
    assert (fate.lost_at, [each.where for each in fate.sightings]) == (2, ["result", "dead"])
    assert fate.sentence == (
        "Dead page: it was at rank 2 of the search at step 1, then dead when it was read at step 2."
    )
    retried = fate_of(SEARCH, Pages([Page(WANTED)]), Pages([Page(WANTED, text="Мир")]))
    assert retried.brief == "lost after step 3"


@pytest.mark.parametrize(
    ("read", "brief"),
    [
        ([Page(OTHER, text="…")], "not in what was read"),
        ([Page(OTHER, text="…"), Page(WANTED)], "not in what was read"),
        ([Page(OTHER, text="…"), Page(WANTED, text="…")], "never found"),
        ([], "never found"),
    ],
)
def test_the_query_is_not_blamed_for_a_passage_that_an_unread_page_may_have(read, brief):
    fate = fate_of(SEARCH, Pages(read), expected_text=[["мир и труд"]], text_matches=[TextMatch()])
    assert fate.brief == brief and fate.sentence.lower().startswith(brief)


@pytest.mark.parametrize(
    "text", [json.dumps([{"url": WANTED}]), f"See [this]({WANTED}).", f"url={WANTED}, title=x"]
)
def test_a_document_is_seen_in_any_text_that_names_it(text):
    fate = fate_of(ToolUse("search", "{}", text), prompt(text))
    assert [each.where for each in fate.sightings] == ["tool", "prompt"]


def test_a_longer_url_or_a_mere_word_is_not_the_document():
    assert fate_of(prompt(f"{WANTED}-2")).sentence == "Never found: no step has it."
    assert not fate_of(prompt("Wie viel Urlaub?"), expected_documents=["urlaub"]).sightings
    assert fate_of(prompt("Quelle: urlaub.pdf."), expected_documents=["urlaub"]).sightings


def test_a_passage_is_found_through_the_escapes_of_a_tool_result():
    fate = fate_of(
        Pages([Page(OTHER, text="Мир и\nтруд.")]),
        prompt(json.dumps({"text": "Мир и\nтруд."})),
        expected_text=[["мир и труд"]],
        text_matches=[TextMatch()],
    )
    assert (fate.lost_at, [each.where for each in fate.sightings]) == (2, ["page", "prompt"])


def test_no_loss_is_placed_where_steps_cannot_be_read_or_the_case_errored():
    unread = fate_of(SEARCH, None)
    assert unread.lost_at is None and "1 step cannot be read" in unread.sentence
    errored = fate_of(SEARCH, error="a miss")
    assert errored.lost_at is None and errored.sentence.endswith("but the case errored.")
    assert "no steps" in fate_of().sentence
