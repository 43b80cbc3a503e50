import json
import shlex
import ssl
import subprocess
import sys
from hashlib import sha256
from pathlib import Path

import httpx
import pytest
import requests
from aiohttp import web

from ragsnap.proxy import MissError, Session
from ragsnap.traffic import limits
from ragsnap.traffic.protocols.pages import SITES, page_request
from support.command import ragsnap, serve, spawned
from support.pipelines import write
from support.rig import everything_in, outcome
from support.sites import OLD_PAGE, PDF, pages, stub_resolver, tls_for
from support.standin import dead_url, scripted

SNAPSHOT = Path("snapshots/web.ragsnap")


def configure(upstreams, **settings):
    write("ragsnap.yaml", json.dumps({"upstreams": upstreams, **settings}))


def recording(sites="127.0.0.1"):
    return Session("web", mode="record", sites=sites)


def seen_at(url, **options):
    """What a pipeline makes of a page: its status and bytes, or the kind of its exception."""
    try:
        reply = requests.get(url, **options)
    except requests.RequestException as error:
        return type(error)
    return reply.status_code, reply.content


def ask_as_ragsnap(rig, url):
    return rig.get(f"/{SITES}{page_request(url).target}")


@pytest.mark.slow
def test_four_clients_record_pages_unedited_and_replay_with_no_flag(standin):
    plain, secure = standin(pages), standin(pages, tls=tls_for("127.0.0.1"))
    configure({}, ca_file="sites.pem")
    urls = [f"{plain.url}/to?{secure.url}/pdf", f"{secure.url}/a/to?../old", f"{secure.url}/old"]
    write(
        "agent.py",
        f"""
        import hashlib, httpx, requests, subprocess, urllib.request
        for url in {urls}:
            for page in (
                requests.get(url).content,
                httpx.get(url, follow_redirects=True).content,
                urllib.request.urlopen(url).read(),
                subprocess.check_output(["curl", "-sSLf", url]),
            ):
                print(hashlib.sha256(page).hexdigest())
        """,
    )
    agent = "--snapshot", "web", "--", sys.executable, "agent.py"
    recorded = spawned("run", "--sites", "127.0.0.1", "--mode", "record", *agent)
    expected = [sha256(page).hexdigest() for page in (PDF, OLD_PAGE, OLD_PAGE) for _ in range(4)]
    assert recorded.out.split() == expected
    Path("ragsnap.yaml").unlink()
    assert spawned("run", *agent).out == recorded.out
    assert len(plain.seen) + len(secure.seen) == 4 and b"PRIVATE KEY" not in everything_in(SNAPSHOT)


def test_a_page_is_keyed_by_its_whole_url_and_replay_looks_no_name_up(standin, monkeypatch):
    asked = stub_resolver(monkeypatch, "a.example", "b.example")
    site = standin(lambda _: len(site.seen), tls=tls_for("a.example", "b.example"))
    configure({}, ca_file="sites.pem")
    urls = [f"https://{host}.example:{site.port}/x?q={q}" for host in "ab" for q in "12"]
    with recording(["a.example", "b.example"]):
        assert [requests.get(url).json() for url in urls] == [1, 2, 3, 4]
    asked.clear()
    with pytest.raises(MissError, match=r"https://c\.example/x .*--sites"), Session("web"):
        assert [requests.get(url).json() for url in reversed(urls)] == [4, 3, 2, 1]
        assert outcome(requests.get("https://c.example/x")) == "miss"
    assert asked == [] and len(site.seen) == 4


