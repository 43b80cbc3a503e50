"""Records and replays a batch item by item, so that its grouping and order do not matter."""

import asyncio
import time
from dataclasses import replace
from typing import NamedTuple

from ...traffic import exact_json
from ...traffic.errors import RagsnapError
from ...traffic.messages import Response, header
from ...traffic.protocols.batch import Batch, is_part, join, split, without_mark
from ...traffic.protocols.batch_keys import keyed_items
from ...traffic.rules import BatchShape
from ...traffic.text import shorten
from ..receipt import Nearest, Outcome
from ..request.call import Call, Decision, Failure
from ..request.judging import is_good
from ..request.modes import Modes
from ..request.source import ClientSource, Fetched
from ..request.threads import off_loop_if_large

_READ_TOGETHER = 32  # items

Flight = asyncio.Future[bool]
"""An item that is being looked up or fetched. It ends with whether the item has an answer."""


class _Items(NamedTuple):
    """A batch, with a call for each of its items."""

    call: Call
    shape: BatchShape
    batch: Batch
    calls: list[Call]

    @property
    def keys(self) -> list[bytes]:
        return [call.keyed.key for call in self.calls]


class _Given(NamedTuple):
    """The `Source` of an answer that has been fetched already."""

    fetched: Fetched

    async def fetch(self, *, recording: bool) -> Fetched:
        return self.fetched


class _StaysWhole(Exception):
    """The upstream's answer cannot be given to the items."""

    def __init__(self, fetched: Fetched | None) -> None:
        self.fetched = fetched  # if it can stand for the whole batch


class Batches:
    def __init__(self, modes: Modes) -> None:
        self._modes = modes
        self._flights: dict[tuple[object, bytes], Flight] = {}

    async def decide(self, call: Call, source: ClientSource) -> Decision:
        shape = _shape_of(call)
        if shape is None:
            return await self._modes.decide(call, source)
        try:
            return await self._decide(call, source, shape)
        except (Failure, RagsnapError) as error:
            return call.failed_with(error)

    async def _decide(self, call: Call, source: ClientSource, shape: BatchShape) -> Decision:
        whole = await call.run.last_answer(call.keys)
        is_stored_whole = whole and not whole[1].provisional and not is_part(whole[1].answer)
        items = None
        if not is_stored_whole:
            size = len(call.keyed.request.body)
            items = await off_loop_if_large(size, lambda: _items_of(call, shape))
        if items is None:
            return await self._modes.decide(call, source)
        if call.run.plan.mode_of(call.service.name) == "record":
            return await self._record(items, source)
        decision = await self._replay(items)
        # The batch may have failed as a whole while recording.
        return await self._modes.replay(call) if decision.outcome == "miss" and whole else decision

    async def _replay(self, items: _Items) -> Decision:
        decisions: dict[bytes, Decision] = {}
        snapshot, keys = items.call.run.snapshot, items.keys
        assert snapshot is not None
        for number, call in enumerate(items.calls):
            if number % _READ_TOGETHER == 0:
                await snapshot.read_ahead(keys[number : number + _READ_TOGETHER])
            if call.keyed.key not in decisions:
                decision = decisions[call.keyed.key] = await self._modes.replay(call)
                if decision.outcome == "miss":
                    return _miss(items, number, decision)
        reply = await _reply(items, decisions)
        if reply is None:
            message = f"miss: {items.call.describe()} has an item whose stored answer is no result."
            return items.call.missed(items.call.problem("miss", message))
        items.call.run.ledger.count_items(items.call.service.name, reused=len(decisions))
        return reply

    async def _record(self, items: _Items, source: ClientSource) -> Decision:
        decisions: dict[bytes, Decision] = {}
        try:
            while len(decisions) < len(set(items.keys)):
                await self._record_some(items, source, decisions)
        except _StaysWhole as stop:
            given = source if stop.fetched is None else _Given(stop.fetched)
            return await self._modes.decide(items.call, given)
        reply = await _reply(items, decisions)
        if reply is None:
            return await self._modes.decide(items.call, source)
        reused = sum(decision.outcome == "hit" for decision in decisions.values())
        items.call.run.ledger.count_items(items.call.service.name, reused=reused)
        return reply

    async def _record_some(
        self, items: _Items, source: ClientSource, decisions: dict[bytes, Decision]
    ) -> None:
        """Settle the items that no other batch is asking for, and then wait for the others.

        Items are claimed before they are looked up, so none is paid for twice. Nobody waits while
        holding a claim, so two batches cannot wait for each other.
        """
        snapshot, loop = items.call.run.snapshot, asyncio.get_running_loop()
        mine: dict[bytes, int] = {}
        theirs: dict[int, Flight] = {}
        for number, key in enumerate(items.keys):
            if key in decisions or key in mine:
                continue
            if (snapshot, key) in self._flights:
                theirs[number] = self._flights[snapshot, key]
            else:
                self._flights[snapshot, key] = loop.create_future()
                mine[key] = number

        def release(key: bytes) -> None:
            del mine[key]
            self._flights.pop((snapshot, key)).set_result(key in decisions)

        try:
            for key, number in list(mine.items()):
                found = await items.call.run.last_answer(items.calls[number].keys)
                if found and is_good(items.calls[number], found[1]):
                    decisions[key] = await self._modes.decide(items.calls[number], source)
                    release(key)
            if mine:
                decisions |= await self._fetch(items, list(mine.values()), source)
        finally:
            for key in list(mine):
                release(key)
        for number, flight in theirs.items():
            if await asyncio.shield(flight):
                call = items.calls[number]
                decisions[call.keyed.key] = await self._modes.replay(call)

    async def _fetch(
        self, items: _Items, numbers: list[int], source: ClientSource
    ) -> dict[bytes, Decision]:
        """Ask for these items in one request, and store each answer."""
        items.call.check_recordable()
        sent = source.sent
        as_sent = None if header(sent.headers, "content-encoding") else Batch.of(sent, items.shape)
        if as_sent is None:
            raise _StaysWhole(None)
        is_all = len(numbers) == len(items.calls)
        wanted = [as_sent.items[number] for number in numbers]
        began = time.monotonic()
        partial = source.for_request(sent if is_all else as_sent.with_items(wanted))
        fetched = await partial.fetch(recording=True)
        fetched = fetched._replace(seconds=time.monotonic() - began)
        items.call.run.ledger.count_items(items.call.service.name, sent=len(numbers))

        answer = fetched.answer
        parts = await off_loop_if_large(
            len(answer.body), lambda: split(answer, wanted, items.shape)
        )
        if parts is None or fetched.label == "approximate":
            raise _StaysWhole(fetched if is_all or answer.status >= 300 else None)
        if len(items.calls) == 1:
            parts = [answer]
        # Together, so that they share a commit. Each is judged by itself.
        calls = [items.calls[number] for number in numbers]
        share = (fetched.seconds or 0) / len(calls)
        decisions = await asyncio.gather(*(
            self._modes.decide(call, _Given(Fetched(part, seconds=share)))
            for call, part in zip(calls, parts, strict=True)
        ))  # fmt: skip
        return {call.keyed.key: each for call, each in zip(calls, decisions, strict=True)}


