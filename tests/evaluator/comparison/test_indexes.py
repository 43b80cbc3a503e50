"""Answers from two states of LightRAG's index never pass for the effect of a parameter."""

import json
import sys
from itertools import count
from pathlib import Path

import pytest

from support.command import ragsnap, serve
from support.pipelines import evaluated, lightrag_answer, newest, write, write_cases
from support.rig import sql


class Indexed:
    """A LightRAG that retrieves all of a workspace's documents, whatever is asked."""

    def __init__(self):
        self.workspaces = {None: {}, "b": {}}
        self.clock = count()
        self.on_query = lambda: None
        self.ingest("other.md")

    def ingest(self, name, workspace=None):
        self.workspaces[workspace][name] = next(self.clock)

    def __call__(self, seen):
        documents = self.workspaces[seen.headers.get("LIGHTRAG-WORKSPACE")]
        if seen.path == "/query/data":
            self.on_query()
            return lightrag_answer(*documents)
        if seen.path != "/documents/paginated":
            return 404, {}
        fixed = {"status": "processed", "content_length": 1, "content_summary": "x"}
        listed = [
            {"id": name, "file_path": name, "updated_at": str(time), **fixed}
            for name, time in documents.items()
        ]
        return {"documents": listed, "pagination": {"has_next": False}}


@pytest.fixture
def index():
    return Indexed()


@pytest.fixture
def server(standin, index):
    write_cases({f"Frage {n}": ["good.md"] for n in range(8)})
    return standin(index)


def experiment(version, values, *flags, status=0):
    versions = [{"name": "v", "matrix": {"chunk_top_k": values}, **version}]
    write("e.yaml", json.dumps({"cases": "cases.yaml", "snapshot": "s", "versions": versions}))
    return ragsnap("experiment", "e.yaml", "--json", *flags, status=status)


def report(url, chunks, *flags):
    evaluated("--url", url, "--chunk-top-k", chunks, *flags)
    return newest("ragcheck*.json")


def test_a_sweep_is_recorded_again_on_the_present_index_and_the_old_is_kept(server, index):
    version = {"lightrag": server.url}
    experiment(version, [3, 5], "--record")
    assert experiment(version, [3, 5], "--record").json["spending"]["calls"] == 0
    index.ingest("good.md")
    recorded = experiment(version, [4, 3], "--record")
    assert (recorded.json["delta"], recorded.json["spending"]["calls"]) == (0, 16)
    assert "recorded again on the present one" in recorded.err
    assert sql("snapshots/s.ragsnap", "SELECT count(*) FROM exchanges") == [(32,)]

    server.seen.clear()
    assert [each["means"]["recall"] for each in experiment(version, [4, 3]).json["versions"]] == [
        1,
        1,
    ]
    mixed = experiment(version, [5, 4, 3], status=1).json
    assert {each["verdict"] for each in mixed["comparisons"]} == {"confounded"}
    assert mixed["sweep"]["effects"] == [] and not server.seen


def test_a_deleted_document_brings_the_earlier_state_back(server, index):
    version = {"lightrag": server.url}

    def recall(*flags):
        return [
            each["means"]["recall"] for each in experiment(version, [3, 4], *flags).json["versions"]
        ]

    assert recall("--record") == [0, 0]
    index.ingest("good.md")
    assert recall("--record") == [1, 1]
    del index.workspaces[None]["good.md"]
    recorded = recall("--record")
    assert recall() == [0, 0]
    assert recorded == [0, 0]


def test_an_edit_that_shows_only_in_its_time_is_another_state(server, index):
    experiment({"lightrag": server.url}, [3, 4], "--record")
    index.ingest("other.md")
    assert experiment({"lightrag": server.url}, [3, 4], "--record").json["spending"]["calls"] == 16


def test_an_index_that_changes_during_a_recording_is_asked_again(server, index):
    index.on_query = lambda: len(server.queries) == 9 and index.ingest("good.md")
    found = experiment({"lightrag": server.url}, [3, 4], "--record")
    assert [each["means"]["recall"] for each in found.json["versions"]] == [1, 1]
    assert "changed while" in found.err
    index.on_query = lambda: index.ingest("good.md")
    assert (
        "keeps changing" in experiment({"lightrag": server.url}, [5, 6], "--record", status=1).err
    )


