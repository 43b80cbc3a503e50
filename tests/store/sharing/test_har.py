import base64
import gzip
import json
from pathlib import Path

import brotli
import pytest

from support.command import ragsnap
from support.data import FIXTURES
from support.pipelines import write
from support.rig import everything_in

FIXTURE = FIXTURES / "format-1.ragsnap"


def run(*command, status=0):
    return ragsnap("snapshot", *command, status=status)


def test_har_goes_out_and_comes_back_with_the_same_id():
    run("export", FIXTURE, "-o", "back.har")
    log = json.loads(Path("back.har").read_bytes())["log"]
    assert (log["version"], len(log["entries"])) == ("1.2", 6)
    assert (
        run("import", "back.har", "--json").json["id"] == run("show", FIXTURE, "--json").json["id"]
    )


def test_a_har_that_mitmproxy_wrote_becomes_a_redacted_snapshot(start):
    capture = FIXTURES / "mitmproxy.har"
    origin = json.loads(capture.read_bytes())["log"]["entries"][0]["request"]["url"].partition(
        "/api"
    )[0]
    assert (
        "Left out 1 request"
        in run("import", capture, "--name", "s", "--upstream", f"srezai={origin}").err
    )
    rig = start({}, "replay")
    assert rig.post("/srezai/api/v1/search", json={"query": "Größe"}).json() == {
        "query": "Größe",
        "key": "RAGSNAP_REDACTED",
    }
    assert rig.get("/srezai/image").content == b"\x89PNG\xff\x00\x01\x02"
    assert rig.get("/srezai/alt").content == "Отпуск длится 28 дней".encode("cp1251")
    assert [rig.get("/srezai/api/v1/deep?ticket=1").json()["stage"] for _ in range(2)] == [5, 6]
    assert b"0123456789" in capture.read_bytes() and b"0123456789" not in everything_in(rig.file)
    run("import", capture)
    assert "host-127-0-0-1" in run("show", "mitmproxy").out


def test_a_browsers_har_keeps_no_password_or_token_and_its_pages_keep_their_bytes(start):
    def entry(path, text, posted=None, headers=(), kind="application/json"):
        request = {
            "method": "POST",
            "url": f"https://site.example{path}",
            "postData": posted,
            "headers": headers,
        }
        response = {
            "status": 200,
            "headers": [{"name": "Content-Type", "value": kind}],
            "content": {"text": text},
        }
        return {
            "startedDateTime": "2026-03-01T10:00:00.000Z",
            "request": request,
            "response": response,
        }

    password = [{"name": "password", "value": "pw-0123456789"}]
    page = '<meta charset="windows-1251">Отпуск'
    entries = [
        entry(
            "/login",
            '{"jwt": "t-0123456789"}',
            {"mimeType": "application/x-www-form-urlencoded", "params": password},
        ),
        entry("/upload", "{}", {"mimeType": "multipart/form-data; boundary=x", "params": password}),
        entry(
            "/page",
            page,
            headers=[{"name": "Authorization", "value": "Bearer t-0123456789"}],
            kind="text/html",
        ),
        entry("/page", "another"),
    ]
    assert (
        run("import", write("s.har", json.dumps({"log": {"entries": entries}}))).err.count(
            "Left out 1"
        )
        == 2
    )
    rig = start({}, "replay")
    assert rig.post("/site-example/page").content == page.encode("cp1251")
    assert b"0123456789" not in everything_in(rig.file)
    assert "no earlier export" in run("export", "s", "-o", "s.har", status=2).err


BODY = '{"text": "Größe"}'.encode()


def captured(path, content, status=200, sent=None, received=None):
    def listed(headers):
        return [{"name": name, "value": value} for name, value in (headers or {}).items()]

    return {
        "startedDateTime": "2026-03-01T10:00:00.000Z",
        "request": {"method": "GET", "url": f"https://site.example{path}", "headers": listed(sent)},
        "response": {"status": status, "headers": listed(received), "content": content},
    }


