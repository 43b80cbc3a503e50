"""One request on its way through the proxy, and what is decided about it."""

from typing import Any, NamedTuple

from ...traffic.errors import InputError, LimitExceeded, RagsnapError
from ...traffic.key import KeyedRequest
from ...traffic.messages import Answer, describe
from ...traffic.protocols.search import json_answer
from ...traffic.upstream import Service
from ..receipt import Nearest, Outcome, Problem
from ..runs import Run


class Call(NamedTuple):
    """A request that has been read and keyed. It holds no socket."""

    run: Run
    service: Service
    keyed: KeyedRequest
    keys: tuple[bytes, ...]  # under which its answer may be stored

    def describe(self) -> str:
        return describe(self.keyed.request)

    def problem(self, code: str, message: str, nearest: Nearest | None = None) -> Problem:
        message = self.keyed.secrets.scrub_text(message)
        key = self.keyed.key.hex()
        return Problem(code, key, self.service.name, self.describe(), message, nearest)


class Decision(NamedTuple):
    """What the client gets, and what the receipt says about it."""

    answer: Answer | None  # with None, the client's connection is cut
    outcome: Outcome
    problem: Problem | None = None


class Failure(Exception):
    """The proxy itself must say no."""

    def __init__(self, status: int, code: str, message: str, *, retry: bool = False) -> None:
        super().__init__(message)
        self.status, self.code, self.retry = status, code, retry

    def answer(self, template: Any = None, details: object = None) -> Answer:
        """Word it like the service's own errors, so that its SDK shows the message."""
        words = {"{message}": f"ragsnap: {self}", "{code}": f"ragsnap_{self.code}"}
        body = _filled(template or {"error": "{message}", "code": "{code}"}, words)
        if details is not None and isinstance(body, dict):
            body["ragsnap"] = details
        answer = json_answer(body, self.status)
        if self.retry:
            return answer
        return Answer(answer.status, (*answer.headers, ("x-should-retry", "false")), answer.body)

    def decision(self, service: Service, problem: Problem) -> Decision:
        return Decision(self.answer(service.upstream.error_body), "error", problem)


class CutOff(Failure):
    """An answer broke off, so the client's connection must break too."""

    def __init__(self, message: str) -> None:
        super().__init__(502, "cut_off", message)

    def decision(self, service: Service, problem: Problem) -> Decision:
        return Decision(None, "error", problem)


def as_failure(error: Failure | RagsnapError) -> Failure:
    if isinstance(error, Failure):
        return error
    if isinstance(error, LimitExceeded):
        return Failure(400, "limit", str(error))
    if isinstance(error, InputError):
        return Failure(400, "bad_request", str(error))
    return Failure(500, "snapshot", str(error))


def _filled(template: Any, words: dict[str, str]) -> Any:
    if isinstance(template, dict):
        return {name: _filled(value, words) for name, value in template.items()}
    if isinstance(template, list):
        return [_filled(item, words) for item in template]
    return words.get(template, template)
