import csv
import json
from pathlib import Path

import pytest
from openpyxl import Workbook

from ragsnap.evaluator.cases.load import cases_hash, load_cases
from ragsnap.evaluator.reports.model import Result
from ragsnap.traffic.errors import InputError
from support.pipelines import write


def from_yaml(lines, **options):
    """Load a case whose third line starts with these."""
    text = "id: a\nprompt: p\n" + lines
    return load_cases(Path(write("c.yaml", text)), **options)[0]


def from_csv(headings, cells):
    return load_cases(Path(write("c.csv", f"id,prompt,{headings}\na,p,{cells}\n")))[0]


def test_grades_are_whole_numbers_however_they_are_written():
    case = from_yaml("expected_documents: {a: 2.0, b: '1', c: 0, 007: '3,0'}")
    assert case.expected_documents == ("a", "b", "007")
    assert case.grades == {"a": 2, "c": 0, "007": 3}
    assert Result(**case.model_dump()).case() == case


@pytest.mark.parametrize("grade", ["-1", "high", "true", "", "1.5", "1.000", "[2]", "2024"])
def test_a_bad_grade_is_named_at_its_line(grade):
    with pytest.raises(InputError, match=r"line 5: expected_documents: 'b' has .*whole number"):
        from_yaml(f"expected_documents:\n  a: 1\n  b: {grade}")


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("expected_documents:\n  A.pdf: 1\n  a.pdf: 2", "line 5: .* are one name"),
        ("expected_documents:\n  ü: 1\n  u\u0308: 1", "line 5: .* are one name"),
        ("expected_documents:\n  http://a.de/x/: 1\n  https://a.de/x: 0", "line 5: .* one name"),
        ("expected_documents: {a: 0}", "line 3: expected_documents: every grade is 0"),
        ("expected_documents: {}", "line 3: expected_documents: this is empty"),
        ("expected_documents:\n- a\n- b: 2", "line 5: .*write a mapping"),
        ("expected_documents: a\ngrades: {a: 2}", "line 4: unknown key 'grades'. Write grades in"),
        ("expected_texts: a", "line 3: .*mean 'expected_text'"),
        ("expected_nothing: true", "line 3: .*mean 'expect_nothing'"),
        ("expected_text:\n- a\n- - b\n  - '…'", "line 6: expected_text: '…' has no word"),
        ("expected_text:\n- a\n- []", "line 5: expected_text: this is empty"),
        ("expected_text:", "line 3: expected_text: this is empty"),
        ("expected_text:\n- Frist: 3 Tage", "line 4: .*Put quotes"),
        ("expected_text: [um 3,5 Prozent]", "line 3: the comma cuts `um 3,5 Prozent`"),
        ("expected_answer: [[a, b], c]", "line 3: expected_answer: .*one flat list"),
        ("expect_nothing: vielleicht", "line 3: expect_nothing: 'vielleicht' is neither"),
        ("expect_nothing: false", "line 1: expected_documents: this is empty"),
        ("expected_documents: a\nexpect_nothing: ja", "line 4: .*`expected_documents`"),
        ("expected_text: a\nexpect_nothing: ja", "line 4: .*`expected_text`"),
        ("expected_text: a\ntags: {lang: de}", "line 4: tags: expected a list"),
    ],
)
def test_a_mistake_in_an_expectation_names_its_line(lines, message):
    with pytest.raises(InputError, match=message):
        from_yaml(lines)


@pytest.mark.parametrize(
    ("written", "passages"),
    [
        ("a.pdf, b.pdf; c", (("a.pdf, b.pdf; c",),)),
        ("1.10", (("1.10",),)),
        ("[007, [ёж, Еж, hedgehog], '3,5']", (("007",), ("ёж", "hedgehog"), ("3,5",))),
        ("[Sechs  Monate, sechs monate, [a, b], [b, a]]", (("Sechs  Monate",), ("a", "b"))),
    ],
)
def test_passages_stay_as_typed_and_count_once(written, passages):
    assert from_yaml(f"expected_text: {written}").expected_text == passages


@pytest.mark.parametrize("word", ["true", "Yes", "ja", "WAHR", "Да", "ИСТИНА", "1", "x"])
def test_expecting_nothing_goes_with_zero_grades_and_an_answer(word):
    case = from_yaml(f"expect_nothing: {word}\nexpected_documents: {{a: 0}}\nexpected_answer: no")
    assert (case.expect_nothing, case.grades, case.expected_answer) == (True, {"a": 0}, ("no",))


