import json
from pathlib import Path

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
