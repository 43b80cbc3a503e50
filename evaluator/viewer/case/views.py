"""The page of a case, and the form that grades a document on it."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from aiohttp import web

from ....traffic.errors import InputError
from ...judgements.sheet import set_grade
from ...metrics.table import in_order
from ...present.outcomes import expectations_of
from ...present.reasons import reasons_of
from ...reports.measures import in_words
from ...trace.alignment import AlignedRow
from ..rendering import PAGE_ROWS, WORKSPACE, Paged, page
from ..reports.cases import CaseFilter, case_list, metric_of
from ..reports.catalogue import catalogue, entry_of, labelled
from ..workspace import Workspace
from .divergence import aligned, divergence_of
from .frozen import Library
from .grading import gradables, grades_of, unjudged
from .rankings import ShownRanking, ranking
from .sides import CaseSide, side_of
from .steps import cells

routes = web.RouteTableDef()

_GRADES = {"0": 0, "1": 1, "2": 2, "3": 3, "": None}


@routes.get("/reports/case")
@page("case/case")
def show(request: web.Request, workspace: Workspace) -> dict[str, Any]:
    choice, case_id = CaseFilter.of(request.query), request.query.get("id", "")
    sides, absent = _sides(workspace, choice, case_id)
    libraries = [Library(side) for side in sides]
    rows, divergence = _rows(sides), None
    if len(sides) == 2 and rows and all(side.result.steps is not None for side in sides):
        divergence = divergence_of(sides[0], sides[1], rows)
    paged, cases = Paged.of(request, rows), case_list(workspace, choice)
    last = choice.b or choice.a
    try:
        to_grade, grading_fault = gradables(workspace, sides, libraries), ""
    except InputError as error:
        to_grade, grading_fault = [], str(error)
    return {
        "choice": choice,
        "case": sides[-1].result,
        "sides": sides,
        "absent": absent,
        "metric": metric_of(workspace, choice),
        "metrics": in_order(name for side in sides for name in side.result.scores),
        "returned": _returned(sides, libraries),
        "divergence": divergence,
        "paged": paged,
        "rows": [(row, cells(row, sides, libraries)) for row in paged.rows],
        "position": cases.positions.get(case_id),
        "total": len(cases.rows),
        "neighbours": cases.neighbours(case_id),
        "to_grade": to_grade,
        "grading_fault": grading_fault,
        "judgements": workspace.judgements,
        "scored_by": "experiment" if catalogue(workspace).experiments_with(last) else "eval",
        "expectations_of": expectations_of,
        "reasons_of": reasons_of,
        "in_words": in_words,
        "PAGE_ROWS": PAGE_ROWS,
    }


@routes.post("/reports/case")
async def grade(request: web.Request) -> web.Response:
    form = {name: value for name, value in (await request.post()).items() if isinstance(value, str)}
    await asyncio.to_thread(_save, request.app[WORKSPACE], request.query, form)
    if request.headers.get("Accept") == "text/plain":  # The page's script stays where it is.
        return web.Response(text="Saved.")
    raise web.HTTPSeeOther(request.rel_url.with_fragment("grading"))


def _save(workspace: Workspace, query: Mapping[str, str], form: Mapping[str, str]) -> None:
    sides, _ = _sides(workspace, CaseFilter.of(query), query.get("id", ""))
    asked, document = sides[-1].result, form.get("document", "")
    if document not in unjudged(sides):
        raise web.HTTPBadRequest(text=f"The case {asked.id} has no unjudged document '{document}'.")
    if form.get("grade") not in _GRADES:
        raise web.HTTPBadRequest(text="A grade is 0, 1, 2 or 3, or empty to take it back.")
    grades_of(workspace, asked)  # This refuses a file that was made for other cases.
    set_grade(workspace.judgements, asked.id, document, _GRADES[form["grade"]], prompt=asked.prompt)


def _sides(
    workspace: Workspace, choice: CaseFilter, case_id: str
) -> tuple[list[CaseSide], list[str]]:
    """Return the case in each report that has it, and the labels of those that do not."""
    entries = [entry_of(workspace, name) for name in [choice.a, *filter(None, [choice.b])]]
    found = {
        each.label: side_of(workspace, entry.name, each.label, case_id)
        for entry, each in zip(entries, labelled(workspace, *entries), strict=True)
    }
    if not any(found.values()):
        raise web.HTTPNotFound(text=f"There is no case '{case_id}' in {' or '.join(found)}.")
    return list(filter(None, found.values())), [label for label in found if not found[label]]


def _rows(sides: Sequence[CaseSide]) -> list[AlignedRow]:
    if len(sides) == 1:
        return [AlignedRow(call, None, "same") for call in sides[0].calls]
    rows = aligned(*sides)
    if any(side.result.steps is None for side in sides):
        return [replace(row, kind="unknown") for row in rows]
    return rows


def _returned(sides: Sequence[CaseSide], libraries: Sequence[Library]) -> list[ShownRanking]:
    """An errored side has no ranking, so nothing is gained or lost against it."""
    lists = [side.result.retrieved_documents for side in sides]
    if len(sides) == 1 or any(side.result.error is not None for side in sides):
        return list(map(ranking, lists, sides, libraries))
    return [
        ranking(lists[0], sides[0], libraries[0], after=lists[1]),
        ranking(lists[1], sides[1], libraries[1], before=lists[0]),
    ]
