"""Reading users' files, and writing ours so that a half-written one never appears."""

import codecs
import logging
import os
import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..traffic.errors import InputError, WriteFailed

_log = logging.getLogger("ragsnap")
_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"), (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"), (codecs.BOM_UTF16_BE, "utf-16"),
)  # fmt: skip
_PUNCTUATION = "\xa0§°«»„“”‚‘’–—…€•·©®"
_GERMAN = re.compile(f"[\0-\x7fäöüÄÖÜßé²³½{_PUNCTUATION}]*")
_RUSSIAN = re.compile(f"[\0-\x7fА-яЁё№{_PUNCTUATION}]*")


def decode_text(data: bytes, source: str) -> str:
    """UTF-8, UTF-16, UTF-32, or the Windows code page of German or Russian. Lines end in \\n."""
    encoding = _unicode_encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        text = _code_page(data, source, line=data.count(b"\n", 0, error.start) + 1)
    if "\0" in text:
        raise InputError(f"{source} is not a text file. Save it as UTF-8 text.")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n").removesuffix("\x1a")


def _unicode_encoding(data: bytes) -> str:
    for mark, encoding in _BOMS:
        if data.startswith(mark):
            return encoding
    # UTF-16 with no mark: every space and line end has a zero on the same side.
    even, odd = data[:4096:2].count(0), data[1:4096:2].count(0)
    if odd > 10 * even:
        return "utf-16-le"
    return "utf-16-be" if even > 10 * odd else "utf-8"


def _code_page(data: bytes, source: str, line: int) -> str:
    """Only where every character fits one language: a wrong guess would change the user's queries."""
    german, russian = data.decode("cp1252", "replace"), data.decode("cp1251", "replace")
    if _RUSSIAN.fullmatch(russian) and _reads_as_russian(russian):
        name, text = "Windows-1251", russian
    elif _GERMAN.fullmatch(german):
        name, text = "Windows-1252", german
    else:
        raise InputError(
            f"{source}, line {line}: this is not UTF-8, and not clearly Windows-1252 (German) or "
            "Windows-1251 (Russian). Save the file as UTF-8."
        )
    _log.warning("%s is not UTF-8; it was read as %s.", source, name)
    return text


def _reads_as_russian(text: str) -> bool:
    words = re.findall("[А-яЁё]+", text)
    letters = "".join(words)
    # Umlauts read as lone Cyrillic letters, and KOI8-R reads as capitals.
    return len(letters) > 2.5 * len(words) and sum(map(str.islower, letters)) > len(letters) / 2


def opens_with(start: bytes, ascii_text: bytes) -> bool:
    """Whether a file begins with this text, in any Unicode encoding and after any white space."""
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
    """A hidden name on the same disk, gone afterwards whatever happens."""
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
    base = (
        os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or Path.home() / ".cache"
    )
    return Path(os.environ.get("RAGSNAP_CACHE") or Path(base) / "ragsnap")
