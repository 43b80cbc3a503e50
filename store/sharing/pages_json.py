"""The hand-rolled form of a snapshot: {"created", "queries": [{"query", "results": [...]}]}."""

import json
import logging
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ValidationError

from ...traffic.errors import InputError
from ...traffic.key import Matcher
from ...traffic.messages import Answer, Exchange, Request, iso_time, parse_time
from ...traffic.search import Page, endpoint, json_answer, read_answer, search_answer
from ...traffic.upstream import StoredUpstream, Upstream, unaddressed
from ..searches import FrozenWeb
from ..snapshot import Snapshot

_log = logging.getLogger("ragsnap")
_Text = Annotated[str, BeforeValidator(lambda value: "" if value is None else value)]


class _Result(BaseModel):
    url: str
    title: _Text = ""
    snippet: _Text = ""
    content: _Text = ""


class _Query(BaseModel):
    query: str
    results: list[_Result]


class _File(BaseModel):
    created: Annotated[int, BeforeValidator(lambda value: parse_time(str(value)))]
    queries: list[_Query]


def export_lines(snapshot: Snapshot, local: Mapping[str, Upstream]) -> Iterator[str]:
    web = FrozenWeb(snapshot, local)
    created = iso_time(min(part.oldest for part in snapshot.totals().values()))[:10]
    yield f'{{"created": "{created}", "queries": ['
    for number, (query, results) in enumerate(web):
        listed = [{name: result[name] for name in _Result.model_fields} for result in results]
        yield (
            "," * bool(number)
            + "\n"
            + json.dumps({"query": query, "results": listed}, ensure_ascii=False, indent=1)
        )
    yield "\n]}\n"
    for gap in web.gaps():
        _log.warning("%s", gap)


def imported(
    data: Any, source: Path, name: str
) -> tuple[dict[str, StoredUpstream], list[Exchange]]:
    """As if upstream `name` had been asked in srezai's spelling, with `num` the length of the longest list."""
    try:
        file = _File.model_validate(data)
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(
            f"{source}, at {'.'.join(map(str, fault['loc']))}: {fault['msg']}."
        ) from None
    rules = unaddressed("srezai")
    search, read = (
        endpoint(name, rules, None, "search"),
        endpoint(name, rules, None, "read", "/api/v1/read"),
    )
    assert search.route.search and read.route.read
    matcher = Matcher(rules.matching())
    exchanges: dict[bytes, Exchange] = {}

    def add(request: Request, answer: Answer) -> bool:
        identity = matcher.identify(request)
        exchange = Exchange(
            identity.key, identity.request, answer, file.created, answer.status >= 400
        )
        return exchanges.setdefault(identity.key, exchange) == exchange

    contents: dict[str, set[str]] = {}
    for result in (result for entry in file.queries for result in entry.results):
        contents.setdefault(result.url, set()).add(result.content)
    for url, texts in contents.items():
        text = max(sorted(texts), key=len)
        dead = json_answer(
            {"error": "The page had no content when it was saved.", "code": "read_failed"}, 404
        )
        add(
            read.read(url, {}), read_answer(read.route.read, Page(url, text=text)) if text else dead
        )

    longest = max((len(entry.results) for entry in file.queries), default=0)
    for entry in file.queries:
        pages = [
            Page(result.url, result.title, result.snippet, result.content)
            for result in entry.results
        ]
        # A page that was saved with several texts keeps each one inside its search.
        pages = [
            page if len(contents[page.url]) > 1 else replace(page, text=None) for page in pages
        ]
        if not add(
            search.search(entry.query, longest, {}),
            search_answer(search.route.search, entry.query, pages),
        ):
            raise InputError(
                f"{source} has the query '{entry.query}' twice, with different results. Remove one."
            )
    return {name: StoredUpstream(name, "srezai", matcher.rules)}, list(exchanges.values())
