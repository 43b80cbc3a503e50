"""How recording, replay, `experiment` and `prune` grow from the usual size to ten times it."""

import argparse
import json
import resource
import shutil
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory
from typing import Any

from clients import Way, seconds_for
from harness import CONNECTIONS, HERE, RAGSNAP, Usage, heading, ragsnap, row, started, timed
from scaling_service import RANK, finds, page
from workload import item, small_item, write_snapshot

from ragsnap.store.snapshot import Snapshot
from ragsnap.store.writer import create

# At the usual size. A size of 0 stands for the least input, which measures start-up.
REQUESTS, VERSIONS, UNUSED = 1_500, 4, 4_000
CASES = 40

Measured = Iterator[tuple[str, Usage]]

PIPELINE = f"""
import json, os
from urllib.request import ProxyHandler, Request, build_opener

opener = build_opener(ProxyHandler({{}}))

def version(number):
    def retrieve(question):
        body = json.dumps({{"query": question, "settings": [number]}}).encode()
        url = os.environ["RAGSNAP_SREZAI_URL"] + "{RANK}"
        with opener.open(Request(url, body, {{"Content-Type": "application/json"}})) as reply:
            found = json.load(reply)["results"]
        return {{"documents": [{{"url": each["url"], "text": each["content"]}} for each in found]}}
    return retrieve

globals().update({{f"v{{number}}": version(number) for number in range({10 * VERSIONS})}})
"""


def check(what: str, found: object, expected: object) -> None:
    if found != expected:
        sys.exit(f"A wrong result: {what} is {found!r:.300}, and not {expected!r:.300}.")


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def serving(folder: Path, size: int, upstream: str) -> Measured:
    """Each proxy is measured from its start to its exit. The clients check every body."""
    content = [item(number) for number in range(size * REQUESTS or 1)]
    clients = [content[number::CONNECTIONS] for number in range(CONNECTIONS)]
    recording = ["--mode", "record", "--upstream", f"srezai={upstream}"]
    for name, flags in (("recording", recording), ("first replay", [])):
        before = children_cpu()
        with ragsnap(folder, "s", *flags) as server:
            seconds_for(Way(server.port, server.prefix), clients)
            peak = server.peak_megabytes()
        yield name, Usage(time.perf_counter() - server.began, peak, children_cpu() - before)


def matrix(upstream: str, **values: Sequence[int]) -> list[dict[str, Any]]:
    """The service adds the settings up to the version's number."""
    http = {
        "url": upstream + RANK,
        "body": {"query": "{prompt}", "settings": [f"{{{name}}}" for name in values]},
        "documents": "$.results[*].url",
        "text": "$.results[*].content",
    }
    return [{"name": "v", "http": http, "matrix": {name: [*values[name]] for name in values}}]


def one_parameter(upstream: str, versions: int) -> list[dict[str, Any]]:
    """This has the most pairs of values for a sweep to weigh."""
    return matrix(upstream, a=range(versions))


def two_parameters(upstream: str, versions: int) -> list[dict[str, Any]]:
    columns = 8 if versions % 8 == 0 else 2
    return matrix(upstream, a=range(0, versions, columns), b=range(columns))


def functions(_: str, versions: int) -> list[dict[str, Any]]:
    return [{"name": f"v{number}", "function": f"pipeline:v{number}"} for number in range(versions)]


def write_json(path: Path, value: object) -> None:
    path.write_text(json.dumps(value), encoding="utf-8")


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def write_experiment(folder: Path, upstream: str, versions: object, cases: int) -> None:
    listed = [
        {"id": str(case), "prompt": f"question {case}", "expected_documents": [page(case)]}
        for case in range(cases)
    ]
    write_json(folder / "cases.json", listed)
    write_json(folder / "ragsnap.yaml", {"upstreams": {"srezai": {"url": upstream}}})
    file = {"cases": "cases.json", "snapshot": "s", "metric": "recall", "versions": versions}
    write_json(folder / "experiment.yaml", file)
    (folder / "pipeline.py").write_text(PIPELINE, encoding="utf-8")


