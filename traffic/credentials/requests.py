"""Takes the credentials out of a request, and never makes two different requests equal by it.

What is certainly a credential is removed, or becomes the plain placeholder. Anything else may be
the very thing that is asked about, such as a cookie's value in the path, so it becomes a mark.
"""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from ..bodies import Body, Pairs, as_bytes, as_text, parse_body
from ..messages import Headers, Request
from ..rules import Fields
from .names import (
    RANDOM_LENGTH,
    SUGGESTIVE,
    Names,
    cookie_secrets,
    header_secrets,
    labelled,
    may_have_credentials_in_urls,
    without_credentials,
)
from .shapes import around_long_words, shaped
from .values import MARK, PLACEHOLDER, Secrets, occurs, secrets_among, spellings

# A parameter or JSON member with a suggestive name, and its value.
_SLOT_NAME = rf'\?{SUGGESTIVE}=|&{SUGGESTIVE}=|"{SUGGESTIVE}"\s*:\s*"'
_SLOT_VALUE = r'(?P<value>[^&"\s]+)'
_SLOT = re.compile(f"(?P<start>^{SUGGESTIVE}=|{_SLOT_NAME}){_SLOT_VALUE}".encode())
# The same, but not at the very start. With these few first characters, it is found much faster.
_LATER_SLOT = re.compile(f"(?:{_SLOT_NAME}){_SLOT_VALUE}".encode())
_PATH_SEGMENT = re.compile(rb"(?P<start>/)(?P<value>[\w-]+)(?=[/?]|$)")
_MOST_SLOTS = 8


class Redacted(NamedTuple):
    request: Request
    body: Body  # parsed as a reader of the stored request will parse it
    secrets: Secrets
    is_as_in_format_1: bool  # whether `Redactor.as_in_format_1` would give the same request


class Redactor:
    """Its methods take a request with only the headers that are stored, and the secret ones."""

    def __init__(self, fields: Fields) -> None:
        self._fields = fields
        self._names = Names(fields)

    def redact(self, request: Request, secret_headers: Headers) -> Redacted:
        declared, body, keys = self._without_declared(request, secret_headers)
        redacted = declared
        if respelt := body.remove_respelt(self._names):
            redacted = replace(redacted, body=bytes(body))
            keys += _strings(respelt)
        if "?" in redacted.target:
            target = self._without_respelt_parameters(redacted.target, keys)
            redacted = replace(redacted, target=target)
        text = _text_of(redacted)
        if may_have_credentials_in_urls(text):
            redacted = _changed(redacted, lambda part: self._names.hide_in_urls(part, keys))
            text = _text_of(redacted)

        suspect = around_long_words(text)
        tokens = shaped(suspect)
        all_cookies = _cookies(secret_headers)
        cookies = [value for value, certain in all_cookies if certain or not occurs(value, text)]
        secrets = secrets_among(*keys, *cookies, *tokens, *labelled(suspect))
        if any(occurs(value, text) for value in secrets.values):
            api_keys = [token for token, shape in tokens.items() if shape.is_api_key]
            redacted = _without_own_places(redacted, keys, api_keys)
            text = _text_of(redacted)
            long_keys = {key for key in keys if len(key) >= RANDOM_LENGTH}
            marked = {value for value in secrets.values if occurs(value, text)} - long_keys
            secrets = Secrets(secrets.values, marked)
            redacted = _changed(redacted, secrets.scrub)
        unchanged = redacted is declared or redacted == declared
        if not unchanged:
            body = parse_body(redacted.headers, redacted.body)
        return Redacted(redacted, body, secrets, unchanged and len(cookies) == len(all_cookies))

    def as_in_format_1(self, request: Request, secret_headers: Headers) -> Request:
        """Redact as snapshots of format 1 were: by exact names, and with no marks."""
        declared, _, keys = self._without_declared(request, secret_headers)
        cookies = [value for value, _ in _cookies(secret_headers)]
        return _changed(declared, secrets_among(*keys, *cookies).scrub)

    def _without_declared(
        self, request: Request, secret_headers: Headers
    ) -> tuple[Request, Body, list[str]]:
        """Remove the credentials that the rules name, and return their values too."""
        keys = [
            secret
            for name, value in secret_headers
            if name != "cookie"
            for secret in header_secrets(name, value)
        ]
        target, in_query = without_credentials(request.target, self._fields.query)
        body = parse_body(request.headers, request.body)
        in_body = body.remove(self._fields, secret=True)
        if in_query or in_body:
            data = bytes(body) if in_body else request.body
            request = Request(request.upstream, request.method, target, request.headers, data)
            body = parse_body(request.headers, data)
        return request, body, keys + in_query + _strings(in_body)

    def _without_respelt_parameters(self, target: str, found: list[str]) -> str:
        query = Pairs(target.partition("?")[2])
        if names := list(filter(self._names.in_query, query.view())):
            target, values = without_credentials(target, names)
            found += values
        return target


