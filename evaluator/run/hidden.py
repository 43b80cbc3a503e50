"""Hides keys in what a target said, before a report or the judge gets it."""

import re

from ...traffic.credentials.names import Names
from ...traffic.credentials.suspects import disguised
from ...traffic.credentials.values import Secrets
from ...traffic.rules import Credentials

_QUERY = re.compile(r"""\?[^\s"'<>]+""")
_NAMES = Names(Credentials())


class Hidden(Secrets):
    """Also puts a digest in the place of a URL's signature. The URL still names the same page."""

    def scrub_text(self, text: str) -> str:
        def query(found: re.Match[str]) -> str:
            return disguised(found[0]) if _NAMES.without_credentials(found[0])[1] else found[0]

        return _QUERY.sub(query, super().scrub_text(text))
