"""What, other than the pipeline, may have caused a difference between two reports."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from ...traffic.errors import InputError
from ...traffic.messages import parse_time
from ...traffic.protocols.pages import SITES
from ...traffic.text import count, first_few
from ..metrics.table import metric_named
from ..reports.model import Report
from ..reports.scores import metrics_of
from ..reports.sources import Sources, UpstreamSources, listed_hosts
from .indexes import ANOTHER_INDEX, on_other_indexes, unproven_skew
from .notices import ComparisonNotice, notice
from .pairs import can_have, default_metric

DAY = 86400.0
# What mends a comparison of answers that were recorded at different times.
RECORD_TOGETHER = "Record both again, together, as `ragsnap experiment FILE --live` does."
_seconds = lru_cache(maxsize=1 << 14)(parse_time)  # A sweep meets each time in many pairs.


@dataclass(frozen=True, slots=True)
class Labelled:
    label: str
    report: Report
    path: str | None = None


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


def scored_in_all(reports: Sequence[Report], metric: str) -> list[str]:
    """Return the ids of the cases that have the metric in every report."""
    first, *others = (
        {each.id: None for each in report.results if each.of(metric) is not None}
        for report in reports
    )
    return [name for name in first if all(name in other for other in others)]


def confounders(
    first: Labelled, second: Labelled, max_skew: float, mend: str
) -> Iterator[ComparisonNotice]:
    """Yield how the sources of the two differ. What makes a verdict unfair is a reason."""
    a, b, both = first.report, second.report, (first.label, second.label)
    for name, differing in _answered_differently(a, b):
        requests = count(differing, "request")
        text = f"{_subject(name)} answered {requests} differently for the two versions."
        found = notice("answered_differently", text, *both, upstream=name, requests=differing)
        yield found if _upstreams(a)[name].model else found.as_reason()
    yield from (each.about(*both) for each in _unpaired_by_inexact_hits(a, b))
    if (skew := max(_skew(a, b), unproven_skew(a, b))) > max_skew:
        text = (
            f"The versions' sources were recorded up to {_duration(skew)} apart, "
            f"which is over the limit of {_duration(int(max_skew))} "
            "(`max_skew` in an experiment, or `compare --max-skew`)."
        )
        yield notice("skew", text, *both, advice=mend, seconds=skew).as_reason()
    if on_other_indexes(a, b):
        yield notice("another_index", ANOTHER_INDEX, *both, advice=mend).as_reason()


def _subject(upstream: str) -> str:
    return "The web (`sites`)" if upstream == SITES else f"'{upstream}'"


def _duration(seconds: int) -> str:
    if seconds >= DAY:
        return f"{seconds / DAY:.1f} days"
    if seconds >= 3600:
        return f"{seconds / 3600:.1f} hours"
    return f"{seconds} s"


def on_different_snapshots(a: Report, b: Report) -> bool:
    ids = set()
    for report in (a, b):
        if _upstreams(report) and report.sources and report.sources.snapshot:
            ids.add(report.sources.snapshot.id)
    return len(ids) > 1


def _upstreams(report: Report) -> dict[str, UpstreamSources]:
    """Return the upstreams that are not themselves under test."""
    every = report.sources.upstreams if report.sources else {}
    return {name: upstream for name, upstream in every.items() if not upstream.under_test}


def unfrozen(side: Labelled) -> Iterator[ComparisonNotice]:
    """Yield where one report's answers are not known to be the recorded ones."""
    label, sources = side.label, side.report.sources
    if sources is None:
        text = "The sources are unknown: the report has no Sources block."
        named = f"The sources of {label} are unknown: its report has no Sources block."
        yield notice("unknown_sources", text, label, named=named)
        return
    if not sources.observed and not side.report.tests_lightrag:
        what = "did not pass through the proxy, so they count as live."
        named = f"The sources of {label} {what}"
        yield notice("unobserved", f"The sources {what}", label, named=named)
    for name, upstream in _upstreams(side.report).items():
        if upstream.counts.get("live") and upstream.model:
            text = f"The model '{name}' was live, which adds noise."
            named = f"The model '{name}' was live for {label}, which adds noise."
            yield notice("live_model", text, label, named=named, upstream=name)
    yield from live_sources(side)
    if share := sources.approximate_share:
        text = f"{share:.0%} of the answers were approximate, so this is an estimate."
        named = f"{share:.0%} of the answers for {label} were approximate, so this is an estimate."
        yield notice("approximate", text, label, named=named, share=share)


def live_sources(side: Labelled) -> Iterator[ComparisonNotice]:
    """Name the sources that the proxy saw and did not freeze."""
    label = side.label
    for name, upstream in _upstreams(side.report).items():
        if upstream.counts.get("live") and not upstream.model:
            what = f"{_subject(name)} was live"
            named = f"{what} for {label}."
            yield notice("live_source", f"{what}.", label, named=named, upstream=name)
    if side.report.sources and (hosts := side.report.sources.live_hosts):
        what = f"reached {listed_hosts(hosts)} live, unrecorded."
        named = f"{label} {what}"
        yield notice("live_hosts", f"The target {what}", label, named=named, hosts=list(hosts))


def shared_despite_differences(first: Labelled, second: Labelled) -> Iterator[ComparisonNotice]:
    """Say where both got one answer to requests that differed only in what is ignored."""
    ours = (first.report.sources or Sources()).upstreams
    theirs = (second.report.sources or Sources()).upstreams
    for name in sorted(ours.keys() & theirs.keys()):
        if differing := list(_ignored_differences(ours[name], theirs[name])):
            fields = sorted(set().union(*differing))
            what = (
                f"shared the answers of '{name}' to {count(len(differing), 'request')} "
                f"that differed only in what is ignored: {first_few(fields)}."
            )
            yield notice(
                "ignored_difference",
                f"The versions {what}",
                first.label,
                second.label,
                named=f"{first.label} and {second.label} {what}",
                advice="Any effect of that is hidden; to measure it, take it out of `ignore` "
                "and record a new snapshot.",
                upstream=name,
                requests=len(differing),
                fields=fields,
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


def _unpaired_by_inexact_hits(a: Report, b: Report) -> Iterator[ComparisonNotice]:
    """Say where the versions may have asked the same and got different answers, unseen.

    An inexact hit is filed under the recorded request, so answers that are paired do belong to one
    request. But one request can be led to two recorded ones: in two snapshots, or by `lines`,
    which prefers each version's own.
    """
    rules = {rule for report in (a, b) for rule in (report.sources or Sources()).matched}
    rules.discard("items")  # Each item is matched exactly.
    if not on_different_snapshots(a, b):
        rules &= {"lines"}
    if not rules:
        return
    ours, theirs = _upstreams(a), _upstreams(b)
    for name in sorted(ours.keys() & theirs.keys()):
        one, other = ours[name].answers.keys(), theirs[name].answers.keys()
        if unpaired := min(len(one - other), len(other - one)):
            text = (
                f"Some hits were not exact ({', '.join(sorted(rules))}), so '{name}' may have "
                f"answered up to {count(unpaired, 'request')} differently for the two versions."
            )
            yield notice("inexact_hits", text, upstream=name, requests=unpaired)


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
                gaps.append(abs(_seconds(one) - _seconds(other)))
    return max(gaps, default=0)
