"""How long each view of `ragsnap view` takes with 10,000 cases and 100,000 exchanges.

The figure is its time over that with 100 cases and 1,000 exchanges.
"""

import json
import os
import random
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from http.cookiejar import CookieJar
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from urllib.error import HTTPError
from urllib.request import HTTPCookieProcessor, OpenerDirector, ProxyHandler, build_opener

from harness import HEADERS, RAGSNAP, Server, heading, ragsnap, row
from workload import SEARCH, Item, languages, write_snapshot

from ragsnap.evaluator.comparison.confounders import Labelled
from ragsnap.evaluator.comparison.verdict import compare
from ragsnap.evaluator.reports.load import load_versions
from ragsnap.evaluator.reports.spending import Spending
from ragsnap.evaluator.workflows.experiment_report import ExperimentReport

FEW, MANY = 100, 10_000  # cases
EXCHANGES_A_CASE = 10
MISSES = 100
ROUNDS = 15
UPSTREAM = "http://127.0.0.1:1"  # Nothing is sent there: every run replays.
REPORTS = {"a": (0, "then"), "b": (1, "then"), "later": (0, "now")}  # a variant and a snapshot

# In each round `{n}` is another case, `{page}` another page near the end, and `{again}` some more
# spaces, so that no search is answered from the one before it.
VIEWS = {
    "the list of reports": "/reports",
    "the trend": "/reports/trend",
    "an experiment": "/reports/experiment?report=experiment_1.json",
    "a report": "/reports/one?report=a.json",
    "a report, sorted, on a late page": "/reports/one?report=a.json&sort=-ndcg&page={page}",
    "a report, searched for one case": "/reports/one?report=a.json&q=nr{n}x",
    "a comparison": "/reports/compare?a=a.json&b=b.json",
    "a comparison of then and now": "/reports/compare?a=a.json&b=later.json",
    "a comparison's cases that were won": "/reports/compare?a=a.json&b=b.json&show=won&q={again}",
    "a comparison's cases with a tag": "/reports/compare?a=a.json&b=b.json&tag=lang&q={again}",
    "a comparison, searched for every case": "/reports/compare?a=a.json&b=b.json&q=frage{again}",
    "a comparison, searched for one case": "/reports/compare?a=a.json&b=b.json&q=nr{n}x",
    "a case": "/reports/case?a=a.json&id=c{n}",
    "a case in two versions": "/reports/case?a=a.json&b=b.json&id=c{n}",
    "a case then and now": "/reports/case?a=a.json&b=later.json&id=c{n}",
    "the list of snapshots": "/snapshots",
    "a snapshot": "/snapshots/one?snapshot=then",
    "a snapshot's upstream, on a late page": (
        "/snapshots/one?snapshot=then&upstream=srezai&page={page}"
    ),
    "a snapshot, searched for every exchange": "/snapshots/one?snapshot=then&q=frage{again}",
    "a snapshot, searched for one case": "/snapshots/one?snapshot=then&q=nr{n}x",
    "a snapshot, searched for two common words": "/snapshots/one?snapshot=then&q=of+the{again}",
    "a snapshot, searched in vain": "/snapshots/one?snapshot=then&q=zebrastreifen{n}",
    "an exchange": "/snapshots/exchange?snapshot=then&key={key}",
    "two snapshots' diff": "/snapshots/diff?a=then&b=now",
    "the proxy": "/proxy",
    "the proxy's requests": "/proxy/requests",
    "the proxy's misses": "/proxy/misses",
}


def search(case: int, variant: int, snapshot: str = "then") -> Item:
    """Variant 1 finds the expected page more often than the rest. One ranking in five drifts."""
    number = case * EXCHANGES_A_CASE + variant
    pick = random.Random(f"{number} {snapshot if case % 5 == 0 else ''}")
    urls = [f"https://site.example/other/{page}" for page in pick.sample(range(MANY), 3)]
    if pick.random() < (0.8 if variant == 1 else 0.2):
        urls[pick.randrange(3)] = f"https://site.example/{case}/expected"
    results = [{"url": url, "content": pick.choice(languages()[case % 3])[:200]} for url in urls]
    request = {"query": f"Frage nr{case}x {variant}"}
    return Item(SEARCH, json.dumps(request).encode(), json.dumps({"results": results}).encode())


def record(folder: Path, size: int, snapshot: str) -> None:
    searches = (search(n, v, snapshot) for n in range(size) for v in range(EXCHANGES_A_CASE))
    write_snapshot(folder / f"snapshots/{snapshot}.ragsnap", searches)


def write_cases(folder: Path, size: int) -> None:
    cases = [
        {
            "id": f"c{n}",
            "prompt": f"Frage nr{n}x",
            "expected_documents": [f"https://site.example/{n}/expected"],
            "tags": ["lang" if n % 4 else "kurz"],
        }
        for n in range(size)
    ]
    (folder / "cases.json").write_text(json.dumps(cases), encoding="utf-8")


