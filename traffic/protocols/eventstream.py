"""AWS's binary event stream, in which Bedrock streams.

A frame is its length, its headers' length, a CRC32 of those two, the headers, the payload and a
CRC32 of it all. A client stops at a frame that is cut off or whose checksum is wrong, and so do we.
"""

import base64
import struct
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from zlib import crc32

import orjson

MEDIA_TYPE = "application/vnd.amazon.eventstream"

_PRELUDE = struct.Struct(">III")
_CHECKSUM_SIZE = 4
_BYTES, _STRING = 6, 7
_VALUE_SIZES = {0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 8: 8, 9: 16}  # of the other types of header

_Header = tuple[bytes, int, bytes]  # name, type and value


@dataclass(frozen=True, slots=True)
class Frame:
    headers: dict[str, str]  # those that are text
    payload: bytes  # of a `chunk`, the model's own event, out of its Base64

    @property
    def document(self) -> Any:
        """The event as AWS's SDKs give it, such as `{"messageStop": {...}}`, or a model's own.

        Every kind of failure is `{"error": {"type": ..., "message": ...}}`.
        """
        try:
            payload = orjson.loads(self.payload)
        except orjson.JSONDecodeError:
            payload = self.payload.decode("utf-8", "replace")
        if self.headers.get(":message-type", "event") != "event":
            said = payload.get("message", payload) if isinstance(payload, dict) else payload
            kind = self.headers.get(":exception-type") or self.headers.get(":error-code")
            return {"error": {"type": kind, "message": self.headers.get(":error-message", said)}}
        name = self.headers.get(":event-type", "")
        return payload if name == "chunk" else {name: payload}


class FrameParser:
    """Reads a stream in pieces, which may be cut anywhere."""

    def __init__(self) -> None:
        self.rest = bytearray()  # what follows the last sound frame

    def feed(self, piece: bytes) -> list[Frame]:
        """Return the frames that this piece finishes."""
        self.rest += piece
        frames = list(_frames(self.rest))
        del self.rest[: sum(size for size, _, _ in frames)]
        return [Frame(_texts(headers), _opened(headers, payload)) for _, headers, payload in frames]


def events(body: bytes) -> list[Frame]:
    """Return the frames that a client gets from a whole stream."""
    return FrameParser().feed(body)


def framed(headers: Mapping[str, str], payload: bytes) -> bytes:
    return _written([(n.encode(), _STRING, v.encode()) for n, v in headers.items()], payload)


def rewritten(body: bytes, change: Callable[[list[bytes]], list[bytes]]) -> bytes:
    """Change all the texts of a stream, one for one, and mend its lengths and checksums."""
    frames = list(_frames(body))
    texts = []
    for _, headers, payload in frames:
        texts += [value for _, kind, value in headers if kind in (_BYTES, _STRING)]
        texts.append(_opened(headers, payload))
    texts.append(body[sum(size for size, _, _ in frames) :])
    changed = iter(change(texts))
    pieces = []
    for _, headers, payload in frames:
        new_headers = [
            (n, k, next(changed) if k in (_BYTES, _STRING) else v) for n, k, v in headers
        ]
        old, new = _opened(headers, payload), next(changed)
        if new != old:
            payload = new if old is payload else _with_bytes(payload, new)
        pieces.append(_written(new_headers, payload))
    return b"".join([*pieces, next(changed)])


def _frames(data: bytes | bytearray) -> Iterator[tuple[int, list[_Header], bytes]]:
    """Yield the size, headers and payload of each frame."""
    at = 0
    while len(data) - at >= _PRELUDE.size:
        size, headers_size, checksum = _PRELUDE.unpack_from(data, at)
        payload_at = _PRELUDE.size + headers_size
        if not payload_at + _CHECKSUM_SIZE <= size <= len(data) - at:
            return
        frame = bytes(data[at : at + size])
        if checksum != crc32(frame[:8]) or _sealed(frame[:-_CHECKSUM_SIZE]) != frame:
            return
        try:
            headers = list(_headers(frame[_PRELUDE.size : payload_at]))
        except (LookupError, struct.error):
            return
        yield size, headers, frame[payload_at:-_CHECKSUM_SIZE]
        at += size


def _headers(data: bytes) -> Iterator[_Header]:
    at = 0
    while at < len(data):
        name, kind = struct.unpack_from(f">x{data[at]}sB", data, at)
        at += len(name) + 2
        if kind in (_BYTES, _STRING):
            (size,) = struct.unpack_from(">H", data, at)
            at += 2
        else:
            size = _VALUE_SIZES[kind]
        yield name, kind, struct.unpack_from(f"{size}s", data, at)[0]
        at += size


def _texts(headers: list[_Header]) -> dict[str, str]:
    return {
        name.decode("utf-8", "replace"): value.decode("utf-8", "replace")
        for name, kind, value in headers
        if kind == _STRING
    }


def _opened(headers: list[_Header], payload: bytes) -> bytes:
    if (b":event-type", _STRING, b"chunk") in headers:
        with suppress(ValueError, LookupError, TypeError):
            return base64.b64decode(orjson.loads(payload)["bytes"])
    return payload


def _with_bytes(chunk: bytes, inner: bytes) -> bytes:
    return orjson.dumps(orjson.loads(chunk) | {"bytes": base64.b64encode(inner).decode()})


def _written(headers: list[_Header], payload: bytes) -> bytes:
    head = b""
    for name, kind, value in headers:
        if kind in (_BYTES, _STRING):
            value = value[:0xFFFF]  # A stand-in may be longer than what it hides.
            value = len(value).to_bytes(2) + value
        head += bytes([len(name), *name, kind]) + value
    size = _PRELUDE.size + len(head) + len(payload) + _CHECKSUM_SIZE
    return _sealed(_sealed(struct.pack(">II", size, len(head))) + head + payload)


def _sealed(data: bytes) -> bytes:
    return data + crc32(data).to_bytes(_CHECKSUM_SIZE)
