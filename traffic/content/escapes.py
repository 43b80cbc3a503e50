"""Undoes the ways in which text is written for transport."""

import html
import json
import re
from contextlib import suppress
from email.message import Message
from urllib.parse import unquote

from ..messages import Headers, header

_ESCAPES = re.compile(
    r"""
      \\{1,8}u[0-9a-fA-F]{4} (?: \\{1,8}u[0-9a-fA-F]{4} )*
    | %[0-9a-fA-F]{2} (?: %[0-9a-fA-F]{2} )*
    | &(?: \#[0-9]{1,7} | \#[xX][0-9a-fA-F]{1,6} | [A-Za-z][A-Za-z0-9]{1,31} );
    """,
    re.VERBOSE,
)
_LAYERS = 3  # A URL in a URL in a page is escaped three times.
_DECLARED = re.compile(rb"<(?:meta[^<>]*charset|\?xml[^<>]*encoding)\s*=\s*[\"']?([\w-]+)", re.I)
_UTF_16_MARKS = b"\xff\xfe", b"\xfe\xff"


def unescaped(text: str) -> str:
    """Resolve JSON's `\\u00fc`, a URL's `%C3%BC` and HTML's `&uuml;`, wherever they stand."""
    for _ in range(_LAYERS):
        text, found = _ESCAPES.subn(_resolved, text)
        if not found:
            break
    return text


def _resolved(match: re.Match[str]) -> str:
    escape = match[0]
    if escape.startswith("&"):
        return html.unescape(escape)
    if escape.startswith("\\"):
        single = re.sub(r"\\+", r"\\", escape)
        return str(json.loads(f'"{single}"'))
    with suppress(UnicodeError):  # "50%der" is no escape.
        return unquote(escape, errors="strict")
    return escape


def charset_of(headers: Headers) -> str | None:
    message = Message()
    message["content-type"] = header(headers, "content-type")
    return message.get_content_charset()


def decoded(headers: Headers, body: bytes) -> str | None:
    """Return a body as text, or None if it is binary."""
    is_binary = b"\0" in body[:1024] and not _wide_charset(headers, body)
    return None if is_binary else as_unicode(headers, body)


def _wide_charset(headers: Headers, body: bytes) -> str | None:
    """Return the charset of a text whose NUL bytes belong to its letters."""
    charset = "utf-16" if body.startswith(_UTF_16_MARKS) else charset_of(headers) or ""
    is_wide = body.startswith(_UTF_16_MARKS) or b"\0" in body[:1024]
    return charset if is_wide and charset.startswith(("utf-16", "utf-32")) else None


def as_unicode(headers: Headers, body: bytes) -> str:
    """Decode a body. Search, scores, the diff and the viewer all do it here, so that they agree."""
    in_page = _DECLARED.search(body[:4096])
    named = [charset_of(headers), in_page[1].decode() if in_page else None]
    if named[0] == "iso-8859-1":  # Servers say this of any page, and every byte passes for it.
        named.reverse()
    # Servers often name a charset that is not the page's, and other text is hardly ever UTF-8.
    for name in filter(None, [_wide_charset(headers, body), "utf-8", *named]):
        with suppress(LookupError, ValueError):
            return body.decode(name).removeprefix("\ufeff")
    from trafilatura.utils import decode_file  # It is slow to import, and seldom needed.

    return decode_file(body)
