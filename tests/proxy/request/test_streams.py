import asyncio
import threading
import time

import httpx
import pytest

from ragsnap.proxy.request import streams
from ragsnap.store.snapshot import Snapshot
from ragsnap.traffic import limits
from support.rig import eventually, outcome
from support.standin import begin_stream


@pytest.mark.parametrize("kind", ["text/event-stream", "application/x-ndjson", "text/plain"])
def test_the_client_has_each_event_before_the_next_is_sent(rig, upstream, kind):
    received = threading.Semaphore(0)

    async def answer(seen):
        reply = await begin_stream(seen, kind)
        for number in range(3):
            await reply.write(b"data: %d\n" % number)
            assert await asyncio.to_thread(received.acquire, timeout=10)
        return reply

    upstream.answer = answer
    with rig.http.stream("GET", "/api/s") as reply:
        lines = [line for line in reply.iter_lines() if not received.release()]
    assert lines == ["data: 0", "data: 1", "data: 2"]
    rig.switch("replay")
    assert rig.get("/api/s").text == "data: 0\ndata: 1\ndata: 2\n"


@pytest.mark.parametrize("last", [b"data: [DONE]\n\n", b"data: bye\n\n"])
def test_a_stream_is_stored_when_the_client_hangs_up_at_its_last_event(rig, upstream, last):
    async def answer(seen):
        reply = await begin_stream(seen)
        await reply.write(last)
        await asyncio.sleep(0.05)
        return reply

    upstream.answer = answer
    with rig.http.stream("GET", "/api/s") as reply:
        assert next(reply.iter_raw()) == last
        if b"[DONE]" in last:  # to an SDK this is the whole answer, so it must be on disk by now
            with Snapshot(rig.file) as snapshot:
                assert snapshot.count() == 1
    eventually(lambda: rig.counts() == {"recorded": 1})
    assert rig.get("/api/s").content == last


def test_a_stream_that_dies_is_not_stored_and_the_client_sees_the_break(rig, upstream):
    async def answer(seen):
        reply = await begin_stream(seen)
        await reply.write(b"data: 1\n\ndata: 2\n\n")
        await asyncio.sleep(0.1)
        seen.request.transport.abort()
        return reply

    upstream.answer = answer
    received = b""
    with pytest.raises(httpx.RemoteProtocolError), rig.http.stream("GET", "/api/s") as reply:
        for piece in reply.iter_raw():
            received += piece
    assert received == b"data: 1\n\ndata: 2\n\n"
    rig.switch("replay")
    assert outcome(rig.get("/api/s")) == "miss"


def endless(size):
    async def answer(seen):
        reply = await begin_stream(seen)
        while seen.request.transport:
            await reply.write(b"x" * size)
            await asyncio.sleep(0.005)
        return reply

    return answer


@pytest.mark.parametrize(
    ("limit", "value", "size"), [("BODY_BYTES", 1 << 20, 1 << 17), ("STREAM_SECONDS", 0.2, 1)]
)
def test_a_stream_that_never_ends_is_cut_at_the_cap_and_reported(
    rig, upstream, monkeypatch, limit, value, size
):
    monkeypatch.setattr(limits, limit, value)
    upstream.answer = endless(size)
    with pytest.raises(httpx.RemoteProtocolError):
        rig.get("/api/s")
    (problem,) = rig.control.problems("default")
    assert "limit" in problem["message"] and "not recorded" in problem["message"]
    assert rig.counts() == {"error": 1}


def test_an_endless_stream_is_let_go_after_its_client_has_left(rig, upstream, monkeypatch):
    monkeypatch.setattr(streams, "_GRACE_SECONDS", 0.1)
    upstream.answer = endless(1)
    with rig.http.stream("GET", "/api/s") as reply:
        next(reply.iter_raw())
    eventually(lambda: rig.counts() == {"error": 1})


def test_replay_keeps_the_recorded_pace_on_request(start, upstream):
    async def answer(seen):
        reply = await begin_stream(seen)
        await reply.write(b"early")
        await asyncio.sleep(0.3)
        await reply.write(b"late")
        return reply

    upstream.answer = answer
    rig = start({"api": upstream.url}, paced=True)
    rig.get("/api/s")
    rig.switch("replay")
    began = time.monotonic()
    assert rig.get("/api/s").content == b"earlylate"
    assert time.monotonic() - began >= 0.29


SSE, NDJSON = "text/event-stream", "application/x-ndjson"
DELTA = (
    b'data: {"choices": [{"text": "data: [DONE] event: message_stop event: response.completed"}], '
    b'"output": [], "content": [{}]}\n\n'
)
TOOL_CALL = b'{"message":{"arguments":{"done":true}},"done":false}\n'
CHATS = [
    ("openai", "/chat/completions", SSE, DELTA, b"data: [DONE]\n\n"),
    ("openai", "/chat/completions", SSE, DELTA, b"data:[DONE]\r\r"),
    ("openai", "/chat/completions", SSE, DELTA, b"data: [DONE]\n"),
    ("openai", "/responses", SSE, DELTA, b"event: response.completed\ndata: {}\n\n"),
    ("openai", "/responses", SSE, DELTA, b'data: {"type": "response.incomplete"}\n\n'),
    ("anthropic", "/v1/messages", SSE, DELTA, b"event: message_stop\r\ndata: {}\r\n\r\n"),
    ("ollama", "/api/chat", NDJSON, TOOL_CALL, b'{"done": true}\n'),
    ("ollama", "/api/chat", NDJSON, TOOL_CALL, b'{"done":true}'),
]


