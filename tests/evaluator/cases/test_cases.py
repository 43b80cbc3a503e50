import csv
import json
from pathlib import Path

import pytest

from ragsnap.evaluator.cases.load import cases_hash, load_cases, load_queries
from ragsnap.traffic.errors import InputError
from support.command import ROOT, ragsnap
from support.pipelines import write

YAML = """\
- id: 007
  prompt: Größe, bitte; "genau"?
  expected_documents: 2024
- id: no
  prompt: Übersicht
  expected_documents: [a.pdf, "pricing, 2025.csv"]
"""
WANTED = [
    ("007", 'Größe, bitte; "genau"?', ("2024",)),
    ("no", "Übersicht", ("a.pdf", "pricing, 2025.csv")),
]
COMMAS = """\
id,prompt,expected_documents
007,"Größe, bitte; ""genau""?",2024
no,Übersicht,"a.pdf;pricing, 2025.csv"
"""
SEMICOLONS = """\
sep=;
Fälle;;
ID;Prompt;Expected Documents;
007;"Größe, bitte; ""genau""?";2024;
;;;
no ; Übersicht;"a.pdf
pricing, 2025.csv";
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    ("name", "text"), [("c.yaml", YAML), ("c.csv", COMMAS), ("c.CSV", SEMICOLONS)], ids=range(3)
)
def test_cases_read_the_same_however_they_were_saved(name, text, encoding):
    Path(name).write_text(text, encoding=encoding, newline="\r\n")
    assert [
        (case.id, case.prompt, case.expected_documents) for case in load_cases(Path(name))
    ] == WANTED


def test_a_folder_is_read_whole_but_for_hidden_files():
    write("all/b.yaml", YAML)
    write("all/a/x.csv", 'id,prompt,expected_documents\n1,p,"a.pdf, b.pdf"\n')
    write("all/._b.yaml", "\0")
    cases = load_cases(Path("all"))
    assert [case.id for case in cases] == ["1", "007", "no"]
    assert cases[0].expected_documents == ("a.pdf", "b.pdf")
    assert cases_hash(cases) == cases_hash(cases[::-1]) != cases_hash(cases[1:])


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        (
            "c.yaml",
            YAML.replace("id: no", "id: '007'"),
            "line 4: the id '007' is already used in c.yaml, line 1",
        ),
        (
            "c.yaml",
            YAML.replace("expected_documents: 2", "expected_docs: 2"),
            "line 3: .*mean 'expected_documents'",
        ),
        ("c.yaml", YAML.replace(" 2024", " []"), "line 3: expected_documents: this is empty"),
        ("c.yaml", YAML.replace(" 2024", ""), "line 3: expected_documents: this is empty"),
        ("c.yaml", YAML.replace("a.pdf", "' '"), "line 6: expected_documents: this is empty"),
        ("c.yaml", YAML.replace("- id: no", "  id: no"), "line 4: 'id' is given twice"),
        ("c.yaml", YAML.replace("Übersicht", "Frage: was?"), "line 5: .*put quotes"),
        ("c.yaml", YAML + "  history: [{rolle: user, content: x}]\n", "line 7: .*mean 'role'"),
        ("c.csv", COMMAS.replace("prompt", "promt"), "line 1: .*mean 'prompt'"),
        ("c.csv", COMMAS.replace(",2024", ","), "line 2: expected_documents: this is empty"),
        ("c.csv", COMMAS + "3,a, b,c.pdf\n", "line 4: this row has more cells"),
        ("c.csv", COMMAS + '3,"open,c.pdf\n4,p,d.pdf\n', "line 4: .*Check the quotes"),
    ],
    ids=range(12),
)
def test_a_mistake_names_the_file_and_line(name, text, message):
    with pytest.raises(InputError, match=f"{name}, {message}"):
        load_cases(Path(write(name, text)))


def test_the_example_cases_expect_files_of_their_corpus():
    cases = load_cases(ROOT / "testcases")
    assert len(cases) == 12
    assert all(
        (ROOT / "testcases/corpus" / name).exists()
        for case in cases
        for name in case.expected_documents
    )


def repeating(first, times):
    rest = [f"- {{id: {first}{n}, prompt: *p, expected_documents: a}}\n" for n in range(times)]
    return f"- {{id: {first}, prompt: &p {'я' * 50_000}, expected_documents: a}}\n{''.join(rest)}"


def test_aliases_may_repeat_only_so_many_bytes_in_a_file_or_a_folder():
    Path("all").mkdir()
    for name in "ab":
        assert len(load_cases(Path(write(f"all/{name}.yaml", repeating(name, 60))))) == 61
    for path in (write("long.yaml", repeating("a", 120)), "all"):
        with pytest.raises(InputError, match="line 1: aliases repeat more than 10 MB"):
            load_cases(Path(path))


def test_no_error_or_warning_about_a_case_file_steers_the_terminal():
    title = "\x1b]0;title\x07"
    write("cases.csv", f"id,prompt,expected_documents,{title}\n{title},a,b\n{title},c,d\n")
    said = ragsnap("eval", "cases.csv", status=2).err
    assert said.count("\\x1b]0;title\\x07") == 2 and "\x1b" not in said


def one_case(suffix, **cells):
    """Write a file whose second line is a case with these cells, and load it."""
    case = {"id": "1", "prompt": "p", "expected_documents": "a.pdf"} | cells
    path = Path(f"c.{suffix}")
    with path.open("w", encoding="utf-8", newline="") as file:
        if suffix == "csv":
            csv.writer(file).writerows([case, case.values()])
        else:
            file.write("\n" + json.dumps(case, ensure_ascii=False))
    return load_cases(path)[0]


every_format = pytest.mark.parametrize("suffix", ["csv", "yaml", "json", "jsonl"])
URL = "https://example.org/a"


@every_format
@pytest.mark.parametrize(
    ("cell", "names"),
    [
        ("['a.pdf', 'b.pdf']", ["a.pdf", "b.pdf"]),
        ("('a.pdf',)", ["a.pdf"]),
        ("{'b.pdf', 'a.pdf'}", ["b.pdf", "a.pdf"]),
        ("['a.pdf' 'b.pdf'\n 'c']", ["a.pdf", "b.pdf", "c"]),
        ("array(['a', 'b'], dtype='<U1')", ["a", "b"]),
        ("[np.str_('a'), np.int64(7), nan]", ["a", "7"]),
        ("[007 1.10]", ["007", "1.10"]),
        ("""["it's; a.pdf", 'x\\xa0y']""", ["it's; a.pdf", "x y"]),
        ('["\\ud83d\\ude00\\/a", "12.0"]', ["😀/a", "12.0"]),
        ("[a.pdf, b.pdf]", ["a.pdf", "b.pdf"]),
        ("'a.pdf', 'b.pdf'", ["a.pdf", "b.pdf"]),
        ("- a.pdf\n- b.pdf", ["a.pdf", "b.pdf"]),
        ("a.pdf, b.example,", ["a.pdf", "b.example"]),
        ("氧.md；蒸汽机.md，水.md、火.md", ["氧.md", "蒸汽机.md", "水.md", "火.md"]),
        (f"{URL};v=1;{URL}|{URL},b", [f"{URL};v=1", URL, f"{URL},b"]),
        (f"{URL};b.pdf", [URL, "b.pdf"]),
        (f"{URL};v=1, b.pdf", [f"{URL};v=1", "b.pdf"]),
        (f"{URL} {URL}b", [URL, f"{URL}b"]),
    ],
)
def test_several_names_in_one_string_are_told_apart(suffix, cell, names):
    assert list(one_case(suffix, expected_documents=cell).expected_documents) == names


@every_format
@pytest.mark.parametrize(
    "name",
    [
        f"{URL};v=1",
        f"{URL}|b",
        f"{URL}?ids=1,2|3;4",
        f"{URL}/0,1518,00.html",
        f"{URL};file=b.pdf",
        "枪炮、病菌与钢铁.pdf",
        "[Draft] plan (2).pdf",
        "(2024)",
        "Smith, John",
        "1.10",
    ],
)
def test_one_name_stays_whole(suffix, name):
    assert one_case(suffix, expected_documents=name).expected_documents == (name,)


@every_format
@pytest.mark.parametrize(
    ("column", "cell", "mend"),
    [
        ("expected_documents", "nan", "Name a document"),
        ("expected_documents", "['a.pdf' ... 'z.pdf']", "Write it as"),
        ("expected_documents", "['a.pdf', 'b.pdf", "Write it as"),
        ("history", "[{'role': 'user', 'content': 'x'", "Write it as"),
    ],
)
def test_an_unreadable_string_stops_with_its_line_value_and_mend(suffix, column, cell, mend):
    with pytest.raises(InputError) as caught:
        one_case(suffix, **{column: cell})
    assert f"line 2: {column}: `{cell}`" in str(caught.value)
    assert mend in str(caught.value)


@every_format
@pytest.mark.parametrize(
    ("cell", "contents"),
    [
        ("[]", []),
        ("nan", []),
        (None, []),
        ("[urgent] Wie?", ["[urgent] Wie?"]),
        ("['a' 'b']", ["a", "b"]),
        ("[{'role': 'user', 'content': 'a'}, {'role': 'user', 'content': \"b's\"}]", ["a", "b's"]),
        ("[{'role': 'user', 'content': 'a'}\n {'role': 'user', 'content': 'b'}]", ["a", "b"]),
    ],
)
def test_a_history_in_one_string_is_read_as_its_turns(suffix, cell, contents):
    assert one_case(suffix, history=cell).turns == [
        {"role": "user", "content": content} for content in contents
    ]


@every_format
@pytest.mark.parametrize(
    ("cell", "mend"),
    [
        (f"{URL},b.html", f'["{URL},b.html"] or ["{URL}", "b.html"]'),
        ("氧；蒸汽机", '["氧", "蒸汽机"]'),
        ("a.pdf b.pdf", '["a.pdf", "b.pdf"]'),
        ("a.pdf, pricing, 2025.csv", "as a list"),
        ("12,13", '["12", "13"]'),
        ("12.0", '["12.0"]'),
    ],
)
def test_an_ambiguous_name_is_read_as_written_with_a_warning(suffix, cell, mend, caplog):
    assert one_case(suffix, expected_documents=cell).expected_documents == (cell,)
    assert f"line 2: expected_documents: `{cell}`" in caplog.text and mend in caplog.text


def test_a_word_after_a_url_and_a_semicolon_is_ambiguous_only_in_a_table(caplog):
    assert one_case("yaml", expected_documents=f"{URL};b").expected_documents == (f"{URL};b",)
    assert not caplog.text
    assert one_case("csv", expected_documents=f"{URL};b").expected_documents == (URL, "b")
    assert "could be one name or several" in caplog.text


def test_a_table_from_pandas_is_read_without_its_index_and_gaps():
    table = (
        ",id,prompt,expected_documents,expected_documents.1,notes\n"
        "0,a,p,a.pdf,b.pdf,nan\n1,nan,nan,nan,nan,nan\n2,b,q,c.pdf,nan,\n"
    )
    cases = load_cases(Path(write("c.csv", table)))
    assert [(case.id, case.expected_documents, case.notes) for case in cases] == [
        ("a", ("a.pdf", "b.pdf"), None),
        ("b", ("c.pdf",), None),
    ]


FIRST = '{"id": 007, "prompt": "\\ud83d\\ude00 1.0?", "expected_documents": [12], "history": NaN}'
SECOND = '{"id": 1.10, "prompt": "a\u2028b", "expected_documents": "a.pdf"}'


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("c.json", f"[\n\t{FIRST},\n\t{SECOND}\n]"),
        ("c.json", f"{FIRST}\n{SECOND}\n"),
        ("c.jsonl", f"{FIRST}\n\n{SECOND}\n"),
        ("c.NDJSON", f"{FIRST}\n{SECOND}"),
        ("c.jsonl", f"[{FIRST},\n{SECOND}]"),
    ],
    ids=range(5),
)
def test_json_keeps_emoji_and_numbers_as_written(name, text):
    path = Path(write(name, text))
    assert [(case.id, case.expected_documents, case.turns) for case in load_cases(path)] == [
        ("007", ("12",), []),
        ("1.10", ("a.pdf",), []),
    ]
    assert load_queries(path) == ["😀 1.0?", "a\u2028b"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("c.json", f"[{FIRST}\n{SECOND}]", "line 2: this is not valid JSON .*commas"),
        ("c.json", '[{"id": 1,\n"prompt": "p",\n"id": 2}]', "line 3: 'id' is given twice"),
        ("c.json", f'{{"cases": [{FIRST},\n{{"id": 1,\n"promt": 2}}]}}', "line 3: .*'prompt'"),
        ("c.json", "[" * 100_000, "line 1: this is nested deeper"),
        ("c.jsonl", f"{FIRST}\n\n{SECOND[:-1]}\n{FIRST}", "line 3: this is not valid JSON"),
        ("c.jsonl", f"{FIRST}\n{FIRST}", "line 2: the id '007' is already used"),
        ("c.jsonl", FIRST.replace("\\ude00", ""), "line 1: .*half of a character"),
        ("c.csv", COMMAS.replace("Übersicht", "nan"), "line 3: prompt: `nan`"),
    ],
    ids=range(8),
)
def test_a_mistake_in_exported_data_names_its_line(name, text, message):
    with pytest.raises(InputError, match=f"{name}, {message}"):
        load_cases(Path(write(name, text)))


@pytest.mark.parametrize("text", [YAML, "[{'id': 1, prompt: p, expected_documents: [a,],},] # x"])
def test_json_that_is_valid_only_as_yaml_loads_with_a_warning(text, caplog):
    assert load_cases(Path(write("c.json", text))) == load_cases(Path(write("c.yaml", text)))
    assert "c.json, line 1: this is not valid JSON" in caplog.text


def test_a_folder_names_the_files_that_it_leaves_out():
    write("all/a.jsonl", f"{FIRST}\n{FIRST}")
    for name in ["more.xlsx", "corpus.jsonl", ".hidden", *(f"corpus/{n}.md" for n in range(6))]:
        write(f"all/{name}", '{"text": "x"}')
    said = ragsnap("eval", "all", status=2).err
    assert "left out corpus/*.md (6 files), corpus.jsonl, more.xlsx." in said
    assert "a.jsonl, line 2" in said


def test_bare_queries_keep_their_ids_when_lines_are_added_or_moved(caplog):
    def ids(text):
        cases = load_cases(Path(write("q.txt", text)), unlabelled=True)
        assert not any(case.is_labelled for case in cases)
        return {case.prompt: case.id for case in cases}

    before = ids("# Fragen\nWer: ich?\n\nЧто это?\n")
    after = ids("id: 5\nЧто это? \nWer: ich?\nWer: ich?\n")
    assert list(before) == ["Wer: ich?", "Что это?"]
    assert before.items() < after.items()
    assert "line 4 repeats line 3" in caplog.text


def test_yaml_cases_in_a_text_file_are_not_taken_for_queries():
    assert load_cases(Path(write("c.txt", YAML)), unlabelled=True) == load_cases(Path("c.txt"))


@pytest.mark.parametrize(
    ("name", "text"), [("c.yaml", "- {id: a, prompt: p}"), ("c.csv", "id,prompt\na,p")]
)
def test_a_case_without_expectations_loads_only_on_request(name, text):
    assert [case.id for case in load_cases(Path(write(name, text)), unlabelled=True)] == ["a"]
    with pytest.raises(InputError, match="expected_documents: this is empty"):
        load_cases(Path(name))
