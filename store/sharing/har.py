"""Reads HAR 1.2; `har_export` writes it.

What comes in is matched, judged and redacted as if the proxy had recorded it.
"""

import json
import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ...traffic.bodies import as_text
from ...traffic.credentials.answers import redact_answer
from ...traffic.credentials.values import Known
from ...traffic.errors import InputError
from ...traffic.key import REPEAT_HEADER
from ...traffic.messages import (
    Exchange,
    Request,
    Response,
    end_to_end,
    header,
    media_type,
    parse_time,
    portable_headers,
)
from ...traffic.preset_rules import preset_names
from ...traffic.protocols.batch import have_same_results
from ...traffic.quality import Quality, quality
from ...traffic.text import count, printable
from ...traffic.upstream import Service, Upstream, completed, unaddressed
from ...traffic.urls import below
from .. import codec
from ..userfiles.environment import secret_values
from ..writer import Contents
from .har_batches import batch_items
from .har_export import export_lines as export_lines
from .har_messages import Skipped, answer_body, body_of, headers_of
from .har_secrets import SecretIndex
from .notes import unrecorded_from, with_notes, with_timing

_log = logging.getLogger("ragsnap")
_VALIDATORS = ("if-none-match", "if-modified-since")


def _host(url: str) -> str:
    """Return the host and the port as they were written, without any login."""
    return urlsplit(url).netloc.rpartition("@")[2]


class _Foreign(Skipped):
    """The entry is for no upstream. No rules say what is secret in it, so its host names it."""


class _Caveat(Exception):
    """An entry was imported with a loss. The message has `{}` for the number of requests."""


