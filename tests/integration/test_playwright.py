"""Chromium looks for its maker's hosts, so these tests run again where there is only loopback."""

import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from aiohttp import web

from support.command import ROOT, spawned
from support.pipelines import newest, write, write_cases
from support.sites import tls_for
from support.standin import StandIn

pytestmark = pytest.mark.integration

AGENT = Path(__file__).parent / "agents" / "with_playwright.py"
UNSHARE = "unshare", "--net", "--map-root-user"
# A new namespace's loopback is down, and `ip` may not be installed. This is SIOCSIFFLAGS.
LOOPBACK_UP = """
import fcntl, os, socket, struct, sys
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sh14x", b"lo", 0x41))
os.execv(sys.executable, [sys.executable, *sys.argv[1:]])
"""
PAGE = """<meta charset=utf-8><p>…</p><script>
navigator.sendBeacon("/beacon/" + Math.random(), "x");
new Image().src = "https://stats.example/pixel?" + Math.random();
fetch("/text?_=" + Date.now()).then(r => r.text())
  .then(t => document.querySelector("p").innerText = t)
</script>"""


def site(seen):
    text = {"/": PAGE, "/text": "Срок"}.get(seen.path, "<p>Seite</p>")
    return web.Response(text=text, content_type="text/html")


@pytest.fixture
def is_isolated(request):
    """If there is a network here, runs the test in a namespace without one, and gives False."""
    if not shutil.which("unshare") or subprocess.run([*UNSHARE, "true"]).returncode:
        pytest.skip("no network namespace can be made here")
    if os.environ.get("IN_LOOPBACK_NAMESPACE"):
        assert "lo" in dict(socket.if_nameindex()).values()
        assert len(Path("/proc/net/route").read_bytes().splitlines()) <= 1
        return True
    again = "-m", "pytest", "-q", "-m", "integration", f"{__file__}::{request.node.name}"
    done = subprocess.run(
        [*UNSHARE, sys.executable, "-c", LOOPBACK_UP, *again],
        cwd=ROOT,
        env=os.environ | {"IN_LOOPBACK_NAMESPACE": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and "1 passed" in done.stdout, done.stdout + done.stderr
    return False


def configure(*hosts):
    sites = {"hosts": hosts, "ignore": {"query": "_"}, "block": ["stats.example", "*/beacon/*"]}
    write("ragsnap.yaml", json.dumps({"sites": sites, "ca_file": "sites.pem"}))


@pytest.mark.parametrize("more", [(), ("*",)], ids=["named", "any"])
def test_an_unedited_script_records_and_replays_with_the_sites_stopped(is_isolated, loop, more):
    if not is_isolated:
        return
    configure("127.0.0.1", *more)
    with (
        loop.entered(StandIn(site, tls=tls_for("127.0.0.1")).serving()) as secure,
        loop.entered(StandIn(site).serving()) as plain,
    ):
        agent = "--snapshot", "web", "--", sys.executable, AGENT, secure.url, f"{plain.url}/a"
        recorded = spawned("run", "--mode", "record", *agent)
    replayed = spawned("run", *agent)
    assert recorded.out.split() == replayed.out.split() == ["Срок", "Seite"]
    assert "stats.example:443 (blocked)" in replayed.err
    assert "around" not in recorded.err and "passed" not in recorded.err
    assert not [each for each in secure.seen if "beacon" in each.path]
    assert "google" not in spawned("snapshot", "requests", "web").out


def test_each_case_of_an_evaluation_has_its_own_pages_and_misses(is_isolated, loop):
    if not is_isolated:
        return
    configure("127.0.0.1")
    shutil.copy(AGENT, "agent.py")
    command = "eval", "cases.yaml", "--function", "agent:retrieve", "--snapshot", "web"
    with loop.entered(StandIn(site, tls=tls_for("127.0.0.1")).serving()) as secure:
        write_cases({f"{secure.url}/a": ["Seite"]})
        spawned(*command, "--mode", "record")
    write_cases({f"{secure.url}/a": ["Seite"], f"{secure.url}/new": ["Seite"]})
    spawned(*command, status=1)
    known, new = json.loads(newest("*.json").read_text())["results"]
    assert known["recall"] == 1 and not known.get("error") and "miss" in new["error"]
