import random

import pytest
import pytrec_eval
from hypothesis import given
from hypothesis import strategies as st

from ragsnap.evaluator.metrics import distinct, judge, matches
from support.data import cranfield


def assert_equal_to_trec_eval(rankings, k):
    names = {"recall": "set_recall", "precision": "set_P", "f1": "set_F", "mrr": "recip_rank"}
    names |= {"ndcg": f"ndcg_cut_{k}", "average_precision": "map", "hit": "success_1000"}
    qrels = {str(n): dict.fromkeys(relevant, 1) for n, (relevant, _) in enumerate(rankings)}
    run = {
        str(n): {d: -float(rank) for rank, d in enumerate(ranked)}
        for n, (_, ranked) in enumerate(rankings)
    }
    theirs = pytrec_eval.RelevanceEvaluator(qrels, set(names.values())).evaluate(run)
    for number, (relevant, ranked) in enumerate(rankings):
        wanted = {ours: theirs[str(number)][name] for ours, name in names.items()}
        assert judge(relevant, ranked, "exact").scores(k) == pytest.approx(wanted, abs=1e-9, rel=0)


@pytest.mark.parametrize("k", [1, 5, 10])
def test_metrics_equal_trec_evals_on_random_rankings(k):
    pick, pool = random.Random(k), list(map(str, range(40)))
    assert_equal_to_trec_eval(
        [[pick.sample(pool, pick.randint(1, most)) for most in (15, 30)] for _ in range(500)], k
    )


def test_metrics_equal_trec_evals_on_cranfield():
    pairs = [
        (q["relevant"], version["ranking"])
        for q in cranfield()
        for version in q["versions"].values()
    ]
    assert_equal_to_trec_eval([[list(map(str, ids)) for ids in pair] for pair in pairs], 10)


names = st.lists(st.text("ab", min_size=1, max_size=3), max_size=6, unique=True)


@given(names.filter(bool), names)
def test_no_score_exceeds_one_however_names_overlap(expected, retrieved):
    assert all(
        0 <= score <= 1 for score in judge(expected, retrieved, "contains").scores(3).values()
    )


@given(names.filter(bool), st.randoms(use_true_random=False))
def test_retrieving_exactly_what_is_expected_is_perfect_however_names_overlap(expected, random):
    assert set(
        judge(expected, random.sample(expected, len(expected)), "contains").scores(10).values()
    ) == {1}


@pytest.mark.parametrize(
    ("expected", "document", "found"),
    [
        ("kündigung", "KU\u0308NDIGUNG_2024.pdf", True),
        ("ОТЧЁТ.pdf", "отче\u0308т.pdf", True),
        ("https://example.org/a", "HTTP://www.Example.org:80/a/?utm_source=x#top", True),
        ("example.org/a?x=1&y=2", "https://example.org/a?y=2&x=1", True),
        (
            "https://пример.рф/отпуск",
            "https://xn--e1afmkfd.xn--p1ai/%D0%BE%D1%82%D0%BF%D1%83%D1%81%D0%BA",
            True,
        ),
        ("example.org", "https://docs.example.org/any", True),
        ("report.pdf", "https://example.org/files/report.pdf", True),
        ("https://example.org/faq", "example.org/faq", True),
        ("example.org", "https://notexample.org/", False),
        ("example.org", "https://other.org/example.org", False),
        ("https://example.org/page1", "https://example.org/page10", False),
        ("https://example.org/w?v=Ab", "https://example.org/w?v=aB", False),
    ],
)
def test_when_a_document_is_the_expected_one(expected, document, found):
    assert matches(expected, document, "contains") is found


def test_two_spellings_of_a_page_are_one_document():
    assert distinct(["https://a.org/x/", "http://www.a.org/x#y", "https://b.org/x", " "]) == [
        "https://a.org/x/",
        "https://b.org/x",
    ]
