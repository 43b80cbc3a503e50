"""A report's Sources block: where the answers behind its scores came from."""

from pydantic import Field

from .record import Record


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


class Sources(Record):
    summary: list[str] = Field(default_factory=list)
    cautions: list[str] = Field(default_factory=list)  # what to know before reading any score
    observed: bool = False  # a receipt was read; otherwise nothing is known of the sources
    mode: str | None = None
    snapshot: SnapshotName | None = None
    counts: dict[str, int] = Field(default_factory=dict)
    oldest: str | None = None
    newest: str | None = None
    provisional: int = 0
    evidence: str | None = None
    # This says what became of each host that is no upstream's.
    hosts: dict[str, str] = Field(default_factory=dict)
    upstreams: dict[str, UpstreamSources] = Field(default_factory=dict)

    @property
    def approximate_share(self) -> float:
        return self.counts.get("approximate", 0) / max(1, sum(self.counts.values()))
