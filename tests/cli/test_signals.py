"""A command that is told to stop takes the processes that it started with it."""

import json
import os
import signal
import socket
import sys
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pytest

from ragsnap.proxy.session import environment_set
from support.command import ragsnap, spawned
from support.forks import Forked
from support.pipelines import write, write_cases

# It holds a connection to the test for as long as it lives, and ends when the test hangs up.
WAITING = """
    import os, socket, subprocess, sys

    def retrieve(prompt):
        subprocess.run([sys.executable, __file__, "grandchild"])

    if sys.argv[1:] == ["grandchild"]:
        socket.create_connection(("127.0.0.1", int(os.environ["TEST_PORT"]))).recv(1)
    elif __name__ == "__main__":
        retrieve("")
"""


@contextmanager
def waiting_pipeline(*arguments, first=()):
    write("waiting.py", WAITING)
    write_cases({"Frage": ["a"]})
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(60)
        first = os.setsid, *first
        with (
            environment_set({"TEST_PORT": str(listener.getsockname()[1])}),
            Forked("ragsnap.cli", *arguments, first=first) as process,
            listener.accept()[0] as lifeline,
        ):
            lifeline.settimeout(20)
            yield process, lifeline


@pytest.mark.parametrize(
    ("number", "target"),
    [
        (signal.SIGTERM, ["--function", "waiting:retrieve"]),
        (signal.SIGHUP, ["--command", f"{sys.executable} waiting.py"]),
    ],
)
def test_a_signal_to_eval_ends_its_pipelines(number, target):
    # The tests themselves may run under nohup.
    as_in_a_terminal = partial(signal.signal, number, signal.SIG_DFL)
    command = "eval", "cases.yaml", *target
    with waiting_pipeline(*command, first=[as_in_a_terminal]) as (process, lifeline):
        process.send_signal(number)
        assert lifeline.recv(1) == b""
        assert process.wait(60) == 128 + number


@pytest.mark.parametrize("setup", [None, [sys.executable, "waiting.py"]])
def test_a_signal_to_an_experiment_ends_its_pipelines_and_set_ups(setup, upstream, capfd):
    versions = [{"name": name, "function": "waiting:retrieve", "setup": setup} for name in "ab"]
    design = {"cases": "cases.yaml", "snapshot": "s", "concurrency": 1, "versions": versions}
    write("e.yaml", json.dumps(design))
    write("ragsnap.yaml", f"upstreams: {{api: '{upstream.url}'}}")
    with waiting_pipeline("experiment", "e.yaml", "--record") as (process, lifeline):
        process.terminate()
        assert lifeline.recv(1) == b""
        assert process.wait(60) == 143
    assert "resume with the same command" in capfd.readouterr().err


def test_under_nohup_a_hangup_is_ignored():
    nohup = partial(signal.signal, signal.SIGHUP, signal.SIG_IGN)
    command = "eval", "cases.yaml", "--function", "waiting:retrieve"
    with waiting_pipeline(*command, first=[nohup]) as (process, _):
        process.send_signal(signal.SIGHUP)
        process.terminate()
        assert process.wait(60) == 143


def test_a_full_disk_leaves_no_empty_report():
    resource = pytest.importorskip("resource")

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))

    write_cases({"Frage": ["a"]})
    quiet = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    command = "eval", "cases.yaml", "--command", "echo a"
    said = spawned(*command, status=None, preexec_fn=small_disk, env=quiet)
    assert said.status != 0 and "Cannot write reports" in said.err
    assert list(Path("reports").iterdir()) == []


def test_a_function_that_never_loads_is_given_up(monkeypatch):
    monkeypatch.setattr("ragsnap.evaluator.run.attempts._LOADING_SECONDS", 0.2)
    write("stuck.py", "import threading; threading.Event().wait()")
    write_cases({"Frage": ["a"]})
    said = ragsnap("eval", "cases.yaml", "--function", "stuck:f", "--timeout", "0.2s", status=2)
    assert "stuck:f did not load within 0.2 s" in said.err
