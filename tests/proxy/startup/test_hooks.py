"""Clients that ignore HTTPS_PROXY. Other machines are named only where nothing can be dialled."""

import asyncio
import json
import os
import shutil
import socket
import ssl
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import aiohttp
import psutil
import pytest
import urllib3

from ragsnap.proxy import Session, programs
from ragsnap.proxy.intercept.doors import scheme_of
from ragsnap.proxy.startup import ragsnap_hook
from support.command import ROOT, ragsnap, spawned
from support.pipelines import evaluated, write, write_cases
from support.sites import pages, tls_for
from support.standin import StandIn, free_port

CLIENTS = """
    import asyncio, ssl, sys, aiohttp, certifi, httpx, urllib3, uvloop

    async def with_aiohttp(url, **options):
        async with aiohttp.ClientSession() as session, session.get(url, **options) as reply:
            return await reply.text()

    async def with_httpx(url):
        async with httpx.AsyncClient(transport=httpx.AsyncHTTPTransport()) as client:
            return (await client.get(url)).text

    for url in sys.argv[1:]:
        print(asyncio.run(with_aiohttp(url + "/1")))
        print(uvloop.run(with_aiohttp(url + "/2")))
        print(asyncio.run(with_httpx(url + "/3")))
        print(uvloop.run(with_httpx(url + "/4")))
        print(httpx.Client(transport=httpx.HTTPTransport()).get(url + "/5").text)
        print(httpx.get(url + "/6", trust_env=False).text)
        print(urllib3.request("GET", url + "/7").data.decode())
        own_roots = ssl.create_default_context(cafile=certifi.where())
        print(asyncio.run(with_aiohttp(url + "/8", ssl=own_roots)))
"""
NODE = """
    import http from "node:http";
    import https from "node:https";

    for (const url of process.argv.slice(2)) {
      console.log(await (await fetch(url + "/1")).text());
      const { get } = url.startsWith("https") ? https : http;
      for await (const piece of await new Promise((done) => get(url + "/2", done)))
        console.log(String(piece));
    }
"""
SCRIPTS = {"python": (sys.executable, "agent.py", CLIENTS, 8), "node": ("node", "a.mjs", NODE, 2)}
RECORD = "--snapshot", "web", "--mode", "record"


def script(language):
    program, name, text, count = SCRIPTS[language]
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    write(name, text)
    return (program, name), [f"<p>Seite /{number + 1}</p>" for number in range(count)]


@pytest.mark.slow
@pytest.mark.parametrize("language", SCRIPTS)
def test_unedited_clients_record_and_replay_with_the_sites_stopped(language, loop):
    command, expected = script(language)
    secure = StandIn(pages, tls=tls_for("127.0.0.1"))
    write("ragsnap.yaml", "ca_file: sites.pem")
    with loop.entered(StandIn(pages).serving()) as plain, loop.entered(secure.serving()):
        agent = "--", *command, plain.url, secure.url
        recorded = spawned("run", *RECORD, "--sites", "127.0.0.1", *agent)
    Path("ragsnap.yaml").unlink()
    replayed = spawned("run", "--snapshot", "web", *agent)
    assert recorded.out.splitlines() == replayed.out.splitlines() == expected * 2
    assert f"{2 * len(expected)} hit" in replayed.err and "around" not in replayed.err


ALONE = """
    import socket, subprocess, sys
    import pytest
    from ragsnap.proxy.session import LoopThread
    from support.command import ragsnap
    from support.sites import pages, stub_resolver, tls_for
    from support.standin import StandIn

    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    sys.modules["uvloop"] = None  # The proxy must use the stub.
    stub_resolver(pytest.MonkeyPatch(), "a.test", "b.test")
    with LoopThread() as loop:
        with loop.entered(StandIn(pages, tls=tls_for("a.test", "b.test")).serving()) as site:
            urls = [f"https://{name}.test:{site.port}" for name in "ab"]
            agent = "--snapshot", "web", "--", *sys.argv[1:]
            ragsnap("run", "--mode", "record", "--sites", "*.test", *agent, *urls)
    print(ragsnap("run", *agent, *urls).err)
    for url in ("https://c.test", "https://c.test:5432", "http://192.0.2.1:81"):
        print(ragsnap("run", *agent, url, status=1).err)
"""
NO_LOOK_UP = """
    import os, sys

    def note(event, arguments):
        if event == "socket.getaddrinfo" and "test" in str(arguments[0]):
            print("looked up", flush=True)

    sys.addaudithook(note)
"""


