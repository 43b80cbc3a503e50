"""The judge's grades of one case, each with its reason."""

from dataclasses import dataclass

from ..metrics.table import JUDGE_METRICS, METRICS
from ..reports.model import Repeat, Result


@dataclass(frozen=True, slots=True)
class ShownReason:
    metric: str
    is_met: bool
    grade: str  # as in "Grounded: no"
    reason: str

    def __str__(self) -> str:
        return f"{self.grade}. {self.reason}"


def reasons_of(result: Result) -> list[ShownReason]:
    """List the first repeat's grades, and each that a later repeat is the first to have."""
    shown: dict[tuple[str, bool], ShownReason] = {}
    repeats: list[Repeat] = result.repeats or [result]
    for metric in JUDGE_METRICS:
        for number, repeat in enumerate(repeats, 1):
            if (reason := repeat.reasons.get(metric)) is None:
                continue
            is_met = repeat.of(metric) == 1
            word = "yes" if is_met else "no"
            if metric == "grounded" and repeat.declines:
                word = "claims nothing"
            where = f" in repeat {number}" if result.repeats else ""
            grade = f"{METRICS[metric].title}{where}: {word}"
            shown.setdefault((metric, is_met), ShownReason(metric, is_met, grade, reason))
    return list(shown.values())


def reasons_in_words(result: Result) -> list[str]:
    return list(map(str, reasons_of(result)))


def objections(result: Result) -> list[str]:
    """Word the grades that went against the case."""
    return [str(each) for each in reasons_of(result) if not each.is_met]
