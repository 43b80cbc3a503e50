import importlib
import inspect
import os
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from ragsnap.proxy import MissError, RagsnapError, Session
from support.pipelines import write


def test_the_public_names_are_pinned():
    packages = {
        name: importlib.import_module(f"ragsnap.{name}") for name in ("cli", "evaluator", "proxy", "store", "traffic")
    }
    assert {name: package.__all__ for name, package in packages.items() if hasattr(package, "__all__")} == {
        "evaluator": ["SearchResult", "replay"],
        "proxy": ["MissError", "RagsnapError", "Receipt", "Session"],
    }
    assert [name for name in dir(Session) if name[0] != "_"] == ["environment", "receipt", "url"]
    assert " ".join(inspect.signature(Session).parameters) == (
        "snapshot mode config upstreams live set_environment intercept allow_misses"
    )


def test_a_session_records_replays_and_raises_on_a_swallowed_miss(upstream):
    with Session("s", mode="record", upstreams={"api": upstream.url}) as recording:
        first = httpx.get(f"{recording.url('api')}/x?q=alt").json()
    with pytest.raises(MissError, match='recorded "alt", asked "neu"'), Session("s", set_environment=True) as session:
        assert httpx.get(f"{os.environ['RAGSNAP_API_URL']}/x?q=alt").json() == first
        httpx.get(f"{session.url('api')}/x?q=neu")
    assert "RAGSNAP_API_URL" not in os.environ
    assert (session.receipt().evidence, session.receipt().counts["miss"]) == (recording.receipt().evidence, 1)
    with pytest.raises(RagsnapError, match="no snapshot 'other'"), Session("other"):
        pass


async def test_a_session_works_in_async_code_with_either_kind_of_client(upstream):
    async with Session("s", mode="record", upstreams={"api": upstream.url}) as session, httpx.AsyncClient() as client:
        assert (await client.get(session.url("api"))).content == httpx.get(session.url("api")).content
    assert session.receipt().counts["hit"] == 1


TESTS = """
    import os, urllib.request, pytest

    def ask(url):
        try:
            return urllib.request.urlopen(url).read()
        except OSError:
            return b"swallowed"

    @pytest.mark.parametrize("word", ["a/b", "A/B"])
    def test_own(ragsnap, word):
        assert ask(ragsnap.url("api") + "/x?q=" + word + os.environ.get("MORE", ""))

    @pytest.mark.ragsnap(intercept=True)
    @pytest.mark.parametrize("number", range(3))
    def test_hard_coded(number):
        assert b"call" in ask("UPSTREAM/hard")

    @pytest.mark.ragsnap("shared")
    @pytest.mark.parametrize("number", range(4))
    def test_shared(ragsnap, number):
        assert b"call" in ask(os.environ["RAGSNAP_API_URL"] + "/shared")
"""


def test_the_pytest_plugin_records_and_replays_under_xdist_and_fails_on_a_miss(upstream, monkeypatch):
    def pytest_says(*flags):
        plugins = "-p", "xdist", "-p", "ragsnap.proxy.pytest_plugin"
        return subprocess.run([sys.executable, "-m", "pytest", *plugins, *flags], capture_output=True, text=True).stdout

    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    write("ragsnap.yaml", f"upstreams: {{api: '{upstream.url}'}}")
    write("test_user.py", TESTS.replace("UPSTREAM", upstream.url))
    assert "--ragsnap-mode=record" in pytest_says("-x")
    assert "9 passed" in pytest_says("-n2", "--ragsnap-mode=record")
    assert len(list(Path("snapshots").rglob("*.ragsnap"))) == len(upstream.seen) == 6
    monkeypatch.setenv("MORE", "!")
    said = pytest_says("-n2")
    assert "2 failed, 7 passed in" in said and 'recorded "a/b", asked "a/b!"' in said and len(upstream.seen) == 6


def test_a_session_that_saw_nothing_says_so(upstream):
    with pytest.warns(UserWarning, match="Nothing came through"), Session(mode="live", upstreams={"api": upstream.url}):
        httpx.get(upstream.url)
