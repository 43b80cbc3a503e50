"""Reads each request, finds its run and upstream, and accounts for what became of it."""

import asyncio
import time

from aiohttp import web
from aiohttp.http import HttpProcessingError

from ...traffic import limits
from ...traffic.errors import InputError, LimitExceeded, RagsnapError
from ...traffic.upstream import Service
from ..control.routes import CONTROL_PREFIX, Control
from ..monitoring import Event, Observer
from ..receipt import Problem
from ..runs import DEFAULT, Run, Runs
from .access import Gate
from .call import Call, CutOff, Failure, arrived_whole
from .keys import Identifier, question
from .modes import Modes
from .replies import cut_connection, error_reply

UNKNOWN = "(unknown)"  # mistyped names are counted together, so that they cannot grow a receipt


def _take(target: str, mark: str) -> tuple[str | None, str]:
    """Split a first path segment that starts with `mark` from the rest."""
    if not target.startswith(mark):
        return None, target
    segment = target[len(mark) :].partition("/")[0].partition("?")[0]
    return segment, target[len(mark) + len(segment) :]


class RequestHandler:
    def __init__(
        self, gate: Gate, runs: Runs, modes: Modes, control: Control, observer: Observer | None
    ) -> None:
        self._gate, self._runs, self._modes, self._control = gate, runs, modes, control
        self._observer = observer
        self._unknown = Service(UNKNOWN, None, None)
        self._identifier = Identifier()
        self.working: set[asyncio.Task[None]] = set()
        self.closing = False

    async def handle(
        self,
        client: web.BaseRequest,
        upstream: str | None = None,
        address: str | None = None,
        usual_run: str = DEFAULT,
    ) -> web.StreamResponse:
        """The address is [/~KEY][/@RUN]/UPSTREAM/TARGET. On an upstream's own port, its name is left out."""
        address, headers = address or client.raw_path, client.headers
        try:
            self._gate.check_host(headers.get("Host", ""))
            if not address.startswith("/"):
                raise Failure(
                    400,
                    "bad_target",
                    "this port is for base URLs. For HTTP_PROXY, use --intercept.",
                )
            key, target = _take(address, "/~")
            if target.startswith(CONTROL_PREFIX):
                return await self._control.handle(client, target.removeprefix(CONTROL_PREFIX))
            self._gate.check_key(key or headers.get("X-Ragsnap-Key"))
            run_name, target = _take(target, "/@")
            if upstream is None:
                upstream, target = _take(target, "/")
                if (
                    upstream in ("", "favicon.ico") and client.method == "GET"
                ):  # a browser, and no miss
                    raise Failure(
                        404,
                        "no_upstream",
                        "a base URL ends in an upstream's name; `serve` lists them.",
                    )
            run_name = run_name or headers.get("X-Ragsnap-Run") or usual_run
            run = self._runs.get(run_name) or await self._runs.join(run_name)
        except Failure as failure:
            return error_reply(failure)
        except RagsnapError as error:
            return error_reply(Failure(400, "bad_run", str(error)))
        return await self.serve(
            client, run, upstream or "", address[: len(address) - len(target)], target
        )

    async def serve(
        self, client: web.BaseRequest, run: Run, name: str, base: str, target: str
    ) -> web.StreamResponse:
        if self.closing:
            return cut_connection(client)
        began = time.perf_counter()
        service = run.services.get(name, self._unknown)
        call: Call | None = None
        problem: Problem | None = None
        run.in_flight += 1
        self.working.add(task := client.task)
        try:
            body = await _body(client)
            asking = question(client, service, name, run.plan.repeat, target, body)
            asked = self._identifier.recall(asking) or await self._identifier.identify(asking)
            call = Call(client, run, service, base, target, body, asked.identity, asked.keys)
            reply: web.StreamResponse | None = self._modes.from_memory(call)
            if reply is None:
                reply = await self._modes.answer(call)
            status: int | None = reply.status
        except (Failure, RagsnapError) as error:
            failure = _as_failure(error)
            if call is None:
                problem = Problem(
                    failure.code, "", service.name, f"{client.method} {service.name}", str(failure)
                )
            else:
                call.outcome = "error"
                call.trouble(failure.code, str(failure))
            if isinstance(failure, CutOff):
                reply, status = cut_connection(client), None
            else:
                reply, status = error_reply(failure, service.upstream.error_body), failure.status
        finally:
            self.working.discard(task)
            run.leave()

        outcome, key, problem = (
            (call.outcome, call.identity.key, call.problem) if call else ("error", b"", problem)
        )
        run.ledger.count(service.name, outcome)
        if problem is None:
            run.ledger.answered(key)
        else:
            run.ledger.failed(key, problem)
        seconds = time.perf_counter() - began
        self._control.metrics.observe(service.name, outcome, seconds)
        if self._observer is not None:
            redacted = call.identity.request if call else None
            self._observer(
                Event(
                    run.name, service.name, outcome, status, seconds, redacted, key or None, problem
                )
            )
        return reply


def _as_failure(error: Failure | RagsnapError) -> Failure:
    if isinstance(error, Failure):
        return error
    if isinstance(error, InputError):
        return Failure(
            400, "limit" if isinstance(error, LimitExceeded) else "bad_request", str(error)
        )
    return Failure(500, "snapshot", str(error))


async def _body(client: web.BaseRequest) -> bytes:
    if (body := arrived_whole(client.content)) is not None:
        return body
    too_large = (client.content_length or 0) > limits.BODY_BYTES
    pieces: list[bytes] = []
    size = 0
    try:
        if not too_large and client.headers.get("Expect", "").lower() == "100-continue":
            await client.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            client.writer.output_size = 0  # the reply proper has not begun
        while not too_large and not client.content.at_eof():
            pieces.append(await client.content.readany())
            size += len(pieces[-1])
            too_large = size > limits.BODY_BYTES
    except (ConnectionError, web.RequestPayloadError, HttpProcessingError):
        raise CutOff("the client's request broke off.") from None
    if too_large:
        raise Failure(413, "too_large", f"the request is larger than {limits.body_limit()}.")
    return b"".join(pieces)
