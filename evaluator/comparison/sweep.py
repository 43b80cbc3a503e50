"""Which parameter of a sweep mattered, and by how much. See docs/how-to/sweeps.md.

Each figure is the widest gap among many, so it is tested as one of all that could have been the
widest (Bonferroni). That keeps its interval honest, which Holm's method could not.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from math import comb
from typing import Any, Literal

from pydantic import Field

from ...traffic.text import first_few
from ..metrics.table import METRICS
from ..reports.base import Record
from ..reports.model import Result, mean_characters
from ..reports.scores import mean_of
from .confounders import Labelled, scored_in_all
from .grid import Factor, Grid, find_grid
from .pairs import more_text, score_of
from .scale import Scale
from .statistics import ALPHA, Estimate, estimate, fewest_moves
from .validity import Validity


class Level(Record):
    value: str
    mean: float  # over the cases, and over the values of the other parameters
    characters: float | None


class Effect(Estimate):
    """The best value of a parameter against its worst. Both p and the interval are corrected."""

    parameter: str
    levels: list[Level]
    best: str
    worst: str
    verdict: Literal["matters", "inconclusive", "too few cases"]


class Interaction(Estimate):
    """The most by which one parameter changes the effect of another."""

    parameters: tuple[str, str]
    claim: str


class Sweep(Record):
    versions: list[str]
    cases: int = 0
    effects: list[Effect] = Field(default_factory=list)  # the largest first
    interactions: list[Interaction] = Field(default_factory=list)  # those that are significant
    not_estimated: list[str] = Field(default_factory=list)
    notes: list[str] = Field(default_factory=list)
    # Set if the effects rest on a model's grades. No sample corrects them.
    labelled: str = Field(default="", exclude_if=lambda labelled: not labelled)


def sweep(
    versions: Sequence[Labelled], metric: str, check: Callable[[Labelled, Labelled], Validity]
) -> Sweep | None:
    grid = find_grid(versions)
    if grid is None:
        return None
    found = Sweep(versions=[version.label for version in grid.versions])
    rows = _scored(grid, metric)
    unscored = None if rows[0] else f"no case has {metric} in every version."
    if obstacle := _unbalanced(grid) or _unsound(grid, check) or unscored:
        found.not_estimated = [name for factor in grid.factors for name in factor.names]
        found.notes = [f"No effect is given for {', '.join(found.not_estimated)}: {obstacle}"]
        return found

    found.cases = len(rows[0])
    scores = _scores(grid, rows, metric)
    scale = Scale.of([each.report for each in versions], metric)
    apart = [axis for axis, factor in enumerate(grid.factors) if len(factor.names) == 1]
    for axis, factor in enumerate(grid.factors):
        if axis in apart:
            found.effects.append(
                _effect(factor, _averaged(scores, axis), grid, len(apart), scale.width)
            )
        else:
            found.not_estimated += factor.names
            found.notes.append(
                f"No effect is given for {factor.name}: they only change together. "
                "To tell them apart, vary each on its own."
            )
    found.effects.sort(key=lambda effect: -effect.delta)
    found.interactions = list(_interactions(grid, scores, apart, scale))
    if METRICS[metric].grows_with_text:
        found.notes += filter(None, map(_paid_in_text, found.effects))
    if outside := [each.label for each in versions if each.label not in found.versions]:
        found.notes.append(f"Outside the grid, so not in these averages: {first_few(outside)}.")
    if any(version.report.approximate for version in grid.versions):
        found.notes.append("These effects rest on approximate answers.")
    return found


def _unbalanced(grid: Grid) -> str | None:
    if grid.full:
        return None
    if len(set(grid.points)) < len(grid.versions):
        return "the design is unbalanced, as some versions have the same values."
    return (
        f"the design is unbalanced, with {len(grid.versions)} of the {grid.combinations:,} "
        "combinations of their values. A `matrix` makes them all."
    )


def _unsound(grid: Grid, check: Callable[[Labelled, Labelled], Validity]) -> str | None:
    for one, other in grid.neighbours():
        if reasons := check(one, other).reasons:
            return f"{other.label} cannot be compared with {one.label}. {reasons[0]}"
    return None


def _scored(grid: Grid, metric: str) -> list[list[Result]]:
    """Return each version's results that have the metric, in one order."""
    every = [version.report.by_id() for version in grid.versions]
    ids = scored_in_all([version.report for version in grid.versions], metric)
    return [[results[name] for name in ids] for results in every]


