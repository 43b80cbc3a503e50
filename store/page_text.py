"""Takes the main text out of stored pages, in a process that no page can hang ragsnap with."""

import atexit
import faulthandler
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from ..traffic.content.main_text import NoText, main_text
from ..traffic.content.page_parts import PageParts, page_parts
from ..traffic.messages import Response, media_type

T = TypeVar("T")

_SECONDS_FOR_A_PAGE = 30.0


class _Worker:
    """A process that starts with the first page, and again after a page has ended it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        atexit.register(self._stop)

    def ask(self, read: Callable[[Response], T | None], answer: Response) -> T | None:
        with self._lock:
            try:
                return self._exchange(read, answer)
            except (EOFError, OSError, pickle.UnpicklingError):
                self._stop()
                raise NoText(
                    f"its text could not be read within {_SECONDS_FOR_A_PAGE:g} s"
                ) from None
            except KeyboardInterrupt:
                self._stop()  # Its late reply would be taken for the next page's.
                raise

    def _exchange(self, read: Callable[[Response], T | None], answer: Response) -> T | None:
        if self._process is None or self._process.poll() is not None:
            self._stop()
            # multiprocessing would run the caller's script again. -P keeps the working folder,
            # which may be someone else's, out of the imports.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )
        assert self._process.stdin and self._process.stdout
        pickle.dump((read, answer, _SECONDS_FOR_A_PAGE), self._process.stdin)
        self._process.stdin.flush()
        text: T | Exception | None = pickle.load(self._process.stdout)
        if isinstance(text, Exception):
            raise NoText(f"its text could not be read ({text})")
        return text

    def _stop(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            with suppress(OSError), process:
                process.kill()


_worker = _Worker()


def page_text(answer: Response) -> str:
    """Return the main text of a page or a PDF, or raise `NoText`."""
    return _read(main_text, answer)


def parts_of_page(answer: Response) -> PageParts:
    """Return the main text with all that stands around it, or raise `NoText`."""
    return _read(page_parts, answer)


def _read(read: Callable[[Response], T | None], answer: Response) -> T:
    text = _worker.ask(read, answer)
    if text is None:
        raise NoText(f"it has no text ({media_type(answer.headers) or 'no content type'})")
    return text


def _serve() -> None:
    replies, sys.stdout = sys.stdout.buffer, sys.stderr
    while True:
        read, answer, seconds = pickle.load(sys.stdin.buffer)
        # This ends the process even from within C code, and even if its parent has died.
        faulthandler.dump_traceback_later(seconds, exit=True)
        try:
            text = read(answer)
        except Exception as error:  # A parser may raise anything at a damaged file.
            text = ValueError(str(error))
        faulthandler.cancel_dump_traceback_later()
        pickle.dump(text, replies)
        replies.flush()


if __name__ == "__main__":
    with suppress(EOFError):
        _serve()
