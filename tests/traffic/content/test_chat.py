import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ragsnap.traffic.content.chat.reading import asked_turns, reply_turns
from ragsnap.traffic.content.chat.turns import Message
from ragsnap.traffic.content.tokens import bill_of
from ragsnap.traffic.messages import Request, Response
from ragsnap.traffic.upstream import unaddressed


def whole(document):
    return Response(200, (("content-type", "application/json"),), json.dumps(document).encode())


def events(*documents):
    body = "".join(f"data: {json.dumps(each)}\n\n" for each in documents)
    return Response(200, (("content-type", "text/event-stream"),), body.encode())


def lines(*documents):
    body = "".join(f"{json.dumps(each)}\n" for each in documents)
    return Response(200, (("content-type", "application/x-ndjson"),), body.encode())


def delta(**values):
    return {"choices": [{"index": 0, "delta": values}], "usage": None}


ARGUMENTS = '{"q": "мир"}'
CALL = {"function": {"name": "search", "arguments": ARGUMENTS}}
OLLAMA_CALL = {"function": {"name": "search", "arguments": {"q": "мир"}}}
USE = {"type": "tool_use", "name": "search", "input": {"q": "мир"}}
SAID = {"role": "assistant", "content": "Ich suche.", "tool_calls": [CALL]}
TEXT = {"type": "text", "text": "Ich suche."}
CHAT_USAGE = {"prompt_tokens": 30, "completion_tokens": 7}
CACHED = {"input_tokens": 10, "cache_read_input_tokens": 20, "output_tokens": 1}
RESPONSE = {
    "output": [
        {"type": "message", "role": "assistant", "content": [TEXT]},
        {"type": "function_call", **CALL["function"]},
    ],
    "usage": {"input_tokens": 30, "output_tokens": 7},
}
REPLIES = {
    "chat": whole({"choices": [{"index": 0, "message": SAID}], "usage": CHAT_USAGE}),
    "chat stream": events(
        delta(content="Ich "),
        delta(content="suche."),
        delta(tool_calls=[{"index": 0, "function": {"name": "search", "arguments": '{"q": '}}]),
        delta(tool_calls=[{"index": 0, "function": {"arguments": '"мир"}'}}]),
        {"choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls"}]},
        {"choices": [], "usage": CHAT_USAGE},
    ),
    "responses": whole(RESPONSE),
    "responses stream": events(
        {"type": "response.created", "response": {"output": [], "usage": None}},
        {"type": "response.output_text.delta", "delta": "Ich suche."},
        {"type": "response.completed", "response": RESPONSE},
    ),
    "anthropic": whole(
        {"type": "message", "role": "assistant", "content": [TEXT, USE]}
        | {"usage": CACHED | {"output_tokens": 7}}
    ),
    "anthropic stream": events(
        {"type": "message_start", "message": {"type": "message", "usage": CACHED}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"text": "Ich suche."}},
        {"type": "content_block_start", "index": 1, "content_block": USE | {"input": {}}},
        {"type": "content_block_delta", "index": 1, "delta": {"partial_json": ARGUMENTS}},
        {
            "type": "message_delta",
            "delta": {"stop_reason": "tool_use"},
            "usage": {"output_tokens": 7},
        },
    ),
    "ollama stream": lines(
        {"message": {"content": "Ich "}, "done": False},
        {"message": {"content": "suche.", "tool_calls": [OLLAMA_CALL]}, "done": False},
        {"message": {"content": ""}, "done": True, "prompt_eval_count": 30, "eval_count": 7},
    ),
}
TURNS = [Message("assistant", "Ich suche."), Message("tool call", ARGUMENTS, "search")]


@pytest.mark.parametrize("shape", REPLIES)
def test_a_reply_reads_the_same_in_every_shape(shape):
    assert reply_turns(REPLIES[shape]) == TURNS
    bill = bill_of(Request("llm", "POST", "/"), REPLIES[shape], unaddressed(None).tokens)
    assert (bill.total("input_tokens"), bill.total("output_tokens")) == (30, 7)


@pytest.mark.parametrize(
    "asked",
    [
        {
            "messages": [
                {"role": "system", "content": "Kurz."},
                SAID,
                {"role": "tool", "content": "nichts"},
            ]
        },
        {
            "instructions": "Kurz.",
            "input": [
                *RESPONSE["output"],
                {"type": "function_call_output", "call_id": "c", "output": "nichts"},
            ],
        },
        {
            "system": [{"type": "text", "text": "Kurz."}],
            "messages": [
                {"role": "assistant", "content": [TEXT, USE]},
                {"role": "user", "content": [{"type": "tool_result", "content": "nichts"}]},
            ],
        },
    ],
)
def test_a_request_reads_the_same_in_every_shape(asked):
    assert asked_turns(asked) == [
        Message("system", "Kurz."),
        *TURNS,
        Message("tool result", "nichts", "search", ARGUMENTS),
    ]


def test_a_stream_that_states_no_usage_has_no_tokens():
    assert (
        bill_of(Request("llm", "POST", "/"), events(delta(content="Ja")), unaddressed(None).tokens)
        is None
    )


KEYS = "messages role content text type output choices delta index tool_calls function name usage"
KEYS += " candidates parts message done error object item contentBlockDelta toolResult action"
values = st.recursive(
    st.sampled_from([None, 1, "message", "tool_use", "tool_result", "x_call", "message_start"]),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(KEYS.split()), inner),
)


@given(values)
def test_any_json_gives_turns_of_text(value):
    turns = (
        reply_turns(whole(value))
        + reply_turns(events(value, value))
        + asked_turns({"messages": value})
    )
    assert all(isinstance(turn.text + turn.role + turn.tool, str) for turn in turns)
