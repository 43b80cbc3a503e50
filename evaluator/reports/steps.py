"""A case's requests in order, as a report keeps them."""

from typing import Annotated

from pydantic import Field

from ...proxy.receipt import Outcome, Rule
from .record import Record

Key = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]


class Step(Record):
    """One request. `proxy.receipt.Step` says what its fields mean."""

    upstream: str
    key: Key
    outcome: Outcome
    ms: int | None = None
    request: str = ""
    status: int | None = None
    position: Annotated[int, Field(ge=0, lt=1 << 62)] = 0
    items: list[Key] = Field(default_factory=list)
    match: Rule | None = None
    model: bool = False
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    currency: str | None = None

    @property
    def is_stored(self) -> bool:
        return self.outcome in ("hit", "recorded")
