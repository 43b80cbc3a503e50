"""A failure is never a score, and a true answer never errors a case."""

import base64
import gzip
import json
from collections import Counter
from pathlib import Path

import pytest

from ragsnap.proxy.request import judging
from ragsnap.store.snapshot import Snapshot
from ragsnap.traffic.messages import Request, Response
from ragsnap.traffic.quality import Quality, Verdict, is_outage
from ragsnap.traffic.upstream import unaddressed
from support.data import public
from support.failures import EXAMPLES, PIPELINE, WAF, Reply
from support.pipelines import evaluated, write, write_cases

FUNCTION = "--function", "pipeline:retrieve", "--snapshot", "s"
RECORD = *FUNCTION, "--mode", "record"


class World:
    """Case n makes call n, and gets `replies[n]`."""

    def __init__(self, standin, calls):
        self.replies, self.asked = [], Counter()
        url = standin(self._answer).url
        upstreams = {}
        for number, (preset, method, target, body) in enumerate(calls):
            name = f"u{preset}"
            upstreams[name] = {"url": url, "preset": preset}
            if preset == "mcp":
                body = body.replace(b"{}", b'{"n": %d}' % number)
            else:
                target += f"{'&' if '?' in target else '?'}case={number}"
            call = name, method, target, "application/json", base64.b64encode(body).decode()
            write(f"calls/{number}.json", json.dumps(call))
        write("ragsnap.yaml", json.dumps({"upstreams": upstreams}))
        write("pipeline.py", PIPELINE)
        write_cases({str(number): ["a.md"] for number in range(len(calls))})

    def _answer(self, seen):
        is_mcp = "case=" not in seen.target
        if is_mcp and seen.json["method"] != "tools/call":
            result = {"tools": [], "protocolVersion": "2025-03-26", "capabilities": {}}
            return {"jsonrpc": "2.0", "id": seen.json.get("id"), "result": result}
        case = seen.json["params"]["arguments"]["n"] if is_mcp else seen.target.rpartition("=")[2]
        number = int(case)
        self.asked[number] += 1
        reply = self.replies[number]
        if isinstance(reply.body, dict) and "jsonrpc" in reply.body:
            reply = reply._replace(body=reply.body | {"id": seen.json["id"]})
        return reply.sent()

    def errored(self, *flags, status):
        self.asked.clear()
        results = evaluated(*flags, status=status)["results"]
        # Each failure must error its case by itself, and not because its upstream had no success.
        assert not [each for each in results if "every answer" in (each.get("error") or "")]
        return {number for number, each in enumerate(results) if each.get("error")}


def call_of(example):
    if example.preset == "mcp":
        params = {"name": example.target, "arguments": {}}
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        return "mcp", "POST", "", json.dumps(body).encode()
    body = b"" if example.method == "GET" else b'{"input": "x"}'
    return example.preset, example.method, example.target, body


def stored_as_good():
    with Snapshot(next(Path().rglob("s.ragsnap"))) as file:
        return {each.request.target for each in file.entries() if not each.provisional}


@pytest.mark.slow
@pytest.mark.parametrize("was_taken_for_good", [False, True])
def test_a_failure_errors_its_case_and_is_asked_again(
    here, standin, monkeypatch, was_taken_for_good
):
    pairs = [(each, failure) for each in EXAMPLES for failure in each.failures]
    world = World(standin, [call_of(each) for each, _ in pairs])
    world.replies = [failure for _, failure in pairs]
    everything = set(range(len(pairs)))
    if was_taken_for_good:
        with monkeypatch.context() as older:
            older.setattr(judging, "_verdict", lambda *_: Verdict(Quality.GOOD))
            world.errored(*RECORD, status=0)
    else:
        assert world.errored(*RECORD, status=1) == everything
        assert not stored_as_good()
    assert world.errored(*FUNCTION, status=1) == everything
    assert world.errored(*RECORD, status=1) == everything == set(world.asked)

    world.replies = [each.answers[0] for each, _ in pairs]
    assert not world.errored(*RECORD, status=0)
    assert world.asked == Counter(everything)
    assert not world.errored(*FUNCTION, status=0)
    assert not world.errored(*RECORD, status=0)
    assert all(pairs[number][0].method == "PUT" for number in world.asked)


@pytest.mark.slow
def test_a_dead_page_an_empty_search_and_a_models_refusal_are_answers(here, standin):
    pairs = [(each, answer) for each in EXAMPLES for answer in each.answers]
    world = World(standin, [call_of(each) for each, _ in pairs])
    world.replies = [answer for _, answer in pairs]
    assert not world.errored(*RECORD, status=0)
    assert not world.errored(*FUNCTION, status=0)


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda each: f"{each.preset} {each.target}")
def test_failures_are_told_from_answers(example):
    preset, method, target, body = call_of(example)
    request = Request("u", method, target, (), body)

    def fails(reply):
        sent = reply.sent()
        headers = tuple((name.lower(), value) for name, value in sent.headers.items())
        return is_outage(request, Response(sent.status, headers, sent.body), unaddressed(preset))

    if preset != "mcp" and method != "GET":  # Tools and jobs are known to the proxy only.
        assert not list(filter(fails, example.answers))
        assert list(filter(fails, example.failures)) == example.failures
    assert not fails(example.answers[0])


def test_a_sites_firewall_challenge_is_a_dead_page(here, standin):
    site = standin(lambda _: WAF.sent())
    write("pipeline.py", "import requests\ndef retrieve(url):\n    return [requests.get(url).text]")
    write_cases({site.url: ["a.md"]})
    for asked in (1, 2):
        report = evaluated(*RECORD, "--sites", "127.0.0.1")
        assert (report["sources"]["deadPages"], len(site.seen)) == (1, asked)


def part(exchange, name):
    coded = exchange.get(f"{name}_base64")
    return base64.b64decode(coded) if coded else (exchange.get(name) or "").encode()


@pytest.mark.slow
def test_of_real_exchanges_the_failures_and_no_others_error_their_case(here, standin):
    lines = gzip.decompress(public("vendor-traffic.jsonl.gz").read_bytes()).splitlines()
    exchanges = list(map(json.loads, lines))
    presets = {"anthropic": "anthropic", "google": "gemini", "aws": "bedrock", "cohere": "cohere"}
    # Model-labelled: two streams end in an error, a model calls a tool that it does not have, and
    # a hosted MCP server answers every call with a 500.
    failures = {426, 429, 490, 664} | {n for n, e in enumerate(exchanges) if e["status"] >= 400}
    calls = [
        (
            next((presets[word] for word in presets if word in each["host"]), "openai"),
            each["method"],
            each["target"],
            part(each, "body"),
        )
        for each in exchanges
    ]
    world = World(standin, calls)
    world.replies = [Reply(part(e, "reply"), e["status"], e["reply_type"]) for e in exchanges]
    errored = world.errored(*RECORD, status=1)
    assert len(world.asked) == len(exchanges)
    assert errored == failures
    assert world.errored(*FUNCTION, status=1) == failures
