"""Replay, record and live: decides where each answer comes from."""

import asyncio
import logging
import time
from dataclasses import asdict

from aiohttp import web

from ...store.snapshot import Stored
from ...traffic import limits
from ...traffic.credentials import redact_answer
from ...traffic.messages import Answer, Exchange
from ...traffic.rules import Route
from ..approximate.answers import Approximations
from ..config import Config
from .call import Call, Failure
from .misses import MissExplainer
from .relay import note_failure, relay
from .replies import error_reply, paced_reply, whole_reply
from .upstream import UpstreamClient

_log = logging.getLogger("ragsnap")

Flight = asyncio.Future[Stored | Failure | None]
"""An upstream call that identical requests wait for. With None, each must ask for itself."""


class Modes:
    def __init__(self, config: Config, upstreams: UpstreamClient, *, paced: bool) -> None:
        self._approximations = Approximations(config)
        self._upstreams = upstreams
        self._paced = paced
        self._explainer = MissExplainer()
        self._flights: dict[tuple[object, bytes], Flight] = {}
        self._written_to: set[str] = set()

    def from_memory(self, call: Call) -> web.StreamResponse | None:
        """The common case, which needs no waiting: replay of a request's only answer, from the cache."""
        run, key = call.run, call.keys[0]
        if run.snapshot is None or self._paced or run.plan.mode_of(call.service.name) != "replay":
            return None
        if (stored := run.snapshot.cached(key)) is None:
            return None
        call.outcome = "hit"
        run.ledger.used(call.service.name, key, stored)
        return whole_reply(call, stored.answer)

    async def answer(self, call: Call) -> web.StreamResponse:
        mode = call.run.plan.mode_of(call.service.name)
        if mode == "replay" or not call.service.known:
            return await self._replay(call)
        method = call.client.method
        route = call.service.upstream.route(method, call.identity.request.path)
        if route.writes(method):
            self._written_to.add(call.service.name)
        if mode == "live" or not route.record:
            return await relay(call, self._upstreams, None)
        if route.kind_for(method) == "frozen":
            return await self._record_once(call)
        return await self._record_forwarding(call, route)

    async def _replay(self, call: Call) -> web.StreamResponse:
        if found := await call.run.last_answer(call.keys):
            return await self._serve(call, *found)
        if call.run.plan.approximate and (answer := await self._approximations.answer(call)):
            call.outcome = "approximate"
            return whole_reply(call, answer)
        await self._explainer.explain(call)
        assert call.problem is not None
        failure = Failure(400, "miss", call.problem.message)
        return error_reply(failure, call.service.upstream.error_body, "miss", asdict(call.problem))

    async def _serve(self, call: Call, key: bytes, last: Stored) -> web.StreamResponse:
        stored = await call.run.next_answer(key, last) if last.position else last
        call.outcome = "hit"
        call.run.ledger.used(call.service.name, key, stored)
        if stored.provisional:
            note_failure(call, stored.answer)
        if self._paced and stored.answer.chunks:
            return await paced_reply(call, stored.answer)
        return whole_reply(call, stored.answer)

    async def _record_once(self, call: Call) -> web.StreamResponse:
        key, snapshot = call.identity.key, call.run.snapshot
        assert snapshot is not None
        place = snapshot, key
        while True:
            found = await call.run.last_answer(call.keys)
            if found and not found[1].provisional:
                self._warn_if_written_to(call)
                return await self._serve(call, *found)
            if place not in self._flights:
                break
            shared = await asyncio.shield(self._flights[place])
            if isinstance(shared, Failure):
                raise shared
            if shared is not None:
                return await self._serve(call, key, shared)

        flight = self._flights[place] = asyncio.get_running_loop().create_future()
        result: Stored | Failure | None = None

        async def keep(answer: Answer, provisional: bool) -> bool:
            nonlocal result
            result = await snapshot.keep_only(
                await _exchange(call, answer, provisional), call.service.stored
            )
            call.run.ledger.used(call.service.name, key, result)
            return True

        try:
            return await relay(call, self._upstreams, keep)
        except Failure as failure:
            result = failure
            raise
        finally:
            del self._flights[place]
            flight.set_result(result)

    async def _record_forwarding(self, call: Call, route: Route) -> web.StreamResponse:
        key, snapshot = call.identity.key, call.run.snapshot
        assert snapshot is not None
        owner = call.run.serial if route.kind_for(call.client.method) == "sequence" else None

        async def keep(answer: Answer, provisional: bool) -> bool:
            stored = await snapshot.keep(
                await _exchange(call, answer, provisional), call.service.stored, owner
            )
            if stored is not None:
                call.run.ledger.used(call.service.name, key, stored)
            return stored is not None

        wanted = await snapshot.next_position(key, owner) is not None
        return await relay(call, self._upstreams, keep if wanted else None)

    def _warn_if_written_to(self, call: Call) -> None:
        name = call.service.name
        if name in self._written_to:
            self._written_to.remove(name)
            warning = (
                f"A write has passed through to '{name}', and {call.describe()} was still answered from the "
                "snapshot: `record` never refreshes. For fresh answers, record into a new snapshot."
            )
            call.run.ledger.warnings[:] = [*call.run.ledger.warnings[-19:], warning]
            _log.warning("%s", warning)


async def _exchange(call: Call, answer: Answer, provisional: bool) -> Exchange:
    identity, rules = call.identity, call.service.upstream
    if len(answer.body) > limits.INLINE_BYTES:
        redacted = await asyncio.to_thread(redact_answer, answer, rules, identity.secrets)
    else:
        redacted = redact_answer(answer, rules, identity.secrets)
    return Exchange(identity.key, identity.request, redacted, int(time.time()), provisional)
