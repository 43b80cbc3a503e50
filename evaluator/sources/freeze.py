"""`ragsnap freeze`: records a search for each query, and the pages at the top of each."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from pydantic import Field

from ...proxy.config import Config, load_config
from ...store.snapshot import Snapshot, Stored
from ...traffic.messages import Answer, Request, gist
from ...traffic.progress import Progress
from ...traffic.protocols.search import Endpoint, endpoint, read_pages, search_results
from ...traffic.quality import Quality, is_outage, quality
from ...traffic.upstream import Service
from ..reports.record import Record
from ..spending import Spending
from .caller import Caller, recording

_UNREADABLE_IN_A_ROW = 5


@dataclass(frozen=True, slots=True)
class Order:
    """What to freeze, and how the pipeline itself would ask for it."""

    queries: Sequence[str]
    upstream: str
    top: int = 5
    reader: str | None = None
    search_path: str | None = None
    read_path: str | None = None
    search_params: Mapping[str, Any] = field(default_factory=dict)
    read_params: Mapping[str, Any] = field(default_factory=dict)


class Frozen(Record):
    snapshot: str
    id: str | None = None
    queries: int
    searched: int = 0  # queries with results in the snapshot
    pages: int = 0
    dead_pages: list[str] = Field(default_factory=list)
    failures: list[str] = Field(default_factory=list)
    stopped: str | None = None
    dry_run: bool = False
    spending: Spending = Field(default_factory=Spending)


@dataclass(frozen=True, slots=True)
class _Survey:
    """What a snapshot still lacks of an order."""

    needed: Counter[str]  # the most calls that are needed, by upstream
    held: Counter[str]  # the answers that it already has, by upstream
    left_dead: set[str]  # pages that are not asked for again this time


class Freezer:
    def __init__(self, order: Order, config: Config, path: Path) -> None:
        self._order, self._config, self._path = order, config, path
        upstream = config.upstream(order.upstream)
        self._search = endpoint(order.upstream, upstream, upstream.url, "search", order.search_path)
        self._read: Endpoint | None = None
        if order.top:
            name = order.reader or order.upstream
            reader = config.upstream(name)
            self._read = endpoint(
                name, reader, reader.url, "read", order.read_path, self._search.full_path
            )
        self._result = Frozen(snapshot=path.stem, queries=len(order.queries))
        self._claimed: set[str] = set()
        self._unreadable = 0

    @classmethod
    def of(cls, order: Order, snapshot: str, config_path: Path | None) -> Self:
        """Load the config and find the snapshot. The order's upstreams may be `NAME=URL`."""
        with_url = [given for given in (order.upstream, order.reader) if given and "=" in given]
        config = load_config(config_path, upstreams=with_url)
        reader = order.reader.partition("=")[0] if order.reader else None
        named = replace(order, upstream=order.upstream.partition("=")[0], reader=reader)
        return cls(named, config, config.folder.find(snapshot, may_be_new=True))

    def _search_request(self, query: str) -> Request:
        return self._search.search(query, self._order.top or 10, self._order.search_params)

    def _read_request(self, url: str) -> Request:
        assert self._read is not None
        return self._read.read(url, self._order.read_params)

    def _top_urls(self, answer: Answer) -> list[str] | None:
        assert self._search.route.search is not None
        results = search_results(self._search.route.search, answer)
        return None if results is None else [page.url for page in results[: self._order.top]]

    @contextmanager
    def _lookup(self) -> Iterator[Callable[[Request], Stored | None]]:
        """Yield a function that finds a request's stored answer."""
        with ExitStack() as stack:
            file = stack.enter_context(Snapshot(self._path)) if self._path.exists() else None
            stored = file.upstreams() if file else {}
            services = {
                name: Service(name, local, stored.get(name))
                for name, local in self._config.upstreams.items()
            }

            def find(request: Request) -> Stored | None:
                keys = services[request.upstream].identify(request, 0).keys
                return next(filter(None, map(file.find, keys)), None) if file else None

            yield find

    def _survey(self) -> _Survey:
        """Count what is held and what is missing.

        A dead page is asked for again only when nothing else is missing, so that resuming wastes
        no quota.
        """
        needed: Counter[str] = Counter()
        held: Counter[str] = Counter()
        searcher = self._search.upstream
        reader = self._read.upstream if self._read else searcher
        pages: dict[str, Stored | None] = {}
        with self._lookup() as find:
            for query in self._order.queries:
                stored = find(self._search_request(query))
                if stored is None or stored.provisional:
                    needed[searcher] += 1
                    needed[reader] += self._order.top
                    continue
                held[searcher] += 1
                for url in self._top_urls(stored.answer) or ():
                    pages[url] = find(self._read_request(url))

        rules = self._config.upstream(reader)
        dead = set()
        for url, page in pages.items():
            if page and not page.provisional:
                held[reader] += 1
            elif page is None or is_outage(self._read_request(url), page.answer, rules):
                needed[reader] += 1
            else:
                dead.add(url)
        if needed.total():
            return _Survey(needed, held, left_dead=dead)
        return _Survey(Counter({reader: len(dead)}), held, left_dead=set())

    def dry_run(self) -> Frozen:
        survey = self._survey()
        counts = [
            (name, {"recorded": survey.needed[name], "hit": survey.held[name]})
            for name in sorted(survey.needed.keys() | survey.held.keys())
        ]
        spending = Spending.of(self._config, survey.needed.total(), counts)
        return self._result.model_copy(update={"dry_run": True, "spending": spending})

    async def run(
        self,
        secrets: Mapping[str, str],
        max_calls: int | None,
        concurrency: int,
        progress: Progress,
    ) -> Frozen:
        left_dead = self._survey().left_dead
        result, done = self._result, 0
        async with recording(self._config, self._path, secrets, max_calls) as caller:

            async def freeze(query: str) -> None:
                nonlocal done
                for url in await self._search_one(caller, query):
                    if url not in self._claimed:
                        self._claimed.add(url)
                        if url in left_dead:
                            result.dead_pages.append(url)
                        else:
                            await self._read_one(caller, url)
                done += 1
                progress("Freezing", done, result.queries)

            await caller.each(self._order.queries, freeze, concurrency)
            result.stopped, result.spending = caller.stopped, caller.spending()
        with Snapshot(self._path) as snapshot:
            result.id = snapshot.id()
        return result

    async def _search_one(self, caller: Caller, query: str) -> list[str]:
        request = self._search_request(query)
        answer = await caller.send(request)
        rules = self._config.upstream(request.upstream)
        urls = None
        if answer is not None and answer.status < 300 and not is_outage(request, answer, rules):
            urls = self._top_urls(answer)
        if urls is not None:
            self._result.searched += 1
            self._unreadable = 0
            return urls
        if answer is not None or caller.stopped is None:
            self._result.failures.append(f"search '{query}': {_said(answer)}")
            self._unreadable += 1
        hopeless = self._unreadable >= _UNREADABLE_IN_A_ROW and not self._result.searched
        if hopeless and caller.stopped is None:
            caller.stopped = (
                f"no search at {request.path} gave results. "
                "Check the upstream's URL and --search-path."
            )
        return []

    async def _read_one(self, caller: Caller, url: str) -> None:
        assert self._read is not None and self._read.route.read is not None
        request = self._read_request(url)
        answer = await caller.send(request)
        rules = self._config.upstream(request.upstream)
        if answer is None and caller.stopped is not None:
            return
        if answer is None or is_outage(request, answer, rules):
            self._result.failures.append(f"page {url}: {_said(answer)}")
        elif quality(request, answer, rules) is not Quality.GOOD:
            self._result.dead_pages.append(url)
        elif any(
            page.text is not None for page in read_pages(self._read.route.read, request, answer)
        ):
            self._result.pages += 1
        else:
            self._result.failures.append(f"page {url}: the preset finds no text in {_said(answer)}")


def _said(answer: Answer | None) -> str:
    if answer is None:
        return "no whole answer in time"
    return f"HTTP {answer.status} {gist(answer.body, 120)}"
