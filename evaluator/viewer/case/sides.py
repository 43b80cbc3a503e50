"""A case as one report has it, with what the report's snapshot holds of it."""

from contextlib import nullcontext
from dataclasses import dataclass

from ....traffic.rules import Rules
from ...present.outcomes import why_no_steps
from ...reports.find import snapshot_name
from ...reports.model import Report, Result
from ...trace.alignment import AnsweredStep, calls_of
from ...trace.outcomes import outcomes_of
from ...trace.steps import StepReader, TraceStep
from ...trace.trajectory import Trajectory
from ..workspace import Workspace, state_of


@dataclass(frozen=True, slots=True)
class CaseSide(Trajectory):
    name: str  # of its report
    label: str
    snapshot: str | None  # its name in this folder
    rules: dict[str, Rules]  # of the snapshot's upstreams
    calls: list[AnsweredStep]
    lacks: list[str]

    def step_of(self, call: AnsweredStep) -> TraceStep:
        return self.steps[call.number - 1]


def side_of(workspace: Workspace, name: str, label: str, case_id: str) -> CaseSide | None:
    """Return the case in a report, or None if the report does not have it."""
    report, state = workspace.report(name), state_of(workspace.report_file(name))
    results = workspace.cached(("by id", name, state), report.by_id, 100 * len(report.results))
    if (result := results.get(case_id)) is None:
        return None
    snapshot = workspace.snapshot_of(name)
    stored = snapshot and state_of(workspace.snapshot_file(snapshot))

    def read() -> CaseSide:
        with workspace.open(snapshot) if snapshot else nullcontext() as opened:
            steps = StepReader(report, opened, workspace.config.upstreams).of(result)
            upstreams = opened.upstreams() if opened else {}
        return CaseSide(
            name=name,
            label=label,
            report=report,
            result=result,
            snapshot=snapshot,
            rules={name: workspace.config.rules_for(each) for name, each in upstreams.items()},
            steps=steps,
            calls=calls_of(report, result),
            outcomes=outcomes_of(result, steps, report.configuration.match),
            lacks=_lacks(workspace, report, result, snapshot),
        )

    # The weight of its exchanges is not known before they are read, so this is a guess.
    weight = 50_000 * (1 + len(result.steps or ()))
    return workspace.cached(("side", name, state, stored, label, case_id), read, weight)


def _lacks(workspace: Workspace, report: Report, result: Result, snapshot: str | None) -> list[str]:
    lacks = []
    if result.steps is None:
        lacks.append(f"The report has no steps for this case: {why_no_steps(report, [result])}")
    elif not result.steps:
        lacks.append("This case sent no request of its own through the proxy.")
    if not snapshot and any(step.is_stored for step in result.steps or ()):
        lacks.append(
            f"The answers are in {snapshot_name(report)}, which is not here. "
            f"Copy it into {workspace.config.snapshots} to read them."
        )
    if result.repeats:
        lacks.append(f"The case was asked {len(result.repeats)} times. This is the first of them.")
    return lacks
