"""Takes the credentials out of an answer. Retrieved text is never altered on a guess."""

import re
from dataclasses import replace
from functools import lru_cache
from urllib.parse import unquote_plus

from .. import exact_json, jsonpath
from ..bodies import FORM, as_bytes, as_text
from ..coding import without_checksums
from ..errors import LimitExceeded
from ..messages import Headers, Response, header, media_type
from ..protocols import eventstream
from ..quality import is_event_stream
from ..rules import Credentials, Rules, globs
from .fragments import without_split_secrets
from .names import Names, session_cookies
from .values import DIGEST_START, PLACEHOLDER, Known, Secrets, occurrences, replaced

# These count only at the top level. Deeper in an answer, they are part of a retrieved page.
_OAUTH_TOKENS = ("$.access_token", "$.id_token", "$.refresh_token")
_FORM_PAIR = re.compile(rb"(?<![^&])(?P<name>[^&=]++)=(?P<value>[^&\s]+)")


def redact_answer(
    answer: Response, rules: Rules, secrets: Secrets, known: Known | None = None
) -> Response:
    """Return the answer to store: no credentials, and no headers that change on every call.

    What it issues is added to `known`, since later requests may quote it.
    """
    declared, known = rules.reply_credentials, known or Known()
    body, found = _without_tokens(answer, rules)
    found += [value for name, value in answer.headers if _among(name, declared.headers)]
    issued = [
        value
        for name, cookie in answer.headers
        if name == "set-cookie"
        for value in session_cookies(cookie.partition(";")[0])
    ]
    # The client does not send a cookie in replay, so only one that the answer repeats matters.
    repeated = b"%s %s" % (as_bytes(header(answer.headers, "location")), body) if issued else b""
    issued = [value for value in issued if any(occurrences(value, repeated))]
    if found or issued or not {*known.values} <= {*secrets.known, *secrets.values}:
        secrets = secrets.extended(found, [*issued, *known.values])
        known.learn([*issued, *found])
    lasting = tuple(
        [pair for pair in answer.headers if not _among(pair[0], rules.volatile.headers)]
    )
    if secrets:
        body = _scrubbed(body, answer.headers, secrets)
    if body != answer.body:
        lasting = without_checksums(lasting)
    headers = _stored_headers(lasting, declared.headers, rules.credentials, secrets)
    return Response(answer.status, headers, body, answer.chunks)


def _scrubbed(body: bytes, headers: Headers, secrets: Secrets) -> bytes:
    def scrub(texts: list[bytes]) -> list[bytes]:
        return without_split_secrets([secrets.scrub(text) for text in texts], secrets)

    if media_type(headers) == eventstream.MEDIA_TYPE:
        return eventstream.rewritten(body, scrub)
    return scrub([body])[0] if is_event_stream(headers) else secrets.scrub(body)


def hands_out_token(stored: Response, rules: Rules) -> bool:
    """Say whether a stored answer is a login's, whose client needs the real one."""
    return PLACEHOLDER.encode() in stored.body and PLACEHOLDER in _without_tokens(stored, rules)[1]


def restore_answer(stored: Response, secrets: Secrets) -> Response:
    """Put back each suspected value that the request, or our environment, holds."""
    if not secrets:
        return stored
    if media_type(stored.headers) == eventstream.MEDIA_TYPE:
        body = eventstream.rewritten(stored.body, lambda texts: [*map(secrets.restore, texts)])
    elif DIGEST_START in stored.body or _has_digest(stored.headers):
        body = secrets.restore(stored.body)
    else:
        return stored
    headers = [(name, as_text(secrets.restore(as_bytes(value)))) for name, value in stored.headers]
    return replace(stored, headers=tuple(headers), body=body)


def _has_digest(headers: Headers) -> bool:
    return any(PLACEHOLDER in value for _, value in headers)


def _without_tokens(answer: Response, rules: Rules) -> tuple[bytes, list[str]]:
    paths = rules.reply_credentials.paths
    if b"_token" in answer.body:
        paths += _OAUTH_TOKENS
    if b'"exp"' in answer.body:  # Without an expiry, GigaChat's `tok` may be any token of a text.
        paths += ("$.tok",)
    hide = _hide_pairs if media_type(answer.headers) == FORM else _hide_members
    return hide(answer.body, paths)


@lru_cache(maxsize=1024)
def _among(name: str, patterns: tuple[str, ...]) -> bool:
    return bool(globs(patterns).match(name))


@lru_cache(maxsize=256)
def _stored_headers(
    headers: Headers, hidden: tuple[str, ...], credentials: Credentials, secrets: Secrets
) -> Headers:
    def stored(name: str, value: str) -> str:
        if name == "location":
            value, _ = Names(credentials).without_credentials(value)
        return PLACEHOLDER if _among(name, hidden) else secrets.scrub_text(value)

    # Sorted by name alone, because the order of one header's values has meaning.
    return tuple(
        (name, stored(name, value)) for name, value in sorted(headers, key=lambda pair: pair[0])
    )


def _hide_members(body: bytes, paths: tuple[str, ...]) -> tuple[bytes, list[str]]:
    """Put the placeholder at these paths, and leave every other byte alone."""
    paths = tuple(path for path in paths if (jsonpath.last_name(path) or "").encode() in body)
    try:
        document = exact_json.loads(body) if paths else None
    except (ValueError, LimitExceeded):
        return body, []
    found = [v for path in paths for v in jsonpath.find(path, document) if isinstance(v, str) and v]
    for value in set(found):
        if not _quoted(value, body):  # Its letters are escaped too, so the JSON is written anew.
            body = exact_json.dumps(exact_json.loads(body), canonical=False).encode()
        body = replaced(body, _quoted(value, body), lambda _: PLACEHOLDER.encode())
    return body, found


def _quoted(value: str, body: bytes) -> list[tuple[int, int]]:
    spans = occurrences(value, body)
    return [(at, end) for at, end in spans if body[at - 1 : at] == body[end : end + 1] == b'"']


def _hide_pairs(body: bytes, paths: tuple[str, ...]) -> tuple[bytes, list[str]]:
    """Some OAuth servers answer with a form, whose names stand for top-level members."""
    found = []

    def hidden(pair: re.Match[bytes]) -> bytes:
        if f"$.{as_text(pair['name'])}" not in paths:
            return pair[0]
        found.append(unquote_plus(as_text(pair["value"])))
        return b"%s=%s" % (pair["name"], PLACEHOLDER.encode())

    return _FORM_PAIR.sub(hidden, body), found
