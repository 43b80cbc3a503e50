import base64
import json
import random
from itertools import pairwise

import pytest

from ragsnap.traffic.credentials.answers import redact_answer, restore_answer
from ragsnap.traffic.credentials.values import Secrets
from ragsnap.traffic.messages import Response
from ragsnap.traffic.protocols.eventstream import MEDIA_TYPE, FrameParser, events, framed
from ragsnap.traffic.quality import documents
from ragsnap.traffic.rules import Rules

KEY = "sk-4f9a1c7e2b8d4e6fa0b35c91"
# Bedrock's own `messageStart`.
REAL = base64.b64decode(
    "AAAAjgAAAFLukeFCCzpldmVudC10eXBlBwAMbWVzc2FnZVN0YXJ0DTpjb250ZW50LXR5cGUHABBhcHBsaWNhdGlvbi9q"
    "c29uDTptZXNzYWdlLXR5cGUHAAVldmVudHsicCI6ImFiY2RlZmdoaWprbG1ub3BxIiwicm9sZSI6ImFzc2lzdGFudCJ9"
    "9FCslQ=="
)


def event(name, payload):
    return framed({":event-type": name, ":message-type": "event"}, json.dumps(payload).encode())


def converse(text):
    return event("contentBlockDelta", {"delta": {"text": text}})


def invoke(text):
    inner = json.dumps({"delta": {"text": text}}).encode()
    return event("chunk", {"bytes": base64.b64encode(inner).decode()})


def stream(*frames):
    return Response(200, (("content-type", MEDIA_TYPE),), b"".join(frames))


def test_a_real_frame_is_read_and_written():
    (frame,) = events(REAL)
    assert frame.document["messageStart"]["role"] == "assistant"
    assert framed(frame.headers, frame.payload) == REAL


def test_events_chunks_and_failures_as_documents():
    throttled = {":message-type": "exception", ":exception-type": "throttlingException"}
    broken = {":message-type": "error", ":error-code": "Internal", ":error-message": "Oh"}
    frames = (
        converse("ä"),
        invoke("я"),
        framed(throttled, b'{"message":"Wait"}'),
        framed(broken, b""),
    )
    assert documents(stream(*frames)) == [
        {"contentBlockDelta": {"delta": {"text": "ä"}}},
        {"delta": {"text": "я"}},
        {"error": {"type": "throttlingException", "message": "Wait"}},
        {"error": {"type": "Internal", "message": "Oh"}},
    ]


def test_a_stream_may_be_cut_anywhere_and_ends_at_damage():
    body = REAL + invoke("я")
    for at in range(len(body)):
        parser = FrameParser()
        assert parser.feed(body[:at]) + parser.feed(body[at:]) == events(body)
        damaged = body[:at] + bytes([body[at] ^ 1]) + body[at + 1 :]
        assert events(damaged) == events(body[:at]) == events(body)[: at >= len(REAL)]


@pytest.mark.parametrize("frame", [converse, invoke])
@pytest.mark.parametrize("seed", range(8))
def test_a_credential_is_hidden_and_restored_in_sound_frames(frame, seed):
    text = f"Ключ {KEY} bitte"
    cuts = [0, *sorted(random.Random(seed).sample(range(len(text)), seed)), len(text)]
    frames = [frame(text[a:b]) for a, b in pairwise(cuts)]
    live = stream(REAL, *frames, framed({":error-message": KEY}, b""))

    def said(answer):
        _, *found, last = documents(answer)
        assert (len(found), last) == (len(frames), {"": ""})
        return "".join(each.get("contentBlockDelta", each)["delta"]["text"] for each in found)

    for secrets in Secrets([KEY]), Secrets(known=[KEY]):
        stored = redact_answer(live, Rules(), secrets)
        assert KEY not in said(stored)
        assert KEY.encode() not in stored.body
    assert documents(restore_answer(stored, secrets)) == documents(live)
    assert redact_answer(live, Rules(), Secrets(["another-secret-value"])).body == live.body
