"""Describes a finished request for the trajectory of the case that made it."""

from ...traffic.content.tokens import tokens_of
from ..receipt import Step
from .call import Call, Decision


def step_of(call: Call, decision: Decision, seconds: float) -> Step:
    """`seconds` is how long the client waited, which is the upstream's time if it was live."""
    rules, answer = call.service.upstream, decision.answer
    is_model = rules.asks_model(call.keyed.request)
    is_answered = decision.outcome not in ("miss", "error")
    tokens = tokens_of(answer, rules.tokens) if is_model and is_answered and answer else None
    cost, currency = rules.price if rules.price and is_answered else (None, None)
    key, position, items = call.keyed.key, 0, decision.stored
    if len(items) == 1:
        # After an inexact match, this is not the key of what was asked.
        key, position, items = items[0].key, items[0].position, ()
    return Step(
        upstream=call.service.name,
        key=key.hex(),
        outcome=decision.outcome,
        ms=_upstream_ms(decision, seconds),
        request=call.keyed.secrets.scrub_text(call.describe()),
        status=answer.status if answer else None,
        position=position,
        items=tuple(item.key.hex() for item in items),
        match=decision.rule,
        model=is_model,
        input_tokens=tokens.input if tokens else None,
        output_tokens=tokens.output if tokens else None,
        cost=cost,
        currency=currency,
    )


def _upstream_ms(decision: Decision, seconds: float) -> int | None:
    if decision.outcome == "live":
        return round(1000 * seconds)
    # Each item of a batch has its share of the call that fetched it.
    times = [each.milliseconds for each in dict.fromkeys(decision.stored)]
    if not times or None in times:
        return None
    return sum(filter(None, times))
