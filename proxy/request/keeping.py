"""Asks the upstream, and stores its answer with all that it depended on."""

import asyncio
import time
from dataclasses import dataclass, replace
from typing import Self

from ...store.rows import Stored, Variant
from ...store.served.snapshot import ServedSnapshot
from ...traffic.context import FINGERPRINT, PLAIN, Context, Role
from ...traffic.credentials.answers import redact_answer
from ...traffic.errors import InputError, RagsnapError
from ...traffic.inexact.clock import Moment
from ...traffic.messages import MICROSECONDS, Exchange, Response, Shortcuts, header
from ...traffic.quality import Quality
from ...traffic.shortcuts import NO_OUTLINE, sealed_fingerprint
from ...traffic.vary import varied
from ..history import Served, Turn
from .call import Call, Decision, Failure, Kept
from .inexact import stored_outline_of
from .judging import judge, judged, stored_verdict
from .source import Source
from .threads import off_loop_if_large
from .variants import Situation, redirected_to

INDEX_HEADER = "X-Ragsnap-Index"


class _Clock:
    """Gives each exchange a later moment than the last, though Windows ticks only every 16 ms."""

    def __init__(self) -> None:
        self._last = 0

    def tick(self) -> tuple[int, int]:
        """Return the Unix second, and the microsecond within it."""
        now = int(time.time() * MICROSECONDS)
        # A clock that was set back by more than a second is believed.
        self._last = self._last + 1 if 0 <= self._last - now < MICROSECONDS else now
        return divmod(self._last, MICROSECONDS)


_CLOCK = _Clock()


@dataclass(frozen=True, slots=True)
class Slot:
    """A call that is being recorded, and the place that its answer has among the request's."""

    here: Situation
    role: Role
    index: str
    writes: int  # how many of the run's writes were done when it came
    counts: bool  # whether an identical request after this one is an exchange of its own

    @classmethod
    def of(cls, here: Situation, role: Role) -> Self:
        index = here.call.header(INDEX_HEADER)
        if index and not FINGERPRINT.fullmatch(index):
            raise InputError(f"{INDEX_HEADER} takes 1 to 64 lower-case hex digits.")
        counts = role != "read"
        if here.call.run.plan.is_open_ended:  # It may come from a script that was started again.
            counts = role == "write" or here.call.is_sequence
        return cls(here, role, index, here.state.writes, counts)

    @property
    def call(self) -> Call:
        return self.here.call

    @property
    def snapshot(self) -> ServedSnapshot:
        assert self.call.run.snapshot is not None
        return self.call.run.snapshot

    @property
    def changes_state(self) -> bool:
        return self.role == "write" and not self.call.run.plan.is_open_ended

    @property
    def is_always_asked(self) -> bool:
        """A write must reach its service, and a poll must then wait for that very write."""
        if self.role == "poll" and self.counts and not self.here.state.race:
            return self.call.run.plan.is_open_ended or bool(self.here.state.writes)
        return self.role == "write" or bool(self.here.state.race)

    def number(self, key: bytes) -> int:
        return self.here.next_number(key) if self.counts else 0

    def context(self, nth: int) -> Context:
        here = self.here
        if self.counts:
            return Context(self.role, nth, here.repeat, here.after, index=self.index)
        return Context(after=here.after, index=self.index) if here.after or self.index else PLAIN

    def in_race(self, key: bytes, context: Context) -> Context:
        """Place an answer among all that the run has had from its service."""
        here = self.here
        return replace(
            context,
            role=self.role,
            nth=here.state.next_in_race(key),
            repeat=here.repeat,
            after=here.after if here.redirected else "",
            race=here.state.race,
            writes=self.writes,
        )

    def context_of(self, nth: int, answer: Response) -> Context:
        call, context = self.call, self.context(nth)
        if call.client and (vary := varied(answer.headers, call.header, call.service.upstream)):
            context = replace(context, vary=vary)
        is_form = call.keyed.request.method == "POST" and redirected_to(call, answer)
        if self.changes_state or is_form:
            context = replace(context, leaves=self.here.state_after(nth, answer))
        return self.in_race(call.keyed.key, context) if self.here.state.race else context

    def needs_mark(self, context: Context | None) -> bool:
        """Say whether another run may come to have another answer for the same turn."""
        if context is None:
            return False
        has_state = context.race or context.leaves or context.index
        return bool(has_state) or context.role == "sample" or self.is_always_asked

    async def settle(self, key: bytes, stored: Stored) -> None:
        """Note that the call has this answer."""
        context, state = stored.context or PLAIN, self.here.state
        if not context.race and not self.call.run.plan.is_open_ended:
            state.served.append(Served(key, stored.position, self.in_race(key, context)))
        if not context.race:
            await self._mark(key, stored)
        self.here.follow(stored.context, stored.answer)
        if state.race and state.served:
            served, state.served = state.served, []
            await asyncio.gather(*map(self._copy_into_race, served))

    async def _copy_into_race(self, served: Served) -> None:
        """In replay, another task may come first, so what preceded a race is part of it too."""
        answers = await self.snapshot.scan(lambda file: list(file.exchanges(served.key)))
        context = replace(served.context, race=self.here.state.race)
        copy = replace(
            answers[served.position], position=0, context=context, runs=(self.call.run.mark,)
        )
        await self.snapshot.keep(copy, self.call.service.stored)

    async def _mark(self, key: bytes, stored: Stored) -> None:
        """Note that this answer, and none of its rivals, is what the run is to get in replay."""
        variants = await self.call.run.variants(key)
        fitting = [each for each in variants if self._is_in_place(each.context or PLAIN)]
        if not self.needs_mark(stored.context) and not any(each.runs for each in fitting):
            return
        nth, taken = stored.variant.nth, self.here.taken(key)
        rivals = [
            each.position
            for each in fitting
            if each.nth == nth or (self.is_always_asked and each.nth not in taken)
        ]
        mark = self.call.run.mark
        await self.snapshot.mark(key, "runs", mark, at=[stored.position], without=rivals)

    def _is_in_place(self, context: Context) -> bool:
        race = self.here.state.race
        return not self.here.mismatch(replace(context, race=race) if race else context)


