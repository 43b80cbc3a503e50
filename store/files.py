"""Writes files so that a half-written one never appears."""

import errno
import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..traffic.errors import WriteFailed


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