def test_the_same_cases_are_equal_in_every_format():
    cases = [
        {
            "id": "1",
            "prompt": "Wie lang?",
            "expected_documents": {"a; b.pdf": 2, "c.pdf": 1, "d.pdf": 0},
            "expected_text": ["sechs Monate, höchstens", ["3,5", "три; с половиной"]],
            "expected_answer": ["6", "sechs"],
            "tags": ["de", "hr"],
        },
        {"id": "2", "prompt": "Wer?", "expected_text": "a, b; c | d\ne", "tags": "de; hr, de"},
        {"id": "3", "prompt": "Wo?", "expect_nothing": True},
    ]

    def cell(value):
        return value if isinstance(value, str) else json.dumps(value)

    rows = [[*cases[0], "expect_nothing"]]
    rows += [[cell(case.get(column, "")) for column in rows[0]] for case in cases]
    for name, delimiter in [("c.csv", ";"), ("c.tsv", "\t")]:
        with Path(name).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter=delimiter).writerows(rows)
    book = Workbook()
    for row in rows:
        book.active.append(row)
    book.save("c.xlsx")
    write("c.jsonl", "\n".join(map(json.dumps, cases)))
    write("c.json", json.dumps(cases))
    wanted = load_cases(Path(write("c.yaml", json.dumps(cases))))
    assert wanted[1].expected_text == (("a, b; c | d\ne",),)
    assert wanted[1].tags == ("de", "hr")
    for suffix in ("csv", "tsv", "xlsx", "jsonl", "json"):
        assert load_cases(Path(f"c.{suffix}")) == wanted


def test_grades_of_one_hash_like_a_list_and_others_do_not():
    written = ["[a, b]", "{b: 1, a: 1.0}", "{a: 2, b: 1}"]
    hashes = [cases_hash([from_yaml(f"expected_documents: {each}")]) for each in written]
    assert hashes[0] == hashes[1] != hashes[2]


def test_repeated_columns_add_up():
    case = from_csv(
        "expected_text,Expected Text 2,expected_documents,expected_documents,tags,tags",
        """[1] Smith,"(1, 2)",a.pdf,{'b.pdf': 3},x,"[y, z]\"""",
    )
    assert case.expected_text == (("[1] Smith",), ("(1, 2)",))
    assert (case.expected_documents, case.grades) == (("a.pdf", "b.pdf"), {"b.pdf": 3})
    assert case.tags == ("x", "y", "z")


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ("eins, zwei", "may go on in the next cell"),
        ("3,5,", "may go on in the next cell"),
        ("eins,zwei,drei", "more cells than the header"),
        ('"[3,5]",', "looks like a list"),
        ("[„eins“ „zwei“],", "looks like a list"),
        ("['eins' 'zwei],", "looks like a list"),
    ],
)
def test_a_passage_in_a_table_is_not_cut_in_silence(cells, message):
    with pytest.raises(InputError, match=f"line 2: .*{message}"):
        from_csv("expected_text,tags", cells)


def test_a_name_that_ends_like_a_grade_stays_a_name(caplog):
    case = from_csv("expected_documents", "a.pdf=2; https://a.de/?v=2")
    assert (case.expected_documents, case.grades) == (("a.pdf=2", "https://a.de/?v=2"), {})
    assert "To give grades" in caplog.text


def test_a_column_of_the_users_own_stays_unused(caplog):
    assert from_csv("expected_documents,tag,answer", "a.pdf,x,y").tags == ()
    assert "only: 'tag', 'answer'. Did you mean 'tags'?" in caplog.text


def test_a_folder_finds_json_lines_that_expect_only_text():
    write("all/a.jsonl", '{"id": 1, "prompt": "p", "expected_text": "x"}')
    write("all/log.jsonl", '{"question": "p", "expected_answer": "x"}')
    assert [case.id for case in load_cases(Path("all"))] == ["1"]


def test_an_answer_that_pandas_may_have_reformatted_stays_as_typed_with_a_warning(caplog):
    assert from_csv("expected_answer", "28.0").expected_answer == ("28.0",)
    assert 'or ["28.0"] if this is the text' in caplog.text


def test_braces_without_quotes_hold_grades_only_as_python_prints_numbers(caplog):
    assert from_csv("expected_documents", '"{1001: 2, 7: 0}"').grades == {"1001": 2, "7": 0}
    assert from_csv("expected_documents", "{a.pdf: 2}").expected_documents == ("{a.pdf: 2}",)
    assert "To give grades" in caplog.text


def test_wordings_that_are_spelt_differently_all_count_for_the_hash(tmp_path):
    wordings = ("замок", "за\u0301мок", "-5", "−5")
    path = tmp_path / "c.yaml"
    listed = ", ".join([*wordings, "ЗАМОК"])
    path.write_text(f"- {{id: a, prompt: b, expected_answer: [{listed}]}}", encoding="utf-8")
    assert load_cases(path)[0].expected_answer == wordings


@pytest.mark.parametrize(
    ("first", "other"), [("Büro", "büro"), ("Отчёт", "отчет"), ("home office", "Home-Office")]
)
def test_tags_that_look_like_one_are_named_once(tmp_path, caplog, first, other):
    path = tmp_path / "c.csv"
    rows = [f"{n},?,a.pdf,{tag}" for n, tag in enumerate([first, other, other, "Buro"])]
    path.write_text("\n".join(["id,prompt,expected_documents,tags", *rows]), encoding="utf-8")
    assert [case.tags for case in load_cases(path)[:2]] == [(first,), (other,)]
    [warning] = caplog.messages
    assert f"line 3: the tags '{other}' and '{first}' are scored apart" in warning


def test_a_markdown_fence_is_named(tmp_path):
    path = tmp_path / "c.yaml"
    path.write_text("```yaml\n- {id: a, prompt: b, expected_answer: c}\n```\n", encoding="utf-8")
    with pytest.raises(InputError, match=r"line 1: .* Markdown fence"):
        load_cases(path)
