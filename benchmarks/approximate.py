"""The error of approximate answers on Cranfield, and their speed on 10,000 pages."""

import json
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import closing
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
"""The `relevant` pages, and `versions`, the original first, each with its `query` and live `ranking`."""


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


def agreement(queries: list[Query], offline: dict[str, list[int]]) -> tuple[float, float, float]:
    """The mean and the largest error of the rewrites' deltas in recall, in points, and Kendall's tau."""

    def deltas(ranking: Callable[[dict[str, Any]], list[int]]) -> list[float]:
        means = [
            fmean(
                len({*ranking(q["versions"][name])[:TOP]} & {*q["relevant"]}) / len(q["relevant"])
                for q in queries
            )
            for name in queries[0]["versions"]
        ]
        return [
            round(100 * (mean - means[0]), 9) for mean in means
        ]  # rounded, so that a tie is one

    ours, real = (
        deltas(lambda version: offline[version["query"]]),
        deltas(lambda version: version["ranking"]),
    )
    errors = [abs(a - b) for a, b in zip(ours[1:], real[1:], strict=True)]
    return fmean(errors), max(errors), kendalltau(ours, real).statistic


def error_rows(title: str, queries: list[Query], offline: dict[str, list[int]]) -> None:
    mean, largest, tau = agreement(queries, offline)
    row(f"{title}: mean error of the deltas, points", mean, f"largest {largest:.1f}", most=1.5)
    row(f"{title}: Kendall's tau", tau, least=0.8)


def error(folder: Path) -> None:
    queries = [json.loads(line) for line in public("cranfield/rankings.jsonl").splitlines()]
    offline = offline_rankings(snapshot := folder / "cranfield.ragsnap", abstracts(), queries)
    error_rows("all 100 queries", queries, offline)
    error_rows("the tuning half", queries[::2], offline)
    error_rows("the other half", queries[1::2], offline)
    said = subprocess.run(
        [RAGSNAP, "snapshot", "fidelity", snapshot, "--json"], capture_output=True, check=True
    ).stdout
    found = json.loads(said)
    row(
        "`fidelity`: overlap",
        found["overlap"],
        f"{found['withoutItsPages']['overlap']:.2f} without its own pages",
    )


def speed(folder: Path) -> None:
    pages = [item(2 * number + 1) for number in range(SIZE)]
    listed = [json.loads(page.answer) for page in pages]
    queries = [
        f"{' '.join(page['markdown'].split()[:8])} {n}" for n, page in enumerate(listed[::TOP])
    ]
    searches = [
        encoded(
            SEARCH,
            {"query": q, "num": TOP},
            {"results": [{"url": p["url"]} for p in listed[n * TOP :][:TOP]]},
        )
        for n, q in enumerate(queries)
    ]
    write_snapshot(snapshot := folder / "pages.ragsnap", [*pages, *searches])
    times: dict[str | None, list[float]] = {"hit": [], "approximate": []}
    with (
        ragsnap(folder, snapshot, "--approximate") as server,
        closing(HTTPConnection("127.0.0.1", server.port)) as link,
    ):
        for query in queries[:300]:
            for asked in (" ".join(query.split()[1:-1]), query):
                began = time.perf_counter()
                outcome, urls = search(link, server, asked)
                times[outcome].append(time.perf_counter() - began)
                assert len(urls) == TOP
    ours = median(times["approximate"])
    detail = (
        f"{1000 * ours:.1f} ms; the first took {times['approximate'][0]:.0f} s, to build the index"
    )
    row(
        "10,000 pages: an approximate answer / a cold hit",
        ours / median(times["hit"]),
        detail,
        most=50,
    )


if __name__ == "__main__":
    heading()
    with TemporaryDirectory() as scratch:
        os.environ["RAGSNAP_CACHE"] = scratch
        error(Path(scratch))
        speed(Path(scratch))
