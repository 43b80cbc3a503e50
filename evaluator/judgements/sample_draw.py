"""`ragsnap sample`: draws cases at random, and writes what a model graded in them as rows."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ...proxy.config import Config
from ...store.documents import PageText, TextKind
from ...store.lock import editing
from ...store.snapshot import Snapshot
from ...traffic.errors import InputError
from ...traffic.text import count, first_few, printable
from ...traffic.urls import identity
from ..reports.base import Record
from ..reports.find import Saved, find_reports, find_snapshots
from .sample import RELEVANCE, TASKS, Sample, SampleRow, lot
from .sample_rows import Graded, JudgeAgreement, check_behind, graded_in
from .sheet import read_entries
from .texts import best_text, frozen_texts

_log = logging.getLogger("ragsnap")
_USUAL_CASES = 50


class Drawn(Record):
    path: str
    seed: int
    cases: int
    total_cases: int  # in which a model graded something
    added: int  # rows
    ungraded: int  # rows of the cases drawn
    graded: int
    agreement: dict[str, JudgeAgreement]  # for each kind of row, once all of its rows are graded


def draw(
    paths: Sequence[Path],
    output: Path,
    config: Config,
    cases: int | None,
    *,
    seed: int | None = None,
    metrics: Sequence[str] = (),
    snapshots: Sequence[str] = (),
    delimiter: str | None = None,
) -> Drawn:
    """Add the first cases of the draw to a sheet. The rows that it has stay as they are.

    Without `cases` or `metrics`, a sheet keeps its size or its kinds of row.
    """
    sample = _opened(output, seed)
    reports = find_reports(paths)
    by_case = _graded_by_case(reports, metrics)
    graded = _drawn(by_case, sample, cases, keeps_kinds=not metrics)
    known = {row.id for row in sample.rows}
    new = [each.row for each in graded if each.row.id not in known]
    rows = _with_texts(new, reports, config, snapshots)
    if rows or delimiter:
        with editing(output):
            sample = _opened(output, seed)  # The viewer may have saved a grade meanwhile.
            sample.add(rows)
            sample.save(delimiter)
    grades = sample.grades()
    done = sum(each.row.id in grades for each in graded)
    return Drawn(
        path=str(output),
        seed=sample.seed,
        cases=len({each.row.case for each in graded}),
        total_cases=len(by_case),
        added=len(rows),
        ungraded=len(graded) - done,
        graded=done,
        agreement={
            check: JudgeAgreement.of([(grades[each.row.id], each.by_judge) for each in those])
            for check in TASKS
            if (those := [each for each in graded if each.row.check == check])
            and all(each.row.id in grades for each in those)
        },
    )


def _drawn(
    by_case: Mapping[str, Mapping[str, Graded]],
    sample: Sample,
    cases: int | None,
    *,
    keeps_kinds: bool,
) -> list[Graded]:
    order = sorted(by_case, key=lambda case: lot(sample.seed, case))
    places = {case: place for place, case in enumerate(order, 1)}
    reach: dict[str, int] = {}  # how far into the draw the sheet goes, for each kind of row
    for row in sample.rows:
        if row.case in places:
            reach[row.check] = max(reach.get(row.check, 0), places[row.case])
    furthest = max(reach.values(), default=_USUAL_CASES)
    kinds = {each.row.check for rows in by_case.values() for each in rows.values()}
    if keeps_kinds:
        kinds = (kinds & reach.keys()) or kinds
    # Within a case the rows go by their hash, which tells nothing of a version or a grade.
    return [
        each
        for case in order
        for each in sorted(by_case[case].values(), key=lambda each: (each.row.check, each.row.id))
        if each.row.check in kinds
        and places[case] <= (cases or reach.get(each.row.check, furthest))
    ]


def _opened(path: Path, seed: int | None) -> Sample:
    if not path.exists() or not path.stat().st_size:
        return Sample(path, seed or 0)
    sample = Sample.read(path)
    if not sample.rows:
        sample.seed = seed or 0
    elif seed not in (None, sample.seed):
        raise InputError(
            f"{path} was drawn with the seed {sample.seed}. Leave out --seed to add to it, "
            "or name a new file with -o."
        )
    return sample


def _graded_by_case(
    reports: Sequence[Saved], metrics: Sequence[str]
) -> dict[str, dict[str, Graded]]:
    checks = [check for check in TASKS if not metrics or check in map(check_behind, metrics)]
    by_case: dict[str, dict[str, Graded]] = defaultdict(dict)
    for saved in reports:
        for result in saved.report.results:
            for each in (each for check in checks for each in graded_in(result, check)):
                by_case[result.id].setdefault(each.row.id, each)
        if errored := [result.id for result in saved.report.errored]:
            listed = f"{count(len(errored), 'errored case')} ({printable(first_few(errored))})"
            _log.warning("%s: left out %s. Draw again once all are scored.", saved.path, listed)
    if not by_case:
        what = f"no grade behind {' or '.join(metrics)}" if metrics else "no grade"
        raise InputError(
            f"In these reports {what} is a model's, so there is no judge to check. Evaluate with "
            "--judge, or with --judgements that `ragsnap judge` filled in."
        )
    return by_case


def _with_texts(
    rows: Sequence[SampleRow], reports: Sequence[Saved], config: Config, snapshots: Sequence[str]
) -> list[SampleRow]:
    """Give each page the text that the judge saw, or else what its snapshot and reports have."""
    pages = [row for row in rows if row.check == RELEVANCE]
    seen = _seen_by_judge(reports) if pages else {}
    lacking = {row.document for row in pages if (row.case, identity(row.document)) not in seen}
    frozen: dict[str, set[PageText]] = defaultdict(set)
    for path in find_snapshots(reports, config, snapshots) if lacking else []:
        with Snapshot(path) as snapshot:
            for name, texts in frozen_texts(snapshot, config.upstreams, lacking).items():
                frozen[name] |= texts
    results = [saved.report.by_id() for saved in reports]

    def text_of(row: SampleRow) -> str:
        page = identity(row.document)
        starts = {
            PageText(TextKind.PASSAGE, passage.start, characters=passage.characters)
            for each in results
            for passage in (each[row.case].passages if row.case in each else ())
            if identity(passage.document) == page
        }
        return seen.get((row.case, page)) or best_text(frozen[page] | starts, row.prompt)

    return [replace(row, text=text_of(row)) if row.check == RELEVANCE else row for row in rows]


def _seen_by_judge(reports: Sequence[Saved]) -> dict[tuple[str, str], str]:
    """Return the pages' texts from the judgements that the reports were scored with."""
    texts: dict[tuple[str, str], str] = {}
    for path in sorted({Path(used.path) for each in reports if (used := each.report.judgements)}):
        try:
            rows = list(read_entries(path)) if path.is_file() else []
        except InputError:
            rows = []
        if not rows:
            _log.warning(
                "The judgements %s cannot be read from here, so a page's text may differ from "
                "what the judge saw.",
                printable(str(path)),
            )
        texts |= {(row.case, identity(row.document)): row.text for row in rows if row.text}
    return texts
