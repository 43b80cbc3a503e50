import json

import pytest

from support.command import ragsnap
from support.pipelines import IN_TURN, evaluated, newest, write, write_cases

PIPELINE = """
    import json, os, urllib.request

    def retrieve(prompt, place="json", value="short"):
        url, kind = os.environ["RAGSNAP_API_URL"] + "/ask", "application/json"
        body = {"messages": [{"role": "user", "content": prompt}], "trace": "same"}
        if place == "json":
            body["messages"].insert(0, {"role": "system", "content": value})
        elif place == "query":
            url += "?style=" + value
        else:
            body[place] = value
        data = json.dumps(body)
        if place == "form":
            data, kind = f"q={prompt}&style={value}", "application/x-www-form-urlencoded"
        request = urllib.request.Request(url, data.encode(), {"Content-Type": kind})
        found = json.load(urllib.request.urlopen(request))
        if "PAGES" in os.environ:
            through = {"http": os.environ["HTTPS_PROXY"]}
            os.environ["no_proxy"] = os.environ["NO_PROXY"] = ""
            opener = urllib.request.build_opener(urllib.request.ProxyHandler(through))
            return json.load(opener.open(os.environ["PAGES"]))
        return found

    def other(prompt):
        return retrieve(prompt, value="long")
"""
IGNORE = {"json": ["$.messages[?@.role=='system']", "$.trace"], "query": "style", "form": "style"}
FLAGS = "--function", "pipeline:retrieve", "--snapshot", "s", *IN_TURN


@pytest.fixture
def config(standin):
    write_cases({f"Frage{n}": ["a.pdf"] for n in range(8)})
    write("pipeline.py", PIPELINE)
    api = {"url": standin(lambda _: ["a.pdf"]).url, "preset": "tavily", "ignore": IGNORE}
    write("ragsnap.yaml", json.dumps({"upstreams": {"api": api}}))
    return {"upstreams": {"api": api}}


def warnings_of_experiment(place, *flags):
    version = {
        "name": "v",
        "function": "pipeline:retrieve",
        "params": {"place": place},
        "matrix": {"value": ["short", "long"]},
    }
    design = {"cases": "cases.yaml", "snapshot": "s", "versions": [version], "concurrency": 1}
    write("e.yaml", json.dumps(design))
    return ragsnap("experiment", "e.yaml", "--json", *flags).json["warnings"]


@pytest.mark.parametrize(
    ("place", "field"),
    [("json", "$.messages[0]"), ("query", "query.style"), ("form", "form.style")],
)
def test_versions_that_differ_only_in_what_is_ignored_are_told_so(config, place, field):
    for flags in (["--record"], []):
        (warning,) = warnings_of_experiment(place, *flags)
        assert f"8 requests that differed only in what is ignored: {field}. " in warning


def test_what_a_preset_ignores_raises_no_alarm(config):
    assert warnings_of_experiment("timeout", "--record") == []


def test_separate_reports_and_a_gate_name_the_ignored_field(config):
    evaluated(*FLAGS, "--mode", "record")
    first = newest("*.json")
    evaluated(*FLAGS)
    assert ragsnap("compare", first, newest("*.json"), "--json").json["warnings"] == []
    other = "--function", "pipeline:other", "--snapshot", "s", "--baseline", first
    assert "$.messages[0]" in ragsnap("eval", "cases.yaml", *other).out
    assert "$.messages[0]" in ragsnap("compare", first, newest("ragcheck*.json")).err


def test_pages_from_an_allowed_host_confound_a_comparison(config, standin, monkeypatch):
    pages = standin(lambda _: ["a.pdf"])
    host = f"127.0.0.1:{pages.port}"
    monkeypatch.setenv("PAGES", pages.url)
    write("ragsnap.yaml", json.dumps(config | {"allow_hosts": [host]}))
    assert host in evaluated(*FLAGS, "--mode", "record")["sources"]["cautions"][0]
    before = newest("*.json")
    pages.answer = lambda _: []
    gate = ragsnap("eval", "cases.yaml", *FLAGS, "--baseline", before, status=1).out
    assert f"In doubt: the baseline reached {host} live" in gate
    both = "compare", before, newest("*.json"), "--json"
    found = ragsnap(*both, status=1).json
    assert found["verdict"] == "confounded" and host in found["reasons"][0]
    assert ragsnap(*both, "--accept", "live", status=None).json["verdict"] == "worse"


SHUFFLED = """
    import json, os, urllib.request

    def retrieve(prompt):
        body = {"messages": [{"role": "user", "content": "\\n".join(os.environ["ORDER"])}]}
        url = os.environ["RAGSNAP_OPENAI_URL"] + "/chat/completions"
        headers = {"Content-Type": "application/json"}
        urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers))
        return ["a.pdf"]
"""


def test_inexact_hits_are_stated_and_neither_invent_nor_hide_a_difference(upstream, monkeypatch):
    openai = {"url": upstream.url, "unordered_lines": True}
    write("ragsnap.yaml", json.dumps({"upstreams": {"openai": openai}}))
    write("pipeline.py", SHUFFLED)
    write_cases({"q": ["a.pdf"]})

    def report(order, snapshot, mode="replay"):
        monkeypatch.setenv("ORDER", order)
        evaluated("--function", "pipeline:retrieve", "--snapshot", snapshot, "--mode", mode)
        return newest("ragcheck*.json")

    def differences(*reports):
        warnings = ragsnap("compare", *reports, "--json", status=None).json["warnings"]
        return [warning for warning in warnings if "differently" in warning]

    exact, inexact = report("abc", "s", "record"), report("cba", "s")
    sources = json.loads(inexact.read_bytes())["sources"]
    assert sources["matched"] == {"lines": 1}
    assert "Matched inexactly: 1 with lines in another order (lines)." in sources["summary"]
    assert differences(exact, inexact) == []
    (found,) = differences(inexact, report("abc", "same-order", "record"))
    assert found.startswith("'openai' answered 1 request differently")
    (unseen,) = differences(inexact, report("cba", "other-order", "record"))
    assert "may have answered up to 1 request differently" in unseen
