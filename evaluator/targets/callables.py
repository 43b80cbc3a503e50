"""A Python callable as the target, called in the process of whoever asked for the evaluation.

It finds its run in that process's variables, of which there is one set. So cases go one by one.
"""

import asyncio
import inspect
import queue
import threading
from collections.abc import Callable, Coroutine, Mapping
from concurrent.futures import Future, wait
from contextlib import ExitStack
from functools import cache
from typing import Any, TypeVar

from ...proxy.session import environment_set
from ...traffic.errors import InputError
from ...traffic.text import shorten
from ..cases.load import Case
from .base import CaseError, Retrieved, Surroundings, Target
from .results import NAME_FIELDS, TEXT_FIELDS, read_result
from .worker import awaited, called, describe, plain_result

T = TypeVar("T")


@cache
def _loop_of_callables() -> asyncio.AbstractEventLoop:
    """One loop serves every evaluation, since async clients are bound to theirs.

    It is not the proxy's, which a blocking call in a coroutine would stop from answering it.
    """
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="ragsnap-callables", daemon=True).start()
    return loop


class CallingThread:
    """Lets an evaluation run elsewhere, while the thread that waits for it makes its calls.

    So a function may use what is bound to that thread, such as a SQLite connection, and the
    thread may have an event loop running.
    """

    def __init__(self) -> None:
        self._calls: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = queue.SimpleQueue()

    def submit(self, call: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        self._calls.put((call, future))
        return future

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        loop = asyncio.new_event_loop()
        task = loop.create_task(work)

        def evaluate() -> None:
            with asyncio.Runner(loop_factory=lambda: loop) as runner:
                runner.run(asyncio.wait([task]))

        thread = threading.Thread(target=evaluate, name="ragsnap", daemon=True)
        thread.start()
        try:
            while not task.done():
                self._make_a_call()
        except BaseException:  # Ctrl-C. The evaluation must still close its snapshot.
            loop.call_soon_threadsafe(task.cancel)
            raise
        finally:
            thread.join()
        return task.result()

    def _make_a_call(self) -> None:
        try:
            call, future = self._calls.get(timeout=0.02)
        except queue.Empty:
            return
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(call())
            except BaseException as error:
                future.set_exception(error if isinstance(error, CaseError) else CaseError(error))
                if not isinstance(error, CaseError):
                    raise


class CallableTarget(Target):
    def __init__(
        self,
        function: Callable[..., Any],
        thread: CallingThread,
        params: Mapping[str, Any],
        around: Surroundings,
    ) -> None:
        self._function, self._thread, self._params, self._around = function, thread, params, around
        self._call: Future[Any] | None = None

    async def prepare(self) -> None:
        try:
            inspect.signature(self._function).bind_partial("prompt", **self._params)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"Cannot call the target: {error}. It takes the prompt, and `params` by name."
            ) from None

    async def retrieve(self, case: Case) -> Retrieved:
        stop: Future[None] = Future()
        ours = threading.current_thread()
        self._call = self._thread.submit(lambda: self._ask(case, stop, ours))
        try:
            return read_result(await asyncio.wrap_future(self._call))
        finally:
            stop.set_result(None)

    async def settle(self) -> None:
        """A plain function cannot be stopped, and its late requests are not the next case's."""
        while self._call and not self._call.done():
            await asyncio.sleep(0.01)

    close = settle

    def _ask(self, case: Case, stop: Future[None], proxy_thread: threading.Thread) -> object:
        around = self._around
        with ExitStack() as stack:
            stack.enter_context(environment_set(around.variables.with_keys(around.secrets)))
            stack.enter_context(around.watched_here(proxy_thread))
            try:
                result = called(self._function, case.prompt, case.turns, self._params)
                if inspect.isawaitable(result) or inspect.isasyncgen(result):
                    result = _result_of(result, stop)
                return plain_result(result, [*NAME_FIELDS, *TEXT_FIELDS])
            except (Exception, SystemExit) as error:
                raise CaseError(shorten(describe(error, [__file__]), 600)) from None


def _result_of(pending: object, stop: Future[None]) -> object:
    async def guarded() -> object:
        try:
            return await awaited(pending)
        except SystemExit as error:  # It would end the loop, which later cases need.
            raise RuntimeError(f"the function exited with {error.code}") from error

    future = asyncio.run_coroutine_threadsafe(guarded(), _loop_of_callables())
    try:
        either: list[Future[Any]] = [future, stop]
        wait(either, return_when="FIRST_COMPLETED")
    finally:
        future.cancel()
    return future.result()
