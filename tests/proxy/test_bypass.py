import asyncio
import json
import socket
import sys
import threading
from pathlib import Path

import psutil
import pytest

from ragsnap.proxy.bypass import ConnectionWatch
from ragsnap.proxy.receipt import Receipt
from support.command import ragsnap
from support.pipelines import evaluated, newest, write, write_cases

RECORD = "--snapshot", "s", "--mode", "record"
PIPELINE = """
    import http.client, json, os, socket, subprocess, sys, urllib.request

    FETCH = "import sys, urllib.request; urllib.request.urlopen(sys.argv[1]).read()"
    kept = []

    def ask():
        return json.load(urllib.request.urlopen(os.environ["RAGSNAP_API_URL"] + "/ask"))

    def grandchild(prompt):
        bare = {name: value for name, value in os.environ.items() if "PROXY" not in name.upper()}
        subprocess.run([sys.executable, "-c", FETCH, os.environ["PAGE"]], env=bare, check=True)
        return ask()

    def extractor(prompt):
        import trafilatura
        from trafilatura.settings import use_config

        config = use_config()
        config["DEFAULT"]["SSRF_PROTECTION"] = "off"  # The page is on loopback.
        assert trafilatura.fetch_url(os.environ["PAGE"], config=config)
        return ask()

    def pooled(prompt):
        kept.append(socket.create_connection(("127.0.0.1", int(os.environ["PORT"]))))
        return ask()

    def homely(prompt):
        serve = (
            "import socket, sys; server = socket.create_server(('127.0.0.1', 0));"
            "print(server.getsockname()[1], flush=True); held = server.accept(); sys.stdin.read()"
        )
        child = subprocess.Popen([sys.executable, "-c", serve], stdin=-1, stdout=-1)
        to_child = socket.create_connection(("127.0.0.1", int(child.stdout.readline())))
        with socket.create_server(("127.0.0.1", 0)) as listener:
            pair = socket.create_connection(listener.getsockname()), listener.accept()
        door = socket.create_server(("127.0.0.1", 0))
        visit = f"{os.environ['RAGSNAP_API_URL']}/visit?{door.getsockname()[1]}"
        urllib.request.urlopen(visit).read()
        kept.extend([child, to_child, pair, door, door.accept()])
        return ask()

    def seed(prompt):
        ask()
        return [os.environ["PYTHONHASHSEED"]]

    if __name__ == "__main__":
        found = json.dumps(globals()[sys.argv[1]](""))
        open("found.json", "w").write(found)
        print(found)
"""


def script(name):
    return sys.executable, "pipeline.py", name


@pytest.fixture
def looked(monkeypatch):
    """A coroutine that returns once the watch has read every socket that is open now."""
    done, look = threading.Semaphore(0), ConnectionWatch._look

    def counted(self, roots, afresh):
        cost = look(self, roots, afresh)
        done.release()
        return cost

    async def wait():
        while done.acquire(blocking=False):
            pass
        for _ in range(4):
            assert await asyncio.to_thread(done.acquire, timeout=60)

    monkeypatch.setattr(ConnectionWatch, "_look", counted)
    monkeypatch.setattr("ragsnap.proxy.bypass._STALE_SECONDS", 0.01)
    return wait


@pytest.fixture(autouse=True)
def api(standin, looked, stack):
    async def answer(seen):
        if seen.path == "/visit":
            port = int(seen.target.partition("?")[2])
            stack.enter_context(socket.create_connection(("127.0.0.1", port)))
        await looked()
        return ["a.pdf"]

    config = {"upstreams": {"api": standin(answer).url}}
    write("ragsnap.yaml", json.dumps(config))
    write("pipeline.py", PIPELINE)
    write_cases({"eins": ["a.pdf"]})
    return config


@pytest.fixture
def page(standin, looked, monkeypatch):
    async def answer(_):
        await looked()
        return {"text": "A page that is long enough for an extractor to accept it."}

    service = standin(answer)
    monkeypatch.setenv("PAGE", service.url)
    monkeypatch.setenv("PORT", str(service.port))
    return service


