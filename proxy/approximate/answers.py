"""Makes an answer in the provider's own shape, unless part of the request cannot be honoured."""

import json
import re
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ...store.snapshot import Snapshot
from ...traffic.content.search import json_answer, page_items, parameters, query_of
from ...traffic.credentials.answers import restore_answer
from ...traffic.credentials.values import Secrets
from ...traffic.jsonpath import member, with_member
from ...traffic.key import Matcher
from ...traffic.messages import Exchange, Request, Response
from ...traffic.quality import documents, is_outage
from ...traffic.rules import ReadShape, SearchShape
from ...traffic.urls import address
from ..config import Config
from ..request.call import Call
from .index import UpstreamReader, context_of, open_index
from .ranking import Ranker

_MOST_RESULTS = 100
_NO_SECRETS = Secrets()
_DOMAIN = re.compile(r"[\w-]+(\.[\w-]+)*")


class _CannotHonour(Exception):
    pass


@dataclass(frozen=True, slots=True)
class Approximation:
    answer: Response
    source: bytes  # the key of the recorded exchange that it leans on most


def _whole_number(value: Any, most: int) -> int:
    if not re.fullmatch(r"[1-9][0-9]{0,8}", str(value)) or int(value) > most:
        raise _CannotHonour
    return int(value)


def _domains(value: Any) -> list[str]:
    names = [] if value is None else value if isinstance(value, list) else str(value).split(",")
    if not all(isinstance(name, str) and _DOMAIN.fullmatch(name.strip()) for name in names):
        raise _CannotHonour  # a path or a wildcard
    return [found.host for name in names if (found := address(f"https://{name.strip()}"))]


def _within(url: str, domains: list[str]) -> bool:
    host = found.host.partition(":")[0] if (found := address(url)) else ""
    return any(host == domain or host.endswith(f".{domain}") for domain in domains)


class Approximator:
    """For one state of one snapshot. It blocks, and serves one caller at a time."""

    def __init__(self, snapshot: Snapshot, config: Config) -> None:
        self._snapshot = snapshot
        stored = snapshot.upstreams()
        self.known = {
            name: UpstreamReader(config.rules_for(each), Matcher(each.rules))
            for name, each in stored.items()
        }
        self._db = open_index(snapshot, self.known)
        self._ranker = Ranker(self._db)
        self._offered: dict[bytes, dict[int, str]] = {}

    def close(self) -> None:
        self._db.close()

    def searches(self) -> list[bytes]:
        return [key for (key,) in self._db.execute("SELECT key FROM searches ORDER BY id")]

    def answer(
        self,
        request: Request,
        secrets: Secrets = _NO_SECRETS,
        *,
        without: bytes | None = None,
        nor_its_pages: bool = False,
    ) -> Approximation | None:
        """Answer a redacted request, and put back what its `secrets` have the digests of.

        To measure the error, the other arguments leave out a recorded search and its pages.
        """
        known = self.known.get(request.upstream)
        route = known.rules.route(request.method, request.path) if known else None
        try:
            if known and route and route.search:
                context = context_of(request, route.search, known.matcher)
                found = self._search(request, route.search, context, without, nor_its_pages)
                return replace(found, answer=restore_answer(found.answer, secrets))
            if known and route and route.read:
                return self._read(request, route.read, known, secrets)
        except _CannotHonour:
            pass
        return None

    def _pages(self, context: bytes) -> dict[int, str]:
        if context not in self._offered:
            sql = "SELECT DISTINCT id, url FROM offers JOIN pages ON id = page WHERE context = ?"
            if not (pages := dict(self._db.execute(sql, (context,)))):
                raise _CannotHonour  # no search was recorded with these other parameters
            self._offered[context] = pages
        return self._offered[context]

    def _search(
        self,
        request: Request,
        shape: SearchShape,
        context: bytes,
        without: bytes | None,
        nor_its_pages: bool,
    ) -> Approximation:
        asked, query = parameters(request), query_of(shape, request)
        if query is None or _needs_exact(asked, shape):
            raise _CannotHonour
        count = _whole_number(asked.get(shape.count or "", shape.default_count), _MOST_RESULTS)
        only, never = (
            _domains(asked.get(name or ""))
            for name in (shape.include_domains, shape.exclude_domains)
        )
        urls = self._pages(context)
        left_out = None
        if without is not None:
            (left_out,) = self._db.execute(
                "SELECT id FROM searches WHERE key = ?", (without,)
            ).fetchone()
        gone = self._only_in(context, left_out) if left_out and nor_its_pages else set()

        def wanted(page: int) -> bool:
            if page not in urls or page in gone:
                return False
            return (not only or _within(urls[page], only)) and not (
                never and _within(urls[page], never)
            )

        ranking = self._ranker.rank(query, context, count, wanted, left_out)
        sql = (
            "SELECT key, items, echoes FROM searches"
            " WHERE context = ? AND id = coalesce(?, id) LIMIT 1"
        )
        key, listed, echoes = self._db.execute(sql, (context, ranking.nearest)).fetchone()
        items = [self._item(context, page, ranking.nearest) for page in ranking.pages]
        _score_by_rank(items, json.loads(listed), shape.scores)
        body = deepcopy(shape.envelope) | ({"query": query} if echoes else {})
        return Approximation(json_answer(with_member(body, shape.results, items)), key)

    def _only_in(self, context: bytes, search: int) -> set[int]:
        sql = (
            "SELECT page FROM offers mine WHERE search = ?1 AND NOT EXISTS"
            " (SELECT 1 FROM offers WHERE context = ?2 AND page = mine.page AND search != ?1)"
        )
        return {page for (page,) in self._db.execute(sql, (search, context))}

    def _item(self, context: bytes, page: int, nearest: int | None) -> Any:
        """Return the page as the provider listed it, if possible for the nearest query."""
        sql = (
            "SELECT items, place FROM offers o JOIN searches s ON s.id = o.search"
            " WHERE o.context = ? AND page = ? ORDER BY search IS NOT ?, search LIMIT 1"
        )
        items, place = self._db.execute(sql, (context, page, nearest)).fetchone()
        return json.loads(items)[place]

    def _read(
        self, request: Request, shape: ReadShape, known: UpstreamReader, secrets: Secrets
    ) -> Approximation:
        length = _whole_number(_length(request, shape), 10**9)
        sql = "SELECT key FROM reads WHERE context = ? ORDER BY key"
        keys = self._db.execute(sql, (context_of(request, shape, known.matcher),)).fetchall()
        stored = [self._snapshot.last(key) for (key,) in keys]
        # Before a text is cut, since a digest is not as long as its value.
        stored = [replace(each, answer=restore_answer(each.answer, secrets)) for each in stored]
        good = [exchange for exchange in stored if not exchange.provisional]
        for exchange in good or [
            each for each in stored if not is_outage(request, each.answer, known.rules)
        ]:
            if exchange.answer.status >= 400:  # dead at any length
                return Approximation(exchange.answer, exchange.key)
            if (answer := _cut(exchange, shape, length)) is not None:
                return Approximation(answer, exchange.key)
        raise _CannotHonour


