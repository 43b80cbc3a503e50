"""Takes the credentials out of an answer. Retrieved text is never altered on a guess."""

import re
from functools import lru_cache
from urllib.parse import unquote_plus

from .. import exact_json, jsonpath
from ..bodies import FORM, as_text
from ..coding import without_checksums
from ..errors import LimitExceeded
from ..messages import Answer, Headers, media_type
from ..quality import is_event_stream
from ..rules import Rules, globs
from .fragments import without_split_secrets
from .names import without_credentials
from .values import PLACEHOLDER, Secrets, spellings

# These count only at the top level. Deeper in an answer, they are part of a retrieved page.
_OAUTH_TOKENS = ("$.access_token", "$.id_token", "$.refresh_token")
_FORM_PAIR = re.compile(rb"(?P<name>[^&=]+)=(?P<value>[^&\s]+)")


def redact_answer(answer: Answer, rules: Rules, secrets: Secrets) -> Answer:
    """Return the answer to store: no credentials, and no headers that change on every call."""
    declared = rules.reply_credentials
    hide = _hide_pairs if media_type(answer.headers) == FORM else _hide_members
    body, found = hide(answer.body, (*declared.paths, *_OAUTH_TOKENS))
    found += [value for name, value in answer.headers if _among(name, declared.headers)]
    if found:
        secrets = Secrets([*secrets.values, *found], secrets.marked)
    lasting = tuple(
        [pair for pair in answer.headers if not _among(pair[0], rules.volatile.headers)]
    )
    body = secrets.scrub(body)
    if secrets.values and is_event_stream(answer.headers):
        body = without_split_secrets(body, secrets)
    if body != answer.body:
        lasting = without_checksums(lasting)
    headers = _stored_headers(lasting, declared.headers, rules.credentials.query, secrets)
    return Answer(answer.status, headers, body, answer.chunks)


def hands_out_token(stored: Answer, rules: Rules) -> bool:
    """Say whether a stored answer is a login's, whose client needs the real one."""
    if PLACEHOLDER.encode() not in stored.body:
        return False
    hide = _hide_pairs if media_type(stored.headers) == FORM else _hide_members
    return PLACEHOLDER in hide(stored.body, (*rules.reply_credentials.paths, *_OAUTH_TOKENS))[1]


@lru_cache(maxsize=1024)
def _among(name: str, patterns: tuple[str, ...]) -> bool:
    return bool(globs(patterns).match(name))


@lru_cache(maxsize=256)
def _stored_headers(
    headers: Headers, hidden: tuple[str, ...], in_query: tuple[str, ...], secrets: Secrets
) -> Headers:
    def stored(name: str, value: str) -> str:
        if name == "location":
            value, _ = without_credentials(value, in_query)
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
        quoted = re.compile(b'"%s"' % spellings(value).pattern)
        if not quoted.search(body):  # Its letters are escaped too, so the JSON is written anew.
            body = exact_json.dumps(exact_json.loads(body), canonical=False).encode()
        body = quoted.sub(b'"%s"' % PLACEHOLDER.encode(), body)
    return body, found


def _hide_pairs(body: bytes, paths: tuple[str, ...]) -> tuple[bytes, list[str]]:
    """Some OAuth servers answer with a form, whose names stand for top-level members."""
    found = []

    def hidden(pair: re.Match[bytes]) -> bytes:
        if f"$.{as_text(pair['name'])}" not in paths:
            return pair[0]
        found.append(unquote_plus(as_text(pair["value"])))
        return b"%s=%s" % (pair["name"], PLACEHOLDER.encode())

    return _FORM_PAIR.sub(hidden, body), found