def streaming(kind, *pieces, then=None):
    async def answer(seen):
        reply = await begin_stream(seen, kind)
        for piece in pieces:
            await reply.write(piece)
            await asyncio.sleep(0.01)
        while then == "ping" and seen.request.transport:
            await reply.write(b"\n")
            await asyncio.sleep(0.02)
        while then == "linger" and seen.request.transport:
            await asyncio.sleep(0.02)
        if then == "abort":
            seen.request.transport.abort()
        return reply

    return answer


@pytest.mark.parametrize(("preset", "path", "kind", "text", "end"), CHATS)
def test_the_end_marker_ends_the_answer_though_the_upstream_lingers(
    start, upstream, preset, path, kind, text, end
):
    rig = start({preset: {"url": upstream.url, "timeout": 3}})
    upstream.answer = streaming(kind, text, end[:9], end[9:], then="linger")
    received = b""
    with rig.http.stream("POST", f"/{preset}{path}") as reply:
        for piece in reply.iter_raw():
            received += piece
            if received == text + end:
                with Snapshot(rig.file) as snapshot:
                    assert snapshot.count() == 1
    again = rig.post(f"/{preset}{path}")
    assert (received, again.content, outcome(again)) == (text + end, text + end, "hit")


@pytest.mark.parametrize("then", ["ping", "abort"])
def test_what_the_upstream_does_after_its_end_marker_loses_nothing(rig, upstream, then):
    upstream.answer = streaming(SSE, b"data: [DONE]\n\n", then=then)
    assert rig.get("/api/s").content.startswith(b"data: [DONE]\n\n")
    assert outcome(rig.get("/api/s")) == "hit"


@pytest.mark.parametrize(
    ("marker", "kind", "text", "end"),
    [
        ('"done":true', NDJSON, TOOL_CALL, b'{"done":true}\n'),
        ("END", SSE, b"data: THE END\n\n", b"data: END\n\n"),
        ("data: [DONE]", SSE, b"data: it says\ndata: [DONE]\n\n", b"data: [DONE]\n\n"),
    ],
)
def test_a_marker_inside_the_text_ends_nothing(
    start, upstream, monkeypatch, marker, kind, text, end
):
    monkeypatch.setattr(streams, "_CLOSE_SECONDS", 0)
    rig = start({"api": {"url": upstream.url, "stream_end": marker, "timeout": 3}})
    upstream.answer = streaming(kind, text, text, end, then="linger")
    assert rig.get("/api/s").content == text + text + end


@pytest.mark.parametrize(
    ("preset", "path", "kind", "broken"),
    [
        ("openai", "/chat/completions", SSE, DELTA),
        ("openai", "/chat/completions", SSE, b""),
        ("openai", "/completions", SSE, b'data: {"error":\ndata: "down"}\n\ndata: [DONE]\n\n'),
        ("openai", "/responses", SSE, b'event: response.completed\ndata: {"type": "resp'),
        ("openai", "/responses", SSE, b'data: {"type": "response.failed"}\r\r'),
        ("anthropic", "/v1/messages", SSE, DELTA),
        ("ollama", "/api/chat", NDJSON, TOOL_CALL),
    ],
)
def test_a_chat_that_fails_or_closes_early_is_an_outage_and_is_asked_again(
    start, upstream, preset, path, kind, broken
):
    rig = start({preset: upstream.url})
    upstream.answer = streaming(kind, broken)
    assert rig.post(f"/{preset}{path}").content == broken
    assert [each["code"] for each in eventually(lambda: rig.control.problems("default"))] == [
        "outage"
    ]
    whole = {"choices": [{"text": "a"}], "output": [], "stop_reason": "end_turn", "done": True}
    upstream.answer = lambda _: whole
    assert rig.post(f"/{preset}{path}").json() == whole


@pytest.mark.parametrize(
    ("rules", "path", "kind"),
    [
        ({}, "/chat/completions", SSE),
        ({"preset": "lightrag"}, "/query/stream", NDJSON),
        (
            {"preset": "openai", "routes": [{"path": "*/completions", "needs_stream_end": False}]},
            "/chat/completions",
            SSE,
        ),
    ],
)
def test_a_stream_that_has_no_marker_is_good(start, upstream, rules, path, kind):
    rig = start({"api": {"url": upstream.url, **rules}})
    upstream.answer = streaming(kind, DELTA if kind == SSE else b'{"response": "a"}\n')
    assert [outcome(rig.post(f"/api{path}")) for _ in range(2)] == ["recorded", "hit"]
