"""Codings, framing, headers, targets and redirects: what goes in comes out."""

import gzip
import itertools
import zlib

import brotli
import httpx
import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from ragsnap.traffic import limits
from ragsnap.traffic.coding import zstd
from support.rig import outcome, sql
from support.standin import scripted

TEXT = "Kündigungsfrist и отпуск. ".encode() * 30_000
CODINGS = [
    ("gzip", gzip.compress),
    ("gzip", lambda data: gzip.compress(data[:9]) + gzip.compress(data[9:])),
    ("deflate", zlib.compress),
    ("deflate", lambda data: zlib.compress(data, wbits=-15)),
    ("br", lambda data: brotli.compress(data, quality=1)),
    ("zstd", zstd.compress),
    ("gzip, br", lambda data: brotli.compress(gzip.compress(data))),
]


def both(rig, ask):
    """What the client gets while recording, and what it gets in replay."""
    recorded = ask()
    rig.switch("replay")
    return recorded, ask()


def test_any_bytes_survive_the_round_trip(rig, upstream):
    upstream.answer = lambda seen: web.Response(
        body=seen.body[::-1], content_type="application/x-test"
    )
    numbers = itertools.count()

    @given(st.binary(max_size=3000))
    def check(data):
        path = f"/api/{next(numbers)}"
        assert rig.post(path, content=data + b"\x00\xff").content == b"\xff\x00" + data[::-1]
        replayed = rig.post(path, content=data + b"\x00\xff")
        assert (outcome(replayed), replayed.content) == ("hit", b"\xff\x00" + data[::-1])

    check()


@pytest.mark.parametrize(("coding", "compress"), CODINGS)
def test_a_coded_answer_is_decoded_and_described_truly(rig, upstream, coding, compress):
    upstream.answer = lambda _: web.Response(
        body=compress(TEXT), headers={"Content-Encoding": coding}
    )
    for raw in both(rig, lambda: rig.raw("GET /api/x")):
        head, body = raw.split(b"\r\n\r\n", 1)
        assert body == TEXT
        assert f"content-length: {len(TEXT)}".encode() in head.lower()
        assert b"content-encoding" not in head.lower()


@pytest.mark.parametrize(("coding", "compress"), CODINGS)
def test_a_coded_answer_that_ends_early_is_not_stored(rig, upstream, coding, compress):
    upstream.answer = lambda _: web.Response(
        body=compress(TEXT)[:-6], headers={"Content-Encoding": coding}
    )
    with pytest.raises(httpx.TransportError):
        rig.get("/api/x")
    assert rig.status()["answers"] == 0


