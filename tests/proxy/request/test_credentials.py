import base64

import pytest
from aiohttp import web

from ragsnap.traffic.upstream import Upstream
from support.rig import everything_in, outcome

KEY = "srz_live_0123456789abcdef"


def test_a_cookie_and_an_echoed_key_reach_the_recording_client_alone(rig, upstream):
    headers = {
        "Set-Cookie": "sid=cookie-0123456789",
        "X-Echo": KEY,
        "Location": "/next?api_key=short&a=1",
    }
    upstream.answer = lambda _: web.json_response({"your_key": KEY}, headers=headers)
    recorded = rig.get("/api/x", headers={"Authorization": f"Bearer {KEY}"})
    assert (recorded.json()["your_key"], recorded.cookies["sid"]) == (KEY, "cookie-0123456789")
    rig.switch("replay")
    replayed = rig.get("/api/x")
    assert (
        replayed.json() == {"your_key": "RAGSNAP_REDACTED"} and "set-cookie" not in replayed.headers
    )
    assert b"0123456789" not in everything_in(rig.file) and b"short" not in everything_in(rig.file)


def test_a_basic_password_is_recognised_when_echoed(rig, upstream):
    upstream.answer = lambda _: {"password": KEY}
    rig.get(
        "/api/x",
        headers={"Authorization": f"Basic {base64.b64encode(f'u:{KEY}'.encode()).decode()}"},
    )
    assert KEY.encode() not in everything_in(rig.file)


def test_a_page_that_talks_about_keys_is_unchanged(rig, upstream):
    page = b'{"api_key": "sk-example-0123456789", "password": "hunter2", '
    page += b'"text": "a dummy in Europe/Berlin"}'
    upstream.answer = lambda _: web.Response(body=page, content_type="application/json")
    rig.get("/api/x", headers={"X-API-Key": "dummy", "Cookie": "zone=Europe/Berlin"})
    assert rig.get("/api/x").content == page


def test_a_declared_secret_in_a_reply_is_replaced_and_nothing_else(start, upstream):
    body = b'{ "access_token" : "%s", "n": 1.10 }'
    upstream.answer = lambda _: web.Response(body=body % b"jwt", headers={"X-New-Token": "fresh"})
    rig = start({"lightrag": upstream.url})
    assert (
        rig.post("/lightrag/login", data={"username": "u", "password": "geheim"}).content
        == body % b"jwt"
    )
    rig.switch("replay")
    replayed = rig.post("/lightrag/login", data={"username": "u", "password": "x"})
    assert (replayed.content, replayed.headers["x-new-token"]) == (
        body % b"RAGSNAP_REDACTED",
        "RAGSNAP_REDACTED",
    )
    assert b"geheim" not in everything_in(rig.file)


def test_a_route_that_issues_keys_is_never_recorded(start, upstream):
    rig = start({"srezai": upstream.url})
    assert outcome(rig.post("/srezai/api/v1/auth/quick-register", json={})) == "live"


def test_a_credential_declared_later_is_redacted_and_older_answers_still_replay(start, upstream):
    first = start({"api": upstream.url})
    first.get("/api/old?token=public")
    first.switch("replay")
    second = start({"api": {"url": upstream.url, "credentials": {"query": ["token"]}}})
    second.get(f"/api/new?token={KEY}")
    second.switch("replay")
    assert [
        outcome(second.get(f"/api/{target}")) for target in ("old?token=public", "new?token=x")
    ] == ["hit"] * 2
    assert KEY.encode() not in everything_in(second.file)


def test_a_base_url_may_not_hold_credentials():
    with pytest.raises(ValueError, match="holds no credentials"):
        Upstream(url="https://user:secret@example.org")
