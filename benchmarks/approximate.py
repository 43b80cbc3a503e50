"""The error of approximate answers on Cranfield, and their speed on 10,000 pages."""

import json
import os
import subprocess
import time
from collections.abc import Iterator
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
SITE = "https://cranfield.example/"


def encoded(path: str, request: object, answer: object) -> Item:
    return Item(path, json.dumps(request).encode(), json.dumps(answer).encode())


def search(connection: HTTPConnection, server: Server, query: str) -> tuple[str | None, list[str]]:
    body = json.dumps({"query": query, "num": TOP})
    connection.request("POST", server.prefix + SEARCH, body, {"Content-Type": "application/json"})
    reply = connection.getresponse()
    return reply.getheader("X-Ragsnap"), [result["url"] for result in json.load(reply)["results"]]


def frozen_originals(queries: list[dict[str, Any]]) -> Iterator[Item]:
    """What `ragsnap freeze --top 5` records."""
    texts = abstracts()
    originals = [query["versions"]["original"] for query in queries]
    for original in originals:
        found = [
            {"url": f"{SITE}{n}", "title": texts[n][0], "content": texts[n][1][:200]} for n in original["ranking"][:TOP]
        ]
        yield encoded(SEARCH, {"query": original["query"], "num": TOP}, {"results": found})
    for number in {number for original in originals for number in original["ranking"][:TOP]}:
        yield encoded(READ, {"url": f"{SITE}{number}"}, {"markdown": texts[number][1]})


def error(folder: Path) -> None:
    queries = [json.loads(line) for line in public("cranfield/rankings.jsonl").splitlines()]
    write_snapshot(snapshot := folder / "cranfield.ragsnap", frozen_originals(queries))
    versions = list(queries[0]["versions"])
    offline, live = {}, {}
    with (
        ragsnap(folder, snapshot, "--approximate") as server,
        closing(HTTPConnection("127.0.0.1", server.port)) as link,
    ):
        for query in queries:
            for name, version in query["versions"].items():
                ours = [int(url.removeprefix(SITE)) for url in search(link, server, version["query"])[1]]
                for recalls, ranking in ((offline, ours), (live, version["ranking"][:TOP])):
                    recalls[query["id"], name] = 100 * len({*ranking} & {*query["relevant"]}) / len(query["relevant"])

    def deltas(recalls: dict[tuple[int, str], float], part: list[dict[str, Any]]) -> list[float]:
        return [fmean(recalls[q["id"], name] - recalls[q["id"], "original"] for q in part) for name in versions]

    for title, part in (
        ("all 100 queries", queries),
        ("the tuning half", queries[::2]),
        ("the other half", queries[1::2]),
    ):
        ours, real = deltas(offline, part), deltas(live, part)
        misses = [abs(a - b) for a, b in zip(ours[1:], real[1:], strict=True)]
        row(f"{title}: mean error of the deltas, points", fmean(misses), f"largest {max(misses):.1f}", most=1.5)
        row(f"{title}: Kendall's tau", kendalltau(ours, real).statistic, least=0.8)
    said = subprocess.run([RAGSNAP, "snapshot", "fidelity", snapshot, "--json"], capture_output=True, check=True).stdout
    found = json.loads(said)
    row("`fidelity`: overlap", found["overlap"], f"{found['withoutItsPages']['overlap']:.2f} without its own pages")


def speed(folder: Path) -> None:
    pages = [item(2 * number + 1) for number in range(SIZE)]
    listed = [json.loads(page.answer) for page in pages]
    queries = [f"{' '.join(page['markdown'].split()[:8])} {n}" for n, page in enumerate(listed[::TOP])]
    searches = [
        encoded(SEARCH, {"query": q, "num": TOP}, {"results": [{"url": p["url"]} for p in listed[n * TOP :][:TOP]]})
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
    detail = f"{1000 * ours:.1f} ms; the first took {times['approximate'][0]:.0f} s, to build the index"
    row("10,000 pages: an approximate answer / a cold hit", ours / median(times["hit"]), detail, most=50)


if __name__ == "__main__":
    heading()
    with TemporaryDirectory() as scratch:
        os.environ["RAGSNAP_CACHE"] = scratch
        error(Path(scratch))
        speed(Path(scratch))