class _Importer:
    """Turns entries into exchanges, as the proxy would have recorded them."""

    def __init__(self, log: dict[str, Any], local: Mapping[str, Upstream]) -> None:
        self.services: dict[str, Service] = {}
        self.exchanges: dict[bytes, list[Exchange]] = {}
        self._bases: dict[str, str] = {}
        self.secrets: set[str] = set()
        self._suspects = Known(secret_values())
        self._by_polly = "polly" in str(log.get("creator")).lower()
        for name, own in log.get("_ragsnap", {}).items():
            stored = codec.load_upstream(name, own["preset"], json.dumps(own["rules"]))
            self.services[name] = Service(name, local.get(name), stored, self._suspects)
            self._bases[name] = own["url"]
        if not self.services:  # another tool wrote the file
            urls = [entry["request"]["url"] for entry in log["entries"]]
            for name, upstream in (_asked(local, urls) or _by_host(urls)).items():
                self.services[name] = Service(name, upstream, None, self._suspects)
                self._bases[name] = upstream.url or ""

    def _upstream_of(self, url: str, named: str | None) -> str:
        """Choose the upstream with the longest base URL that fits, unless the entry names one."""
        names = [
            name
            for name, base in self._bases.items()
            if named in (None, name) and below(base, url) is not None
        ]
        if not names:
            raise _Foreign(f"for {_host(url) or 'no host'}, which is no upstream")
        return max(names, key=lambda name: len(self._bases[name]))

    def _request(self, entry: dict[str, Any]) -> Request:
        asked = entry["request"]
        url = asked["url"].partition("#")[0]
        name = self._upstream_of(url, entry.get("_ragsnap", {}).get("upstream"))
        headers, posted = headers_of(asked), asked.get("postData") or {}
        if posted.get("mimeType") and not header(headers, "content-type"):
            headers += (("content-type", posted["mimeType"]),)
        body = body_of(posted, headers)
        only_names = media_type(headers).startswith("multipart/") and not posted.get("text")
        if only_names or len(body) < int(header(headers, "content-length") or 0):
            raise Skipped("whose upload was not captured")
        kept = end_to_end(headers) + tuple(pair for pair in headers if pair[0] == REPEAT_HEADER)
        return Request(
            name, asked["method"].upper(), below(self._bases[name], url) or "", kept, body
        )

    def _answer(self, given: dict[str, Any], request: Request) -> Response:
        if given["status"] < 200 or given.get("_error") or given.get("_failureText"):
            raise Skipped("with no whole answer")
        headers = portable_headers(headers_of(given), request, self._bases[request.upstream])
        content = given.get("content") or {}
        if request.method == "HEAD" or given["status"] == 204:
            return Response(given["status"], headers)
        if given["status"] == 304 and not content.get("text"):
            return Response(304, headers)
        body = answer_body(given, by_polly=self._by_polly)
        stated_size = content.get("size") or given.get("bodySize") or 0
        if not body and stated_size > 0:
            raise Skipped("whose answer's body was not captured")
        return Response(given["status"], headers, body)

    def add(self, entry: dict[str, Any]) -> None:
        request = self._request(entry)
        identity = self.services[request.upstream].identify(request, 0).identity
        self.secrets.update(identity.secrets.values, identity.secrets.known)
        answer = self._answer(entry["response"], request)
        if "_ragsnap" in entry:
            self._add(entry, request, answer)
        elif answer.status == 304:
            self._add_revalidation(entry, request, answer)
        else:
            self._add_items(entry, request, answer)

    def _add_items(self, entry: dict[str, Any], request: Request, answer: Response) -> None:
        items = batch_items(self.services[request.upstream], request, answer)
        if items is None:
            self._add(entry, request, answer)
            raise _Caveat("Kept {} whole, with items that replay only as they were asked")
        reasons = []
        for item in items:
            try:
                self._add(entry, *item, share=1 / len(items))
            except Skipped as reason:
                reasons.append(reason)
        if len(reasons) == len(items):
            raise reasons[0]
        if reasons:
            raise _Caveat(f"Left out part of {{}}, namely items {reasons[0]}")

    def _add_revalidation(self, entry: dict[str, Any], request: Request, answer: Response) -> None:
        """Keep a 304 for a client that has a copy, and the browser's copy for one that has none."""
        plain = tuple(pair for pair in request.headers if pair[0] not in _VALIDATORS)
        if plain != request.headers:
            self._add(entry, request, Response(304, answer.headers))
        elif not answer.body:
            raise Skipped("answered with a 304, with neither its condition nor the cached body")
        if answer.body:
            headers, kind = answer.headers, entry["response"]["content"].get("mimeType")
            if kind and not header(headers, "content-type"):
                headers += (("content-type", kind),)
            self._add(entry, replace(request, headers=plain), Response(200, headers, answer.body))

    def _add(
        self, entry: dict[str, Any], request: Request, answer: Response, share: float = 1
    ) -> None:
        service = self.services[request.upstream]
        rules = service.upstream
        route = rules.route(request.method, request.path)
        judged = quality(request, answer, rules)
        if judged is Quality.REFUSED or not route.record:
            raise Skipped("that the proxy would not record either")

        identity = service.identify(request, 0).identity
        answer = redact_answer(answer, rules, identity.secrets, self._suspects)
        recorded_at = parse_time(entry["startedDateTime"])
        codec.check_scalars(answer.status, recorded_at)
        for stored_headers in (identity.request.headers, answer.headers):
            codec.load_headers(codec.dump_headers(stored_headers))
        exchange = Exchange(
            identity.key, identity.request, answer, recorded_at, judged is Quality.PROVISIONAL
        )
        if "_ragsnap" in entry:
            # The id depends on this. An export that does not say it knew no rule for a success.
            provisional = entry["_ragsnap"].get("provisional")
            if provisional is None:
                lenient = rules.model_copy(update={"success": ()})
                provisional = quality(request, answer, lenient) is not Quality.GOOD
            exchange = replace(exchange, provisional=bool(provisional))
            exchange = with_notes(exchange, entry["_ragsnap"])
        else:
            exchange = with_timing(exchange, entry, share)
        held = self.exchanges.setdefault(identity.key, [])
        exported_position = entry.get("_ragsnap", {}).get("position")
        if route.kind_for(request.method) == "sequence" or exported_position or exchange.context:
            held.append(replace(exchange, position=len(held)))
        elif not held or held[0].provisional:
            self.exchanges[identity.key] = [exchange]
        elif held[0].answer.body != answer.body:
            shape = service.batch(request)
            if not (shape and have_same_results([held[0].answer, answer], shape)):
                raise Skipped("that had a good answer already, which is kept")

    def finished(self, index: SecretIndex) -> Iterator[Exchange]:
        """Yield the exchanges, redacted once more with the credentials of all requests.

        A token that one answer issued shows itself as a credential only in a later request.
        """
        for held in self.exchanges.values():
            for exchange in held:
                rules = self.services[exchange.request.upstream].upstream
                answer = exchange.answer
                texts = [as_text(answer.body), *(value for _, value in answer.headers)]
                secrets = index.within("\n".join(texts))
                yield replace(exchange, answer=redact_answer(answer, rules, secrets))


