"""Content codings (gzip, deflate, br, zstd), decoded piece by piece so that a bomb stays small."""

import re
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Protocol

import brotli

from . import limits
from .errors import LimitExceeded
from .messages import Headers, header, media_type

if sys.version_info >= (3, 14):
    from compression import zstd as zstd
else:
    from backports import zstd as zstd

_PIECE = 256 * 1024

# Any other word in `Content-Encoding`, such as UTF-8 or none, is a mistake that clients overlook.
_CODINGS = frozenset({
    "br", "deflate", "gzip", "x-gzip", "zstd",
    "aes128gcm", "compress", "dcb", "dcz", "exi", "pack200-gzip", "x-compress",
})  # fmt: skip
_CHECKSUMS = ("content-digest", "content-md5", "digest", "repr-digest", "x-goog-hash")
_RANGE = re.compile(r"bytes (\d{1,18})-(\d{1,18})/(\d{1,18}|\*)", re.IGNORECASE)


class BadCoding(ValueError):
    """The bytes are not in the coding that their header names, or the coding is unknown."""


class _Step(Protocol):
    @property
    def finished(self) -> bool: ...

    def feed(self, data: bytes) -> Iterator[bytes]: ...


class _Frames:
    """Decodes gzip, deflate and zstd, where one frame may follow another."""

    def __init__(self, start: Callable[[bytes], Any]) -> None:
        self._start = start
        self._frame: Any = None
        self.finished = True

    def feed(self, data: bytes) -> Iterator[bytes]:
        piece = b""
        while data or (len(piece) == _PIECE and not self.finished):
            if self.finished:
                self._frame = self._start(data)
            piece = self._frame.decompress(data, _PIECE)
            self.finished = self._frame.eof
            # zlib hands back the input it has not reached; zstd keeps it.
            unread = getattr(self._frame, "unconsumed_tail", b"")
            data = self._frame.unused_data if self.finished else unread
            yield piece


class _Brotli:
    def __init__(self) -> None:
        self._stream = brotli.Decompressor()
        self.finished = True

    def feed(self, data: bytes) -> Iterator[bytes]:
        while piece := self._stream.process(data, output_buffer_limit=_PIECE):
            data = b""
            yield piece
        self.finished = self._stream.is_finished()


def _inflater(start: bytes) -> Any:
    # "deflate" means a zlib wrapper, whose first nibble is 8, but some servers leave it out.
    return zlib.decompressobj(zlib.MAX_WBITS if start[0] & 0x0F == 8 else -zlib.MAX_WBITS)


def _step(coding: str) -> _Step:
    match coding:
        case "gzip" | "x-gzip":
            return _Frames(lambda _: zlib.decompressobj(16 + zlib.MAX_WBITS))
        case "deflate":
            return _Frames(_inflater)
        case "zstd":
            return _Frames(lambda _: zstd.ZstdDecompressor())
        case "br":
            return _Brotli()
    raise BadCoding(f"its content coding '{coding}' is not one of gzip, deflate, br and zstd")


def _named(headers: Headers) -> list[str]:
    named = ",".join(value for name, value in headers if name == "content-encoding")
    return named.replace(",", " ").split()


def _is_part(headers: Headers) -> bool:
    """A range counts coded bytes (RFC 9110, 14.1.2), and a part of those cannot be decoded."""
    if found := _RANGE.fullmatch(header(headers, "content-range")):
        first, last, size = found.groups()
        return size == "*" or (int(first), int(last) + 1) != (0, int(size))
    return media_type(headers) == "multipart/byteranges"


def _to_undo(headers: Headers) -> list[str]:
    codings = [word.lower() for word in _named(headers) if word.lower() in _CODINGS]
    return [] if codings and _is_part(headers) else codings


def without_stale_checksums(headers: Headers) -> Headers:
    """Drop the checksums that were taken of the body before it was decoded."""
    return without_checksums(headers) if _to_undo(headers) else headers


def without_checksums(headers: Headers) -> Headers:
    return tuple(
        (name, value)
        for name, value in headers
        if name not in _CHECKSUMS and not name.startswith("x-amz-checksum-")
    )


def after_decoding(headers: Headers) -> Headers:
    """Return the headers that describe a body which has been through a `Decoder`."""
    if not _to_undo(headers):
        return headers
    kept = [pair for pair in without_stale_checksums(headers) if pair[0] != "content-encoding"]
    kept += [("content-encoding", word) for word in _named(headers) if word.lower() not in _CODINGS]
    return tuple(kept)


def with_decoded_range(headers: Headers, size: int) -> Headers:
    """Restate a range that covers the whole coded body in the bytes of the decoded one."""
    if not size or not _to_undo(headers):
        return headers
    whole = f"bytes 0-{size - 1}/{size}"
    return tuple(
        (name, whole if name == "content-range" and _RANGE.fullmatch(value) else value)
        for name, value in headers
    )


class Decoder:
    """Undoes the `Content-Encoding` of one message."""

    def __init__(self, headers: Headers) -> None:
        self._steps = [_step(coding) for coding in reversed(_to_undo(headers))]

    @property
    def finished(self) -> bool:
        return all(step.finished for step in self._steps)

    def feed(self, data: bytes) -> Iterator[bytes]:
        pieces: Iterable[bytes] = (data,)
        for step in self._steps:
            pieces = _through(step, pieces)
        try:
            yield from filter(None, pieces)
        except (zlib.error, zstd.ZstdError, brotli.error) as error:
            raise BadCoding(
                f"its body is not in the content coding that it names ({error})"
            ) from None


def _through(step: _Step, pieces: Iterable[bytes]) -> Iterator[bytes]:
    for piece in filter(None, pieces):
        yield from step.feed(piece)


def decoded(headers: Headers, body: bytes) -> bytes:
    decoder = Decoder(headers)
    result = bytearray()
    for piece in decoder.feed(body):
        result += piece
        if len(result) > limits.BODY_BYTES:
            raise LimitExceeded(f"The body inflates past {limits.body_limit()}.")
    if not decoder.finished:
        raise BadCoding("its compressed body ends early")
    return bytes(result)
