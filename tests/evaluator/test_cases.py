from pathlib import Path

import pytest

from ragsnap.evaluator.cases import cases_hash, load_cases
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