def places(found):
    return [(stray["address"], stray["port"]) for stray in found["strays"]]


@pytest.mark.parametrize("client", ["grandchild", "extractor"])
def test_run_names_a_connection_around_the_proxy_and_keeps_its_status(page, client):
    if client == "extractor":
        pytest.importorskip("trafilatura")
    recorded = ragsnap("run", *RECORD, "--json", "--", *script(client))
    assert places(recorded.json) == [("127.0.0.1", page.port)]
    (stray,) = Receipt.from_json(recorded.json).strays
    assert "python" in stray.program.lower()
    assert f"Warning: The pipeline went around the proxy to {stray}" in recorded.err
    replayed = ragsnap("run", "--snapshot", "s", "--", *script(client)).err
    assert f"around proxy  {stray}, live" in replayed
    # One warning is of this run, and the other of the recording.
    assert (replayed.count("Warning: The pipeline went"), replayed.count("Warning")) == (1, 2)


def test_the_proxy_a_pipelines_own_sockets_and_its_visitors_are_no_strays():
    receipt = ragsnap("run", *RECORD, "--json", "--", *script("homely")).json
    assert (receipt["strays"], receipt["warnings"]) == ([], [])


def test_a_host_in_allow_hosts_is_named_as_allowed(api, page):
    write("ragsnap.yaml", json.dumps(api | {"allow_hosts": [f"localhost:{page.port}"]}))
    receipt = ragsnap("run", *RECORD, "--json", "--", *script("pooled")).json
    sources = evaluated("--function", "pipeline:pooled", "--snapshot", "s")["sources"]
    for found in (receipt, sources):
        assert (found["strays"], found["hosts"]) == ([], {f"127.0.0.1:{page.port}": "allowed"})


@pytest.mark.parametrize("kind", ["function", "command"])
def test_a_stray_is_a_live_source_in_a_report_and_a_comparison(page, kind):
    target = {"function": "pipeline:grandchild", "command": script("grandchild")}
    write("t.yaml", json.dumps({kind: target[kind]}))
    sources = evaluated("--target", "t.yaml", *RECORD)["sources"]
    place = f"127.0.0.1:{page.port}"
    assert places(sources) == [("127.0.0.1", page.port)]
    assert place in sources["cautions"][0] and place in sources["summary"][-1]
    both = "compare", newest("*.json"), newest("*.json"), "--json"
    found = ragsnap(*both, status=1).json
    assert found["verdict"] == "confounded" and place in found["reasons"][0]
    assert ragsnap(*both, "--accept", "live", status=None).json["verdict"] != "confounded"


def test_an_experiment_blames_only_the_version_that_strayed(page):
    versions = [{"name": name, "function": f"pipeline:{name}"} for name in ("seed", "pooled")]
    write("e.yaml", json.dumps({"cases": "cases.yaml", "snapshot": "s", "versions": versions}))
    said = ragsnap("experiment", "e.yaml", "--record", "--json", status=None).out
    assert f"pooled reached 127.0.0.1:{page.port}" in said and "seed reached" not in said


@pytest.mark.parametrize("denied", ["psutil.pids", "psutil.Process.net_connections"])
def test_a_system_that_hides_connections_gets_a_warning(monkeypatch, denied):
    def deny(*_):
        raise psutil.AccessDenied

    monkeypatch.setattr(denied, deny)
    assert "may have gone unnoticed" in ragsnap("run", *RECORD, "--", *script("seed")).err


@pytest.mark.parametrize(("given", "seed"), [(None, "0"), ("7", "7"), ("random", "random")])
def test_the_hash_seed_is_fixed_unless_it_is_set(monkeypatch, given, seed):
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    if given:
        monkeypatch.setenv("PYTHONHASHSEED", given)
    ragsnap("run", *RECORD, "--", *script("seed"))
    assert json.loads(Path("found.json").read_text(encoding="utf-8")) == [seed]
    for target in ({"function": "pipeline:seed"}, {"command": script("seed")}):
        report = evaluated("--target", write("t.yaml", json.dumps(target)), "--snapshot", "s")
        assert report["results"][0]["retrievedDocuments"] == [seed]
