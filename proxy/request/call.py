"""One request on its way through the proxy."""

from dataclasses import dataclass

from aiohttp import StreamReader, web

from ...traffic import limits
from ...traffic.key import KeyedRequest
from ...traffic.messages import Request, describe
from ...traffic.upstream import Service
from ..receipt import Nearest, Outcome, Problem
from ..runs import Run


@dataclass(slots=True)
class Call:
    client: web.BaseRequest
    run: Run
    service: Service
    base: str  # the path under which this client reaches the upstream
    target: str
    body: bytes
    identity: KeyedRequest
    keys: tuple[bytes, ...]
    outcome: Outcome = "error"
    problem: Problem | None = None

    def as_sent(self) -> Request:
        """Credentials and all."""
        headers = tuple([(field.lower(), value) for field, value in self.client.headers.items()])
        return Request(self.service.name, self.client.method, self.target, headers, self.body)

    def describe(self) -> str:
        return describe(self.identity.request)

    def trouble(self, code: str, message: str, nearest: Nearest | None = None) -> None:
        message = self.identity.secrets.scrub_text(message)
        self.problem = Problem(
            code, self.identity.key.hex(), self.service.name, self.describe(), message, nearest
        )


class Failure(Exception):
    """The proxy itself must say no."""

    def __init__(self, status: int, code: str, message: str, *, retry: bool = False) -> None:
        super().__init__(message)
        self.status, self.code, self.retry = status, code, retry


class CutOff(Failure):
    """An answer broke off, so the client's connection must break too."""

    def __init__(self, message: str) -> None:
        super().__init__(502, "cut_off", message)


def arrived_whole(content: StreamReader) -> bytes | None:
    """A body that came with its head, as most do, and so needs no waiting and no watch on its size."""
    if (
        content.is_eof()
        and content.total_bytes <= limits.INLINE_BYTES
        and content.exception() is None
    ):
        return content.read_nowait()
    return None
