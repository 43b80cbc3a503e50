"""Two versions, then and now: how much of a change is the pipeline, and how much the web?"""

from ..metrics import Metric
from ..reports.model import Report
from ..reports.record import Record
from ..reports.render import in_points, points
from .pairs import difference, paired
from .statistics import Estimate, estimate
from .verdict import Comparison


class Attribution(Record):
    """The naive figure is the sum of the other three."""

    first: str
    second: str
    first_then: float
    second_then: float
    first_now: float
    second_now: float
    pipeline: Estimate
    drift: Estimate
    interaction: Estimate
    naive: Estimate
    claim: str = ""

    def effects(self) -> list[tuple[str, str, Estimate]]:
        return [
            (
                "Pipeline",
                f"{self.second} against {self.first}, on the frozen sources",
                self.pipeline,
            ),
            ("Drift", f"{self.first} now against {self.first} then", self.drift),
            ("Interaction", "how the pipeline's effect changed since", self.interaction),
            ("Naive", f"{self.second} now against {self.first} then", self.naive),
        ]


def attribute(
    then: tuple[Report, Report], now: tuple[Report, Report], frozen: Comparison, metric: Metric
) -> Attribution:
    """Split the change into its effects. None of the four reports may have an errored case."""

    def differences(old: Report, new: Report) -> list[float]:
        return [difference(a, b, metric) for a, b in paired(old, new, metric)]

    def mean(report: Report) -> float:
        return report.summary.of(metric) or 0.0

    first_then, second_then = then
    first_now, second_now = now
    effect_then = differences(first_then, second_then)
    effect_now = differences(first_now, second_now)
    change_of_effect = [new - old for old, new in zip(effect_then, effect_now, strict=True)]
    found = Attribution(
        first=frozen.first,
        second=frozen.second,
        first_then=mean(first_then),
        second_then=mean(second_then),
        first_now=mean(first_now),
        second_now=mean(second_now),
        pipeline=estimate(effect_then),
        drift=estimate(differences(first_then, first_now)),
        interaction=estimate(change_of_effect, bound=2.0),
        naive=estimate(differences(first_then, second_now)),
    )
    found.claim = _claim(found, frozen)
    return found


def _claim(found: Attribution, frozen: Comparison) -> str:
    gain, drift, naive = found.pipeline.delta, found.drift.delta, found.naive.delta
    if frozen.verdict in ("better", "worse"):
        claim = f"You may claim {points(gain)} points for {found.second}"
        if in_points(naive) != in_points(gain):
            claim += f", not the naive {points(naive)}"
    else:
        claim = (
            f"You may claim no gain for {found.second} ({frozen.verdict}), "
            f"whatever the naive {points(naive)} suggests"
        )
    if in_points(drift) == 0:
        return f"{claim}; the unchanged version did not drift."
    claim += f": the sources alone moved {found.first} by {points(drift)}"
    if abs(gain) < abs(drift):
        return f"{claim}, so the {'gain' if gain >= 0 else 'loss'} is smaller than the drift."
    return f"{claim}."