@pytest.mark.parametrize(("coding", "compress"), CODINGS)
def test_an_answer_that_inflates_past_the_limit_is_refused(
    rig, upstream, monkeypatch, coding, compress
):
    monkeypatch.setattr(limits, "BODY_BYTES", limits.MIB // 2)
    upstream.answer = lambda _: web.Response(
        body=compress(TEXT), headers={"Content-Encoding": coding}
    )
    reply = rig.get("/api/x")
    assert (reply.status_code, outcome(reply)) == (502, "error")
    assert "larger than the limit of 0.5 MiB" in reply.text


@pytest.mark.parametrize("kind", [b"text/html", b"text/event-stream"])
def test_a_chunked_answer_has_one_kind_of_framing(start, kind):
    split_character = b"2\r\na\xd1\r\n1\r\n\x8f\r\n0\r\n\r\n"
    head = b"HTTP/1.1 200 OK\r\nContent-Type: %s\r\nTransfer-Encoding: chunked\r\n\r\n" % kind
    with scripted(head + split_character) as url:
        rig = start({"api": url})
        for raw in both(rig, lambda: rig.raw("GET /api/x").lower()):
            assert (b"content-length" in raw) != (b"transfer-encoding" in raw)
    assert rig.get("/api/x").content == "aя".encode()


def test_a_204_and_a_head_leave_the_connection_clean(rig, upstream):
    upstream.answer = lambda seen: (
        web.Response(status=204) if seen.path == "/none" else web.Response(text="next")
    )
    for raw in both(rig, lambda: rig.raw("GET /api/none", "HEAD /api/x", "GET /api/x")):
        empty, head, full, body = raw.split(b"\r\n\r\n")
        assert empty.startswith(b"HTTP/1.1 204") and b"transfer-encoding" not in empty.lower()
        assert head.startswith(b"HTTP/1.1 200") and b"content-length: 4" in head.lower()
        assert full.startswith(b"HTTP/1.1 200") and body == b"next"


def test_a_client_with_no_copy_never_gets_a_304(rig, upstream):
    upstream.answer = lambda seen: (
        web.Response(status=304) if "If-None-Match" in seen.headers else {"whole": 1}
    )
    conditional = {"If-None-Match": '"v1"'}
    assert rig.get("/api/x", headers=conditional).status_code == 304
    rig.switch("replay")
    assert outcome(rig.get("/api/x")) == "miss"
    assert rig.get("/api/x", headers=conditional).status_code == 304
    rig.switch("record")
    assert rig.get("/api/x").json() == {"whole": 1}


def test_repeated_headers_survive_in_order_and_hop_by_hop_ones_do_not(start):
    head = b"Link: <b>\r\nConnection: close, X-Hop\r\nX-Hop: 1\r\n"
    head += b"Keep-Alive: 5\r\nLink: <a>\r\nX-Name: M\xfcller\r\n"
    with scripted(b"HTTP/1.1 200 OK\r\n" + head + b"Content-Length: 2\r\n\r\nok") as url:
        rig = start({"api": url})
        for reply in both(rig, lambda: rig.get("/api/x")):
            assert reply.headers.get_list("link") == ["<b>", "<a>"]
            assert reply.headers["x-name"] == "Müller"
            assert not {"x-hop", "keep-alive"} & reply.headers.keys()


def test_the_proxy_adds_no_header_and_keeps_no_cookie(rig, upstream):
    upstream.answer = lambda _: web.Response(headers={"Set-Cookie": "session=1"})
    rig.raw("GET /api/1", "GET /api/2\nX-Two: b\nX-Two: a\nX-Ragsnap-Run: r\nTE: trailers")
    assert [(name.lower(), value) for name, value in upstream.seen[1].headers.items()] == [
        ("host", f"127.0.0.1:{upstream.port}"),
        ("x-two", "b"),
        ("x-two", "a"),
    ]


@pytest.mark.parametrize(
    "target",
    [
        "/a%2Fb%3Ac?q=x%20y%2B",
        "/https://example.org//a?b=%7e",
        "/a/../b?",
        "//example.org/@x",
        "?q=1",
        "/" + "x" * 20_000,
    ],
    ids=lambda target: target[:30],
)
def test_the_target_is_forwarded_raw_after_the_base_path(start, upstream, target):
    start({"api": f"{upstream.url}/base/"}).raw(f"GET /api{target}")
    assert [seen.target for seen in upstream.seen] == [f"/base{target}"]


def test_a_redirect_leads_back_through_the_proxy_on_any_port(start, upstream):
    def answer(seen):
        there = {
            "/v1/old": f"{upstream.url}/v1/new?a=1",
            "/v1/away": "https://example.org/v1/x",
        }.get(seen.path)
        return (
            web.Response(status=302, headers={"Location": there}) if there else {"at": seen.target}
        )

    upstream.answer = answer
    first = start({"api": f"{upstream.url}/v1"})
    assert first.get("/api/old").status_code == 302
    assert len(upstream.seen) == 1
    assert first.get("/api/old", follow_redirects=True).json() == {"at": "/v1/new?a=1"}
    assert first.get("/api/away").headers["location"] == "https://example.org/v1/x"

    later = start({"api": {"url": upstream.url, "port": 0}}, "replay")
    for base in (f"{later.url}/api", f"{later.url}/@other/api", later.proxy.own_urls["api"]):
        reply = later.get(f"{base}/old", follow_redirects=True)
        assert (str(reply.url), outcome(reply)) == (f"{base}/new?a=1", "hit")


def test_one_page_under_a_hundred_requests_is_stored_once(rig, upstream):
    upstream.answer = lambda _: web.Response(body=TEXT)
    for number in range(100):
        rig.get(f"/api/{number}")
    assert sql(rig.file, "SELECT count(*) FROM bodies WHERE size > 0") == [(1,)]


def test_a_large_request_passes_and_one_past_the_limit_is_refused_unread(rig, upstream):
    upstream.answer = lambda seen: {"size": len(seen.body)}
    assert rig.post("/api/x", content=b"x" * 3_000_000).json() == {"size": 3_000_000}
    with rig.connect() as connection:
        connection.sendall(
            b"POST /api/x HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999999999\r\n\r\n"
        )
        assert b"413" in (reply := connection.recv(9999)) and b"limit of 64 MiB" in reply
    deep = rig.post(
        "/api/x", content="[" * 5000 + "]" * 5000, headers={"Content-Type": "application/json"}
    )
    assert (deep.status_code, outcome(deep), len(upstream.seen)) == (400, "error", 1)


def test_a_client_that_expects_100_continue_gets_it(rig):
    with rig.connect() as connection:
        connection.sendall(
            b"POST /api/x HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2\r\n"
            b"Expect: 100-continue\r\n\r\n"
        )
        assert connection.recv(999) == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(b"hi")
        assert connection.recv(999).startswith(b"HTTP/1.1 200")


@pytest.mark.parametrize(("first", "last"), [(0, 19), (20, 59)])
def test_a_range_of_a_coded_body_stays_coded(rig, upstream, first, last):
    packed = gzip.compress(TEXT)
    part, stated = packed[first : last + 1], f"bytes {first}-{last}/{len(packed)}"
    headers = {"Content-Encoding": "gzip", "Content-Range": stated, "Repr-Digest": "sha-256=:x:"}
    upstream.answer = lambda _: web.Response(status=206, body=part, headers=headers)
    for raw in both(rig, lambda: rig.raw(f"GET /api/x\nRange: bytes={first}-{last}")):
        head, body = raw.split(b"\r\n\r\n", 1)
        assert body == part
        for name, value in headers.items():
            assert f"{name}: {value}".lower().encode() in head.lower()


def test_a_range_that_covers_a_whole_coded_body_is_decoded_and_restated(rig, upstream):
    packed = gzip.compress(TEXT)
    headers = {
        "Content-Encoding": "gzip",
        "Content-Range": f"bytes 0-{len(packed) - 1}/{len(packed)}",
    }
    upstream.answer = lambda _: web.Response(status=206, body=packed, headers=headers)
    for reply in both(rig, lambda: rig.get("/api/x", headers={"Range": "bytes=0-"})):
        assert reply.content == TEXT
        assert reply.headers["content-range"] == f"bytes 0-{len(TEXT) - 1}/{len(TEXT)}"


@pytest.mark.parametrize(
    ("named", "body"),
    [("UTF-8", b"ok"), ("none", b"ok"), ("UTF-8, gzip", gzip.compress(b"ok", mtime=0))],
)
def test_a_word_that_is_no_coding_is_overlooked(rig, upstream, named, body):
    upstream.answer = lambda _: web.Response(body=body, headers={"Content-Encoding": named})
    for reply in both(rig, lambda: rig.get("/api/x")):
        assert (reply.status_code, reply.content) == (200, b"ok")


@pytest.mark.parametrize("coding", ["gzip", "identity"])
def test_a_checksum_stays_only_with_the_bytes_that_it_was_taken_of(rig, upstream, coding):
    sums = dict.fromkeys(["content-digest", "repr-digest", "digest", "content-md5"], "x")
    body = gzip.compress(b"ok", mtime=0) if coding == "gzip" else b"ok"
    upstream.answer = lambda _: web.Response(
        body=body, headers={"Content-Encoding": coding, **sums}
    )
    for reply in both(rig, lambda: rig.get("/api/x")):
        assert sums.keys() & reply.headers.keys() == (set() if coding == "gzip" else sums.keys())
