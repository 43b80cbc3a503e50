import json
import socket
from dataclasses import asdict, replace
from datetime import UTC, datetime

import pytest

from ragsnap.evaluator.reports.prices import priced
from ragsnap.proxy.receipt import Step
from ragsnap.traffic.bill import Bill, Charge
from support.command import ragsnap
from support.pipelines import newest, write, write_cases

PIPELINE = """
    import json, os, urllib.request

    def retrieve(prompt, more=()):
        for path, body in json.loads(prompt):
            body = body | {"input": [*body["input"], *more]} if "input" in body else body
            url = os.environ["RAGSNAP_LLM_URL"] + path
            headers = {"Content-Type": "application/json"}
            urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers))
        return ["a"]
"""
USAGE = {
    "prompt_tokens": 1_000_000,
    "completion_tokens": 100_000,
    "prompt_tokens_details": {"cached_tokens": 400_000},
}


def model(seen):
    if seen.path == "/responses/input_tokens":
        return {"object": "response.input_tokens", "input_tokens": 77}
    if texts := seen.json.get("input"):
        data = [{"index": number, "embedding": [0.5]} for number in range(len(texts))]
        tokens = dict.fromkeys(("prompt_tokens", "total_tokens"), 1_000_000 * len(texts))
        return {"model": seen.json["model"], "data": data, "usage": tokens}
    said = {"index": 0, "message": {"role": "assistant", "content": "Ja"}, "finish_reason": "stop"}
    return {"model": seen.json["model"], "choices": [said], "usage": USAGE}


def chat(name):
    return "/chat/completions", {"model": name, "messages": [{"role": "user", "content": "?"}]}


@pytest.fixture
def prepare(standin):
    def write_files(calls, **own):
        upstream = {"url": standin(model).url, "preset": "openai"} | own
        write("ragsnap.yaml", json.dumps({"upstreams": {"llm": upstream}}))
        write("pipeline.py", PIPELINE)
        write_cases({json.dumps(calls): ["a"]})

    return write_files


def evaluate(status=0):
    options = "--function", "pipeline:retrieve", "--snapshot", "s", "--mode", "record"
    return ragsnap("eval", "cases.yaml", *options, status=status)


def roubles(taken, given, **more):
    return {"input": f"{taken} RUB", "output": f"{given} RUB"} | more


OWN = {"*": roubles(1, 1), "GPT-4o*": roubles(10, 100, cache_read="5 RUB")}


@pytest.mark.parametrize(
    ("calls", "own", "words"),
    [
        # 0.6 at 2.50, 0.4 at 1.25 and 0.1 at 10. Counting tokens takes none, and is free.
        (
            [chat("gpt-4o"), ("/responses/input_tokens", {})],
            {},
            "2 calls, 1,100,000 tokens, 3.00 USD",
        ),
        ([chat("eigenes")], {}, "tokens, cost unknown"),
        ([chat("eigenes"), chat("gpt-4o")], {}, "tokens, at least 3.00 USD"),
        (
            [chat("gpt-4o"), chat("eigenes")],
            {"token_prices": OWN, "price": "1 RUB"},
            "tokens, 21.10 RUB",
        ),
        (
            [chat("gpt-4o"), chat("eigenes")],
            {"token_prices": {"eigenes": {"input": 1, "output": 1}}},
            "tokens, 1.10 in an unnamed currency + 3.00 USD",
        ),
        ([chat("gpt-4o")], {"price": "2 EUR"}, "tokens, 2.00 EUR"),
        ([chat("gpt-4o")], {"priced_as": "cohere"}, "tokens, cost unknown"),
    ],
)
def test_a_report_and_its_trace_state_the_cost(prepare, calls, own, words):
    prepare(calls, **own)
    assert words in evaluate().out
    assert words in ragsnap("trace", newest("*.json"), "c0").out


@pytest.mark.parametrize(
    ("own", "words"),
    [
        ({"priced_as": "opnai"}, "no provider 'opnai'"),
        ({"token_prices": OWN, "price": "1 USD"}, "give all in one currency"),
        ({"token_prices": {"m": {"input": "viel"}}}, "'viel' is not a price"),
    ],
)
def test_a_bad_price_is_refused(prepare, own, words):
    prepare([chat("m")], **own)
    assert words in evaluate(status=2).err


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("text-embedding-3-large", "2 calls made (0.52 USD), 0 saved (0.26 USD)"),
        ("eigenes", "2 calls made (cost unknown), 0 saved"),
    ],
)
def test_a_recording_says_what_it_spent_on_the_items_that_it_sent(prepare, name, words):
    prepare([("/embeddings", {"model": name, "input": ["a", "b"]})])
    old = {"name": "old", "function": "pipeline:retrieve", "params": {"more": ["d"]}}
    versions = [old, old | {"name": "new", "params": {"more": ["c"]}}]
    file = {"cases": "cases.yaml", "snapshot": "s"}
    write("experiment.yaml", json.dumps(file | {"versions": versions}))
    done = ragsnap("experiment", "experiment.yaml", "--record", status=None)
    assert words in done.out + done.err


def step(name, url="https://api.openai.com/v1", request="POST /responses", **bill):
    charge = Charge((name,), {"input_tokens": 100_000, "output_tokens": 0})
    made = Step(
        upstream="llm", key="0" * 64, outcome="hit", ms=1, request=request, status=200, position=0,
        items=(), match=None, model=True, input_tokens=100_000, output_tokens=0, cost=None,
        currency=None, bill=Bill(charges=(charge,), url=url, **bill),
    )  # fmt: skip
    return Step.from_json(json.loads(json.dumps(asdict(made))))


def costs(*steps):
    return [each.cost for each in priced(steps)]


def test_the_price_is_that_of_the_day_of_the_recording_and_needs_no_socket(monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("dialled"))
    days = (int(datetime(2025, month, 1, tzinfo=UTC).timestamp()) for month in (5, 7))
    assert costs(*(step("o3", recorded_at=day) for day in days)) == [1.0, 0.2]


def test_no_price_is_guessed():
    reseller = step("gpt-4o", "https://reseller.example/v1", stated_cost=12.0)
    by_the_minute = step("whisper-1")
    assert costs(reseller, by_the_minute) == [None, None]
    assert costs(step("m", "https://openrouter.ai/api/v1", stated_cost=0.5)) == [0.5]


def test_an_answer_that_is_polled_is_billed_once():
    first = step("gpt-4o", request="GET /responses/r", reply="r")
    assert costs(first, first, replace(first, request="POST /responses")) == [0.25, None, 0.25]
