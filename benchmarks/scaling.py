"""How time and memory grow with the number of exchanges and of cases."""

import json
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from harness import RAGSNAP, Server, heading, ragsnap, request_file, row, timed
from workload import SIZE, Item, items, small_item, write_snapshot

MILLION = 1_000_000


def waits_during_status(server: Server, folder: Path) -> None:
    """Times the requests that are served while `status` computes the id."""
    waits: list[float] = []
    with ThreadPoolExecutor(1) as pool:
        status = pool.submit(timed, [RAGSNAP, "status"], folder)
        while not status.done():
            began = time.perf_counter()
            server.check([items()[len(waits) % SIZE]])
            waits.append(time.perf_counter() - began)
    detail = f"`status` took {status.result().seconds:.1f} s"
    row("slowest request in ms, during `status` on 1,000,000", 1000 * max(waits), detail)


def filler() -> Iterator[Item]:
    return map(small_item, range(MILLION - SIZE))


def large_snapshot(folder: Path) -> None:
    """The large snapshot holds the usual 10,000 exchanges, which are asked for, and filler."""
    small, large = folder / "small.ragsnap", folder / "large.ragsnap"
    write_snapshot(small, items())
    write_snapshot(large, chain(items(), filler()))
    requests = request_file(folder / "requests", items())
    first: dict[Path, list[float]] = {small: [], large: []}
    cold: dict[Path, list[float]] = {small: [], large: []}
    for snapshot in (small, large) * 5:
        with ragsnap(folder, snapshot) as server:
            server.check(items()[:1])
            first[snapshot].append(time.perf_counter() - server.began)
            cold[snapshot].append(server.load(requests, passes=1))
    start, rate = median(first[large]), median(cold[large])
    what = "1,000,000 / 10,000 exchanges"
    row(f"{what}: first answer", start / median(first[small]), f"{start:.2f} s")
    row(f"{what}: cold throughput", rate / median(cold[small]), f"{rate:,.0f} a second")

    with ragsnap(folder, large) as server:
        server.load(requests, passes=1)
        server.load(request_file(folder / "filler", filler()), passes=1)
        waits_during_status(server, folder)
        row("peak MB, after all 1,000,000 were served", server.peak_megabytes())


def half_of(size: int, side: int) -> Iterator[Item]:
    """Sides 0 and 1 take turns in runs of 20. One exchange in ten is from the workload."""
    for number in range(size):
        if number // 20 % 2 != side:
            continue
        if number % 10 == 0:
            yield items()[number // 10]
        else:
            yield small_item(number)


def whole_file_commands(folder: Path) -> None:
    commands = {"merge": "merge a b --into m", "export": "export m", "verify": "verify m"}
    measured = {}
    for size in (SIZE, 10 * SIZE):
        place = folder / str(size)
        place.mkdir()
        write_snapshot(place / "snapshots/a.ragsnap", half_of(size, 0))
        write_snapshot(place / "snapshots/b.ragsnap", half_of(size, 1))
        measured[size] = {
            name: timed([RAGSNAP, "snapshot", *words.split()], place)
            for name, words in commands.items()
        }
    for name in commands:
        few, many = measured[SIZE][name], measured[10 * SIZE][name]
        growth = many.seconds / few.seconds
        row(f"`{name}`: 100,000 / 10,000 exchanges", growth, f"{many.seconds:.1f} s")
        row(f"`{name}` of 100,000: peak MB", many.peak_megabytes)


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
        flags = (
            "--target target.yaml --snapshot cases --upstream srezai=http://127.0.0.1:1"
            " --fail-under recall=1"
        )
        took.append(timed([RAGSNAP, "eval", "cases.yaml", *flags.split()], folder).seconds)
    few, many = took
    row("`eval` in replay: 10,000 / 1,000 cases", many / few, f"{many:.1f} s")


if __name__ == "__main__":
    heading()
    for benchmark in (evaluation, whole_file_commands, large_snapshot):
        with TemporaryDirectory() as scratch:
            benchmark(Path(scratch))
