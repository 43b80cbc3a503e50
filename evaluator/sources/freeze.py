"""`ragsnap freeze`: records a search for each query, and the pages at the top of each."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field

from ...proxy.config import Config, load_config
from ...store.redirects import RedirectChain, RedirectChains
from ...store.rows import Stored
from ...store.snapshot import Snapshot
from ...traffic.causes import cause
from ...traffic.content.search import Endpoint, endpoint, read_pages, search_results
from ...traffic.errors import InputError
from ...traffic.messages import Request, Response
from ...traffic.progress import Progress
from ...traffic.protocols.pages import SITES
from ...traffic.quality import Quality, is_outage, quality
from ...traffic.upstream import Service
from ..reports.base import Record
from ..reports.spending import Spending
from .caller import Caller, recording

_UNREADABLE_IN_A_ROW = 5


@dataclass(frozen=True, slots=True)
class FreezeSpec:
    """What to freeze, and how the pipeline itself would ask for it."""

    queries: Sequence[str]
    upstream: str
    top: int = 5
    reader: str | None = None
    search_path: str | None = None
    read_path: str | None = None
    search_params: Mapping[str, Any] = field(default_factory=dict)
    read_params: Mapping[str, Any] = field(default_factory=dict)
    sites: Sequence[str] = ()

    @property
    def names_a_reader(self) -> bool:
        return bool(self.reader or self.read_path or self.read_params)


class FreezeReport(Record):
    snapshot: str
    id: str | None = None
    queries: int
    searched: int = 0  # queries with results in the snapshot
    pages: int = 0
    dead_pages: list[str] = Field(default_factory=list)
    skipped_pages: list[str] = Field(default_factory=list)  # `sites` does not cover their hosts
    failures: list[str] = Field(default_factory=list)
    stopped: str | None = None
    dry_run: bool = False
    from_sites: bool = False  # the pages are read from their own sites, with no reader
    spending: Spending = Field(default_factory=Spending)


_State = Literal["held", "missing", "dead", "skipped"]


@dataclass(frozen=True, slots=True)
class _Survey:
    """What a snapshot still lacks of an order."""

    needed: Counter[str]  # the most calls that are needed, by upstream
    held: Counter[str]  # the answers that it already has, by upstream
    left_dead: set[str]  # pages that are not asked for again this time
    skipped: list[str]  # pages on hosts that `sites` does not cover


def _reads_directly(order: FreezeSpec, config: Config) -> bool:
    """--sites chooses that. The config's `sites` does only if there is no reader to prefer."""
    if order.names_a_reader:
        if order.sites:
            raise InputError(
                "--sites reads each page from its own site, and --reader, --read-path and "
                "--read-param are for a service that reads them. Choose one way."
            )
        return False
    can_read = any(route.read for route in config.upstream(order.upstream).routes)
    if not can_read and not config.sites:
        raise InputError(
            f"Upstream '{order.upstream}' has no route that reads pages. Name an upstream that "
            "does with --reader, or read them from their own sites with --sites '*'."
        )
    return bool(order.sites) or not can_read


