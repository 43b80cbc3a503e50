"""`ragsnap run`: one command behind a private proxy."""

import asyncio
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from ..traffic.errors import InputError
from .child import child_settings
from .control.routes import settled_status
from .lifetime import allow_many_connections, on_stop_signal
from .server import Proxy
from .variables import variables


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
        environment = os.environ | child_settings(proxy.addresses().variables(proxy.run), variables())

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
