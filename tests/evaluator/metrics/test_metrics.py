import itertools
import random

import ir_measures
import pytest
import pytrec_eval
from hypothesis import given
from hypothesis import strategies as st

from ragsnap.evaluator.matching.documents import distinct, matches
from ragsnap.evaluator.metrics.ranking import judge
from ragsnap.evaluator.metrics.table import ranking_scores
from support.data import cranfield


def assert_equal_to_trec_eval(rankings, k):
    names = {"recall": "set_recall", "precision": "set_P", "f1": "set_F", "mrr": "recip_rank"}
    names |= {"ndcg": f"ndcg_cut_{k}", "average_precision": "map", "hit": "success_1000"}
    qrels = {str(n): grades for n, (grades, _) in enumerate(rankings)}
    run = {
        str(n): {d: -float(rank) for rank, d in enumerate(ranked)}
        for n, (_, ranked) in enumerate(rankings)
    }
    theirs = pytrec_eval.RelevanceEvaluator(qrels, set(names.values())).evaluate(run)
    judged = ir_measures.iter_calc([ir_measures.Judged @ k], qrels, run)
    judged = {each.query_id: each.value for each in judged}
    for number, (grades, ranked) in enumerate(rankings):
        wanted = {ours: theirs[str(number)][name] for ours, name in names.items()}
        wanted["judged"] = judged[str(number)]
        relevant = [name for name, grade in grades.items() if grade]
        scores = ranking_scores(judge(relevant, ranked, "exact", grades), k)
        assert scores == pytest.approx(wanted, abs=1e-9, rel=0)


@pytest.mark.parametrize("k", [1, 5, 10])
@pytest.mark.parametrize("scale", [[1], [0, 1, 2, 3, 10]])
def test_metrics_equal_trec_evals_on_random_rankings(k, scale):
    pick, pool = random.Random(k), list(map(str, range(40)))
    rankings = []
    for _ in range(500):
        first, *others = pick.sample(pool, pick.randint(1, 15))
        grades = {first: max(scale)} | {name: pick.choice(scale) for name in others}
        rankings.append((grades, pick.sample(pool, pick.randint(1, 30))))
    assert_equal_to_trec_eval(rankings, k)


def test_the_longest_name_gives_a_document_its_grade():
    spam, good = "https://example.org/spam", "https://example.org/faq"
    scores = ranking_scores(judge(["example.org"], [spam, good], "contains", {spam: 0}), 10)
    assert (scores["mrr"], scores["precision"], scores["judged"]) == (0.5, 0.5, 1)
    assert judge(["a_report.pdf"], ["a_report.pdf"], "contains", {"report.pdf": 0}).ranks == {
        "a_report.pdf": 1
    }
    scores = ranking_scores(judge(["example.org", good], [good], "contains", {good: 3}), 1)
    assert scores["ndcg"] == 1


def test_a_case_with_no_relevant_document_has_no_score_but_judged():
    assert ranking_scores(judge([], ["a", "b"], "exact", {"a": 0}), 10) == {"judged": 0.5}


def test_metrics_equal_trec_evals_on_cranfield():
    pairs = [
        (dict.fromkeys(map(str, q["relevant"]), 1), list(map(str, version["ranking"])))
        for q in cranfield()
        for version in q["versions"].values()
    ]
    assert_equal_to_trec_eval(pairs, 10)


names = st.lists(st.text("ab", min_size=1, max_size=3), max_size=6, unique=True)


@given(names.filter(bool), names)
def test_no_score_exceeds_one_however_names_overlap(expected, retrieved):
    assert all(
        0 <= score <= 1
        for score in ranking_scores(judge(expected, retrieved, "contains"), 3).values()
    )


