"""Turns a user's file into text, however it was saved."""

import logging
from pathlib import Path

from ...traffic.errors import InputError
from ...traffic.text import shorten

_log = logging.getLogger("ragsnap")

_CERTAIN = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-32")
# With more candidates, chardet misreads short German files, most often as Mac Roman.
_GUESSED = ("cp1252", "cp1251", "cp1254", "koi8-r", "gb18030", "utf-16-le", "utf-16-be")


def decode_text(data: bytes, source: str) -> str:
    """Return a user's file as text whose lines end in \\n. A guess gets a warning."""
    import chardet

    found = chardet.detect(
        data, max_bytes=len(data) + 1, include_encodings=_CERTAIN + _GUESSED, compat_names=False
    )
    encoding = found["encoding"] or "utf-8"  # None means binary, and decoding says where
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{source}, line {line}: this cannot be read as text. Save the file as UTF-8."
        ) from None
    if "\0" in text:
        raise InputError(f"{source} is not a text file. Save it as UTF-8 text.")
    if encoding in _GUESSED:
        example = next((word for word in text.split() if not word.isascii()), text)
        _log.warning(
            "%s is not UTF-8; it was read as %s. If '%s' looks wrong, save the file as UTF-8.",
            source,
            encoding.upper().replace("CP", "Windows-"),
            shorten(example, 40),
        )
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n").removesuffix("\x1a")


def read_text(path: Path) -> str:
    try:
        return decode_text(path.read_bytes(), str(path))
    except FileNotFoundError:
        raise InputError(f"There is no file {path}.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
