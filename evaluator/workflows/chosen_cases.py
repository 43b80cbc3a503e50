"""The cases to run: those of a case file or of a report, and of these all or some."""

import json
import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ...store.userfiles.text import read_text
from ...traffic.errors import InputError, suggestion
from ...traffic.text import printable
from ..cases.load import Case, ChosenColumns, clean
from ..judgements.labels import Labelling, labelled_cases
from ..matching.documents import Match, without_file_name
from ..reports.load import load_versions
from ..reports.model import Report, Result
from ..reports.partial import Partial
from ..reports.pooled import pool_caution

GivenCases = Path | Iterable[Case | Mapping[str, Any]]

_log = logging.getLogger("ragsnap")


@dataclass(frozen=True, slots=True)
class CaseChoice:
    """--case and --tag. A case is run if either names it, and with neither all are."""

    ids: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()

    def among(self, cases: list[Case]) -> list[Case]:
        ids, tags = set(map(clean, self.ids)), set(map(clean, self.tags))
        _check_known("id", ids, {case.id for case in cases})
        _check_known("tag", tags, {tag for case in cases for tag in case.tags})
        if not ids and not tags:
            return cases
        return [case for case in cases if case.id in ids or tags.intersection(case.tags)]


def _check_known(noun: str, asked: set[str], known: set[str]) -> None:
    if unknown := sorted(asked - known):
        mend = suggestion(unknown[0], known) or "The cases have no tags."
        raise InputError(printable(f"No case has the {noun} '{unknown[0]}'. {mend}"))


@dataclass(frozen=True, slots=True)
class ChosenCases:
    cases: list[Case]
    partial: Partial | None
    labelling: Labelling  # of all the cases, chosen or not
    origin: Report | None  # the report that they were taken from

    def state_in(self, report: Report) -> Report:
        """Say in a report which part it has, and whose grades its scores rest on."""
        report.partial = self.partial
        self.labelling.state_in(report)
        if self.origin and (used := self.origin.judgements):
            report.judgements = used
            if used.pool and report.sources:
                report.sources.cautions.append(pool_caution(used.pool, len(self.origin.results)))
        return report


def report_at(given: GivenCases) -> Report | None:
    """Load the file if it is a report. Of several query modes, each has the same cases."""
    if not isinstance(given, Path):
        return None
    file = given if given.exists() else given.parent / given.name.rpartition("#")[0]
    if file.suffix.lower() != ".json" or not file.is_file():
        return None
    try:
        data = json.loads(read_text(file))
    except (ValueError, RecursionError):
        return None  # The reader of cases names the line.
    match data:
        case {"results": _, "configuration": _} | {"comparisons": _, "versions": _}:
            return load_versions(given)[0]
    return None


def chosen_cases(
    given: GivenCases,
    origin: Report | None,
    selection: CaseChoice,
    match: Match,
    judgements: Path | None,
    *,
    unlabelled: bool,
    has_scorers: bool,
    columns: ChosenColumns | None,
) -> ChosenCases:
    """`origin` is what `report_at` has found in `given`."""
    source = given
    if origin:
        if columns:
            raise InputError(f"{given} is a report, and has no columns to name. Leave them out.")
        if judgements and origin.judgements:
            raise InputError(
                f"The cases of {given} have the grades of {printable(origin.judgements.path)} in "
                "them. To use other judgements, give the case file in place of the report."
            )
        source = [_case_of(result, given) for result in origin.results]
        unlabelled = unlabelled or not all(result.is_labelled for result in origin.results)
    labelling = labelled_cases(
        source, match, judgements, unlabelled=unlabelled, has_scorers=has_scorers, columns=columns
    )
    if origin and origin.judgements:
        graded = {result.id: result.model_graded for result in origin.results}
        by_model = sum(map(len, graded.values()))
        scaled = frozenset(result.id for result in origin.results if result.is_on_judges_scale)
        labelling = Labelling(labelling.cases, origin.judgements, (), graded, by_model, scaled)
    cases = selection.among(labelling.cases)
    partial = origin.partial if origin else None  # A part stays one, however often it is scored.
    if len(cases) < len(labelling.cases):
        whole = partial.of if partial else len(labelling.cases)
        partial = Partial(cases=len(cases), of=whole, ids=[*selection.ids], tags=[*selection.tags])
    return ChosenCases(cases, partial, labelling, origin)


def _case_of(result: Result, path: object) -> Case:
    # A report of LightRAG's also expects bare file names, which another target must not get.
    own = {
        "expected_documents": list(map(without_file_name, result.expected_documents)),
        "grades": {without_file_name(name): grade for name, grade in result.grades.items()},
    }
    try:
        return result.model_copy(update=own).case()
    except ValidationError as error:
        raise InputError(
            printable(
                f"{path} does not have the whole case '{result.id}': its "
                f"`{error.errors()[0]['loc'][0]}` is missing or wrong. Give the case file instead."
            )
        ) from None


def warn_of_other_scores(origin: Report, scorers: Iterable[str], *, judged: bool) -> None:
    """Name what the report has and this evaluation will not, since a report runs nothing."""
    lacking = sorted(origin.configuration.scorers.keys() - set(scorers))
    flags = [f"--scorer MODULE:{name}" for name in lacking]
    flags += ["--judge"] if origin.configuration.judge and not judged else []
    if flags:
        _log.warning("To have all the report's metrics, add %s.", printable(" ".join(flags)))
