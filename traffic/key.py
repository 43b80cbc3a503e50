"""The key: which requests count as the same request."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from hashlib import sha256
from typing import Any, Self

from pydantic import SerializerFunctionWrapHandler, model_serializer

from . import exact_json, limits
from .bodies import Body, Pairs, as_text, grouped, parse_body
from .coding import BadCoding, decoded
from .credentials.requests import Redactor, with_real_key
from .credentials.values import Known, Secrets
from .errors import InputError
from .messages import Headers, Request, header
from .patterns import without_matches
from .rules import (
    BatchPaths,
    Credentials,
    Ignored,
    Model,
    Name,
    Paths,
    ReplyFields,
    Several,
    UnorderedLines,
    globs,
)

# Added to a sampled request after its first repeat, so that each repeat has a key of its own.
REPEAT_HEADER = "x-ragsnap-repeat"

# Stored though not keyed: without them a request could be neither parsed nor sent again.
_DESCRIBING = ("accept", "content-type")
_NOT_TEXT = ("upstream", "method", "headers", "sha256", "parts")
_ESCAPE = re.compile(r"%[0-9a-fA-F]{2}")


class MatchRules(Model):
    """All that decides a request's key and what is redacted. It is part of a snapshot's id."""

    headers: Several[Name] = ()
    ignore: Ignored = Ignored()
    credentials: Credentials = Credentials()
    reply_credentials: ReplyFields = ReplyFields()
    sampled: Several[Paths] = ()
    clock: bool | None = None
    unordered_lines: UnorderedLines | None = None
    batches: tuple[BatchPaths, ...] | None = None  # those that the preset does not describe

    @model_serializer(mode="wrap")
    def _without_unused_rules(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """A rule that format 1 lacks is written only if it is set, so that old ids hold."""
        data = {name: value for name, value in dump(self).items() if value is not None}
        if not self.ignore.text:
            del data["ignore"]["text"]
        if not self.credentials.path:
            del data["credentials"]["path"]
        return data

    def for_keys(self) -> Self:
        """Return the rules without those that apply only once a key has been missed."""
        return self.model_copy(update={"clock": None, "unordered_lines": None, "batches": None})

    def extended(self, other: Self) -> Self:
        """Add those of `other`'s rules that change the key of no stored request."""
        places = sorted({*self.sampled, *other.sampled}, key=lambda p: (p.path, p.methods))
        unstored = set(other.headers) - set(_DESCRIBING)
        return self.model_copy(
            update={
                "headers": tuple(sorted({*self.headers, *unstored})),
                "credentials": self.credentials | other.credentials,
                "reply_credentials": self.reply_credentials | other.reply_credentials,
                "sampled": tuple(places),
            }
        )


@dataclass(frozen=True, slots=True)
class KeyedRequest:
    key: bytes
    request: Request  # redacted: the only form that may be stored or logged
    secrets: Secrets
    # Its key for someone whose environment lacks a value that it holds, if that is another.
    other_key: bytes | None = None
    # The request with its credentials, if an older format may have stored it otherwise.
    sent: Request | None = field(default=None, repr=False)


