import json
from pathlib import Path

import pytest

from ragsnap.evaluator.cases.load import load_cases
from ragsnap.traffic.errors import InputError
from support.command import ragsnap
from support.pipelines import evaluated, newest, write

HEADER = "query-id\tcorpus-id\tscore\n"


@pytest.fixture(autouse=True)
def beir(here):
    queries = [{"_id": n, "text": f"Frage {n}", "metadata": {}} for n in (1, "2", "3")]
    write("set/queries.jsonl", "\n".join(map(json.dumps, queries)))
    write("set/corpus.jsonl", "expected_documents, and no JSON")
    write("set/qrels/test.tsv", f"{HEADER}1\t1\t2\n1\tMED-10\t1\n1\tspam\t-2\n2\t11\t0\n")
    write("set/qrels/dev.tsv", "3\ta\t1\n3\tA\t1.0\n")


@pytest.mark.parametrize("path", ["set", "set/queries.jsonl", "set/qrels/test.tsv"])
def test_the_queries_of_the_test_split_are_the_cases(path, caplog):
    assert [(case.id, case.expected_documents, case.grades) for case in load_cases(Path(path))] == [
        ("1", ("1", "MED-10"), {"1": 2, "spam": 0}),
        ("2", (), {"11": 0}),
    ]
    for notice in ("left out 1 of 3 queries", "1 negative grade", "relevant in 1 case"):
        assert notice in caplog.text


def test_another_split_is_named_by_its_file():
    (case,) = load_cases(Path("set/qrels/dev.tsv"))
    assert (case.prompt, case.expected_documents) == ("Frage 3", ("a", "A"))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("qrels/test.tsv", f"{HEADER}9\ta\t1", "test.tsv, line 2: the query '9' is not in"),
        ("qrels/test.tsv", f"{HEADER}1\ta\t0.5", "line 2: the score '0.5' is no grade"),
        ("qrels/test.tsv", f"{HEADER}1 a 1", "line 2: .*with tabs"),
        ("qrels/test.tsv", "1\ta\t1\n1\ta\t2", "line 2: 'a' has another grade .* line 1"),
        ("queries.jsonl", '\n{"id": 1}', "queries.jsonl, line 2: expected a query"),
    ],
)
def test_a_mistake_names_its_file_and_line(name, text, message):
    write(f"set/{name}", text)
    with pytest.raises(InputError, match=message):
        load_cases(Path("set"))


@pytest.mark.parametrize(
    ("path", "message"),
    [("set", "Name a split .*dev.tsv"), ("set/corpus.jsonl", "not cases"), (".", "by itself")],
)
def test_a_path_that_is_no_split_says_what_to_name(path, message):
    Path("set/qrels/test.tsv").unlink()
    with pytest.raises(InputError, match=message):
        load_cases(Path(path))


def test_ids_match_exactly_in_a_report_and_in_its_comparison():
    write("near.py", "def f(prompt): return ['11', 'MED-101', 'med-10', 'x/1']")
    write("right.py", "def f(prompt): return ['1']")
    report = evaluated("--function", "near:f", "--match", "contains", "-o", "old", cases="set")
    assert report["configuration"]["match"] == "id"
    assert report["results"][0]["ranks"] == {"1": None, "MED-10": None}
    assert report["summary"]["avgRecall"] == 0
    evaluated("--function", "right:f", "--match", "exact", "-o", "new", cases="set")
    reports = [str(newest("*.json", folder)) for folder in ("old", "new")]
    said = ragsnap("compare", *reports, "--accept", "live", "--json").json
    assert [mover["documents"] for mover in said["movers"]] == ["gained 1"]
