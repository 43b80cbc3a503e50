"""What the gates found in an evaluation, as its report keeps it."""

from dataclasses import dataclass

from pydantic import Field, computed_field

from .base import Record
from .scores import MetricName


@dataclass(frozen=True, slots=True)
class Check:
    name: str
    passed: bool
    message: str


class Delta(Record):
    """A metric's means over the cases that both the baseline and the evaluation scored."""

    metric: MetricName
    before: float
    after: float
    cases: int
    score_range: float = 1.0
    labelled_by: list[str] = Field(default_factory=list)  # the models behind either side's grades

    @computed_field  # type: ignore[prop-decorator]
    @property
    def delta(self) -> float:
        return round(self.after - self.before, 12)


class LostCase(Record):
    id: str
    lost: list[str]  # what it had in the baseline, and has no more

    def __str__(self) -> str:
        return f"{self.id} lost {', '.join(self.lost)}"


class GateResults(Record):
    passed: bool  # every check passed, and no case errored
    baseline: str | None = None  # its path
    checks: list[Check] = Field(default_factory=list)
    warnings: list[str] = Field(default_factory=list)
    deltas: list[Delta] = Field(default_factory=list)
    lost_cases: list[LostCase] = Field(default_factory=list)  # the worst first

    @property
    def notes(self) -> list[str]:
        return [*self.warnings, *map(str, self.lost_cases)]
