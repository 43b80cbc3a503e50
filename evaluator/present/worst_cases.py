"""A report's cases, the worst first, each with what went wrong in it."""

from dataclasses import dataclass
from math import inf

from ..metrics.table import ROUNDING
from ..reports.model import Report, Result
from ..trace.traced import Traced
from ..trace.trajectory import Trajectory
from .outcomes import brief_of, name_of
from .reasons import objections


@dataclass(frozen=True, slots=True)
class ListedCase:
    id: str
    prompt: str
    score: float | None  # in the metric that the report grades by
    steps: str
    reason: str
    errored: bool
    lacks: bool  # something that it expected


def worst_first(traced: Traced) -> list[ListedCase]:
    metric = traced.report.configuration.metric
    listed = [
        ListedCase(
            id=each.result.id,
            prompt=" ".join(each.result.prompt.split()),
            score=each.result.of(metric),
            steps="–" if each.result.steps is None else f"{len(each.steps):,}",
            reason=_reason(each) or _why_not_full(each.result, traced.report),
            errored=each.result.error is not None,
            lacks=bool(_reason(each)),
        )
        for each in traced.trajectories()
    ]
    return sorted(listed, key=_order)


def _order(case: ListedCase) -> tuple[bool, bool, float]:
    return not case.errored, not case.lacks, inf if case.score is None else case.score


def _reason(trajectory: Trajectory) -> str:
    """Say in a few words what went wrong in a case, if anything did."""
    result = trajectory.result
    if result.error is not None:
        return f"errored: {result.error}"
    missing = [each for each in trajectory.outcomes if each.rank is None]
    if missing:
        first, more = missing[0], len(missing) - 1
        return f"{brief_of(first)}: {name_of(first)}" + (
            f" ({more:,} more missing)" if more else ""
        )
    if against := objections(result):
        return against[0]
    if result.lacks_answer:
        return f"the answer lacks “{result.expected_answer[0]}”"
    if result.expect_nothing and result.of("abstained") != 1:
        return "nothing was expected"
    return ""


def _why_not_full(result: Result, report: Report) -> str:
    """Say why a case that returned all it should still has less than the full score."""
    settings = report.configuration
    score = result.of(settings.metric)
    if score is None or score >= 1 - ROUNDING:
        return ""
    if len({repeat.of(settings.metric) for repeat in result.repeats}) > 1:
        return "the repeats differ"
    judgement = result.judgement(settings.match)
    if not judgement.matching:
        return ""
    ranks = ", ".join(f"#{place + 1}" for place in sorted(judgement.matching))
    return f"all found, as {ranks} of {len(judgement.retrieved):,} returned"
