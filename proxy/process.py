"""`ragsnap serve` and `ragsnap run` as processes: the event loop, signals and the exit status."""

import asyncio
import gc
import logging
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from types import FrameType
from typing import Any, TypeVar

from ..traffic.errors import InputError
from ..traffic.text import count
from .control.discovery import announced
from .receipt import Receipt
from .server import Proxy
from .variables import variables

_log = logging.getLogger("ragsnap")
T = TypeVar("T")


def run_async(main: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine, on uvloop where that is installed."""
    try:
        from uvloop import new_event_loop
    except ImportError:
        return asyncio.run(main)
    with asyncio.Runner(loop_factory=new_event_loop) as runner:
        return runner.run(main)


@contextmanager
def on_stop_signal(react: Callable[[int], None], *others: str) -> Iterator[None]:
    """Call `react` in the event loop on each Ctrl-C, SIGTERM or other named signal.

    Unlike the loop's own `add_signal_handler`, this works on Windows.
    """
    loop = asyncio.get_running_loop()

    def handle(number: int, _: FrameType | None) -> None:
        loop.call_soon_threadsafe(react, number)

    previous = {}
    for name in ("SIGINT", "SIGTERM", *others):
        if number := getattr(signal, name, None):
            previous[number] = signal.signal(number, handle)
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def collect_less_often() -> None:
    """Keep the collector from walking through loaded modules and caches, which are no garbage."""
    gc.freeze()
    gc.set_threshold(20_000, 20, 100)


def allow_many_connections() -> None:
    """Raise the limit on open files: macOS starts with 256, and a proxied request takes two."""
    with suppress(ImportError, ValueError, OSError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = 10240 if hard == resource.RLIM_INFINITY else min(hard, 10240)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


async def serve_until_stopped(
    proxy: Proxy, ready: Callable[[Proxy], None], *, token_known: bool
) -> None:
    """Serve until a signal. The first finishes what is in flight, and a second does not wait."""
    stopping = asyncio.Event()

    def stop(_: int) -> None:
        if stopping.is_set():
            proxy.impatient.set()
        elif waiting := sum(run.in_flight for run in proxy.runs.all()):
            _log.warning("Finishing %s. Press Ctrl-C again to stop now.", count(waiting, "request"))
        stopping.set()

    allow_many_connections()
    with on_stop_signal(stop):
        async with proxy:
            urls = [proxy.url, *proxy.own_urls.values()]
            with announced(urls, proxy.port, proxy.token) as findable:
                collect_less_often()
                ready(proxy)
                if not findable and not token_known:
                    _log.warning(
                        "This folder is read-only, "
                        "so `ragsnap mode` needs RAGSNAP_TOKEN set on both sides."
                    )
                for note in await proxy.run.notes():
                    _log.warning("%s", note)
                await stopping.wait()


def _in_foreground() -> bool:
    """Tell whether this is the terminal's foreground job, whose children get its Ctrl-C too."""
    if sys.platform == "win32":
        return True
    for stream in range(3):
        with suppress(OSError):
            return os.tcgetpgrp(stream) == os.getpgrp()
    return False


@dataclass(frozen=True, slots=True)
class CommandResult:
    """How a command behind a private proxy ended."""

    status: int  # the command's own, as a shell gives it
    receipt: Receipt

    @property
    def sent_nothing(self) -> bool:
        return not any(self.receipt.counts.values())

    @property
    def exit_status(self) -> int:
        """This is the command's status, or 1 if it succeeded without all its answers frozen."""
        if self.status != 0:
            return self.status
        # An outage is recorded and replays, so it counts as an answer.
        unanswered = any(problem.code != "outage" for problem in self.receipt.problems)
        if self.sent_nothing or unanswered or self.receipt.counts["miss"]:
            return 1
        return 0


async def run_command(proxy: Proxy, argv: Sequence[str]) -> CommandResult:
    """Start the proxy, and run a command whose environment points at it."""
    allow_many_connections()
    async with proxy:
        environment = os.environ | proxy.addresses().variables(proxy.run).with_keys(variables())

        def pass_on(number: int) -> None:
            if number != signal.SIGINT or not _in_foreground():
                child.send_signal(number)

        with on_stop_signal(pass_on, "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2"):
            try:
                child = subprocess.Popen(argv, env=environment)
            except OSError as error:
                raise InputError(
                    f"Cannot run '{argv[0]}': {error.strerror}. The command runs without a shell."
                ) from None
            status = await asyncio.to_thread(child.wait)
        receipt = await proxy.run.receipt(settled=True)
    if status < 0:  # A signal killed it, which a shell reports as 128 plus the signal's number.
        status = 128 - status
    return CommandResult(status, receipt)
