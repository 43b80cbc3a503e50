"""What a command cost in upstream calls, and what the snapshot saved."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Self

from pydantic import Field, SerializerFunctionWrapHandler, model_serializer

from ...proxy.config import Config
from ...proxy.receipt import Step
from ...traffic.protocols.pages import SITES
from ...traffic.text import count
from .base import Record
from .measures import money, priced_in
from .model import Report
from .prices import priced
from .steps import ReportStep
from .usage import by_currency


class Spending(Record):
    calls: int = 0
    saved: int = 0
    cost: dict[str, float] = Field(default_factory=dict)  # by currency
    cost_saved: dict[str, float] = Field(default_factory=dict)
    # Of batches. One that is only partly known is a call made, and still saves items.
    items_sent: int = 0
    items_saved: int = 0
    # The calls that `cost` and `cost_saved` leave out. Without any price, only models' count.
    unpriced: int = 0
    unpriced_saved: int = 0

    @model_serializer(mode="wrap")
    def _without_unused(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        used = {
            "items": self.items_sent or self.items_saved,
            "unpriced": self.unpriced or self.unpriced_saved,
        }
        unused = tuple(start for start in used if not used[start])
        return {name: value for name, value in dump(self).items() if not name.startswith(unused)}

    @classmethod
    def of(
        cls,
        config: Config,
        calls: int,
        counts: Iterable[tuple[str, Mapping[str, int]]],
        batches: Collection[Mapping[str, int]] = (),
        cases: Iterable[Sequence[Step]] = (),
    ) -> Self:
        """`counts` are outcomes by upstream. A refused call is a call, but is not priced.

        `cases` are the steps of those calls, where they are known. They have the tokens.
        """
        billed, saved = _Tally(), _Tally()
        for name, outcomes in counts:
            billed.calls[name] += outcomes.get("recorded", 0) + outcomes.get("live", 0)
            saved.calls[name] += outcomes.get("hit", 0)
        for steps in cases:
            for step, listed in zip(steps, priced(steps), strict=True):
                if step.model and step.outcome == "hit":
                    saved.add(listed)
                elif step.model and step.outcome in ("recorded", "live"):
                    reused = _reused_cost(step, listed)
                    billed.add(listed, less=reused)
                    saved.costs += [(reused, listed.currency)] if reused else []
        (cost, unpriced), (cost_saved, unpriced_saved) = billed.total(config), saved.total(config)
        return cls(
            calls=calls,
            saved=saved.calls.total(),
            cost=cost,
            cost_saved=cost_saved,
            unpriced=unpriced,
            unpriced_saved=unpriced_saved,
            items_sent=sum(each.get("sent", 0) for each in batches),
            items_saved=sum(each.get("reused", 0) for each in batches),
        )

    @property
    def as_estimate(self) -> str:
        return f"about {count(self.calls, 'call')}{_money(self.cost, self.unpriced)}"

    def in_words(self, verb: str = "made") -> str:
        spent = f"{count(self.calls, 'call')} {verb}{_money(self.cost, self.unpriced)}"
        words = f"{spent}, {self.saved:,} saved{_money(self.cost_saved, self.unpriced_saved)}"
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
    return Spending.of(config, calls.total(), [(name, {"live": calls[name]}) for name in calls])


class _Tally:
    """Calls by upstream, and the costs of those among them whose steps are known."""

    def __init__(self) -> None:
        self.calls: Counter[str] = Counter()
        self.costs: list[tuple[float | None, str | None]] = []
        self._itemised: Counter[str] = Counter()
        self._unpriced = 0

    def add(self, step: ReportStep, less: float = 0.0) -> None:
        self._itemised[step.upstream] += 1
        self._unpriced += step.lacks_price
        self.costs.append((step.cost and step.cost - less, step.currency))

    def total(self, config: Config) -> tuple[dict[str, float], int]:
        """Return the cost, and how many calls it leaves out."""
        costs, of_models, of_sources = list(self.costs), self._unpriced, 0
        for name, calls in self.calls.items():
            number, upstream = calls - self._itemised[name], config.upstreams.get(name)
            if upstream and upstream.price:
                costs.append((number * upstream.price[0], upstream.price[1]))
            if upstream and (upstream.token_prices or (upstream.model and not upstream.price)):
                of_models += number
            elif name != SITES and not (upstream and upstream.price):
                of_sources += number
        cost = by_currency(costs)
        return cost, of_models + of_sources if of_models or any(cost.values()) else 0


def _reused_cost(step: Step, listed: ReportStep) -> float:
    """What the tokens of a batch's stored items would have cost. The call's own price is paid."""
    if step.bill is None or listed.cost is None:
        return 0.0
    return step.bill.reused * (listed.cost - (step.cost or 0))


def _money(amounts: dict[str, float], unpriced: int) -> str:
    if unpriced and not any(amounts.values()):
        return " (cost unknown)"
    parts = []
    for currency, amount in amounts.items():
        decimals = 2 if amount >= 0.1 or amount == 0 else 4
        figure = money(amount) if amount < 0.001 else f"{amount:,.{decimals}f}"
        parts.append(priced_in(figure, currency))
    return f" ({'at least ' if unpriced else ''}{' + '.join(parts)})" if parts else ""
