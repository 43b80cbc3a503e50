"""Sums the receipts of an evaluation's cases into the report's Sources block."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from hashlib import sha256

from ...proxy.receipt import (
    OUTCOMES,
    Bypasses,
    FailedResponse,
    Receipt,
    UsedResponse,
    evidence,
    idle_models_note,
    unrecorded_warning,
)
from ...traffic.messages import iso_time
from ...traffic.protocols.pages import SITES
from ...traffic.text import count, period
from ..reports.sources import (
    ReplayedTarget,
    SnapshotName,
    Sources,
    UpstreamSources,
    answered,
    listed_hosts,
)
from ..targets.spec import TargetSpec, Version

_WORDS = {
    "hit": "replayed",
    "recorded": "recorded",
    "live": "live",
    "approximate": "approximate",
    "miss": "missed",
    "error": "failed",
}
_RULES = {
    "clock": "with another date or time (clock)",
    "lines": "with lines in another order (lines)",
    "items": "in other batches (items)",
    "order": "at another point among concurrent writes (order)",
    "placeholder": "but for a value that an older recording hid (placeholder)",
}
_STATED_AT_ZERO = ("hit", "recorded", "live")


@dataclass(frozen=True, slots=True)
class _Replay:
    """An attempt that was answered from the snapshot alone."""

    case: str
    digests: frozenset[str]


class Provenance:
    """The sum of the receipts of one version's attempts."""

    def __init__(self) -> None:
        self.counts: dict[str, Counter[str]] = defaultdict(Counter)
        self._items: dict[str, UsedResponse] = {}  # by the answer's digest
        self.outcomes: list[str] = []  # as replies' headers gave them, for when there is no receipt
        self.warnings: dict[str, None] = {}
        self._hosts: dict[str, str] = {}
        self.bypasses = Bypasses()
        self._matched: Counter[str] = Counter()
        self.batch_items: Counter[str] = Counter()  # as a receipt's `batches` counts them
        self._sources: set[str] = set()  # the upstreams that were more than a model to some case
        self._unrecorded: set[str] = set()
        self.silent_cases = 0
        self._redirects = 0
        self._failures: dict[str, list[FailedResponse]] = defaultdict(list)  # by upstream
        # The hashes of the values that each ignored field had, by request and then by field.
        self._ignored: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        self.attempts: Counter[str] = Counter()  # by case
        self._replays: list[_Replay] = []
        self._fresh: set[str] = set()  # the digests of what these very attempts recorded

    @property
    def saw_traffic(self) -> bool:
        return bool(self.counts)

    def add(self, case: str, receipt: Receipt) -> None:
        for upstream, counts in receipt.upstreams.items():
            self.counts[upstream].update(counts)
        self._items |= {item.answer: item for item in receipt.items or ()}
        self._unrecorded.update(receipt.unrecorded)
        caution = unrecorded_warning(receipt.snapshot, receipt.unrecorded)  # It ranks higher.
        self.warnings |= dict.fromkeys(each for each in receipt.warnings if each != caution)
        self._hosts.update(receipt.hosts)
        self.bypasses.include(receipt)
        self._matched.update(receipt.matched)
        for counts in receipt.batches.values():
            self.batch_items.update(counts)
        self._sources |= receipt.upstreams.keys() - receipt.models
        if not receipt.upstreams:
            self.silent_cases += 1
        self._redirects += receipt.redirects
        for failure in receipt.failures:
            self._failures[failure.upstream].append(failure)
        for item in receipt.items or ():
            for field, value in item.ignored.items():
                self._ignored[item.request][field].add(value)
        digests = frozenset(item.answer for item in receipt.items or ())
        if receipt.counts["recorded"] or receipt.counts["live"]:
            self._fresh |= digests
        elif receipt.counts["hit"] or receipt.counts["approximate"]:
            self._replays.append(_Replay(case, digests))

    def out_of_order(self) -> dict[str, FailedResponse]:
        """Return the upstreams whose every answer was a failure, each with an example.

        One dead page, however often it was asked for, says nothing about the service. Nor do any
        number of them on `sites`, which is no one service.
        """
        found = {}
        for name, failures in self._only_failures().items():
            requests = {failure.key for failure in failures}
            if len(requests) > 1 or not failures[0].may_be_dead_page:
                found[name] = min(failures, key=lambda failure: failure.key)
        return found

    def _only_failures(self) -> dict[str, list[FailedResponse]]:
        return {
            name: failures
            for name, failures in sorted(self._failures.items())
            if name != SITES and len(failures) == answered(self.counts[name])
        }

    def sources(self, version: Version, last: Receipt | None) -> Sources:
        """State the sources. The last receipt gives the modes and the snapshot."""
        if last is None or not self.saw_traffic:
            sources = _unobserved(version.target, Counter(self.outcomes))
            self._note_live(sources)
            self._note_replies_replayed(sources, version.target)
        else:
            sources = self._observed(version, last)
            self._note_cases_replayed(sources, version.target, last.modes)
        self._note_indexes(sources, version.target)
        sources.cautions += self._cautions(sources)
        if last is not None:
            self._note_gaps(sources, version, last)
        return sources

    def _note_gaps(self, sources: Sources, version: Version, last: Receipt) -> None:
        sources.unrecorded = sorted(self._unrecorded)
        if sources.unrecorded:
            sources.cautions.append(unrecorded_warning(last.snapshot, sources.unrecorded))
        idle = sorted(set(last.models) - {*self.counts, *version.aliases})
        # A service that is recorded whole calls its models behind the proxy.
        if idle and self.saw_traffic and not version.target.is_recorded:
            sources.summary.append(idle_models_note(idle))

    def _note_indexes(self, sources: Sources, target: TargetSpec) -> None:
        stored = {item.index for item in self._items.values() if item.index}
        sources.indexes = sorted(stored or filter(None, [target.index]))
        if len(sources.indexes) == 1:
            sources.summary.append(f"LightRAG's index had the fingerprint {sources.indexes[0]}.")
        elif sources.indexes:
            sources.cautions.append(
                f"The answers are from {len(sources.indexes)} states of LightRAG's index. "
                "Record again, so that all are from the present one."
            )

    def _note_live(self, sources: Sources) -> None:
        sources.hosts = dict(sorted((self.bypasses.hosts | self._hosts).items()))
        sources.strays = list(self.bypasses.strays)

    def _note_cases_replayed(
        self, sources: Sources, target: TargetSpec, modes: Mapping[str, str]
    ) -> None:
        # Two cases may ask the same, and then the second gets what the first has just recorded.
        stale = Counter(each.case for each in self._replays if not each.digests & self._fresh)
        if not target.is_recorded or not stale:
            return
        sources.replayed_target = ReplayedTarget(
            mode=modes.get(next(iter(sources.upstreams))),
            cases=sorted(case for case in stale if stale[case] == self.attempts[case]),
        )
        noun = "case" if self.attempts.total() == len(self.attempts) else "attempt"
        share = f"{stale.total():,} of {count(self.attempts.total(), noun)}"
        older = [item for item in self._items.values() if item.answer not in self._fresh]
        sources.cautions.append(_not_tested(target, share, period(*_dates(older))))

    def _note_replies_replayed(self, sources: Sources, target: TargetSpec) -> None:
        """Without a receipt, the headers of the target's replies still tell a replay."""
        replayed = sum(outcome in ("hit", "approximate") for outcome in self.outcomes)
        if not target.is_recorded or not replayed:
            return
        was_asked = "recorded" in self.outcomes or "live" in self.outcomes
        sources.replayed_target = ReplayedTarget(cases=[] if was_asked else sorted(self.attempts))
        share = f"{replayed:,} of {count(len(self.outcomes), 'request')}"
        sources.cautions.append(_not_tested(target, share, ""))

    def _cautions(self, sources: Sources) -> Iterator[str]:
        yield from self.bypasses.warnings
        if hosts := sources.tunnelled_hosts:
            yield (
                f"The pipeline reached {listed_hosts(hosts)} live and unrecorded, "
                "so the same code may score otherwise next time."
            )
        if sources.dead_pages and sources.dead_pages == sources.pages_fetched:
            yield "Every page that the pipeline fetched was dead, so the scores rest on no page."
        broken = self.out_of_order()
        for name in self._only_failures():
            if name in broken:
                yield f"Every answer from '{name}' was a failure, so its cases have no score."
            else:
                yield f"The one request to '{name}' failed, and was scored as a dead page."

    def _observed(self, version: Version, last: Receipt) -> Sources:
        snapshot = None
        if last.snapshot is not None and last.snapshot_id is not None:
            snapshot = SnapshotName(name=last.snapshot, id=last.snapshot_id)
        oldest, newest = _dates(self._items.values())
        sources = Sources(
            observed=True,
            mode=last.mode,
            snapshot=snapshot,
            counts={
                outcome: sum(counts[outcome] for counts in self.counts.values())
                for outcome in OUTCOMES
            },
            oldest=oldest,
            newest=newest,
            provisional=sum(item.provisional for item in self._items.values()),
            dead_pages=len(self._failures.get(SITES, ())),
            redirects=self._redirects,
            evidence=evidence(sum(int(digest, 16) for digest in self._items)),
            matched=dict(sorted(self._matched.items())),
            upstreams={name: self._upstream(name, version) for name in sorted(self.counts)},
        )
        self._note_live(sources)
        sources.summary = _in_words(sources, version.target, last.modes)
        return sources

    def _upstream(self, name: str, version: Version) -> UpstreamSources:
        items = [item for item in self._items.values() if item.upstream == name]
        items.sort(key=lambda item: item.request)
        oldest, newest = _dates(items)
        return UpstreamSources(
            counts=dict(self.counts[name]),
            under_test=version.tests(name),
            model=name not in self._sources,
            oldest=oldest,
            newest=newest,
            answers={item.request: item.answer for item in items},
            ignored={
                item.request: _hashed(self._ignored[item.request])
                for item in items
                if item.request in self._ignored
            },
        )


