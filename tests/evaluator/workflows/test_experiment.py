import json
import shutil
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support.batches import Batching
from support.command import ragsnap
from support.data import cranfield
from support.pipelines import ASK, SEARCHING, lightrag_answer, write, write_cases
from support.standin import CHOICES
from support.web import configured

RIGHT, WRONG = "https://right.example/", "https://wrong.example/"
MATRIX = [{"name": "v", "function": "pipeline:retrieve", "matrix": {"suffix": ["", "!"]}}]


@pytest.fixture
def service(standin):
    """A query finds the right page if it ends in `!`."""
    write_cases({f"Frage {n}": [RIGHT] for n in range(8)})
    write("pipeline.py", SEARCHING + "\n    def loud(prompt): return retrieve(prompt, '!')\n")
    return configured(
        standin, lambda seen: {"results": [{"url": RIGHT if "!" in seen.json["query"] else WRONG}]}
    )


def experiment(versions, *flags, status=0, **settings):
    write(
        "e.yaml",
        json.dumps(
            {
                "cases": "cases.yaml",
                "snapshot": "s",
                "versions": versions,
                "concurrency": 1,
                **settings,
            }
        ),
    )
    return ragsnap("experiment", "e.yaml", "--json", *flags, status=status)


def test_an_experiment_records_in_turns_resumes_and_then_only_replays(service):
    assert "`--record` records it" in experiment(MATRIX, status=2).err
    assert (
        "resume with the same command"
        in experiment(MATRIX, "--record", "--max-calls", 5, status=1).err
    )
    recorded = experiment(MATRIX, "--record").json
    assert [seen.json["query"] for seen in service.seen] == [
        f"Frage {n}{mark}" for n in range(8) for mark in ("", "!")
    ]
    assert (recorded["verdict"], recorded["spending"]["calls"], recorded["spending"]["saved"]) == (
        "better",
        11,
        5,
    )
    assert ragsnap("snapshot", "show", recorded["snapshot"], "--json").json["sealed"]
    replayed = experiment(MATRIX).json
    assert (replayed["comparisons"], replayed["snapshotId"]) == (
        recorded["comparisons"],
        recorded["snapshotId"],
    )
    assert len(service.seen) == 16


def test_a_spent_quota_stops_an_experiment(service):
    service.answer = lambda _: (402, {"error": "no funds"})
    assert "no funds" in experiment(MATRIX, "--record", status=1).err
    assert len(service.seen) == 1


def test_each_state_that_a_setup_makes_is_recorded_apart(standin):
    write_cases({f"Frage {n}": ["512.pdf"] for n in range(8)})
    lightrag = standin(lambda _: lightrag_answer(Path("index").read_text(encoding="utf-8")))
    setup = [sys.executable, "-c", "open('index', 'w').write('{chunk}.pdf')"]
    versions = [
        {"name": "чанки", "lightrag": lightrag.url, "matrix": {"chunk": [256, 512]}, "setup": setup}
    ]
    assert experiment(versions, "--record").json["delta"] == 1
    Path("index").unlink()
    assert experiment(versions).json["delta"] == 1 and not Path("index").exists()


