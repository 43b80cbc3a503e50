"""The `ragsnap` command, in this process where that is the same and in its own where it matters."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from click.testing import CliRunner

from ragsnap.cli.main import main

from .forks import Forked, to_its_end

ROOT = Path(__file__).parents[2]
RAGSNAP = [sys.executable, "-m", "ragsnap.cli"]
_CAN_FORK = hasattr(os, "fork")


@dataclass
class Result:
    status: int
    data: bytes
    err: str

    @property
    def out(self):
        return self.data.decode()

    @property
    def json(self):
        return json.loads(self.data)


def _checked(result, status):
    assert "Traceback" not in result.err, result.err
    assert status is None or result.status == status, (
        f"{result.status}\n{result.data[-3000:]}\n{result.err}"
    )
    return result


def ragsnap(*arguments, status=0):
    done = CliRunner().invoke(
        main, list(map(str, arguments)), catch_exceptions=False, prog_name="ragsnap"
    )
    return _checked(Result(done.exit_code, done.stdout_bytes, done.stderr), status)


def spawned(*arguments, status=0, input=b"", **options):
    if _CAN_FORK and not options:
        return _checked(Result(*to_its_end("ragsnap.cli", *arguments, typed=input)), status)
    done = subprocess.run(
        [*RAGSNAP, *map(str, arguments)], input=input, capture_output=True, timeout=600, **options
    )
    return _checked(Result(done.returncode, done.stdout, done.stderr.decode()), status)


class Served:
    def __init__(self, process, errors):
        self.process, self._errors = process, errors
        self.banner = process.stdout.readline()
        assert "listening" in self.banner, self.log
        self.url = re.search(r"http://\S+", self.banner)[0]
        self.port = int(self.url.rpartition(":")[2])

    @property
    def log(self):
        return Path(self._errors).read_text(encoding="utf-8")

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.process.wait(60)


@contextmanager
def serve(*arguments, listen="127.0.0.1:0", fresh=False, **options):
    """With `fresh` or an option of `subprocess`, it gets an interpreter of its own."""
    command = ["serve", *(["--listen", listen] if listen else []), *map(str, arguments)]
    with tempfile.TemporaryDirectory() as folder, (Path(folder) / "log").open("wb") as errors:
        if _CAN_FORK and not (fresh or options):
            process = Forked("ragsnap.cli", *command, stderr=errors)
        else:
            streams = {"stdout": subprocess.PIPE, "stderr": errors, "encoding": "utf-8"}
            process = subprocess.Popen([*RAGSNAP, *command], **streams, **options)
        with process:
            try:
                served = Served(process, errors.name)
                yield served
                if process.poll() is None:
                    assert served.stop() == 0, served.log
                assert "Traceback" not in served.log, served.log
            finally:
                process.kill()
