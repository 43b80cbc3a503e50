"""An agent reads its own writes, with Chroma's real server and client."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from support.command import ROOT
from support.programs import running
from support.scripts import run
from support.standin import free_port
from support.stateful import configure

pytestmark = pytest.mark.integration

BIN = ROOT / ".venv-chroma/bin"
AGENT = BIN / "python", Path(__file__).parent / "agents/with_chroma.py"


def own_writes(notes):
    """What the agent sees: no notes, one more after each upsert, and none after its delete."""
    return [{"count": n, "notes": notes[:n]} for n in [*range(len(notes) + 1), 0]]


def test_an_agent_reads_its_own_writes_while_recording_and_in_replay(here, monkeypatch):
    monkeypatch.setenv("ANONYMIZED_TELEMETRY", "False")
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    configure({"memory": url})
    server = [BIN / "chroma", "run", "--host", "127.0.0.1", "--port", str(port), "--path", "data"]
    first, second = ["Kündigung", "отпуск"], ["permit", "отпуск", "Miete"]

    with running(server, port, here / "chroma.log"):
        direct = subprocess.check_output(
            [*AGENT, *first], env=os.environ | {"RAGSNAP_MEMORY_URL": url}
        )
        assert json.loads(direct) == own_writes(first)
        for notes in (first, second, first):
            assert run("record", *AGENT, *notes).json == own_writes(notes)

    for notes in (second, first):
        assert run("replay", *AGENT, *notes).json == own_writes(notes)