class Matcher:
    def __init__(self, rules: MatchRules, known: Known | None = None) -> None:
        self.rules = rules
        self._redactor = Redactor(rules.credentials, known or Known())
        self._named = globs(rules.headers)
        self._ignored = globs(rules.ignore.headers)
        # The same few header names come with every request.
        self._is_secret = lru_cache(256)(self._redactor.names.is_header)
        self._keyed = lru_cache(256)(self._counts)
        self._latest: tuple[Request, dict[str, Any]] | None = None  # and its view
        self.reads = lru_cache(256)(self._reads)

    def identify(self, request: Request, repeat: int = 0) -> KeyedRequest:
        """Remove the credentials, then key what is left. A redacted request keeps that key."""
        plain, secret = self._sorted(request, repeat)
        redacted = self._redactor.redact(plain, secret)
        view = self._view(redacted.request, redacted.body)
        key = _hashed(view)
        if len(redacted.request.body) <= limits.MIB:
            self._latest = redacted.request, view
        other_key = self.key(redacted.unaware) if redacted.unaware else None
        sent = None
        if redacted.request is not plain or header(secret, "cookie"):
            sent = replace(plain, headers=plain.headers + secret)
        return KeyedRequest(key, redacted.request, redacted.secrets, other_key, sent)

    def with_real_key(self, keyed: KeyedRequest) -> Iterator[KeyedRequest]:
        """Yield the request as it is stored if its `?key=` was a real one, and not a dummy."""
        return self._in_place_of(keyed, with_real_key(keyed.request))

    def as_once_stored(self, keyed: KeyedRequest) -> Iterator[KeyedRequest]:
        """Yield the request in each other form that an older snapshot may hold it in."""
        from .old_formats import as_once_stored, with_other_keys

        if keyed.sent is None:
            return self._in_place_of(keyed, with_other_keys(keyed.request))
        parts = self._sorted(keyed.sent, 0)
        return self._in_place_of(keyed, as_once_stored(*parts, self.rules.credentials))

    def _in_place_of(self, keyed: KeyedRequest, forms: Iterable[Request]) -> Iterator[KeyedRequest]:
        for form in dict.fromkeys(forms):
            if form != keyed.request:
                yield KeyedRequest(self.key(form), form, keyed.secrets)

    def key(self, redacted: Request) -> bytes:
        return _hashed(self.view(redacted))

    def view(self, redacted: Request) -> dict[str, Any]:
        """Return all that counts in a request. The key is the hash of this.

        Its parts may be shared, so replace them rather than alter them.
        """
        # A request that is not found by its key is looked at again at once.
        if (latest := self._latest) and latest[0] is redacted:
            return dict(latest[1])
        return self._view(redacted, parse_body(redacted.headers, redacted.body))

    def _reads(self, raw_name: bytes) -> bool:
        """Say whether `identify` looks at a header of this name."""
        name = as_text(raw_name).lower()
        return (
            name in (*_DESCRIBING, "content-encoding")
            or self._keyed(name)
            or bool(self._is_secret(name))
        )

    def _counts(self, name: str) -> bool:
        if name.startswith("x-ragsnap"):
            return name == REPEAT_HEADER
        return bool(self._named.match(name)) and not self._ignored.match(name)

    def _sorted(self, request: Request, repeat: int) -> tuple[Request, Headers]:
        """Return the decoded request with the headers that are stored, and the secret headers."""
        kept, secret = [], []
        for name, value in request.headers:
            if self._is_secret(name):
                secret.append((name, value))
            elif name in _DESCRIBING or self._keyed(name):
                kept.append((name, value))
        method, path = request.method, request.path
        if repeat and any(place.covers(method, path) for place in self.rules.sampled):
            kept.append((REPEAT_HEADER, str(repeat)))
        plain = Request(request.upstream, method, request.target, tuple(kept), _plain_body(request))
        return plain, tuple(secret)

    def _view(self, request: Request, body: Body) -> dict[str, Any]:
        query: dict[str, Any] = {}
        if text := request.target.partition("?")[2]:
            pairs = Pairs(text)
            pairs.remove(self.rules.ignore.query, any_case=False)
            query = pairs.view()
        body.remove(self.rules.ignore, secret=False)
        path = _ESCAPE.sub(lambda escape: escape[0].upper(), request.path)  # RFC 3986, 6.2.2.1
        view = {
            "upstream": request.upstream,
            "method": request.method,
            "path": path,
            "query": query,
            "headers": grouped(pair for pair in request.headers if self._keyed(pair[0])),
            **body.view(),
        }
        return without_spans(view, self.rules.ignore.text)


def with_texts(view: dict[str, Any], change: Callable[[str], Any]) -> dict[str, Any]:
    """Apply a change to each text in a view's path, query and body."""

    def changed(value: Any) -> Any:
        if isinstance(value, str):
            return change(value)
        if isinstance(value, dict):
            return {name: changed(member) for name, member in value.items()}
        return [changed(item) for item in value] if isinstance(value, list) else value

    def changed_part(part: dict[str, Any]) -> dict[str, Any]:
        return {name: item if name == "sha256" else changed(item) for name, item in part.items()}

    result = {name: part if name in _NOT_TEXT else changed(part) for name, part in view.items()}
    if "parts" in view:
        result["parts"] = {
            name: list(map(changed_part, each)) for name, each in view["parts"].items()
        }
    return result


def without_spans(view: dict[str, Any], patterns: tuple[str, ...]) -> dict[str, Any]:
    return with_texts(view, lambda text: without_matches(text, patterns)) if patterns else view


def _hashed(view: dict[str, Any]) -> bytes:
    return sha256(exact_json.dumps(view).encode()).digest()


def _plain_body(request: Request) -> bytes:
    if not header(request.headers, "content-encoding"):
        return request.body
    try:
        return decoded(request.headers, request.body)
    except BadCoding as error:
        raise InputError(f"The request cannot be read: {error}.") from None
