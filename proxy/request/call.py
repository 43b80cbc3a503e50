"""One request on its way through the proxy, and what is decided about it."""

from dataclasses import asdict
from typing import Any, NamedTuple

import orjson

from ...store.rows import Stored
from ...traffic.causes import cause
from ...traffic.content.search import json_answer
from ...traffic.credentials.answers import restore_answer
from ...traffic.errors import InputError, LimitExceeded, RagsnapError
from ...traffic.key import KeyedRequest
from ...traffic.messages import Response, describe
from ...traffic.quality import documents
from ...traffic.rules import Route
from ...traffic.upstream import Service
from ..history import Client
from ..receipt import FailedResponse, Nearest, Outcome, Problem, Rule
from ..runs import Run
from .ignored import ignored_fields


class Call(NamedTuple):
    """A request that has been read and keyed. It holds no socket."""

    run: Run
    service: Service
    keyed: KeyedRequest
    keys: tuple[bytes, ...]  # under which its answer may be stored
    client: Client | None = None  # None for an item of a batch

    @property
    def route(self) -> Route:
        return self.service.upstream.route(self.keyed.request.method, self.keyed.request.path)

    @property
    def is_sequence(self) -> bool:
        return self.route.kind_for(self.keyed.request.method) == "sequence"

    def header(self, name: str) -> str:
        """Return a header as the client sent it, whether or not it counts for the key."""
        return self.client.header(name) if self.client else ""

    def is_free_to_use(self, key: bytes) -> bool:
        """Say whether no other request of the run has been answered from this recorded one."""
        return self.run.history.claims.get(key, self.keyed.key) == self.keyed.key

    def restored(self, stored: Stored) -> Response:
        return restore_answer(stored.answer, self.keyed.secrets)

    def describe(self) -> str:
        return describe(self.keyed.request)

    def quote(self, failure: Response) -> str:
        """Say why an answer failed. Of a stream it is the last event that tells."""
        events = documents(failure)
        body = orjson.dumps(events[-1]) if events else failure.body
        return cause(self.keyed.secrets.scrub(body))

    def problem(self, code: str, message: str, nearest: Nearest | None = None) -> Problem:
        message = self.keyed.secrets.scrub_text(message)
        key = self.keyed.key.hex()
        return Problem(code, key, self.service.name, self.describe(), message, nearest)

    def missed(self, problem: Problem) -> "Decision":
        miss = Failure(400, "miss", problem.message)
        answer = miss.answer(self.service.upstream.error_body, details=asdict(problem))
        return Decision(answer, "miss", problem)

    def failed_with(self, error: "Failure | RagsnapError") -> "Decision":
        failure = as_failure(error)
        return failure.decision(self.service, self.problem(failure.code, str(failure)))

    def check_recordable(self) -> None:
        """Fail before the upstream is paid for an answer that could not be kept."""
        assert self.run.snapshot is not None
        try:
            self.run.snapshot.check_recordable()
        except RagsnapError as error:
            message = f"'{self.service.name}' was not asked, since nothing can be recorded. {error}"
            raise Failure(507, "not_stored", message) from None

    def note_used(self, key: bytes, stored: Stored) -> None:
        if not self.run.plan.is_open_ended:
            self.run.history.claims.setdefault(key, self.keyed.key)
        ignored = None
        if self.run.plan.itemised:
            ignored = ignored_fields(self.service, self.keyed.request)
        self.run.ledger.used(self.service.name, key, stored, ignored)

    def note_failure(self, answer: Response, *, may_be_dead_page: bool) -> None:
        if not self.run.plan.itemised:
            return
        route = self.route
        if answer.status < 400 and route.read and route.read.pages:
            return  # One of several pages is dead, and the others may be there.
        said = self.quote(answer)
        message = self.keyed.secrets.scrub_text(f"{answer.status} on {self.describe()}: {said}")
        self.run.ledger.failures.append(
            FailedResponse(self.service.name, self.keyed.key.hex(), message, may_be_dead_page)
        )


class Kept(NamedTuple):
    """Where in the snapshot an answer is, and how long its upstream took."""

    key: bytes
    position: int
    milliseconds: int | None
    recorded_at: int
    fetched: Response | None = None  # the answer, if the upstream was asked for it just now


class Decision(NamedTuple):
    """What the client gets, and what the receipt says about it."""

    answer: Response | None  # with None, the client's connection is cut
    outcome: Outcome
    problem: Problem | None = None
    failed: bool = False  # the upstream's answer reports a failure, such as a dead page
    rule: Rule | None = None  # by which it was matched, if not exactly
    counts: bool = True  # False for a protocol's own business, which no upstream would be asked
    stored: tuple[Kept, ...] = ()  # what the answer is made of: one, or one for each item
    is_expected: bool = False  # it has `failed` in form only, as "nothing found" may


class Failure(Exception):
    """The proxy itself must say no."""

    def __init__(self, status: int, code: str, message: str, *, retry: bool = False) -> None:
        super().__init__(message)
        self.status, self.code, self.retry = status, code, retry

    def answer(self, template: Any = None, details: object = None) -> Response:
        """Word it like the service's own errors, so that its SDK shows the message."""
        words = {"{message}": f"ragsnap: {self}", "{code}": f"ragsnap_{self.code}"}
        body = _filled(template or {"error": "{message}", "code": "{code}"}, words)
        if details is not None and isinstance(body, dict):
            body["ragsnap"] = details
        answer = json_answer(body, self.status)
        if self.retry:
            return answer
        return Response(answer.status, (*answer.headers, ("x-should-retry", "false")), answer.body)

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
