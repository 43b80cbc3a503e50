"""A report's cases, the worst first, each with what went wrong in it."""

from dataclasses import dataclass
from math import inf

from .traced import Traced, Trajectory


@dataclass(frozen=True, slots=True)
class Listed:
    id: str
    prompt: str
    score: float | None  # in the metric that the report grades by
    steps: str
    reason: str
    errored: bool


def listing(traced: Traced) -> list[Listed]:
    metric = traced.report.configuration.metric
    listed = [
        Listed(
            id=each.result.id,
            prompt=" ".join(each.result.prompt.split()),
            score=each.result.of(metric),
            steps="–" if each.result.steps is None else f"{len(each.scenes):,}",
            reason=_reason(each),
            errored=each.result.error is not None,
        )
        for each in traced.trajectories()
    ]
    return sorted(listed, key=_place)


def _place(case: Listed) -> tuple[bool, bool, float]:
    return not case.errored, not case.reason, inf if case.score is None else case.score


def _reason(trajectory: Trajectory) -> str:
    """Say in a few words what went wrong in a case, if anything did."""
    result = trajectory.result
    if result.error is not None:
        return f"errored: {result.error}"
    missing = [fate for fate in trajectory.fates if fate.rank is None]
    if missing:
        first, more = missing[0], len(missing) - 1
        what = "not returned"
        if first.lost_at:
            what = f"lost after step {first.lost_at}"
        elif trajectory.scenes and all(scene.content for scene in trajectory.scenes):
            what = "never found"
        return f"{what}{f' ({more:,} more missing)' if more else ''}: {first.name}"
    if result.expected_answer and result.answer_match is None:
        return f"the answer lacks “{result.expected_answer[0]}”"
    if result.expect_nothing and result.abstained != 1:
        return "nothing was expected"
    return ""