@given(names.filter(bool), st.randoms(use_true_random=False))
def test_retrieving_exactly_what_is_expected_is_perfect_however_names_overlap(expected, random):
    assert set(
        ranking_scores(
            judge(expected, random.sample(expected, len(expected)), "contains"), 10
        ).values()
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


def test_a_long_russian_name_is_told_from_an_address():
    name = "Положение_о_защите_персональных_данных_работников_и_соискателей"
    assert not matches("https://example.org/a", name, "contains")
    assert not matches(name, "https://example.org/a", "contains")


def test_two_spellings_of_a_page_are_one_document():
    assert distinct(["https://a.org/x/", "http://www.a.org/x#y", "https://b.org/x", " "]) == [
        "https://a.org/x/",
        "https://b.org/x",
    ]


@pytest.mark.parametrize("match", ["contains", "exact"])
@pytest.mark.parametrize(
    ("expected", "document", "found"),
    [
        ("https://example.org/#/faq", "https://example.org/#/pricing", False),
        ("https://example.org/#/faq", "https://blog.example.org/x", False),
        ("https://example.org/#!/faq", "https://example.org/#!/pricing", False),
        ("https://example.org/#!faq", "https://example.org/", False),
        ("https://example.org/#/", "https://example.org/#/pricing", False),
        ("https://example.org/#/", "https://example.org", True),
        ("https://example.org/app#/a?id=1", "https://example.org/app#/a?id=2", False),
        ("https://example.org/#/faq", "http://example.org#!/faq/?utm_source=x#top", True),
        ("example.org#/faq", "https://example.org/#/faq", True),
        ("example.org", "https://example.org/#/faq", True),
        ("https://example.org/a#one", "https://example.org/a#two", True),
        ("bericht.odt", "https://example.org/files/bericht.odt", True),
        ("bericht.odt", "https://example.org/files/Bericht.ODT?download=1", True),
        ("отчёт.djvu", "https://example.org/отчёт.djvu", True),
        ("data.tar.gz", "https://example.org/data.tar.gz", True),
        ("report.zip", "https://example.org/report.zip", True),
        ("notes.md", "https://example.org/notes.md", True),
        ("notes.md", "https://mynotes.md/x", False),
        ("point.md", "https://news.point.md/x", True),
        ("wiki.corp", "https://wiki.corp/x", True),
        ("wiki.corp", "https://notwiki.corp/x", False),
        ("example.shop", "https://other.org/review/example.shop", False),
        ("example.co.za", "https://other.org/review/example.co.za", False),
        ("пример.рф", "https://other.org/пример.рф", False),
        ("https://straße.example/a", "https://strasse.example/a", False),
        ("istanbul.pdf", "İstanbul.pdf", True),
        ("İSTANBUL.pdf", "istanbul.pdf", True),
        ("istanbul.pdf", "I\u0307stanbul.pdf", True),
        ("ışık.tif", "docs/IŞIK.TIF", True),
        ("DİYARBAKIR.pdf", "diyarbakır.pdf", True),
        ("sınır.pdf", "sinir.pdf", False),
    ],
)
def test_routes_file_types_and_turkish_letters(expected, document, found, match):
    assert ranking_scores(judge([expected], [document], match), 1)["recall"] == found


@pytest.mark.parametrize(
    "hosts",
    [
        "prüfer.example pr%C3%BCfer.example PR%C3%9CFER.EXAMPLE xn--prfer-lva.example"
        " PRÜFER.example XN--PRFER-LVA.example pru\u0308fer.example"
        " prüfer。example ｗｗｗ．prüfer.example.",
        "straße.de xn--strae-oqa.de stra%C3%9Fe.de STRAẞE.DE",
        "пример.рф xn--e1afmkfd.рф ПРИМЕР。РФ xn--e1afmkfd.xn--p1ai",
        "उदाहरण.भारत xn--p1b6ci4b4b3a.xn--h2brj9c",
    ],
)
def test_every_spelling_of_an_international_host_is_one_host(hosts):
    assert len(distinct(f"https://{host}/a" for host in hosts.split())) == 1
    for one, other in itertools.permutations(hosts.split(), 2):
        for expected in (f"https://{one}/a", f"{one}/a", one):
            assert matches(expected, f"https://{other}/a", "contains"), (expected, other)


def test_routes_of_one_application_are_different_documents():
    pages = ["https://a.org/", "https://a.org/#/faq", "https://a.org/#/pricing"]
    assert distinct([*pages, "https://a.org/#/", "https://a.org/#top"]) == pages


def test_an_id_matches_only_the_same_string():
    retrieved = ["11", "MED-101", "AC/DC", "Red_Meat", "Red_meat", "1"]
    judgement = judge(["1", "MED-10", "DC", "Red_meat", "RED_MEAT"], retrieved, "id", {"11": 0})
    assert judgement.ranks == {"1": 6, "MED-10": None, "DC": None, "Red_meat": 5, "RED_MEAT": None}
    assert judgement.unjudged(10) == [1, 2, 3]
