"""Which parameter of a sweep mattered."""

from functools import partial

from ...traffic.text import count
from ..comparison.scale import Scale
from ..comparison.sweep import Effect
from ..comparison.verdict import ComparisonReport
from ..metrics.table import METRICS
from ..reports.numbers import score
from .blocks import PAGES, Bullets, Column, Embed, Paragraph, Section, Table, message
from .verdict import pill, probability


def effects(found: ComparisonReport) -> Section | None:
    sweep, metric, scale = found.sweep, found.metric, found.scale
    if sweep is None:
        return None
    columns = [
        Column("Parameter", "parameter", kind="name"),
        Column("Verdict", "verdict", pill, kind="text"),
        Column(scale.title, "delta", scale.figure),
        Column("95% interval", "low", cell=partial(_interval, scale)),
        Column("p", "p", probability),
        Column(f"{METRICS[metric].title} at each value", _means, kind="wide", cell=_bars),
    ]
    method = Paragraph(
        f"Each parameter's best value against its worst, paired over {count(sweep.cases, 'case')} "
        "and averaged over the other parameters. The intervals and p allow for every pair of "
        "values that could have been picked.",
        "quiet aside",
        on=PAGES,
    )
    remarks = [*(each.claim for each in sweep.interactions), *sweep.notes]
    if sweep.labelled:
        remarks.append("These effects do not allow for the judge's mistakes, even with a sample.")
    blocks = [
        Table(sweep.effects, columns),
        method if sweep.effects else None,
        Bullets([*map(message, remarks)], look="remarks"),
    ]
    caveat = f" By {sweep.labelled} grades, uncorrected" if sweep.labelled else ""
    return Section(f"Which parameter mattered?{caveat}", blocks)


def _interval(scale: Scale, effect: Effect) -> str:
    return "–" if effect.verdict == "too few cases" else scale.interval(effect.low, effect.high)


def _means(effect: Effect) -> str:
    return ", ".join(f"{level.value}: {score(level.mean)}" for level in effect.levels)


def _bars(effect: Effect) -> Embed:
    means = [level.mean for level in effect.levels]
    ends = {"low": min(0, *means), "high": max(1, *means)}  # A user's scorer has any range.
    return Embed("levels", {"effect": effect, **ends}, _means(effect))
