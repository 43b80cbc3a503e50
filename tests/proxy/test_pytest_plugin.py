import subprocess
import sys
from pathlib import Path

import pytest

from support.pipelines import write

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


@pytest.mark.slow
def test_the_pytest_plugin_records_and_replays_under_xdist_and_fails_on_a_miss(
    upstream, monkeypatch
):
    def pytest_says(*flags):
        plugins = "-p", "xdist", "-p", "ragsnap.cli.pytest_plugin"
        return subprocess.run(
            [sys.executable, "-m", "pytest", *plugins, *flags], capture_output=True, text=True
        ).stdout

    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    write("ragsnap.yaml", f"upstreams: {{api: '{upstream.url}'}}")
    write("test_user.py", TESTS.replace("UPSTREAM", upstream.url))
    assert "--ragsnap-mode=record" in pytest_says("-x")
    assert "9 passed" in pytest_says("-n2", "--ragsnap-mode=record")
    assert len(list(Path("snapshots").rglob("*.ragsnap"))) == len(upstream.seen) == 6
    monkeypatch.setenv("MORE", "!")
    said = pytest_says("-n2")
    assert (
        "2 failed, 7 passed in" in said
        and 'recorded "a/b", asked "a/b!"' in said
        and len(upstream.seen) == 6
    )


FIRECRAWL = """
    import socket
    from firecrawl import Firecrawl

    usual = socket.getaddrinfo

    def only_loopback(host, *rest, **options):
        assert host == "127.0.0.1", f"looked up {host}"
        return usual(host, *rest, **options)

    socket.getaddrinfo = only_loopback
    client = Firecrawl(api_key="fc-test")

    def test_scrape(ragsnap):
        assert client.scrape("https://page.example/").markdown == "frozen"
"""


@pytest.mark.slow
def test_firecrawls_sdk_is_frozen_though_it_reads_no_base_url(standin, monkeypatch):
    service = standin(lambda _: {"success": True, "data": {"markdown": "frozen"}})
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    write("ragsnap.yaml", f"upstreams: {{firecrawl: '{service.url}'}}")
    write("test_user.py", FIRECRAWL)
    for mode in ("record", "replay"):
        flags = "-p", "ragsnap.cli.pytest_plugin", f"--ragsnap-mode={mode}"
        done = subprocess.run([sys.executable, "-m", "pytest", *flags], capture_output=True)
        assert b"1 passed" in done.stdout, done.stdout.decode()
    assert len(service.seen) == 1
