"""HAR 1.2, in and out.

What comes in is matched, judged and redacted as if the proxy had recorded it.
"""

import base64
import json
import logging
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from ...traffic import limits
from ...traffic.credentials import Secrets, redact_answer
from ...traffic.errors import InputError
from ...traffic.key import REPEAT_HEADER
from ...traffic.messages import (
    UPSTREAM_BASE,
    Answer,
    Exchange,
    Headers,
    Request,
    end_to_end,
    header,
    iso_time,
    media_type,
    parse_time,
    portable_headers,
)
from ...traffic.quality import Quality, quality
from ...traffic.rules import preset_names
from ...traffic.text import count
from ...traffic.upstream import Service, Upstream, completed, unaddressed
from ...traffic.urls import below
from .. import codec
from ..snapshot import Snapshot
from ..verify import verified
from ..writer import Contents

_log = logging.getLogger("ragsnap")


def _content(headers: Headers, body: bytes) -> dict[str, Any]:
    """Describe a body: as text if it is UTF-8 and names no other charset, and else as base64."""
    described = {"size": len(body), "mimeType": header(headers, "content-type")}
    with suppress(UnicodeDecodeError):
        text = body.decode()
        if _charset(headers, text) == "utf-8":
            return {**described, "text": text}
    return {**described, "text": base64.b64encode(body).decode(), "encoding": "base64"}


def _charset(headers: Headers, text: str) -> str:
    """Return the charset in which a browser read the body: the header's, or else the page's."""
    page = text[:2048] if media_type(headers) == "text/html" else ""
    found = re.search(
        r"""charset=["']?([\w-]+)""", f"{header(headers, 'content-type')} {page}".lower()
    )
    return found[1] if found else "utf-8"


def _entry(exchange: Exchange, base: str) -> dict[str, Any]:
    request, answer = exchange.request, exchange.answer

    def common(headers: Headers, body: bytes) -> dict[str, Any]:
        listed = [
            {"name": name, "value": value.replace(UPSTREAM_BASE, base)} for name, value in headers
        ]
        return {
            "httpVersion": "HTTP/1.1",
            "cookies": [],
            "headers": listed,
            "headersSize": -1,
            "bodySize": len(body),
        }

    query = parse_qsl(request.target.partition("?")[2], keep_blank_values=True)
    return {
        "startedDateTime": iso_time(exchange.recorded_at),
        "time": 0,
        "request": {
            "method": request.method,
            "url": base + request.target,
            "queryString": [{"name": name, "value": value} for name, value in query],
            **common(request.headers, request.body),
            **({"postData": _content(request.headers, request.body)} if request.body else {}),
        },
        "response": {
            "status": answer.status,
            "statusText": "",
            "redirectURL": header(answer.headers, "location").replace(UPSTREAM_BASE, base),
            "content": _content(answer.headers, answer.body),
            **common(answer.headers, answer.body),
        },
        "cache": {},
        "timings": {"send": 0, "wait": 0, "receive": 0},
        "_ragsnap": {"upstream": request.upstream, "position": exchange.position},
    }


def _address(name: str, local: Mapping[str, Upstream]) -> str:
    """Return an upstream's URL from the config, since a snapshot holds none."""
    upstream = local.get(name)
    return upstream.url if upstream and upstream.url else f"http://{name}.invalid"


def export_lines(snapshot: Snapshot, local: Mapping[str, Upstream]) -> Iterator[str]:
    """Yield the HAR, an entry at a time. The `_ragsnap` fields let an import restore the id."""
    upstreams = {
        name: {
            "url": _address(name, local),
            "preset": stored.preset,
            "rules": stored.rules.model_dump(mode="json"),
        }
        for name, stored in snapshot.upstreams().items()
    }
    head = {
        "version": "1.2",
        "creator": {"name": "ragsnap", "version": version("ragsnap")},
        "_ragsnap": upstreams,
    }
    unclosed_head = json.dumps(head).removesuffix("}")
    yield f'{{"log": {unclosed_head}, "entries": ['
    separator = "\n"
    for exchange in verified(snapshot):
        entry = _entry(exchange, _address(exchange.request.upstream, local))
        yield separator + json.dumps(entry, ensure_ascii=False)
        separator = ",\n"
    yield "\n]}}\n"


class _Skipped(Exception):
    """An entry is left out. The message completes the sentence "Left out 3 requests ..."."""


def _headers(message: dict[str, Any]) -> Headers:
    pairs = []
    for item in message.get("headers", ()):
        name = item["name"].lower()
        # HTTP/2's pseudo-headers start with a colon, and a HAR's bodies are already decoded.
        if name.startswith(":") or name == "content-encoding":
            continue
        # Chromium joins repeated headers with line feeds.
        pairs += [(name, line) for line in item["value"].split("\n")]
    return tuple(pairs)


def _host(url: str) -> str:
    """Return the host and the port as they were written, without any login."""
    return urlsplit(url).netloc.rpartition("@")[2]


def _body(content: dict[str, Any], headers: Headers) -> bytes:
    text = content.get("text")
    if text is None and content.get("params"):
        text = urlencode([(param["name"], param.get("value", "")) for param in content["params"]])
    if content.get("encoding") == "base64":
        body = base64.b64decode(text or "")
    else:
        try:
            body = (text or "").encode(_charset(headers, text or ""), "surrogateescape")
        except (LookupError, UnicodeError):
            raise _Skipped("with text that cannot be turned back into bytes") from None
    if len(body) > limits.BODY_BYTES:
        raise _Skipped(f"larger than {limits.body_limit()}")
    return body


