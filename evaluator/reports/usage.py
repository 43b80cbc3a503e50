"""What some cases took: calls, tokens, cost and upstream time, and how much of that is unknown."""

from collections.abc import Iterable, Sequence
from math import fsum
from typing import Annotated, Self

from pydantic import Field

from ...traffic.text import first_few
from .base import Record
from .sources import Sources, listed_hosts
from .steps import ReportStep

Count = Annotated[int, Field(ge=0, lt=1 << 62)]


class Usage(Record):
    """Totals over the steps of some cases. A total that no call states is null, never 0."""

    cases: Annotated[int, Field(ge=1)]
    cases_left_out: Count = 0
    repeats: Count = 1  # the totals are of the first
    calls: Count = 0
    model_calls: Count = 0
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    calls_without_tokens: Count = 0
    cost: dict[str, float] = Field(default_factory=dict)  # by currency
    calls_without_price: Count = 0
    models_without_price: list[str] = Field(default_factory=list)
    upstream_ms: Count | None = None
    calls_without_time: Count = 0
    unseen_hosts: list[str] = Field(default_factory=list)  # reached, but not as steps
    unseen_behind: list[str] = Field(default_factory=list)  # these make model calls of their own

    @classmethod
    def of(
        cls,
        cases: Sequence[Sequence[ReportStep]],
        total: int,
        repeats: int,
        sources: Sources | None,
    ) -> Self | None:
        """Sum the steps of some of `total` cases. Return None if no call was seen."""
        steps = [step for case in cases for step in case]
        if not steps:
            return None
        of_models = [step for step in steps if step.model and not step.tokenless]
        # No prompt is empty: a server that says 0 has not counted.
        counted = [step for step in of_models if step.input_tokens or step.output_tokens]
        return cls(
            cases=len(cases),
            cases_left_out=total - len(cases),
            repeats=repeats,
            calls=len(steps),
            model_calls=len(of_models),
            input_tokens=_total(step.input_tokens for step in counted),
            output_tokens=_total(step.output_tokens for step in counted),
            calls_without_tokens=sum(
                not step.input_tokens or step.output_tokens is None for step in of_models
            ),
            cost=by_currency((step.cost, step.currency) for step in steps),
            calls_without_price=sum(step.lacks_price for step in steps),
            models_without_price=sorted(
                {step.model_name for step in counted if step.lacks_price and step.model_name}
            ),
            upstream_ms=_total(step.ms for step in steps),
            calls_without_time=sum(step.ms is None for step in steps),
            unseen_hosts=sources.live_hosts if sources else [],
            unseen_behind=_pipelines_among(steps, sources),
        )

    @property
    def tokens(self) -> int | None:
        if self.input_tokens is None and self.output_tokens is None:
            return None
        return (self.input_tokens or 0) + (self.output_tokens or 0)

    @property
    def has_all_calls(self) -> bool:
        return not self.unseen_hosts

    @property
    def has_all_tokens(self) -> bool:
        return self.has_all_calls and not self.unseen_behind and not self.calls_without_tokens

    @property
    def has_all_cost(self) -> bool:
        return self.has_all_calls and not self.calls_without_price

    @property
    def has_all_time(self) -> bool:
        return self.has_all_calls and not self.calls_without_time

    @property
    def gaps(self) -> list[str]:
        """Say what the totals lack. That no source has a price goes without saying."""
        gaps = []
        if self.calls_without_tokens:
            which = _share(self.calls_without_tokens, self.model_calls, "model calls")
            gaps.append(f"No tokens are stated for {which}.")
        if (self.cost or self.model_calls) and self.calls_without_price:
            gaps.append(f"No price is known for {_share(self.calls_without_price, self.calls)}.")
        if self.models_without_price:
            gaps.append(f"Set `token_prices` for {first_few(self.models_without_price, 3)}.")
        if self.calls_without_time:
            gaps.append(f"No time was recorded for {_share(self.calls_without_time, self.calls)}.")
        if self.unseen_behind:
            # A target is recorded under a name of our making, which differs for each version.
            names = (
                "LightRAG" if name.partition("-")[0] == "lightrag" else "the target"
                for name in self.unseen_behind
            )
            behind = " and ".join(dict.fromkeys(names))
            gaps.append(f"The model calls that {behind} makes itself are not seen.")
        if self.unseen_hosts:
            gaps.append(f"Calls to {listed_hosts(self.unseen_hosts)} are not seen.")
        if self.repeats > 1:
            gaps.append(f"Only the first of {self.repeats} repeats is counted.")
        return gaps


def _total(values: Iterable[int | None]) -> int | None:
    known = [value for value in values if value is not None]
    return sum(known) if known else None


def by_currency(costs: Iterable[tuple[float | None, str | None]]) -> dict[str, float]:
    """Sum the known costs. What is free adds no currency to the others."""
    prices: dict[str, list[float]] = {}
    for cost, currency in costs:
        if cost is not None:
            prices.setdefault(currency or "", []).append(cost)
    totals = {currency: round(fsum(prices[currency]), 12) for currency in sorted(prices)}
    return {currency: total for currency, total in totals.items() if total} or totals


def _pipelines_among(steps: Sequence[ReportStep], sources: Sources | None) -> list[str]:
    """Name the upstreams that are whole pipelines: LightRAG, and any target that is recorded."""
    upstreams = sources.upstreams if sources else {}
    targets = {name for name, upstream in upstreams.items() if upstream.under_test}
    return sorted({step.upstream for step in steps if not step.model} & (targets | {"lightrag"}))


def _share(part: int, whole: int, noun: str = "calls") -> str:
    return f"the {noun}" if part == whole else f"{part:,} of {whole:,} {noun}"