@pytest.mark.slow
@pytest.mark.parametrize("language", SCRIPTS)
def test_named_sites_replay_with_no_look_up_and_other_machines_are_refused(language):
    alone = ["unshare", "--map-root-user", "--net"]
    if not all(map(shutil.which, ("unshare", "ip"))) or subprocess.call([*alone, "true"]):
        pytest.skip("this needs a network namespace")
    command, expected = script(language)
    write("ragsnap.yaml", "ca_file: sites.pem")
    write("alone.py", ALONE)
    write("sitecustomize.py", NO_LOOK_UP)
    path = {"PYTHONPATH": os.pathsep.join([str(ROOT / "tests"), str(Path.cwd())])}
    done = subprocess.run(
        [*alone, sys.executable, "-u", "alone.py", *command],
        env=os.environ | path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    lines = done.stdout.splitlines()
    shown = [number for number, line in enumerate(lines) if line in expected]
    assert [lines[number] for number in shown[: 4 * len(expected)]] == expected * 4
    recording = shown[2 * len(expected) - 1]
    assert ("looked up" in lines[:recording]) == (language == "python")
    assert "looked up" not in lines[recording:]
    assert f"{2 * len(expected)} hit" in done.stdout
    assert "c.test:5432 (refused)" in done.stdout and "192.0.2.1:81 (refused)" in done.stdout


@contextmanager
def database(*, greets):
    """A server of some other protocol, in which either side may speak first."""

    def serve():
        while True:
            with server.accept()[0] as client:
                if greets:
                    client.sendall(b"hello")
                if (asked := client.recv(10)) == b"stop":
                    return
                client.sendall(asked)

    with socket.create_server(("127.0.0.1", 0)) as server:
        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        yield server.getsockname()[1]
        with socket.create_connection(server.getsockname()) as last:
            last.sendall(b"stop")
            thread.join()


@pytest.mark.parametrize("greets", [False, True])
def test_another_protocol_on_a_sites_host_works_and_is_named(standin, greets):
    site = standin(pages)
    with database(greets=greets) as port:
        talk = f"""
            import http.client, socket
            db = socket.create_connection(("127.0.0.1", {port}))
            assert not {greets} or db.recv(5) == b"hello"
            db.sendall(b"\\0select")
            assert db.recv(10) == b"\\0select"
            db.close()
            page = http.client.HTTPConnection("127.0.0.1", {site.port})
            page.request("GET", "/")
            assert page.getresponse().status == 200
        """
        write("talk.py", talk)
        for flags in ((*RECORD, "--sites", "127.0.0.1"), ("--snapshot", "web")):
            receipt = ragsnap("run", *flags, "--json", "--", sys.executable, "talk.py").json
            assert [stray["port"] for stray in receipt["strays"]] == [port]
    assert (receipt["counts"]["hit"], len(site.seen)) == (1, 1)


def test_every_short_connection_is_named_in_a_report_but_no_failed_one(stack):
    servers = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(20)]
    ports = sorted(server.getsockname()[1] for server in servers)
    knock = f"""
        import socket
        def knock(prompt):
            for port in {[*ports, free_port()]}:
                with socket.socket() as each:
                    each.connect_ex(("127.0.0.1", port))
            return ["a.pdf"]
    """
    write("pipeline.py", knock)
    write("ragsnap.yaml", "upstreams: {api: 'http://127.0.0.1:1'}")
    write_cases({"eins": ["a.pdf"]})
    report = evaluated("--function", "pipeline:knock", *RECORD, status=None)
    assert [stray["port"] for stray in report["sources"]["strays"]] == ports


