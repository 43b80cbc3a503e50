import csv
from pathlib import Path

import pytest
from openpyxl import Workbook

from ragsnap.evaluator.judgements.grades import read_grades
from ragsnap.evaluator.judgements.labels import labelled_cases
from ragsnap.evaluator.metrics.ranking import judge
from ragsnap.evaluator.metrics.table import ranking_scores
from ragsnap.traffic.errors import InputError
from support.grades import set_grade
from support.pipelines import write, write_cases

HEADER = "case,prompt,document,grade\n"


@pytest.fixture(autouse=True)
def cases(here):
    write_cases({"Größe?": ["right.pdf"], "Размер?": ["right.pdf"]})


def graded(text=None, name="j.csv", encoding="utf-8"):
    if text is not None:
        Path(name).write_bytes(text.encode(encoding))
    return labelled_cases(Path("cases.yaml"), "contains", Path(name))


@pytest.mark.parametrize(
    ("text", "name", "encoding"),
    [
        ("Grade;Document;Prompt;Case\r\n0;b;;c0\r\n;c;;c0\r\n2,0;a b;Größe?;c0", "j.csv", "cp1252"),
        (f"{HEADER}c0,,a b,2\nc1,Размер?,x,\nc0,,b,0\nc0,,b,0.0", "j.csv", "cp1251"),
        ("case\tdocument\tgrade\nc0\ta b\t2E+00\nc0\tb\t0\n", "j.txt", "utf-16"),
        ("c0 0 a%20b 2\nc0 Q0 b -1\n", "j.qrels", "utf-8"),
        ("query-id\tcorpus-id\tscore\nc0\ta%20b\t2\nc0\tb\t0\n", "test.tsv", "utf-8"),
    ],
)
def test_grades_are_the_same_however_they_were_saved(text, name, encoding):
    plain = graded(f"{HEADER}c0,Größe?,a b,2\nc0,Größe?,b,0\n", "plain.csv")
    assert plain.cases[0].grades == {"exact:a b": 2, "exact:b": 0}
    found = graded(text, name, encoding)
    assert (found.cases, found.used.hash) == (plain.cases, plain.used.hash)


def test_a_workbook_holds_grades_as_numbers():
    book = Workbook()
    for row in (["Runde 1"], ["case", "document", "grade"], ["c0", 17, 2.0], ["c0", "'007", 0]):
        book.active.append(row)
    book.save("j.xlsx")
    assert graded(name="j.xlsx").cases[0].grades == {"exact:17": 2, "exact:007": 0}


@pytest.mark.parametrize("grade", [0, 1])
@pytest.mark.parametrize(
    ("name", "other"),
    [
        ("1.pdf", "11.pdf"),
        ("a.pdf", "A.pdf"),
        ("a.pdf", "old/a.pdf"),
        ("https://example.org/", "https://example.org/faq"),
        ("https://example.org/", "https://shop.example.org/"),
        ("https://example.org/faq", "https://example.org/faq/2"),
    ],
)
def test_a_grade_is_for_the_very_document(name, other, grade):
    case = graded(f"{HEADER}c0,,{name},{grade}").cases[0]
    assert judge(case.expected_documents, [other, name], "contains", case.grades).unjudged(9) == [0]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("c0,,a,1\nc0,,a,2", "line 3: 'a' has the grade 2 for 'c0', but 1 in j.csv, line 2"),
        ("c0,,docs/right.pdf,0", "the case file gives it 1 through the name 'right.pdf'"),
        ("c0,Farbe?,a,1", "line 2: this grade is for the question 'Farbe?'"),
        ("c0,,a,ja", "line 2: 'ja' is not a grade"),
        ('c0,,a,"1,5"', "'1,5' is not a grade"),
        ("c0,,a,2,0", "more cells than the header"),
        ("c0,,,1", "has no document"),
        ("c0,,?????.pdf,1", "lost its letters"),
        ("c9,,a,1", "none of its cases (c9)"),
        ("c0,,a,", "holds no grade"),
    ],
)
def test_a_doubtful_grade_is_refused(rows, message):
    with pytest.raises(InputError) as caught:
        graded(HEADER + rows)
    assert message in str(caught.value)


def test_what_is_left_out_is_named_and_what_the_case_has_counts_once(caplog):
    found = graded(f"{HEADER}c0,,right.pdf,1\nc9,,a,1\nc1,,a,\n")
    assert found.cases[0].expected_documents == ("right.pdf",)
    assert "line 3: left out 1 grade for cases that the case file lacks: c9" in caplog.text
    assert "line 4: no grade (1 row in all)" in caplog.text


