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
from typing import Any, TypeVar

from ..traffic.errors import InputError
from ..traffic.text import count
from .child import child_settings
from .control.discovery import announced
from .control.routes import notes, settled_status
from .server import Proxy
from .variables import variables

_log = logging.getLogger("ragsnap")
T = TypeVar("T")


def run_async(main: Coroutine[Any, Any, T]) -> T:
    """On uvloop where it exists."""
    try:
        from uvloop import new_event_loop
    except ImportError:
        return asyncio.run(main)
    with asyncio.Runner(loop_factory=new_event_loop) as runner:
        return runner.run(main)


@contextmanager
def on_stop_signal(react: Callable[[int], None], *others: str) -> Iterator[None]:
    """Call `react` in the event loop on each Ctrl-C or SIGTERM. Unlike the loop's own way, this works on Windows."""
    loop = asyncio.get_running_loop()
    numbers = [
        getattr(signal, name) for name in ("SIGINT", "SIGTERM", *others) if hasattr(signal, name)
    ]
    previous = [
        signal.signal(n, lambda number, _: loop.call_soon_threadsafe(react, number))
        for n in numbers
    ]
    try:
        yield
    finally:
        for number, handler in zip(numbers, previous, strict=True):
            signal.signal(number, handler)


def collect_less_often() -> None:
    """What is loaded by now stays, and a cache is no garbage: by default the collector keeps walking through both."""
    gc.freeze()
    gc.set_threshold(20_000, 20, 100)


def allow_many_connections() -> None:
    """macOS starts a process with 256 file handles, and each proxied request takes two."""
    with suppress(ImportError, ValueError, OSError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = 10240 if hard == resource.RLIM_INFINITY else min(hard, 10240)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


async def serve_until_stopped(
    proxy: Proxy, ready: Callable[[Proxy], None], *, token_known: bool
) -> None:
    """The first signal finishes what is in flight, and a second does not wait for it."""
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
            with announced(
                [proxy.url, *proxy.own_urls.values()], proxy.port, proxy.token
            ) as findable:
                collect_less_often()
                ready(proxy)
                if not findable and not token_known:
                    _log.warning(
                        "This folder is read-only, so `ragsnap mode` needs RAGSNAP_TOKEN set on both sides."
                    )
                for note in await notes(proxy.run):
                    _log.warning("%s", note)
                await stopping.wait()


def _in_foreground() -> bool:
    """Then the terminal has sent its Ctrl-C to the command too."""
    if sys.platform == "win32":
        return True
    for stream in range(3):
        with suppress(OSError):
            return os.tcgetpgrp(stream) == os.getpgrp()
    return False


async def run_command(proxy: Proxy, argv: Sequence[str]) -> tuple[int, dict[str, Any]]:
    """Returns the command's exit status, as a shell gives it, and the receipt."""
    allow_many_connections()
    async with proxy:
        environment = os.environ | child_settings(
            proxy.addresses().variables(proxy.run), variables()
        )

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
        receipt = await settled_status(proxy.run)
        proxy.impatient.set()
    return (128 - status if status < 0 else status), receipt
