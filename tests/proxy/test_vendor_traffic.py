"""Real exchanges with the vendors of models replay byte for byte."""

import base64
import gzip
import json
from collections import Counter

import pytest
from aiohttp import web

from support.data import public
from support.rig import outcome

PRESETS = {"api.openai.com": "openai", "api.anthropic.com": "anthropic"}


def part(exchange, name):
    if coded := exchange.get(f"{name}_base64"):
        return base64.b64decode(coded)
    return (exchange.get(name) or "").encode()


def typed(kind):
    return {"Content-Type": kind} if kind else {}


@pytest.mark.slow
@pytest.mark.timeout(300)  # It makes 784 snapshots.
def test_real_exchanges_replay_byte_for_byte(start, upstream):
    lines = gzip.decompress(public("vendor-traffic.jsonl.gz").read_bytes()).splitlines()
    exchanges = list(map(json.loads, lines))
    names = {each["host"]: PRESETS.get(each["host"], "other") for each in exchanges}
    rig = start(dict.fromkeys(names.values(), upstream.url))

    def send(exchange):
        name = names[exchange["host"]]
        target = exchange["target"].removeprefix("/v1" if name == "openai" else "")
        body, headers = part(exchange, "body"), typed(exchange["type"])
        return rig.request(exchange["method"], f"/{name}{target}", content=body, headers=headers)

    counts, wrong = Counter(), []
    for number, exchange in enumerate(exchanges):
        status, body = exchange["status"], part(exchange, "reply")
        reply = {"status": status, "body": body, "headers": typed(exchange["reply_type"])}
        upstream.answer = lambda _, reply=reply: web.Response(**reply)
        # Many ask the same and were answered otherwise, so each has a snapshot of its own.
        rig.switch("record", f"s{number}")
        recorded = send(exchange)
        rig.switch("replay", f"s{number}")
        replayed = send(exchange)
        assert (recorded.status_code, recorded.content) == (status, body), number
        if (replayed.status_code, replayed.content) == (status, body):
            counts["replayed"] += 1
        elif outcome(replayed) == "miss" and status >= 400:
            counts[f"refused with {status}"] += 1
        else:
            wrong.append((number, exchange["target"], status, outcome(replayed)))
    print(dict(counts))
    assert not wrong
    assert len(upstream.seen) == len(exchanges)
