"""Replay, record and live: decides where each answer comes from, and whether it is stored.

Nothing here touches a socket. The upstream is a `Source` that the caller passes in.
"""

import asyncio
import time
from typing import NamedTuple, Protocol

from ...store.snapshot import Stored
from ...traffic.credentials.answers import redact_answer
from ...traffic.errors import RagsnapError
from ...traffic.inexact.clock import Moment
from ...traffic.messages import Answer, Exchange, Request, gist
from ...traffic.quality import Quality, ends_early, is_outage, quality
from ...traffic.rules import Route
from ..approximate.answers import Approximations
from ..config import Config
from ..receipt import Problem
from .call import Call, Decision, Failure, Kept
from .inexact import Match, clock_matches, lines_match
from .misses import explain_miss
from .surprises import RecordingWarnings
from .threads import off_loop_if_large


class Fetched(NamedTuple):
    answer: Answer
    label: str | None = None  # the outcome that the upstream gave, if it is a ragsnap proxy too
    seconds: float | None = None  # how long it took, if it was fetched beforehand


class Source(Protocol):
    async def fetch(self, *, recording: bool) -> Fetched:
        """Send the call upstream and return its whole answer, or raise a `Failure`."""


class ClientSource(Source, Protocol):
    """The source of a client's own request, from which a protocol may make others."""

    @property
    def sent(self) -> Request: ...

    def for_request(self, request: Request) -> Source: ...


Flight = asyncio.Future[Stored | Failure | None]
"""An upstream call that identical requests wait for. With None, each must ask for itself."""


class Decider(Protocol):
    """`Modes`, or a protocol that stands in front of it and translates."""

    async def decide(self, call: Call, source: ClientSource) -> Decision: ...


class Modes:
    def __init__(self, config: Config) -> None:
        self._approximations = Approximations(config)
        self._flights: dict[tuple[object, bytes], Flight] = {}
        self._warnings = RecordingWarnings()

    async def decide(self, call: Call, source: Source) -> Decision:
        try:
            if call.run.plan.mode_of(call.service.name) == "replay" or not call.service.known:
                return await self.replay(call)
            return await self._forward(call, source)
        except (Failure, RagsnapError) as error:
            return call.failed_with(error)

    async def replay(self, call: Call) -> Decision:
        found = await call.run.last_answer(call.keys)
        if found is None:
            request = call.keyed.request
            others = call.service.matcher.keys_with_other_credentials(request)
            keys = await off_loop_if_large(len(request.body), lambda: tuple(others))
            found = await call.run.last_answer(keys)
        if found is not None:
            key, stored = found
            if stored.position:
                stored = await call.run.next_answer(key, stored)
            return _hit(call, key, stored)
        match = next(iter(await clock_matches(call)), None) or await lines_match(call)
        if match is not None and (decision := await _inexact_hit(call, match)):
            return decision
        if call.run.plan.approximate and (answer := await self._approximations.answer(call)):
            return Decision(answer, "approximate")
        return call.missed(await explain_miss(call))

    async def _forward(self, call: Call, source: Source) -> Decision:
        request = call.keyed.request
        route = call.service.upstream.route(request.method, request.path)
        if route.writes(request.method):
            self._warnings.written_to(call.service.name)
        if call.run.plan.mode_of(call.service.name) == "live" or not route.record:
            return await _ask_live(call, source)
        if route.kind_for(request.method) == "frozen":
            return await self._record_once(call, source, route)
        return await _record_changing(call, source, route)

    async def _record_once(self, call: Call, source: Source, route: Route) -> Decision:
        """Ask only if the snapshot has no good answer and no identical request is asking."""
        key = call.keyed.key
        place = call.run.snapshot, key
        if not await call.run.last_answer(call.keys) and (matches := await clock_matches(call)):
            match = matches[0]
            decision = await _inexact_hit(call, match, only_good=True)
            if decision is not None:
                await _note_version(call, match.key)
                return decision
        while True:
            found = await call.run.last_answer(call.keys)
            if found and not found[1].provisional:
                self._warnings.served_while_recording(call, route, found[1])
                await _note_version(call, found[0])
                return _hit(call, found[0], await call.run.next_answer(*found))
            if place not in self._flights:
                break
            shared = await asyncio.shield(self._flights[place])
            if isinstance(shared, Failure):
                raise shared
            if shared is not None:
                await _note_version(call, key)
                return _hit(call, key, shared)

        flight = self._flights[place] = asyncio.get_running_loop().create_future()
        result: Stored | Failure | None = None
        try:
            decision, result = await _ask_and_keep(call, source, owner=None)
            return decision
        except Failure as failure:
            result = failure
            raise
        finally:
            del self._flights[place]
            flight.set_result(result)


def _hit(call: Call, key: bytes, stored: Stored) -> Decision:
    call.note_used(key, stored)
    problem = _outage(call, stored.answer) if stored.provisional else None
    kept = Kept(key, stored.position, stored.milliseconds)
    return Decision(stored.answer, "hit", problem, failed=stored.provisional, stored=(kept,))


