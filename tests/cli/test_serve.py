"""The main job, with the proxy in a process of its own."""

import asyncio
import json
import resource
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from os import urandom
from pathlib import Path

import httpx
import pytest

from support.command import ragsnap, serve
from support.rig import eventually, everything_in, outcome
from support.snapshots import snapshot_of
from support.standin import dead_url

KEY = "srz_live_0123456789abcdef"


def test_record_switch_export_and_replay_in_an_empty_folder(upstream, here, monkeypatch):
    def ask(served, key):
        headers = {"Authorization": f"Bearer {key}h"}
        return httpx.post(
            f"{served.url}/srezai/v1/search?api_key={key}q",
            json={"query": "я", "api_key": key},
            headers=headers,
        )

    upstream.answer = lambda _: {"results": ["Größe"]}
    with serve(
        "--upstream", f"srezai={upstream.url}", "--mode", "record", "--snapshot", "web"
    ) as served:
        recorded = ask(served, KEY)
        assert "Now in mode replay, snapshot web" in ragsnap("mode", "replay").out
        assert ask(served, "dummy").content == recorded.content
        status = ragsnap("status", "--json").json
        assert (status["mode"], status["counts"]["hit"], len(upstream.seen)) == ("replay", 1, 1)
        assert ragsnap("misses").out == "No misses.\n"
        httpx.post(f"{served.url}/srezai/v1/search?api_key={KEY}", json={"query": "ты"})
        assert '$.query: recorded "я", asked "ты"' in ragsnap("misses", status=1).out
        assert [line.split()[1] for line in served.log.splitlines()] == ["recorded", "hit", "miss"]
        assert KEY not in served.log
    assert [path.name for path in here.rglob("*")] == ["snapshots", "web.ragsnap"]

    exported = Path(ragsnap("snapshot", "export", "web").out.strip())
    assert exported.name == f"web-{status['snapshot']['id'][:12]}.ragsnap"
    assert KEY.encode() not in everything_in(exported) + everything_in(
        here / "snapshots/web.ragsnap"
    )
    (teammate := here / "teammate").mkdir()
    shutil.copy(exported, teammate)
    monkeypatch.chdir(teammate)
    with serve("--snapshot", exported.name, "--log-format", "json") as served:
        assert ask(served, "other").content == recorded.content
        assert json.loads(served.log)["outcome"] == "hit"
        assert ragsnap("status", "--json").json["evidence"] == status["evidence"]
        assert "needs an upstream" in ragsnap("mode", "record", status=2).err


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_finishes_what_is_in_flight(upstream, here, number):
    upstream.answer = lambda _: asyncio.sleep(0.5, {"slow": True})
    with (
        serve("--upstream", f"api={upstream.url}", "--mode", "record", "-q") as served,
        ThreadPoolExecutor() as pool,
    ):
        reply = pool.submit(httpx.get, f"{served.url}/api/x")
        eventually(lambda: upstream.seen)
        assert served.stop(number) == 0
        assert reply.result().json() == {"slow": True}
    assert [path.name for path in here.rglob("*")] == ["snapshots", "default.ragsnap"]
    assert ragsnap("snapshot", "verify", "default", "--json").json["exchanges"] == 1


def test_a_second_signal_does_not_wait(upstream):
    upstream.answer = lambda _: asyncio.sleep(100)
    with (
        serve("--upstream", f"api={upstream.url}", "--mode", "record") as served,
        ThreadPoolExecutor() as pool,
    ):
        reply = pool.submit(httpx.get, f"{served.url}/api/x", timeout=60)
        eventually(lambda: upstream.seen)
        served.process.terminate()
        eventually(lambda: "Finishing 1 request" in served.log)
        assert served.stop() == 0
        assert isinstance(reply.exception(), httpx.TransportError)


@pytest.mark.skipif(
    not hasattr(resource, "prlimit"), reason="needs Linux to limit another process's files"
)
def test_on_a_full_disk_the_client_is_told_and_recording_goes_on_later(upstream):
    upstream.answer = lambda _: {"page": urandom(100_000).hex()}
    with serve("--upstream", f"api={upstream.url}", "--mode", "record") as served:
        first = httpx.get(f"{served.url}/api/1")
        resource.prlimit(
            served.process.pid, resource.RLIMIT_FSIZE, (160_000, resource.RLIM_INFINITY)
        )
        refused = httpx.get(f"{served.url}/api/2")
        assert (refused.status_code, outcome(refused)) == (507, "error")
        assert "not recorded" in refused.text and "Free some space" in refused.text
        assert httpx.get(f"{served.url}/api/1").content == first.content
        resource.prlimit(served.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        assert outcome(httpx.get(f"{served.url}/api/2")) == "recorded"
    assert ragsnap("snapshot", "verify", "default", "--json").json["exchanges"] == 2


def test_a_port_in_use_is_named_and_leaves_nothing_behind(upstream, here):
    flags = [
        "--upstream",
        f"api={upstream.url}",
        "--mode",
        "record",
        "--listen",
        f"127.0.0.1:{upstream.port}",
    ]
    assert f"{upstream.port}: the port is in use" in ragsnap("serve", *flags, status=2).err
    assert list(here.iterdir()) == []


def test_a_mistyped_snapshot_changes_nothing(here):
    snapshot_of(here / "snapshots/baseline.ragsnap", "q")
    assert "Did you mean 'baseline'" in ragsnap("serve", "--snapshot", "baselin", status=2).err
    with serve("--snapshot", "baseline"):
        assert (
            "Did you mean 'baseline'"
            in ragsnap("mode", "replay", "--snapshot", "baselin", status=2).err
        )
        assert "baseline" in ragsnap("status").out


def test_mode_says_when_no_proxy_is_running(monkeypatch, upstream):
    with dead_url() as url:
        monkeypatch.setenv("RAGSNAP_LISTEN", url.removeprefix("http://"))
        assert f"No proxy is running at {url}" in ragsnap("mode", "replay", status=2).err
    assert "is not a ragsnap proxy" in ragsnap("status", "--proxy", upstream.url, status=2).err


def test_from_another_folder_the_token_comes_from_the_environment(rig, monkeypatch):
    assert "RAGSNAP_TOKEN" in ragsnap("status", "--proxy", rig.url, status=2).err
    monkeypatch.setenv("RAGSNAP_TOKEN", rig.proxy.token)
    assert ragsnap("status", "--proxy", rig.url, "--json").json["mode"] == "record"