def _scores(grid: Grid, rows: list[list[Result]], metric: str) -> Any:
    """Return the scores with an axis for each factor, and a last one for the cases."""
    import numpy as np

    scores = np.empty([*(len(factor.values) for factor in grid.factors), len(rows[0])])
    for point, results in zip(grid.points, rows, strict=True):
        scores[point] = [score_of(result, metric) for result in results]
    return scores


def _averaged(scores: Any, *kept: int) -> Any:
    """Average each case's score over all factors but these."""
    return scores.mean(axis=tuple(axis for axis in range(scores.ndim - 1) if axis not in kept))


def _gaps(factor: Factor) -> int:
    return comb(len(factor.values), 2)


def _effect(factor: Factor, scores: Any, grid: Grid, factors: int, bound: float) -> Effect:
    means = scores.mean(axis=1).round(12)
    worst, *_, best = means.argsort(kind="stable")
    tests = factors * _gaps(factor)
    found = estimate(list(scores[best] - scores[worst]), bound, among=tests)
    effect = Effect(
        **dict(found),
        parameter=factor.name,
        levels=[
            Level(value=value, mean=means[level], characters=_characters(factor, level, grid))
            for level, value in enumerate(factor.values)
        ],
        best=factor.values[best],
        worst=factor.values[worst],
        verdict="matters" if found.p < ALPHA else "inconclusive",
    )
    if scores.shape[1] < fewest_moves(tests):
        effect.verdict = "too few cases"
    return effect


def _characters(factor: Factor, level: int, grid: Grid) -> float | None:
    """Average the leaderboard's figure over the versions that have this level."""
    chosen = [each for each, own in zip(grid.versions, factor.levels, strict=True) if own == level]
    sizes = [mean_characters(each.report.results) for each in chosen]
    return None if None in sizes else mean_of(sizes)


def _paid_in_text(effect: Effect) -> str | None:
    sizes = {level.value: level.characters for level in effect.levels}
    best, worst = sizes[effect.best], sizes[effect.worst]
    if effect.verdict != "matters" or best is None or worst is None:
        return None
    words = more_text(best, worst)
    return words and f"The gain of {effect.parameter}={effect.best} came with {words}."


def _interactions(grid: Grid, scores: Any, apart: list[int], scale: Scale) -> Iterator[Interaction]:
    for a, b in combinations(apart, 2):
        one, other = grid.factors[a], grid.factors[b]
        tests = comb(len(apart), 2) * _gaps(one) * _gaps(other)
        found = _interaction(one, other, _averaged(scores, a, b), tests, scale)
        if found.p < ALPHA:
            yield found


def _interaction(one: Factor, other: Factor, scores: Any, tests: int, scale: Scale) -> Interaction:
    """Find the change in `one` whose effect depends most on `other`."""
    import numpy as np

    means = scores.mean(axis=2).round(12)
    steps = combinations(range(len(one.values)), 2)
    old, new = max(steps, key=lambda step: np.ptp(means[step[1]] - means[step[0]]))
    gains = means[new] - means[old]
    least, *_, most = gains.argsort(kind="stable")
    by_case = scores[new] - scores[old]
    found = estimate(list(by_case[most] - by_case[least]), bound=2 * scale.width, among=tests)
    claim = (
        f"The effect of {one.name} depends on {other.name}, which the averages hide: going from "
        f"{one.values[old]} to {one.values[new]} gives {scale.amount(gains[most])} with "
        f"{other.name}={other.values[most]}, and {scale.figure(gains[least])} with "
        f"{other.name}={other.values[least]} (95% interval of the gap "
        f"{scale.interval(found.low, found.high)})."
    )
    return Interaction(**dict(found), parameters=(one.name, other.name), claim=claim)