class Freezer:
    def __init__(self, order: FreezeSpec, config: Config, path: Path) -> None:
        self._order, self._config, self._path = order, config, path
        upstream = config.upstream(order.upstream)
        self._search = endpoint(order.upstream, upstream, upstream.url, "search", order.search_path)
        self._read: Endpoint | None = None  # None if the pages come from their own sites
        if order.top and not _reads_directly(order, config):
            name = order.reader or order.upstream
            reader = config.upstream(name)
            self._read = endpoint(
                name, reader, reader.url, "read", order.read_path, self._search.full_path
            )
        self._result = FreezeReport(snapshot=path.stem, queries=len(order.queries))
        self._result.from_sites = bool(order.top) and self._read is None
        self._claimed: set[str] = set()
        self._unreadable = 0

    @classmethod
    def of(cls, order: FreezeSpec, snapshot: str, config_path: Path | None) -> Self:
        """Load the config and find the snapshot. The order's upstreams may be `NAME=URL`."""
        with_url = [given for given in (order.upstream, order.reader) if given and "=" in given]
        config = load_config(config_path, upstreams=with_url, sites=order.sites)
        reader = order.reader.partition("=")[0] if order.reader else None
        named = replace(order, upstream=order.upstream.partition("=")[0], reader=reader)
        return cls(named, config, config.folder.find(snapshot, may_be_new=True))

    def _search_request(self, query: str) -> Request:
        return self._search.search(query, self._order.top or 10, self._order.search_params)

    def _read_request(self, url: str) -> Request:
        assert self._read is not None
        return self._read.read(url, self._order.read_params)

    def _top_urls(self, answer: Response) -> list[str] | None:
        assert self._search.route.search is not None
        results = search_results(self._search.route.search, answer)
        return None if results is None else [page.url for page in results[: self._order.top]]

    def _finder(self, file: Snapshot, name: str) -> Callable[[Request], Stored | None]:
        """Return a function that finds the stored answer to a request of this upstream."""
        service = Service(name, self._config.upstream(name), file.upstreams().get(name))

        def find(request: Request) -> Stored | None:
            return next(filter(None, map(file.find, service.identify(request, 0).keys)), None)

        return find

    def _survey(self) -> _Survey:
        """Count what is held and what is missing.

        A dead page is asked for again only when nothing else is missing, so that resuming wastes
        no quota.
        """
        searcher = self._search.upstream
        reader = self._read.upstream if self._read else SITES
        searched = 0
        states: dict[str, _State] = {}
        if self._path.exists():
            with Snapshot(self._path) as file:
                find = self._finder(file, searcher)
                urls: list[str] = []
                for query in self._order.queries:
                    stored = find(self._search_request(query))
                    if stored is not None and not stored.provisional:
                        searched += 1
                        urls += self._top_urls(stored.answer) or ()
                states = self._states(file, dict.fromkeys(urls))

        pages = Counter(states.values())
        unsearched = len(self._order.queries) - searched
        needed = Counter({searcher: unsearched})
        needed[reader] += unsearched * self._order.top + pages["missing"]
        held = Counter({searcher: searched})
        held[reader] += pages["held"]
        dead = {url for url, state in states.items() if state == "dead"}
        skipped = [url for url, state in states.items() if state == "skipped"]
        if needed.total():
            return _Survey(needed, held, dead, skipped)
        return _Survey(Counter({reader: len(dead)}), held, set(), skipped)

    def _states(self, file: Snapshot, urls: Iterable[str]) -> dict[str, _State]:
        if self._read is None:
            chains = RedirectChains(file)
            return {url: self._state_of_chain(chains.to(url)) for url in urls}
        find = self._finder(file, self._read.upstream)
        return {url: self._state_of_read(url, find(self._read_request(url))) for url in urls}

    def _state_of_chain(self, chain: RedirectChain) -> _State:
        if chain.answer is None:
            return "missing" if self._config.records_site(chain.url) else "skipped"
        return "dead" if chain.dead else "held"

    def _state_of_read(self, url: str, page: Stored | None) -> _State:
        if page is None:
            return "missing"
        if not page.provisional:
            return "held"
        request = self._read_request(url)
        rules = self._config.upstream(request.upstream)
        return "missing" if is_outage(request, page.answer, rules) else "dead"

    def dry_run(self) -> FreezeReport:
        survey = self._survey()
        counts = [
            (name, {"recorded": survey.needed[name], "hit": survey.held[name]})
            for name in sorted(survey.needed.keys() | survey.held.keys())
        ]
        spending = Spending.of(self._config, survey.needed.total(), counts)
        return self._result.model_copy(
            update={"dry_run": True, "spending": spending, "skipped_pages": survey.skipped}
        )

    async def run(
        self,
        secrets: Mapping[str, str],
        max_calls: int | None,
        concurrency: int,
        progress: Progress,
    ) -> FreezeReport:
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
                        elif self._read is None:
                            await self._visit_one(caller, url)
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

    async def _visit_one(self, caller: Caller, url: str) -> None:
        chain = await caller.visit(url)
        if chain.dead:
            self._result.dead_pages.append(url)
        elif chain.answer is not None:
            self._result.pages += 1
        elif not caller.may_visit(chain.url):
            self._result.skipped_pages.append(chain.url)
        elif caller.stopped is None:
            self._result.failures.append(f"page {url}: {_said(None)}")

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


def _said(answer: Response | None) -> str:
    if answer is None:
        return "no whole answer in time"
    return f"HTTP {answer.status} {cause(answer.body, 120)}"
