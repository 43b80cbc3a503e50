"""Whether a difference between two reports can be laid at the pipeline's door."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from ...traffic.errors import InputError
from ...traffic.messages import parse_time
from ...traffic.protocols.pages import SITES
from ...traffic.text import count, first_few
from ..metrics.table import metric_named
from ..reports.model import Report
from ..reports.scores import metrics_of
from ..reports.sources import Sources, UpstreamSources, listed_hosts
from .indexes import ANOTHER_INDEX, on_other_indexes, unproven_skew
from .pairs import (
    can_have,
    default_metric,
    judgements_difference,
    same_question,
    scoring_difference,
)

DAY = 86400.0
# What mends a comparison of answers that were recorded at different times.
RECORD_TOGETHER = "Record both again, together, as `ragsnap experiment FILE --live` does."


@dataclass(frozen=True, slots=True)
class Labelled:
    label: str
    report: Report
    path: str | None = None


@dataclass(slots=True)
class Doubts:
    invalid: list[str] = field(default_factory=list)
    confounded: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    approximate: bool = False


@dataclass(frozen=True, slots=True)
class _Doubt:
    words: str
    kind: str | None = None  # the value of --accept that waives it; None for a mere warning


def chosen_metric(reports: Sequence[Labelled], wanted: str | None) -> str:
    """Return the metric to compare by, having checked that every report has it."""
    results = [each for side in reports for each in side.report.results]
    metric = metric_named(wanted, metrics_of(results)) if wanted else default_metric(results)
    for side in reports:
        if not has_metric(side.report, metric):
            others = ", ".join(
                each for each in metrics_of(results) if has_metric(side.report, each)
            )
            raise InputError(
                f"{side.label} has no {metric} scores. Choose another with --metric, "
                f"or `metric` in an experiment. It has: {others or 'none'}."
            )
    return metric


def has_metric(report: Report, metric: str) -> bool:
    """Tell whether some case can have the metric, and each such case has it unless it errored."""
    able = [result for result in report.results if can_have(result, metric)]
    return bool(able) and all(
        each.error is not None or each.of(metric) is not None for each in able
    )


def doubts(
    first: Labelled,
    second: Labelled,
    metric: str,
    max_skew: float,
    accept: Collection[str],
    mend: str = RECORD_TOGETHER,
) -> Doubts:
    found = Doubts(invalid=list(_invalid(first, second, metric)))
    for side in (first, second):
        for doubt in _of_one(side):
            if doubt.kind == "approximate":
                found.approximate = True
            if doubt.kind is None or doubt.kind in accept:
                found.warnings.append(doubt.words)
            else:
                waiver = f"--accept {doubt.kind} compares them anyway."
                found.confounded.append(f"{doubt.words} ({waiver})")
    found.warnings += _beside_the_metric(first, second, metric)
    found.warnings += shared_despite_differences(first, second)
    a, b = first.report, second.report
    for name, differing in _answered_differently(a, b):
        requests = count(differing, "request")
        words = f"{_subject(name)} answered {requests} differently for the two versions."
        if _upstreams(a)[name].model:
            found.warnings.append(words)
        else:
            found.confounded.append(words)
    found.warnings += _unpaired_by_inexact_hits(a, b)
    if (skew := max(_skew(a, b), unproven_skew(a, b))) > max_skew:
        found.confounded.append(
            f"The versions' sources were recorded up to {_duration(skew)} apart, "
            f"which is over the limit of {_duration(int(max_skew))} "
            f"(`max_skew` in an experiment, or `compare --max-skew`). {mend}"
        )
    if on_other_indexes(a, b):
        found.confounded.append(f"{ANOTHER_INDEX} {mend}")
    if _on_different_snapshots(a, b) and not found.confounded:
        found.warnings.append(
            "The versions were scored on different snapshots. Where their requests differ, "
            "a change in the sources between the two recordings cannot be seen; "
            "`experiment --record` rules it out."
        )
    both_lightrag = a.tests_lightrag and b.tests_lightrag
    if both_lightrag and _retrieved(a) == _retrieved(b) and not found.invalid:
        found.warnings.append(
            "Both evaluations got the very same answers from LightRAG. Either what differs between "
            "them has no effect, or one was replayed from the other's recording: "
            "each state needs a snapshot of its own."
        )
    return found


def _subject(upstream: str) -> str:
    return "The web (`sites`)" if upstream == SITES else f"'{upstream}'"


def _duration(seconds: int) -> str:
    if seconds >= DAY:
        return f"{seconds / DAY:.1f} days"
    if seconds >= 3600:
        return f"{seconds / 3600:.1f} hours"
    return f"{seconds} s"


def _on_different_snapshots(a: Report, b: Report) -> bool:
    ids = set()
    for report in (a, b):
        if _upstreams(report) and report.sources and report.sources.snapshot:
            ids.add(report.sources.snapshot.id)
    return len(ids) > 1


def _invalid(first: Labelled, second: Labelled, metric: str) -> Iterator[str]:
    yield from _faults(first, second, _bearing_on(metric, first, second))
    if unlike := scoring_difference(first.report, second.report, metric):
        yield unlike


def comparable(one: Labelled, other: Labelled, metric: str) -> bool:
    """Tell whether the mean of `one` is whole, and over the cases of `other`, scored alike."""
    ours, theirs = (
        {each.id: each for each in side.report.results if can_have(each, metric)}
        for side in (one, other)
    )
    if ours.keys() != theirs.keys() or scoring_difference(one.report, other.report, metric):
        return False
    return all(
        result.of(metric) is not None and same_question(result, theirs[name])
        for name, result in ours.items()
    )


def _beside_the_metric(first: Labelled, second: Labelled, metric: str) -> Iterator[str]:
    """Name the faults of cases that cannot have the metric, which leave the verdict standing."""
    every = first.report.by_id().keys() | second.report.by_id().keys()
    for fault in _faults(first, second, every - _bearing_on(metric, first, second)):
        yield f"Among the cases that cannot have {metric}, and so are not compared: {fault}"


def _bearing_on(metric: str, *sides: Labelled) -> set[str]:
    return {each.id for side in sides for each in side.report.results if can_have(each, metric)}


def _faults(first: Labelled, second: Labelled, ids: set[str]) -> Iterator[str]:
    """Say which of these cases errored, or are not the same in both reports."""
    for side in (first, second):
        if errored := [result for result in side.report.errored if result.id in ids]:
            cases = count(len(errored), "errored case")
            yield f"{side.label} has {cases}, such as {errored[0].id}: {errored[0].error}"
    a, b = first.report.by_id(), second.report.by_id()
    if unpaired := sorted((a.keys() ^ b.keys()) & ids):
        yield f"The cases differ: only one report has {first_few(unpaired)}."
    shared = [name for name in a if name in b and name in ids]
    if changed := [name for name in shared if not same_question(a[name], b[name])]:
        fault = f"The cases differ: {first_few(changed)} asked or expected something else."
        if cause := judgements_difference(first.report, second.report):
            fault += f" {cause} Score both with the same --judgements."
        yield fault


def _upstreams(report: Report) -> dict[str, UpstreamSources]:
    """Return the upstreams that are not themselves under test."""
    every = report.sources.upstreams if report.sources else {}
    return {name: upstream for name, upstream in every.items() if not upstream.under_test}


def _of_one(side: Labelled) -> Iterator[_Doubt]:
    """Yield what is doubtful in one report's sources."""
    label, sources = side.label, side.report.sources
    if sources is None:
        yield _Doubt(f"The sources of {label} are unknown: its report has no Sources block.")
        return
    if not sources.observed and not side.report.tests_lightrag:
        words = f"The sources of {label} did not pass through the proxy, so they count as live."
        yield _Doubt(words, "live")
    for name, upstream in _upstreams(side.report).items():
        if upstream.counts.get("live") and upstream.model:
            yield _Doubt(f"The model '{name}' was live for {label}, which adds noise.")
    for words in live_sources(side):
        yield _Doubt(words, "live")
    if share := sources.approximate_share:
        words = f"{share:.0%} of the answers for {label} were approximate, so this is an estimate."
        yield _Doubt(words, "approximate")


