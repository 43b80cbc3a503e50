"""Reads users' files, and writes ours so that a half-written one never appears."""

import errno
import logging
import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..traffic.errors import InputError, WriteFailed
from ..traffic.text import shorten

_log = logging.getLogger("ragsnap")

_CERTAIN = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-32", "utf-32-le", "utf-32-be")
_UNMARKED = "UTF-16 with no byte order mark"
# With more candidates, chardet misreads short German files, most often as Mac Roman.
_GUESSED = {
    "cp1252": "Windows-1252",
    "cp1251": "Windows-1251",
    "cp1254": "Windows-1254",
    "koi8-r": "KOI8-R",
    "gb18030": "GB18030 (GBK)",
    "utf-16-le": _UNMARKED,
    "utf-16-be": _UNMARKED,
}


def decode_text(data: bytes, source: str) -> str:
    """Return a user's file as text whose lines end in \\n. A guess gets a warning."""
    import chardet

    found = chardet.detect(
        data, max_bytes=len(data) + 1, include_encodings=(*_CERTAIN, *_GUESSED), compat_names=False
    )
    encoding = found["encoding"] or "utf-8"  # None means binary, and decoding says where
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{source}, line {line}: this cannot be read as text. Save the file as UTF-8."
        ) from None
    # In UTF-16 every line end has a zero byte. With fewer, a stray zero has misled chardet.
    stray_zero = _GUESSED.get(encoding) == _UNMARKED and data.count(0) < data.count(b"\n")
    if stray_zero or "\0" in text:
        raise InputError(f"{source} is not a text file. Save it as UTF-8 text.")
    if encoding in _GUESSED:
        example = next((word for word in text.split() if not word.isascii()), text)
        _log.warning(
            "%s is not UTF-8; it was read as %s. If '%s' looks wrong, save the file as UTF-8.",
            source,
            _GUESSED[encoding],
            shorten(example, 40),
        )
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n").removesuffix("\x1a")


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


def cannot_write(path: Path, error: OSError) -> WriteFailed:
    is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    mend = "Free some space." if is_full else "Check the folder and its permissions."
    return WriteFailed(f"Cannot write {path}: {error.strerror or error}. {mend}")


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """Yield a hidden name on the same disk, whose file is gone afterwards whatever happens."""
    scratch = path.with_name(f".{path.name[:80]}.{secrets.token_hex(4)}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
    except OSError as error:
        raise cannot_write(path, error) from None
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