def _hashed(fields: Mapping[str, set[str]]) -> dict[str, str]:
    """Give each field one hash for all the values that it had."""
    return {
        field: sha256("".join(sorted(values)).encode()).hexdigest()[:16]
        for field, values in sorted(fields.items())
    }


def _not_tested(target: TargetSpec, share: str, when: str) -> str:
    title = "LightRAG" if target.kind == "lightrag" else "The target"
    dated = f" ({when})" if when else ""
    return (
        f"{title} was not tested while scoring: its own answers were replayed for {share}. "
        f"Those scores are of the recording{dated}: they cannot show what has changed since."
    )


def _dates(items: Iterable[UsedResponse]) -> tuple[str | None, str | None]:
    """Return when the oldest and the newest of these answers were recorded."""
    times = [item.recorded_at for item in items]
    if not times:
        return None, None
    return iso_time(min(times)), iso_time(max(times))


def _tallied(counts: Mapping[str, int]) -> str:
    parts = []
    for outcome, word in _WORDS.items():
        number = counts.get(outcome, 0)
        if number or outcome in _STATED_AT_ZERO:
            parts.append(f"{number:,} {word}")
    return ", ".join(parts)


def _unobserved(target: TargetSpec, outcomes: Counter[str]) -> Sources:
    if outcomes:
        words = [
            f"Answers came through a ragsnap proxy: {_tallied(outcomes)}.",
            "Its receipt could not be read, so the snapshot and its dates are unknown. "
            "Work in the proxy's folder, or set RAGSNAP_TOKEN.",
        ]
    elif target.url is not None:
        words = [f"Live: every answer came straight from {target}, and nothing was recorded."]
    else:
        words = [
            "Unknown: no request passed through the proxy, "
            "so whatever the pipeline consulted was live."
        ]
    return Sources(summary=words, counts=dict(outcomes))


