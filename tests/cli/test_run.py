"""Hard-coded addresses. Every host here is a loopback stand-in, or a name that is mapped to one."""

import signal
import subprocess
from pathlib import Path

import pytest

from ragsnap.store.writer import create
from support.command import RAGSNAP, ragsnap
from support.scripts import configure, python, run


@pytest.mark.slow
def test_the_exit_status_is_the_commands_unless_something_slipped(secure):
    run("record", "sh", "-c", 'curl -s "$RAGSNAP_API_URL/old"; exit 7', status=7)
    assert "HTTPS_PROXY" in run("record", "true", status=1).err
    assert (
        "miss: GET api/new"
        in run("replay", "sh", "-c", 'curl -s "$RAGSNAP_API_URL/new"; true', status=1).err
    )
    distrustful = f"curl -s --cacert private.pem {secure.url}/v1/x; true"
    assert "does not trust" in run("replay", "sh", "-c", distrustful, status=1).err
    assert "without a shell" in run("replay", "no-such-program", status=2).err


def test_a_crash_before_any_request_is_named_and_leaves_no_empty_snapshot(upstream, tls):
    configure({"api": upstream.url})
    said = run("record", "sh", "-c", "exit 7", status=7).err
    assert "ended with status 7 before sending anything" in said and "HTTPS_PROXY" not in said
    assert "snapshot s was not kept" in said
    assert not list(Path("snapshots").iterdir())
    ragsnap("run", "--mode", "record", "--", "no-such-program", status=2)
    assert not list(Path("snapshots").iterdir())


def test_an_empty_snapshot_that_was_there_before_is_kept(upstream, tls):
    configure({"api": upstream.url})
    create(path := Path("snapshots/s.ragsnap"))
    ragsnap("run", "--mode", "record", "--snapshot", "s", "--", "false", status=1)
    assert path.exists()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_signals_are_passed_on(number):
    command = [*RAGSNAP, "run", "--", "sh", "-c", "echo ready; exec sleep 60"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True
    ) as process:
        process.stdout.readline()
        process.send_signal(number)
        assert process.wait(30) == 128 + number


def test_variables_and_dummy_keys_are_set(upstream, tls, monkeypatch):
    configure(
        {
            "openai": {"url": upstream.url, "base_url_env": "MY_URL"},
            "tavily": upstream.url,
            "exa": upstream.url,
        }
    )
    monkeypatch.setenv("EXA_API_KEY", "mine")
    create(Path("snapshots/s.ragsnap"))
    dump = python("import json, os; print(json.dumps(dict(os.environ)))")
    assert "OPENAI_API_KEY" not in run("record", *dump, status=1).json
    found = run("replay", *dump, status=1).json
    assert found["OPENAI_BASE_URL"] == found["MY_URL"] == found["RAGSNAP_OPENAI_URL"]
    assert (found["TAVILY_API_KEY"], found["EXA_API_KEY"]) == ("ragsnap-dummy-key", "mine")
