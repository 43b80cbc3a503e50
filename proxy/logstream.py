"""Standard streams that never make a request wait or fail, whatever becomes of their reader."""

import io
import os
import stat
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, Literal

from ..traffic.text import count

_BACKLOG_BYTES = 1 << 20
_LAST_WAIT_SECONDS = 2

Wording = Callable[[str], str]  # turns a warning into a line of the log


def text_warning(message: str) -> str:
    return f"Warning: {message}"


class _Backlog(io.RawIOBase):
    """Takes lines at once, and has a thread write them. Those that it cannot write are counted."""

    def __init__(self, file: io.FileIO, wording: Wording) -> None:
        self._file = file
        self._wording = wording
        # A file on disk has no reader to wait for, so its lines are there even after `kill -9`.
        self._on_disk = stat.S_ISREG(os.fstat(file.fileno()).st_mode)
        # A number stands for the lines that found no room at that place.
        self._waiting: deque[bytes | int] = deque()
        self._size = 0
        self._at_line_start = True
        self._has_room = True
        self._changed = threading.Condition()
        self._ending = False
        self._lost = 0
        self._written = 0
        self._mid_line = False
        self._thread = threading.Thread(target=self._work, name="ragsnap-log", daemon=True)
        self._thread.start()

    def writable(self) -> bool:
        return True

    def isatty(self) -> bool:
        return self._file.isatty()

    def write(self, buffer: Any) -> int:
        data = bytes(buffer)
        with self._changed:
            if self._on_disk:
                self._deliver(data)
                return len(data)
            # A long line comes in pieces, and is kept or dropped as a whole.
            if self._at_line_start:
                self._has_room = self._size < _BACKLOG_BYTES
            self._at_line_start = data.endswith(b"\n")
            if self._has_room:
                self._waiting.append(data)
                self._size += len(data)
            elif self._waiting and isinstance(last := self._waiting[-1], int):
                self._waiting[-1] = last + data.count(b"\n")
            else:
                self._waiting.append(data.count(b"\n"))
            self._changed.notify()
        return len(data)

    def finish(self) -> None:
        """Wait for the backlog to be written, for as long as somebody reads it."""
        with self._changed:
            self._ending = True
            self._changed.notify()
        written = None
        while self._thread.is_alive() and written != self._written:
            written = self._written
            self._thread.join(_LAST_WAIT_SECONDS)

    def _next(self) -> bytes | int | None:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._ending)
            entry = self._waiting.popleft() if self._waiting else None
            if isinstance(entry, bytes):
                self._size -= len(entry)
            return entry

    def _work(self) -> None:
        while (entry := self._next()) is not None:
            if isinstance(entry, int):
                self._lost += entry
                self._admit_losses()
            else:
                self._deliver(entry)
        self._admit_losses()

    def _deliver(self, data: bytes) -> None:
        if not (self._admit_losses() and self._send(data)):
            self._lost += data.count(b"\n")

    def _admit_losses(self) -> bool:
        """Say how many lines are missing, if any. Return whether the log is up to date."""
        if self._lost:
            message = f"The log could not be written, and lacks {count(self._lost, 'line')} here."
            start = "\n" if self._mid_line else ""
            if self._send(f"{start}{self._wording(message)}\n".encode()):
                self._lost = 0
        return not self._lost

    def _send(self, data: bytes) -> bool:
        while data:
            try:
                taken = self._file.write(data)
            except (OSError, ValueError):
                return False
            if not taken:  # The pipe is full, and a child has made it non-blocking.
                return False
            self._written += taken
            self._mid_line = not data[:taken].endswith(b"\n")
            data = data[taken:]
        return True


@contextmanager
def never_blocking(
    name: Literal["stdout", "stderr"], wording: Wording = text_warning
) -> Iterator[None]:
    """Put a backlog in front of a standard stream, unless that is no file or has one already."""
    stream = getattr(sys, name)
    buffer = stream.buffer if isinstance(stream, io.TextIOWrapper) else None
    # A thread that is stuck in the buffer would hold its lock, and Python could not exit.
    file = getattr(buffer, "raw", buffer)
    if not isinstance(file, io.FileIO):
        yield
        return
    backlog = _Backlog(file, wording)
    text = io.TextIOWrapper(
        io.BufferedWriter(backlog), "utf-8", "backslashreplace", line_buffering=True
    )
    try:
        with redirect_stdout(text) if name == "stdout" else redirect_stderr(text):
            yield
    finally:
        text.flush()
        backlog.finish()