def _in_words(sources: Sources, target: TargetSpec, modes: Mapping[str, str]) -> list[str]:
    words = []
    if (snapshot := sources.snapshot) and sources.oldest:
        recorded = period(sources.oldest, sources.newest)
        words.append(f"Snapshot {snapshot.name} (id {snapshot.id[:12]}), recorded {recorded}.")
    elif snapshot and sources.counts.get("miss"):
        words.append(f"Snapshot {snapshot.name} (id {snapshot.id[:12]}), which had no answer.")
    words.append(f"Answers: {_tallied(sources.counts)}.")
    if sources.matched:
        rules = [f"{n:,} {_RULES.get(rule, rule)}" for rule, n in sources.matched.items()]
        words.append(f"Matched inexactly: {', '.join(rules)}.")
    for name, upstream in sources.upstreams.items():
        is_lightrag = target.kind == "lightrag" and upstream.under_test
        title = "LightRAG" if is_lightrag else f"Upstream '{name}'"
        if name == SITES:
            title = "The web (`sites`)"
        called = any(upstream.counts[outcome] for outcome in ("recorded", "live", "error"))
        if modes.get(name) == "replay" or not called:
            # The command that scores may have just recorded it, so this speaks of scoring only.
            words.append(f"{title} was replayed from the snapshot.")
        elif upstream.counts["live"]:
            words.append(f"{title} was live: it may answer otherwise next time.")
    if hosts := sources.live_hosts:
        words.append(f"Also reached, live and unrecorded: {listed_hosts(hosts)}.")
    if sources.oldest and sources.newest and sources.oldest[:10] != sources.newest[:10]:
        words.append("The answers are from different days, so they mix states of the sources.")
    if sources.dead_pages:
        pages = count(sources.pages_fetched, "page")
        how = "counting repeats"
        if sources.redirects:
            how += f" but not {count(sources.redirects, 'redirect')}"
        words.append(f"Dead pages: {sources.dead_pages:,} of the {pages} fetched, {how}.")
    if sources.provisional:
        failures = count(sources.provisional, "distinct answer")
        words.append(f"{failures} recorded a failure, such as a dead page or a model's error.")
    if share := sources.approximate_share:
        words.append(f"{share:.1%} of the answers were approximate, so these scores are estimates.")
    return words