def test_dead_pages_replay_as_they_were_seen_and_are_no_problem(standin, stack, monkeypatch):
    stub_resolver(monkeypatch)
    site, forged = standin(pages), standin(pages, tls=tls_for("127.0.0.1", trusted_in=None))
    head = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: %d\r\n\r\n<p>"
    statuses = [401, 402, 403, 404, 429, 500, 503]
    causes = {
        "https://unknown.example/": b"name is unknown",
        stack.enter_context(dead_url()): b"no connection",
        forged.url: b"certificate",
        stack.enter_context(scripted(head % 100)): b"broke off",
        stack.enter_context(scripted(head % (limits.BODY_BYTES + 1))): b"larger than",
        stack.enter_context(scripted(b"SSH-2.0\r\n\r\n")): b"no answer in HTTP",
    }
    urls = [*(f"{site.url}/status/{status}" for status in statuses), *causes]
    with recording(["*", "127.0.0.1"]) as first:
        seen = {url: seen_at(url) for url in urls}
    assert [status for status, _ in seen.values()] == statuses + [502] * len(causes)
    assert [url for url, cause in causes.items() if cause not in seen[url][1]] == []
    with Session("web") as second:
        assert {url: seen_at(url) for url in urls} == seen
    for receipt in first.receipt(), second.receipt():
        assert (receipt.problems, receipt.counts["error"]) == ((), 0)
        assert receipt.provisional == len(urls)


def test_a_page_that_breaks_off_in_a_stream_breaks_the_connection_in_replay_too():
    reply = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n"
    with scripted(reply) as url:
        for session in recording(), Session("web"):
            with session, pytest.raises(httpx.RemoteProtocolError):
                httpx.get(url)
            assert session.receipt().problems == ()


def test_a_site_that_is_too_slow_for_ragsnap_is_a_dead_page(stack):
    url = stack.enter_context(scripted(lambda connection: connection.recv(1)))
    configure({}, site_timeout="100ms")
    for session in recording(), Session("web"):
        with session:
            assert seen_at(url) == (504, b"Dead page: the site did not answer in time.\n")
        assert session.receipt().problems == ()