@pytest.mark.slow
def test_live_holds_the_models_answers_fixed(service, standin):
    llm = standin(lambda _: {"text": f"{len(llm.seen)}", **CHOICES})
    write(
        "ragsnap.yaml",
        f"upstreams: {{search: {{url: '{service.url}', preset: srezai}}, openai: '{llm.url}'}}",
    )
    write(
        "rewriting.py",
        """
        import os, httpx, pipeline
        client = httpx.Client(verify=False)
        def retrieve(prompt, suffix):
            model = os.environ["RAGSNAP_OPENAI_URL"]
            text = client.post(model + "/chat/completions", json=prompt).json()["text"]
            return pipeline.retrieve(text, suffix)
        """,
    )
    versions = [MATRIX[0] | {"function": "rewriting:retrieve"}]
    experiment(versions, "--record")
    service.answer = lambda _: {"results": [{"url": RIGHT}]}
    (found,) = experiment(versions, "--live").json["attributions"]
    assert [found[effect]["delta"] for effect in ("pipeline", "drift", "interaction", "naive")] == [
        1,
        1,
        -1,
        1,
    ]
    assert (len(llm.seen), len(service.seen)) == (8, 32)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("versions:\n  - {name: a, function: 'p:f'}", "line 3: an experiment needs two versions"),
        (
            "versions:\n  - {name: a, funktion: 'p:f'}",
            "line 4: unknown key 'funktion'. Did you mean 'function'",
        ),
        ("versions:\n  - {name: a}", "line 4: versions: give exactly one of"),
        ("versions:\n  - {name: a, lightrag: {}, matrix: {topk: [1]}}", "Did you mean 'top_k'"),
        ("versions: []\nmetric: recal", "Did you mean 'recall'"),
    ],
)
def test_a_mistake_in_an_experiment_names_its_line(text, message):
    assert (
        message
        in ragsnap("experiment", write("e.yaml", f"cases: c\nsnapshot: s\n{text}"), status=2).err
    )


@pytest.mark.slow
def test_on_cranfield_a_poor_rewrite_is_worse_and_new_documents_are_drift(standin):
    queries, indexed = cranfield(), [lambda number: True]
    rankings = {
        version["query"]: version["ranking"]
        for query in queries
        for version in query["versions"].values()
    }

    def search(seen):
        found = [number for number in rankings[seen.json["query"]] if indexed[0](number)]
        return {"results": [{"url": f"https://cranfield.example/{number}"} for number in found[:5]]}

    def versions(*names):
        return [
            {"name": f"{n} {name}", "function": "rewrite:retrieve", "params": {"how": name}}
            for n, name in enumerate(names)
        ]

    configured(standin, search)
    originals = {query["versions"]["original"]["query"]: query for query in queries}
    write_cases(
        {
            text: [f"https://cranfield.example/{n}" for n in query["relevant"]]
            for text, query in originals.items()
        }
    )
    write("queries.json", json.dumps(originals))
    write("pipeline.py", SEARCHING)
    write(
        "rewrite.py",
        """
        import json, pipeline
        queries = json.load(open("queries.json"))
        def retrieve(prompt, how):
            return pipeline.retrieve(queries[prompt]["versions"][how]["query"])
        """,
    )
    found = experiment(versions("original", "first3", "keywords"), "--record", status=1).json
    assert [comparison["verdict"] for comparison in found["comparisons"]] == [
        "worse",
        "inconclusive",
    ]

    indexed[0] = lambda number: number % 3
    experiment(versions("original", "original"), "--record", snapshot="then")
    indexed[0] = lambda number: True
    (found,) = experiment(versions("original", "original"), "--live", snapshot="then").json[
        "attributions"
    ]
    assert (
        found["pipeline"]["delta"] == 0 < found["drift"]["low"] and found["naive"] == found["drift"]
    )
    # Most of what these searches find has no judgement, so the labels could explain the drift.
    assert "unjudged pages" in found["claim"] and "smaller than the drift" not in found["claim"]


def test_a_setup_never_lends_its_state_to_another_version(standin):
    def versions(state):
        setup = ["sh", "-c", f"echo {state} > index"]
        return [
            {"name": "old", "lightrag": lightrag.url},
            {"name": "new", "lightrag": lightrag.url, "setup": setup},
        ]

    write_cases({f"Frage {n}": ["good"] for n in range(8)})
    write("index", "bad")
    lightrag = standin(lambda _: lightrag_answer(Path("index").read_text(encoding="utf-8")))
    assert experiment(versions("good"), "--record").json["delta"] == 1
    assert "already recorded" in experiment(versions("good"), "--record").err
    assert experiment(versions("bad"), "--record").json["delta"] == 0
    assert "old has no `setup`" in experiment(versions("good"), "--live", status=2).err
    write_cases({f"Frage {n}": ["good"] for n in range(9)})
    for state in ("good", "edited"):
        assert "old has no `setup`" in experiment(versions(state), "--record", status=2).err


