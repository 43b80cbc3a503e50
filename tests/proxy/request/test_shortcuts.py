"""What the proxy remembers in order to be quick never changes an answer."""

import json

import pytest
from aiohttp import web

from ragsnap.store.snapshot import Snapshot
from support.rig import everything_in, outcome


def test_a_header_that_does_not_count_is_forwarded_as_each_client_sent_it(start, upstream):
    rig = start({"api": upstream.url}, mode="live", snapshot=None)
    for trace in "ab":
        rig.get("/api/x", headers={"X-Trace": trace})
    assert [seen.headers["X-Trace"] for seen in upstream.seen] == ["a", "b"]


def test_a_header_that_counts_tells_repeated_requests_apart(start, upstream):
    upstream.answer = lambda seen: {"tenant": seen.headers["X-Tenant"]}
    rig = start({"api": {"url": upstream.url, "match_headers": ["x-tenant"]}})
    for number, tenant in enumerate("abab"):
        reply = rig.get("/api/x", headers={"X-Tenant": tenant, "X-Trace": str(number)})
        assert reply.json() == {"tenant": tenant}
    assert rig.counts() == {"recorded": 2, "hit": 2}


def test_a_request_that_comes_again_with_another_key_has_that_one_removed(rig, upstream):
    statuses = [401, 200]
    upstream.answer = lambda seen: web.Response(
        status=statuses.pop(0), text=seen.headers["Authorization"]
    )
    for key in ("old-key-0123456789", "new-key-0123456789"):
        reply = rig.get("/api/x", headers={"Authorization": f"Bearer {key}"})
    assert outcome(reply) == "recorded"
    assert b"0123456789" not in everything_in(rig.file)


def test_a_hit_is_the_same_on_a_connection_that_stays_open_and_on_one_that_closes(rig, upstream):
    upstream.answer = lambda _: web.Response(text="Größe", headers={"X-Name": "Müller"})
    rig.get("/api/x")
    rig.switch("replay")

    def essentials(reply):
        head, body = reply.split(b"\r\n\r\n")
        lines = head.lower().split(b"\r\n")
        return {
            line for line in lines if not line.startswith((b"date:", b"server:", b"connection:"))
        }, body

    _, kept_open, closed = rig.raw("GET /api/x", "GET /api/x").split(b"HTTP/1.1 ")
    assert essentials(kept_open) == essentials(closed)
    assert kept_open.endswith("Größe".encode()) and b"connection: close" in closed.lower()


def test_an_http_1_0_client_gets_its_hit_and_a_closed_connection(rig, upstream):
    upstream.answer = lambda _: web.Response(text="whole")
    rig.get("/api/x")
    rig.switch("replay")
    with rig.connect() as connection:
        connection.sendall(b"GET /api/x HTTP/1.0\r\nHost: localhost\r\n\r\n")
        raw = b"".join(iter(lambda: connection.recv(1 << 16), b""))
    assert raw.startswith(b"HTTP/1.0 200") and raw.endswith(b"\r\n\r\nwhole")


LONG = "Größe und Gewicht. " * 500


def test_a_long_request_that_comes_again_keeps_its_own_answer_and_body(rig, upstream):
    upstream.answer = lambda seen: {"end": seen.body[-3:].decode()}
    for end in "abab":
        assert rig.post("/api/x", json={"text": LONG + end}).json() == {"end": end + '"}'}
    assert rig.counts() == {"recorded": 2, "hit": 2}


@pytest.mark.parametrize("extra", [{}, {"api_key": "new-key-0123456789"}])
def test_a_long_request_that_is_recorded_at_its_second_try_is_stored_as_ever(rig, upstream, extra):
    statuses = [401, 200]
    upstream.answer = lambda _: web.Response(status=statuses.pop(0))
    for _ in range(2):
        rig.post("/api/x", json={"text": LONG, **extra})
    with Snapshot(rig.file) as file:
        assert [json.loads(each.request.body) for each in file.requests()] == [{"text": LONG}]
