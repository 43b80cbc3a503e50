"""Takes the credentials out of a request. Only a declared one leaves no trace."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

from ..bodies import Body, Pairs, as_bytes, as_text, parse_body
from ..messages import Headers, Request
from ..rules import Credentials
from .names import Names, header_secrets
from .suspects import detector
from .values import PLACEHOLDER, Known, Secrets, digest, digested, replaced

_MOST_DECLARED = 32  # So many of a request's own credentials are also looked for by their values.


class Redacted(NamedTuple):
    request: Request
    body: Body  # parsed as a reader of the stored request will parse it
    secrets: Secrets
    # How it is stored by someone who lacks the values that it was found to hold, if otherwise.
    unaware: Request | None = None


class Redactor:
    def __init__(self, fields: Credentials, known: Known) -> None:
        self._fields, self._known = fields, known
        self.names = Names(fields)
        self._find = detector(fields.query)

    def redact(self, request: Request, secret_headers: Headers) -> Redacted:
        """Take a request with only the headers that are stored, and the secret ones."""
        request, body, declared, cookies = self._without_declared(request, secret_headers)
        secrets = _secrets(tuple(declared[:_MOST_DECLARED]), (*cookies, *self._known.values))
        text = text_of(request)
        recurring = secrets.spelt_in(text)
        if not recurring and not self._find.may_find(text):
            return Redacted(request, body, secrets)

        redacted = self._without_guesses(changed(request, lambda part: digested(part, recurring)))
        if redacted.body != request.body:
            body = parse_body(redacted.headers, redacted.body)
        unaware = self._without_guesses(request) if recurring else None
        secrets = Secrets(
            secrets.values,
            suspected=recurring,
            known=secrets.known,
            find=self._find,
            within=_parts(request),
        )
        return Redacted(redacted, body, secrets, unaware)

    def _without_guesses(self, request: Request) -> Request:
        found = {part: self._find(part, bounded=True) for part in _parts(request)}
        sought = Secrets(
            suspected=[part[at:end] for part in found for at, end in found[part]]
        ).sought
        return changed(request, lambda part: digested(replaced(part, found[part], digest), sought))

    def _without_declared(
        self, request: Request, secret_headers: Headers
    ) -> tuple[Request, Body, list[str], list[str]]:
        declared: list[str] = []
        cookies: list[str] = []
        for name, value in secret_headers:
            (cookies if name == "cookie" else declared).extend(header_secrets(name, value))
        target, in_target = self.names.without_credentials(request.target)
        body, data = parse_body(request.headers, request.body), request.body
        if in_body := body.remove(self._fields, secret=True) + body.remove_respelt(self.names):
            body = parse_body(request.headers, data := bytes(body))
        if in_body or target != request.target:
            request = replace(request, target=target, body=data)
        return request, body, declared + in_target + strings_in(in_body), cookies[:_MOST_DECLARED]


@lru_cache(maxsize=256)
def _secrets(declared: tuple[str, ...], known: tuple[str, ...]) -> Secrets:
    return Secrets(declared, known=known)


def with_real_key(redacted: Request) -> Iterator[Request]:
    """Yield the request as it is stored if its `?key=` was a real one, and not this dummy."""
    path, _, text = redacted.target.partition("?")
    query = Pairs(text)
    if dummies := [value for value in query.view().get("key", ()) if value != PLACEHOLDER]:
        query.replace("key", dummies, PLACEHOLDER)
        yield replace(redacted, target=f"{path}?{query}")


def _parts(request: Request) -> list[bytes]:
    return [
        as_bytes(request.target),
        *[as_bytes(each) for _, each in request.headers],
        request.body,
    ]


def text_of(request: Request) -> bytes:
    return b"\n".join(_parts(request))


def changed(request: Request, change: Callable[[bytes], bytes]) -> Request:
    """Apply a change to the target, to each header's value and to the body."""
    target = as_text(change(as_bytes(request.target)))
    headers = tuple([(name, as_text(change(as_bytes(value)))) for name, value in request.headers])
    return Request(request.upstream, request.method, target, headers, change(request.body))


def strings_in(values: list[Any]) -> list[str]:
    """Flatten the values of removed fields. One like `Bearer x` also gives its token."""
    found = []
    for value in values:
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, str):
                found.append(item)
                if item.lower().startswith(("bearer ", "basic ")):
                    found += header_secrets("authorization", item)
    return found
