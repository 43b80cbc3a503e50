"""HAR 1.2, in and out. What comes in is matched, judged and redacted as if the proxy had recorded it."""

import base64
import json
import logging
import re
from collections import Counter
from collections.abc import Iterator, Mapping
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
from ...traffic.upstream import Service, StoredUpstream, Upstream, completed, unaddressed
from ...traffic.urls import below
from .. import codec
from ..snapshot import Snapshot
from ..verify import verified

_log = logging.getLogger("ragsnap")


def _content(headers: Headers, body: bytes) -> dict[str, Any]:
    try:
        text = {"text": body.decode()} if _charset(headers, body.decode()) == "utf-8" else None
    except UnicodeDecodeError:
        text = None
    text = text or {"text": base64.b64encode(body).decode(), "encoding": "base64"}
    return {"size": len(body), "mimeType": header(headers, "content-type"), **text}


def _charset(headers: Headers, text: str) -> str:
    """In which a browser read the body: the header's, or else that of the page's own <meta>."""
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


def export_lines(snapshot: Snapshot, local: Mapping[str, Upstream]) -> Iterator[str]:
    """A snapshot holds no address, so URLs come from the config. `_ragsnap` lets an import restore the rest."""
    upstreams = {
        name: {
            "url": (local[name].url if name in local else None) or f"http://{name}.invalid",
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
    yield f'{{"log": {json.dumps(head)[:-1]}, "entries": ['
    for number, exchange in enumerate(verified(snapshot)):
        entry = _entry(exchange, str(upstreams[exchange.request.upstream]["url"]))
        yield "," * bool(number) + "\n" + json.dumps(entry, ensure_ascii=False)
    yield "\n]}}\n"


class _Skipped(Exception):
    pass


def _headers(message: dict[str, Any]) -> Headers:
    # HTTP/2's pseudo-headers start with a colon, and Chromium joins repeated headers with line feeds.
    listed = [(item["name"].lower(), item["value"]) for item in message.get("headers", ())]
    pairs = [
        (name, line) for name, value in listed if name[:1] != ":" for line in value.split("\n")
    ]
    return tuple(
        pair for pair in pairs if pair[0] != "content-encoding"
    )  # a HAR's bodies are decoded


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
    def __init__(self, log: dict[str, Any], local: Mapping[str, Upstream]) -> None:
        self.services: dict[str, Service] = {}
        self._bases: dict[str, str] = {}
        for name, own in log.get("_ragsnap", {}).items():
            stored = codec.load_upstream(name, own["preset"], json.dumps(own["rules"]))
            self.services[name], self._bases[name] = (
                Service(name, local.get(name), stored),
                own["url"],
            )
        urls = [entry["request"]["url"] for entry in log["entries"]]
        asked = {
            n: u
            for n, u in local.items()
            if any(below(u.url or "", url) is not None for url in urls)
        }
        for name, upstream in ({} if self.services else asked or _by_host(urls)).items():
            self.services[name], self._bases[name] = (
                Service(name, upstream, None),
                upstream.url or "",
            )
        self.exchanges: dict[bytes, list[Exchange]] = {}
        self._secrets: set[str] = set()

    def _request(self, entry: dict[str, Any]) -> Request:
        asked, own = entry["request"], entry.get("_ragsnap", {}).get("upstream")
        url = asked["url"].partition("#")[0]
        names = [
            n for n in self._bases if own in (None, n) and below(self._bases[n], url) is not None
        ]
        if not names:
            raise _Skipped(
                f"for {urlsplit(url).netloc.rpartition('@')[2] or 'no host'}, which is no upstream"
            )
        name = max(names, key=lambda name: len(self._bases[name]))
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

    def add(self, entry: dict[str, Any]) -> None:
        request, given = self._request(entry), entry["response"]
        service, content = self.services[request.upstream], given.get("content") or {}
        rules = service.upstream
        route = rules.route(request.method, request.path)
        if given["status"] < 200 or given.get("_error") or given.get("_failureText"):
            raise _Skipped("with no whole answer")
        headers = portable_headers(_headers(given), request, self._bases[request.upstream])
        bodiless = request.method == "HEAD" or given["status"] in (204, 304)
        answer = Answer(given["status"], headers, b"" if bodiless else _body(content, headers))
        if (
            not bodiless
            and not answer.body
            and (content.get("size") or given.get("bodySize") or 0) > 0
        ):
            raise _Skipped("whose answer's body was not captured")
        judged = quality(answer, rules)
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
        if route.kind_for(request.method) == "sequence" or entry.get("_ragsnap", {}).get(
            "position"
        ):
            held.append(replace(exchange, position=len(held)))
        elif not held or held[0].provisional:
            held[:] = [exchange]
        elif held[0].answer.body != answer.body:
            raise _Skipped("that had a good answer already, which is kept")

    def finished(self) -> list[Exchange]:
        """A token that one answer issued shows itself as a credential only in a later request."""
        secrets = Secrets(self._secrets)
        return [
            replace(
                exchange,
                answer=redact_answer(
                    exchange.answer, self.services[exchange.request.upstream].upstream, secrets
                ),
            )
            for held in self.exchanges.values()
            for exchange in held
        ]


def _by_host(urls: list[str]) -> dict[str, Upstream]:
    """With no config: an upstream for each origin, named after its preset or else its host."""
    found = {}
    vendors = {
        name: address for name in preset_names() if (address := unaddressed(name).vendor_url)
    }
    for url in urls:
        parts = urlsplit(url)
        host = parts.netloc.rpartition("@")[2]
        if name := next(
            (name for name, address in vendors.items() if below(address, url) is not None), None
        ):
            found[name] = completed(name, Upstream())
        elif parts.scheme in ("http", "https"):
            name = re.sub(r"^(?![a-z])", "host-", re.sub(r"[^a-z0-9]+", "-", host.lower()))[:64]
            found.setdefault(name, completed(name, Upstream(url=f"{parts.scheme}://{host}")))
    return found


def imported(
    data: Any, source: Path, local: Mapping[str, Upstream]
) -> tuple[dict[str, StoredUpstream], list[Exchange]]:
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
    return upstreams, importer.finished()
