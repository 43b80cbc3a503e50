import asyncio
import json
import re
import shlex
import socket
import sqlite3
import ssl
import sys
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import requests

from ragsnap.proxy import MissError, Session
from ragsnap.proxy.intercept.tunnel import dial
from ragsnap.store import schema, writer
from ragsnap.store.snapshot import Snapshot
from support.command import ragsnap, spawned
from support.pipelines import newest, write, write_cases
from support.sites import pages, tls_for
from support.standin import scripted

CHROME = "Mozilla/5.0 HeadlessChrome/156.0"


def configure(**settings):
    write("ragsnap.yaml", json.dumps(settings))


def missed(snapshot, ask):
    with pytest.raises(MissError) as error, Session(snapshot, intercept=True):
        ask()
    return str(error.value)


@pytest.mark.parametrize("variable", ["REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "certifi"])
def test_a_site_that_the_pipeline_trusts_is_not_dead(standin, monkeypatch, variable):
    site = standin(pages, tls=tls_for("127.0.0.1"))
    if variable == "certifi":
        monkeypatch.setattr("certifi.where", lambda: "sites.pem")
    else:
        monkeypatch.setenv(variable, "sites.pem")
    with Session("web", mode="record", sites="127.0.0.1"):
        assert requests.get(site.url).status_code == 200


@pytest.mark.parametrize(("status", "opens"), [(200, True), (204, True), (299, True), (302, False)])
async def test_any_2xx_opens_a_tunnel(status, opens):
    with scripted(b"HTTP/1.1 %d X\r\n\r\nhello" % status) as proxy:
        (result,) = await asyncio.gather(dial("127.0.0.1", 1, proxy), return_exceptions=True)
    if opens:
        result[0].close()
    assert isinstance(result, ConnectionRefusedError) != opens


def test_no_statement_has_more_variables_than_an_old_sqlite_takes(rig):
    for number in range(70):
        rig.get(f"/api/{number}")
    with Snapshot(Path("snapshots/s.ragsnap")) as old, closing(sqlite3.connect(":memory:")) as db:
        db.setlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER, 999)
        db.executescript(";".join(schema.SCHEMA))
        group = [writer.Packed(each, old.upstreams()["api"]) for each in old.exchanges()]
        for sql, values in writer.statements(group):
            db.execute(sql, values)
        assert db.execute("SELECT count(*) FROM exchanges").fetchall() == [(70,)]


def test_a_cache_buster_gets_the_config_line_and_the_line_works(standin):
    site = standin(pages)
    configure(sites=["127.0.0.1"])
    with Session("web", mode="record"):
        for path in "abc":
            requests.get(f"{site.url}/{path}?id=1&_=1730000000")
    assert "ignore" not in missed("web", lambda: requests.get(f"{site.url}/b?id=2&_=1730000000"))
    later = f"{site.url}/b?id=1&_=1730000999123"
    line, rekey = re.findall("`(.*?)`", missed("web", lambda: requests.get(later)))[:2]
    write("ragsnap.yaml", line)
    ragsnap(*shlex.split(rekey)[1:])
    for _ in "with the config", "without":
        with Session("NEW") as session:
            assert "/b?" in requests.get(later).text
        assert session.receipt().warnings == ()
        write("ragsnap.yaml", "")


@pytest.mark.parametrize("home", ["/root", "/Users/jörg", r"D:\\Users\\Иван", "C:/Users/b"])
def test_a_home_folder_gets_the_config_line_and_the_line_works(upstream, home):
    def ask(session, folder):
        return requests.post(session.url("api"), json={"prompt": f"Lies {folder}, bitte."})

    configure(upstreams={"api": upstream.url})
    with Session("s", mode="record") as session:
        ask(session, "/home/anna")
    with pytest.raises(MissError) as error, Session("s") as session:
        ask(session, home)
    line, rekey = re.findall("`(.*?)`", str(error.value))[:2]
    write("ragsnap.yaml", f"upstreams:\n  api:\n    url: {upstream.url}\n    {line}")
    ragsnap(*shlex.split(rekey)[1:])
    with Session("NEW") as session:
        assert ask(session, home).ok


def test_what_is_blocked_is_not_sent_and_is_no_miss(standin):
    site = standin(pages)
    configure(sites={"hosts": "127.0.0.1", "block": ["*/beacon*"]})
    for mode in "record", "replay":
        with Session("web", mode=mode) as session:
            assert requests.post(f"{site.url}/beacon/{mode}?x").status_code == 403
            assert requests.get(f"{site.url}/page").ok
        assert session.receipt().hosts == {f"127.0.0.1:{site.port}": "blocked"}
    assert [each.path for each in site.seen] == ["/page"]
    opaque = {"Sec-Fetch-Mode": "no-cors", "Sec-Fetch-Dest": "empty"}
    message = missed("web", lambda: requests.post(f"{site.url}/ping?7", headers=opaque))
    assert f'`block: ["127.0.0.1:{site.port}/ping"]`' in message


@pytest.mark.parametrize(
    ("sites", "said"),
    [
        ("{blok: x}", "Did you mean 'block'"),
        ("{block: 'https://a.example'}", "is not a place"),
        ("{hosts: a/b}", "is not a host"),
        ("[a/b]", "is not a host"),
    ],
)
def test_bad_sites_are_explained(sites, said):
    write("ragsnap.yaml", f"sites: {sites}")
    assert said in ragsnap("run", "--", "true", status=2).err


def test_a_browser_misses_only_if_it_never_takes_our_certificate(standin):
    def handshake(session, context):
        proxy = urlsplit(session.environment()["HTTPS_PROXY"])
        with socket.create_connection((proxy.hostname, proxy.port)) as line:
            line.sendall(f"CONNECT a.test:443 HTTP/1.1\r\nUser-Agent: {CHROME}\r\n\r\n".encode())
            line.recv(1000)
            if context:
                with context.wrap_socket(line, server_hostname="a.test") as secured:
                    secured.sendall(b"GET /beacon HTTP/1.1\r\nHost: a.test\r\n\r\n")
                    secured.recv(1)

    configure(sites={"hosts": "a.test", "block": "a.test/beacon"})
    with pytest.warns(UserWarning, match="Nothing came"), Session() as session:
        trusting = ssl.create_default_context()
        handshake(session, None)
        assert session.receipt().misses == ()
        with pytest.raises(ssl.SSLError):
            handshake(session, ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
        while not session.receipt().misses:
            pass
        assert "--ignore-certificate-errors" in session.receipt().misses[0]
        handshake(session, trusting)


@pytest.mark.parametrize("with_pages", [False, True])
@pytest.mark.parametrize("secure", [False, True])
def test_a_hard_coded_address_gets_the_flag_that_mends_it(standin, secure, with_pages):
    tls = tls_for("127.0.0.1")
    service, site = standin(tls=tls if secure else None), standin(pages)
    configure(upstreams={"api": f"{service.url}/v1"}, ca_file="sites.pem")
    url = f"{service.url}/v1/search?q=1"
    with Session("s", mode="record", intercept=True, sites=["127.0.0.1"] * with_pages):
        assert requests.get(url).ok and (not with_pages or requests.get(site.url).ok)
    configure()
    assert "--upstream" not in missed("s", lambda: requests.get(f"{service.url}/other"))
    pair = re.search("`--upstream (.*?)`", missed("s", lambda: requests.get(url)))[1]
    with Session("s", intercept=True, upstreams=dict([pair.split("=")])):
        assert requests.get(url).ok


def test_every_copy_says_that_its_recording_went_around_the_proxy(rig, loop):
    rig.get("/api/x")
    loop.run(rig.proxy.run.note_unrecorded(["192.0.2.1:443 (node)"]))
    rig.switch("record", snapshot="clean")
    rig.get("/api/y")
    rig.switch("replay")
    for form in "ragsnap", "jsonl", "har":
        ragsnap("snapshot", "export", "s", "-o", f"out.{form}")
        ragsnap("snapshot", "import", f"out.{form}", "--name", form)
    ragsnap("snapshot", "merge", "clean", "s", "--into", "merged")
    ragsnap("snapshot", "rekey", "s", "--into", "rekeyed")
    for name in "s", "ragsnap", "jsonl", "har", "merged", "rekeyed":
        with pytest.warns(UserWarning, match=r"192\.0\.2\.1:443"), Session(name) as session:
            assert requests.get(f"{session.url('api')}/x").ok
    with Session("clean") as session:
        requests.get(f"{session.url('api')}/y")
    assert session.receipt().unrecorded == ()


@pytest.mark.slow
@pytest.mark.parametrize("recorder", ["run", "eval"])
def test_replays_name_what_the_recording_lacks_and_an_idle_model(upstream, standin, recorder):
    store = standin()
    configure(upstreams={"api": upstream.url, "llm": {"url": upstream.url, "preset": "openai"}})
    write_cases({"q": ["a.pdf"]})
    write(
        "agent.py",
        f"""
        import os, socket, time, urllib.request
        urllib.request.urlopen(os.environ["RAGSNAP_API_URL"]).read()
        if os.path.exists("direct"):
            with socket.create_connection(("127.0.0.1", {store.port})) as line:
                line.sendall(b"\\0")
                time.sleep(1.5)
        print("a.pdf")
        """,
    )
    commands = {
        "run": ("run", "--snapshot", "s", "--mode", "{}", "--", sys.executable, "agent.py"),
        "eval": (
            "eval",
            "cases.yaml",
            "--snapshot",
            "s",
            "--mode",
            "{}",
            "--command",
            f"{sys.executable} agent.py",
        ),
    }
    Path("direct").touch()
    spawned(*(each.format("record") for each in commands[recorder]), status=None)
    Path("direct").unlink()
    for command in commands.values():
        done = spawned(*(each.format("replay") for each in command))
        said = " ".join((done.out + done.err).split())
        assert said.count("Snapshot s is incomplete") == 1 and f"127.0.0.1:{store.port}" in said
        assert "No call reached the model at 'llm'" in said
    assert "is incomplete" in newest("*.html").read_text()