async def _note_version(call: Call, key: bytes) -> None:
    """A version that was served an answer while recording may have it for shuffled lines too."""
    version, snapshot = call.run.plan.version, call.run.snapshot
    if version and snapshot and call.service.leeway(call.keyed.request).separators:
        await snapshot.add_version(key, version)


async def _inexact_hit(call: Call, match: Match, *, only_good: bool = False) -> Decision | None:
    found = await call.run.last_answer((match.key,))
    if found is None or (only_good and found[1].provisional):
        return None
    return _hit(call, match.key, await call.run.next_answer(*found))._replace(rule=match.rule)


async def _record_changing(call: Call, source: Source, route: Route) -> Decision:
    """A sequence or a probe is always forwarded, and stored only if the snapshot has room."""
    assert call.run.snapshot is not None
    is_sequence = route.kind_for(call.keyed.request.method) == "sequence"
    owner = call.run.serial if is_sequence else None
    if await call.run.snapshot.next_position(call.keyed.key, owner) is None:
        return await _ask_live(call, source)
    decision, _ = await _ask_and_keep(call, source, owner)
    return decision


async def _ask_live(call: Call, source: Source) -> Decision:
    decision, _ = await _judge(call, await source.fetch(recording=False))
    return decision


async def _ask_and_keep(
    call: Call, source: Source, owner: int | None
) -> tuple[Decision, Stored | None]:
    """Return once the answer is on disk, with what was stored."""
    snapshot = call.run.snapshot
    assert snapshot is not None
    call.check_recordable()
    began = time.monotonic()
    fetched = await source.fetch(recording=True)
    seconds = time.monotonic() - began if fetched.seconds is None else fetched.seconds
    decision, judged = await _judge(call, fetched)
    if judged is Quality.REFUSED:
        return decision, None

    keyed, service, answer = call.keyed, call.service, fetched.answer
    redacted = await off_loop_if_large(
        len(answer.body), lambda: redact_answer(answer, service.upstream, keyed.secrets)
    )
    provisional = judged is Quality.PROVISIONAL
    now, version = Moment.at(time.time()), call.run.plan.version
    exchange = Exchange(
        keyed.key,
        keyed.request,
        redacted,
        int(now.seconds),
        provisional,
        milliseconds=round(1000 * seconds),
        utc_offset=now.utc_offset,
        versions=(version,) if version else (),
    )
    try:
        stored = await snapshot.keep(exchange, service.stored, owner)
    except RagsnapError as error:
        message = f"'{service.name}' answered, but the answer was not recorded. {error}"
        raise Failure(507, "not_stored", message) from None
    if stored is None:
        # Only a success replaces a failure, and the client should see what replay will show.
        stored = await snapshot.find(keyed.key) if provisional and not answer.chunks else None
        if stored is None or not stored.provisional:
            return decision, None
        decision = Decision(stored.answer, "live", _outage(call, stored.answer), failed=True)
    call.note_used(keyed.key, stored)
    kept = Kept(keyed.key, stored.position, stored.milliseconds)
    return decision._replace(outcome="recorded", stored=(kept,)), stored


async def _judge(call: Call, fetched: Fetched) -> tuple[Decision, Quality]:
    """Decide as if the answer were not stored. One that is `REFUSED` never is."""
    answer, name = fetched.answer, call.service.name
    # Stored, another proxy's guess or miss would pass as a real answer.
    if fetched.label == "approximate":
        return Decision(answer, "approximate"), Quality.REFUSED
    if fetched.label == "miss":
        message = f"miss: '{name}' is a ragsnap proxy that cannot replay {call.describe()}."
        return Decision(answer, "miss", call.problem("miss", message)), Quality.REFUSED

    judged = await off_loop_if_large(
        len(answer.body), lambda: quality(call.keyed.request, answer, call.service.upstream)
    )
    if judged is Quality.REFUSED:
        return Decision(answer, "error", _refusal(call, answer)), judged
    if judged is Quality.PROVISIONAL:
        return Decision(answer, "live", _outage(call, answer), failed=True), judged
    return Decision(answer, "live"), judged


def _refusal(call: Call, answer: Answer) -> Problem:
    message = f"'{call.service.name}' refused the caller with {answer.status}."
    if answer.status != 401:  # a 401 may quote part of the key
        message += f" {gist(call.keyed.secrets.scrub(answer.body[:4096]), 200)}"
    return call.problem("refused", message.strip())


def _outage(call: Call, failure: Answer) -> Problem | None:
    if not is_outage(call.keyed.request, failure, call.service.upstream):
        return None
    message = f"'{call.service.name}' failed with {failure.status} on {call.describe()}."
    if ends_early(call.keyed.request, failure, call.service.upstream):
        message += (
            " Its stream closed before the end marker. If this service never sends one, set "
            "`needs_stream_end: false` on the route."
        )
    return call.problem("outage", message)
