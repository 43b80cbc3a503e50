"""The requests that snapshots of formats 1 and 2 stored, where those differ from today's.

They put one placeholder for many guesses, so such a stored request stands for more than the one
that was recorded. Replay tries these only once it has found nothing else, and says so.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from urllib.parse import unquote

import regex

from .bodies import Pairs, as_bytes, as_text, parse_body
from .credentials.names import Names, folded, header_secrets
from .credentials.requests import changed, strings_in, text_of
from .credentials.values import DIGEST, PLACEHOLDER, digest, occurrences, replaced
from .messages import Headers, Request
from .rules import Credentials

_HIDDEN = PLACEHOLDER.encode()
_MOST_WORK = 1 << 30  # values times bytes
_MOST_SLOTS = 8

_NAME = (
    r"(?i:key|token|secret|auth|authorization|credentials?|password"
    r"|[\w-]{0,40}(?:api|access|auth|secret|bearer|subscription)[-_]?(?:key|token|secret))"
)
# Every miss is searched for this, and `regex` lets other threads run meanwhile.
_SLOT = regex.compile(
    rf'(?P<start>(?:^|[?&]){_NAME}=|"{_NAME}"\s*+:\s*+")(?P<value>[^&"\s]+)'.encode()
)
_SEGMENT = regex.compile(rb"(?P<start>/)(?P<value>[\w-]++)(?=[/?]|$)")
_SESSION_COOKIE = re.compile(r"(?i)sess|sid|token|auth|[cx]srf|jwt|key|secret|login|passw")
_URL = re.compile(rb"""(?::(?://|\\/\\/)|%3[Aa]%2[Ff]%2[Ff])[^\s"'<>]+""")
_LOGIN = re.compile(
    rb"^(?P<start>://|:\\/\\/)[^/?#@:\\]*+:(?P<value>[^/?#\\]+)(?=@)"
    rb"|^(?P<coded_start>%3A%2F%2F)(?:(?!%2F|%3F|%3A)[^/?#&])*+%3A"
    rb"(?P<coded>(?:(?!%2F|%3F)[^/?#&])+)(?=%40|@)",
    re.IGNORECASE,
)
_PARAMETER = re.compile(
    rb"(?P<start>(?:[?&;]|\\u0026)(?P<name>[\w-]++)(?:=|\\u003d))"
    rb"(?P<value>(?:[\w.~+/=%:-]|\\/|\\u002b)+)"
    rb"|(?P<coded_start>(?:%3F|%26)(?P<coded_name>[\w-]++)%3D)"
    rb"(?P<coded>(?:(?!%26|%23|%20)[\w.~%-])+)",
    re.IGNORECASE,
)
_LABELLED = re.compile(
    rb"(?:api[-_]?key|access_token|refresh_token|client_secret|bearer)"
    rb"(?:[\\\"':={\] +]|%(?:25)?(?:22|3a|3d|5d|20|5c)|value){1,16}+"
    rb"((?=[\w-]{0,64}[0-9])[\w-]{16,})",
    re.IGNORECASE,
)
_SHAPED = re.compile(
    rb"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-Fa-f]{2})|(?<=\\u[0-9A-Fa-f]{4}))"
    rb"(?:(?P<key>sk-(?=[\w-]{0,200}\d)[\w-]{20,}|srz_live_\w{8,}|tvly-[\w-]{16,}|fc-[0-9a-f]{32}"
    rb"|jina_(?=[\w-]{0,200}\d)[\w-]{28,}|AKIA[0-9A-Z]{16}\b|AIza[\w-]{35}|github_pat_\w{22,}"
    rb"|gh[pousr]_[A-Za-z0-9]{36}|hf_[A-Za-z0-9]{30,}|xox[abprs]-[\w-]{10,})"
    rb"|eyJ[\w-]{8,2000}+\.eyJ[\w-]{8,}+\.[\w-]{8,}|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----"
    rb"(?:[A-Za-z0-9+/=\r\n]|\\{1,2}[nr/]|\\u002[Bb]){0,13000})"
)
_SLUG = re.compile(rb"(?:[a-z]{1,15}|\d{1,4})(?:-(?:[a-z]{1,15}\d?|\d{1,4}))*")


def as_once_stored(request: Request, secret: Headers, fields: Credentials) -> Iterator[Request]:
    """Take a request with only the headers that are stored, and the secret ones."""
    keys = [
        key for name, value in secret if name != "cookie" for key in header_secrets(name, value)
    ]
    cookies = dict(
        cookie for name, value in secret if name == "cookie" for cookie in _cookies(value)
    )
    request = _without_parameters(request, {name.lower() for name in fields.query}, str.lower, keys)
    body = parse_body(request.headers, request.body)
    if removed := body.remove(fields, secret=True):
        request = replace(request, body=bytes(body))
        keys += strings_in(removed)
    format_2 = _in_format_2(request, list(keys), cookies, fields)
    yield format_2
    yield _scrubbed(request, [*keys, *cookies], marked=set())  # format 1
    yield from with_other_keys(format_2)


def _in_format_2(
    request: Request, keys: list[str], cookies: dict[str, bool], fields: Credentials
) -> Request:
    body = parse_body(request.headers, request.body)
    if respelt := body.remove_respelt(Names(fields)):
        request = replace(request, body=bytes(body))
        keys += strings_in(respelt)
    parameters = {*map(folded, fields.query), "refreshtoken"}
    request = _without_parameters(request, parameters, folded, keys)
    request = changed(request, lambda part: _hidden_in_urls(part, parameters, keys))

    text = text_of(request)
    shaped = [each for each in _SHAPED.finditer(text) if not _SLUG.fullmatch(each[0])]
    api_keys = {as_text(each["key"]) for each in shaped if each["key"]}
    certain = {key for key in (*keys, *api_keys) if len(key) >= 12}
    request = changed(request, lambda part: _hide(_SLOT, lambda v: _plain(v) in certain, part))
    target = _hide(_SEGMENT, lambda value: as_text(value) in api_keys, as_bytes(request.target))
    guesses = map(as_text, [*(each[0] for each in shaped), *_LABELLED.findall(text)])
    values = {*keys, *guesses, *filter(cookies.get, cookies)}
    marked = values - {key for key in keys if len(key) >= 20}
    return _scrubbed(replace(request, target=as_text(target)), values, marked)


def with_other_keys(stored: Request) -> Iterator[Request]:
    """Yield the request as it was stored if a dummy in it stands for a real key."""
    yield changed(stored, lambda part: DIGEST.sub(_HIDDEN, part))
    slots = _SLOT.finditer(b"%s\n&%s" % (as_bytes(stored.target), stored.body))
    values = list(dict.fromkeys(slot["value"] for slot in slots))[:_MOST_SLOTS]
    for chosen in filter(None, (*([value] for value in values), values)):
        yield changed(stored, lambda part: _hide(_SLOT, chosen.__contains__, part))  # noqa: B023


def _cookies(header: str) -> Iterator[tuple[str, bool]]:
    for pair in header.split(";"):
        name, _, value = (part.strip() for part in pair.partition("="))
        certain = bool(_SESSION_COOKIE.search(name) or _SHAPED.search(as_bytes(value)))
        is_mixed = any(map(str.isdigit, value)) and any(map(str.isalpha, value))
        if is_mixed and (certain or len(value) >= 20):
            yield value, certain


def _without_parameters(
    request: Request, names: set[str], spelling: Callable[[str], str], found: list[str]
) -> Request:
    path, _, text = request.target.partition("?")
    query = Pairs(text)
    values = query.remove(
        {name for name in query.view() if spelling(name) in names}, any_case=False
    )
    found += values
    return replace(request, target=f"{path}?{query}".removesuffix("?")) if values else request


def _hidden_in_urls(data: bytes, parameters: set[str], found: list[str]) -> bytes:
    def hidden(match: re.Match[bytes]) -> bytes:
        found.append(_plain(match["value"] or as_bytes(unquote(as_text(match["coded"])))))
        return (match["start"] or match["coded_start"]) + _HIDDEN

    def parameter(match: re.Match[bytes]) -> bytes:
        name = folded(as_text(match["name"] or match["coded_name"]))
        return hidden(match) if name in parameters else match[0]

    return _URL.sub(lambda url: _PARAMETER.sub(parameter, _LOGIN.sub(hidden, url[0])), data)


def _plain(value: bytes) -> str:
    return unquote(re.sub(r"(?i)\\u002b", "+", as_text(value).replace("\\/", "/")))


def _hide(places: regex.Pattern[bytes], wanted: Callable[[bytes], bool], data: bytes) -> bytes:
    return places.sub(lambda at: at["start"] + _HIDDEN if wanted(at["value"]) else at[0], data)


def _scrubbed(request: Request, values: Iterable[str], marked: set[str]) -> Request:
    sought = {value for value in values if len(value) >= 12 and not value.startswith(PLACEHOLDER)}
    if len(sought) * len(text_of(request)) > _MOST_WORK:
        return request

    def scrub(data: bytes) -> bytes:
        for value in sorted(sought, key=lambda value: (-len(value), value)):
            stand_in = (
                digest(value.encode("utf-8", "surrogatepass")) if value in marked else _HIDDEN
            )
            data = replaced(data, occurrences(value, data), lambda _: stand_in)  # noqa: B023
        return data

    return changed(request, scrub)