def import_entries(*entries):
    return run("import", write("s.har", json.dumps({"log": {"entries": entries}}))).err


def b64(data):
    return base64.b64encode(data).decode()


def chunks(data, spell):
    return json.dumps([spell(data[:7]), spell(data[7:])])


@pytest.mark.parametrize(
    ("coding", "content", "body"),
    [
        ("gzip", {"text": chunks(gzip.compress(BODY), bytes.hex)}, BODY),
        ("gzip", {"text": chunks(gzip.compress(BODY), b64), "encoding": "base64"}, BODY),
        ("br", {"text": chunks(brotli.compress(BODY), bytes.hex), "_isBinary": True}, BODY),
        ("gzip", {"text": b64(gzip.compress(BODY)), "encoding": "base64"}, BODY),
        ("gzip", {"text": b64(BODY), "encoding": "base64"}, BODY),
        ("identity", {"text": "89ff00", "_isBinary": True}, b"\x89\xff\0"),
        ("gzip", {"text": '["cafe", "1234"]'}, b'["cafe", "1234"]'),
    ],
    ids=["hex", "base64", "brotli", "whole", "decoded", "binary", "look-alike"],
)
def test_an_answer_replays_its_real_body_however_it_was_saved(start, coding, content, body):
    received = {"content-encoding": coding, "link": ["<a>", "<b>"], "x-count": 2}
    import_entries(captured("/page", content, received=received))
    reply = start({}, "replay").get("/site-example/page")
    assert reply.content == body
    assert (reply.headers["link"], reply.headers["x-count"]) == ("<a>, <b>", "2")


def test_a_304_gives_the_cached_body_to_a_client_that_has_no_copy(start):
    condition = {"if-none-match": '"v1"'}
    import_entries(captured("/page", {"text": "cached", "mimeType": "text/plain"}, 304, condition))
    rig = start({}, "replay")
    reply = rig.get("/site-example/page")
    assert (reply.status_code, reply.text) == (200, "cached")
    assert reply.headers["content-type"] == "text/plain"
    assert rig.get("/site-example/page", headers=condition).status_code == 304


def test_an_entry_that_is_left_out_is_named_without_its_credentials():
    warnings = import_entries(
        captured("/good", {"text": "fine"}),
        captured(
            "/cut/t-0123456789ab?api_key=k-0123456789",
            {"text": chunks(gzip.compress(BODY)[:-9], bytes.hex)},
            sent={"authorization": "Bearer t-0123456789ab"},
            received={"content-encoding": "gzip"},
        ),
        captured("/empty", {}, 304),
    )
    assert "GET https://site.example/cut/RAGSNAP_REDACTED (log.entries[1])" in warnings
    assert "GET https://site.example/empty" in warnings and "0123456789" not in warnings


def test_each_of_many_rotating_cookies_is_removed_from_the_answer_that_issued_it(start):
    spellings = ["/", "\\/", "%2F"]
    import_entries(
        *(
            captured(
                f"/page/{n}",
                {"text": f"next=a1b2c3d4{spellings[n % 3]}{n + 1:06}."},
                sent={"cookie": f"session=a1b2c3d4/{n:06}"},
            )
            for n in range(200)
        )
    )
    rig = start({}, "replay")
    assert {rig.get(f"/site-example/page/{n}").text for n in range(6)} == {"next=RAGSNAP_REDACTED."}


def test_an_exported_upload_has_only_the_fields_of_har_and_keeps_its_bytes(rig):
    rig.post("/api/upload", content=b"\xff\0")
    rig.switch("replay")
    run("export", rig.file, "-o", "back.har")
    [entry] = json.loads(Path("back.har").read_bytes())["log"]["entries"]
    assert entry["request"]["postData"] == {"mimeType": "", "text": "/wA=", "_encoding": "base64"}
    assert run("import", "back.har", "--json").json["id"] == run("show", "s", "--json").json["id"]
