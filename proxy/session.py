"""The proxy from Python: `with Session("web") as session`, or `async with`."""

import asyncio
import os
import sys
import threading
import urllib.request
import warnings
from collections.abc import Coroutine, Iterable, Iterator, Mapping
from contextlib import AbstractAsyncContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import Any, Self, TypeVar, get_args

from ..store.userfiles.environment import variables
from ..traffic.errors import CheckFailed, InputError, suggestion
from .config import Mode, load_config
from .history import command_mark, run_mark
from .intercept.lazy_roots import loaded_lazily
from .receipt import Receipt, idle_models_note, unrecorded_warning
from .runs import first_plan
from .server import Options, Proxy
from .startup.here import hooked, spare_threads_of

_SILENT = (
    "Nothing came through ragsnap, so whatever was asked was live. Give clients the session's "
    "URLs, or pass intercept=True and create them inside the session."
)
T = TypeVar("T")


class LoopThread:
    """An event loop in a thread of its own, through which synchronous code uses a server."""

    def __enter__(self) -> Self:
        self._loop = asyncio.new_event_loop()
        spare_threads_of(self._loop)
        self.thread = threading.Thread(target=self._loop.run_forever, name="ragsnap", daemon=True)
        self.thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.run(self._loop.shutdown_default_executor())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self.thread.join()
        self._loop.close()

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    @contextmanager
    def entered(self, manager: AbstractAsyncContextManager[T]) -> Iterator[T]:
        value = self.run(manager.__aenter__())
        try:
            yield value
        except BaseException as error:
            self.run(manager.__aexit__(type(error), error, error.__traceback__))
            raise
        self.run(manager.__aexit__(None, None, None))


class MissError(CheckFailed):
    """A request was not in the snapshot. The message compares it with the nearest one that is."""


@contextmanager
def environment_set(settings: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in settings}
    os.environ.update(settings)
    # `urlopen` keeps the proxy settings of its first call.
    opener = vars(urllib.request).get("_opener")
    if "NO_PROXY" in settings:
        urllib.request.install_opener(None)
    try:
        yield
    finally:
        if "NO_PROXY" in settings:
            urllib.request.install_opener(opener)
        for name, value in before.items():
            os.environ.pop(name, None)
            if value is not None:
                os.environ[name] = value


def _mark(name: str | None) -> str:
    """A run with no name of its own is known by its test, or else by its script."""
    if name is not None:
        return run_mark(name, "session")
    if test := os.environ.get("PYTEST_CURRENT_TEST"):
        return run_mark(test.rpartition(" ")[0], "pytest")
    return command_mark(sys.argv)


class Session:
    """A private proxy with one run.

    Leaving it raises `MissError` if there was a miss, even one that the client swallowed. The proxy
    has a thread of its own, so synchronous clients work inside `async with` too.

    `upstreams` adds to or overrides the config's URLs, and those in `live` are never frozen. With
    `set_environment`, the variables of `environment()` are set in this process meanwhile, and a
    client with an upstream's address hard-coded is frozen too. `intercept` does the same, and in
    replay also refuses every other host. `sites` are patterns of hosts whose pages are recorded;
    they, or a snapshot that holds pages, turn `intercept` on. `name` tells apart those sessions of
    one script that make the same write, and get different ids for it.
    """

    def __init__(
        self,
        snapshot: str | os.PathLike[str] | None = None,
        *,
        mode: Mode = "replay",
        config: str | os.PathLike[str] | None = None,
        upstreams: Mapping[str, str] | None = None,
        live: Iterable[str] = (),
        sites: Iterable[str] = (),
        set_environment: bool = False,
        intercept: bool = False,
        allow_misses: bool = False,
        name: str | None = None,
    ) -> None:
        if mode not in get_args(Mode):
            raise InputError(f"There is no mode '{mode}'. {suggestion(mode, get_args(Mode))}")
        pairs = [f"{name}={url}" for name, url in (upstreams or {}).items()]
        self._config = load_config(
            Path(config) if config else None,
            upstreams=pairs,
            mode=mode,
            snapshot=None if snapshot is None else os.fspath(snapshot),
            sites=(sites,) if isinstance(sites, str) else sites,
        )
        self._live = (live,) if isinstance(live, str) else tuple(live)
        self._options = Options(intercept=intercept, guard=set_environment, intercept_pages=True)
        self._set_environment = set_environment
        self._allow_misses = allow_misses
        self._name = name
        self._stack = ExitStack()
        self._running: tuple[LoopThread, Proxy] | None = None
        self._last: Receipt | None = None

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            plan = first_plan(self._config, self._live, mark=_mark(self._name))
            proxy = Proxy.private(self._config, plan, self._options)
            loop = stack.enter_context(LoopThread())
            self._running = loop, stack.enter_context(loop.entered(proxy))
            if self._set_environment or proxy.intercepts:
                stack.enter_context(environment_set(self.environment()))
                stack.enter_context(hooked(loop.thread))
                if trust_file := proxy.addresses().trust_file:
                    stack.enter_context(loaded_lazily(trust_file))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with self._stack:
            self._last = receipt = self.receipt()
            loop, proxy = self._parts()
            if proxy.intercepts:  # Otherwise other hosts are meant to be live.
                loop.run(proxy.run.note_unrecorded(receipt.strays))
            self._running = None
        if kind is None and not any(receipt.counts.values()):
            warnings.warn(_SILENT, stacklevel=2)
        if receipt.unrecorded:
            warnings.warn(unrecorded_warning(receipt.snapshot, receipt.unrecorded), stacklevel=2)
        if receipt.mode == "record" and receipt.idle_models:
            warnings.warn(idle_models_note(receipt.idle_models), stacklevel=2)
        if passed := [host for host, verdict in receipt.hosts.items() if verdict == "passed"]:
            message = (
                f"ragsnap did not record {', '.join(passed)}, which replay will refuse. "
                "To record a host's pages, name it in `sites`."
            )
            warnings.warn(message, stacklevel=2)
        # A miss is the likely cause of an exception in the block, but not of a Ctrl-C or an exit.
        interrupted = kind is not None and not issubclass(kind, Exception)
        if receipt.misses and not self._allow_misses and not interrupted:
            raise MissError("\n".join(receipt.misses))

    async def __aenter__(self) -> Self:
        return await asyncio.to_thread(self.__enter__)

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        await asyncio.to_thread(self.__exit__, kind)

    def _parts(self) -> tuple[LoopThread, Proxy]:
        if self._running is None:
            raise InputError("The session is not running. Use it in a `with` block.")
        return self._running

    def url(self, upstream: str) -> str:
        """Return the base URL to give this upstream's client."""
        _, proxy = self._parts()
        if upstream not in proxy.run.services:
            raise InputError(
                f"There is no upstream '{upstream}'. {suggestion(upstream, proxy.run.services)}"
            )
        return proxy.addresses().base_url(proxy.run, upstream)

    def environment(self) -> dict[str, str]:
        """Return what `ragsnap run` would set: base URLs, and in replay a dummy for unset keys."""
        _, proxy = self._parts()
        return proxy.addresses().variables(proxy.run).with_keys(variables())

    def receipt(self) -> Receipt:
        """Return the receipt so far or, after the block, the final one."""
        if self._running is None and self._last is not None:
            return self._last
        loop, proxy = self._parts()
        return loop.run(proxy.run.receipt(settled=True))
