"""Does long work on snapshots in the background, so that a page can say how far it is."""

import threading
import time
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future, wait
from pathlib import Path
from typing import Generic, TypeVar

from ....traffic.progress import Progress
from ..workspace import Workspace, state_of

T = TypeVar("T")

PATIENCE_SECONDS = 2.0  # After this long, a page says that the work goes on, and reloads.
_COLLECTED_WITHIN_SECONDS = 10.0


class Unfinished(Exception):
    def __init__(self, done: int, total: int) -> None:
        self.done, self.total = done, total


class _Job(Generic[T]):
    def __init__(self, files: Sequence[Path], work: Callable[[Progress], T]) -> None:
        self._files, self._states, self._inodes = files, _states(files), _inodes(files)
        self._future: Future[T] = Future()
        self._progress = 0, 0
        self._ended = 0.0
        self._is_collected = False
        # A daemon does not keep Ctrl-C waiting.
        threading.Thread(target=self._run, args=(work,), daemon=True).start()

    def _run(self, work: Callable[[Progress], T]) -> None:
        try:
            self._future.set_result(work(self._advance))
        except Exception as error:
            self._future.set_exception(error)
        self._ended = time.monotonic()

    def _advance(self, stage: str, done: int, total: int) -> None:
        self._progress = done, total

    def serves(self, *, keep: bool) -> bool:
        if _inodes(self._files) != self._inodes:  # `forget` has written the file anew.
            return False
        if not self._future.done():
            return True
        # While a proxy records, every result is out of date. The page that waited still gets it.
        if not self._is_collected and time.monotonic() < self._ended + _COLLECTED_WITHIN_SECONDS:
            return True
        return keep and not self._future.exception() and _states(self._files) == self._states

    def result(self) -> T:
        if not wait([self._future], PATIENCE_SECONDS).done:
            raise Unfinished(*self._progress)
        self._is_collected = True
        return self._future.result()


def _states(files: Sequence[Path]) -> list[Hashable]:
    return [state_of(file) for file in files]


def _inodes(files: Sequence[Path]) -> list[int]:
    return [file.stat().st_ino for file in files]


_starting = threading.Lock()


def outcome(
    workspace: Workspace,
    name: str,
    files: Sequence[Path],
    work: Callable[[Progress], T],
    *,
    keep: bool = True,
) -> T:
    """Return what the work gives, or raise Unfinished. With `keep`, only a change repeats it."""
    with _starting:
        weight = sum(file.stat().st_size for file in files) // 10
        latest: list[_Job[T]] = workspace.cached((name, *files), list, weight)
        if not latest or not latest[0].serves(keep=keep):
            latest[:] = [_Job(files, work)]
        job = latest[0]
    return job.result()
