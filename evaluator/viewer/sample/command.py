"""The `ragsnap compare` commands that a graded sample is for. The sheet names no report."""

import shlex
from collections.abc import Sequence

from ...judgements.sample import RELEVANCE, TASKS, SampleRow
from ...judgements.sample_rows import graded_in
from ...reports.model import Report
from ..reports.catalogue import ListedReport, catalogue, path_of
from ..workspace import Workspace


def commands(workspace: Workspace, rows: Sequence[SampleRow]) -> list[str]:
    """Return one for each kind of row that checks several reports. The oldest is the baseline."""
    found, lines = _oldest_first(workspace), []
    for check in TASKS:
        own = [row for row in rows if row.check == check]
        checked = [each for each in found if own and _is_checked(workspace.report(each.name), own)]
        # A version that was run again stands for its earlier runs, unless it is the only one.
        latest = list({each.label: each for each in checked}.values())
        paths = [path_of(workspace, each) for each in (latest if len(latest) > 1 else checked[-2:])]
        metric = "recall" if check == RELEVANCE else check
        if len(paths) > 1:
            flags = "--metric", metric, "--sample", str(workspace.sample)
            lines.append(shlex.join(["ragsnap", "compare", *paths, *flags]))
    return lines


def _oldest_first(workspace: Workspace) -> list[ListedReport]:
    """An experiment's runs on today's sources do not compare with its frozen ones."""
    found = catalogue(workspace)
    live = {name for each in found.experiments.values() for name in each.now}
    listed = [each for each in found.reports.values() if each.name not in live]
    return sorted(listed, key=lambda each: each.written.timestamp() if each.written else 0)


def _is_checked(report: Report, rows: Sequence[SampleRow]) -> bool:
    """Tell whether rows of one kind hold all that a model graded in their cases."""
    cases = {row.case for row in rows}
    results = (result for result in report.results if result.id in cases)
    graded = {each.row.id for result in results for each in graded_in(result, rows[0].check)}
    return bool(graded) and graded <= {row.id for row in rows}