def run_experiment(folder: Path, versions: int, cases: int, *flags: str) -> Usage:
    shutil.rmtree(folder / "reports", ignore_errors=True)
    usage = timed([RAGSNAP, "experiment", "experiment.yaml", *flags], folder)
    [saved] = folder.glob("reports/experiment*.json")
    means = [round(each["means"]["recall"], 6) for each in read_json(saved)["versions"]]
    true = [fmean(finds(case, number) for case in range(cases)) for number in range(versions)]
    check("each version's recall", means, [round(mean, 6) for mean in true])
    return usage


def run_prune(folder: Path, unused: int, cases: int) -> Usage:
    """Keep every other version. The rest are at stake, and no report needs the filler."""
    snapshot = folder / "snapshots/s.ragsnap"
    write_snapshot(folder / "filler.ragsnap", map(small_item, range(unused)))
    with Snapshot(snapshot) as used, Snapshot(folder / "filler.ragsnap") as filler:
        both = chain(used.exchanges(), filler.exchanges())
        create(folder / "snapshots/p.ragsnap", used.upstreams() | filler.upstreams(), both)
    for other in folder.glob("snapshots/s*"):
        other.unlink()
    [saved] = folder.glob("reports/experiment*.json")
    kept = [each["path"] for each in read_json(saved)["versions"]][::2]
    usage = timed([RAGSNAP, "snapshot", "prune", "p", "--yes", "--keep", *kept], folder)
    with Snapshot(folder / "snapshots/p.ragsnap") as pruned:
        asked = [json.loads(each.request.body) for each in pruned.exchanges()]
    left = sorted((each["query"], sum(each.get("settings", ()))) for each in asked)
    needed = [(f"question {case}", 2 * n) for case in range(cases) for n in range(len(kept))]
    check("what `prune` left", left, sorted(needed))
    return usage


def experiment(
    shape: Callable[[str, int], object], name: str, folder: Path, size: int, upstream: str
) -> Measured:
    versions, cases = (size * VERSIONS, CASES) if size else (2, 1)
    write_experiment(folder, upstream, shape(upstream, versions), cases)
    yield f"`experiment --record`, {name}", run_experiment(folder, versions, cases, "--record")
    if shape is one_parameter:
        yield f"`experiment` in replay, {name}", run_experiment(folder, versions, cases)
        yield "`prune`", run_prune(folder, size * UNUSED, cases)


PARTS: dict[str, Callable[[Path, int, str], Measured]] = {
    "serving": serving,
    "matrix": partial(experiment, one_parameter, "a matrix of one parameter"),
    "grid": partial(experiment, two_parameters, "a matrix of two"),
    "list": partial(experiment, functions, "a list of functions"),
}


def print_growth(what: str, by_size: dict[int, list[Usage]]) -> None:
    figures = (
        ("CPU", "cpu_seconds", "s"),
        ("wall", "seconds", "s"),
        ("peak", "peak_megabytes", "MB"),
    )
    for title, field, unit in figures:
        start, usual, tenfold = (
            median(getattr(each, field) for each in by_size[size]) for size in (0, 1, 10)
        )
        net = f"{(tenfold - start) / (usual - start):.1f}" if usual > start else "unknown"
        detail = f"{usual:.1f} to {tenfold:.1f} {unit}; {net} net of {start:.1f} {unit} at start-up"
        row(f"{what}: {title}", tenfold / usual, detail)


def main(parts: Sequence[str], rounds: int, scratch: Path) -> None:
    heading()
    with started([sys.executable, HERE / "scaling_service.py", "{port}"], scratch) as service:
        for part in parts:
            measured: dict[str, dict[int, list[Usage]]] = defaultdict(lambda: defaultdict(list))
            # The short runs are the noisy ones, so they come before and after the long one.
            for size in [0, 1] * (rounds // 2) + [10] + [0, 1] * (rounds - rounds // 2):
                with TemporaryDirectory(dir=scratch) as folder:
                    upstream = f"http://127.0.0.1:{service.port}"
                    for what, usage in PARTS[part](Path(folder), size, upstream):
                        measured[what][size].append(usage)
            for what, by_size in measured.items():
                print_growth(what, by_size)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS, action="append", help="may be repeated")
    parser.add_argument("--rounds", type=int, choices=range(1, 10), default=1, help="of short runs")
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        main(arguments.only or list(PARTS), arguments.rounds, Path(scratch))