@pytest.mark.parametrize("place", [".", "snapshots"])
@pytest.mark.slow
def test_an_experiment_finds_a_teammates_export(service, place):
    recorded = experiment(MATRIX, "--record").json
    name = f"{recorded['snapshot']}.ragsnap"
    Path("snapshots/s.ragsnap").unlink()
    Path("snapshots", name).rename(Path(place, name))
    replayed = experiment(MATRIX)
    assert f"{name} is used" in replayed.err
    assert replayed.json["snapshotId"] == recorded["snapshotId"]
    assert f"{name} is used" in ragsnap("snapshot", "show", "s").err

    shutil.copy(Path(place, name), other := "s-0123456789ab.ragsnap")
    asked = experiment(MATRIX, status=2).err
    assert name in asked and other in asked and "--snapshot" in asked
    assert experiment(MATRIX, "--snapshot", Path(place, name)).json["delta"] == 1
    assert experiment(MATRIX, snapshot=f"s@{recorded['snapshotId']}").json["delta"] == 1
    assert "pinned id" in experiment(MATRIX, snapshot="s@0123", status=1).err
    assert len(service.seen) == 16
    assert "recorded from nothing" in experiment(MATRIX, "--record").err


def test_junit_agrees_with_the_exit_status(service):
    def faults():
        suite = ElementTree.parse("ci/junit.xml").find("testsuite")
        return int(suite.get("failures")), int(suite.get("errors"))

    junit = ("--junit", "ci/junit.xml")
    experiment(MATRIX, "--record", "--max-calls", 1, *junit, status=1)
    assert faults() == (0, 1)
    plain, loud = (each["path"] for each in experiment(MATRIX, "--record", *junit).json["versions"])
    assert faults() == (0, 0)
    ragsnap("compare", loud, plain, *junit, status=1)
    assert faults() == (1, 0)
    ragsnap("compare", plain, loud, "--max-skew", "1h", *junit)
    assert faults() == (0, 0)
    experiment([MATRIX[0] | {"matrix": {"suffix": ["!", ""]}}], *junit, status=1)
    assert faults() == (1, 0)


READING = """
    def retrieve(prompt, suffix):
        base = os.environ["RAGSNAP_TAVILY_URL"]
        urls = ["https://right.example/", f"https://other.example/{len(suffix)}"]
        pages = ask(base + "/extract", {"urls": urls})["results"]
        found = [page["url"] for page in pages]
        ask(base + "/search", {"query": " ".join(found)})
        return found
"""


def test_a_case_that_saw_a_failure_is_recorded_again_when_a_success_replaces_it(standin):
    pages = Batching()

    def answer(seen):
        pages.dead = set() if pages.paid else {RIGHT}
        return pages(seen) if seen.path == "/extract" else {"results": []}

    write("ragsnap.yaml", f"upstreams: {{tavily: '{standin(answer).url}'}}")
    write("pipeline.py", ASK + READING)
    write_cases({"Frage": [RIGHT]})
    recorded = experiment(MATRIX, "--record")
    assert recorded.err.count("recording 1 case again") == 1
    assert pages.paid.count(RIGHT) == 2 and len(pages.paid) == 4
    spending = recorded.json["spending"]
    assert (spending["itemsSent"], spending["itemsSaved"]) == (4, 2)
    assert experiment(MATRIX).json["delta"] == 0


def test_a_target_that_can_give_no_answer_is_refused_before_it_is_asked(upstream):
    write("cases.yaml", "- {id: a, prompt: Wie lange, expected_answer: 30 Tage}")
    versions = [{"name": name, "lightrag": {"url": upstream.url}} for name in "ab"]
    write("e.yaml", json.dumps({"cases": "cases.yaml", "snapshot": "s", "versions": versions}))
    assert "gives no answer" in ragsnap("experiment", "e.yaml", "--record", status=2).err
    assert not upstream.seen
