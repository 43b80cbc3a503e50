"""One pytest suite replays through ragsnap, VCR.py and cassetter, which take turns.

`python benchmarks/suite.py 1` runs one round.
"""

import json
import os
import subprocess
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from harness import RAGSNAP, heading, row
from workload import ROOT, item

from ragsnap.proxy.intercept.roots import TRUST_VARIABLES

ROUNDS, TESTS, CALLS = 5, 100, 10
# VCR.py imports and patches each HTTP library that it finds, so it is spared ragsnap's.
OTHERS = ROOT / ".venv-cassettes/bin/python"
# A machine's own proxy and authorities would change what it costs to make a client.
ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if name not in (*TRUST_VARIABLES, "SSL_CERT_DIR") and not name.upper().endswith("_PROXY")
} | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}

SUITE = """
import json, os, pathlib
import {client}, pytest

@pytest.fixture(scope="module")
def vcr_config():
    return {{"match_on": {match_on}}}

@pytest.mark.{marker}
@pytest.mark.parametrize("number", range({tests}))
def test_calls(number):
    calls = json.loads(pathlib.Path(f"../calls/{{number}}.json").read_bytes())
    with {client}.{session}() as client:
        for request, answer in calls:
            reply = client.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json=request)
            assert (reply.status_code, reply.json()) == (200, answer)
"""
CLIENTS = {"httpx": "Client", "requests": "Session"}


@dataclass(frozen=True)
class Tool:
    python: Path | str
    plugin: str
    marker: str
    records: str
    match_on: list[str]  # By default the other two ignore the body, and cannot tell calls apart.


TOOLS = {
    "ragsnap": Tool(
        sys.executable, "ragsnap.cli.pytest_plugin", "ragsnap", "--ragsnap-mode=record", []
    ),
    "VCR.py": Tool(
        OTHERS, "pytest_recording.plugin", "vcr", "--record-mode=once", ["method", "uri", "body"]
    ),
    "cassetter": Tool(
        OTHERS,
        "cassetter.pytest_plugin",
        "vcr",
        "--record-mode=once",
        ["method", "uri", "json_body"],
    ),
}


def chat(number: int) -> tuple[object, object]:
    """Half of the calls have a 20 KB prompt, and half a 20 KB answer."""
    texts = [json.loads(item(2 * number + 1).answer)["markdown"], f"Text {number}"]
    prompt, answer = texts if number % 2 else reversed(texts)
    choice = {"message": {"role": "assistant", "content": answer}, "finish_reason": "stop"}
    return {"model": "m", "messages": [{"role": "user", "content": prompt}]}, {"choices": [choice]}


@contextmanager
def upstream(folder: Path) -> Iterator[str]:
    answers = {}
    (folder / "calls").mkdir()
    for test in range(TESTS):
        calls = [chat(test * CALLS + call) for call in range(CALLS)]
        (folder / "calls" / f"{test}.json").write_text(json.dumps(calls), encoding="utf-8")
        answers |= {json.dumps(request): answer for request, answer in calls}

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            body = json.dumps(answers[json.dumps(request)], ensure_ascii=False).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1"
        server.shutdown()


def seconds(command: list[object], folder: Path, says: str = "", **variables: str) -> float:
    began = time.perf_counter()
    ran = subprocess.run(
        list(map(str, command)),
        cwd=folder,
        env=ENVIRONMENT | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    if says not in ran.stdout:
        sys.exit(f"{command} did not say '{says}':\n{ran.stdout[-3000:]}")
    return time.perf_counter() - began


def pytest(tool: Tool, project: Path, url: str, *flags: str) -> float:
    command = [tool.python, "-m", "pytest", "-q", "-x", "-p", tool.plugin, *flags]
    return seconds(command, project, f"\n{TESTS} passed", OPENAI_BASE_URL=url)


def record(tool: Tool, client: str, project: Path, url: str) -> None:
    project.mkdir()
    suite = SUITE.format(client=client, session=CLIENTS[client], tests=TESTS, **vars(tool))
    (project / "test_calls.py").write_text(suite, encoding="utf-8")
    (project / "ragsnap.yaml").write_text(f"upstreams:\n  openai: {url}\n", encoding="utf-8")
    pytest(tool, project, url, tool.records)


def ratio(what: str, ours: list[float], theirs: list[float]) -> None:
    each = [a / b for a, b in zip(ours, theirs, strict=True)]
    row(what, median(each), f"{min(each):.2f} to {max(each):.2f}; {median(ours):.2f} s")


def start_up(project: Path, rounds: int) -> None:
    snapshot = min(project.glob("snapshots/*/*.ragsnap"))
    hosted = "--upstream=search=https://search.invalid"  # Never asked, it needs an authority.
    run = [RAGSNAP, "run", "--snapshot", snapshot, hosted, "--", "true"]
    bare = project.parent / "calls"
    ours, theirs, alone = [], [], []
    for _ in range(3 * rounds):
        alone.append(seconds([RAGSNAP, "run", "--", "true"], bare, "no requests"))
        ours.append(seconds(run, project, "no requests"))
        theirs.append(seconds([sys.executable, "-c", "import aiohttp"], project))
    ratio("`ragsnap run -- true` / importing aiohttp", alone, theirs)
    ratio("the same, with a config, a snapshot and an HTTPS upstream", ours, theirs)


def main(folder: Path, rounds: int) -> None:
    projects = {(c, name): folder / f"{c}-{name}" for c in CLIENTS for name in TOOLS}
    with upstream(folder) as url:
        for (client, name), project in projects.items():
            record(TOOLS[name], client, project, url)

    # The upstream is gone, so a test passes only if each of its answers was replayed.
    times = defaultdict(list)
    for _ in range(rounds):
        for (client, name), project in projects.items():
            times[client, name].append(pytest(TOOLS[name], project, url))

    heading()
    for client, name in projects:
        if name != "ragsnap":
            what = f"time of {TESTS} pytest tests with {client} / {name}'s"
            ratio(what, times[client, "ragsnap"], times[client, name])
    start_up(projects["httpx", "ragsnap"], rounds)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else ROUNDS)
