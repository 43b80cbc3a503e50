"""Reads each request, finds its run and upstream, and accounts for what became of it."""

import asyncio
import time
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

from aiohttp import web
from aiohttp.http import HttpProcessingError

from ...traffic import limits
from ...traffic.errors import RagsnapError
from ...traffic.upstream import Service
from ..control.routes import CONTROL_PREFIX, Control
from ..monitoring import LogEvent, Observer
from ..receipt import Problem
from ..runs import DEFAULT, Run, Runs
from .access import Gate
from .call import Call, CutOff, Decision, Failure, as_failure
from .keys import KeyInput, Keys
from .modes import Decider
from .relay import Relay, arrived_whole
from .replies import MATCH_HEADER, cut_connection, error_reply, paced_reply, whole_reply
from .steps import step_of
from .upstream import UpstreamClient

# Mistyped names are counted together, so that they cannot grow a receipt.
UNKNOWN = "(unknown)"


def _take(target: str, *marks: str) -> tuple[str | None, str]:
    """Split a first path segment that starts with one of the marks from the rest."""
    for mark in marks:
        if target.startswith(mark):
            segment = target[len(mark) :].partition("/")[0].partition("?")[0]
            return segment, target[len(mark) + len(segment) :]
    return None, target


class RequestHandler:
    def __init__(
        self,
        gate: Gate,
        runs: Runs,
        deciders: Mapping[str | None, Decider],
        upstreams: UpstreamClient,
        control: Control,
        *,
        paced: bool,
        observer: Observer | None,
    ) -> None:
        self._gate = gate
        self._runs = runs
        self._deciders = deciders  # by a service's protocol
        self._upstreams = upstreams
        self._control = control
        self._paced = paced
        self._observer = observer
        self._keys = Keys()
        self.working: set[asyncio.Task[None]] = set()
        self.closing = False

    @cached_property
    def _unknown(self) -> Service:
        return Service(UNKNOWN, None, None)

    async def handle(
        self,
        client: web.BaseRequest,
        upstream: str | None = None,
        address: str | None = None,
        usual_run: str = DEFAULT,
    ) -> web.StreamResponse:
        """Serve the address [/~KEY][/@RUN]/UPSTREAM/TARGET.

        On an upstream's own port, the address lacks the upstream's name.
        """
        address, headers = address or client.raw_path, client.headers
        try:
            self._gate.check_host(headers.get("Host", ""))
            if not address.startswith("/"):
                raise Failure(
                    400,
                    "bad_target",
                    "this port is for base URLs. For HTTP_PROXY, use --intercept and the port "
                    "that it prints.",
                )
            key, target = _take(address, "/~")
            if target.startswith(CONTROL_PREFIX):
                return await self._control.handle(client, target.removeprefix(CONTROL_PREFIX))
            self._gate.check_key(key or headers.get("X-Ragsnap-Key"))
            run_name, target = _take(target, "/@", "/%40")  # Chroma's client escapes it.
            if upstream is None:
                upstream, target = _take(target, "/")
                is_browser = upstream in ("", "favicon.ico") and client.method == "GET"
                if is_browser:
                    message = "a base URL ends in an upstream's name; `serve` lists them."
                    raise Failure(404, "no_upstream", message)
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
        service = run.services.get(name) or self._unknown
        call: Call | None = None
        relay: Relay | None = None
        run.enter()
        self.working.add(task := client.task)
        try:
            try:
                body = await _body(client)
                reads = service.matcher.reads
                headers = tuple([pair for pair in client.raw_headers if reads(pair[0])])
                question = KeyInput(
                    service, name, run.plan.repeat, client.method, target, headers, body
                )
                asked = self._keys.recall(question) or await self._keys.identify(
                    question, run.snapshot
                )
            except (Failure, RagsnapError) as error:
                decision = _unreadable(client, service, as_failure(error))
            else:
                relay = Relay(self._upstreams, service, client, base, target, body)
                call = Call(run, service, asked.identity, asked.keys, relay)
                decision = await self._deciders[service.protocol].decide(call, relay)
            reply = await self._reply(client, base, decision, relay)
        finally:
            self.working.discard(task)
            run.leave()
        if decision.counts:
            self._account(run, service, call, decision, reply, began)
        return cut_connection(client) if reply is None else reply

    async def _reply(
        self, client: web.BaseRequest, base: str, decision: Decision, relay: Relay | None
    ) -> web.StreamResponse | None:
        """Return None if the connection must be cut."""
        answer = decision.answer
        if answer is None:
            return None
        if relay is not None and relay.stream is not None:
            # A stream's status has been sent, so any other answer comes too late.
            return await relay.stream.finish() if answer is relay.stream.answer else None
        if decision.rule is not None:
            answer = replace(answer, headers=(*answer.headers, (MATCH_HEADER, decision.rule)))
        if self._paced and answer.chunks:
            return await paced_reply(client, answer, base)
        return whole_reply(client, answer, decision.outcome, base)

    def _account(
        self,
        run: Run,
        service: Service,
        call: Call | None,
        decision: Decision,
        reply: web.StreamResponse | None,
        began: float,
    ) -> None:
        seconds = time.perf_counter() - began
        outcome, problem = decision.outcome, decision.problem
        key = call.keyed.key if call else b""
        run.ledger.count(service.name, outcome)
        rules = service.upstream
        if rules.model and call and not rules.is_model_call(call.keyed.request):
            run.ledger.also_sources.add(service.name)
        if decision.failed and not decision.is_expected and call and decision.answer:
            call.note_failure(decision.answer, may_be_dead_page=problem is None)
        if run.plan.itemised and call:
            run.ledger.steps.append((began, step_of(call, decision, seconds)))
        if decision.rule is not None:
            run.ledger.matched[decision.rule] += 1
        if problem is None:
            run.ledger.answered(key)
        else:
            run.ledger.failed(key, problem)
        if self._control.metrics is not None:
            self._control.metrics.observe(service.name, outcome, seconds)
        status = None if reply is None else reply.status
        self._control.recent.note(run, service.name, call, decision, status, seconds)
        if self._observer is not None:
            event = LogEvent(
                run=run.name,
                upstream=service.name,
                outcome=outcome,
                status=status,
                seconds=seconds,
                request=call.keyed.request if call else None,
                key=key or None,
                problem=problem,
            )
            self._observer(event)


def _unreadable(client: web.BaseRequest, service: Service, failure: Failure) -> Decision:
    request = f"{client.method} {service.name}"
    return failure.decision(service, Problem(failure.code, "", service.name, request, str(failure)))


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
