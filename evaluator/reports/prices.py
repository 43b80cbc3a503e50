"""Prices the steps of a case: at the config's prices, or else by the list in genai-prices."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from ...proxy.receipt import Step
from ...traffic.bill import Bill, Charge
from .steps import ReportStep

if TYPE_CHECKING:
    from genai_prices.types import Provider

_LIST_CURRENCY = "USD"
_STATE_DOLLARS = ("openrouter", "perplexity")  # Other hosts' `usage.cost` may be in any currency.
_VENDOR_OF_PRESET = {"azure-openai": "azure", "bedrock": "aws", "gemini": "google"}
# genai-prices wants to be told that two kinds of token do not overlap.
_OVERLAPS = {
    pattern.format(kind): 0
    for pattern in ("cache_{}_read_tokens", "cache_{}_write_tokens", "output_{}_reasoning_tokens")
    for kind in ("audio", "image", "video")
}


def priced(steps: Iterable[Step]) -> Iterator[ReportStep]:
    """Give the steps as a report keeps them. An answer that is fetched again is billed once."""
    seen: set[tuple[str, str]] = set()
    for step in steps:
        if step.bill and step.bill.reply:
            reply = step.upstream, step.bill.reply
            if reply in seen and step.request.startswith("GET "):
                step = replace(
                    step, input_tokens=None, output_tokens=None, tokenless=True, bill=None
                )
            seen.add(reply)
        listed = ReportStep.model_validate(step, from_attributes=True)
        if bill := step.bill:
            listed.cached_tokens = bill.total("cache_read_tokens")
            listed.reasoning_tokens = bill.total("output_reasoning_tokens")
            listed.model_name = next(iter(bill.charges[0].models), None)
            listed.cost, listed.currency = _cost(step, bill)
        yield listed


def _cost(step: Step, bill: Bill) -> tuple[float | None, str | None]:
    own = [charge.cost for charge in bill.charges if charge.cost is not None]
    others = [charge for charge in bill.charges if charge.cost is None]
    if not own and step.cost is not None:  # The config's price of a call stands for its tokens.
        return step.cost, step.currency
    cost, currency = sum(own) + (step.cost or 0), step.currency if own else _LIST_CURRENCY
    if others:
        rest = _list_price(bill, others) if currency in (_LIST_CURRENCY, "$") else None
        if rest is None:
            return None, None
        cost += rest
    return round(cost, 12), currency


def _list_price(bill: Bill, charges: list[Charge]) -> float | None:
    provider = _provider(bill) if any(charge.models for charge in charges) else None
    if provider is None:
        return None
    is_whole = len(charges) == len(bill.charges)
    if is_whole and bill.stated_cost is not None and provider.id in _STATE_DOLLARS:
        return bill.stated_cost
    prices = [_price_of(charge, bill, provider) for charge in charges]
    return None if None in prices else sum(filter(None, prices))


def _provider(bill: Bill) -> "Provider | None":
    # Only its bundled list is used: nothing here asks for an update.
    from genai_prices.data import providers

    by_url = (each for each in providers if bill.url and re.match(each.api_pattern, bill.url))
    names = (_VENDOR_OF_PRESET.get(name, name) for name in bill.vendors)
    by_name = (each for name in names for each in providers if each.id == name)
    return next(by_url, None) or next(by_name, None)


def _price_of(charge: Charge, bill: Bill, provider: "Provider") -> float | None:
    from genai_prices import Usage, calc_price

    recorded = datetime.fromtimestamp(bill.recorded_at, UTC) if bill.recorded_at else None
    usage = Usage(**(_OVERLAPS | dict(charge.units)))
    for model in charge.models:
        # The model is not listed, or the counts contradict each other.
        with suppress(LookupError, ValueError):
            found = calc_price(
                usage,
                model,
                provider_id=provider.id,
                genai_request_timestamp=recorded,
                price_context=dict(bill.terms),
            )
            # The list gives 0 where it has no price, or one for another unit, such as seconds.
            return float(found.total_price) or None
    return None
