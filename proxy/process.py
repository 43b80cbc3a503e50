"""ragsnap's commands as processes: the event loop, signals and the exit status."""

import asyncio
import gc
import logging
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Coroutine, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from types import FrameType
from typing import Any, TypeVar

from ..store.lock import WriteLock
from ..store.snapshot import Snapshot
from ..store.userfiles.environment import variables
from ..traffic.errors import InputError, RagsnapError
from ..traffic.text import count
from .control.discovery import announced
from .logstream import never_blocking
from .programs import kill_tree, resolved
from .receipt import Bypasses, Receipt
from .runs import Run
from .server import Proxy

_log = logging.getLogger("ragsnap")
_ENDING_SECONDS = 5
T = TypeVar("T")


class Stopped(SystemExit):
    """SIGTERM or SIGHUP ended the work, which has cleaned up. The status is a shell's for that."""


def run_async(main: Coroutine[Any, Any, T]) -> T:
    """Run a command's coroutine, on uvloop where that is installed.

    SIGTERM and SIGHUP cancel it as Ctrl-C does, so that it stops the processes it has started.
    """
    received: list[int] = []

    async def stoppable() -> T:
        task = asyncio.current_task()

        def stop(number: int) -> None:
            # A closing terminal sends several, and a second one would cut the cleaning up short.
            if task is not None and not received:
                received.append(number)
                task.cancel()

        with on_signals(stop, "SIGTERM", "SIGHUP"):
            return await main

    try:
        with never_blocking("stderr"), asyncio.Runner(loop_factory=_new_loop) as runner:
            return runner.run(stoppable())
    finally:
        if received:
            raise Stopped(128 + received[0]) from None


def _new_loop() -> asyncio.AbstractEventLoop:
    try:
        from uvloop import new_event_loop
    except ImportError:
        return asyncio.new_event_loop()
    return new_event_loop()


@contextmanager
def on_signals(react: Callable[[int], None], *names: str) -> Iterator[None]:
    """Call `react` in the event loop on each of these signals that the system has.

    Unlike the loop's own `add_signal_handler`, this works on Windows.
    """
    loop = asyncio.get_running_loop()

    def handle(number: int, _: FrameType | None) -> None:
        loop.call_soon_threadsafe(react, number)

    previous = {}
    for name in names:
        number = getattr(signal, name, None)
        if number is None or threading.current_thread() is not threading.main_thread():
            continue
        under_nohup = name == "SIGHUP" and signal.getsignal(number) == signal.SIG_IGN
        if not under_nohup:
            previous[number] = signal.signal(number, handle)
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def on_stop_signal(react: Callable[[int], None], *others: str) -> AbstractContextManager[None]:
    """Call `react` on each Ctrl-C, SIGTERM or other named signal."""
    return on_signals(react, "SIGINT", "SIGTERM", *others)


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


async def run_to_end(argv: Sequence[str], folder: Path, environment: Mapping[str, str]) -> int:
    """Run a command with its output on stderr, and return its status. Cancelling this ends it."""
    # At a terminal it may ask for a password, and gets Ctrl-C and a hangup from there. Elsewhere
    # it gets a session, through which all that it has started can be ended.
    apart = not _in_foreground()
    process = await asyncio.create_subprocess_exec(
        *resolved(argv, environment, folder),
        cwd=folder,
        env=environment,
        stdout=2,
        start_new_session=apart,
    )

    def end(*, by_force: bool) -> None:
        with suppress(ProcessLookupError, PermissionError):
            if sys.platform == "win32":
                kill_tree(process.pid)
            elif apart:
                os.killpg(process.pid, signal.SIGKILL if by_force else signal.SIGTERM)
            elif by_force:
                process.kill()
            else:
                process.terminate()

    try:
        return await process.wait()
    except asyncio.CancelledError:
        end(by_force=False)
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(process.wait(), _ENDING_SECONDS)
        finally:
            end(by_force=True)
        raise


@dataclass(frozen=True, slots=True)
class CommandResult:
    """How a command behind a private proxy ended."""

    status: int  # the command's own, as a shell gives it
    receipt: Receipt
    discarded: bool = False  # the run failed, and the empty snapshot that it had made is gone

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


def inherited_environment() -> dict[str, str]:
    """Return this process's environment for a pipeline.

    Python's hash seed is fixed unless the user has set it, since the order of a set can reach a
    prompt, which would then miss.
    """
    return {**os.environ, "PYTHONHASHSEED": os.environ.get("PYTHONHASHSEED") or "0"}


async def run_command(proxy: Proxy, argv: Sequence[str]) -> CommandResult:
    """Start the proxy, and run a command whose environment points at it."""
    allow_many_connections()
    run, result = None, None
    try:
        async with proxy:
            run = proxy.run
            result = await _run_behind(proxy, argv)
    finally:
        # Left behind, an empty snapshot would pass for a recording.
        has_failed = result is None or result.exit_status != 0
        discarded = has_failed and run is not None and _discard_if_empty(run)
    if discarded:
        return replace(result, receipt=replace(result.receipt, snapshot_id=None), discarded=True)
    return result


def _discard_if_empty(run: Run) -> bool:
    """Remove the snapshot that an ended run has made, unless anyone has recorded into it."""
    if not run.made_snapshot or run.snapshot is None:
        return False
    path = run.snapshot.path
    with suppress(RagsnapError, OSError), WriteLock(path):
        with Snapshot(path) as snapshot:
            if snapshot.count():
                return False
        path.unlink()
        return True
    return False


async def _run_behind(proxy: Proxy, argv: Sequence[str]) -> CommandResult:
    from .bypass import watching

    bypasses = Bypasses()
    async with watching(proxy.config.allow_hosts) as watch:
        pointers = proxy.addresses().variables(proxy.run)
        environment = inherited_environment() | pointers.with_keys(variables())
        await watch.expect([proxy.url, *proxy.own_urls.values(), *pointers.settings.values()])

        def pass_on(number: int) -> None:
            if number == signal.SIGINT and _in_foreground():
                return
            if sys.platform == "win32":
                kill_tree(child.pid)
            else:
                child.send_signal(number)

        with on_stop_signal(pass_on, "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2"):
            try:
                child = subprocess.Popen(resolved(argv, environment), env=environment)
            except OSError as error:
                raise InputError(
                    f"Cannot run '{argv[0]}': {error.strerror}. The command runs without a shell."
                ) from None
            with watch.following(child.pid, bypasses):
                status = await asyncio.to_thread(child.wait)
        receipt = await proxy.run.receipt(settled=True)
    bypasses.include(receipt)
    await proxy.run.note_unrecorded(bypasses.strays)
    for warning in bypasses.warnings:
        _log.warning("%s", warning)
    receipt = replace(
        receipt,
        hosts={**bypasses.hosts, **receipt.hosts},
        strays=bypasses.strays,
        warnings=(*receipt.warnings, *bypasses.warnings),
    )
    if status < 0:  # A signal killed it, which a shell reports as 128 plus the signal's number.
        status = 128 - status
    return CommandResult(status, receipt)
