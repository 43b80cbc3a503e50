"""One reply in each shape: whole, streamed in any pieces, cut short, and compared."""

import base64
import json
import random
from itertools import pairwise

import pytest

from ragsnap.evaluator.present.step import parts_of
from ragsnap.evaluator.sources.diff import other_change
from ragsnap.traffic.content.chat.reading import asked_turns, reply_turns
from ragsnap.traffic.content.chat.turns import NO_END, Message
from ragsnap.traffic.content.exchange import Conversation
from ragsnap.traffic.messages import Exchange, Request, Response
from ragsnap.traffic.protocols.eventstream import MEDIA_TYPE, framed
from ragsnap.traffic.upstream import unaddressed

THOUGHT, TEXT, ASKED = "Was ist gefragt?", "Ich suche «мир».", ['{"q": "ä"}', '{"q": "я"}']
TURNS = [
    Message("thinking", THOUGHT),
    Message("assistant", TEXT),
    *(Message("tool call", each, "search") for each in ASKED),
]


def response(kind, body):
    return Response(200, (("content-type", kind),), body)


def whole(document):
    return response("application/json", json.dumps(document).encode())


def sse(events):
    return response(
        "text/event-stream", "".join(f"data: {json.dumps(e)}\n\n" for e in events).encode()
    )


def ndjson(events):
    return response("application/x-ndjson", "\n".join(map(json.dumps, events)).encode())


def frames(events):
    pairs = (pair for event in events for pair in event.items())
    body = b"".join(framed({":event-type": k}, json.dumps(v).encode()) for k, v in pairs)
    return response(MEDIA_TYPE, body)


def chunks(events):
    return frames(
        {"chunk": {"bytes": base64.b64encode(json.dumps(e).encode()).decode()}} for e in events
    )


def openai(cut, new_id, text, asked):
    def delta(**values):
        return {"id": new_id(), "choices": [{"index": 0, "delta": values}]}

    yield from (delta(reasoning_content=each) for each in cut(THOUGHT))
    yield from (delta(content=each) for each in cut(text))
    for n, arguments in enumerate(asked):
        yield delta(tool_calls=[{"index": n, "id": new_id(), "function": {"name": "search"}}])
        for each in cut(arguments):
            yield delta(tool_calls=[{"index": n, "function": {"arguments": each}}])
    yield {"choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls"}]}


def responses(cut, new_id, text, asked):
    call = {"type": "function_call", "name": "search"}
    items = [
        ({"type": "reasoning"}, THOUGHT),
        ({"type": "message"}, text),
        *((call, each) for each in asked),
    ]
    for n, (item, said) in enumerate(items):
        yield {
            "type": "response.output_item.added",
            "output_index": n,
            "item": item | {"id": new_id()},
        }
        yield from (
            {"type": "response.x.delta", "output_index": n, "delta": each} for each in cut(said)
        )
    yield {"type": "response.completed", "response": {"output": [], "status": "completed"}}


def anthropic(cut, new_id, text, asked):
    yield {"type": "message_start", "message": {"id": new_id(), "content": []}}
    blocks = [
        ({"type": "thinking", "signature": new_id()}, "thinking", THOUGHT),
        ({"type": "text"}, "text", text),
    ]
    blocks += [
        ({"type": "tool_use", "name": "search", "id": new_id(), "input": {}}, "partial_json", each)
        for each in asked
    ]
    for n, (block, name, said) in enumerate(blocks):
        yield {"type": "content_block_start", "index": n, "content_block": block}
        yield from (
            {"type": "content_block_delta", "index": n, "delta": {name: each}} for each in cut(said)
        )
    yield {"type": "message_delta", "delta": {"stop_reason": "tool_use"}}


def gemini(cut, new_id, text, asked):
    parts = [{"text": each, "thought": True} for each in cut(THOUGHT)]
    parts += [{"text": each} for each in cut(text)]
    parts += [
        {"functionCall": {"name": "search", "args": json.loads(each), "id": new_id()}}
        for each in asked
    ]
    for part in parts:
        yield {"candidates": [{"content": {"parts": [part | {"thoughtSignature": new_id()}]}}]}
    yield {"candidates": [{"finishReason": "STOP"}], "responseId": new_id()}


