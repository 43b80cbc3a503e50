"""A version's row in a leaderboard."""

import os
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from pydantic import Field, JsonValue

from ..metrics.table import METRICS, in_order
from ..reports.base import Record
from ..reports.model import Git, mean_characters
from ..reports.scores import mean_of
from ..reports.usage import Usage
from .confounders import Labelled
from .grid import parameters_of
from .validity import comparable


class VersionSummary(Record):
    label: str
    path: str | None
    parameters: dict[str, JsonValue]
    means: dict[str, float | None]
    sources: list[str]
    page: str | None = None  # the report's HTML page, as a URL relative to the comparison's
    cases: dict[str, int] = Field(default_factory=dict)  # how many each mean is over
    # These means are over other cases than the first version's, or are scored in another way.
    incomparable: list[str] = Field(default_factory=list)
    avg_retrieved_characters: float | None = None
    usage: Usage | None = None
    cases_path: str | None = None
    git: Git | None = None
    # The models whose grades each mean rests on. No sample corrects a mean.
    labelled_by: dict[str, list[str]] = Field(default_factory=dict, exclude_if=lambda by: not by)

    def beside(self, metric: str) -> float | None:
        """Return a mean, if it may stand beside the other versions' without a verdict."""
        return None if metric in self.incomparable else self.means.get(metric)


def summarised(side: Labelled, first: Labelled, pages: Path | None) -> VersionSummary:
    report = side.report
    scores = {name: [each.of(name) for each in report.results] for name in report.known_metrics}
    had = [metric for metric in scores if mean_of(scores[metric]) is not None]
    sources = ["Unknown: the report has no Sources block."]
    if report.sources:
        sources = [*report.sources.summary, *report.sources.cautions]
    return VersionSummary(
        label=side.label,
        path=side.path,
        parameters=parameters_of(report),
        means={metric: mean_of(scores[metric]) for metric in scores},
        sources=sources,
        page=link(side.path, pages),
        cases={metric: len(scores[metric]) - scores[metric].count(None) for metric in had},
        incomparable=[metric for metric in had if not comparable(side, first, metric)],
        avg_retrieved_characters=mean_characters(report.results),
        usage=report.summary.usage,
        cases_path=report.configuration.test_cases_path,
        git=report.git,
        labelled_by={metric: models for metric in had if (models := report.labelled_by(metric))},
    )


def metrics_beside(metric: str, versions: Sequence[VersionSummary]) -> list[str]:
    """Return the other metrics that are worth a column: those that two versions or more have."""
    return [
        other
        for other in in_order(name for each in versions for name in each.means)
        if METRICS[other].beside
        and other != metric
        and sum(each.beside(other) is not None for each in versions) > 1
    ]


def link(report: str | None, pages: Path | None) -> str | None:
    """Return the URL of a report's page from the folder `pages`, by default the report's own.

    It is relative, so that it still works when the folder is moved or published.
    """
    if report is None:
        return None
    page = Path(report).with_suffix(".html")
    if not page.is_file():
        return None
    try:
        relative = os.path.relpath(page.resolve(), (pages or page.parent).resolve())
    except ValueError:  # They are on different drives.
        return None
    return quote(os.fsencode(Path(relative).as_posix()))
