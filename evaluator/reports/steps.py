"""A case's requests in order, as a report keeps them."""

from typing import Annotated

from pydantic import AfterValidator, Field

from ...proxy.receipt import Outcome, Rule
from ...traffic.protocols.pages import SITES
from .base import Record

Key = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]


def _plausible(amount: float | None) -> float | None:
    """Some servers write -1 for a count that they do not know."""
    return amount if amount is not None and 0 <= amount < 1 << 40 else None


Amount = Annotated[int | None, AfterValidator(_plausible)]


class ReportStep(Record):
    """One request. `proxy.receipt.Step` says what its fields mean."""

    upstream: str
    key: Key
    outcome: Outcome
    ms: Amount = None
    request: str = ""
    status: int | None = None
    position: Annotated[int, Field(ge=0, lt=1 << 62)] = 0
    items: list[Key] = Field(default_factory=list)
    match: Rule | None = None
    model: bool = False
    input_tokens: Amount = None
    output_tokens: Amount = None
    cached_tokens: Amount = None  # among the input
    reasoning_tokens: Amount = None  # among the output
    tokenless: bool = False
    model_name: str | None = None
    cost: Annotated[float | None, AfterValidator(_plausible)] = None
    currency: str | None = None

    @property
    def lacks_price(self) -> bool:
        """Reading a page from its own site is free, and so is a model's call without tokens."""
        return self.cost is None and self.upstream != SITES and not self.tokenless

    @property
    def is_stored(self) -> bool:
        return self.outcome in ("hit", "recorded")
