"""The error of approximate answers on Cranfield, and their speed on 10,000 pages."""

import json
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory
from typing import Any

from harness import RAGSNAP, Server, heading, ragsnap, row
from scipy.stats import kendalltau
from workload import READ, SEARCH, SIZE, Item, abstracts, item, public, write_snapshot

TOP = 5
SITE = "https://pages.example/"

Texts = dict[int, tuple[str, str]]
"""Titles and texts, by number."""

Query = dict[str, Any]
"""Has the `relevant` pages and the `versions`, of which the original is first.

A version has its `query` and its live `ranking`.
"""


@dataclass(frozen=True)
class Agreement:
    """How far the rewrites' offline deltas in recall are from the live ones, in points."""

    mean_error: float
    largest_error: float
    tau: float


def encoded(path: str, request: object, answer: object) -> Item:
    return Item(path, json.dumps(request).encode(), json.dumps(answer).encode())


def search(connection: HTTPConnection, server: Server, query: str) -> tuple[str | None, list[str]]:
    body = json.dumps({"query": query, "num": TOP})
    connection.request("POST", server.prefix + SEARCH, body, {"Content-Type": "application/json"})
    reply = connection.getresponse()
    return reply.getheader("X-Ragsnap"), [result["url"] for result in json.load(reply)["results"]]


def frozen_originals(texts: Texts, queries: list[Query]) -> Iterator[Item]:
    """What `ragsnap freeze --top 5` records."""
    originals = [query["versions"]["original"] for query in queries]
    for original in originals:
        found = [
            {"url": f"{SITE}{n}", "title": texts[n][0], "content": texts[n][1][:200]}
            for n in original["ranking"][:TOP]
        ]
        yield encoded(SEARCH, {"query": original["query"], "num": TOP}, {"results": found})
    for number in {number for original in originals for number in original["ranking"][:TOP]}:
        yield encoded(READ, {"url": f"{SITE}{number}"}, {"markdown": texts[number][1]})


def offline_rankings(snapshot: Path, texts: Texts, queries: list[Query]) -> dict[str, list[int]]:
    """Freezes the original queries, and asks the proxy for every version."""
    write_snapshot(snapshot, frozen_originals(texts, queries))
    asked = {version["query"] for query in queries for version in query["versions"].values()}
    with (
        ragsnap(snapshot.parent, snapshot, "--approximate") as server,
        closing(HTTPConnection("127.0.0.1", server.port)) as link,
    ):
        return {
            text: [int(url.removeprefix(SITE)) for url in search(link, server, text)[1]]
            for text in asked
        }


def recall(ranking: list[int], relevant: list[int]) -> float:
    return len(set(ranking[:TOP]) & set(relevant)) / len(relevant)


def deltas(queries: list[Query], ranking: Callable[[dict[str, Any]], list[int]]) -> list[float]:
    """Each version's mean recall less the original's, in points."""
    means = []
    for name in queries[0]["versions"]:
        recalls = [recall(ranking(query["versions"][name]), query["relevant"]) for query in queries]
        means.append(fmean(recalls))
    # Rounding keeps floating-point noise from breaking a tie.
    return [round(100 * (mean - means[0]), 9) for mean in means]


def agreement(queries: list[Query], offline: dict[str, list[int]]) -> Agreement:
    ours = deltas(queries, lambda version: offline[version["query"]])
    live = deltas(queries, lambda version: version["ranking"])
    errors = [abs(a - b) for a, b in zip(ours[1:], live[1:], strict=True)]
    return Agreement(fmean(errors), max(errors), kendalltau(ours, live).statistic)


def error_rows(title: str, queries: list[Query], offline: dict[str, list[int]]) -> None:
    found = agreement(queries, offline)
    detail = f"largest {found.largest_error:.1f}"
    row(f"{title}: mean error of the deltas, points", found.mean_error, detail)
    row(f"{title}: Kendall's tau", found.tau)


def error(folder: Path) -> None:
    queries = [json.loads(line) for line in public("cranfield/rankings.jsonl").splitlines()]
    snapshot = folder / "cranfield.ragsnap"
    offline = offline_rankings(snapshot, abstracts(), queries)
    error_rows("all 100 queries", queries, offline)
    error_rows("the odd-numbered half", queries[::2], offline)
    error_rows("the even-numbered half", queries[1::2], offline)

    command = [RAGSNAP, "snapshot", "fidelity", str(snapshot), "--json"]
    fidelity = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    detail = f"{fidelity['withoutItsPages']['overlap']:.2f} without its own pages"
    row("`fidelity`: overlap", fidelity["overlap"], detail)


def write_pages(snapshot: Path) -> list[str]:
    """Freezes 10,000 pages and a search for every five of them, and returns the queries."""
    reads = [item(2 * number + 1) for number in range(SIZE)]
    pages = [json.loads(read.answer) for read in reads]
    queries, searches = [], []
    for number, start in enumerate(range(0, SIZE, TOP)):
        opening = " ".join(pages[start]["markdown"].split()[:8])
        query = f"{opening} {number}"
        results = [{"url": page["url"]} for page in pages[start : start + TOP]]
        queries.append(query)
        searches.append(encoded(SEARCH, {"query": query, "num": TOP}, {"results": results}))
    write_snapshot(snapshot, [*reads, *searches])
    return queries


def speed(folder: Path) -> None:
    snapshot = folder / "pages.ragsnap"
    queries = write_pages(snapshot)
    times: dict[str | None, list[float]] = {"hit": [], "approximate": []}
    with (
        ragsnap(folder, snapshot, "--approximate") as server,
        closing(HTTPConnection("127.0.0.1", server.port)) as link,
    ):
        for query in queries[:300]:
            rewritten = " ".join(query.split()[1:-1])
            for asked in (rewritten, query):
                began = time.perf_counter()
                outcome, urls = search(link, server, asked)
                times[outcome].append(time.perf_counter() - began)
                assert len(urls) == TOP
    usual, first = median(times["approximate"]), times["approximate"][0]
    detail = f"{1000 * usual:.1f} ms; the first took {first:.0f} s, to build the index"
    row("10,000 pages: an approximate answer / a cold hit", usual / median(times["hit"]), detail)


if __name__ == "__main__":
    heading()
    with TemporaryDirectory() as scratch:
        os.environ["RAGSNAP_CACHE"] = scratch
        error(Path(scratch))
        speed(Path(scratch))