def test_a_client_that_gave_up_times_out_in_replay_too_until_the_page_is_recorded(stack):
    replies = []

    def answer(connection):
        return connection.sendall(replies[0]) if replies else connection.recv(1)

    url = stack.enter_context(scripted(answer))
    for session in recording(), Session("web"):
        with session:
            assert seen_at(url, timeout=(20, 0.3)) is requests.ReadTimeout
        assert (session.receipt().problems, session.receipt().provisional) == ((), 1)
    replies.append(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nda")
    for session in recording(), Session("web"):
        with session:
            assert seen_at(url) == (200, b"da")


def test_cookies_reach_the_site_and_are_neither_keyed_nor_stored(standin):
    site = standin(pages)
    for session in recording(), Session("web"):
        with session, requests.Session() as client:
            assert client.get(f"{site.url}/login").ok and client.get(f"{site.url}/inside").ok
    assert "planted" in site.seen[1].headers["Cookie"] and b"planted" not in everything_in(SNAPSHOT)


@pytest.mark.parametrize("detour", ["/page", "/to?/page"])
def test_a_page_behind_a_redirect_that_sets_a_cookie_is_reached(standin, detour):
    def answer(seen):
        if seen.path != "/page" or "Cookie" in seen.headers:
            return pages(seen)
        return web.Response(status=302, headers={"Location": detour, "Set-Cookie": "consent=1"})

    site = standin(answer)
    for session in recording(), Session("web"):
        with session:
            assert seen_at(f"{site.url}/page") == (200, b"<p>Seite /page</p>")


def test_pages_survive_an_export_and_an_import(standin):
    site = standin(pages)
    urls = [site.url + path for path in ("/to?/old", "/pdf", "/status/403")]
    with recording():
        seen = [seen_at(url) for url in urls]
    ragsnap("snapshot", "export", "web", "-o", "web.jsonl")
    ragsnap("snapshot", "import", "web.jsonl", "--name", "copy")
    with Session("copy"):
        assert [seen_at(url) for url in urls] == seen


def test_a_public_name_at_a_private_address_must_be_named(standin, monkeypatch):
    stub_resolver(monkeypatch, "wiki.example")
    site = standin(pages)
    url = f"http://wiki.example:{site.port}/"
    with recording("*") as session:
        assert seen_at(url)[0] == 403
    assert "--sites wiki.example" in session.receipt().problems[0].message and site.seen == []
    with recording(["*", "wiki.example"]):
        assert seen_at(url)[0] == 200


def test_upstreams_and_allowed_hosts_win_over_sites(standin):
    api, allowed = standin(pages), standin(pages)
    configure({"api": f"{api.url}/v1"}, allow_hosts=f"127.0.0.1:{allowed.port}")
    for session in recording(), Session("web"):
        with session:
            for url in f"{api.url}/v1/x", f"{api.url}/blog", allowed.url:
                assert requests.get(url).ok
        counts = session.receipt().upstreams
        assert {name: sum(counts[name].values()) for name in counts} == {"api": 1, SITES: 1}
    assert (len(api.seen), len(allowed.seen)) == (2, 2)


def test_only_the_local_config_chooses_the_sites_that_are_dialled(standin, start):
    named, other = standin(pages), standin(pages)
    with recording():
        requests.get(f"{named.url}/Kündigung?q=срок")
        requests.get(f"{other.url}/status/404")
    rig = start({}, snapshot="web", settings={"sites": f"127.0.0.1:{named.port}"})
    assert outcome(ask_as_ragsnap(rig, f"{named.url}/Kündigung?q=срок#oben")) == "hit"
    assert outcome(ask_as_ragsnap(rig, f"{named.url}/new")) == "recorded"
    refused = ask_as_ragsnap(rig, f"{other.url}/status/404")
    assert outcome(refused) == "error" and "--sites" in refused.text and len(other.seen) == 1


def test_a_recording_says_once_for_each_host_that_it_passes_through(standin, upstream):
    site = standin(pages)
    configure({"api": upstream.url})
    script = f"curl -sS {site.url}/a {site.url}/b {upstream.url}"
    done = spawned("run", "--sites", "*", "--mode", "record", "--", "sh", "-c", script)
    assert done.err.count("will not replay") == 1 and f"--sites 127.0.0.1:{site.port}" in done.err


def test_serve_records_pages_and_replays_them_after_a_switch(standin):
    site = standin(pages, tls=tls_for("127.0.0.1"))
    configure({}, ca_file="sites.pem")
    with serve("--sites", "127.0.0.1", "--mode", "record") as served:
        line = next(line for line in served.process.stdout if line.startswith("export "))
        settings = dict(pair.split("=", 1) for pair in shlex.split(line)[1:])
        trusted = Path(settings["SSL_CERT_FILE"])
        context = ssl.create_default_context(cafile=trusted)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        with httpx.Client(proxy=settings["HTTPS_PROXY"], verify=context) as client:
            assert outcome(client.get(site.url)) == "recorded"
            ragsnap("mode", "replay")
            assert outcome(client.get(site.url)) == "hit"
        assert list(trusted.parent.iterdir()) == [trusted]


@pytest.mark.slow
def test_the_marker_takes_sites(standin):
    site = standin(pages)
    write(
        "test_page.py",
        f"""
        import pytest, requests
        @pytest.mark.ragsnap(sites="127.0.0.1")
        def test_page():
            assert "Seite" in requests.get("{site.url}").text
        """,
    )
    for mode in "record", "replay":
        subprocess.run([sys.executable, "-m", "pytest", f"--ragsnap-mode={mode}"], check=True)
    assert len(site.seen) == 1


@pytest.mark.parametrize("name", ["site", "sites", SITES])
def test_an_upstream_keeps_its_name(name, upstream):
    configure({name: upstream.url})
    with Session("web", mode="record") as session:
        assert outcome(httpx.get(f"{session.url(name)}/x")) == "recorded"
    assert upstream.seen[0].target == "/x"


def test_an_upstream_may_have_a_command_and_no_url():
    configure({"tools": {"protocol": "mcp", "command": ["some-server", "--key", "planted"]}})
    with serve("--intercept") as served:
        row = next(line for line in served.process.stdout if line.startswith("tools"))
    assert "some-server" in row and "planted" not in row
    with pytest.warns(match="Nothing came"), Session(intercept=True) as session:
        assert session.environment()["RAGSNAP_TOOLS_URL"] == session.url("tools")
