"""What became of each file of an ingest."""

from collections import Counter
from dataclasses import dataclass
from enum import StrEnum


class IngestOutcome(StrEnum):
    INDEXED = "indexed"
    UNCHANGED = "unchanged"
    CHANGED = "changed"
    DUPLICATE = "duplicate"
    FAILED = "failed"
    LEFT_OUT = "left out"
    # The last two are for documents of the index that have no file.
    GONE = "gone"
    DELETED = "deleted"


@dataclass(frozen=True, slots=True)
class FileOutcome:
    path: str  # from the folder, with `/`
    outcome: IngestOutcome
    reason: str = ""
    stale: bool = False  # the file has changed, and LightRAG still has its old text

    @property
    def ok(self) -> bool:
        return self.outcome is not IngestOutcome.FAILED and not self.stale


@dataclass(frozen=True, slots=True)
class Ingested:
    files: list[FileOutcome]

    @property
    def ok(self) -> bool:
        return all(file.ok for file in self.files)

    @property
    def counts(self) -> Counter[IngestOutcome]:
        return Counter(file.outcome for file in self.files)

    def to_json(self) -> dict[str, object]:
        counts = self.counts
        return {
            "ok": self.ok,
            "counts": {outcome.value: counts[outcome] for outcome in IngestOutcome},
            "files": [
                {"path": file.path, "outcome": file.outcome, "reason": file.reason, "ok": file.ok}
                for file in self.files
            ],
        }
