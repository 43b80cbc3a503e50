"""All that is known of one case."""

from dataclasses import dataclass

from ..reports.model import Repeat, Report, Result
from ..reports.usage import Usage
from .outcomes import DocumentOutcome
from .steps import TraceStep


@dataclass(frozen=True, slots=True)
class Trajectory:
    report: Report
    result: Result
    steps: list[TraceStep]
    outcomes: list[DocumentOutcome]

    @property
    def scored(self) -> Repeat:
        """A repeated case has mean scores, but the steps and the ranking of its first repeat."""
        return self.result.repeats[0] if self.result.repeats else self.result

    @property
    def usage(self) -> Usage | None:
        repeats = self.report.configuration.repeats
        return Usage.of([self.result.steps or ()], 1, repeats, self.report.sources)
