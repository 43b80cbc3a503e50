"""Answers a call from the snapshot alone."""

from collections.abc import Sequence

from ...store.rows import Stored, Variant
from ...traffic.context import Context
from ...traffic.credentials.requests import text_of
from ...traffic.credentials.values import PLACEHOLDER
from ...traffic.text import count
from ..history import Debt
from ..receipt import Rule
from .call import Call, Decision, Kept
from .inexact import clock_matches, lines_match
from .judging import judged, stored_verdict
from .threads import off_loop_if_large
from .variants import Choice, Order, Situation, why_missed


async def replayed(call: Call) -> Decision | None:
    """Return None if the snapshot has no such request, exactly or under a stated rule."""
    if (decision := await _replayed(call)) is not None or call.run.snapshot is None:
        return decision
    keyed, service = call.keyed, call.service
    for other in service.matcher.with_real_key(keyed):
        if decision := await _replayed(call._replace(keyed=other, keys=(other.key,))):
            return decision
    matchers = {each.rules: each for each in (service.matcher, service.file_matcher)}.values()
    older = await off_loop_if_large(
        len(keyed.request.body),
        lambda: {each.key: each for matcher in matchers for each in matcher.as_once_stored(keyed)},
    )
    for key, other in older.items():
        if decision := await _replayed(call._replace(keyed=other, keys=(key,))):
            is_loose = decision.outcome == "hit" and PLACEHOLDER.encode() in text_of(other.request)
            return decision._replace(rule=decision.rule or "placeholder") if is_loose else decision
    return None


async def _replayed(call: Call) -> Decision | None:
    found = await call.run.last_answer(call.keys)
    if (
        found
        and found[1].context is None
        and not found[1].position
        and not call.run.history.has_state
    ):
        return hit(call, *found)  # Most requests end here.

    here = Situation.of(call)
    variants: Sequence[Variant] = ()
    if found is not None:
        variants = await call.run.variants(found[0])
        exact = here.choose(found[0], variants)
        if exact is not None and exact.order is not Order.LATER:
            return await _serve(here, found[0], exact)
    if decision := await _by_the_clock(here):
        return decision
    if found is not None and (exact := here.choose(found[0], variants)):
        return await _serve(here, found[0], exact)
    if found is not None:
        return _missed(here, variants)
    match = await lines_match(call)
    if match and (choice := here.choose(match.key, await call.run.variants(match.key))):
        return await _serve(here, match.key, choice, match.rule)
    return None


async def _by_the_clock(here: Situation) -> Decision | None:
    """Two requests of a run share an answer only if the recording, too, gave them one."""
    call, shared = here.call, None
    for key, rule in await clock_matches(call):
        choice = here.choose(key, await call.run.variants(key))
        if choice is None or key in call.keys:
            continue
        if call.is_free_to_use(key) or (choice.order is not Order.AGAIN and choice.variant.context):
            return await _serve(here, key, choice, rule)
        shared = shared or (key, choice, rule)
    return await _serve(here, *shared) if shared else None


async def _serve(here: Situation, key: bytes, choice: Choice, rule: Rule | None = None) -> Decision:
    call, (variant, order) = here.call, choice
    assert call.run.snapshot is not None
    if order is Order.AGAIN and variant.role == "sample" and not call.is_sequence:
        # Under `serve`, the script that drew these samples has most likely started again.
        call.run.history.start_over(key, here.after)
        variant, order = here.choose(key, await call.run.variants(key)) or choice
    if order is not Order.AGAIN:
        here.take_turn(key, variant)
    stored = await call.run.snapshot.at(key, variant.position)
    context, state = stored.context, here.state
    if context and context.race and context.role != "write" and context.writes != state.writes:
        rule = rule or "order"
        await _note_debt(here, key, context)
    here.follow(context, stored.answer)
    return hit(call, key, stored)._replace(rule=rule)


async def _note_debt(here: Situation, key: bytes, served: Context) -> None:
    call = here.call
    raced = [
        each.context
        for each in await call.run.variants(key)
        if each.context and (each.context.race, each.context.after) == (served.race, served.after)
    ]
    message = (
        f"miss: {call.describe()} was recorded after {count(served.writes, 'write')} to "
        f"'{call.service.name}' and came after {here.state.writes}, in a run that did less than "
        "its recording. Record it in mode `record`."
    )
    writes, turns = max(each.writes for each in raced), 0 if served.role == "poll" else len(raced)
    debt = Debt(here.state, writes, turns, call.problem("miss", message))
    call.run.history.debts[key, here.after] = debt


def _missed(here: Situation, variants: Sequence[Variant]) -> Decision:
    call = here.call
    assert call.run.snapshot is not None
    message = (
        f"miss: {call.describe()} is in snapshot '{call.run.snapshot.name}', "
        f"{why_missed(here, variants)}. Record it in mode `record`."
    )
    return call.missed(call.problem("miss", message))


def hit(call: Call, key: bytes, stored: Stored) -> Decision:
    call.note_used(key, stored)
    kept = Kept(key, stored.position, stored.milliseconds, stored.recorded_at)
    decision = Decision(call.restored(stored), "hit", stored=(kept,))
    # Reading a good answer again costs time, which only an evaluation has reason to spend.
    if stored.provisional or call.run.plan.itemised:
        return judged(call, decision, stored_verdict(call, stored))
    return decision
