"""Two versions, then and now: how much of a change is the pipeline, and how much is the web?"""

from ..metrics import Metric
from ..reports.model import Record, Report
from ..reports.render import points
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
    """None of the four reports has an errored case."""

    def differences(old: Report, new: Report) -> list[float]:
        return [difference(a, b, metric) for a, b in paired(old, new, metric)]

    effect_then, effect_now = differences(*then), differences(*now)
    means = [report.summary.of(metric) or 0.0 for report in (*then, *now)]
    found = Attribution(
        first=frozen.first,
        second=frozen.second,
        first_then=means[0],
        second_then=means[1],
        first_now=means[2],
        second_now=means[3],
        pipeline=estimate(effect_then),
        drift=estimate(differences(then[0], now[0])),
        interaction=estimate(
            [b - a for a, b in zip(effect_then, effect_now, strict=True)], bound=2.0
        ),
        naive=estimate(differences(then[0], now[1])),
    )
    found.claim = _claim(found, frozen)
    return found


def _claim(found: Attribution, frozen: Comparison) -> str:
    gain, drift, naive = found.pipeline.delta, found.drift.delta, found.naive.delta
    if frozen.verdict in ("better", "worse"):
        claim = f"You may claim {points(gain)} points for {found.second}"
        claim += f", not the naive {points(naive)}" if points(naive) != points(gain) else ""
    else:
        claim = f"You may claim no gain for {found.second} ({frozen.verdict}), whatever the naive {points(naive)} suggests"
    if points(drift) == "0.0":
        return f"{claim}; the unchanged version did not drift."
    claim += f": the sources alone moved {found.first} by {points(drift)}"
    if abs(gain) < abs(drift):
        return f"{claim}, so the {'gain' if gain >= 0 else 'loss'} is smaller than the drift."
    return f"{claim}."
