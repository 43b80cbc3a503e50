"""A report's Sources block: where the answers behind its scores came from."""

from collections.abc import Mapping

from pydantic import Field

from ...proxy.receipt import Bypass
from ...traffic.protocols.pages import SITES
from .base import Record

_MOST_HOSTS = 10
_ANSWERED = ("hit", "recorded", "live", "approximate")


class SnapshotName(Record):
    name: str
    id: str


class UpstreamSources(Record):
    counts: dict[str, int]
    under_test: bool = False  # its answers are what is evaluated, and not a source
    model: bool = False
    oldest: str | None = None
    newest: str | None = None
    # This maps a short hash of each request to a short hash of its answer.
    answers: dict[str, str] = Field(default_factory=dict)
    # This maps a request to a hash of each field that `ignore` kept out of its key.
    # It is None in a report that does not say.
    ignored: dict[str, dict[str, str]] | None = None


class ReplayedTarget(Record):
    """The target's own answers came from a snapshot, so it was not tested on them."""

    mode: str | None = None  # the proxy's mode for the target, if its receipt could be read
    cases: list[str]  # those on which the target was not asked at all


class Sources(Record):
    summary: list[str] = Field(default_factory=list)
    cautions: list[str] = Field(default_factory=list)  # what to know before reading any score
    observed: bool = False  # a receipt was read; otherwise nothing is known of the sources
    mode: str | None = None
    snapshot: SnapshotName | None = None
    counts: dict[str, int] = Field(default_factory=dict)
    oldest: str | None = None
    newest: str | None = None
    provisional: int = 0  # distinct stored answers that record a failure
    dead_pages: int = 0  # requests to `sites` that met one
    redirects: int = 0  # requests to `sites` that were sent on, and so are no page
    evidence: str | None = None
    # This says what became of each host that is no upstream's.
    hosts: dict[str, str] = Field(default_factory=dict)
    strays: list[Bypass] = Field(default_factory=list)  # connections that went around the proxy
    unrecorded: list[str] = Field(default_factory=list)  # the strays of the snapshot's recordings
    matched: dict[str, int] = Field(default_factory=dict)  # hits that were not exact, by rule
    upstreams: dict[str, UpstreamSources] = Field(default_factory=dict)
    # The fingerprints of the states of LightRAG's index that gave the answers, where known.
    indexes: list[str] = Field(default_factory=list)
    replayed_target: ReplayedTarget | None = None

    @property
    def live_hosts(self) -> list[str]:
        """The hosts that were reached unrecorded, through the proxy or around it."""
        return [*self.tunnelled_hosts, *map(str, self.strays)]

    @property
    def tunnelled_hosts(self) -> list[str]:
        """The hosts that were let through, though they are no upstream's."""
        return [
            host for host, verdict in self.hosts.items() if verdict not in ("blocked", "refused")
        ]

    @property
    def approximate_share(self) -> float:
        return self.counts.get("approximate", 0) / max(1, answered(self.counts))

    @property
    def pages_fetched(self) -> int:
        sites = self.upstreams.get(SITES)
        return answered(sites.counts) - self.redirects if sites else 0


def answered(counts: Mapping[str, int]) -> int:
    return sum(counts.get(outcome, 0) for outcome in _ANSWERED)


def listed_hosts(hosts: list[str]) -> str:
    named = ", ".join(hosts[:_MOST_HOSTS])
    return f"{named} and {len(hosts) - _MOST_HOSTS:,} more" if hosts[_MOST_HOSTS:] else named
