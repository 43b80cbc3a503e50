"""The real MCP SDK on both sides of the proxy, in both of its generations."""

import json
from contextlib import nullcontext
from pathlib import Path

import pytest

from support.command import ROOT, ragsnap
from support.pipelines import write
from support.programs import running
from support.scripts import run
from support.standin import free_port

pytestmark = pytest.mark.integration

SCRIPTS = Path(__file__).parent / "mcp"


def script(sdk, name):
    return [str(ROOT / f".venv-mcp{sdk}/bin/python"), str(SCRIPTS / name)]


def library(sdk, transport, here):
    """Write the config, and return a function that runs the server where the proxy does not."""
    command, port = [*script(sdk, "server.py"), transport], free_port()
    where = (
        {"command": command} if transport == "stdio" else {"url": f"http://127.0.0.1:{port}/mcp"}
    )
    rules = {"preset": "mcp", "tools": [{"name": "search", "read_only": True}], **where}
    write("ragsnap.yaml", json.dumps({"upstreams": {"library": rules}}))
    if transport == "stdio":
        return nullcontext
    return lambda: running([*command, str(port)], port, here / "output.log")


def asked(mode, sdk, *queries, status=0):
    return run(mode, *script(sdk, "client.py"), *queries, status=status).json


def noted(here):
    return (here / "server.log").read_text(encoding="utf-8").split()


@pytest.mark.parametrize("transport", ["sse", "json", "stdio"])
@pytest.mark.parametrize(("client", "server"), [(1, 1), (2, 2), (2, 1), (1, 2)])
def test_calls_are_recorded_resumed_and_replayed_in_another_order(client, server, transport, here):
    serving = library(server, transport, here)
    with serving():
        first = asked("record", client, "Kündigung", "отпуск")
    with serving():
        resumed = asked("record", client, "отпуск", "new", "Kündigung")
    assert resumed == first | {"new": resumed["new"]}
    assert all(answer["text"].startswith(query) for query, answer in resumed.items())
    assert resumed["new"]["progress"] == ([] if transport == "json" else [1])
    before = noted(here)
    assert [line for line in before if line != "start"] == ["Kündigung", "отпуск", "new"]

    assert asked("replay", client, "new", "Kündigung", "отпуск") == resumed
    assert noted(here) == before


@pytest.mark.parametrize("sdk", [1, 2])
def test_the_client_shows_a_miss_and_goes_on_and_drift_asks_again(sdk, here):
    serving = library(sdk, "sse", here)
    with serving():
        recorded = asked("record", sdk, "old")
        ragsnap("drift", "s", status=None)
    assert noted(here) == ["start", "old", "old"]

    replayed = asked("replay", sdk, "unknown", "old", status=1)
    assert "ragsnap: miss:" in replayed["unknown"]["error"]
    assert replayed["old"] == recorded["old"]


def test_answers_of_the_handshake_era_serve_a_stateless_client(here):
    with library(2, "sse", here)():
        recorded = asked("record", 1, "old")
        assert asked("replay", 2, "old") == recorded
        assert asked("record", 2, "old") == recorded
    assert noted(here) == ["start", "old"]
