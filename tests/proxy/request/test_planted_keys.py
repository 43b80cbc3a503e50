"""Wherever a key is planted it is kept out, and keeping it out never makes two requests one."""

import json
import re
import string
from urllib.parse import quote

import httpx
import pytest
from aiohttp import web
from hypothesis import given, settings
from hypothesis import strategies as st

from ragsnap.traffic.messages import Request
from ragsnap.traffic.upstream import Service, unaddressed
from support.command import ragsnap, serve
from support.rig import everything_in, outcome

CORE = "Zq7x0123456789Wv"  # No spelling changes this part of a key.
KEY = f"k+{CORE}/=é"
GOOGLE = f"AIza{CORE}{'b' * 19}"
URL = f"https://shop.example/a?x=1&api_key={quote(KEY, safe='')}"
LOGIN = f"https://anna:{quote(KEY, safe='')}@shop.example/a"

PLANTED = {
    "upper case": {"json": {"API_KEY": KEY}},
    "hyphen": {"json": {"options": {"api-key": KEY}}},
    "list": {"json": {"api_key": [KEY, "other"]}},
    "form": {"data": {"Api-Key": KEY}},
    "query": {"params": {"Access-Token": KEY}},
    "upload": {"data": {"API-KEY": KEY}, "files": {"file": b"text"}},
    "ndjson": {"content": json.dumps({"API_KEY": KEY}) + "\n{}\n"},
    "tool's header": {"json": {"tools": [{"headers": {"Authorization": f"Bearer {KEY}"}}]}},
    "tool's token": {"json": {"tools": [{"type": "mcp", "authorization": KEY}]}},
    "refresh": {"data": {"grant_type": "refresh_token", "refresh_token": KEY}},
    "URL in JSON": {"json": {"url": URL}},
    "URL in escaped JSON": {
        "content": json.dumps([URL]).replace("/", "\\/").replace("&", "\\u0026")
    },
    "URL in a form": {"data": {"url": URL}},
    "URL in the query": {"params": {"url": URL}},
    "URL in the path": {"path": quote(URL, safe="")},
    "login in JSON": {"json": {"url": LOGIN}},
    "login in the path": {"path": LOGIN},
    "login in a form": {"data": {"url": LOGIN}},
    "JSON in a string": {"json": {"arguments": json.dumps({"api_key": CORE})}},
    "JSON in a form": {"data": {"payload": json.dumps({"api_key": CORE})}},
    "listed header": {"json": {"headers": [{"name": "Authorization", "value": f"Bearer {CORE}"}]}},
    "wrapped": {"json": {"api_key": {"value": CORE}}},
    "bracketed": {"params": {"auth[api_key]": CORE}},
    "URL in a URL": {"json": {"url": f"https://a.example/?next=b%2F%3Fapi_key%3D{CORE}"}},
    "Google's parameter": {"params": {"key": GOOGLE}},
    "shape in a prompt": {"json": {"prompt": f"Mein Schlüssel:\nsk-proj-{CORE}abcd"}},
    "late in a long prompt": {
        "json": {"prompt": "Ein Wort. " * 200 + f"sk-{CORE}abcd, api_key={CORE}"}
    },
    "shape in the path": {"path": f"fc-{CORE.encode().hex()}/sk-{CORE}abcdef/mcp"},
    "session cookie": {"path": f"a;jsessionid={CORE}", "headers": {"Cookie": f"JSESSIONID={CORE}"}},
}
DECLARED = [*list(PLANTED)[: list(PLANTED).index("URL in JSON")], "Google's parameter"]


def send(http, number, options):
    options = dict(options)
    return http.post(f"/api/{number}/{options.pop('path', '')}", **options)


def test_a_planted_key_is_in_no_file_log_or_message(upstream, here):
    upstream.answer = lambda seen: {"target": seen.target, "body": seen.body.decode()}
    flags = "--upstream", f"api={upstream.url}", "--mode", "record", "--snapshot", "s"
    with serve(*flags) as proxy, httpx.Client(base_url=proxy.url) as http:
        recorded = {name: send(http, n, PLANTED[name]).text for n, name in enumerate(PLANTED)}
        assert all(CORE in text for text in recorded.values())
        ragsnap("mode", "replay")
        for number, (name, options) in enumerate(PLANTED.items()):
            hit, miss = send(http, number, options), send(http, f"other-{number}", options)
            assert (outcome(hit), outcome(miss)) == ("hit", "miss"), name
            assert CORE not in miss.text, name
            assert hit.text == recorded[name] or (name in DECLARED and CORE not in hit.text), name
        assert CORE not in ragsnap("misses", status=1).out + proxy.log
    assert CORE.encode() not in everything_in(here / "snapshots/s.ragsnap")
    assert ragsnap("snapshot", "export", "s").err == ""


