"""Keeps slow work off the event loop."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from ...traffic import limits

T = TypeVar("T")


async def off_loop_if_large(size: int, work: Callable[[], T]) -> T:
    """Do the work in a thread if it is on many bytes, so that other clients are still served."""
    return await asyncio.to_thread(work) if size > limits.INLINE_BYTES else work()
