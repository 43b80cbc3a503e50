"""`ragsnap compare`: each report against the first, case by case."""

import json
import logging
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

from pydantic import Field, JsonValue

from ...traffic.errors import InputError
from ...traffic.text import count
from ..metrics import METRICS, Metric, title_in_sentence
from ..reports.load import load_versions
from ..reports.model import Report, Result
from ..reports.record import Record, Saveable
from ..reports.render import points
from .confounders import DAY, Doubts, Labelled, doubts
from .pairs import difference, moved_documents, paired, scoring_notes
from .statistics import ALPHA, detectable, estimate, fewest_moves, holm

Verdict = Literal["better", "worse", "inconclusive", "confounded", "invalid"]

_log = logging.getLogger("ragsnap")
_MOST_MOVERS = 10
_OTHER_PAGES = ("compare_", "diff_", "drift_", "experiment_")


class Mover(Record):
    id: str
    prompt: str
    before: float
    after: float
    documents: str


class Comparison(Record):
    metric: Metric
    first: str
    second: str
    verdict: Verdict = "invalid"
    claim: str = ""
    delta: float | None = None  # second minus first; null if no case can be paired
    low: float | None = None
    high: float | None = None
    p: float | None = None  # Holm-corrected, where several versions are compared
    p_uncorrected: float | None = None
    detectable: float | None = None
    approximate: bool = False
    cases: int = 0
    wins: int = 0
    ties: int = 0
    losses: int = 0
    reasons: list[str] = Field(default_factory=list)
    warnings: list[str] = Field(default_factory=list)
    movers: list[Mover] = Field(default_factory=list)

    @property
    def failed(self) -> bool:
        return self.verdict in ("worse", "confounded", "invalid")

    @property
    def interval(self) -> str:
        if self.low is None or self.high is None:
            return "–"
        return f"{points(self.low)} to {points(self.high)}"


class Entrant(Record):
    label: str
    path: str | None
    parameters: dict[str, JsonValue]
    means: dict[str, float | None]
    sources: list[str]


class Standings(Saveable):
    prefix = "compare"  # a subclass sets its own, as in `prefix = "experiment"`
    template = "compare"

    metric: Metric
    versions: list[Entrant]
    comparisons: list[Comparison]  # of each later version with the first

    @property
    def failed(self) -> bool:
        return any(comparison.failed for comparison in self.comparisons)

    def leaderboard(self) -> list[tuple[Entrant, Comparison | None]]:
        rows = zip(self.versions, [None, *self.comparisons], strict=True)
        return sorted(rows, key=lambda row: -(row[0].means[self.metric] or 0))

    def flattened(self) -> dict[str, Any]:
        """With two versions, the one comparison's keys are at the top too."""
        if len(self.comparisons) == 1:
            return self.comparisons[0].model_dump() | self.model_dump()
        return self.model_dump()

    def as_json(self) -> str:
        return json.dumps(self.flattened(), indent=2, ensure_ascii=False) + "\n"


@dataclass(frozen=True, slots=True)
class _File:
    path: Path
    reports: list[Report]  # one for each query mode

    @property
    def written(self) -> datetime | None:
        try:
            return datetime.fromisoformat(self.reports[0].timestamp)
        except ValueError:
            return None

    @property
    def instant(self) -> datetime:
        """A time without a zone is read as UTC, and a file without a time comes last."""
        moment = self.written or datetime.max
        return moment if moment.tzinfo else moment.replace(tzinfo=UTC)

    def versions(self) -> list[Labelled]:
        versions = []
        for report in self.reports:
            label = report.label or self.path.stem
            if len(self.reports) > 1 or self.path.suffix.startswith(".json#"):
                label = f"{label} {report.configuration.query_mode}"
            versions.append(Labelled(label, report, str(self.path)))
        return versions


def load_reports(paths: Sequence[Path]) -> list[Labelled]:
    """Load and label the reports. A folder gives those inside it, oldest first."""
    files: list[_File] = []
    for path in paths:
        if path.is_dir():
            files += _oldest_first(_inside(path, files))
        else:
            files.append(_File(path, load_versions(path)))
    found = [version for file in files for version in file.versions()]
    if len(found) < 2:
        raise InputError(
            "A comparison needs two reports or more. Name their JSON files, or a folder of them."
        )
    if len(found) > len(files):
        _log.warning(
            "Each query mode in a report counts as a version, and all are compared with %s. "
            "To choose one mode of a report, name it as in 'REPORT.json#hybrid'.",
            found[0].label,
        )
    times = Counter(version.label for version in found)
    return [
        replace(version, label=f"{version.label} (#{number})")
        if times[version.label] > 1
        else version
        for number, version in enumerate(found, 1)
    ]


def _inside(folder: Path, known: Sequence[_File]) -> list[_File]:
    named = [file.path for file in known if file.path.exists()]
    files = []
    for path in sorted(folder.rglob("*.json")):
        if path.name.startswith((".", *_OTHER_PAGES)) or any(map(path.samefile, named)):
            continue
        try:
            files.append(_File(path, load_versions(path)))
        except InputError as error:
            _log.warning("Left out: %s", error)
    return files


