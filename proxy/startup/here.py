"""The Python hook in ragsnap's own process, where it must leave the proxy's connections alone."""

import asyncio
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Thread

from . import HOOK_VARIABLE, ragsnap_hook


def spare_threads_of(loop: asyncio.AbstractEventLoop) -> None:
    """Keep the hook from the threads in which a proxy's loop looks names up."""
    loop.set_default_executor(ThreadPoolExecutor(initializer=ragsnap_hook.spare_this_thread))


@contextmanager
def hooked(proxy_thread: Thread) -> Iterator[None]:
    """Hook this process meanwhile, as one that it starts would be."""
    if not (url := os.environ.get(HOOK_VARIABLE)):
        yield
        return
    stop = ragsnap_hook.start(url, proxy_thread)
    try:
        yield
    finally:
        stop()