def converse(cut, new_id, text, asked):
    def deltas(n, pieces):
        return (
            {"contentBlockDelta": {"contentBlockIndex": n, "delta": each, "p": new_id()}}
            for each in pieces
        )

    yield {"messageStart": {"role": "assistant"}}
    yield from deltas(0, ({"reasoningContent": {"text": each}} for each in cut(THOUGHT)))
    yield from deltas(1, ({"text": each} for each in cut(text)))
    for n, arguments in enumerate(asked, 2):
        start = {"toolUse": {"name": "search", "toolUseId": new_id()}}
        yield {"contentBlockStart": {"contentBlockIndex": n, "start": start}}
        yield from deltas(n, ({"toolUse": {"input": each}} for each in cut(arguments)))
    yield {"messageStop": {"stopReason": "tool_use"}}


def cohere(cut, new_id, text, asked):
    def event(kind, n=0, **message):
        return {"type": kind, "index": n, "delta": {"message": message}}

    yield event("message-start", content=[], tool_calls=[], tool_plan="") | {"id": new_id()}
    yield from (event("tool-plan-delta", tool_plan=each) for each in cut(THOUGHT))
    yield event("content-start", content={"type": "text", "text": ""})
    yield from (event("content-delta", content={"text": each}) for each in cut(text))
    for n, arguments in enumerate(asked):
        yield event(
            "tool-call-start", n, tool_calls={"id": new_id(), "function": {"name": "search"}}
        )
        for each in cut(arguments):
            yield event("tool-call-delta", n, tool_calls={"function": {"arguments": each}})
    yield {"type": "message-end", "delta": {"finish_reason": "TOOL_CALL"}}


def ollama(cut, new_id, text, asked):
    messages = [{"thinking": each} for each in cut(THOUGHT)] + [
        {"content": each} for each in cut(text)
    ]
    messages += [
        {"tool_calls": [{"function": {"name": "search", "arguments": json.loads(each)}}]}
        for each in asked
    ]
    yield from ({"message": each, "done": False, "created_at": new_id()} for each in messages)
    yield {"message": {"content": ""}, "done": True}


STREAMS = [
    *((shape, sse) for shape in (openai, responses, anthropic, gemini, cohere)),
    *((anthropic, chunks), (converse, frames), (converse, chunks), (ollama, ndjson)),
]


def streamed(shape, seed, text=TEXT, asked=ASKED):
    chance = random.Random(seed)

    def cut(whole):
        cuts = sorted(chance.sample(range(1, len(whole)), chance.randrange(6)))
        return [whole[a:b] for a, b in pairwise([0, *cuts, len(whole)])]

    return list(shape(cut, lambda: str(chance.random()), text, asked))


def change(*answers):
    old, new = (Exchange(b"", Request("m", "POST", "/chat"), each, 0) for each in answers)
    return other_change(old, new, unaddressed(None))


@pytest.mark.parametrize(("shape", "wire"), STREAMS)
def test_a_stream_reads_and_compares_the_same_in_any_pieces_and_with_any_ids(shape, wire):
    first = wire(streamed(shape, 0))
    for seed in range(1, 10):
        events = streamed(shape, seed)
        assert reply_turns(wire(events)) == TURNS
        assert change(first, wire(events)) is None
        assert reply_turns(wire(events[:-1])) == [*TURNS, NO_END]
    assert "finde" in change(first, wire(streamed(shape, 1, text="Ich finde «мир».")))
    assert change(first, wire(streamed(shape, 1, asked=ASKED[::-1])))


def chat(message, reason="stop", **beside):
    return {"choices": [{"message": message, "finish_reason": reason}], **beside}


def item(kind, **values):
    return {"object": "response", "output": [{"type": kind, "id": "i", **values}]}


CUT = "ending: cut off at the limit of tokens"
FETCH = {"type": "server_tool_use", "name": "web_fetch", "id": "s", "input": {"url": "u"}}
DENIED = {"type": "web_fetch_tool_result_error", "error_code": "too_many_requests"}


