"""Reading users' files, and writing ours so that a half-written one never appears."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..traffic.errors import InputError, WriteFailed
from ..traffic.text import decode_text


def read_text(path: Path) -> str:
    try:
        return decode_text(path.read_bytes(), str(path))
    except FileNotFoundError:
        raise InputError(f"There is no file {path}.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def cannot_write(path: Path, cause: object) -> WriteFailed:
    return WriteFailed(f"Cannot write {path}: {cause}. Free some space or check the folder's permissions.")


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
