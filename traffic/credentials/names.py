"""The places in which a value is a credential: a header, cookie, parameter or member, by name."""

import base64
import json
import re
from collections.abc import Collection, Iterator
from functools import lru_cache

from .. import jsonpath
from ..bodies import Pairs, as_text
from ..rules import Credentials, globs
from .suspects import is_api_key
from .values import PLACEHOLDER

# These hold for every upstream. They are not in its rules, where they would change every id.
_EVERYWHERE = {
    "headers": ["ocp-apim-subscription-key", "x-amz-security-token"],
    "query": ["refresh_token", "subscription-key"],
    "form": ["refresh_token"],
    "json": ["$..refresh_token", "$.tools[*].authorization"],
}
# For each kind of signed URL: the parameters that show it to be one, the secret ones, and those
# that only change at each signing.
_SIGNED = (
    ("xamzsignature", "xamzsignature xamzsecuritytoken xamzcredential", "xamzdate xamzexpires"),
    ("xamzsecuritytoken", "xamzsecuritytoken", ""),
    ("xgoogsignature", "xgoogsignature xgoogcredential", "xgoogdate xgoogexpires"),
    ("sig sv", "sig", "se st ske skt skoid sktid"),
    ("sig se", "sig", "se st"),
    ("signature expires", "signature awsaccesskeyid googleaccessid keypairid", "expires"),
)
_SESSION_COOKIE = re.compile(r"(?i)sess|sid\b|token|auth(?!or\b)|[cx]srf|jwt|secret|login|key\b")
_RANDOM = re.compile(r"(?=[A-Za-z]{0,7}\d)[A-Za-z0-9]{8}")


def header_secrets(name: str, value: str) -> list[str]:
    """Return the parts of a credential header that could recur elsewhere."""
    if name == "cookie":
        return list(session_cookies(value))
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


def session_cookies(header: str) -> Iterator[str]:
    """Yield the values of session cookies. Others hold settings, or the names of pages."""
    for pair in header.split(";"):
        name, _, value = (part.strip(' "') for part in pair.partition("="))
        if _SESSION_COOKIE.search(name) and _RANDOM.search(value):
            yield value


@lru_cache(maxsize=4096)
def folded(name: str) -> str:
    """Give `API_KEY`, `api-key` and `apiKey` one spelling."""
    return name.lower().replace("_", "").replace("-", "")


class Names:
    """An upstream's credential names, in whichever way a client spells them."""

    def __init__(self, fields: Credentials) -> None:
        fields |= Credentials.model_validate(_EVERYWHERE)
        self.is_header = globs(fields.headers).match
        self._in_query = set(map(folded, fields.query))
        self._in_form = set(map(folded, fields.form))
        self._in_path = [pattern.removesuffix("*") for pattern in fields.path]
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
        headers = None
        for member in members:
            plain = folded(member)
            for parent in self._parents.get(plain, ()):
                yield f"{parent}[{json.dumps(member)}]"
            # A tool that the service calls for its client gets its headers inside the body.
            if plain.endswith("headers") and member.isascii():
                if headers is None:
                    headers = [name for name in members if self.is_header(name.lower())]
                yield from (f"$..[{json.dumps(member)}][{json.dumps(name)}]" for name in headers)

    def without_credentials(self, target: str) -> tuple[str, list[str]]:
        """Return a target or URL without those in its own path and query, and their values."""
        path, mark, query = target.partition("?")
        found = []
        for start in self._in_path:
            value = path.removeprefix(start).partition("/")[0]
            if value and path.startswith(start):
                found.append(value)
                path = start + PLACEHOLDER + path[len(start) + len(value) :]
        if query:
            pairs = Pairs(query)
            if (in_query := self._take_from(pairs)) is not None:
                found += in_query
                query = str(pairs)
                mark = "?" if query else ""
        return path + mark + query, found

    def _take_from(self, query: Pairs) -> list[str] | None:
        """Return None if the query stays as it is."""
        given = query.view()
        present = set(map(folded, given))
        secret, changing = present & self._in_query, set()
        for signs, secrets, others in _SIGNED:
            if present.issuperset(signs.split()):
                secret.update(secrets.split())
                changing.update(others.split())
        # `key` is also what a store looks up, so only a key of a known shape is one.
        keys = [value for value in given.get("key", ()) if value and is_api_key(value)]
        if not secret and not keys:
            return None
        query.replace("key", keys, PLACEHOLDER)
        query.remove({name for name in given if folded(name) in changing}, any_case=False)
        return keys + query.remove(
            {name for name in given if folded(name) in secret}, any_case=False
        )