def _shape_of(call: Call) -> BatchShape | None:
    """Return None unless the call is a batch that is recorded or replayed."""
    service, request = call.service, call.keyed.request
    shape = service.batch(request)
    if shape is None or call.run.snapshot is None or call.run.plan.mode_of(service.name) == "live":
        return None
    route = service.upstream.route(request.method, request.path)
    return shape if route.record and route.kind_for(request.method) == "frozen" else None


def _items_of(call: Call, shape: BatchShape) -> _Items | None:
    batch = Batch.of(call.keyed.request, shape)
    if batch is None:
        return None
    keyed = keyed_items(call.service.matcher, call.keyed, batch, shape)
    calls = [Call(call.run, call.service, each, (each.key,)) for each in keyed]
    return _Items(call, shape, batch, calls)


async def _reply(items: _Items, decisions: dict[bytes, Decision]) -> Decision | None:
    """Put the items' decisions together. Return None if their answers do not fit the rule."""
    in_order = [decisions[key] for key in items.keys]
    answers: list[Response] = []
    for decision in in_order:
        if decision.answer is None or decision.outcome in ("error", "miss"):
            return decision
        answers.append(decision.answer)
    answer: Response | None = without_mark(answers[0])
    if len(answers) > 1:
        size = sum(len(each.body) for each in answers)
        answer = await off_loop_if_large(
            size, lambda: join(answers, items.batch.items, items.shape)
        )
    if answer is None:
        return None
    outcomes = {decision.outcome for decision in in_order}
    ranked: tuple[Outcome, ...] = ("approximate", "live", "recorded", "hit")
    outcome = next(each for each in ranked if each in outcomes)
    rule = next((decision.rule for decision in in_order if decision.rule), None)
    is_as_asked = items.keys == [items.call.keyed.key] and not is_part(answers[0])
    if rule is None and "hit" in outcomes and not is_as_asked:
        rule = "items"
    problem = next((decision.problem for decision in in_order if decision.problem), None)
    failed = all(each.failed for each in in_order)
    stored = tuple(kept for each in in_order for kept in each.stored)
    return Decision(answer, outcome, problem, failed, rule, stored=stored)


def _miss(items: _Items, number: int, decision: Decision) -> Decision:
    assert decision.problem is not None
    item = items.batch.items[number]
    shown = shorten(item if isinstance(item, str) else exact_json.dumps(item), 200)
    unknown = f"item {number + 1} of {len(items.calls)} is unknown: '{shown}'"
    alone = decision.problem
    message = f"miss: {unknown}. By itself, {alone.message.removeprefix('miss: ')}"
    nearest = alone.nearest and _renumbered(alone.nearest, items.batch, number)
    problem = items.call.problem("miss", message, nearest)
    unknown = items.call.keyed.secrets.scrub_text(unknown)
    return items.call.missed(replace(problem, item=unknown, advice=alone.advice))


def _renumbered(nearest: Nearest, batch: Batch, number: int) -> Nearest:
    """Give an item its place in the batch. It was compared as the first of a batch of one."""
    alone, in_batch = f"$.{batch.name}[0]", f"$.{batch.name}[{number}]"
    differences = [
        replace(each, field=each.field.replace(alone, in_batch, 1)) for each in nearest.differences
    ]
    return replace(nearest, differences=differences)