def _needs_exact(asked: Mapping[str, Any], shape: SearchShape) -> bool:
    return any(
        str(asked.get(name)) not in ("None", str(value))
        for name, value in shape.exact_unless.items()
    )


def _score_by_rank(items: list[Any], recorded: list[Any], names: tuple[str, ...]) -> None:
    """Give each item the score of its rank.

    Its own was for another query, and a pipeline that sorts by it would undo the ranking.
    """
    for name in names:
        values = [each[name] for each in recorded if isinstance(each, dict) and name in each]
        for place, item in enumerate(items):
            if name not in item:
                continue
            if name == "position":
                item[name] = place + 1
            else:
                item[name] = values[min(place, len(values) - 1)] if values else None


def _length(request: Request, shape: ReadShape) -> Any:
    asked = parameters(request)
    return next((asked[name] for name in shape.length if name in asked), None)


def _cut(exchange: Exchange, shape: ReadShape, length: int) -> Response | None:
    """Return None if the stored text may be shorter than this length would have brought."""
    limit = _length(exchange.request, shape)
    for document in documents(exchange.answer)[:1]:
        for item in page_items(shape, document):
            for path in shape.text:
                if isinstance(text := member(item, path), str):
                    complete = (
                        length <= limit
                        if isinstance(limit, int)
                        else item.get("truncated") is False
                    )
                    if len(text) > length:
                        with_member(item, path, text[:length]).update(shape.when_cut)
                    elif not complete and len(text) < length:
                        return None
        return json_answer(document)
    return None


class Approximations:
    """Approximate answers for the proxy: in a thread, with the index built on first use."""

    def __init__(self, config: Config) -> None:
        self._approximator = partial(Approximator, config=config)

    async def answer(self, call: Call) -> Response | None:
        snapshot, request = call.run.snapshot, call.keyed.request
        if snapshot is None:
            return None

        def approximate(approximator: Approximator) -> Approximation | None:
            return approximator.answer(request, call.keyed.secrets)

        found = await snapshot.derived(self._approximator, approximate)
        if found is None:
            return None
        # The receipt gets the date of the exchange that the answer leans on.
        if (source := await snapshot.find(found.source)) is not None:
            call.run.ledger.used(call.service.name, found.source, source)
        return found.answer
