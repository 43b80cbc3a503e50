"""Recognises credentials by the name of the header, cookie, parameter or member that holds them."""

import base64
import json
import re
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from urllib.parse import unquote

from .. import jsonpath
from ..bodies import Pairs, as_text
from ..rules import Fields, globs
from .shapes import shaped
from .values import PLACEHOLDER

# These hold for every upstream. They are not in its rules, where they would change every id.
_EVERYWHERE = {
    "query": ["refresh_token"],
    "form": ["refresh_token"],
    "json": ["$..refresh_token", "$.tools[*].authorization"],
}

# A name that may hold a credential, and may as well not: `key` is also what a store looks up.
SUGGESTIVE = (
    r"(?i:key|token|secret|auth|authorization|credentials?|password"
    r"|[\w-]{0,40}(?:api|access|auth|secret|bearer|subscription)[-_]?(?:key|token|secret))"
)
_SESSION_COOKIE = re.compile(r"(?i)sess|sid|token|auth|[cx]srf|jwt|key|secret|login|passw")
RANDOM_LENGTH = 20  # of a value that nobody would choose for a name or a number

_URL = re.compile(rb"""(?::(?://|\\/\\/)|%3[Aa]%2[Ff]%2[Ff])[^\s"'<>]+""")
# A pattern with one first character is found much faster.
_UNCODED_URL = re.compile(rb""":(?://|\\/\\/)[^\s"'<>]+""")
_CODED_START = re.compile(rb"%3[Aa]%2[Ff]%2[Ff]")
_LOGIN = re.compile(
    rb"^(?P<start>://|:\\/\\/)(?P<user>[^/?#@:\\]*):(?P<password>[^/?#\\]+)(?=@)"
    rb"|^(?P<coded_start>%3A%2F%2F)(?P<coded>(?:(?!%2F|%3F)[^/?#&])*%3A(?:(?!%2F|%3F)[^/?#&])+)"
    rb"(?=%40|@)",
    re.IGNORECASE,
)
_PARAMETER = re.compile(
    rb"(?P<start>(?:[?&;]|\\u0026)(?P<name>[\w-]+)(?:=|\\u003d))"
    rb"(?P<value>(?:[\w.~+/=%:-]|\\/|\\u002b)+)"
    rb"|(?P<coded_start>(?:%3F|%26)(?P<coded_name>[\w-]+)%3D)"
    rb"(?P<coded>(?:(?!%26|%23|%20)[\w.~%-])+)",
    re.IGNORECASE,
)
# In any text, such as JSON inside a string: a label, some punctuation, and a random-looking value.
_LABEL_ENDS = (b"key", b"_token", b"_secret", b"bearer")
_LABELLED = re.compile(
    rb"(?:api[-_]?key|access_token|refresh_token|client_secret|bearer)"
    rb"(?:[\\\"':={\] +]|%(?:25)?(?:22|3a|3d|5d|20|5c)|value){1,16}+"
    rb"(?P<value>(?=[\w-]{0,64}[0-9])[\w-]{16,})"
)


def labelled(data: bytes) -> list[str]:
    """Return the values that follow a credential's name, in a place that no rule describes."""
    lower = data.lower()
    if not any(map(lower.__contains__, _LABEL_ENDS)):
        return []
    spans = [found.span("value") for found in _LABELLED.finditer(lower)]
    return [data[start:end].decode() for start, end in spans]


def header_secrets(name: str, value: str) -> list[str]:
    """Return the parts of a credential header that could recur elsewhere."""
    if name == "cookie":
        return [cookie for cookie, _ in cookie_secrets(value)]
    scheme, _, token = value.partition(" ")
    if not token or not name.endswith("authorization"):
        return [value]
    token = token.strip()
    if scheme.lower() == "basic":
        try:
            user, _, password = as_text(base64.b64decode(token)).partition(":")
        except ValueError:
            return [token]
        return [token, password or user]
    return [token]


