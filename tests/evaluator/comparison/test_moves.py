import random

import pytest

from ragsnap.evaluator.comparison.changed_cases import changed_cases
from ragsnap.evaluator.comparison.gates import Gates
from ragsnap.evaluator.reports.model import Excerpt, Repeat, Report, Result, TextMatch

FOUND = Excerpt(before="", match="30 Tage", after="")


def result(*found):
    """Each repeat finds the document, the passage and the answer, or none of them."""
    repeats = [
        Repeat(
            retrieved_documents=["a.pdf" if each else "x.pdf"],
            text_matches=[TextMatch(rank=1, excerpt=FOUND) if each else TextMatch()],
            answer="30 Tage" if each else "Nie",
            answer_match=FOUND if each else None,
        )
        for each in found
    ]
    means = dict.fromkeys(("recall", "text_recall", "answer_correct"), sum(found) / len(found))
    return Result(
        **(dict(repeats[0]) | {"built_in": means}),
        id="q",
        expected_documents=["a.pdf"],
        expected_text=[["30 Tage"]],
        expected_answer=["30 Tage"],
        repeats=repeats if len(found) > 1 else [],
    )


@pytest.mark.parametrize(
    ("metric", "line"),
    [
        ("recall", "gained a.pdf"),
        ("text_recall", 'gained "30 Tage"'),
        ("answer_correct", 'the answer gained "30 Tage"'),
    ],
)
def test_a_line_tells_of_all_repeats(metric, line):
    (case,) = changed_cases([(result(1, 0, 0), result(0, 1, 1))], metric, "exact")
    assert case.documents == f"{line} (in 1 of 3 → 2 of 3 repeats)"
    (case,) = changed_cases([(result(0), result(1, 1, 1))], metric, "exact")
    assert case.documents == line


def test_a_line_and_a_gates_note_go_the_way_of_the_score():
    draw = random.Random(1)
    for _ in range(100):
        old, new = (result(*draw.choices((0, 1), k=draw.randint(1, 4))) for _ in range(2))
        for metric in old.scores:
            for case in changed_cases([(old, new)], metric, "exact"):
                rose = case.after > case.before
                assert ("gained" in case.documents, "lost" in case.documents) == (rose, not rose)
        notes = Gates(baseline=Report(results=[old])).check(Report(results=[new])).notes
        lost = " ".join(note for note in notes if note.startswith("q lost"))
        for what in ("a.pdf", "the passage", "its answer"):
            assert (what in lost) == (new.recall < old.recall)
