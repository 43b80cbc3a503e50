"""A row of the table `bodies`: one body, compressed alone or against a base."""

import threading
from hashlib import sha256
from typing import NamedTuple, Self

from ...traffic import limits
from ...traffic.coding import zstd

# A base is named in a skippable zstd frame. This is its magic number, and its length of 32.
_BASE_FOLLOWS = bytes.fromhex("502a4d18 20000000")
_FRAME_START = len(_BASE_FOLLOWS) + 32

# This takes a hash, and gives a `PackedBody`.
BODY = "SELECT hash, size, data FROM bodies WHERE hash = ?"


class _Compressors(threading.local):
    """Each thread keeps its own compressors, since making one costs a fifth of using it."""

    def __init__(self) -> None:
        self.by_level: dict[int, zstd.ZstdCompressor] = {}


_compressors = _Compressors()


class PackedBody(NamedTuple):
    hash: bytes
    size: int
    data: bytes

    @classmethod
    def of(cls, content: bytes, level: int) -> Self:
        compressors = _compressors.by_level
        if level not in compressors:
            compressors[level] = zstd.ZstdCompressor(level)
        data = compressors[level].compress(content, zstd.ZstdCompressor.FLUSH_FRAME)
        return cls(sha256(content).digest(), len(content), data)


def packed_against(content: bytes, base_digest: bytes, base_content: bytes) -> bytes:
    """Return the `data` of a body that is built on a base."""
    reach = len(base_content) + len(content)
    options: dict[int, int] = {
        # With these two, a match is found however far back in the base it lies.
        zstd.CompressionParameter.enable_long_distance_matching: True,
        zstd.CompressionParameter.window_log: (reach - 1).bit_length(),
    }
    frame = zstd.compress(content, options=options, zstd_dict=_prefix(base_content))
    return _BASE_FOLLOWS + base_digest + frame


def base_hash(data: object) -> bytes | None:
    """Return the hash of the base that this `data` is built on, or None if it stands alone."""
    if not isinstance(data, bytes) or not data.startswith(_BASE_FOLLOWS):
        return None
    return data[len(_BASE_FOLLOWS) : _FRAME_START]


def unpack(
    digest: bytes, size: int | None, data: bytes | None, base: PackedBody | None = None
) -> bytes:
    """Inflate a body no further than its stated size, and check its hash.

    `base` is the row that `base_hash` names, if the file has it.
    """
    if size is None or data is None:
        raise _fault(digest, "is missing")
    if not 0 <= size <= limits.BODY_BYTES:
        raise _fault(digest, f"inflates past {limits.body_limit()}")
    prefix = None
    if base_hash(data) is not None:
        prefix, data = _prefix(_base_content(digest, base)), data[_FRAME_START:]
    try:
        content = zstd.ZstdDecompressor(prefix).decompress(data, size + 1)
    except zstd.ZstdError:
        raise _fault(digest, "does not decompress") from None
    if len(content) > size:
        raise _fault(digest, "inflates past its stated size")
    if sha256(content).digest() != digest:
        raise _fault(digest, "does not match its hash")
    return content


def _base_content(digest: bytes, base: PackedBody | None) -> bytes:
    """A base must stand alone, so no file can lead a reader along a chain or in a circle."""
    if base is None:
        raise _fault(digest, "is built on a body that is missing")
    if base_hash(base.data) is not None:
        raise _fault(digest, "is built on a body that has a base itself")
    content = unpack(*base)
    if len(content) < 8:  # zstd takes no shorter dictionary.
        raise _fault(digest, "is built on a body of less than 8 bytes")
    return content


def _prefix(content: bytes) -> tuple[zstd.ZstdDict, int]:
    return zstd.ZstdDict(content, is_raw=True).as_prefix


def _fault(digest: bytes, what: str) -> ValueError:
    return ValueError(f"body {digest.hex()[:12]} {what}")
