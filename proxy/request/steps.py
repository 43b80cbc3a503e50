"""Describes a finished request for the trajectory of the case that made it."""

from dataclasses import replace
from urllib.parse import urlsplit

from ...traffic.bill import Bill
from ...traffic.content.tokens import bill_of
from ...traffic.messages import Response
from ...traffic.rules import globs
from ...traffic.upstream import Service
from ..receipt import Step
from .access import is_loopback
from .call import Call, Decision


def step_of(call: Call, decision: Decision, seconds: float) -> Step:
    """`seconds` is how long the client waited, which is the upstream's time if it was live."""
    rules, answer = call.service.upstream, decision.answer
    is_model = rules.asks_model(call.keyed.request)
    is_answered = decision.outcome not in ("miss", "error")
    tokenless = is_model and is_answered and _takes_no_tokens(call, answer)
    bill = _bill(call, decision) if is_model and is_answered and not tokenless else None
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
        input_tokens=bill.total("input_tokens") if bill else None,
        output_tokens=bill.total("output_tokens") if bill else None,
        cost=cost,
        currency=rules.currency if bill else currency,
        tokenless=tokenless,
        bill=bill,
    )


def _takes_no_tokens(call: Call, answer: Response | None) -> bool:
    request = call.keyed.request
    return (
        globs(call.service.upstream.tokens.only_counted).match(request.path) is not None
        or request.method == "DELETE"
        or call.route.kind == "probe"
        or (answer is not None and 400 <= answer.status < 500)
    )


def _bill(call: Call, decision: Decision) -> Bill | None:
    rules = call.service.upstream
    bill = _read(call, decision.answer)
    if bill is None:
        return None
    reused = 0.0
    if len(decision.stored) > 1 and (whole := bill.total("input_tokens")):
        parts = (_read(call, each.fetched) for each in dict.fromkeys(decision.stored))
        reused = max(1 - sum(part.total("input_tokens") or 0 for part in parts if part) / whole, 0)
    return replace(
        bill,
        charges=tuple(replace(each, cost=rules.cost_of(each)) for each in bill.charges),
        url=None if rules.priced_as else rules.url and call.keyed.secrets.scrub_text(rules.url),
        vendors=_vendors(call.service),
        recorded_at=max((each.recorded_at for each in decision.stored), default=None),
        reused=reused,
    )


def _read(call: Call, answer: Response | None) -> Bill | None:
    request = call.keyed.request
    if answer and call.service.batch(request):
        # An item has the headers of the whole batch in which it came.
        typed = (pair for pair in answer.headers if pair[0].lower() == "content-type")
        answer = replace(answer, headers=tuple(typed))
    return bill_of(request, answer, call.service.upstream.tokens) if answer else None


def _vendors(service: Service) -> tuple[str, ...]:
    """A gateway on this machine passes its vendor's prices on. Another host has its own."""
    rules = service.upstream
    if rules.priced_as:
        return (rules.priced_as,)
    preset = rules.preset or service.stored.preset
    if preset == "ollama" or (rules.url and not is_loopback(urlsplit(rules.url).hostname or "")):
        return ()
    return (service.name, preset) if preset else (service.name,)


def _upstream_ms(decision: Decision, seconds: float) -> int | None:
    if decision.outcome == "live":
        return round(1000 * seconds)
    # Each item of a batch has its share of the call that fetched it.
    times = [each.milliseconds for each in dict.fromkeys(decision.stored)]
    if not times or None in times:
        return None
    return sum(filter(None, times))
