"""Tells which reports of a folder are from an incomplete run that was then run again."""

from collections.abc import Collection, Sequence
from pathlib import Path

from .model import Report

# These may be just what was changed to let the run finish.
_OF_THE_RUN = {"timeout", "concurrency", "judge", "metric", "test_cases_path"}


def reruns(
    runs: Sequence[tuple[Path, Report]], experiments: Collection[Collection[Path]]
) -> dict[Path, Path]:
    """Map each superseded report to the one that stands for it. `runs` are oldest first.

    An experiment is run again as a whole, so its complete reports go with its incomplete ones.
    """
    later = {
        path: next((name for name, other in runs[place:] if _repeats(other, report)), None)
        for place, (path, report) in enumerate(runs, 1)
    }
    failed = {path for path, report in runs if later[path] and (report.errored or report.partial)}
    gone = failed.union(*(files for files in experiments if not failed.isdisjoint(files)))
    found: dict[Path, Path] = {}
    for path, _ in reversed(runs):
        if path in gone and (rerun := later[path]):
            found[path] = found.get(rerun, rerun)
    return found


def _repeats(new: Report, old: Report) -> bool:
    """Tell whether a run is of the same version, cases and sources, and got at least as far."""
    return (
        bool(old.label or old.configuration.target)
        and _version(old) == _version(new)
        and (old.configuration.judge is None or new.configuration.judge is not None)
        and old.by_id().keys() <= new.by_id().keys()
        and len(old.results) - len(old.errored) <= len(new.results) - len(new.errored)
        and not _sources(old).isdisjoint(_sources(new))
    )


def _version(report: Report) -> tuple[object, ...]:
    """Without a label, one function at two commits is two versions."""
    name = report.label or (report.git and report.git.commit)
    return name, report.parameters, report.configuration.model_dump(exclude=_OF_THE_RUN)


def _sources(report: Report) -> set[str | None]:
    """A snapshot keeps its name when more is recorded, and its id when it is exported."""
    sources = report.sources
    if sources is None or sources.snapshot is None or sources.mode == "live":
        return {None}
    return {sources.snapshot.name, sources.snapshot.id}
