"""Scores stored rankings again, so that reports of other settings or releases can be compared."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ...traffic.text import count, first_few
from ..matching.documents import with_file_name
from ..metrics.ranking import judge
from ..metrics.table import METRICS, ranking_scores
from ..reports.model import Configuration, OtherScores, Report, Result
from ..reports.scores import Scores, as_fields, mean_of, means
from .confounders import Labelled
from .pairs import counted_documents

_OVER = {"chunks": "the files of its chunks", "all": "all files, also those of its graph"}


class Rescored(NamedTuple):
    reports: list[Report]
    notes: list[str]


def scored_alike(reports: Sequence[Report], metric: str, like: Report | None = None) -> Rescored:
    """Return the reports under today's rules for names, and over the same files of LightRAG's.

    Those are the files that `like` counts, or else the chunks', or else all.
    If they have no such scores in common, `scoring_difference` still tells them apart.
    """
    if "documents" not in METRICS[metric].depends_on:
        return Rescored(list(reports), [])
    current = [_rematched(report) for report in reports]
    notes = [note for pair in zip(reports, current, strict=True) for note in _rematch_note(*pair)]
    if set(map(counted_documents, current)) >= _OVER.keys():
        prefer = counted_documents(like) if like else None
        for documents in sorted(_OVER, key=lambda each: each != prefer):
            changed = [_over(report, documents) for report in current]
            if all(_keeps(metric, *pair) for pair in zip(current, changed, strict=True)):
                notes.append(
                    "The reports count different files of LightRAG's, so they are compared over "
                    f"{_OVER[documents]} (`--documents {documents}`)."
                )
                return Rescored(changed, notes)
    return Rescored(current, notes)


def sides_alike(sides: Sequence[Labelled], metric: str) -> tuple[list[Labelled], list[str]]:
    reports, notes = scored_alike([side.report for side in sides], metric)
    return [replace(side, report=each) for side, each in zip(sides, reports, strict=True)], notes


def _keeps(metric: str, report: Report, changed: Report) -> bool:
    pairs = zip(report.results, changed.results, strict=True)
    return all(old.of(metric) is None or new.of(metric) is not None for old, new in pairs)


def _over(report: Report, documents: str) -> Report:
    """Put a report's other scores in the place of its own. Those that it lacks become null."""
    if counted_documents(report) in (None, documents):
        return report
    results = [_swapped(result) for result in report.results]
    summary = as_fields(means(results)) | {"over_chunks": None, "over_all_files": None}
    return report.model_copy(
        update={
            "results": results,
            "summary": report.summary.model_copy(update=summary),
            "configuration": report.configuration.model_copy(update={"documents": documents}),
        }
    )


def _swapped(result: Result) -> Result:
    scores: dict[str, float | None] = {
        name: score
        for name, score in result.scores.items()
        if "documents" not in METRICS[name].depends_on
    }
    update: dict[str, Any] = {"over_chunks": None, "over_all_files": None}
    if other := result.over_chunks or result.over_all_files:
        scores |= other.scores
        # Only the first repeat's ranking is stored with these scores.
        update |= {"retrieved_documents": other.retrieved_documents, "repeats": []}
    if "abstained" not in scores and result.of("abstained") is not None:
        # An older report has no such score over its chunks, but they are all of its text.
        repeats = result.repeats or [result]
        scores["abstained"] = mean_of(float(each.retrieved_characters == 0) for each in repeats)
    return result.model_copy(update=update | as_fields(scores))


def _rematched(report: Report) -> Report:
    if report.format_version == 0 or report.configuration.match == "id":
        return report
    return report.model_copy(update={"results": [_matched(r, report) for r in report.results]})


def _matched(result: Result, report: Report) -> Result:
    """Score a case again if a name that it missed would be found today."""
    missed = [name for name, rank in result.ranks.items() if rank is None]
    if not missed:
        return result
    settings = report.configuration
    named = with_file_name if report.tests_lightrag else str
    expected = [named(name) for name in result.expected_documents]
    grades = {named(name): grade for name, grade in result.grades.items()}
    ranks = judge(expected, result.retrieved_documents, settings.match, grades).ranks
    if not any(ranks.get(named(name)) for name in missed):
        return result
    case = result.model_copy(
        update={"expected_documents": expected, "grades": grades, "ranks": ranks}
    )
    update = as_fields(result.scores | _scores(case, result.rankings, settings))
    if chunks := result.over_chunks:
        figures = as_fields(_scores(case, [chunks.retrieved_documents], settings))
        update["over_chunks"] = OtherScores(
            **figures, retrieved_documents=chunks.retrieved_documents
        )
    return case.model_copy(update=update)


def _scores(
    case: Result, rankings: Sequence[list[str]], settings: Configuration
) -> dict[str, float]:
    judged = (
        judge(case.expected_documents, each, settings.match, case.grades) for each in rankings
    )
    rows = [Scores(**as_fields(ranking_scores(each, settings.k))) for each in judged]
    return Scores(**as_fields(means(rows))).scores


def _rematch_note(stored: Report, current: Report) -> Iterator[str]:
    pairs = zip(stored.results, current.results, strict=True)
    if ids := [old.id for old, new in pairs if old is not new]:
        yield (
            f"In the report of {stored.timestamp}, {count(len(ids), 'case')} ({first_few(ids)}) "
            "missed a name that this release of ragsnap finds, so the ranking was scored again."
        )