def _oldest_first(files: Sequence[_File]) -> list[_File]:
    """Sort by the instant, and warn wherever the order rests on less than that."""
    ordered = sorted(files, key=lambda file: file.instant)
    mend = "To choose the baseline, name it before the folder."
    any_zone = any(file.written and file.written.tzinfo for file in files)
    for file in ordered:
        if file.written is None:
            _log.warning("%s has no readable timestamp, so it comes last. %s", file.path, mend)
        elif any_zone and file.written.tzinfo is None:
            _log.warning("%s has no time zone, so it is read as UTC. %s", file.path, mend)
    if len(ordered) > 1 and ordered[0].written and ordered[0].instant == ordered[1].instant:
        first, second = ordered[0].path, ordered[1].path
        _log.warning("%s and %s are equally old, so they go by name. %s", first, second, mend)
    return ordered


def compare(
    reports: Sequence[Labelled],
    metric: Metric,
    *,
    max_skew: float = DAY,
    accept: Collection[str] = (),
) -> Standings:
    for side in reports:
        if any(
            result.error is None and result.of(metric) is None for result in side.report.results
        ):
            raise InputError(
                f"{side.label} has no {metric} scores. "
                "Choose another with --metric; every report has recall."
            )
    first, *others = reports
    comparisons = [_measured(first, other, metric, len(others)) for other in others]
    corrected = holm([1.0 if each.p is None else each.p for each in comparisons])
    for comparison, other, p in zip(comparisons, others, corrected, strict=True):
        if comparison.p is not None:
            comparison.p = p
        _judge(comparison, doubts(first, other, metric, max_skew, accept), len(others))
        comparison.warnings += scoring_notes(first.report, other.report, metric)
    return Standings(
        metric=metric, versions=[_entrant(side) for side in reports], comparisons=comparisons
    )


def _entrant(side: Labelled) -> Entrant:
    report = side.report
    means: dict[str, float | None] = {}
    for metric in METRICS:
        scores = [score for result in report.results if (score := result.of(metric)) is not None]
        means[metric] = fmean(scores) if scores else None
    sources = ["Unknown: the report has no Sources block."]
    if report.sources:
        sources = report.sources.summary
    settings = report.configuration.model_dump(
        include={"query_mode", "top_k", "chunk_top_k"}, exclude_none=True, by_alias=False
    )
    return Entrant(
        label=side.label,
        path=side.path,
        parameters=settings | report.parameters,
        means=means,
        sources=sources,
    )


def _measured(first: Labelled, second: Labelled, metric: Metric, comparisons: int) -> Comparison:
    names: dict[str, Any] = {"metric": metric, "first": first.label, "second": second.label}
    pairs = paired(first.report, second.report, metric)
    if not pairs:
        return Comparison(**names)
    differences = [difference(old, new, metric) for old, new in pairs]
    found = estimate(differences)
    moved = [(old, new) for old, new in pairs if difference(old, new, metric)]
    moved.sort(key=lambda pair: abs(difference(pair[0], pair[1], metric)), reverse=True)
    return Comparison(
        **(names | found.model_dump()),
        p_uncorrected=found.p,
        detectable=detectable(differences, comparisons),
        cases=len(pairs),
        wins=sum(value > 0 for value in differences),
        ties=differences.count(0),
        losses=sum(value < 0 for value in differences),
        movers=[_mover(old, new, metric, second.report) for old, new in moved[:_MOST_MOVERS]],
    )


def _mover(old: Result, new: Result, metric: Metric, report: Report) -> Mover:
    documents = str(moved_documents(old, new, report.configuration.match))
    before, after = len(old.retrieved_documents), len(new.retrieved_documents)
    if not documents and before != after:
        documents = f"retrieved {before} → {after} documents"
    return Mover(
        id=new.id,
        prompt=new.prompt,
        before=old.of(metric) or 0,
        after=new.of(metric) or 0,
        documents=documents or "in later repeats",
    )


def _judge(comparison: Comparison, found: Doubts, comparisons: int) -> None:
    """Fill in the verdict, and the claim that it allows."""
    comparison.warnings = found.warnings
    comparison.approximate = found.approximate
    comparison.reasons = found.invalid or found.confounded
    if found.invalid or comparison.delta is None or comparison.p is None:
        comparison.verdict = "invalid"
        comparison.claim = (
            "Nothing may be claimed: not every case was scored, in the same way, for both versions."
        )
        return
    first, second = comparison.first, comparison.second
    title = title_in_sentence(comparison.metric)
    size = f"{points(comparison.delta)} points of {title}; 95% interval {comparison.interval}"
    if comparison.approximate:
        size = f"an estimated {size}"
    if found.confounded:
        comparison.verdict = "confounded"
        comparison.claim = (
            f"The difference ({size}) may come from the sources, "
            f"so it cannot be credited to {second}."
        )
    elif comparison.p < ALPHA:
        comparison.verdict = "better" if comparison.delta > 0 else "worse"
        comparison.claim = f"{second} is {comparison.verdict} than {first} ({size})."
    else:
        comparison.verdict = "inconclusive"
        cases = count(comparison.cases, "case")
        reach = _reach(comparison, comparisons)
        comparison.claim = f"{cases} cannot tell {second} from {first} ({size}); {reach}."


def _reach(comparison: Comparison, comparisons: int) -> str:
    """Say what an inconclusive comparison could have shown."""
    among = f"among {comparisons} comparisons, " if comparisons > 1 else ""
    needed = fewest_moves(comparisons)
    if comparison.cases < needed:
        return f"{among}that takes at least {needed} cases, however large the change"
    smallest = 100 * (comparison.detectable or 0)
    return f"{among}they could have shown a change of about {smallest:.1f} points"