def evaluate(folder: Path, label: str) -> None:
    """Write the report `LABEL.json`."""
    variant, snapshot = REPORTS[label]
    body = {"query": f"{{prompt}} {variant}"}
    target = {"http": {"url": UPSTREAM + SEARCH, "body": body, "documents": "$.results[*].url"}}
    (folder / f"{label}.yaml").write_text(json.dumps(target), encoding="utf-8")
    flags = f"--target {label}.yaml --snapshot {snapshot} --upstream srezai={UPSTREAM} --json"
    command = [RAGSNAP, "eval", "cases.json", "--label", label, "-o", "pages", *flags.split()]
    done = subprocess.run(command, cwd=folder, capture_output=True, check=False)
    if done.returncode:
        sys.exit(done.stderr.decode())
    (folder / f"reports/{label}.json").write_bytes(done.stdout)


def write_experiment(reports: Path) -> None:
    """Write what an experiment with the versions a and b would find, without scoring them again."""
    files = [reports / "a.json", reports / "b.json"]
    compared = compare([Labelled(file.stem, load_versions(file)[0], str(file)) for file in files])
    experiment = ExperimentReport(
        **dict(compared),
        snapshot="then",
        snapshot_id="",
        attributions=[],
        problems=[],
        spending=Spending(),
    )
    (reports / "experiment_1.json").write_text(experiment.as_json(), encoding="utf-8")


def prepare(folder: Path, size: int) -> None:
    (folder / "reports").mkdir(parents=True)
    write_cases(folder, size)
    with ProcessPoolExecutor(len(REPORTS)) as pool:
        list(pool.map(partial(record, folder, size), ["then", "now"]))
        list(pool.map(partial(evaluate, folder), REPORTS))
    write_experiment(folder / "reports")


def first_key(folder: Path) -> str:
    (report,) = load_versions(folder / "reports/a.json")
    assert report.results[0].steps
    return report.results[0].steps[0].key


def exercise(proxy: Server, size: int) -> None:
    """Give the proxy a hit for each case, and some misses."""
    proxy.check(search(n, 0) for n in range(size))
    opener = build_opener(ProxyHandler({}))
    opener.addheaders = list(HEADERS.items())
    url = f"http://127.0.0.1:{proxy.port}{proxy.prefix}{SEARCH}"
    for n in range(MISSES):
        with suppress(HTTPError):
            opener.open(url, search(n, EXCHANGES_A_CASE).request).close()


@dataclass(frozen=True)
class Viewer:
    browser: OpenerDirector
    origin: str
    size: int
    key: str  # of an exchange

    def seconds(self, view: str, turn: int) -> float:
        """Time a view. One that is still building its index is asked again."""
        page = self.size // 50 - turn % 2
        address = view.format(n=turn, page=page, again="+" * turn, key=self.key)
        while True:
            began = time.perf_counter()
            with self.browser.open(self.origin + address) as reply:
                body = reply.read()
            took = time.perf_counter() - began
            if b'http-equiv="refresh"' not in body:
                break
        if body.count(b"<tr") > 100:
            sys.exit(f"{address} is not paged.")
        return took


@contextmanager
def viewer(folder: Path, size: int) -> Iterator[Viewer]:
    command = [RAGSNAP, "view", "--no-browser"]
    with (
        ragsnap(folder, "then", "--upstream", f"srezai={UPSTREAM}") as proxy,
        subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process,
    ):
        try:
            exercise(proxy, size)
            assert process.stdout
            link = process.stdout.readline().strip()
            browser = build_opener(ProxyHandler({}), HTTPCookieProcessor(CookieJar()))
            origin, _, token = link.partition("/?")
            # This gets the cookie without opening a view, whose first time is yet to be taken.
            browser.open(f"{origin}/static/viewer.css?{token}").close()
            yield Viewer(browser, origin, size, first_key(folder))
        finally:
            process.terminate()


def measure(what: str, view: str, small: Viewer, large: Viewer) -> None:
    """The two take turns, and each ratio is taken within a round."""
    small.seconds(view, 0)
    began = time.perf_counter()
    large.seconds(view, 0)
    first = time.perf_counter() - began
    rounds = [(small.seconds(view, n), large.seconds(view, n)) for n in range(1, ROUNDS + 1)]
    ratio = median(many / few for few, many in rounds)
    detail = f"{1000 * median(many for _, many in rounds):.0f} ms; the first took {first:.1f} s"
    row(what, ratio, detail)


def main(scratch: Path) -> None:
    few, many = scratch / "few", scratch / "many"
    prepare(few, FEW)
    prepare(many, MANY)
    heading()
    with viewer(few, FEW) as small, viewer(many, MANY) as large:
        for what, view in VIEWS.items():
            measure(what, view, small, large)


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        os.environ["RAGSNAP_CACHE"] = temporary  # The search index goes when the snapshots do.
        main(Path(temporary))
