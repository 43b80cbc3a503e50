"""Reads the headers and bodies in a HAR, as browsers, proxies and Polly.js write them."""

import base64
import json
import re
from contextlib import suppress
from typing import Any
from urllib.parse import urlencode

from ...traffic import limits
from ...traffic.coding import BadCoding, decoded, without_stale_checksums
from ...traffic.errors import LimitExceeded
from ...traffic.messages import Headers, header, media_type

_GZIP_START = b"\x1f\x8b"
_UNREADABLE = "with text that cannot be turned back into bytes"


class Skipped(Exception):
    """An entry is left out. The message completes the sentence "Left out 3 requests ..."."""


def charset(headers: Headers, text: str) -> str:
    """Return the charset in which a browser read the body: the header's, or else the page's."""
    page = text[:2048] if media_type(headers) == "text/html" else ""
    found = re.search(
        r"""charset=["']?([\w-]+)""", f"{header(headers, 'content-type')} {page}".lower()
    )
    return found[1] if found else "utf-8"


def _all_headers(message: dict[str, Any]) -> Headers:
    pairs = []
    for item in message.get("headers") or ():
        # Of a repeated header, Polly.js lists the values and Chromium joins them with line feeds.
        values = item["value"] if isinstance(item["value"], list) else [item["value"]]
        for value in values:
            if not isinstance(value, str | int | float):
                raise Skipped("with a header whose value is not text")
            pairs += [(item["name"].lower(), line) for line in str(value).split("\n")]
    return tuple(pairs)


def headers_of(message: dict[str, Any]) -> Headers:
    """Return the headers that hold for the decoded body, without HTTP/2's pseudo-headers."""
    return tuple(
        (name, value)
        for name, value in without_stale_checksums(_all_headers(message))
        if not name.startswith(":") and name != "content-encoding"
    )


def _from_base64(text: str) -> bytes:
    return base64.b64decode("".join(text.split()), validate=True)


def body_of(content: dict[str, Any], headers: Headers) -> bytes:
    """Return the bytes that a `postData` or a `content` describes."""
    text = content.get("text") or ""
    if not text and content.get("params"):
        text = urlencode([(param["name"], param.get("value", "")) for param in content["params"]])
    try:
        if _is_base64(content):
            body = _from_base64(text)
        elif content.get("_isBinary"):  # Polly.js before version 6
            body = bytes.fromhex(text)
        else:
            body = text.encode(charset(headers, text), "surrogateescape")
    except (LookupError, ValueError):
        raise Skipped(_UNREADABLE) from None
    if len(body) > limits.BODY_BYTES:
        raise Skipped(f"larger than {limits.body_limit()}")
    return body


def _is_base64(content: dict[str, Any]) -> bool:
    return "base64" in (content.get("encoding"), content.get("_encoding"))


def _joined_chunks(text: str) -> bytes | None:
    """Join a JSON list of chunks in hex or base64. Return None if the text is anything else."""
    if not text.startswith('["'):
        return None
    for read in (bytes.fromhex, _from_base64):
        with suppress(ValueError, TypeError, AttributeError, RecursionError):
            return b"".join(map(read, json.loads(text)))
    return None


def _inflated(headers: Headers, data: bytes) -> bytes | None:
    """Undo the content coding. Return None if the bytes are not in it."""
    try:
        return decoded(headers, data) or (b"" if data.startswith(_GZIP_START) else None)
    except LimitExceeded:
        raise Skipped(f"larger than {limits.body_limit()}") from None
    except BadCoding:
        if data.startswith(_GZIP_START):
            raise Skipped("whose answer's compressed body is damaged") from None
        return None


def answer_body(response: dict[str, Any], *, by_polly: bool) -> bytes:
    """Return an answer's decoded body.

    HAR asks for it decoded, but Polly.js keeps the compressed chunks and some proxies keep the
    compressed whole. A body may also just look like those, so it counts only if it inflates.
    """
    content, headers = response.get("content") or {}, _all_headers(response)
    if header(headers, "content-encoding").lower() in ("", "identity"):
        return body_of(content, headers)
    if response["status"] == 206:
        raise Skipped("whose answer is a part of a compressed body")
    if (chunks := _joined_chunks(content.get("text") or "")) is not None:
        if (inflated := _inflated(headers, chunks)) is not None:
            return inflated
        if by_polly:
            raise Skipped("whose answer's compressed body is damaged")
    body = body_of(content, headers)
    as_sent = header(headers, "content-length") in ("", str(len(body)))
    if _is_base64(content) and as_sent and (inflated := _inflated(headers, body)) is not None:
        return inflated
    return body
