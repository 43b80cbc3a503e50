from hashlib import sha256
from itertools import permutations

import pytest

from ragsnap.evaluator.reports.steps import ReportStep
from ragsnap.evaluator.trace.alignment import AnsweredStep, align, first_divergence


def key(text):
    return sha256(text.encode()).hexdigest()


def calls(*steps):
    """Each step is written `UPSTREAM WORDS=ANSWER`. An outcome may stand for the answer."""
    made = []
    for number, written in enumerate(steps, 1):
        asked, _, answer = written.partition("=")
        upstream, _, words = asked.partition(" ")
        outcome = answer if answer in ("miss", "live") else "hit"
        request = f"POST {upstream}/ {words}"
        step = ReportStep(upstream=upstream, key=key(asked), outcome=outcome, request=request)
        made.append(AnsweredStep(number, step, (answer,) if outcome == "hit" else None))
    return made


def aligned(a, b, **options):
    rows = align(calls(*a), calls(*b), **options)
    return [(row.a and row.a.number, row.b and row.b.number, row.kind) for row in rows]


def test_the_order_of_requests_is_no_difference():
    steps = ["llm plan", "web a", "web b", "web a", "llm end"]
    for order in permutations(steps):
        assert first_divergence(align(calls(*steps), calls(*order))) is None


@pytest.mark.parametrize(
    ("a", "b", "kind"),
    [
        ("web q=1", "web q=1", "same"),
        ("web q=1", "web q=2", "answered"),
        ("web q=1", "web r=1", "asked"),
        ("web q=1", "web r=miss", "asked"),
        ("web q=1", "web q=miss", "failed"),
        ("web q=1", "web q=live", "unknown"),
        ("web q=live", "web q=live", "unknown"),
    ],
)
def test_a_pair_of_steps_has_its_kind(a, b, kind):
    assert aligned([a], [b]) == [(1, 1, kind)]


def test_answers_that_say_the_same_do_not_part():
    rows = align(calls("web q=1"), calls("web q=2"), alike=lambda a, b: True)
    assert (rows[0].kind, first_divergence(rows)) == ("alike", None)


def test_changed_requests_are_paired_by_likeness_in_any_order():
    a = ["web rote Äpfel", "web same", "web grüne Birnen", "web blaue Pflaumen"]
    b = ["web same", "web blaue Pflaumen 2", "web grüne Birnen 2", "web rote Äpfel 2"]
    assert [row[:2] for row in aligned(a, b)] == [(1, 4), (2, 1), (3, 3), (4, 2)]


def test_an_added_step_stands_alone_in_its_place():
    a, b = ["web q", "llm end"], ["llm rewrite", "web q", "llm end 2"]
    assert aligned(a, b) == [(None, 1, "asked"), (1, 2, "same"), (2, 3, "asked")]
    assert aligned(b, a) == [(1, None, "asked"), (2, 1, "same"), (3, 2, "asked")]


def test_cause_stays_before_effect():
    a = ["web q=1", "page x"]
    assert aligned(a, ["web q=2", "page y"]) == [(1, 1, "answered"), (2, 2, "asked")]
    assert aligned(a, ["page y", "web q=2"])[0] == (None, 1, "asked")


def test_a_batch_is_known_by_its_items():
    def batch(own, *items):
        step = ReportStep(upstream="web", key=key(own), outcome="hit", items=list(map(key, items)))
        return [AnsweredStep(1, step, ("1", "2"))]

    assert first_divergence(align(batch("ab", "a", "b"), batch("ba", "b", "a"))) is None
    assert first_divergence(align(batch("ab", "a", "b"), batch("ac", "a", "c"))) == 0


def test_every_step_of_a_long_case_is_in_one_row():
    a = [f"web {n}" for n in range(600)]
    b = [f"web {n}" for n in range(1400, 300, -2)]
    rows = aligned(a, b)
    assert [row[0] for row in rows if row[0]] == list(range(1, 601))
    assert sorted(row[1] for row in rows if row[1]) == list(range(1, 551))