def live_sources(side: Labelled) -> Iterator[str]:
    """Name the sources that the proxy saw and did not freeze."""
    for name, upstream in _upstreams(side.report).items():
        if upstream.counts.get("live") and not upstream.model:
            yield f"{_subject(name)} was live for {side.label}."
    if side.report.sources and (hosts := side.report.sources.live_hosts):
        yield f"{side.label} reached {listed_hosts(hosts)} live, unrecorded."


def shared_despite_differences(first: Labelled, second: Labelled) -> Iterator[str]:
    """Say where both got one answer to requests that differed only in what is ignored."""
    ours = (first.report.sources or Sources()).upstreams
    theirs = (second.report.sources or Sources()).upstreams
    for name in sorted(ours.keys() & theirs.keys()):
        if differing := list(_ignored_differences(ours[name], theirs[name])):
            fields = first_few(sorted(set().union(*differing)))
            yield (
                f"{first.label} and {second.label} shared the answers of '{name}' to "
                f"{count(len(differing), 'request')} that differed only in what is ignored: "
                f"{fields}. Any effect of that is hidden; to measure it, take it out of `ignore` "
                "and record a new snapshot."
            )


def _ignored_differences(one: UpstreamSources, other: UpstreamSources) -> Iterator[set[str]]:
    """For each shared answer whose requests differed, yield the fields in which they did."""
    if one.ignored is None or other.ignored is None:
        return
    for request, _ in one.answers.items() & other.answers.items():
        ours, theirs = one.ignored.get(request, {}), other.ignored.get(request, {})
        if fields := {name for name, _ in ours.items() ^ theirs.items()}:
            yield fields


