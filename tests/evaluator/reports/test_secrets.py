"""No key gets into a report or onto the console, and such a report can still be reproduced."""

import json
import sys
from pathlib import Path

import pytest

from support.command import ragsnap
from support.pipelines import newest, write, write_cases

KEY = "Zq81xT0pLm42vRw7Ks93"
PIPELINE = """
    import os

    def failing(prompt):
        import httpx
        httpx.get(os.environ["SERVICE"], params={"api_key": os.environ["OTHER"]}).raise_for_status()

    def echoing(prompt, api_key=None):
        raise ValueError(f"they refused {api_key or os.environ['MY_API_KEY']}")

    def linking(prompt, api_key=None):
        return [f"https://files.example/a?api_key={api_key}"]
"""


@pytest.fixture(autouse=True)
def pipeline(here):
    write("pipeline.py", PIPELINE)
    write_cases({"Frage": ["a"]})


def assert_no_key(said):
    written = [path.read_text(encoding="utf-8") for path in Path("reports").iterdir()]
    assert written
    for text in (said.out, said.err, *written):
        assert KEY[:10] not in text


def evaluate(*flags, status=0):
    exports = "--junit", "reports/junit.xml", "--trec"
    said = ragsnap("eval", "cases.yaml", *exports, *flags, status=status)
    assert_no_key(said)
    return said


def target(**spec):
    return "--target", write("target.yaml", json.dumps(spec))


def test_a_key_in_the_url_of_an_error(standin, monkeypatch):
    monkeypatch.setenv("SERVICE", standin(lambda _: (401, {})).url)
    monkeypatch.setenv("OTHER", KEY)
    assert "401 Unauthorized" in evaluate("--function", "pipeline:failing", status=1).err


def test_a_key_from_the_environment_or_the_params_in_an_error(monkeypatch):
    spec = target(function="pipeline:echoing", params={"api_key": KEY})
    assert "they refused" in evaluate(*spec, status=1).err
    monkeypatch.setenv("MY_API_KEY", KEY)
    assert "they refused" in evaluate("--function", "pipeline:echoing", status=1).err
    write("broken.py", f"raise ValueError('they refused {KEY}')")
    assert "they refused" in evaluate("--function", "broken:f", status=2).err


def test_a_key_in_a_retrieved_url():
    spec = target(function="pipeline:linking", params={"api_key": KEY})
    assert evaluate(*spec, "--json").json["summary"]["avgRecall"] == 1


@pytest.mark.parametrize("words", [f"--api-key {KEY}", f"--api-key={KEY}", f"MY_API_KEY={KEY}"])
def test_a_key_on_the_command_line(words):
    command = f"{sys.executable} -c 'print(1)' {words}"
    evaluate("--command", command, "--label", f"with {KEY}", "--param", f"api_key={KEY}")
    evaluate("--command", command)


@pytest.mark.parametrize(
    ("query", "body", "params"),
    [
        ("", {"api_key": KEY}, {}),
        ("", {"api_key": "{api_key}"}, {"api_key": KEY}),
        ("?api_key={api_key}", {}, {"api_key": KEY}),
    ],
)
def test_an_http_targets_key_is_hidden_and_the_report_reproduces(standin, query, body, params):
    service = standin(lambda _: {"found": ["a"]})
    http = {"url": f"{service.url}/s{query}", "body": {"q": "{prompt}", **body}}
    spec = target(http=http | {"documents": "$.found"}, params=params)
    evaluate(*spec, "--snapshot", "s", "--mode", "record")
    for flags in ((), spec):
        assert ragsnap("reproduce", newest("*.json"), *flags).out == "identical\n"
    (seen,) = service.seen
    assert KEY in seen.target + seen.body.decode()


def test_keys_in_a_matrix_stay_out_of_the_labels(standin):
    service = standin(lambda _: {"found": ["a"]})
    http = {"url": service.url, "body": {"q": "{prompt}", "api_key": "{api_key}"}}
    version = {"name": "v", "http": http | {"documents": "$.found"}}
    versions = [version | {"matrix": {"api_key": [KEY, KEY + "2"]}}]
    write("e.yaml", json.dumps({"cases": "cases.yaml", "snapshot": "s", "versions": versions}))
    assert_no_key(ragsnap("experiment", "e.yaml", "--record"))
    again = ragsnap("reproduce", newest("ragcheck*.json"), "--experiment", "e.yaml")
    assert again.out == "identical\n"
