"""ragsnap, mitmproxy and the ceiling take turns. Each ratio is taken within a round.

Usage: throughput.py [ROUNDS]
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from harness import (
    HERE,
    MITMPROXY_REPLAYS,
    RAGSNAP,
    Server,
    heading,
    mitmproxy,
    ragsnap,
    request_file,
    row,
    started,
    timed,
)
from workload import items

ROUNDS, SECONDS = 5, 5


def one_round(
    folder: Path, ceiling: Server, requests: Path, number: int
) -> Iterator[tuple[str, float]]:
    upstream, sample = f"http://127.0.0.1:{ceiling.port}", items()[number::10]
    with ragsnap(
        folder, f"s{number}", "--mode", "record", "--upstream", f"srezai={upstream}"
    ) as server:
        yield "record", server.load(requests, passes=1)  # Its bodies are checked in replay.
    with mitmproxy(folder, upstream, "-w", "flows") as server:
        yield "mitmproxy record", server.load(requests, passes=1)
        server.check(items()[:100])  # also records the few that were in flight when wrk stopped
        server.check(items()[-100:])

    with mitmproxy(folder, upstream, *MITMPROXY_REPLAYS) as server:
        server.check(sample)
        yield "mitmproxy", server.load(requests, seconds=SECONDS)
    with ragsnap(folder, f"s{number}") as server:
        yield "cold", server.load(requests, passes=1)
        server.check(items())
        yield "warm", server.load(requests, seconds=SECONDS)
    ceiling.check(sample)
    yield "ceiling", ceiling.load(requests, seconds=SECONDS)


def sealed_size(folder: Path, snapshot: str) -> None:
    timed([RAGSNAP, "snapshot", "export", snapshot, "-o", "sealed.ragsnap"], folder)
    sealed = (folder / "sealed.ragsnap").stat().st_size
    distinct_answers = {each.answer for each in items()}
    raw = sum(map(len, distinct_answers))
    row("sealed file / raw bodies", sealed / raw, f"{sealed / 1e6:.0f} of {raw / 1e6:.0f} MB")


def start_up(folder: Path, snapshot: str) -> None:
    with ragsnap(folder, snapshot):
        for command in (["--help"], ["mode", "replay"], ["status"]):
            ours, clicks = [], []
            for _ in range(9):
                ours.append(timed([RAGSNAP, *command], folder).seconds)
                clicks.append(timed([sys.executable, "-c", "import click"], folder).seconds)
            what = f"`ragsnap {command[0]}` / importing click"
            row(what, median(ours) / median(clicks), f"{1000 * median(ours):.0f} ms")


def main(folder: Path, rounds: int) -> None:
    requests = request_file(folder / "requests", items())
    rates: dict[str, list[float]] = defaultdict(list)
    with started([sys.executable, HERE / "ceiling.py", "{port}"], folder) as ceiling:
        for number in range(rounds):
            for name, rate in one_round(folder, ceiling, requests, number):
                rates[name].append(rate)

    def ratio(what: str, ours: str, theirs: str) -> None:
        each = [a / b for a, b in zip(rates[ours], rates[theirs], strict=True)]
        detail = f"{min(each):.2f} to {max(each):.2f}; {median(rates[ours]):,.0f} a second"
        row(what, median(each), detail)

    heading()
    ratio("warm replay / the ceiling", "warm", "ceiling")
    ratio("warm replay / mitmproxy", "warm", "mitmproxy")
    ratio("replay with a cold cache / mitmproxy", "cold", "mitmproxy")
    ratio("small requests, durable recording / mitmproxy", "record", "mitmproxy record")
    sealed_size(folder, "s0")
    start_up(folder, "s0")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else ROUNDS)
