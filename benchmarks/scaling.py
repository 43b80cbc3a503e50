"""How time and memory grow with the number of exchanges and of cases."""

import json
import threading
import time
from itertools import chain
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from harness import RAGSNAP, Server, heading, ragsnap, request_file, row, timed
from workload import SIZE, items, small_item, write_snapshot

MILLION = 1_000_000


def longest_wait_during_status(server: Server, folder: Path) -> tuple[float, float]:
    """The slowest of the requests that are served while `status` computes the id, and how long that takes."""
    took: list[float] = []
    status = threading.Thread(target=lambda: took.append(timed([RAGSNAP, "status"], folder)[0]))
    status.start()
    waits = []
    while status.is_alive():
        began = time.perf_counter()
        server.check([items()[len(waits) % SIZE]])
        waits.append(time.perf_counter() - began)
    return max(waits), took[0]


def large_snapshot(folder: Path) -> None:
    """The large snapshot holds the usual 10,000 exchanges, which are the ones asked for, and small ones as filler."""
    write_snapshot(small := folder / "small.ragsnap", items())
    write_snapshot(
        large := folder / "large.ragsnap", chain(items(), map(small_item, range(MILLION - SIZE)))
    )
    requests = request_file(folder / "requests", items())
    first: dict[Path, list[float]] = {small: [], large: []}
    cold: dict[Path, list[float]] = {small: [], large: []}
    for snapshot in (small, large) * 5:
        with ragsnap(folder, snapshot) as server:
            server.check(items()[:1])
            first[snapshot].append(time.perf_counter() - server.began)
            cold[snapshot].append(server.load(requests, passes=1))
    start, rate = median(first[large]), median(cold[large])
    row(
        "1,000,000 / 10,000 exchanges: first answer",
        start / median(first[small]),
        f"{start:.2f} s",
        most=1.5,
    )
    row("the same: cold throughput", rate / median(cold[small]), f"{rate:,.0f} a second", least=0.7)

    with ragsnap(folder, large) as server:
        server.load(requests, passes=1)
        server.load(
            request_file(folder / "filler", map(small_item, range(MILLION - SIZE))), passes=1
        )
        wait, took = longest_wait_during_status(server, folder)
        row("peak MB, after all 1,000,000 were served", server.peak_megabytes(), most=300)
        row(
            "slowest request in ms, during `status` on them",
            1000 * wait,
            f"`status` took {took:.1f} s",
        )


def whole_file_commands(folder: Path) -> None:
    commands = {"merge": "merge a b --into m", "export": "export m", "verify": "verify m"}
    measured = {}
    for size in (SIZE, 10 * SIZE):
        (place := folder / str(size)).mkdir()
        for name, offset in (("a", 0), ("b", 1)):
            content = (
                small_item(n) if n % 10 else items()[n // 10]
                for n in range(size)
                if n // 20 % 2 == offset
            )
            write_snapshot(place / f"snapshots/{name}.ragsnap", content)
        measured[size] = {
            name: timed([RAGSNAP, "snapshot", *words.split()], place)
            for name, words in commands.items()
        }
    for name in commands:
        (few, _), (many, megabytes) = measured[SIZE][name], measured[10 * SIZE][name]
        row(f"`{name}`: 100,000 / 10,000 exchanges", many / few, f"{many:.1f} s", most=12)
        row(f"`{name}` of 100,000: peak MB", megabytes, most=300)


def evaluation(folder: Path) -> None:
    http = {
        "url": "http://127.0.0.1:1/api/v1/search",
        "body": {"query": "{prompt}"},
        "documents": "$.results[*].url",
    }
    (folder / "target.yaml").write_text(json.dumps({"http": http}), encoding="utf-8")
    write_snapshot(folder / "snapshots/cases.ragsnap", map(small_item, range(SIZE)))
    took = []
    for size in (SIZE // 10, SIZE):
        lines = (
            f"- {{id: {n}, prompt: filler {n}, expected_documents: site.example}}\n"
            for n in range(size)
        )
        (folder / "cases.yaml").write_text("".join(lines), encoding="utf-8")
        flags = "--target target.yaml --snapshot cases --upstream srezai=http://127.0.0.1:1 --fail-under recall=1"
        took.append(timed([RAGSNAP, "eval", "cases.yaml", *flags.split()], folder)[0])
    row("`eval` in replay: 10,000 / 1,000 cases", took[1] / took[0], f"{took[1]:.1f} s", most=12)


if __name__ == "__main__":
    heading()
    for benchmark in (evaluation, whole_file_commands, large_snapshot):
        with TemporaryDirectory() as scratch:
            benchmark(Path(scratch))
