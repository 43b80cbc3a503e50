"""Mode `record`: the pipeline sees what it would with no proxy, on a web that stood still.

A call gets a stored answer only if that is for the same turn, in the same state. Otherwise the
upstream is asked, and its answer is stored with that `Context`.
"""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from contextlib import nullcontext
from typing import NamedTuple
from weakref import WeakKeyDictionary

from ...store.rows import STALE, Stored, Variant
from ...traffic.credentials.answers import hands_out_token
from ...traffic.protocols.jobs import has_failed, is_unfinished
from ...traffic.roles import role_of
from ..history import Turn
from ..receipt import Rule
from ..runs import Run
from .call import Call, Decision, Failure
from .inexact import clock_matches
from .judging import ask_live, is_good
from .keeping import Slot, ask_and_keep
from .record_warnings import RecordWarnings
from .replay import hit
from .restarts import Origins
from .source import Source
from .variants import Situation

Flight = asyncio.Future[Stored | Failure | None]
"""An upstream call that requests for the same turn wait for. With None, each asks for itself."""


class Recording:
    def __init__(self) -> None:
        self._flights: dict[tuple[object, ...], Flight] = {}
        self._origins: WeakKeyDictionary[Run, dict[str, Origins]] = WeakKeyDictionary()
        self._warnings = RecordWarnings()

    async def decide(self, call: Call, source: Source) -> Decision:
        if call.route.kind == "probe":
            return await _probe(call, source)
        slot = Slot.of(Situation.of(call), role_of(call.service, call.keyed.request))
        if slot.role == "poll" and slot.is_always_asked and await _stays_as_first_seen(slot):
            return await ask_live(call, source)
        decision = None
        if slot.role == "write":
            self._warnings.written_to(call)
        if not slot.is_always_asked:
            decision = await self._stored(slot, source)
        decision = decision or await self._in_its_turn(slot, source)
        return await self._with_origins(slot, decision)

    async def _stored(self, slot: Slot, source: Source) -> Decision | None:
        """Serve the answer for the call's turn, or one that differs only in "now"."""
        while True:
            found = await _exact(slot) or await _by_the_clock(slot)
            if found is None or found.variant.provisional:
                return None
            key, variant, rule = found
            if not slot.counts:
                return await self._serve(slot, key, variant, source, rule)
            # An identical request may have taken that turn while the answer was being read.
            if variant.nth not in slot.here.taken(key):
                slot.here.take_turn(key, variant)
                return await self._serve(slot, key, variant, source, rule)

    async def _serve(
        self, slot: Slot, key: bytes, variant: Variant, source: Source, rule: Rule | None = None
    ) -> Decision:
        call, snapshot = slot.call, slot.snapshot
        stored = await snapshot.at(key, variant.position)
        if hands_out_token(stored.answer, call.service.upstream):
            return await ask_live(call, source)  # The client would send the placeholder on.
        self._warnings.served(slot, stored)
        await slot.settle(key, stored)
        version = call.run.plan.version
        if version and call.service.tolerance(call.keyed.request).separators:
            # A version that was served an answer may have it for shuffled lines too.
            await snapshot.mark(key, "versions", version)
        return hit(call, key, stored)._replace(rule=rule)

    async def _in_its_turn(self, slot: Slot, source: Source) -> Decision:
        """Hold the turn from now on, so that an identical request in flight takes the next."""
        call, here, key = slot.call, slot.here, slot.call.keyed.key
        history, turn = call.run.history, Turn(slot.number(key), waiting=call.client)
        if not slot.counts:
            return await self._share_or_ask(slot, turn, source)
        history.take(key, here.after, turn)
        is_alone = call.run.in_flight <= 1
        watching = history.in_write(here.state, alone=is_alone)
        is_used = False
        try:
            with watching if slot.changes_state else nullcontext():
                decision = await self._share_or_ask(slot, turn, source)
            is_used = decision.outcome != "error" and not (call.client and call.client.gave_up)
            return decision
        finally:
            turn.waiting = None
            if not is_used:  # Replay will not show this try, so the next one takes its turn.
                history.give_back(key, here.after, turn)

    async def _share_or_ask(self, slot: Slot, turn: Turn, source: Source) -> Decision:
        key = slot.call.keyed.key
        if slot.is_always_asked:
            return (await ask_and_keep(slot, turn, source))[0]
        place = slot.snapshot, key, slot.context(turn.nth)
        shared: Stored | None = None
        while True:
            variant = await _sound(slot, key, turn.nth)
            was_waited_for = variant and shared and variant.position == shared.position
            if variant is not None and (was_waited_for or not variant.provisional):
                turn.vary = variant.context.vary if variant.context else ()
                return await self._serve(slot, key, variant, source)
            if place not in self._flights:
                break
            landed = await asyncio.shield(self._flights[place])
            if isinstance(landed, Failure):
                raise landed
            shared = landed

        flight = self._flights[place] = asyncio.get_running_loop().create_future()
        result: Stored | Failure | None = None
        try:
            decision, result = await ask_and_keep(slot, turn, source, failure=variant)
            return decision
        except Failure as failure:
            result = failure
            raise
        finally:
            del self._flights[place]
            flight.set_result(result)

    async def _with_origins(self, slot: Slot, decision: Decision) -> Decision:
        call, answer = slot.call, decision.answer
        origins = self._origins.setdefault(call.run, defaultdict(Origins))[call.service.name]
        if not decision.failed:
            # Any MCP tool may ask for input first, and give an id to go on with.
            is_tool = slot.role == "read" and call.service.protocol == "mcp"
            if decision.stored and (slot.role == "sample" or is_tool):
                key, position, *_ = decision.stored[0]
                origins.note(key, position, was_stored=decision.outcome == "hit")
        elif answer and answer.status < 500 and (problem := await origins.give_up(call)):
            if not call.run.plan.itemised:  # An evaluation starts the case over by itself.
                self._warnings.warn(call, problem.message)
            return decision._replace(problem=problem)
        elif answer and slot.role == "poll" and has_failed(answer):
            warning = (
                f"The job at {call.describe()} has failed. The next recording starts it again."
            )
            self._warnings.warn(call, warning)
        return decision