def _asked(local: Mapping[str, Upstream], urls: list[str]) -> dict[str, Upstream]:
    """Return those of the config's upstreams to which one of the URLs belongs."""
    return {
        name: upstream
        for name, upstream in local.items()
        if any(below(upstream.url or "", url) is not None for url in urls)
    }


def _by_host(urls: list[str]) -> dict[str, Upstream]:
    """Make an upstream for each origin, named after its preset or else after its host."""
    vendors = {name: unaddressed(name).vendor_url for name in preset_names()}
    found = {}
    for url in urls:
        scheme, host = urlsplit(url).scheme, _host(url)
        presets = [name for name, base in vendors.items() if base and below(base, url) is not None]
        if presets:
            found[presets[0]] = completed(presets[0], Upstream())
        elif scheme in ("http", "https"):
            name = _name_for(host)
            found.setdefault(name, completed(name, Upstream(url=f"{scheme}://{host}")))
    return found


def _name_for(host: str) -> str:
    name = re.sub(r"[^a-z0-9]+", "-", host.lower())
    if not name[:1].isalpha():
        name = f"host-{name}"
    return name[:64]


def _named(request: dict[str, Any], index: SecretIndex) -> str:
    """Name a request without its login, its query and any known credential in its path."""
    url = urlsplit(request["url"])
    name = f"{request['method']} {url.scheme}://{_host(request['url'])}{url.path}"
    return index.within(name).scrub_text(name)


def _warn(words: str, numbers: list[int], entries: list[Any], index: SecretIndex) -> None:
    names = [f"{_named(entries[n]['request'], index)} (log.entries[{n}])" for n in numbers]
    listed = "\n  ".join(map(printable, names))
    _log.warning("%s:\n  %s", words.replace("{}", count(len(numbers), "request"), 1), listed)


def imported(data: Any, source: Path, local: Mapping[str, Upstream]) -> Contents:
    losses: dict[str, list[int]] = defaultdict(list)
    foreign: Counter[str] = Counter()
    place = "log"
    try:
        importer = _Importer(data["log"], local)
        unrecorded = unrecorded_from(data["log"].get("_ragsnapRecording", {}))
        entries = list(enumerate(data["log"]["entries"]))
        if "_ragsnap" not in data["log"]:
            entries.sort(
                key=lambda pair: datetime.fromisoformat(pair[1]["startedDateTime"]).timestamp()
            )
        for number, entry in entries:
            place = f"log.entries[{number}]"
            try:
                importer.add(entry)
            except _Foreign as reason:
                foreign[str(reason)] += 1
            except Skipped as reason:
                losses[f"Left out {{}} {reason}"].append(number)
            except _Caveat as caveat:
                losses[str(caveat)].append(number)
        index = SecretIndex(importer.secrets)
        for words, numbers in losses.items():
            _warn(words, numbers, data["log"]["entries"], index)
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else type(error).__name__
        raise InputError(
            f"{source} is not valid HAR 1.2 at {place} ({cause}). Save it again."
        ) from None
    for why, number in foreign.most_common():
        _log.warning("Left out %s %s.", count(number, "request"), printable(why))
    if not importer.exchanges:
        raise InputError(
            f"{source} holds no exchange that can be replayed. Save it with its content."
        )
    upstreams = {name: service.stored for name, service in importer.services.items()}
    return Contents(upstreams, importer.finished(index), unrecorded)
