"""Puts usage into words: a figure is exact, or at least so much, or unknown, and says which."""

from dataclasses import dataclass
from typing import Literal

from ...traffic.text import count
from .usage import Usage

Name = Literal["calls", "tokens", "cost", "upstream time"]


@dataclass(frozen=True, slots=True)
class Measure:
    name: Name
    amounts: dict[str, float]  # by unit; only a cost can have several, and an unknown has none
    is_whole: bool

    @property
    def value(self) -> float | None:
        return next(iter(self.amounts.values())) if len(self.amounts) == 1 else None

    @property
    def figure(self) -> str:
        return " + ".join(self._shown(*each) for each in self.amounts.items()) or "unknown"

    def __str__(self) -> str:
        return f"at least {self.figure}" if self.amounts and not self.is_whole else self.figure

    def _shown(self, unit: str, amount: float) -> str:
        if self.name == "upstream time":
            return duration(amount)
        if self.name == "cost":
            return priced_in(money(amount), unit)
        return f"{amount:,.0f}" if amount >= 100 else f"{amount:.3g}"


def money(amount: float) -> str:
    """Show cents, and of a smaller amount three digits."""
    if amount >= 1:
        return f"{amount:,.2f}"
    return f"{float(f'{amount:.3g}'):.12f}".rstrip("0").ljust(4, "0")


def priced_in(figure: str, currency: str) -> str:
    """A bare figure would read as if it were in the currency of the one beside it."""
    if currency or not figure.strip("0."):
        return f"{figure} {currency}".strip()
    return f"{figure} in an unnamed currency"


def duration(milliseconds: float) -> str:
    if milliseconds < 1:
        return "<1 ms"
    return f"{milliseconds:.0f} ms" if milliseconds < 1000 else f"{milliseconds / 1000:,.1f} s"


def measures(usage: Usage, *, per_case: bool = True) -> dict[Name, Measure]:
    cases = usage.cases if per_case else 1

    def share(total: int | None) -> dict[str, float]:
        return {} if total is None else {"": total / cases}

    # Tokens are 0 only where every call was seen, and none went to a model.
    tokens = 0 if usage.has_all_tokens and not usage.model_calls else usage.tokens
    # "At least 0" would be an unknown cost that reads as none.
    known = usage.cost if usage.has_all_cost or any(usage.cost.values()) else {}
    cost = {currency: total / cases for currency, total in known.items()}
    found = (
        Measure("calls", share(usage.calls), usage.has_all_calls),
        Measure("tokens", share(tokens), usage.has_all_tokens),
        Measure("cost", cost, usage.has_all_cost),
        Measure("upstream time", share(usage.upstream_ms), usage.has_all_time),
    )
    return {each.name: each for each in found}


def worth_showing(*usages: Usage | None) -> list[Name]:
    """Leave out tokens where no model can have been called, and the cost of unpriced sources."""
    known = [usage for usage in usages if usage]
    shown: dict[Name, bool] = {
        "calls": bool(known),
        "tokens": any(usage.model_calls or not usage.has_all_tokens for usage in known),
        "cost": any(usage.cost or usage.model_calls for usage in known),
        "upstream time": bool(known),
    }
    return [name for name in shown if shown[name]]


def in_words(usage: Usage, *, per_case: bool = True) -> str:
    found, parts = measures(usage, per_case=per_case), []
    for name in worth_showing(usage):
        measure = found[name]
        if not measure.amounts:
            parts.append(f"{name} unknown")
        elif name == "cost":
            parts.append(str(measure))
        elif name == "upstream time":
            parts.append(f"{measure} upstream")
        else:
            parts.append(f"{measure} {name.removesuffix('s') if measure.value == 1 else name}")
    return ", ".join(parts)


def remarks(usage: Usage) -> list[str]:
    """Say what a version's figures leave out."""
    if not usage.cases_left_out:
        return usage.gaps
    left_out = count(usage.cases_left_out, "case")
    return [*usage.gaps, f"Left out: {left_out} with an error or without steps."]