class _Found(NamedTuple):
    key: bytes
    variant: Variant
    rule: Rule | None = None


async def _exact(slot: Slot) -> _Found | None:
    for key in slot.call.keys:
        if variant := await _sound(slot, key, slot.number(key)):
            return _Found(key, variant)
    return None


async def _by_the_clock(slot: Slot) -> _Found | None:
    call, here = slot.call, slot.here
    for key, rule in await clock_matches(call):
        if key in call.keys or not (slot.counts or call.is_free_to_use(key)):
            continue
        turns = {each.nth for each in here.fitting(await call.run.variants(key))}
        unused = turns - here.taken(key) if slot.counts else turns & {0}
        variant = await _sound(slot, key, min(unused)) if unused else None
        if variant is not None and not variant.provisional:
            return _Found(key, variant, rule)
    return None


async def _sound(slot: Slot, key: bytes, nth: int) -> Variant | None:
    """Pass over failures that were stored as good. They stay, and a new answer goes beside them."""
    call, snapshot = slot.call, slot.snapshot
    if not (variants := list(await call.run.variants(key))):
        return None
    while (variant := _usable(slot, variants, nth)) and not variant.provisional:
        if is_good(call, await snapshot.at(key, variant.position)):
            break
        for mark in variant.runs:  # or its runs would still prefer it in replay
            await snapshot.mark(key, "runs", mark, without=[variant.position])
        await snapshot.mark(key, "runs", STALE, at=[variant.position])
        variants.remove(variant)
    return variant


def _usable(slot: Slot, variants: Sequence[Variant], nth: int) -> Variant | None:
    """Return the stored answer, good or not, that a recording may take for this turn."""

    def is_usable(variant: Variant) -> bool:
        context = variant.context
        if variant.nth != nth or (STALE in variant.runs and slot.call.run.mark not in variant.runs):
            return False
        if context is None:  # It was the one answer for all repeats, on whatever index.
            return not slot.index and not (slot.counts and slot.here.repeat)
        # What a redirecting POST did must be done again, or its page would not find it.
        return not (context.race or context.leaves) and slot.index in ("", context.index)

    usable = list(filter(is_usable, slot.here.fitting(variants)))
    good = [each for each in usable if not each.provisional]
    return slot.here.best(good or usable) if usable else None


async def _stays_as_first_seen(poll: Slot) -> bool:
    """`serve` keeps the polls of the first run that saw them through, and forwards later ones."""
    call, key = poll.call, poll.call.keyed.key
    if not call.run.plan.is_open_ended or poll.here.taken(key):
        return False
    if not (fitting := poll.here.fitting(await call.run.variants(key))):
        return False
    last = await poll.snapshot.at(key, fitting[-1].position)
    return not last.provisional and not is_unfinished(last.answer)


async def _probe(call: Call, source: Source) -> Decision:
    """A probe is always forwarded, and its first good answer is kept."""
    if any(not each.provisional for each in await call.run.variants(call.keyed.key)):
        decision = await ask_live(call, source)
        # Replay has an answer to it, so it does not make its upstream a live source.
        return decision._replace(outcome="recorded") if decision.outcome == "live" else decision
    slot = Slot.of(Situation.of(call), "read")
    return (await ask_and_keep(slot, Turn(0), source, is_probe=True))[0]
