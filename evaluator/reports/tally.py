"""Sums the receipts of an evaluation's cases into the report's Sources block."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from ...proxy.receipt import OUTCOMES, Receipt, UsedAnswer, evidence
from ...traffic.messages import iso_time
from ...traffic.text import count, period
from ..targets.spec import TargetSpec, Version
from .sources import SnapshotName, Sources, UpstreamSources

_WORDS = {
    "hit": "replayed",
    "recorded": "recorded",
    "live": "live",
    "approximate": "approximate",
    "miss": "missed",
    "error": "failed",
}
_STATED_AT_ZERO = ("hit", "recorded", "live")
_MOST_HOSTS = 10


class Tally:
    """The sum of the receipts of one version's attempts."""

    def __init__(self) -> None:
        self.counts: dict[str, Counter[str]] = defaultdict(Counter)
        self._items: dict[str, UsedAnswer] = {}  # by the answer's mark
        self.outcomes: list[str] = []  # as replies' headers gave them, for when there is no receipt
        self.warnings: dict[str, None] = {}
        self._hosts: dict[str, str] = {}
        self._sources: set[str] = set()  # the upstreams that were more than a model to some case
        self.silent_cases = 0

    @property
    def saw_traffic(self) -> bool:
        return bool(self.counts)

    def add(self, receipt: Receipt) -> None:
        for upstream, counts in receipt.upstreams.items():
            self.counts[upstream].update(counts)
        self._items |= {item.answer: item for item in receipt.items or ()}
        self.warnings |= dict.fromkeys(receipt.warnings)
        self._hosts.update(receipt.hosts)
        self._sources |= receipt.upstreams.keys() - receipt.models
        if not receipt.upstreams:
            self.silent_cases += 1

    def sources(self, version: Version, last: Receipt | None) -> Sources:
        """State the sources. The last receipt gives the modes and the snapshot."""
        if last is None or not self.saw_traffic:
            return _unobserved(version.target, Counter(self.outcomes))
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
            evidence=evidence(sum(int(mark, 16) for mark in self._items)),
            hosts=dict(sorted(self._hosts.items())),
            upstreams={name: self._upstream(name, version) for name in sorted(self.counts)},
        )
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
        )


def _dates(items: Iterable[UsedAnswer]) -> tuple[str | None, str | None]:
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
    words.append(f"Answers: {_tallied(sources.counts)}.")
    for name, upstream in sources.upstreams.items():
        is_lightrag = target.kind == "lightrag" and upstream.under_test
        title = "LightRAG" if is_lightrag else f"Upstream '{name}'"
        called = any(upstream.counts[outcome] for outcome in ("recorded", "live", "error"))
        if modes.get(name) == "replay" or not called:
            words.append(f"{title} was never contacted.")
        elif upstream.counts["live"]:
            words.append(f"{title} was live: it may answer otherwise next time.")
    if reached := [host for host, verdict in sources.hosts.items() if verdict != "refused"]:
        if len(reached) > _MOST_HOSTS:
            reached = [*reached[:_MOST_HOSTS], "…"]
        words.append(f"Also reached, live and unrecorded: {', '.join(reached)}.")
    if sources.oldest and sources.newest and sources.oldest[:10] != sources.newest[:10]:
        words.append("The answers are from different days, so they mix states of the sources.")
    if sources.provisional:
        failures = count(sources.provisional, "answer")
        words.append(f"{failures} recorded a failure, such as a dead page.")
    if share := sources.approximate_share:
        words.append(f"{share:.1%} of the answers were approximate, so these scores are estimates.")
    return words
