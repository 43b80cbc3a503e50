"""What a command cost in upstream calls, and what the snapshot saved."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any, Self

from pydantic import Field, SerializerFunctionWrapHandler, model_serializer

from ...proxy.config import Config
from ...traffic.text import count
from .base import Record
from .model import Report


class Spending(Record):
    calls: int = 0
    saved: int = 0
    cost: dict[str, float] = Field(default_factory=dict)  # by currency
    cost_saved: dict[str, float] = Field(default_factory=dict)
    # Of batches. One that is only partly known is a call made, and still saves items.
    items_sent: int = 0
    items_saved: int = 0

    @model_serializer(mode="wrap")
    def _without_unused_items(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        is_used = self.items_sent or self.items_saved
        return {name: value for name, value in dump(self).items() if is_used or "items" not in name}

    @classmethod
    def of(
        cls,
        config: Config,
        calls: int,
        counts: Iterable[tuple[str, Mapping[str, int]]],
        batches: Collection[Mapping[str, int]] = (),
    ) -> Self:
        """`counts` are outcomes by upstream. A refused call is a call, but is not priced."""
        billed: Counter[str] = Counter()
        saved: Counter[str] = Counter()
        for name, outcomes in counts:
            billed[name] += outcomes.get("recorded", 0) + outcomes.get("live", 0)
            saved[name] += outcomes.get("hit", 0)
        return cls(
            calls=calls,
            saved=saved.total(),
            cost=_priced(config, billed),
            cost_saved=_priced(config, saved),
            items_sent=sum(each.get("sent", 0) for each in batches),
            items_saved=sum(each.get("reused", 0) for each in batches),
        )

    @property
    def as_estimate(self) -> str:
        return f"about {count(self.calls, 'call')}{_money(self.cost)}"

    def in_words(self, verb: str = "made") -> str:
        spent = f"{count(self.calls, 'call')} {verb}{_money(self.cost)}"
        words = f"{spent}, {self.saved:,} saved{_money(self.cost_saved)}"
        if self.items_sent or self.items_saved:
            words += (
                f"; in batches, {count(self.items_sent, 'item')} sent, {self.items_saved:,} saved"
            )
        return words


def cost_of_sources(config: Config, reports: Iterable[Report]) -> Spending:
    """Estimate what it costs to record the sources of these reports anew, all together."""
    requests: dict[str, set[str]] = defaultdict(set)
    sent: Counter[str] = Counter()
    for report in reports:
        for name, upstream in report.sources.upstreams.items() if report.sources else ():
            if not upstream.model:
                requests[name] |= upstream.answers.keys()
                sent[name] += sum(upstream.counts.values())
    # A request that versions share is paid for once, and a batch is one call for many answers.
    calls = Counter({name: min(len(requests[name]), sent[name]) for name in sent})
    return Spending(calls=calls.total(), cost=_priced(config, calls))


def _priced(config: Config, calls: Counter[str]) -> dict[str, float]:
    totals: dict[str, float] = {}
    for name, number in calls.items():
        if name in config.upstreams and (price := config.upstreams[name].price):
            amount, currency = price
            totals[currency] = round(totals.get(currency, 0) + number * amount, 9)
    return totals


def _money(amounts: dict[str, float]) -> str:
    parts = []
    for currency, amount in amounts.items():
        decimals = 2 if amount >= 0.1 or amount == 0 else 4
        parts.append(f"{amount:,.{decimals}f} {currency}".strip())
    return f" ({' + '.join(parts)})" if parts else ""
