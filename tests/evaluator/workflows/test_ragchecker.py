import json

import pytest

from support.command import ragsnap
from support.pipelines import evaluated, newest, write

pytestmark = pytest.mark.usefixtures("cases")


def test_modes_runs_and_label_come_from_variables_and_flags_win(lightrag):
    write(
        ".env",
        """
        RAGCHECKER_QUERY_MODES=local,global,hybrid,naive,mix   # five
        RAGCHECKER_RUNS_PER_TESTCASE=3
        RAGCHECKER_RUN_LABEL=base
        RAGCHECKER_RUN_GROUP=
        """,
    )
    reports = evaluated("--url", lightrag.url)
    modes = ["local", "global", "hybrid", "naive", "mix"]
    assert [report["label"] for report in reports] == [f"base {mode}" for mode in modes]
    assert len(lightrag.queries) == 2 * 5 * 3 and reports[0]["warnings"] == []
    flags = "--query-mode", "mix", "--repeats", 1, "--label", "mine"
    assert evaluated("--url", lightrag.url, *flags)["label"] == "mine"
    assert len(lightrag.queries) == 32


def test_the_plural_wins_unless_only_the_singular_is_in_the_environment(lightrag, monkeypatch):
    write(".env", "RAGCHECKER_QUERY_MODE=local\nRAGCHECKER_QUERY_MODES=mix")
    report = evaluated("--url", lightrag.url)
    assert report["configuration"]["queryMode"] == "mix"
    assert report["warnings"][0].endswith(": RAGCHECKER_QUERY_MODE.")
    monkeypatch.setenv("RAGCHECKER_QUERY_MODE", "naive")
    report = evaluated("--url", lightrag.url)
    assert report["configuration"]["queryMode"] == "naive"
    assert report["warnings"][0].endswith(": RAGCHECKER_QUERY_MODES.")


def test_an_unused_variable_is_named_once_and_without_its_value(lightrag):
    write(".env", "RAGCHECKER_RUN_GROUP=private\nRAGCHECKER_TOP_K=3\nRAGCHECKER_MINE=k-0123456789")
    write("t.yaml", f"lightrag: {{url: '{lightrag.url}', api_key_env: RAGCHECKER_MINE}}")
    said = ragsnap("eval", "cases.yaml", "--target", "t.yaml").err
    saved = newest("*.json").read_text(encoding="utf-8")
    assert json.loads(saved)["warnings"] == [
        "Set, but not used by ragsnap: RAGCHECKER_RUN_GROUP.",
        "Set, but not used, since t.yaml describes the target: RAGCHECKER_TOP_K.",
    ]
    assert said.count("RAGCHECKER_RUN_GROUP") == 1 and "private" not in said


@pytest.mark.parametrize(
    ("name", "value"),
    [("RUNS_PER_TESTCASE", "0"), ("RUNS_PER_TESTCASE", "x"), ("QUERY_MODES", "x"), ("TOP_K", "x")],
)
def test_a_wrong_variable_is_named_before_anything_is_asked(lightrag, name, value):
    write(".env", f"RAGCHECKER_{name}={value}")
    said = ragsnap("eval", "cases.yaml", "--url", lightrag.url, status=2).err
    assert f"RAGCHECKER_{name}: expected" in said and not lightrag.seen


def test_top_k_can_be_left_to_the_server(lightrag, monkeypatch):
    flags = "--top-k", "server", "--snapshot", "s", "--mode", "record"
    assert evaluated("--url", lightrag.url, *flags)["configuration"]["topK"] == "server"
    ragsnap("reproduce", newest("*.json"))
    write("t.yaml", f"lightrag: {{url: '{lightrag.url}', top_k: server, chunk_top_k: server}}")
    evaluated("--target", "t.yaml")
    monkeypatch.setenv("RAGCHECKER_TOP_K", "server")
    evaluated("--url", lightrag.url)
    assert [set(seen.json) for seen in lightrag.queries] == [{"query", "mode"}] * 6


def test_a_matrix_can_leave_top_k_to_the_server(lightrag):
    version = {"name": "v", "lightrag": lightrag.url, "matrix": {"top_k": [5, "server"]}}
    write("e.yaml", json.dumps({"cases": "cases.yaml", "snapshot": "s", "versions": [version]}))
    ragsnap("experiment", "e.yaml", "--record")
    assert {seen.json.get("top_k", "unsent") for seen in lightrag.queries} == {5, "unsent"}
