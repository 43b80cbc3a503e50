"""Whether a difference between two reports can be laid at the pipeline's door."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from ...traffic.messages import parse_time
from ...traffic.text import count
from ..metrics import Metric
from ..reports.model import Report, UpstreamSources
from .pairs import same_question, scoring_difference

DAY = 86400.0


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


def doubts(
    first: Labelled, second: Labelled, metric: Metric, max_skew: float, accept: Collection[str]
) -> Doubts:
    found = Doubts(invalid=list(_invalid(first, second, metric)))
    for side in (first, second):
        for kind, words in _of_one(side):
            found.approximate |= kind == "approximate"
            if kind is None or kind in accept:
                found.warnings.append(words)
            else:
                found.confounded.append(f"{words} (--accept {kind} compares them anyway.)")
    a, b = first.report, second.report
    for name, differing in _answered_differently(a, b):
        words = f"'{name}' answered {count(differing, 'request')} differently for the two versions."
        (found.warnings if _upstreams(a)[name].model else found.confounded).append(words)
    if (skew := _skew(a, b)) > max_skew:
        apart = (
            f"{skew / DAY:.1f} days"
            if skew >= DAY
            else f"{skew / 3600:.1f} hours"
            if skew >= 3600
            else f"{skew} s"
        )
        found.confounded.append(
            f"The versions' sources were recorded up to {apart} apart, which is over --max-skew."
        )
    ids = {
        report.sources.snapshot.id
        for report in (a, b)
        if _upstreams(report) and report.sources and report.sources.snapshot
    }
    if len(ids) > 1 and not found.confounded:
        found.warnings.append(
            "The versions were scored on different snapshots. Where their requests differ, a change in the sources "
            "between the two recordings cannot be seen; `experiment --record` rules it out."
        )
    if (
        a.tests_lightrag
        and b.tests_lightrag
        and _retrieved(a) == _retrieved(b)
        and not found.invalid
    ):
        found.warnings.append(
            "Both evaluations got the very same answers from LightRAG. Either what differs between them has "
            "no effect, or one was replayed from the other's recording: each state needs a snapshot of its own."
        )
    return found


def _invalid(first: Labelled, second: Labelled, metric: Metric) -> Iterator[str]:
    for side in (first, second):
        if errored := side.report.errored:
            yield f"{side.label} has {count(len(errored), 'errored case')}, such as {errored[0].id}: {errored[0].error}"
    a, b = first.report.by_id(), second.report.by_id()
    if unpaired := sorted(a.keys() ^ b.keys()):
        yield f"The cases differ: only one report has {', '.join(unpaired[:5])}{', …' * (len(unpaired) > 5)}."
    if changed := [name for name in a if name in b and not same_question(a[name], b[name])]:
        yield f"The cases differ: {', '.join(changed[:5])} asked or expected something else."
    if unlike := scoring_difference(first.report, second.report, metric):
        yield unlike


def _upstreams(report: Report) -> dict[str, UpstreamSources]:
    """Those that are not themselves under test."""
    every = report.sources.upstreams if report.sources else {}
    return {name: upstream for name, upstream in every.items() if not upstream.under_test}


def _of_one(side: Labelled) -> Iterator[tuple[str | None, str]]:
    """What is doubtful in one report's sources, each with the word that accepts it; None for a mere warning."""
    sources = side.report.sources
    if sources is None:
        yield None, f"The sources of {side.label} are unknown: its report has no Sources block."
        return
    if not sources.observed and not side.report.tests_lightrag:
        yield (
            "live",
            f"The sources of {side.label} did not pass through the proxy, so they count as live.",
        )
    for name, upstream in _upstreams(side.report).items():
        if upstream.counts.get("live") and upstream.model:
            yield None, f"The model '{name}' was live for {side.label}, which adds noise."
        elif upstream.counts.get("live"):
            yield "live", f"'{name}' was live for {side.label}."
    if passed := [host for host, verdict in sources.hosts.items() if verdict == "passed"]:
        yield "live", f"{side.label} reached {', '.join(passed[:3])} live, unrecorded."
    if share := sources.approximate_share:
        yield (
            "approximate",
            f"{share:.0%} of the answers for {side.label} were approximate, so this is an estimate.",
        )


def _answered_differently(a: Report, b: Report) -> Iterator[tuple[str, int]]:
    ours, theirs = _upstreams(a), _upstreams(b)
    for name in sorted(ours.keys() & theirs.keys()):
        other = theirs[name].answers
        if differing := sum(
            other.get(request, answer) != answer for request, answer in ours[name].answers.items()
        ):
            yield name, differing


def _skew(a: Report, b: Report) -> int:
    """Case by case, since a recording that a quota spread over days is fair if each case was done in one go."""
    theirs = b.by_id()
    gaps = [
        abs(parse_time(one) - parse_time(other))
        for result in a.results
        if result.sources_recorded and (twin := theirs.get(result.id)) and twin.sources_recorded
        for one, other in zip(result.sources_recorded, twin.sources_recorded, strict=True)
    ]
    return max(gaps, default=0)


def _retrieved(report: Report) -> object:
    return {
        r.id: (r.retrieved_documents, r.entity_count, r.relationship_count, r.chunk_count)
        for r in report.results
    }