def cookie_secrets(header: str) -> Iterator[tuple[str, bool]]:
    """Yield each cookie's value that may be a secret, and whether its name or shape says so.

    Cookies also hold settings and the ids of pages, such as Europe/Berlin or product-10001.
    """
    for pair in header.split(";"):
        name, _, value = (part.strip() for part in pair.partition("="))
        if not (any(map(str.isdigit, value)) and any(map(str.isalpha, value))):
            continue
        certain = bool(_SESSION_COOKIE.search(name) or shaped(value.encode("ascii", "replace")))
        if certain or len(value) >= RANDOM_LENGTH:
            yield value, certain


def without_credentials(target: str, names: Iterable[str]) -> tuple[str, list[str]]:
    """Return a URL or target without these query parameters, and their values."""
    path, _, query = target.partition("?")
    if not query:
        return target, []
    pairs = Pairs(query)
    found = pairs.remove(tuple(names), any_case=True)
    if not found:
        return target, []
    kept = str(pairs)
    return (f"{path}?{kept}" if kept else path), found


@lru_cache(maxsize=4096)
def folded(name: str) -> str:
    """Give `API_KEY`, `api-key` and `apiKey` one spelling."""
    return name.lower().replace("_", "").replace("-", "")


class Names:
    """An upstream's credential names, in whichever way a client spells them."""

    def __init__(self, fields: Fields) -> None:
        fields |= Fields.model_validate(_EVERYWHERE)
        self._in_query = set(map(folded, fields.query))
        self._in_form = set(map(folded, fields.form))
        self._is_header = globs(fields.headers).match
        self._parents: dict[str, set[str]] = {}  # for each member, the paths that lead up to it
        for path in fields.paths:
            if name := jsonpath.last_name(path):
                parent = path.removesuffix(name)
                parent = parent if parent.endswith("..") else parent.removesuffix(".")
                self._parents.setdefault(folded(name), set()).add(parent)

    def in_query(self, name: str) -> bool:
        return folded(name) in self._in_query

    def in_form(self, name: str) -> bool:
        return folded(name) in self._in_form

    def in_json(self, name: str) -> bool:
        return folded(name) in self._parents

    def paths(self, members: Collection[str]) -> Iterator[str]:
        """Yield the JSONPaths of the credentials in a document that has these member names."""
        for member in members:
            plain = folded(member)
            for parent in self._parents.get(plain, ()):
                yield f"{parent}[{json.dumps(member)}]"
            # A tool that the service calls for its client gets its headers inside the body.
            if plain.endswith("headers") and member.isascii():
                for name in members:
                    if self._is_header(name.lower()):
                        yield f"$..[{json.dumps(member)}][{json.dumps(name)}]"

    def hide_in_urls(self, data: bytes, found: list[str]) -> bytes:
        """Put the placeholder for each login and credential in a URL, and add them to `found`."""

        def hidden(start: bytes, value: bytes) -> bytes:
            found.append(_unescaped(value))
            return start + PLACEHOLDER.encode()

        def login(match: re.Match[bytes]) -> bytes:
            if match["start"]:
                return hidden(match["start"], match["password"])
            password = unquote(as_text(match["coded"])).partition(":")[2]
            return hidden(match["coded_start"], password.encode("utf-8", "replace"))

        def parameter(match: re.Match[bytes]) -> bytes:
            if not self.in_query(as_text(match["name"] or match["coded_name"])):
                return match[0]
            if match["start"]:
                return hidden(match["start"], match["value"])
            return hidden(match["coded_start"], unquote(as_text(match["coded"])).encode())

        urls = _URL if _CODED_START.search(data) else _UNCODED_URL
        return urls.sub(lambda url: _PARAMETER.sub(parameter, _LOGIN.sub(login, url[0])), data)


def may_have_credentials_in_urls(data: bytes) -> bool:
    """Most requests have no URL with a login or a parameter, and this tells quickly."""
    if b"%" in data and (b"%2F%2F" in data or b"%2f%2f" in data):
        return True
    has_marker = b"=" in data or b"@" in data or b"%" in data or b"\\u003" in data
    return has_marker and (b"://" in data or b":\\/" in data)


def _unescaped(value: bytes) -> str:
    text = re.sub(r"(?i)\\u002b", "+", as_text(value).replace("\\/", "/"))
    return unquote(text)
