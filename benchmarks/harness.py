"""Starts servers on loopback, loads them with wrk, and prints figures as a Markdown table."""

import http.client
import os
import platform
import re
import socket
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from workload import ROOT, Item

HERE = Path(__file__).parent
RAGSNAP = str(Path(sys.executable).with_name("ragsnap"))
CONNECTIONS = 32
# The same as in requests.lua.
HEADERS = {"Content-Type": "application/json", "Authorization": "Bearer benchmark-key-0123456789"}

MITMPROXY_REPLAYS = (
    "--server-replay=flows",
    "--set=server_replay_reuse=true",
    "--set=server_replay_extra=404",
    "--set=connection_strategy=lazy",
)


@dataclass(frozen=True)
class Server:
    process: subprocess.Popen[bytes]
    port: int
    prefix: str
    began: float
    output: Path

    def said(self, pattern: str) -> str:
        """Wait until the server has printed something, and return the pattern's group."""
        while not (found := re.search(pattern, self.output.read_text(encoding="utf-8"))):
            if self.process.poll() is not None:
                sys.exit(f"{self.process.args!r} has ended.")
            time.sleep(0.01)
        return found[1]

    def check(self, content: Iterable[Item]) -> None:
        """A figure counts only if the bodies are right."""
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            for each in content:
                connection.request("POST", self.prefix + each.path, each.request, HEADERS)
                if connection.getresponse().read() != each.answer:
                    sys.exit(f"A wrong answer to {each.request!r} from {self.process.args!r}")

    def load(self, requests: Path, *, seconds: int = 0, passes: int = 0) -> float:
        """Requests a second, for so many seconds or for so many passes through the file."""
        flags = [
            "-t1",
            f"-c{CONNECTIONS}",
            f"-d{seconds or 900}s",
            "--timeout",
            "60s",
            "-s",
            str(HERE / "requests.lua"),
        ]
        command = [
            "wrk",
            *flags,
            f"http://127.0.0.1:{self.port}",
            "--",
            str(requests),
            f"{self.prefix}/",
            str(passes),
        ]
        said = subprocess.run(command, capture_output=True, text=True, check=False).stdout
        rate = re.search(r"Requests/sec:\s*([\d.]+)", said)
        if rate is None or "Non-2xx" in said or "Socket errors" in said:
            sys.exit(f"wrk saw errors from {self.process.args!r}:\n{said}")
        return float(rate[1])

    def cpu_seconds(self) -> float:
        """Of all its threads so far. Linux numbers a process's clock as clock_getcpuclockid(3)."""
        return time.clock_gettime(~self.process.pid << 3 | 2)

    def peak_megabytes(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text(encoding="utf-8")
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as free:
        return int(free.getsockname()[1])


@contextmanager
def started(command: Sequence[object], folder: Path, prefix: str = "") -> Iterator[Server]:
    """`{port}` in the command stands for a free port."""
    port, began = free_port(), time.perf_counter()
    output = folder / f"output-{port}"
    argv = [str(word).replace("{port}", str(port)) for word in command]
    with output.open("wb") as file, subprocess.Popen(argv, cwd=folder, stdout=file) as process:
        try:
            while not _listens(port):
                if process.poll() is not None or time.perf_counter() - began > 120:
                    sys.exit(f"{argv} did not start.")
                time.sleep(0.005)
            yield Server(process, port, prefix, began, output)
        finally:
            process.terminate()


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def ragsnap(folder: Path, snapshot: Path | str, *flags: str) -> Iterator[Server]:
    command = [
        RAGSNAP,
        "serve",
        "--quiet",
        "--listen",
        "127.0.0.1:{port}",
        "--snapshot",
        snapshot,
        *flags,
    ]
    with started(command, folder, "/srezai") as server:
        yield server


@contextmanager
def mitmproxy(folder: Path, upstream: str, *flags: str) -> Iterator[Server]:
    program = ROOT / ".venv-mitmproxy/bin/mitmdump"
    address = ["--listen-host", "127.0.0.1", "--mode", f"reverse:{upstream}@{{port}}"]
    command = [program, "--quiet", "--set", f"confdir={folder}", *flags, *address]
    with started(command, folder) as server:
        yield server


def request_file(path: Path, content: Iterable[Item]) -> Path:
    with path.open("wb") as file:
        file.writelines(b"%s %s\n" % (each.path.encode(), each.request) for each in content)
    return path


# A child's peak memory starts at its parent's, so a small process starts and measures the command.
_MEASURE = """
import os, subprocess, sys, time
began = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(time.perf_counter() - began, usage.ru_maxrss * 1024 / 1e6, usage.ru_utime + usage.ru_stime)
sys.exit(bool(status))
"""


@dataclass(frozen=True)
class Usage:
    seconds: float
    peak_megabytes: float
    cpu_seconds: float


def timed(command: Sequence[object], folder: Path) -> Usage:
    argv = [sys.executable, "-S", "-c", _MEASURE, *map(str, command)]
    said = subprocess.run(argv, cwd=folder, stdout=subprocess.PIPE, check=True).stdout
    return Usage(*map(float, said.split()))


def heading() -> None:
    machine = f"{os.cpu_count()} cores, {platform.machine()}, {platform.system()}"
    print(f"{machine}, Python {platform.python_version()}\n")
    print("| what | measured |")
    print("|---|---|")


def row(what: str, value: float, detail: str = "") -> None:
    if value >= 100:
        figure = f"{value:,.0f}"
    elif value >= 1:
        figure = f"{value:.2f}"
    else:
        figure = f"{value:.3f}"
    if detail:
        figure += f" ({detail})"
    print(f"| {what} | {figure} |", flush=True)
