"""Shapes of usage that the shared traffic lacks, and the ones that are easiest to get wrong."""

import json

import pytest

from ragsnap.traffic.content.tokens import bill_of
from ragsnap.traffic.messages import Request, Response
from ragsnap.traffic.upstream import unaddressed

BILLED = {"billed_units": {"input_tokens": 30, "output_tokens": 7}, "tokens": {"input_tokens": 99}}
GEMINI = {"promptTokenCount": 20, "toolUsePromptTokenCount": 10, "thoughtsTokenCount": 7}
STEPS = [{"input_tokens": 25, "output_tokens": 5}, {"input_tokens": 5, "output_tokens": 2}]
METRICS = {"inputTokenCount": 10, "cacheReadInputTokenCount": 20, "outputTokenCount": 7}


def tokens(*events, headers=()):
    body = "".join(f"data: {json.dumps(each)}\n\n" for each in events).encode()
    answer = Response(200, (("content-type", "text/event-stream"), *headers), body)
    bill = bill_of(Request("llm", "POST", "/"), answer, unaddressed(None).tokens)
    return bill and (bill.total("input_tokens"), bill.total("output_tokens"))


@pytest.mark.parametrize(
    "events",
    [
        [{"usage": STEPS[1] | {"iterations": STEPS}}],
        [
            {"message": {"usage": {"input_tokens": 30}}},
            {"usage": {"input_tokens": 0, "output_tokens": 7}},
        ],
        [{"usage": {"prompt_tokens": 30, "completion_tokens": 2, "total_tokens": 37}}],
        [[{"usageMetadata": {"promptTokenCount": 20}}, {"usageMetadata": GEMINI}]],
        [{"type": "message-end", "delta": {"usage": BILLED}}],
        [{"event_type": "stream-end", "response": {"meta": BILLED}}],
        [{"generation_token_count": 1, "amazon-bedrock-invocationMetrics": METRICS}],
        [{"result": {"usage": {"inputTextTokens": "30", "completionTokens": "7"}}}],
        [{"prompt_eval_count": 30, "eval_count": 7}],
    ],
)
def test_every_vendors_words_are_read(events):
    assert tokens(*events) == (30, 7)


@pytest.mark.parametrize(
    "reply",
    [
        {"usage": {"total_tokens": 30}},
        {"data": [{"usage": {"prompt_tokens": 15}}] * 2},
        {"predictions": [{"embeddings": {"statistics": {"token_count": 15.0}}}] * 2},
    ],
)
def test_embeddings_have_only_input(reply):
    assert tokens(reply) == (30, 0)


def test_bedrock_may_count_only_in_headers():
    assert tokens({}, headers=[("X-Amzn-Bedrock-Input-Token-Count", "30")]) == (30, 0)


@pytest.mark.parametrize("odd", [None, True, -1, 1e300, "²", "viel", [], [[1]], {"a": [None]}])
def test_what_is_no_count_is_unknown(odd):
    reply = dict.fromkeys(("model", "output", "data", "id", "usageMetadata"), odd)
    assert tokens(odd, reply | {"usage": {"prompt_tokens": odd, "iterations": odd}}) is None
