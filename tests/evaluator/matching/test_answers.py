import gzip
import json
import zlib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ragsnap.evaluator.matching.answers import Answer
from support.command import ragsnap
from support.data import public
from support.pipelines import evaluated, newest, write


def marked(expected, text):
    span = Answer(text).find([expected])
    return span and text[span.start : span.end]


@pytest.mark.parametrize(
    ("expected", "text"),
    [
        ("1987.", "Answer: ‹1987›"),
        ("the Aldermoor Bridge", "‹Aldermoor Bridge›"),
        ("der Betriebsrat", "Mit dem ‹Betriebsrat›."),
        ("1990-1994", "‹1990–1994›"),
        ("1990-1994", "von ‹1990 bis 1994›"),
        ("Peter's", "‹Peter’s›"),
        ("«Война и мир»", 'Роман "‹Война и мир›".'),
        ("Dwight D Eisenhower", "‹Dwight D. Eisenhower›"),
        ("Москва", "В ‹Москве›."),
        ("USA", "the ‹U.S.A›."),
        ("e-mail", "by ‹email›"),
        ("5 km", "‹5km›"),
        ("0.5", "about ‹.5›"),
        ("105", "‹one hundred and five›"),
        ("нет", "‹Нет› это не так"),
        ("Müller", "Herr ‹Mueller›"),
        ("Biruté", "‹Birute›"),
        ("30 Tage", "Nach ‹dreißig Tagen› [1]."),
        ("6 месяцев", "‹шесть месяцев›"),
        ("1 Jahr", "Es ist ‹ein Jahr›."),
        ("ein Jahr", "Es ist ‹1 Jahr›."),
        ("21", "‹twenty-one›"),
        ("21", "‹einundzwanzig›"),
        ("3407", "‹3,407› pages"),
        ("1.500,50 €", "‹1500.50 Euro›"),
        ("28.0", "‹28›"),
        ("$5 million", "‹5,000,000 dollars›"),
        ("5 %", "‹fünf Prozent›"),
        ("24 August 2023", "On ‹August 24th, 2023›."),
        ("3. Mai 2023", "Am ‹03.05.2023›."),
        ("3 мая 2023", "‹2023-05-03›"),
        ("140 years old.", "Answer: ‹140 years old›"),
        ("The capital is Bern", "‹Bern›."),
        ("Bern (since 1848)", "‹Bern›"),
        ("Ada and Bo", "‹Bo, Ada›"),
        ("Vitamin A", "‹Vitamin A› is it."),
        ("C++", "In ‹C++›."),
        ("B", "‹B›, since it is a mammal."),
        ("B", "A whale is a mammal, so I pick (‹B›)."),
        ("A", "‹A› is right."),
        ("A", "The answer is ‹A› because of that."),
        ("B", "Not A, but ‹B›."),
        ("b)", "‹b›"),
        ("Б", "В тексте сказано: ‹Б›."),
        ("yes", "‹Yes›, there is no doubt."),
        ("Yes.", "No doubt: ‹yes›."),
        ("no", "The answer is ‹no›."),
        ("nein", "‹Nein›, das ist ja klar."),
        ("да", "‹Да›, сомнений нет."),
        ("Berg", "<think>Lindholm? No.</think>The mayor is ‹Berg›."),
        ("Berg", "Berg? Ja.</think>Es ist ‹Berg›."),
        ("yes", "<think>No.</think>‹Yes›"),
        ("....-", "It is `‹....-›`."),
        ("....-", "‹· · · · −›"),
        ("€", "5 ‹€›"),
    ],
)
def test_a_right_answer_is_found_where_it_stands(expected, text):
    start, end = text.index("‹"), text.index("›") - 1
    assert Answer(text.replace("‹", "").replace("›", "")).find([expected]) == (start, end)


@pytest.mark.parametrize(
    ("expected", "text"),
    [
        ("A", "B, since it is a mammal."),
        ("A", "A whale is a mammal, so B."),
        ("A", "B. A is wrong."),
        ("В", "В тексте сказано: Б."),
        ("C", "C++"),
        ("no", "Yes, there is no doubt."),
        ("no", "There is no information on that."),
        ("no", "No information was found."),
        ("ja", "Nein, das ist ja klar."),
        ("нет", "Да, сомнений нет."),
        ("Lindholm", "<think>Lindholm? No.</think>The mayor is Berg."),
        ("Lindholm", "Lindholm? No.</think>The mayor is Berg."),
        ("Lindholm", "<think>It may be Lindholm"),
        ("Lindholm", "<THINKING>x</THINKING>Berg<think>Lindholm</think>"),
        ("Lindholm", "[THINK]Lindholm?[/THINK]Berg"),
        ("Lindholm", "Lindholm left in 2019.\n\n**Antwort:** Berg"),
        *[("5", text) for text in ("15", "3.5", "3,5", "-5", "5,000", "5 million", "twenty-five")],
        *[("35", text) for text in ("3.5", "3-5", "3, 5")],
        ("5", "about .5"),
        ("100", "one hundred and five"),
        ("1", "No one knows."),
        ("1.5", "1,500"),
        ("3.1", "3.10"),
        ("2", "two hundred"),
        ("1", "It is one of three [1]."),
        ("2", "1. Ada\n2. Bo\n3. Cy"),
        ("5 %", "5 €"),
        ("ein Jahr", "zwei Jahre"),
        ("ein Jahr", "ein halbes Jahr"),
        ("30 Tage", "30 Wochen"),
        ("30 Tage", "Tage"),
        ("30 Tage", "30"),
        ("24 August 2023", "2023"),
        ("24 August 2023", "24"),
        ("Ada and Bo", "Ada"),
        ("Vitamin A", "Vitamin C"),
        ("C++", "C#"),
        ("Berg", "Berger"),
        ("Иван", "Иванов"),
        ("schon", "schön"),
        ("the", "nothing"),
        *[("....-", text) for text in ("...-", ".....-", "....--", "-....", "Well...", "")],
        ("?", "Who knows?"),
    ],
)
def test_a_wrong_answer_is_not_found(expected, text):
    assert marked(expected, text) is None