def with_other_keys(redacted: Request) -> Iterator[Request]:
    """Yield the request as it would be stored had its dummy credential been a real one.

    Each has the placeholder in place of a value, so it equals only a stored request that had a
    recognised credential in that very place.
    """
    unmarked = _changed(redacted, lambda part: MARK.sub(PLACEHOLDER.encode(), part))
    if unmarked != redacted:
        yield unmarked
    values = list(dict.fromkeys(_LATER_SLOT.findall(_text_of(redacted))))[:_MOST_SLOTS]
    choices = [[value] for value in values]
    if len(values) > 1:
        choices.append(values)
    for chosen in choices:
        yield _hidden_where(redacted, _SLOT, chosen.__contains__)


def _without_own_places(request: Request, keys: list[str], api_keys: list[str]) -> Request:
    """Hide a credential under a suggestive name, and an API key that is a segment of the path."""

    def is_among(values: Collection[str]) -> Callable[[bytes], bool]:
        return lambda text: any(spellings(value).fullmatch(text) for value in values)

    request = _hidden_where(request, _SLOT, is_among(Secrets([*keys, *api_keys]).values))
    target = _hide(_PATH_SEGMENT, is_among(api_keys), as_bytes(request.target))
    return replace(request, target=as_text(target))


def _hidden_where(
    request: Request, places: re.Pattern[bytes], wanted: Callable[[bytes], bool]
) -> Request:
    return _changed(request, lambda part: _hide(places, wanted, part))


def _hide(places: re.Pattern[bytes], wanted: Callable[[bytes], bool], data: bytes) -> bytes:
    def hidden(place: re.Match[bytes]) -> bytes:
        return place["start"] + PLACEHOLDER.encode() if wanted(place["value"]) else place[0]

    return places.sub(hidden, data)


def _changed(request: Request, change: Callable[[bytes], bytes]) -> Request:
    """Apply a change to the target, to each header's value and to the body."""
    target = as_text(change(as_bytes(request.target)))
    headers = tuple([(name, as_text(change(as_bytes(value)))) for name, value in request.headers])
    return Request(request.upstream, request.method, target, headers, change(request.body))


def _text_of(request: Request) -> bytes:
    head = "\n".join([request.target, *[value for _, value in request.headers]])
    return b"%s\n&%s" % (as_bytes(head), request.body)  # The `&` starts a form's first parameter.


def _cookies(headers: Headers) -> list[tuple[str, bool]]:
    return [each for name, value in headers if name == "cookie" for each in cookie_secrets(value)]


def _strings(values: list[Any]) -> list[str]:
    """Flatten the values of removed fields. One like `Bearer x` also gives its token."""
    found = []
    for value in values:
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, str):
                found.append(item)
                if item.lower().startswith(("bearer ", "basic ")):
                    found += header_secrets("authorization", item)
    return found
