"""One process at a time writes to a snapshot, or edits a file."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Self

from ..traffic.errors import InputError
from .files import cannot_write


class Locked(InputError):
    """Another process is writing."""


def lock_file(snapshot: Path) -> Path:
    real = snapshot.resolve()
    return real.with_name(f".{real.name}.lock")


class WriteLock:
    """Locks a hidden file beside the snapshot. The system releases it if the process dies."""

    def __init__(self, snapshot: Path, *, wait: float = 0) -> None:
        from filelock import FileLock, Timeout

        self._path = lock_file(snapshot)
        opened: list[int] = []
        self._lock = FileLock(
            self._path, timeout=wait, thread_local=False, on_acquired=opened.append
        )
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
            while os.fstat(opened[-1]).st_nlink == 0:  # its last holder removed it as we arrived
                self._lock.release()
                self._lock.acquire()
        except Timeout:
            raise Locked(
                f"Another process is recording into {snapshot}. Stop it or switch it to replay, "
                "or record into another snapshot."
            ) from None
        except OSError as error:
            raise cannot_write(snapshot, error) from None

    def release(self) -> None:
        with suppress(OSError):  # Windows removes it on release instead
            self._path.unlink()
        self._lock.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()


def editing(path: Path, *, wait: float = 10) -> WriteLock:
    """Hold this from reading a file until it is written, so that no edit undoes another.

    It holds between threads too, and cannot be nested.
    """
    try:
        return WriteLock(path, wait=wait)
    except Locked:
        raise Locked(f"Another process is still changing {path}. Try again.") from None