async def ask_and_keep(
    slot: Slot,
    turn: Turn,
    source: Source,
    *,
    failure: Variant | None = None,
    is_probe: bool = False,
) -> tuple[Decision, Stored | None]:
    """Return once the answer is on disk, with what was stored. A success replaces `failure`."""
    call = slot.call
    call.check_recordable()
    began = time.monotonic()
    fetched = await source.fetch(recording=True)
    seconds = time.monotonic() - began if fetched.seconds is None else fetched.seconds
    decision, quality = await judge(call, fetched)
    if quality is Quality.REFUSED:
        return decision, None

    answer, key = fetched.answer, call.keyed.key
    exchange = await _exchange(call, answer, seconds, provisional=quality is Quality.PROVISIONAL)
    context = None if is_probe else slot.context_of(turn.nth, exchange.answer)
    try:
        stored = await _keep(slot, exchange, context, failure)
    except RagsnapError as error:
        message = f"'{call.service.name}' answered, but the answer was not recorded. {error}"
        raise Failure(507, "not_stored", message) from None
    if stored is None:
        # Only a success replaces a failure, and the client should see what replay will show.
        if exchange.provisional and not answer.chunks:
            stored = await slot.snapshot.at(key, failure.position if failure else 0)
        if stored is None or not stored.provisional:
            return decision, None
        shown = Decision(call.restored(stored), "live")
        decision = judged(call, shown, stored_verdict(call, stored))
    turn.vary = stored.context.vary if stored.context else ()
    await slot.settle(key, stored)
    call.note_used(key, stored)
    kept = Kept(key, stored.position, stored.milliseconds, stored.recorded_at, stored.answer)
    return decision._replace(outcome="recorded", stored=(kept,)), stored


async def _exchange(call: Call, answer: Response, seconds: float, *, provisional: bool) -> Exchange:
    service = call.service
    redacted = await off_loop_if_large(
        len(answer.body),
        lambda: redact_answer(answer, service.upstream, call.keyed.secrets, service.suspects),
    )
    (second, microsecond), version = _CLOCK.tick(), call.run.plan.version
    return Exchange(
        call.keyed.key,
        call.keyed.request,
        redacted,
        second,
        provisional,
        milliseconds=round(1000 * seconds),
        utc_offset=Moment.at(second).utc_offset,
        microsecond=microsecond,
        versions=(version,) if version else (),
        shortcuts=await off_loop_if_large(len(call.keyed.request.body), lambda: _shortcuts(call)),
    )


def _shortcuts(call: Call) -> Shortcuts:
    """An item of a batch is never asked as it is stored, and its body as sent is not at hand."""
    service = call.service
    is_screened = call.client is not None and not service.knows_more
    fingerprint = sealed_fingerprint(call.keyed, service.stored) if is_screened else None
    return Shortcuts(fingerprint, stored_outline_of(call) or NO_OUTLINE)


async def _keep(
    slot: Slot, exchange: Exchange, context: Context | None, failure: Variant | None
) -> Stored | None:
    """Store an answer, unless the same one is there. The runs that got it then share its state."""
    snapshot, variants = slot.snapshot, await slot.call.run.variants(exchange.key)
    if context and not context.race and (context.leaves or slot.is_always_asked):
        for variant in [each for each in variants if each.context == context]:
            stored = await snapshot.at(exchange.key, variant.position)
            if _gist(stored.answer) == _gist(exchange.answer):
                return stored
    if context and context.race:
        failure = None  # That one is of other runs, which had no part in this race.
    if context == PLAIN and len(variants) == (failure is not None):
        context = None
    if context is not None:
        runs = (slot.call.run.mark,) if slot.needs_mark(context) else ()
        exchange = replace(exchange, context=context, runs=runs)
    return await snapshot.keep(exchange, slot.call.service.stored, replacing=failure)


def _gist(answer: Response) -> tuple[object, ...]:
    return answer.status, header(answer.headers, "location"), answer.body
