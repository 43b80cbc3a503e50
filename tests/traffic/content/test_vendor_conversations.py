"""Real replies are read as conversations, and lose no text. The check shares no reader's code."""

import base64
import gzip
import json
import re
from collections import Counter, defaultdict
from pathlib import Path

import pytest
from aiohttp import web

from ragsnap.evaluator.reports.load import load_report
from ragsnap.evaluator.trace.steps import StepReader
from ragsnap.store.snapshot import Snapshot
from ragsnap.traffic.content.exchange import Conversation, interpret
from ragsnap.traffic.messages import Exchange, Request, Response
from ragsnap.traffic.upstream import unaddressed
from support.data import public
from support.pipelines import evaluated, newest, write, write_cases

CHAT = re.compile(
    r"/(completions|responses(/compact|/resp_\w+)?|messages|chat|converse(-stream)?)$|enerateContent$"
)
TEXTS = {"text", "content", "thinking", "reasoning", "reasoning_content", "summary", "refusal"}
TEXTS |= {"tool_plan", "output", "stdout", "stderr", "code", "query", "cited_text", "url", "uri"}
TEXTS |= {"name", "arguments", "partial_json", "delta", "input"}
# The request's echo, bookkeeping, and what repeats the reply token by token or span by span.
ECHOES = {"tools", "instructions", "format", "tool_choice", "logprobs", "logprobsResult", "usage"}
ECHOES |= {"groundingSupports", "container", "usage_breakdown", "moderation"}


@pytest.fixture(scope="module")
def chats():
    found = []
    for line in gzip.decompress(public("vendor-traffic.jsonl.gz").read_bytes()).splitlines():
        row = json.loads(line)
        path, body = row["target"].partition("?")[0], row.get("body") or ""
        is_chat = CHAT.search(path) or (path.endswith("/invoke") and '"messages"' in body)
        if is_chat and row["status"] == 200:
            reply = (
                row["reply"].encode() if "reply" in row else base64.b64decode(row["reply_base64"])
            )
            request = Request("m", row["method"], row["target"], typed(row["type"]), body.encode())
            exchange = Exchange(b"", request, Response(200, typed(row["reply_type"]), reply), 0)
            found.append((exchange, interpret(exchange, unaddressed(None), None)))
    return found


def typed(kind):
    return (("content-type", kind or ""),)


def events_in(body):
    if body.startswith(b"\0"):
        while body:
            size, head = int.from_bytes(body[:4]), int.from_bytes(body[4:8])
            yield json.loads(body[12 + head : size - 4])
            body = body[size:]
    elif body.lstrip().startswith(b"{"):
        yield json.loads(body)
    else:
        yield from map(json.loads, re.findall(rb"(?m)^data: ?(\{.*)$", body))


def texts_in(value, place=()):
    if isinstance(value, list):
        for each in value:
            yield from texts_in(each, place)
    elif isinstance(value, dict):
        for name in value.keys() - ECHOES:
            if name != "reasoning" or not isinstance(value[name], dict):
                yield from texts_in(value[name], (*place, name))
    elif isinstance(value, str) and (place[-1] in TEXTS or {"input", "args"} & {*place}):
        yield place, value


def letters(text):
    """Leave out what differs with the way that JSON is written."""
    text = re.sub(r"\\+u([0-9a-f]{4})", lambda found: chr(int(found[1], 16)), text)
    return re.sub(r"\\+[nrt]|[\W_]", "", text)


def lost(exchange, talk):
    """Return each text, whole or a piece of a stream, that the turns lack."""
    shown = letters(" ".join(f"{turn.tool} {turn.text}" for turn in talk.reply))
    texts = [each for event in events_in(exchange.answer.body) for each in texts_in(event)]
    missing = [(place, text[:80]) for place, text in texts if letters(text) not in shown]
    # Short pieces are found by chance, so those of the answer must also stand in their order.
    pieces = defaultdict(str)
    for place, text in texts:
        if place[-2:] in {("delta", "content"), ("delta", "text")}:
            pieces[place] += text
    spoken = "".join(turn.text for turn in talk.reply if turn.role == "assistant")
    return missing + [(place, text[:80]) for place, text in pieces.items() if text != spoken]


def test_real_conversations_are_read_and_lose_no_text(chats):
    read = [(exchange, talk) for exchange, talk in chats if isinstance(talk, Conversation)]
    turns = [turn for _, talk in read for turn in (*talk.asked, *talk.reply)]
    print(f"{len(read)} of {len(chats)} read;", dict(Counter(turn.role for turn in turns)))
    assert len(read) == len(chats) > 600
    assert [each for exchange, talk in read for each in lost(exchange, talk)] == []
    assert all(
        talk.asked and talk.model for exchange, talk in read if b'"role"' in exchange.request.body
    )
    assert sum(any(t.role == "unknown" for t in talk.reply) for _, talk in read) < len(read) * 0.02


def test_each_real_result_has_its_call_unless_the_vendor_kept_it(chats):
    for exchange, talk in chats:
        results = [turn for turn in (*talk.asked, *talk.reply) if turn.role == "tool result"]
        if not re.search(rb'"previous_response_id"|"conversation"', exchange.request.body):
            assert [turn for turn in results if not (turn.tool and turn.call)] == []


SENDER = """
    import json, os, urllib.request

    def retrieve(prompt):
        with open("requests.json", encoding="utf-8") as file:
            for number, (method, target, body) in enumerate(json.load(file)):
                target += ("&" if "?" in target else "?") + f"n={number}"
                url, data = os.environ["RAGSNAP_M_URL"] + target, body.encode() or None
                headers = {"Content-Type": "application/json"}
                request = urllib.request.Request(url, data, headers, method=method)
                urllib.request.urlopen(request).read()
        return []
"""


@pytest.mark.slow
def test_they_read_the_same_in_the_steps_of_an_evaluation(chats, standin):
    answers = (exchange.answer for exchange, _ in chats)

    async def vendor(_):
        answer = next(answers)
        return web.Response(body=answer.body, headers=dict(answer.headers))

    requests = [(e.request.method, e.request.target, e.request.body.decode()) for e, _ in chats]
    write("requests.json", json.dumps(requests))
    write("sender.py", SENDER)
    write(
        "ragsnap.yaml",
        json.dumps({"upstreams": {"m": {"url": standin(vendor).url, "model": True}}}),
    )
    write_cases({"Alles": ["x.txt"]})
    # Some of the replies are failures. What they do to the status is not tested here.
    evaluated("--function", "sender:retrieve", "--snapshot", "s", "--mode", "record", status=None)
    report = load_report(newest("*.json"))
    with Snapshot(Path("snapshots/s.ragsnap")) as snapshot:
        steps = StepReader(report, snapshot, {}).of(report.results[0])
    replies = [getattr(step.content, "reply", None) for step in steps]
    same = sum(reply == talk.reply for reply, (_, talk) in zip(replies, chats, strict=True))
    print(f"{len(steps) - replies.count(None)} of {len(chats)} read, {same} of them unchanged")
    assert same >= 0.99 * len(chats)