def _answered_differently(a: Report, b: Report) -> Iterator[tuple[str, int]]:
    ours, theirs = _upstreams(a), _upstreams(b)
    for name in sorted(ours.keys() & theirs.keys()):
        one, other = ours[name].answers, theirs[name].answers
        shared = one.keys() & other.keys()
        if differing := sum(one[request] != other[request] for request in shared):
            yield name, differing


def requests_in_common(a: Report, b: Report) -> int:
    """Count the recorded requests that both sent to a source. Only their answers are compared."""
    ours, theirs = _upstreams(a), _upstreams(b)
    return sum(
        len(ours[name].answers.keys() & theirs[name].answers.keys())
        for name in ours.keys() & theirs.keys()
        if not ours[name].model
    )


def _unpaired_by_inexact_hits(a: Report, b: Report) -> Iterator[str]:
    """Say where the versions may have asked the same and got different answers, unseen.

    An inexact hit is filed under the recorded request, so answers that are paired do belong to one
    request. But one request can be led to two recorded ones: in two snapshots, or by `lines`,
    which prefers each version's own.
    """
    rules = {rule for report in (a, b) for rule in (report.sources or Sources()).matched}
    rules.discard("items")  # Each item is matched exactly.
    if not _on_different_snapshots(a, b):
        rules &= {"lines"}
    if not rules:
        return
    ours, theirs = _upstreams(a), _upstreams(b)
    for name in sorted(ours.keys() & theirs.keys()):
        one, other = ours[name].answers.keys(), theirs[name].answers.keys()
        if unpaired := min(len(one - other), len(other - one)):
            yield (
                f"Some hits were not exact ({', '.join(sorted(rules))}), so '{name}' may have "
                f"answered up to {count(unpaired, 'request')} differently for the two versions."
            )


def _skew(a: Report, b: Report) -> int:
    """Return the most seconds by which the recordings of any one case lie apart.

    A recording that a quota spread over days is fair if each case was done in one go.
    """
    theirs = b.by_id()
    gaps = []
    for result in a.results:
        twin = theirs.get(result.id)
        if twin and result.sources_recorded and twin.sources_recorded:
            for one, other in zip(result.sources_recorded, twin.sources_recorded, strict=True):
                gaps.append(abs(parse_time(one) - parse_time(other)))
    return max(gaps, default=0)


def _retrieved(report: Report) -> object:
    return {
        r.id: (
            r.retrieved_documents,
            r.entity_count,
            r.relationship_count,
            r.chunk_count,
            r.retrieved_characters,
            r.answer,
        )
        for r in report.results
    }
