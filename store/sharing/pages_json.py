"""The hand-rolled form of a snapshot: {"created", "queries": [{"query", "results": [...]}]}."""

import json
import logging
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ValidationError

from ...traffic.content.search import WebPage, endpoint, json_answer, read_answer, search_answer
from ...traffic.errors import InputError
from ...traffic.key import Matcher
from ...traffic.messages import Exchange, Request, Response, iso_time, parse_time
from ...traffic.text import count, printable
from ...traffic.upstream import StoredUpstream, Upstream, unaddressed
from ..searches import Searches, SearchResult
from ..snapshot import Snapshot
from ..writer import Contents

_log = logging.getLogger("ragsnap")
_UPSTREAM, _PRESET = "search", "srezai"
_Text = Annotated[str, BeforeValidator(lambda value: "" if value is None else value)]


@dataclass(frozen=True, slots=True)
class Spelling:
    """How the script that wrote the file spelled its requests, which the file does not say."""

    search_path: str | None = None
    read_path: str | None = None
    search_params: Mapping[str, Any] = field(default_factory=dict)
    read_params: Mapping[str, Any] = field(default_factory=dict)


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


def _one_per_query(found: Searches) -> Iterator[tuple[str, list[SearchResult]]]:
    """Keep each query's longest list of results, because the file has no other parameters."""
    for query, searches in groupby(found, key=lambda search: search[0]):
        kept, *others = sorted((results for _, results in searches), key=len, reverse=True)
        for other in others:
            if other != kept:
                _log.warning(
                    "Left out a search for '%s' with %s: pages-json holds each query once, and "
                    "the search with %s is kept. The other formats keep both.",
                    printable(query),
                    count(len(other), "result"),
                    count(len(kept), "result"),
                )
        yield query, kept


def export_lines(snapshot: Snapshot, local: Mapping[str, Upstream]) -> Iterator[str]:
    found = Searches(snapshot, local)
    created = iso_time(min(part.oldest for part in snapshot.totals().values()))[:10]
    yield f'{{"created": "{created}", "queries": ['
    separator = "\n"
    exported: set[str] = set()
    for query, results in _one_per_query(found):
        exported.update(result.url for result in results)
        listed = [{name: result[name] for name in _Result.model_fields} for result in results]
        entry = {"query": query, "results": listed}
        yield separator + json.dumps(entry, ensure_ascii=False, indent=1)
        separator = ",\n"
    yield "\n]}\n"
    for gap in found.gaps():
        _log.warning("%s", gap)
    for what in _left_out(found, exported):
        _log.warning("Left out %s. The other formats keep everything.", what)


def _left_out(found: Searches, exported: set[str]) -> Iterator[str]:
    if unlisted := found.documents.read_besides(exported):
        pages = count(len(unlisted), "page")
        yield f"{pages} that no exported search lists, such as {printable(unlisted[0])}"
    for upstream, number in sorted(found.documents.other_requests.items()):
        requests = count(number, "request")
        yield f"{requests} to '{upstream}': pages-json holds only searches and their pages"


def _parsed(data: Any, source: Path) -> _File:
    try:
        return _File.model_validate(data)
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"]))
        raise InputError(f"{source}, at {place}: {fault['msg']}.") from None


def _texts_by_url(file: _File) -> dict[str, set[str]]:
    texts: dict[str, set[str]] = {}
    for entry in file.queries:
        for result in entry.results:
            texts.setdefault(result.url, set()).add(result.content)
    return texts


def _in_words(examples: list[Request], texts: Mapping[str, set[str]]) -> str:
    lines = [f"The snapshot answers these requests to the upstream '{_UPSTREAM}':"]
    lines += [f"  {each.method} {each.target} {each.body.decode()}" for each in examples]
    if empty := sum(not any(versions) for versions in texts.values()):
        lines.append(f"Reading a page that was saved without content gets a 404 ({empty:,} such).")
    if varying := sum(len(versions) > 1 for versions in texts.values()):
        lines.append(f"Reading a page that has several texts gets the longest ({varying:,} such).")
    lines.append(
        "If your script sends others, import the file under another --name, with --search-path, "
        "--search-param, --read-path and --read-param."
    )
    return "\n".join(lines)


def imported(data: Any, source: Path, spelling: Spelling, say: Callable[[str], None]) -> Contents:
    """Turn the file into the exchanges that an upstream with the srezai preset would have had.

    Unless the spelling says otherwise, each search asks for as many results as the longest list
    has. `say` is told which requests the exchanges answer.
    """
    if "query" in spelling.search_params or "url" in spelling.read_params:
        raise InputError("Each `query` and `url` comes from the file. Leave that parameter out.")
    file = _parsed(data, source)
    rules = unaddressed(_PRESET)
    search = endpoint(_UPSTREAM, rules, None, "search", spelling.search_path)
    read = endpoint(_UPSTREAM, rules, None, "read", spelling.read_path, search.full_path)
    assert search.route.search and read.route.read
    matcher = Matcher(rules.matching())
    exchanges: dict[bytes, Exchange] = {}

    def add(request: Request, answer: Response) -> bool:
        """Add an exchange, and return False if its request has another answer already."""
        keyed = matcher.identify(request)
        exchange = Exchange(keyed.key, keyed.request, answer, file.created, answer.status >= 400)
        return exchanges.setdefault(keyed.key, exchange) == exchange

    texts = _texts_by_url(file)
    no_content = {"error": "The page had no content when it was saved.", "code": "read_failed"}
    for url, versions in texts.items():
        if text := max(sorted(versions), key=len):
            answer = read_answer(read.route.read, WebPage(url, text=text))
        else:
            answer = json_answer(no_content, 404)
        add(read.read(url, spelling.read_params), answer)

    longest = max((len(entry.results) for entry in file.queries), default=0)
    for entry in file.queries:
        pages = []
        for result in entry.results:
            # A page that was saved with several texts keeps each one inside its search.
            inline = result.content if len(texts[result.url]) > 1 else None
            pages.append(WebPage(result.url, result.title, result.snippet, inline))
        answer = search_answer(search.route.search, entry.query, pages)
        if not add(search.search(entry.query, longest, spelling.search_params), answer):
            raise InputError(
                f"{source} has the query '{entry.query}' twice, with different results. Remove one."
            )
    examples = [
        search.search("QUERY", longest, spelling.search_params),
        read.read("URL", spelling.read_params),
    ]
    say(_in_words([matcher.identify(request).request for request in examples], texts))
    upstream = StoredUpstream(_UPSTREAM, _PRESET, matcher.rules)
    return Contents({_UPSTREAM: upstream}, exchanges.values())