@pytest.mark.parametrize(
    "echo",
    ["k\\u002B{}\\/=", "k%2b{}%2f%3d", "k%252B{}%252F%253D", "k&#43;{}&#x2F;=", "k+{}%2F\\u003d"],
)
def test_a_key_is_recognised_however_its_echo_is_escaped(rig, upstream, echo):
    upstream.answer = lambda _: web.Response(text=f"<{echo.format(CORE)}>")
    rig.get("/api/x", headers={"X-API-Key": f"k+{CORE}/="})
    assert rig.get("/api/x").text == "<RAGSNAP_REDACTED>"


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("application/json", '{"access_token": "%s", "expires_in": 60}'),
        ("application/x-www-form-urlencoded", "access_token=%s&scope=repo"),
    ],
)
def test_an_oauth_token_is_not_stored(rig, upstream, kind, body):
    upstream.answer = lambda _: web.Response(text=body % CORE, content_type=kind)
    assert [rig.post("/api/token").text for _ in range(2)] == [body % CORE] * 2
    rig.switch("replay")
    assert rig.post("/api/token").text == body % "RAGSNAP_REDACTED"


def test_a_key_that_a_model_echoes_in_fragments_is_not_stored(rig, upstream):
    key = f"sk-proj-{CORE}abcd"
    deltas = ["Ihr Schlüssel: sk-", "proj-Zq7x01", "23456789Wvab", "cd.", " Ende"]
    events = "".join(f"data: {json.dumps({'id': 'c1', 'delta': each})}\n\n" for each in deltas)
    upstream.answer = lambda _: web.Response(text=events, content_type="text/event-stream")
    assert rig.post("/api/chat", json={"prompt": key}).text == events
    assert rig.post("/api/chat", json={"prompt": key}).text == events
    assert rig.counts() == {"recorded": 1, "hit": 1}
    assert not re.search(rb"Zq7x01|23456789Wv", everything_in(rig.file))


def test_a_key_that_is_known_by_its_shape_replays_with_a_dummy(rig):
    recorded = rig.get("/api/v1", params={"key": GOOGLE, "q": "a"}).content
    rig.get("/api/store", params={"key": "colour"})
    rig.switch("replay")
    assert rig.get("/api/v1", params={"key": "dummy", "q": "a"}).content == recorded
    assert outcome(rig.get("/api/v1", params={"key": "dummy", "q": "b"})) == "miss"
    assert outcome(rig.get("/api/store", params={"key": "size"})) == "miss"


def test_a_page_keeps_what_only_looks_like_a_key(rig, upstream):
    page = f"Set sk-{CORE}abcdef, see {URL} and sk-learn-in-2026-for-beginners, product-10001."
    upstream.answer = lambda _: web.Response(text=page)
    cookie = {"Cookie": "lastViewed=product-10001"}
    rig.get("/api/sk-learn-in-2026-for-beginners", headers=cookie)
    assert rig.get("/api/sk-learn-in-2026-for-beginners").text == page


@pytest.mark.parametrize(
    "header",
    ["Cookie: lastViewed={}", "Cookie: session={}", "X-API-Key: {}", "Authorization: Bearer {}"],
)
def test_a_value_that_is_also_in_a_credential_still_tells_requests_apart(rig, header):
    def get(product):
        return rig.get(f"/api/item/{product}", headers=[tuple(header.format(product).split(": "))])

    recorded = [get(product).json() for product in ("product-10001", "product-10002")]
    assert rig.counts() == {"recorded": 2}
    rig.switch("replay")
    assert [get(product).json() for product in ("product-10001", "product-10002")] == recorded
    assert outcome(get("product-10003")) == "miss"


def test_two_cursors_that_are_shaped_like_tokens_are_two_requests(rig):
    for page in "12":
        rig.get("/api/list", params={"token": f"eyJhbGciOiJ9.eyJwYWdlIjo{page}fQ.c2lnbmF0dXJl"})
    assert rig.counts() == {"recorded": 2}


def values(longest):
    return st.text(string.ascii_lowercase[:3] + "01-", min_size=12, max_size=longest)


@settings(max_examples=300)
@given(
    data=st.data(),
    pair=st.lists(values(40), min_size=2, max_size=2, unique=True),
    place=st.sampled_from(["/item/{}", "/s?q={}", '{{"q": "{}"}}', '{{"q": "see {} now"}}']),
)
def test_requests_that_differ_outside_their_credentials_never_share_a_key(data, pair, place):
    service = Service("api", unaddressed(None), None)

    def key_of(value):
        cookies = st.sampled_from([*pair, value[:14], value[-13:]])
        # A longer value in a key's own header is that key, wherever else it stands.
        keys = cookies.map(lambda text: text[:19])
        name = data.draw(st.sampled_from(["lastViewed", "sid", "csrf_token"]))
        headers = (
            ("cookie", f"{name}={data.draw(cookies)}; b={data.draw(cookies)}"),
            ("authorization", f"Bearer {data.draw(keys)}"),
            ("x-api-key", data.draw(keys)),
        )
        text = place.format(value)
        target, body = (text, b"") if text.startswith("/") else ("/s", text.encode())
        keyed = service.identify(Request("api", "POST", target, headers, body), 0).identity
        assert service.matcher.identify(keyed.request).key == keyed.key
        return keyed.key

    assert key_of(pair[0]) != key_of(pair[1])
