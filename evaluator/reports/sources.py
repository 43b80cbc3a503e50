"""Sums the receipts of an evaluation's cases into the report's Sources block."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from ...proxy.receipt import OUTCOMES, evidence
from ...traffic.messages import iso_time
from ...traffic.text import count, period
from ..targets.spec import TargetSpec, Version
from .model import SnapshotName, Sources, UpstreamSources

_WORDS = {"hit": "replayed", "recorded": "recorded", "live": "live", "approximate": "approximate", "miss": "missed",
          "error": "failed"}  # fmt: skip


class Tally:
    def __init__(self) -> None:
        self.counts: dict[str, Counter[str]] = defaultdict(Counter)
        self._items: dict[str, dict[str, Any]] = {}
        self.outcomes: list[str] = []  # as replies' headers gave them, for when there is no receipt
        self.warnings: dict[str, None] = {}
        self._hosts: dict[str, str] = {}
        self.silent_cases = 0

    @property
    def saw_traffic(self) -> bool:
        return bool(self.counts)

    def add(self, receipt: dict[str, Any]) -> None:
        for upstream, counts in receipt["upstreams"].items():
            self.counts[upstream].update(counts)
        self._items |= {item["answer"]: item for item in receipt["items"]}
        self.warnings |= dict.fromkeys(receipt["warnings"])
        self._hosts |= receipt["hosts"]
        self.silent_cases += not receipt["upstreams"]

    def sources(self, version: Version, status: dict[str, Any] | None) -> Sources:
        """`status` is the proxy's at the end."""
        target = version.target
        if status is None or not self.saw_traffic:
            return _unobserved(target, Counter(self.outcomes))
        upstreams = {}
        for name, counts in sorted(self.counts.items()):
            items = sorted(
                (i for i in self._items.values() if i["upstream"] == name),
                key=lambda i: i["request"],
            )
            upstreams[name] = UpstreamSources(
                counts=dict(counts),
                under_test=version.tests(name),
                model=name in status["models"],
                answers={item["request"]: item["answer"] for item in items},
                **_dates(items),
            )
        sources = Sources(
            observed=True,
            mode=status["mode"],
            snapshot=SnapshotName(**status["snapshot"]) if status["snapshot"] else None,
            counts={
                outcome: sum(counts[outcome] for counts in self.counts.values())
                for outcome in OUTCOMES
            },
            provisional=sum(item["provisional"] for item in self._items.values()),
            evidence=evidence(sum(int(mark, 16) for mark in self._items)),
            hosts=dict(sorted(self._hosts.items())),
            upstreams=upstreams,
            **_dates(self._items.values()),
        )
        sources.summary = _in_words(sources, target, status["modes"])
        return sources


def _dates(items: Iterable[dict[str, Any]]) -> dict[str, Any]:
    times = [item["recorded_at"] for item in items]
    return {"oldest": iso_time(min(times)), "newest": iso_time(max(times))} if times else {}


def _tallied(counts: dict[str, int]) -> str:
    always = ("hit", "recorded", "live")
    return ", ".join(
        f"{counts.get(o, 0):,} {word}" for o, word in _WORDS.items() if counts.get(o) or o in always
    )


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
            "Unknown: no request passed through the proxy, so whatever the pipeline consulted was live."
        ]
    return Sources(summary=words, counts=dict(outcomes))


def _in_words(sources: Sources, target: TargetSpec, modes: dict[str, str]) -> list[str]:
    words = []
    if sources.snapshot and sources.oldest:
        recorded = period(sources.oldest, sources.newest)
        words.append(
            f"Snapshot {sources.snapshot.name} (id {sources.snapshot.id[:12]}), recorded {recorded}."
        )
    words.append(f"Answers: {_tallied(sources.counts)}.")
    for name, upstream in sources.upstreams.items():
        title = (
            "LightRAG"
            if target.kind == "lightrag" and upstream.under_test
            else f"Upstream '{name}'"
        )
        if modes.get(name) == "replay" or not any(
            upstream.counts[o] for o in ("recorded", "live", "error")
        ):
            words.append(f"{title} was never contacted.")
        elif upstream.counts["live"]:
            words.append(f"{title} was live: it may answer otherwise next time.")
    if reached := [host for host, verdict in sources.hosts.items() if verdict != "refused"]:
        words.append(
            f"Also reached, live and unrecorded: {', '.join(reached[:10])}{', …' * (len(reached) > 10)}."
        )
    if sources.oldest and sources.newest and sources.oldest[:10] != sources.newest[:10]:
        words.append("The answers are from different days, so they mix states of the sources.")
    if sources.provisional:
        words.append(
            f"{count(sources.provisional, 'answer')} recorded a failure, such as a dead page."
        )
    if share := sources.approximate_share:
        words.append(f"{share:.1%} of the answers were approximate, so these scores are estimates.")
    return words