@pytest.mark.parametrize(
    ("document", "shown"),
    [
        (chat({"content": ""}), ["assistant: "]),
        (chat({"refusal": "Nein."}), ["refusal: Nein."]),
        (chat({"content": "Es"}, "length"), ["assistant: Es", f"{CUT} (length)"]),
        (chat({"new": {"a": 1}}), ['unknown: {"new": {"a": 1}}']),
        (chat({}, citations=["u"], chunks=["x"]), ["sources: u", 'unknown: {"chunks": ["x"]}']),
        (item("hologram", text="x"), ['unknown: {"type": "hologram", "text": "x"}']),
        (
            item("file_search_call", queries=["q"], results=[]),
            [
                'calls file_search: {"queries": ["q"]}',
                'tool result of file_search {"queries": ["q"]}: ',
            ],
        ),
        (
            item("mcp_call", name="f", arguments="{}", error="down"),
            ["calls f: {}", "tool error of f {}: down"],
        ),
        (
            {
                "type": "message",
                "content": [
                    FETCH,
                    {"type": "web_fetch_tool_result", "tool_use_id": "s", "content": DENIED},
                ],
            },
            [
                'calls web_fetch: {"url": "u"}',
                f'tool error of web_fetch {{"url": "u"}}: {json.dumps(DENIED)}',
            ],
        ),
        (
            {"promptFeedback": {"blockReason": "SAFETY"}},
            ["refusal: the prompt was blocked: SAFETY"],
        ),
        (
            [{"candidates": [{"content": {"parts": [{"text": t}]}}]} for t in "Ja"],
            ["assistant: Ja"],
        ),
        ({"generation": "Es", "stop_reason": "length"}, ["assistant: Es", f"{CUT} (length)"]),
        ({"results": [{"outputText": "Ja", "completionReason": "FINISH"}]}, ["assistant: Ja"]),
        ({"text": "Ja", "generation_id": "g", "finish_reason": "COMPLETE"}, ["assistant: Ja"]),
        ({"response": "Ja", "done": True}, ["assistant: Ja"]),
        ({"results": [{"text": "A search's result"}]}, []),
        ({"choices": []}, []),
    ],
)
def test_what_a_whole_reply_shows(document, shown):
    parts = parts_of(Conversation("m", [], reply_turns(whole(document))))
    assert [f"{part.caption}: {part.text}" for part in parts] == shown


def test_the_diff_sees_what_is_beside_the_words():
    def scored(logprob):
        return {
            "choices": [
                {"message": {"content": "Ja"}, "logprobs": {"content": [{"logprob": logprob}]}}
            ]
        }

    assert change(whole(scored(-0.1)), whole(scored(-0.9)))
    for name in ("model", "citations", "retrieved"):
        assert change(*(whole(chat({"content": "Ja"}, **{name: [each]})) for each in "ab"))


def test_an_error_inside_a_stream_is_shown():
    turns = reply_turns(sse([*streamed(gemini, 0)[:-1], {"error": {"code": 503}}]))
    assert turns[-2:] == [NO_END, Message("error", '{"code": 503}')]


def test_each_result_finds_its_call():
    calls = [{"id": q, "function": {"name": "search", "arguments": {"q": q}}} for q in "ab"]
    results = [
        {"role": "tool", "tool_call_id": q, "content": text}
        for q, text in (("b", "B"), ("x", "X"), ("a", ""))
    ]
    turns = asked_turns({"messages": [{"role": "assistant", "tool_calls": calls}, *results]})
    assert [(t.call, t.text) for t in turns[2:]] == [
        ('{"q": "b"}', "B"),
        ("", "X"),
        ('{"q": "a"}', ""),
    ]

    calls = [{"functionCall": {"name": name, "args": {"n": n}}} for n, name in enumerate("fgf")]
    results = [
        {"functionResponse": {"name": name, "response": {"error": name == "g"}}} for name in "gff"
    ]
    turns = asked_turns({"contents": [{"role": "model", "parts": calls}, {"parts": results}]})
    assert [(t.call, t.failed) for t in turns[3:]] == [
        ('{"n": 1}', True),
        ('{"n": 0}', False),
        ('{"n": 2}', False),
    ]