@given(st.integers(-(10**9), 10**9), st.integers(-(10**9), 10**9), st.sampled_from([*",. '", ""]))
def test_a_number_matches_itself_alone(expected, given, separator):
    for number in (expected, given, expected * 10, -expected):
        text = f"Es sind {number:_} Stück.".replace("_", separator)
        assert bool(marked(str(expected), text)) == (number == expected)


@given(st.text(), st.text())
def test_reasoning_changes_nothing_but_the_place(expected, text):
    assert marked(expected, f"<think>{expected}</think>{text}") == marked(expected, text)


@pytest.mark.slow
def test_the_figures_on_graded_answers_are_those_in_the_docs():
    with gzip.open(public("graded-answers.jsonl.gz"), "rt", encoding="utf-8") as file:
        rows = [json.loads(line) for line in file]
    halves = [], []
    for row in rows:
        passed = bool(marked(row["gold"], row["answer"].replace("**", "")))
        halves[zlib.crc32(row["question"].encode()) % 2].append((row["correct"], passed))
    docs = (Path(__file__).parents[3] / "docs/reference/scoring.md").read_text(encoding="utf-8")
    for part in (*halves, halves[0] + halves[1]):
        right, wrong = ([passed for is_right, passed in part if is_right == x] for x in (1, 0))
        assert sum(right) / len(right) >= 0.73 and sum(wrong) / len(wrong) <= 0.022
        for each in (right, wrong):
            assert f"{sum(each) / len(each):.1%} ({sum(each)} of {len(each):,})" in docs


@pytest.fixture
def flags(here):
    case = {"expected_documents": ["a"], "expected_text": "„30 Tage“", "expected_answer": "Berg."}
    write("cases.yaml", json.dumps([{"id": "c", "prompt": "p", **case}]))
    documents = [{"name": "a", "text": "Die Kündi-\ngung: 30 Tage."}]
    write("out.json", json.dumps({"documents": documents, "answer": "Berg?</think>Herr Berg"}))
    return "--command", "cat out.json"


def test_a_report_marks_the_match_and_says_what_the_figure_is(flags):
    out = ragsnap("eval", "cases.yaml", *flags)
    pages = [newest(each).read_text(encoding="utf-8") for each in ("*.md", "*.html")]
    assert all("match of wording" in each for each in (out.out + out.err, *pages))
    assert "<mark>30 Tage</mark>" in pages[1] and "Herr <mark>Berg</mark>" in pages[1]


def test_reports_under_other_rules_are_not_taken_as_alike(flags):
    report = evaluated(*flags)
    write("new.json", json.dumps(report))
    del report["configuration"]["textRules"]
    write("old.json", json.dumps(report))
    for metric, status in (("answer_correct", 1), ("text_recall", 1), ("recall", 0)):
        gate = "eval", "cases.yaml", *flags, "--max-drop", f"{metric}=0", "--baseline"
        ragsnap(*gate, "new.json")
        out = ragsnap(*gate, "old.json", status=status)
        assert ("different rules" in out.out + out.err) == bool(status)


def test_a_gate_blames_no_lost_answer_on_other_rules(flags):
    report = evaluated(*flags)
    del report["configuration"]["textRules"]
    write("old.json", json.dumps(report))
    write("out.json", json.dumps({"documents": [{"name": "a", "text": "x"}], "answer": "x"}))
    out = ragsnap("eval", "cases.yaml", *flags, "--baseline", "old.json", status=1)
    assert "different rules" in out.out + out.err and "c lost" not in out.out + out.err


@pytest.mark.parametrize("wording", ["wegen seiner Lage", "Spiele", "Times Square", "голосов"])
def test_a_wording_is_found_after_a_number_too(wording):
    assert Answer(f"Im Jahr 2013 {wording}.").find([wording])
