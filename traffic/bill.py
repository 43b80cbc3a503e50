"""What a model's answer is billed for. It is read in the proxy, and priced in the evaluator."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self


@dataclass(frozen=True, slots=True)
class Charge:
    """What one model did for an answer."""

    models: tuple[str, ...]  # its name in the answer, and then in the request
    # By the names of genai-prices. `input_tokens` and `output_tokens` include all other tokens.
    units: Mapping[str, int]
    cost: float | None = None  # at the config's `token_prices`


@dataclass(frozen=True, slots=True, kw_only=True)
class Bill:
    charges: tuple[Charge, ...]
    terms: Mapping[str, str] = field(default_factory=dict)  # such as the service tier
    stated_cost: float | None = None  # in a currency that the answer does not name
    reply: str | None = None  # the answer's id, by which one that is fetched again is known
    url: str | None = None  # the upstream's
    vendors: tuple[str, ...] = ()  # whose price list may hold, if the URL does not tell
    recorded_at: int | None = None  # None if it is live
    reused: float = 0.0  # the share of a batch's tokens that came from the snapshot

    def total(self, unit: str) -> int | None:
        stated = [charge.units[unit] for charge in self.charges if unit in charge.units]
        return sum(stated) if stated else None

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        charges = (Charge(tuple(c["models"]), c["units"], c["cost"]) for c in data["charges"])
        return cls(**{**data, "charges": tuple(charges), "vendors": tuple(data["vendors"])})