def test_the_users_own_sitecustomize_and_node_options_still_count(monkeypatch, upstream):
    write("sitecustomize.py", "MINE = 1")
    monkeypatch.setenv("PYTHONPATH", str(Path.cwd()))
    monkeypatch.setenv("NODE_OPTIONS", "--no-warnings")
    check = (
        "import os, sitecustomize as s; assert s.MINE and '--no-w' in os.environ['NODE_OPTIONS']"
    )
    ask = f"import http.client as h; c = h.HTTPConnection('127.0.0.1', {upstream.port})"
    code = f"{check}; {ask}; c.request('GET', '/'); c.getresponse()"
    flags = *RECORD, "--upstream", f"api={upstream.url}", "--json"
    assert ragsnap("run", *flags, "--", sys.executable, "-c", code).json["counts"]["recorded"] == 1


def test_a_session_hooks_its_process_but_not_its_proxy_and_undoes_it(loop):
    async def fetch(url):
        async with aiohttp.ClientSession() as session, session.get(url) as reply:
            return await reply.text()

    def read(url):
        return asyncio.run(fetch(f"{url}/1")), urllib3.request("GET", f"{url}/2").data.decode()

    def state():
        classes = dict(vars(socket.socket)), dict(vars(ssl.SSLContext))
        return socket.getaddrinfo, classes, list(sys.meta_path), dict(os.environ)

    write("ragsnap.yaml", "ca_file: sites.pem")
    before = state()
    with loop.entered(StandIn(pages, tls=tls_for("localhost")).serving()) as site:
        url = f"https://localhost:{site.port}"
        with Session("web", mode="record", sites="localhost"):
            recorded = read(url)
    with Session("web") as session:
        assert read(url) == recorded == ("<p>Seite /1</p>", "<p>Seite /2</p>")
    assert (session.receipt().counts["hit"], session.receipt().strays) == (2, ())
    assert state() == before


@pytest.mark.parametrize(
    ("mode", "host", "port", "verdict"),
    [
        ("replay", "db.test", 5432, "refused"),
        ("replay", "192.0.2.1", 443, "refused"),
        ("replay", "2001:db8::1", 443, "refused"),
        ("replay", "kept.test", 6379, "refused"),
        ("replay", "KEPT.test", 5432, "allowed"),
        ("replay", "localhost", 5432, None),
        ("record", "db.test", 5432, "stray"),
    ],
)
def test_what_the_hook_is_told_of_other_hosts(upstream, mode, host, port, verdict):
    config = {"upstreams": {"api": upstream.url}, "allow_hosts": ["kept.test:5432"]}
    write("ragsnap.yaml", json.dumps(config))
    with Session("s", mode="record") as session:
        urllib3.request("GET", session.url("api"))
    with Session("s", mode=mode, intercept=True, allow_misses=True) as session:
        urllib3.request("GET", session.url("api"))
        answer = ragsnap_hook._current().ask("connection", host, port)
    receipt = session.receipt()
    assert ("refused" in answer) == bool(receipt.misses) == (verdict == "refused")
    found = [*receipt.hosts.values(), *("stray" for _ in receipt.strays)]
    assert found == ([verdict] if verdict else [])


@pytest.mark.parametrize(("offered", "scheme"), [(["h2", "http/1.1"], "https"), (["h2"], None)])
def test_tls_is_taken_for_https_only_if_it_offers_that(offered, scheme):
    context, sent = ssl.create_default_context(), ssl.MemoryBIO()
    context.set_alpn_protocols(offered)
    with pytest.raises(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), sent, server_hostname="a.test").do_handshake()
    assert scheme_of(sent.read()) == scheme


def test_on_windows_a_command_is_found_on_the_childs_path(monkeypatch):
    monkeypatch.setattr(programs, "sys", type("sys", (), {"platform": "win32"}))
    program = Path(sys.executable)
    found = programs.resolved([program.name, "-V"], {"PATH": str(program.parent)})
    assert found == [str(program), "-V"]


def test_killing_a_tree_reaches_the_grandchild():
    wait = "import sys; sys.stdin.read()"
    code = (
        f"import subprocess as s, sys; print(s.Popen([sys.executable, '-c', {wait!r}]).pid); {wait}"
    )
    with subprocess.Popen([sys.executable, "-uc", code], stdin=-1, stdout=-1) as child:
        assert psutil.pid_exists(int(child.stdout.readline()))
        programs.kill_tree(child.pid)
        assert child.stdout.read() == b""  # It ends only when both have closed it.