class _Importer:
    """Turns entries into exchanges, as the proxy would have recorded them."""

    def __init__(self, log: dict[str, Any], local: Mapping[str, Upstream]) -> None:
        self.services: dict[str, Service] = {}
        self.exchanges: dict[bytes, list[Exchange]] = {}
        self._bases: dict[str, str] = {}
        self._secrets: set[str] = set()
        for name, own in log.get("_ragsnap", {}).items():
            stored = codec.load_upstream(name, own["preset"], json.dumps(own["rules"]))
            self.services[name] = Service(name, local.get(name), stored)
            self._bases[name] = own["url"]
        if not self.services:  # another tool wrote the file
            urls = [entry["request"]["url"] for entry in log["entries"]]
            for name, upstream in (_asked(local, urls) or _by_host(urls)).items():
                self.services[name] = Service(name, upstream, None)
                self._bases[name] = upstream.url or ""

    def _upstream_of(self, url: str, named: str | None) -> str:
        """Choose the upstream with the longest base URL that fits, unless the entry names one."""
        names = [
            name
            for name, base in self._bases.items()
            if named in (None, name) and below(base, url) is not None
        ]
        if not names:
            raise _Skipped(f"for {_host(url) or 'no host'}, which is no upstream")
        return max(names, key=lambda name: len(self._bases[name]))

    def _request(self, entry: dict[str, Any]) -> Request:
        asked = entry["request"]
        url = asked["url"].partition("#")[0]
        name = self._upstream_of(url, entry.get("_ragsnap", {}).get("upstream"))
        headers, posted = _headers(asked), asked.get("postData") or {}
        if posted.get("mimeType") and not header(headers, "content-type"):
            headers += (("content-type", posted["mimeType"]),)
        body = _body(posted, headers)
        only_names = media_type(headers).startswith("multipart/") and not posted.get("text")
        if only_names or len(body) < int(header(headers, "content-length") or 0):
            raise _Skipped("whose upload was not captured")
        kept = end_to_end(headers) + tuple(pair for pair in headers if pair[0] == REPEAT_HEADER)
        return Request(
            name, asked["method"].upper(), below(self._bases[name], url) or "", kept, body
        )

    def _answer(self, given: dict[str, Any], request: Request) -> Answer:
        if given["status"] < 200 or given.get("_error") or given.get("_failureText"):
            raise _Skipped("with no whole answer")
        headers = portable_headers(_headers(given), request, self._bases[request.upstream])
        if request.method == "HEAD" or given["status"] in (204, 304):
            return Answer(given["status"], headers)
        content = given.get("content") or {}
        body = _body(content, headers)
        stated_size = content.get("size") or given.get("bodySize") or 0
        if not body and stated_size > 0:
            raise _Skipped("whose answer's body was not captured")
        return Answer(given["status"], headers, body)

    def add(self, entry: dict[str, Any]) -> None:
        request = self._request(entry)
        answer = self._answer(entry["response"], request)
        service = self.services[request.upstream]
        rules = service.upstream
        route = rules.route(request.method, request.path)
        judged = quality(request, answer, rules)
        if judged is Quality.REFUSED or not route.record:
            raise _Skipped("that the proxy would not record either")

        identity = service.identify(request, 0).identity
        self._secrets.update(identity.secrets.values)
        answer = redact_answer(answer, rules, identity.secrets)
        recorded_at = parse_time(entry["startedDateTime"])
        codec.check_scalars(answer.status, recorded_at)
        for stored_headers in (identity.request.headers, answer.headers):
            codec.load_headers(codec.dump_headers(stored_headers))
        exchange = Exchange(
            identity.key, identity.request, answer, recorded_at, judged is Quality.PROVISIONAL
        )
        held = self.exchanges.setdefault(identity.key, [])
        exported_position = entry.get("_ragsnap", {}).get("position")
        if route.kind_for(request.method) == "sequence" or exported_position:
            held.append(replace(exchange, position=len(held)))
        elif not held or held[0].provisional:
            self.exchanges[identity.key] = [exchange]
        elif held[0].answer.body != answer.body:
            raise _Skipped("that had a good answer already, which is kept")

    def finished(self) -> Iterator[Exchange]:
        """Yield the exchanges, redacted once more with the credentials of all requests.

        A token that one answer issued shows itself as a credential only in a later request.
        """
        secrets = Secrets(self._secrets)
        for held in self.exchanges.values():
            for exchange in held:
                rules = self.services[exchange.request.upstream].upstream
                yield replace(exchange, answer=redact_answer(exchange.answer, rules, secrets))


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


def imported(data: Any, source: Path, local: Mapping[str, Upstream]) -> Contents:
    skipped: Counter[str] = Counter()
    place = "log"
    try:
        importer = _Importer(data["log"], local)
        entries = list(enumerate(data["log"]["entries"]))
        if "_ragsnap" not in data["log"]:
            entries.sort(
                key=lambda pair: datetime.fromisoformat(pair[1]["startedDateTime"]).timestamp()
            )
        for number, entry in entries:
            place = f"log.entries[{number}]"
            try:
                importer.add(entry)
            except _Skipped as reason:
                skipped[str(reason)] += 1
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else type(error).__name__
        raise InputError(
            f"{source} is not valid HAR 1.2 at {place} ({cause}). Save it again."
        ) from None
    for why, number in skipped.most_common():
        _log.warning("Left out %s %s.", count(number, "request"), why)
    if not importer.exchanges:
        raise InputError(
            f"{source} holds no exchange that can be replayed. Save it with its content."
        )
    upstreams = {name: service.stored for name, service in importer.services.items()}
    return Contents(upstreams, importer.finished())
