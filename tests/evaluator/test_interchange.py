import json
import shutil
from pathlib import Path

import httpx
import pytest
from aiohttp import web
from prometheus_client.parser import text_string_to_metric_families

from support.command import ragsnap, serve
from support.data import FIXTURES
from support.pipelines import SEARCHING, evaluated, lightrag_answer, newest, write, write_cases
from support.rig import everything_in, outcome
from support.snapshots import exchange, snapshot_of
from support.standin import scripted
from support.web import configured

FIXTURE = FIXTURES / "format-1.ragsnap"


def run(*command, status=0):
    return ragsnap("snapshot", *command, status=status)


def nothing_arrived():
    return not list(Path("snapshots").glob("*"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_jsonl_is_lossless_however_it_was_saved(encoding):
    text = run("export", FIXTURE, "--format", "jsonl", "-o", "-").out
    Path("back.jsonl").write_text(text, encoding=encoding, newline="\r\n")
    assert run("import", "back.jsonl", "--json").json["id"] == run("show", FIXTURE, "--json").json["id"]
    assert run("export", "back", "--format", "jsonl", "-o", "-").out == text


def test_a_jsonl_file_that_lost_or_changed_a_line_is_refused():
    lines = run("export", FIXTURE, "--format", "jsonl", "-o", "-").out.splitlines(keepends=True)
    assert "cut short" in run("import", write("a.jsonl", "".join(lines[:-1])), status=1).err
    assert "a.jsonl, line 8" in run("import", write("a.jsonl", "".join(lines)[:-30]), status=2).err
    assert (
        "does not match its key" in run("import", write("a.jsonl", "".join(lines).replace("GET", "PUT")), status=2).err
    )
    assert nothing_arrived()


def test_har_goes_out_and_comes_back_with_the_same_id():
    run("export", FIXTURE, "-o", "back.har")
    log = json.loads(Path("back.har").read_bytes())["log"]
    assert (log["version"], len(log["entries"])) == ("1.2", 6)
    assert run("import", "back.har", "--json").json["id"] == run("show", FIXTURE, "--json").json["id"]


def test_a_har_that_mitmproxy_wrote_becomes_a_redacted_snapshot(start):
    capture = FIXTURES / "mitmproxy.har"
    origin = json.loads(capture.read_bytes())["log"]["entries"][0]["request"]["url"].partition("/api")[0]
    assert "Left out 1 request" in run("import", capture, "--name", "s", "--upstream", f"srezai={origin}").err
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


def test_export_names_keys_that_no_rule_caught_and_sends_none():
    key = "sk-proj-abcdefghij0123456789ABCDEFGHIJ"
    leaky = exchange("q", {"page": f"use\n{key}"})
    snapshot_of(Path("snapshots/s.ragsnap"), leaky, exchange("a task-specific-2024-approach-to-retrieval"))
    warning = run("export", "s").err
    assert f"{leaky.key.hex()[:12]} search, in the answer's body: an OpenAI" in warning
    assert key not in warning and warning.count("…") == 1
    assert "Nothing was sent" in run("export", "s", "-o", "https://127.0.0.1:1/", status=1).err


def test_a_url_is_checked_and_fetched_once(standin, monkeypatch, here):
    monkeypatch.setenv("RAGSNAP_CACHE", str(here / "cache"))
    files = standin(lambda _: web.Response(body=FIXTURE.read_bytes()))
    url = f"{files.url}/web-{run('show', FIXTURE, '--json').json['id'][:12]}.ragsnap"
    for _ in range(2):
        with serve("--snapshot", url) as served:
            assert outcome(httpx.get(f"{served.url}/search/api/v1/deep?ticket=1")) == "hit"
    assert len(files.seen) == 1
    for wrong in (f"{url}@000000000000", f"{files.url}/web-000000000000.ragsnap?signature=secret"):
        for command in ("import", "show"):
            refusal = run(command, wrong, status=1).err
            assert "not the pinned id" in refusal and "secret" not in refusal
    assert nothing_arrived()
    assert "format-1.ragsnap" in run("import", url).out


def test_a_download_that_breaks_off_leaves_nothing():
    data = FIXTURE.read_bytes()
    with scripted(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(data), data[:9000])) as url:
        assert "left nothing behind" in run("import", f"{url}/web.ragsnap", status=1).err
    assert nothing_arrived()


def test_prometheus_reads_counts_and_latencies(rig):
    for _ in range(3):
        rig.get("/api/x")
    assert rig.get("/_ragsnap/metrics").status_code == 401
    text = rig.get("/_ragsnap/metrics", headers={"Authorization": f"Bearer {rig.proxy.token}"}).text
    requests, duration = text_string_to_metric_families(text)
    assert {sample.labels["outcome"]: sample.value for sample in requests.samples} == {"hit": 2, "recorded": 1}
    assert [sample.value for sample in duration.samples if sample.labels.get("le") == "+Inf"] == [2, 1]


def hand_over(monkeypatch):
    """The newest report and the sealed snapshot, alone in an empty folder."""
    Path("elsewhere").mkdir()
    shutil.copy(newest("ragcheck*.json"), "elsewhere/report.json")
    run("export", "s", "-o", "elsewhere")
    monkeypatch.chdir("elsewhere")


def test_a_report_and_its_snapshot_reproduce_anywhere(standin, monkeypatch):
    write_cases({"eins": ["a.pdf", "b.pdf"], "два": ["c.pdf"]})
    lightrag = standin(lambda _: lightrag_answer("a.pdf", f"{len(lightrag.seen)}.pdf"))
    flags = "--api-key", "key-0123456789", "--top-k", 3, "--k", 2, "--repeats", 2, "--match", "exact"
    report = evaluated("--url", lightrag.url, "--snapshot", "s", "--mode", "record", *flags)
    hand_over(monkeypatch)
    assert ragsnap("reproduce", "report.json").out == "identical\n" and len(lightrag.seen) == 4
    report["results"][1]["recall"] = 1
    assert "c1: recall 1.0 → 0.0" in ragsnap("reproduce", write("edited.json", json.dumps(report)), status=1).out
    newest("*.ragsnap", ".").unlink()
    assert "No snapshot with the report's id" in ragsnap("reproduce", "report.json", status=2).err


def test_what_a_report_names_is_never_run(standin, monkeypatch):
    configured(standin)
    write_cases({"eins": ["site.example"]})
    write("pipeline.py", SEARCHING)
    evaluated("--function", "pipeline:retrieve", "--snapshot", "s", "--mode", "record", "--label", "mine")
    hand_over(monkeypatch)
    write("pipeline.py", "open('ran', 'w')")
    assert "never runs what a report names" in ragsnap("reproduce", "report.json", status=2).err
    write("own.py", SEARCHING)
    versions = [{"name": name, "function": "own:retrieve"} for name in ("other", "mine")]
    write("e.yaml", json.dumps({"cases": "unused", "snapshot": "unused", "versions": versions}))
    assert ragsnap("reproduce", "report.json", "--experiment", "e.yaml").out == "identical\n"
    assert not Path("ran").exists()


def test_a_browsers_har_keeps_no_password_or_token_and_its_pages_keep_their_bytes(start):
    def entry(path, text, posted=None, headers=(), kind="application/json"):
        request = {"method": "POST", "url": f"https://site.example{path}", "postData": posted, "headers": headers}
        response = {"status": 200, "headers": [{"name": "Content-Type", "value": kind}], "content": {"text": text}}
        return {"startedDateTime": "2026-03-01T10:00:00.000Z", "request": request, "response": response}

    password = [{"name": "password", "value": "pw-0123456789"}]
    page = '<meta charset="windows-1251">Отпуск'
    entries = [
        entry(
            "/login", '{"jwt": "t-0123456789"}', {"mimeType": "application/x-www-form-urlencoded", "params": password}
        ),
        entry("/upload", "{}", {"mimeType": "multipart/form-data; boundary=x", "params": password}),
        entry("/page", page, headers=[{"name": "Authorization", "value": "Bearer t-0123456789"}], kind="text/html"),
        entry("/page", "another"),
    ]
    assert run("import", write("s.har", json.dumps({"log": {"entries": entries}}))).err.count("Left out 1") == 2
    rig = start({}, "replay")
    assert rig.post("/site-example/page").content == page.encode("cp1251")
    assert b"0123456789" not in everything_in(rig.file)
    assert "no earlier export" in run("export", "s", "-o", "s.har", status=2).err
