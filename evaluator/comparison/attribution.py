"""Two versions, then and now: how much of a change is the pipeline, and how much the web?"""

from collections.abc import Callable
from statistics import fmean

from ...traffic.errors import CheckFailed
from ...traffic.text import count
from ..reports.base import Record
from ..reports.model import Report
from ..reports.sources import SnapshotName
from .confounders import scored_in_all
from .pairs import difference, paired, score_of
from .scale import Scale, Scaled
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


class DatedSnapshot(SnapshotName):
    """A snapshot, and when the answers that the two versions took from it were recorded."""

    oldest: str | None = None
    newest: str | None = None


class Attribution(Scaled):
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
    snapshot_then: DatedSnapshot | None = None
    snapshot_now: DatedSnapshot | None = None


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
    # A user's scorer may give None for a case in some of the four, and the effects must add up.
    common = set(scored_in_all([*then, *now], metric))
    if not common:
        raise CheckFailed(f"No case has {metric} for both versions, both then and now.")

    def mean(report: Report) -> float:
        return fmean(score_of(each, metric) for each in report.results if each.id in common)

    def differences(old: Report, new: Report) -> list[float]:
        return [difference(a, b, metric) for a, b in paired(old, new, metric) if a.id in common]

    def cells(of: Callable[[Report], float | None]) -> dict[str, float]:
        named = zip(Cells.model_fields, map(of, (*then, *now)), strict=True)
        return {name: figure for name, figure in named if figure is not None}

    first_then, second_then = then
    first_now, second_now = now
    effect_now = differences(first_now, second_now)
    effect_then = effect_now if paired_now else differences(first_then, second_then)
    change_of_effect = [new - old for old, new in zip(effect_then, effect_now, strict=True)]
    scores, judged = Cells(**cells(mean)), cells(lambda report: report.summary.of("judged"))
    bound = Scale.of([*then, *now], metric).width
    found = Attribution(
        first=fair.first,
        second=fair.second,
        paired_now=paired_now,
        snapshot_then=_snapshot_of(then),
        snapshot_now=_snapshot_of(now),
        score_range=bound,
        **dict(scores),
        pipeline=estimate(effect_then, bound),
        drift=estimate(differences(first_then, first_now), bound),
        interaction=estimate(change_of_effect, 2 * bound),
        naive=estimate(differences(first_then, second_now), bound),
        judged=Cells(**judged) if judged else None,
        unjudged=_open_effects(OpenPages([*then, *now], metric), paired_now),
    )
    found.claim = f"{_of_the_pipeline(found, fair)}{_of_the_drift(found)}."
    if any(len(scored_in_all([report], metric)) > len(common) for report in (*then, *now)):
        cases = count(len(common), "case")
        found.claim += f" This is on the {cases} with {metric} in both versions, then and now."
    if fair.judge:
        found.claim += f" The four effects are {fair.judge.label}, and are not corrected."
    if found.unjudged:
        found.claim += f" {_of_unjudged(found.unjudged)}"
    return found


def _snapshot_of(reports: tuple[Report, Report]) -> DatedSnapshot | None:
    sources = [report.sources for report in reports if report.sources]
    if not sources or not (snapshot := sources[0].snapshot):
        return None
    times = [time for each in sources for time in (each.oldest, each.newest) if time]
    oldest, newest = min(times, default=None), max(times, default=None)
    return DatedSnapshot(name=snapshot.name, id=snapshot.id, oldest=oldest, newest=newest)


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
            f"whatever the naive {found.scale.figure(naive)} suggests"
        )
    if fair.is_corrected and fair.delta is not None:
        return f"You may claim the corrected {found.scale.amount(fair.delta)} for {found.second}"
    claim = f"You may claim {found.scale.amount(gain)} for {found.second}"
    if found.scale.figure(naive) != found.scale.figure(gain):
        claim += f", not the naive {found.scale.figure(naive)}"
    return claim


def _of_the_drift(found: Attribution) -> str:
    gain, drift, unjudged = found.pipeline.delta, found.drift.delta, found.unjudged
    may_be_stale = unjudged is not None and unjudged.drift.is_open
    if found.scale.figure(drift) == found.scale.figure(0):
        return f"; the unchanged version did not drift{' on these labels' if may_be_stale else ''}"
    cause = "the sources or stale labels" if may_be_stale else "the sources alone"
    clause = f": {cause} moved {found.first} by {found.scale.figure(drift)}"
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