def test_each_workspace_has_its_own_fingerprint(server, index):
    http = {
        "url": f"{server.url}/query/data",
        "headers": {"LIGHTRAG-WORKSPACE": "b"},
        "body": {"query": "{prompt}", "chunk_top_k": "{chunk_top_k}"},
        "documents": "$.data.chunks[*].file_path",
    }
    experiment({"http": http}, [3, 5], "--record")
    index.ingest("good.md")
    assert experiment({"http": http}, [3, 5], "--record").json["spending"]["calls"] == 0
    index.ingest("good.md", "b")
    assert experiment({"http": http}, [4, 3], "--record").json["delta"] == 0


@pytest.mark.parametrize("flags", [(), ("--snapshot", "s", "--mode", "record")])
def test_evaluations_around_an_ingest_compare_indexes_and_no_parameters(server, index, flags):
    before = report(server.url, 3, *flags)
    index.ingest("good.md")
    other, same = report(server.url, 4, *flags), report(server.url, 3, *flags)
    found = ragsnap("compare", before, other, "--json", status=1).json
    assert found["verdict"] == "confounded" and "Record both again" in found["reasons"][0]
    assert ragsnap("compare", before, same, "--json").json["verdict"] == "better"
    assert ragsnap("compare", same, other, "--json").json["verdict"] == "inconclusive"
    gate = "eval", "cases.yaml", "--url", server.url, "--baseline", before, "--chunk-top-k"
    assert "In doubt: LightRAG's index" in ragsnap(*gate, 4).out
    assert "In doubt" not in ragsnap(*gate, 3).out


def test_setups_compare_two_indexes_and_indexing_alike_again_is_free(server, index):
    def answer(seen):
        index.workspaces[None] = {}
        state = Path("state")
        index.workspaces[None][state.read_text(encoding="utf-8")] = state.stat().st_mtime_ns
        return index(seen)

    server.answer = answer
    code = "open('state', 'w').write('good.md' if {chunk_top_k} == 4 else 'other.md')"
    version = {"lightrag": server.url, "setup": [sys.executable, "-c", code]}
    assert experiment(version, [3, 4], "--record").json["verdict"] == "better"
    assert experiment(version, [3, 4], "--record").json["spending"]["calls"] == 0


def test_a_version_before_the_first_setup_keeps_its_answers(server, index):
    server.answer = lambda seen: (
        (Path("made").exists() and index.workspaces[None].update({"good.md": 1})) or index(seen)
    )
    versions = [
        {"name": "old", "lightrag": server.url},
        {
            "name": "new",
            "lightrag": server.url,
            "setup": [sys.executable, "-c", "open('made', 'w')"],
        },
    ]
    write("e.yaml", json.dumps({"cases": "cases.yaml", "snapshot": "s", "versions": versions}))
    for _ in range(2):
        assert ragsnap("experiment", "e.yaml", "--record", "--json").json["delta"] == 1


def test_with_no_fingerprint_the_skew_counts(server):
    server.answer = lambda _: lightrag_answer("good.md")
    experiment({"lightrag": server.url}, [3, 5], "--record")
    sql("snapshots/s.ragsnap", "UPDATE exchanges SET recorded_at = recorded_at - 21 * 86400")
    found = experiment({"lightrag": server.url}, [4, 3], "--record", status=1).json
    assert "21.0 days apart" in found["reasons"][0]


@pytest.mark.slow
def test_a_running_proxy_records_again_too(server, index):
    write("ragsnap.yaml", f"upstreams: {{lightrag: '{server.url}'}}")
    with serve("--mode", "record", "--snapshot", "s") as proxy:
        url = f"{proxy.url}/lightrag"
        assert evaluated("--url", url)["summary"]["avgRecall"] == 0
        index.ingest("good.md")
        assert evaluated("--url", url)["summary"]["avgRecall"] == 1
        ragsnap("mode", "replay")
        server.seen.clear()
        assert evaluated("--url", url)["summary"]["avgRecall"] == 1 and not server.seen
