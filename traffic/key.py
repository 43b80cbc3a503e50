"""The key: which requests count as the same request."""

import re
from dataclasses import dataclass
from functools import lru_cache
from hashlib import sha256
from typing import Any

from . import exact_json
from .bodies import Body, Pairs, as_text, grouped, parse_body
from .coding import BadCoding, decoded
from .credentials import Secrets, header_secrets, secrets_among, without_credentials
from .errors import InputError
from .messages import Request, header
from .rules import Fields, Model, Name, Place, ReplyFields, Several, globs

# Added to a sampled request after its first repeat, so that each repeat has a key of its own.
REPEAT_HEADER = "x-ragsnap-repeat"

# Stored though not keyed: without them a request could be neither parsed nor sent again.
_DESCRIBING = ("accept", "content-type")
_ESCAPE = re.compile(r"%[0-9a-fA-F]{2}")


class MatchRules(Model):
    """All that decides a request's key and what is redacted. It is part of a snapshot's id."""

    headers: Several[Name] = ()
    ignore: Fields = Fields()
    credentials: Fields = Fields()
    reply_credentials: ReplyFields = ReplyFields()
    sampled: Several[Place] = ()


@dataclass(frozen=True, slots=True)
class KeyedRequest:
    key: bytes
    request: Request  # redacted: the only form that may be stored or logged
    secrets: Secrets


class Matcher:
    def __init__(self, rules: MatchRules) -> None:
        self.rules = rules
        self._named = globs(rules.headers)
        self._ignored = globs(rules.ignore.headers)
        # The same few header names come with every request.
        self._is_secret = lru_cache(256)(globs(rules.credentials.headers).match)
        self._keyed = lru_cache(256)(self._counts)
        self.reads = lru_cache(256)(self._reads)

    def identify(self, request: Request, repeat: int = 0) -> KeyedRequest:
        """Remove the credentials, then key what is left. A redacted request keeps that key."""
        redacted, body, secrets = self._redact(request, repeat)
        return KeyedRequest(_hashed(self._view(redacted, body)), redacted, secrets)

    def key(self, redacted: Request) -> bytes:
        return _hashed(self.view(redacted))

    def view(self, redacted: Request) -> dict[str, Any]:
        """Return all that counts in a request. The key is the hash of this."""
        return self._view(redacted, parse_body(redacted.headers, redacted.body))

    def _reads(self, field: bytes) -> bool:
        """Say whether `identify` looks at a header of this name."""
        name = as_text(field).lower()
        return (
            name in (*_DESCRIBING, "content-encoding")
            or self._keyed(name)
            or bool(self._is_secret(name))
        )

    def _counts(self, name: str) -> bool:
        if name.startswith("x-ragsnap"):
            return name == REPEAT_HEADER
        return bool(self._named.match(name)) and not self._ignored.match(name)

    def _redact(self, request: Request, repeat: int) -> tuple[Request, Body, Secrets]:
        credentials = self.rules.credentials
        found: list[Any] = []
        headers = []
        for name, value in request.headers:
            if self._is_secret(name):
                found += header_secrets(name, value)
            elif name in _DESCRIBING or self._keyed(name):
                headers.append((name, value))
        if repeat and any(
            place.covers(request.method, request.path) for place in self.rules.sampled
        ):
            headers.append((REPEAT_HEADER, str(repeat)))

        target, in_query = without_credentials(request.target, credentials.query)
        data = _plain_body(request)
        body = parse_body(request.headers, data)
        if in_body := body.remove(credentials, secret=True):
            data = bytes(body)

        secrets = secrets_among(*found, *in_query, *in_body)
        scrubbed = secrets.scrub(data)
        kept = tuple([(name, secrets.scrub_text(value)) for name, value in headers])
        if in_body or scrubbed != data or kept != tuple(headers):
            body = parse_body(kept, scrubbed)  # as a reader of the stored request will parse it
        target = secrets.scrub_text(target)
        return Request(request.upstream, request.method, target, kept, scrubbed), body, secrets

    def _view(self, request: Request, body: Body) -> dict[str, Any]:
        query: dict[str, Any] = {}
        if text := request.target.partition("?")[2]:
            pairs = Pairs(text)
            pairs.remove(self.rules.ignore.query, any_case=False)
            query = pairs.view()
        body.remove(self.rules.ignore, secret=False)
        path = _ESCAPE.sub(lambda escape: escape[0].upper(), request.path)  # RFC 3986, 6.2.2.1
        return {
            "upstream": request.upstream,
            "method": request.method,
            "path": path,
            "query": query,
            "headers": grouped(pair for pair in request.headers if self._keyed(pair[0])),
            **body.view(),
        }


def _hashed(view: dict[str, Any]) -> bytes:
    return sha256(exact_json.dumps(view).encode()).digest()


def _plain_body(request: Request) -> bytes:
    if not header(request.headers, "content-encoding"):
        return request.body
    try:
        return decoded(request.headers, request.body)
    except BadCoding as error:
        raise InputError(f"The request cannot be read: {error}.") from None
