"""What a command cost in upstream calls, and what the snapshot saved."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Self

from pydantic import Field

from ..proxy.config import Config
from ..traffic.text import count
from .reports.record import Record


class Spending(Record):
    calls: int = 0
    saved: int = 0
    cost: dict[str, float] = Field(default_factory=dict)  # by currency
    cost_saved: dict[str, float] = Field(default_factory=dict)

    @classmethod
    def of(
        cls, config: Config, calls: int, counts: Iterable[tuple[str, Mapping[str, int]]]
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
        )

    def in_words(self, verb: str = "made") -> str:
        spent = f"{count(self.calls, 'call')} {verb}{_money(self.cost)}"
        return f"{spent}, {self.saved:,} saved{_money(self.cost_saved)}"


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