def test_names_that_a_spreadsheet_would_change_are_guarded_and_come_back():
    risky = ["=1+1", "-a", "+7", "@x", "007", "1e5", "1.10", "1-2", "MAR1", "TRUE", "'=a", "1" * 16]
    plain = ["17", "1.pdf", "'s-Hertogenbosch", 'Отчёт; "2".pdf', "https://a.example/?b=1"]
    for name in risky + plain:
        set_grade(Path("j.csv"), name, name, 1)
    with Path("j.csv").open(encoding="utf-8-sig", newline="") as file:
        written = [row["document"] for row in csv.DictReader(file)]
    assert written == [f"'{name}" for name in risky] + plain
    read = [(each.case, each.document) for each in read_grades(Path("j.csv"))]
    assert read == [(name, name) for name in risky + plain]


def test_setting_a_grade_keeps_all_other_rows():
    path = Path(write("j.csv", "case;document;grade;note\nc0;a;1;да\nc0;b\nc1;a;0\n"))
    set_grade(path, "c0", "b", 3)
    set_grade(path, "c1", "a", None)
    assert [each.grade for each in read_grades(path)] == [1, 3, None]
    assert '"c0";"a";"1";"да"' in path.read_text(encoding="utf-8")


SAME_AS = "case,document,grade,Same as\n"


def scores_of(case, *ranking, match="contains"):
    return ranking_scores(judge(case.expected_documents, ranking, match, case.grades), 10)


@pytest.mark.parametrize("match", ["contains", "exact", "id"])
def test_a_page_under_another_name_counts_once(match):
    write("cases.yaml", "- {id: c0, prompt: Frage, expected_documents: {alt: 2, b: 1}}")
    rows = "c0,neu,2,alt\nc0,новый,2,alt\nc0,alt,2,alt\nc0,x,3,\nc0,y,3,x\n"
    plain, moved = (
        labelled_cases(Path("cases.yaml"), match, Path(write("j.csv", SAME_AS + text))).cases[0]
        for text in ("c0,x,3,\n", rows)
    )
    before = scores_of(plain, "b", "alt", "x", match=match)
    for ranking in (["b", "alt", "x"], ["b", "neu", "y"], ["b", "новый", "x", "neu", "alt"]):
        assert scores_of(moved, *ranking, match=match) == before
    assert not judge(moved.expected_documents, ["alt", "neu"], match).ambiguous()
    assert scores_of(moved, "neuer", match=match)["judged"] == 0


def test_another_name_for_a_site_leaves_the_grades_of_its_pages_alone():
    grades = "{a.example: 1, a.example/gut: 2, a.example/alt: 0}"
    write("cases.yaml", f"- {{id: c0, prompt: Frage, expected_documents: {grades}}}")
    plain = graded(f"{SAME_AS}c0,x,0,").cases[0]
    moved = graded(f"{SAME_AS}c0,https://b.example/start,1,a.example").cases[0]
    ranking = "https://a.example/alt", "https://a.example/gut"
    assert scores_of(moved, *ranking) == scores_of(plain, *ranking)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("c0,a,1,wrong.pdf", "line 2: `same_as` names 'wrong.pdf', which the case 'c0' does not"),
        ("c0,a,1,b\nc0,b,1,a", "that has no `same_as` itself"),
        ("c0,a,0,right.pdf", "is the same as 'right.pdf', which has 1. Give it 1"),
        ("c0,a,1,right.pdf\nc0,a,1,", "line 3: 'a' has another `same_as` in j.csv, line 2"),
        ("c0,a,1,\nc0,right.pdf,1,a", "'right.pdf' is a page of its own in the case file"),
    ],
)
def test_a_doubtful_other_name_is_refused(rows, message):
    with pytest.raises(InputError) as caught:
        graded(SAME_AS + rows)
    assert message in str(caught.value)


def test_another_name_counts_once_it_is_graded_and_is_in_the_hash():
    path = Path(write("j.csv", f"{SAME_AS}c0,a,,right.pdf\nc0,b,0,\n"))
    assert scores_of(graded().cases[0], "a")["judged"] == 0
    set_grade(path, "c0", "a", 1)
    found = graded()
    assert scores_of(found.cases[0], "a")["recall"] == 1
    assert found.used.hash != graded(f"{SAME_AS}c0,a,1,\nc0,b,0,\n").used.hash
