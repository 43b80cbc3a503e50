"""The routes of the area."""

import shlex
from collections import Counter
from typing import Any

from aiohttp import web

from ...metrics.table import JUDGE_METRICS, METRICS, in_order
from ...present import trend as trend_page
from ...present.comparison import scope
from ...present.leaderboard import parameters
from ...present.verdict import pill, verdicts
from ..rendering import Paged, link, page
from ..workspace import Workspace
from . import blocks
from .cases import CaseFilter, case_list, metric_of
from .catalogue import ListedReport, catalogue, entry_of, experiment_of, path_of
from .one import blocks_of
from .verdicts import compared, trend_of

routes = web.RouteTableDef()

_MOST_COLUMNS = 4


@routes.get("/")
async def home(request: web.Request) -> web.Response:
    raise web.HTTPSeeOther("/reports")


@routes.get("/reports")
@page("reports/list")
def listing(request: web.Request, workspace: Workspace) -> dict[str, Any]:
    found = catalogue(workspace)
    had = {metric for entry in found.reports.values() for metric in entry.metrics}
    leading = ("recall", "text_recall", "answer_correct", "f1", "ndcg", "precision")
    scorers = [metric for metric in sorted(had) if METRICS[metric].is_custom]
    shown = [
        metric
        for metric in (leading[0], *JUDGE_METRICS, *leading[1:3], *scorers, *leading[3:])
        if metric in had
    ]
    return {
        "catalogue": found,
        "folder": workspace.reports,
        "paged": Paged.of(request, found.newest_first(request.query.get("q", ""))),
        "columns": in_order(shown[:_MOST_COLUMNS]),
        "pill": pill,
        "picked": {side: found.reports.get(request.query.get(side, "")) for side in "ab"},
    }


@routes.get("/reports/one")
@page("reports/one")
def one(request: web.Request, workspace: Workspace) -> dict[str, Any]:
    choice = CaseFilter.of({**request.query, "b": ""})
    entry = entry_of(workspace, choice.a)
    report = workspace.report(entry.name)
    cases = _cases(request, workspace, choice)
    return cases | {
        **blocks_of(report, [row.case for row in cases["paged"].rows]),
        "entry": entry,
        "report": report,
        "snapshot": workspace.snapshot_of(entry.name),
        "experiments": catalogue(workspace).experiments_with(entry.name),
    }


@routes.get("/reports/compare")
@page("reports/compare")
def comparison(request: web.Request, workspace: Workspace) -> dict[str, Any]:
    choice = CaseFilter.of(request.query)
    if not choice.a or not choice.b:
        raise web.HTTPBadRequest(text="A comparison needs two reports. Pick them under Reports.")
    first, second = entry_of(workspace, choice.a), entry_of(workspace, choice.b)
    metric = metric_of(workspace, choice)
    pair = compared(workspace, first, second, metric)
    paths = [path_of(workspace, first), path_of(workspace, second)]
    flags = ["--metric", metric, *(["--sample", str(workspace.sample)] if pair.has_sample else [])]
    cases, match = (
        _cases(request, workspace, choice),
        workspace.report(second.name).configuration.match,
    )
    return cases | {
        "scope": scope(pair.found),
        "parameters": parameters,
        "verdicts": list(verdicts(pair.found, said_elsewhere=pair.confounders)),
        "scores": blocks.scores(pair.found),
        "case_table": blocks.case_table(cases["paged"].rows, pair.found, match),
        "entries": [first, second],
        "compared": pair,
        "metrics": [each for each in first.metrics if each in second.metrics],
        "snapshots": [workspace.snapshot_of(first.name), workspace.snapshot_of(second.name)],
        "experiments": catalogue(workspace).experiments_with(first.name, second.name),
        "command": shlex.join(["ragsnap", "compare", *paths, *flags]),
    }


@routes.get("/reports/experiment")
@page("reports/experiment")
def experiment(request: web.Request, workspace: Workspace) -> dict[str, Any]:
    found = experiment_of(workspace, request.query.get("report", ""))
    paged = Paged.of(request, found.report.leaderboard())
    shown, links = blocks.experiment(found, paged.rows)
    return {"experiment": found, "blocks": shown, "links": links, "paged": paged}


@routes.get("/reports/trend")
@page("reports/trend")
def over_time(request: web.Request, workspace: Workspace) -> dict[str, Any]:
    found = catalogue(workspace)
    every = list(found.reports.values())
    label, metric = request.query.get("label"), request.query.get("metric")
    if label:
        entries = [entry for entry in every if label == _series(entry)]
    else:
        entries = [entry for entry in every if entry.mode is None]
    trend = None
    if len(entries) > 1:
        trend = trend_of(workspace, entries, metric or None)
    paged = Paged.of(request, trend.points[::-1] if trend else [])
    return {
        "catalogue": found,
        "trend": trend,
        "title": trend_page.title(trend) if trend else "Trend",
        "lead": trend_page.lead(trend) if trend else "",
        "blocks": trend_page.body(trend, paged.rows) if trend else [],
        "links": {"report": lambda name: link("/reports/one", report=name)},
        "paged": paged,
        "labels": sorted(name for name, n in Counter(map(_series, every)).items() if n > 1),
        "metrics": in_order(each for entry in entries for each in entry.metrics),
        "left_out": [] if label else [entry.name for entry in every if entry.mode],
    }


def _cases(request: web.Request, workspace: Workspace, choice: CaseFilter) -> dict[str, Any]:
    cases = case_list(workspace, choice)
    return {"choice": choice, "counts": cases.counts, "paged": Paged.of(request, cases.rows)}


def _series(entry: ListedReport) -> str:
    """Reports of several query modes are labelled by their file, and followed by their mode."""
    return entry.mode or entry.label
