"""Versions that join an experiment later, and set-ups that are edited."""

import json
import re
import shlex
import sys
from pathlib import Path

import pytest

from support.command import ragsnap
from support.pipelines import SEARCHING, lightrag_answer, newest, write, write_cases
from support.rig import sql

RIGHT, WRONG = "https://right.example/", "https://wrong.example/"


def experiment(versions, *flags, status=0, **settings):
    design = {"cases": "cases.yaml", "snapshot": "s", "versions": versions, "concurrency": 1}
    write("e.yaml", json.dumps(design | settings))
    return ragsnap("experiment", "e.yaml", "--json", *flags, status=status)


def three_weeks_pass():
    sql("snapshots/s.ragsnap", "UPDATE exchanges SET recorded_at = recorded_at - 21 * 86400")


@pytest.mark.slow
def test_a_third_version_gets_its_verdict_from_the_command_that_is_named(standin):
    write_cases({f"Frage {n}": [RIGHT] for n in range(8)})
    write("pipeline.py", SEARCHING)
    search = standin(lambda s: {"results": [{"url": RIGHT if "!" in s.json["query"] else WRONG}]})
    priced = {"url": search.url, "preset": "srezai", "price": "0.5 EUR"}
    write("ragsnap.yaml", json.dumps({"upstreams": {"search": priced}}))
    versions = [
        {"name": f"v{n}", "function": "pipeline:retrieve", "params": {"suffix": suffix}}
        for n, suffix in enumerate(["", "?", "!"], 1)
    ]
    experiment(versions[:2], "--record")
    three_weeks_pass()
    assert "add --record" in experiment(versions, "--live", status=1).err
    _, third = experiment(versions, "--record", status=1).json["comparisons"]
    assert third["verdict"] == "confounded"
    (reason,) = third["reasons"]
    assert "about 24 calls (12.00 EUR)" in reason

    search.seen.clear()
    command = shlex.split(re.search(r"`ragsnap (.*?)`", reason)[1])
    found = ragsnap(*command, "--json").json
    assert len(search.seen) == 24
    assert [each["verdict"] for each in found["comparisons"]] == ["inconclusive", "better"]
    assert "You may claim +100.0 points for v3" in found["attributions"][1]["claim"]
    assert [each["pairedNow"] for each in found["attributions"]] == [False, True]
    again = experiment(versions, "--now", found["liveSnapshot"]).json
    assert again["comparisons"] == found["comparisons"] and len(search.seen) == 24
    ragsnap("reproduce", newest("experiment*.json"), "--experiment", "e.yaml")


def test_an_http_targets_answers_from_weeks_apart_are_confounded(standin):
    write_cases({f"Frage {n}": ["new"] for n in range(8)})
    service = standin(lambda _: ["old"])
    http = {"url": service.url, "body": {"q": "{prompt}", "n": "{top}"}, "documents": "$[*]"}

    def versions(*tops):
        return [{"name": "v", "http": http, "matrix": {"top": tops}}]

    experiment(versions(3, 5), "--record")
    three_weeks_pass()
    service.answer = lambda _: ["new"]
    found = experiment(versions(3, 4), "--record", status=1).json
    assert found["verdict"] == "confounded" and "about 16 calls" in found["reasons"][0]
    assert experiment(versions(3, 4), max_skew="30d").json["verdict"] == "better"
    assert experiment(versions(3, 4), "--live").json["delta"] == 0


@pytest.fixture
def built(standin):
    write_cases({f"Frage {n}": ["good"] for n in range(8)})
    write("build.py", "import sys; open('index', 'w').write(sys.argv[1])")
    return standin(lambda _: lightrag_answer(Path("index").read_text(encoding="utf-8")))


@pytest.mark.parametrize(
    "setup",
    [
        [sys.executable, "build.py", "{state}"],
        [sys.executable, "-m", "build", "{state}"],
        ["sh", "-c", f"{shlex.quote(sys.executable)} build.py {{state}}; true"],
    ],
)
def test_an_edit_to_a_setups_script_is_an_edit_of_its_line(built, setup):
    matrix = {"state": ["bad", "good"]}
    versions = [{"name": "v", "lightrag": built.url, "matrix": matrix, "setup": setup}]
    assert experiment(versions, "--record").json["delta"] == 1
    first = newest("experiment*.json")
    assert experiment(versions, "--record").json["spending"]["calls"] == 0

    write("build.py", "open('index', 'w').write('good')")
    assert "build.py, which changed after the recording" in experiment(versions, status=1).err
    assert experiment(versions, "--record").json["delta"] == 0
    ragsnap("reproduce", first, "--experiment", "e.yaml")


def test_a_file_that_the_setup_writes_or_that_is_absent_does_not_stop_replay(built):
    setup = [sys.executable, "build.py", "{state}", "index"]
    matrix = {"state": ["bad", "good"]}
    versions = [{"name": "v", "lightrag": built.url, "matrix": matrix, "setup": setup}]
    assert experiment(versions, "--record").json["delta"] == 1
    assert experiment(versions).json["delta"] == 1
    Path("build.py").unlink()
    Path("index").unlink()
    assert experiment(versions).json["delta"] == 1
