"""A case as one report has it, with what the report's snapshot holds of it."""

from contextlib import nullcontext
from dataclasses import dataclass

from ....traffic.rules import Rules
from ...metrics import Metric
from ...reports.model import Report, Result, Scores
from ...reports.usage import Usage
from ...trace.alignment import Call, calls_of
from ...trace.fates import Fate, fates
from ...trace.scenes import Scene, Scenes
from ...trace.words import snapshot_name, why_no_steps
from ..place import Place, state_of


@dataclass(frozen=True, slots=True)
class Side:
    label: str
    report: Report
    result: Result
    snapshot: str | None  # its name in this folder
    rules: dict[str, Rules]  # of the snapshot's upstreams
    scenes: list[Scene]
    calls: list[Call]
    fates: list[Fate]
    lacks: list[str]

    def scene(self, call: Call) -> Scene:
        return self.scenes[call.number - 1]

    def score(self, metric: Metric) -> float | None:
        """A repeated case has mean scores, but the steps and the ranking of its first repeat."""
        scored: Scores = self.result.repeats[0] if self.result.repeats else self.result
        return scored.of(metric)

    @property
    def usage(self) -> Usage | None:
        repeats = self.report.configuration.repeats
        return Usage.of([self.result.steps or ()], 1, repeats, self.report.sources)


def side_of(place: Place, name: str, label: str, case_id: str) -> Side | None:
    """Return the case in a report, or None if the report does not have it."""
    report, state = place.report(name), state_of(place.report_file(name))
    results = place.cached(("by id", name, state), report.by_id, 100 * len(report.results))
    if (result := results.get(case_id)) is None:
        return None
    snapshot = place.snapshot_of(name)
    stored = snapshot and state_of(place.snapshot_file(snapshot))

    def read() -> Side:
        with place.open(snapshot) if snapshot else nullcontext() as opened:
            scenes = Scenes(report, opened, place.config.upstreams).of(result)
            upstreams = opened.upstreams() if opened else {}
        return Side(
            label=label,
            report=report,
            result=result,
            snapshot=snapshot,
            rules={name: place.config.rules_for(each) for name, each in upstreams.items()},
            scenes=scenes,
            calls=calls_of(report, result),
            fates=fates(result, scenes, report.configuration.match),
            lacks=_lacks(place, report, result, snapshot),
        )

    # The weight of its exchanges is not known before they are read, so this is a guess.
    weight = 50_000 * (1 + len(result.steps or ()))
    return place.cached(("side", name, state, stored, label, case_id), read, weight)


def _lacks(place: Place, report: Report, result: Result, snapshot: str | None) -> list[str]:
    lacks = []
    if result.steps is None:
        lacks.append(f"The report has no steps for this case: {why_no_steps(report, [result])}")
    elif not result.steps:
        lacks.append("This case sent no request of its own through the proxy.")
    if not snapshot and any(step.is_stored for step in result.steps or ()):
        lacks.append(
            f"The answers are in {snapshot_name(report)}, which is not here. "
            f"Copy it into {place.config.snapshots} to read them."
        )
    if result.repeats:
        lacks.append(f"The case was asked {len(result.repeats)} times. This is the first of them.")
    return lacks
