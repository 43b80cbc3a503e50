"""Ports, and the HTTP servers behind them."""

import asyncio
import errno
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress

from aiohttp import web
from aiohttp.http import HttpProcessingError

from ..traffic import limits
from ..traffic.errors import InputError

Handler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]

_http_log = logging.getLogger("ragsnap.http")


def _without_request_text(record: logging.LogRecord) -> bool:
    """Keep a malformed request out of the log: aiohttp quotes it, credentials and all."""
    if record.exc_info and isinstance(error := record.exc_info[1], HttpProcessingError):
        record.msg = "Refused a request that is not valid HTTP (%s)."
        record.args = (type(error).__name__,)
        record.exc_info = None
    return True


_http_log.addFilter(_without_request_text)


def http_server(handler: Handler) -> web.Server:
    return web.Server(
        handler,
        access_log=None,
        logger=_http_log,
        auto_decompress=False,
        max_line_size=limits.LINE_BYTES,
        max_field_size=limits.LINE_BYTES,
    )


class Listeners:
    """Binds ports first and serves them later, so that one in use stops a start early."""

    def __init__(self) -> None:
        self._bound: list[tuple[asyncio.Server, web.Server]] = []

    async def bind(
        self,
        server: web.Server,
        host: str,
        port: int,
        setting: str,
        protocol: Callable[[], asyncio.Protocol] | None = None,
    ) -> int:
        """Bind a port and return its number. `setting` tells the user where it was chosen."""
        loop = asyncio.get_running_loop()
        try:
            listener = await loop.create_server(
                protocol or server, host, port, backlog=2048, start_serving=False
            )
        except OSError as error:
            cause = "the port is in use" if error.errno == errno.EADDRINUSE else error.strerror
            raise InputError(
                f"Cannot listen on {host}:{port}: {cause}. Stop what uses it, or change {setting}."
            ) from None
        self._bound.append((listener, server))
        return int(listener.sockets[0].getsockname()[1])

    async def start(self) -> None:
        for listener, _ in self._bound:
            await listener.start_serving()

    def stop_accepting(self) -> None:
        for listener, _ in self._bound:
            listener.close()

    async def close_connections(self, patience: float) -> None:
        for _, server in self._bound:
            server.pre_shutdown()
            with suppress(TimeoutError):
                await server.shutdown(timeout=patience)
