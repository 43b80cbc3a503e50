"""The page of a case, and the form that grades a document on it."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from aiohttp import web

from ....traffic.errors import InputError, RagsnapError
from ...judgements.sheet import HIGHEST_GRADE
from ...metrics.table import in_order
from ...present.outcomes import expectations_of
from ...present.reasons import reasons_of
from ...reports.measures import in_words
from ...trace.alignment import AlignedRow
from ..grades import grade_in, is_from_script, why_unwritable
from ..rendering import PAGE_ROWS, WORKSPACE, Paged, page, rendered
from ..reports.cases import CaseFilter, case_list, metric_of
from ..reports.catalogue import entry_of, labelled
from ..workspace import Workspace
from .divergence import aligned, divergence_of
from .frozen import Library
from .grading import Grading
from .rankings import ShownRanking, ranking
from .rescoring import rescoring
from .sides import CaseSide, side_of
from .steps import cells

routes = web.RouteTableDef()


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
        **_grading(workspace, Grading(workspace, sides), sides, libraries),
        "expectations_of": expectations_of,
        "reasons_of": reasons_of,
        "in_words": in_words,
        "PAGE_ROWS": PAGE_ROWS,
    }


@routes.post("/reports/case")
async def grade(request: web.Request) -> web.Response:
    form = {name: value for name, value in (await request.post()).items() if isinstance(value, str)}
    return await asyncio.to_thread(_save, request, form)


def _save(request: web.Request, form: Mapping[str, str]) -> web.Response:
    workspace, given = request.app[WORKSPACE], grade_in(form, "grade")
    if not 0 <= (given or 0) <= HIGHEST_GRADE:
        raise web.HTTPBadRequest(text="A grade is 0, 1, 2 or 3, or empty to take it back.")
    sides, _ = _sides(workspace, CaseFilter.of(request.query), request.query.get("id", ""))
    grading, document, refusal = Grading(workspace, sides), form.get("document", ""), {}
    seen = [grade_in(form, "seen")] if "seen" in form else []
    try:
        grading.save(document, given, seen, "other" in form if "twin" in form else None)
    except RagsnapError as error:
        if not is_from_script(request):
            raise
        refusal = {"refused": {"document": document, "why": str(error)}}
    if not is_from_script(request):
        raise web.HTTPSeeOther(request.rel_url.with_fragment("grading"))
    # The script stays on its page, and takes the grades as they are now from this part of it.
    values = _grading(workspace, grading, sides, [Library(side) for side in sides])
    if refusal and document not in (each.document for each in values["to_grade"]):
        raise InputError(refusal["refused"]["why"])
    return rendered(request, "case/grading", values | refusal)


def _grading(
    workspace: Workspace, grading: Grading, sides: Sequence[CaseSide], libraries: Sequence[Library]
) -> dict[str, Any]:
    try:
        to_grade = grading.gradables(libraries)
        fault = why_unwritable(grading.file) if to_grade else ""
    except (RagsnapError, OSError) as error:
        to_grade, fault = [], why_unwritable(grading.file) or str(error)
    return {
        "to_grade": to_grade,
        "grading_fault": fault,
        "judgements": grading.file,
        "again": rescoring(workspace, sides, grading.file),
    }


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
        raise web.HTTPNotFound(
            text=f"There is no case '{case_id}' in {' or '.join(found)}. "
            "Open the report under Reports, and choose one of its cases."
        )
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
