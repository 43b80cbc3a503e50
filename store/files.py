"""Reads users' files, and writes ours so that a half-written one never appears."""

import codecs
import logging
import os
import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..traffic.errors import InputError, WriteFailed
from ..traffic.text import shorten

_log = logging.getLogger("ragsnap")

_UNICODE = (
    "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be",
)  # fmt: skip
# With more candidates, chardet misreads short German files, most often as Mac Roman.
_CODE_PAGES = {
    "cp1252": "Windows-1252",
    "cp1251": "Windows-1251",
    "cp1254": "Windows-1254",
    "koi8-r": "KOI8-R",
    "gb18030": "GB18030 (GBK)",
}
_NOT_ASCII = re.compile(rb"[^\x01-\x7f]")
_SAMPLE_BYTES = 64 * 1024


def decode_text(data: bytes, source: str) -> str:
    """Return a user's file as text whose lines end in \\n. A code page gets a warning."""
    encoding = _encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{source}, line {line}: this cannot be read as text. Save the file as UTF-8."
        ) from None
    # In UTF-16 every line end has a zero byte. With fewer, a stray zero has misled chardet.
    stray_zero = encoding in ("utf-16-le", "utf-16-be") and data.count(0) < data.count(b"\n")
    if stray_zero or "\0" in text:
        raise InputError(f"{source} is not a text file. Save it as UTF-8 text.")
    if encoding in _CODE_PAGES:
        example = next((word for word in text.split() if not word.isascii()), "")
        _log.warning(
            "%s is not UTF-8; it was read as %s. If '%s' looks wrong, save the file as UTF-8.",
            source,
            _CODE_PAGES[encoding],
            shorten(example, 40),
        )
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n").removesuffix("\x1a")


def _encoding(data: bytes) -> str:
    sample = _sample(data)
    # Loading chardet would slow every command that reads a plain `.env`, and it would overrule
    # a byte order mark for the sake of one damaged byte.
    if not sample or data.startswith(codecs.BOM_UTF8):
        return "utf-8"

    import chardet

    found = chardet.detect(
        sample,
        max_bytes=_SAMPLE_BYTES // 2,  # It allows for a split character only where it cuts itself.
        include_encodings=(*_UNICODE, *_CODE_PAGES),
        compat_names=False,
    )
    return found["encoding"] or "utf-8"


def _sample(data: bytes) -> bytes:
    """Return the part of a file that shows its encoding, or nothing if the file is all ASCII."""
    first = _NOT_ASCII.search(data)
    if first is None:
        return b""
    # chardet weighs only the start of what it is given. Whole fours keep UTF-16 and -32 in step.
    start = max(0, first.start() - 128) // 4 * 4
    sample = data[start : start + _SAMPLE_BYTES].removesuffix(b"\x1a")
    if first.start() > 1:
        sample = b"    " + sample  # It takes a file that starts with "BMW" for a bitmap.
    # It picks the UTF-16 byte order with more letters, and a swapped digit is a Chinese letter.
    return re.sub(rb"[ -~]\x00", b"e\0", sample)


def opens_with(start: bytes, ascii_text: bytes) -> bool:
    """Say whether a file begins with this text, in any Unicode encoding and after white space."""
    return start.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n").startswith(ascii_text)


def read_text(path: Path) -> str:
    try:
        return decode_text(path.read_bytes(), str(path))
    except FileNotFoundError:
        raise InputError(f"There is no file {path}.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def cannot_write(path: Path, cause: object) -> WriteFailed:
    return WriteFailed(
        f"Cannot write {path}: {cause}. Free some space or check the folder's permissions."
    )


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """Yield a hidden name on the same disk, whose file is gone afterwards whatever happens."""
    scratch = path.with_name(f".{path.name[:80]}.{secrets.token_hex(4)}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
    except OSError as error:
        raise cannot_write(path, error.strerror or error) from None
    finally:
        with suppress(OSError):
            scratch.unlink()


def publish(scratch: Path, path: Path, *, replace: bool = False) -> None:
    """Sync, then give the file its name. Raises FileExistsError unless told to `replace`."""
    with scratch.open("r+b") as file:
        os.fsync(file.fileno())
    if replace:
        scratch.replace(path)
    else:
        try:
            os.link(scratch, path)  # unlike a rename, this cannot overwrite
        except OSError:
            if path.exists():
                raise FileExistsError(path) from None
            scratch.rename(path)  # FAT and some shared folders have no links
    with suppress(OSError):  # Windows cannot open a folder
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def write_lines(path: Path, lines: Iterable[str]) -> None:
    with scratch_beside(path) as scratch:
        # In JSON, `backslashreplace` turns a lone surrogate into its escape.
        with scratch.open("w", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
            file.writelines(lines)
        publish(scratch, path, replace=True)


def write_text(path: Path, text: str) -> None:
    write_lines(path, [text])


def cache_folder() -> Path:
    """Return RAGSNAP_CACHE, or else ragsnap's folder in the user's cache."""
    from platformdirs import user_cache_path

    chosen = os.environ.get("RAGSNAP_CACHE")
    return Path(chosen) if chosen else user_cache_path("ragsnap", appauthor=False)
