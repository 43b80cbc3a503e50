"""`python -m MODULE` in a process of its own, forked from one that has done the imports.

Importing is nine tenths of a short command. A test of what happens while Python starts or ends,
or of how much memory it takes, needs `subprocess` instead.
"""

import multiprocessing
import os
import runpy
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from functools import cache
from multiprocessing import forkserver
from multiprocessing.connection import Connection
from pathlib import Path
from unittest.mock import patch

_IMPORTED = [
    "pytest",
    "unittest.mock",
    "uvloop",
    "ragsnap.cli.main",
    "ragsnap.evaluator.workflows.experiment",
    "ragsnap.proxy.bypass",
    "ragsnap.proxy.intercept.authority",
    "ragsnap.proxy.process",
    "ragsnap.proxy.session",
]
# The server outlives the test that starts it, so it must not see that test's variables or files.
_ENVIRONMENT = os.environ | {"PYTHONSAFEPATH": "1"}


@cache
def _server():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(_IMPORTED)
    with patch.dict(os.environ, _ENVIRONMENT, clear=True):
        forkserver.ensure_running()
    return context


def _main(module, arguments, environment, streams, first):
    os.environ.clear()
    os.environ.update(environment)
    for number, stream in enumerate(streams):
        os.dup2(stream.fileno(), number)
        stream.close()
    sys.stdin = os.fdopen(0, encoding="utf-8")
    sys.stdout = os.fdopen(1, "w", encoding="utf-8")
    sys.stderr = os.fdopen(2, "w", buffering=1, encoding="utf-8", errors="backslashreplace")
    sys.path.insert(0, str(Path.cwd()))
    sys.argv[1:] = arguments
    for step in first:
        step()
    runpy.run_module(module, run_name="__main__", alter_sys=True)


class Forked:
    """Is to the test what a `subprocess.Popen` is. Without a file, its output is a pipe of text.

    The new process calls each function in `first`. They get there by pickling.
    """

    def __init__(self, module, *arguments, stdin=None, stdout=None, stderr=None, first=()):
        self.stdout = None
        with ExitStack() as lent:
            if stdout is None:
                reading, writing = os.pipe()
                self.stdout = os.fdopen(reading, encoding="utf-8")
                stdout = lent.enter_context(os.fdopen(writing, "wb"))
            stdin = stdin or lent.enter_context(Path(os.devnull).open("rb"))
            numbers = stdin.fileno(), stdout.fileno(), stderr.fileno() if stderr else 2
            streams = [lent.enter_context(Connection(os.dup(number))) for number in numbers]
            start = module, list(map(str, arguments)), dict(os.environ), streams, first
            self._process = _server().Process(target=_main, args=start)
            self._process.start()
        self.pid = self._process.pid
        self.terminate, self.kill = self._process.terminate, self._process.kill

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(str(self.pid), timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.send_signal(signal.SIGKILL)
        self.wait()
        if self.stdout:
            self.stdout.close()


def to_its_end(module, *arguments, typed=b""):
    """Return its status, its output and its errors."""
    with ExitStack() as files:
        stdin, stdout, stderr = (files.enter_context(tempfile.TemporaryFile()) for _ in range(3))
        os.pwrite(stdin.fileno(), typed, 0)
        streams = {"stdin": stdin, "stdout": stdout, "stderr": stderr}
        with Forked(module, *arguments, **streams) as process:
            status = process.wait(600)
        stdout.seek(0)
        stderr.seek(0)
        return status, stdout.read(), stderr.read().decode()
