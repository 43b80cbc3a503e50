"""The documents of a case that people can grade, and their rows in the judgements file."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from aiohttp import web

from ....store.documents import PageText
from ....store.lock import editing
from ....traffic.errors import InputError, RagsnapError
from ....traffic.urls import identity
from ...cases.load import clean
from ...comparison.pairs import can_have
from ...judgements.grades import grade_of
from ...judgements.pool import rows_for, versions_by_case
from ...judgements.regrading import CaseSheet
from ...judgements.sheet import Sheet, SheetRow, read_entries
from ...reports.find import Saved
from ...reports.model import Excerpt
from ..grades import check_seen, why_unwritable
from ..reports.catalogue import catalogue
from ..workspace import JUDGEMENTS, Workspace, state_of
from .excerpts import expected_in, start_of
from .frozen import Library
from .sides import CaseSide

_OTHER_SNAPSHOTS = 3  # in which the text of a page that has moved is looked for


@dataclass(frozen=True, slots=True)
class Gradable:
    document: str
    link: str
    excerpt: Excerpt
    grade: int | None
    model: str  # that gave the grade
    reason: str  # the model's
    twin: str  # the expected page that has its text
    twin_grade: int | None
    is_other_page: bool  # than its twin


class Grading:
    """One case in one or two reports."""

    def __init__(self, workspace: Workspace, sides: Sequence[CaseSide]) -> None:
        self._workspace, self._sides, self._asked = workspace, sides, sides[-1].result
        self.file = workspace.judgements or _counted_file(sides) or JUDGEMENTS

    def gradables(self, libraries: Sequence[Library]) -> list[Gradable]:
        if not self._retrieved:
            return []
        sheet = self._sheet(self._cached_rows())
        starts = {
            each.document: each.start for side in self._sides for each in side.result.passages
        }
        listed = []
        for document, pooled in self._offered(sheet).items():
            held = filter(None, (each.find(document) for each in reversed(libraries)))
            if found := max(held, key=lambda each: bool(each.text), default=None):
                link, excerpt = found.link, expected_in(found.text, self._asked.expected_text)
            else:
                link, excerpt = "", start_of(starts.get(document, ""))
            row = sheet.row(document) or pooled
            given, twin = grade_of(row), row.same_as or pooled.same_as
            behind = sheet.grade_behind(document, twin)
            reason = row.model_reason if given.model else ""
            about_twin = twin if behind else "", behind, not row.same_as
            listed.append(
                Gradable(document, link, excerpt, given.grade, given.model, reason, *about_twin)
            )
        return listed

    def save(
        self, document: str, grade: int | None, seen: Sequence[int | None], is_other: bool | None
    ) -> None:
        """Write the row that `pool` would, with a person's grade.

        `seen` holds the grade that was on the screen, if that is known.
        """
        if fault := why_unwritable(self.file):
            raise InputError(fault)
        pooled = self._offered(self._sheet(self._cached_rows())).get(document)
        if pooled is None:
            raise web.HTTPBadRequest(
                text=f"The case {self._asked.id} has no document '{document}' to grade. "
                "Load the page again."
            )
        with editing(self.file):
            whole, sheet = Sheet.open(self.file), self._sheet(_by_case(self.file))
            row = sheet.row(document) or pooled
            for each in seen:
                check_seen(grade_of(row).grade, each, grade)
            if is_other is not None:
                row = replace(row, same_as="" if is_other else row.same_as or pooled.same_as)
            whole.grade(sheet.graded(row, grade))
            versions = versions_by_case([self._saved(side.name) for side in self._sides])
            whole.name_pooled({row.case: versions[self._asked.id]})
            whole.save()

    @cached_property
    def _retrieved(self) -> list[str]:
        """Each side's top k, if the case as last asked is scored by its documents."""
        if self._asked.expect_nothing or not can_have(self._asked, "judged"):
            return []
        return [
            document
            for side in self._sides
            if side.result.prompt == self._asked.prompt
            for document in side.result.retrieved_documents[: side.report.configuration.k]
        ]

    def _sheet(self, rows: dict[str, list[SheetRow]]) -> CaseSheet:
        report, own = self._sides[-1].report, rows.get(clean(self._asked.id), [])
        match, is_counted = report.configuration.match, report.judgements is not None
        try:
            case = self._asked.case()
        except ValueError:
            raise InputError("The report's case is not whole. Run the evaluation again.") from None
        if self._asked.is_on_judges_scale:  # A row goes by the grades of the case file.
            zeros = {name: grade for name, grade in case.grades.items() if not grade}
            case = case.model_copy(update={"grades": zeros})
        return CaseSheet.of(case, own, match, is_counted=is_counted)

    def _cached_rows(self) -> dict[str, list[SheetRow]]:
        file = self.file
        if not file.is_file():
            return {}
        key = "grades", state_of(file)
        return self._workspace.cached(key, lambda: _by_case(file), file.stat().st_size)

    def _offered(self, sheet: CaseSheet) -> dict[str, SheetRow]:
        """Return the retrieved pages and those with a grade, each with the row of `pool`."""
        graded = [row.document for row in sheet.rows if grade_of(row).grade is not None]
        # A counted grade that is taken back stays in sight.
        counted = [row.document for row in sheet.rows if self._is_counted(row.document)]
        documents = sheet.left_open(
            [*self._retrieved, *graded, *counted] if self._retrieved else []
        )
        if not documents:
            return {}
        reports = [self._saved(name) for name in self._context]
        rows = rows_for(self._asked, documents, reports, self._frozen_texts)
        return dict(zip(documents, rows, strict=True))

    def _is_counted(self, document: str) -> bool:
        match = self._sides[-1].report.configuration.match
        return not CaseSheet(self._asked.case(), [], match).left_open([document])

    @cached_property
    def _context(self) -> list[str]:
        """Name the reports to pool: a page that has moved is known only from both dates."""
        found = catalogue(self._workspace)
        names = [side.name for side in self._sides]
        for experiment in (each for name in list(names) for each in found.experiments_with(name)):
            names += filter(None, [*experiment.then, *experiment.now])
        used = {found.reports[name].snapshot_id for name in names if name in found.reports}
        cases = self._sides[-1].report.configuration.test_cases_path
        others = {
            each.snapshot_id: each.name
            for each in found.reports.values()
            if each.snapshot_id not in used and each.cases_path == cases
        }
        return list(dict.fromkeys([*names, *list(others.values())[-_OTHER_SNAPSHOTS:]]))

    def _saved(self, name: str) -> Saved:
        return Saved(self._workspace.report_file(name), self._workspace.report(name))

    def _frozen_texts(self, names: set[str]) -> dict[str, set[PageText]]:
        workspace = self._workspace
        texts: dict[str, set[PageText]] = defaultdict(set)
        for snapshot in filter(None, set(map(workspace.snapshot_of, self._context))):
            with workspace.documents(snapshot) as documents:
                for name in names:
                    texts[identity(name)] |= documents.texts_of(name)
        return texts


def _by_case(file: Path) -> dict[str, list[SheetRow]]:
    rows = defaultdict(list)
    for row in read_entries(file) if file.is_file() and file.stat().st_size else ():
        grade_of(row)  # This refuses what is no grade.
        rows[row.case].append(row)
    return rows


def _counted_file(sides: Sequence[CaseSide]) -> Path | None:
    """Return the sheet that a report was scored with. A report can name none outside the folder."""
    for used in filter(None, (side.report.judgements for side in reversed(sides))):
        file = Path(used.path)
        try:
            is_here = file.resolve().is_relative_to(Path().resolve()) and file.is_file()
            if is_here and file.suffix.lower() == ".csv" and Sheet.open(file).entries():
                return file
        except (OSError, ValueError, RagsnapError):
            continue  # The page says that its grades are not in the file that is used.
    return None
