"""Two versions, then and now: how much of a change is the pipeline, and how much the web?"""

from ..reports.base import Record
from ..reports.model import Report
from ..reports.numbers import in_points, points
from .pairs import difference, paired
from .statistics import Estimate, estimate
from .unjudged import OpenPages, Range, warning
from .verdict import Comparison


class Cells(Record):
    """One figure for each version at each date."""

    first_then: float
    second_then: float
    first_now: float
    second_now: float


class OpenEffects(Record):
    """Where the effects lie, whichever unjudged pages of the four cells are relevant."""

    pages: int
    pipeline: Range
    drift: Range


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
    judged: Cells | None = None  # null if no case is scored by the names of documents
    unjudged: OpenEffects | None = None  # null if no such page can move an effect
    # The frozen pair is confounded, so `pipeline` is today's, and `interaction` is nil.
    paired_now: bool = False
    claim: str = ""

    def rows(self) -> list[tuple[str, list[float]]]:
        """Return each version's score then and now, and after them its judged shares, if any."""
        first, second = [self.first_then, self.first_now], [self.second_then, self.second_now]
        if self.judged:
            first += [self.judged.first_then, self.judged.first_now]
            second += [self.judged.second_then, self.judged.second_now]
        return [(self.first, first), (self.second, second)]

    def effects(self) -> list[tuple[str, str, Estimate]]:
        sources = "today's" if self.paired_now else "the frozen"
        effects = [
            (
                "Pipeline",
                f"{self.second} against {self.first}, on {sources} sources",
                self.pipeline,
            ),
            ("Drift", f"{self.first} now against {self.first} then", self.drift),
            ("Interaction", "how the pipeline's effect changed since", self.interaction),
            ("Naive", f"{self.second} now against {self.first} then", self.naive),
        ]
        return [each for each in effects if not (self.paired_now and each[0] == "Interaction")]


def attribute(
    then: tuple[Report, Report],
    now: tuple[Report, Report],
    fair: Comparison,
    metric: str,
    *,
    paired_now: bool = False,
) -> Attribution:
    """Split the change into its effects, over the cases that have the metric.

    The four reports are on the same cases, of which none is errored. `fair` compares the two
    versions then or, with `paired_now`, now.
    """

    def differences(old: Report, new: Report) -> list[float]:
        return [difference(a, b, metric) for a, b in paired(old, new, metric)]

    def means(of: str) -> dict[str, float]:
        cells = zip(Cells.model_fields, (*then, *now), strict=True)
        return {name: mean for name, report in cells if (mean := report.summary.of(of)) is not None}

    first_then, second_then = then
    first_now, second_now = now
    effect_now = differences(first_now, second_now)
    effect_then = effect_now if paired_now else differences(first_then, second_then)
    change_of_effect = [new - old for old, new in zip(effect_then, effect_now, strict=True)]
    scores, judged = Cells(**means(metric)), means("judged")
    found = Attribution(
        first=fair.first,
        second=fair.second,
        paired_now=paired_now,
        **dict(scores),
        pipeline=estimate(effect_then),
        drift=estimate(differences(first_then, first_now)),
        interaction=estimate(change_of_effect, bound=2.0),
        naive=estimate(differences(first_then, second_now)),
        judged=Cells(**judged) if judged else None,
        unjudged=_open_effects(OpenPages([*then, *now], metric), paired_now),
    )
    found.claim = f"{_of_the_pipeline(found, fair)}{_of_the_drift(found)}."
    if found.unjudged:
        found.claim += f" {_of_unjudged(found.unjudged)}"
    return found


def _open_effects(found: OpenPages, paired_now: bool) -> OpenEffects | None:
    pipeline, drift = found.range(2, 3) if paired_now else found.range(0, 1), found.range(0, 2)
    if not pipeline.is_open and not drift.is_open:
        return None
    return OpenEffects(pages=found.pages, pipeline=pipeline, drift=drift)


def _of_the_pipeline(found: Attribution, fair: Comparison) -> str:
    gain, naive = found.pipeline.delta, found.naive.delta
    if fair.verdict not in ("better", "worse"):
        return (
            f"You may claim no gain for {found.second} ({fair.verdict}), "
            f"whatever the naive {points(naive)} suggests"
        )
    claim = f"You may claim {points(gain)} points for {found.second}"
    if in_points(naive) != in_points(gain):
        claim += f", not the naive {points(naive)}"
    return claim


def _of_the_drift(found: Attribution) -> str:
    gain, drift, unjudged = found.pipeline.delta, found.drift.delta, found.unjudged
    may_be_stale = unjudged is not None and unjudged.drift.is_open
    if in_points(drift) == 0:
        return f"; the unchanged version did not drift{' on these labels' if may_be_stale else ''}"
    cause = "the sources or stale labels" if may_be_stale else "the sources alone"
    clause = f": {cause} moved {found.first} by {points(drift)}"
    if unjudged:
        is_smaller = unjudged.pipeline.greatest_size < unjudged.drift.least_size
    else:
        is_smaller = abs(gain) < abs(drift)
    if is_smaller:
        clause += f", so the {'gain' if gain >= 0 else 'loss'} is smaller than the drift"
    return clause


def _of_unjudged(found: OpenEffects) -> str:
    effects = {"the pipeline's effect": found.pipeline, "the drift": found.drift}
    ranges = [f"{name} anywhere from {span}" for name, span in effects.items() if span.is_open]
    return warning(found.pages, ", and ".join(ranges))
