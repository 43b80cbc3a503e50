"""One request on its way through the proxy."""

from dataclasses import dataclass

from aiohttp import web

from ..traffic.matching import Identity
from ..traffic.messages import Request
from ..traffic.text import describe
from .receipt import Nearest, Outcome, Problem
from .runs import Run
from .service import Service


@dataclass(slots=True)
class Call:
    client: web.BaseRequest
    run: Run
    service: Service
    base: str  # the path under which this client reaches the upstream
    request: Request  # as it was sent, credentials and all
    identity: Identity
    keys: tuple[bytes, ...]
    outcome: Outcome = "error"
    problem: Problem | None = None

    def describe(self) -> str:
        return describe(self.identity.request)

    def trouble(self, code: str, message: str, nearest: Nearest | None = None) -> None:
        message = self.identity.secrets.scrub_text(message)
        self.problem = Problem(code, self.identity.key.hex(), self.service.name, self.describe(), message, nearest)


class Failure(Exception):
    """The proxy itself must say no."""

    def __init__(self, status: int, code: str, message: str, *, retry: bool = False) -> None:
        super().__init__(message)
        self.status, self.code, self.retry = status, code, retry


class CutOff(Failure):
    """An answer broke off, so the client's connection must break too."""

    def __init__(self, message: str) -> None:
        super().__init__(502, "cut_off", message)
