"""Decides what an ingest adds, replaces and deletes. Nothing here talks to LightRAG."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ...traffic.content.lightrag import document_name
from .changes import FileState
from .files import File, Tree
from .index import IndexedDocument
from .outcomes import FileOutcome, IngestOutcome

_NOT_COMPARED = "judged by its length and beginning alone; --sync compares all of it"


@dataclass(frozen=True, slots=True)
class Addition:
    file: File
    outcome: IngestOutcome  # if it succeeds
    reason: str = ""


@dataclass(slots=True)
class IngestPlan:
    settled: list[FileOutcome] = field(default_factory=list)
    additions: list[Addition] = field(default_factory=list)
    # Old versions of the additions, and records of failures, which would block their names.
    in_the_way: list[IndexedDocument] = field(default_factory=list)
    deletions: list[IndexedDocument] = field(default_factory=list)  # only with --delete


def make_plan(
    tree: Tree,
    documents: Sequence[IndexedDocument],
    states: Mapping[str, FileState],
    *,
    sync: bool,
    delete: bool,
) -> IngestPlan:
    """Plan an ingest. `states` has the state of each file, by its path."""
    planner = _Planner(documents, states, sync=sync, delete=delete)
    files = tree.files
    if not delete:
        # Of two files with one text or one name, that which is indexed keeps its place.
        files = sorted(
            files, key=lambda file: states[file.path] not in (FileState.SAME, FileState.UNKNOWN)
        )
    passed_over = [(file, outcome) for file in files if (outcome := planner.choose(file))]
    for file, outcome in passed_over:
        planner.pass_over(file, outcome)
    planner.plan.settled += tree.others
    if sync:
        planner.sweep(tree)
    return planner.plan


class _Planner:
    def __init__(
        self,
        documents: Sequence[IndexedDocument],
        states: Mapping[str, FileState],
        *,
        sync: bool,
        delete: bool,
    ) -> None:
        self.plan = IngestPlan()
        self._states = states
        self._sync = sync
        self._delete = delete
        self._by_name: dict[str, File] = {}
        self._by_digest: dict[str, File] = {}
        # The documents that no file has accounted for yet, by name.
        self._unclaimed: dict[str, list[IndexedDocument]] = {}
        for document in documents:
            self._unclaimed.setdefault(document.name, []).append(document)

    def choose(self, file: File) -> FileOutcome | None:
        """Give a file its place in the index, or return why it gets none."""
        if not file.content:
            return FileOutcome(file.path, IngestOutcome.LEFT_OUT, "it is empty")
        if twin := self._by_digest.get(file.digest):
            return FileOutcome(
                file.path, IngestOutcome.DUPLICATE, f"it has the text of {twin.path}"
            )
        if rival := self._by_name.get(file.name):
            reason = f"{rival.path} has this name too, and LightRAG keeps base names; rename one"
            return FileOutcome(file.path, IngestOutcome.FAILED, reason)
        self._by_name[file.name] = self._by_digest[file.digest] = file
        self._place(file)
        return None

    def _place(self, file: File) -> None:
        plan, state = self.plan, self._states[file.path]
        records = self._unclaimed.pop(file.name, [])
        plan.in_the_way += [record for record in records if not record.is_indexed]
        if state is FileState.ABSENT:
            reason = "an earlier attempt had failed" if records else ""
            plan.additions.append(Addition(file, IngestOutcome.INDEXED, reason))
        elif state is FileState.SAME:
            plan.settled.append(FileOutcome(file.path, IngestOutcome.UNCHANGED))
        elif state is FileState.UNKNOWN:
            plan.settled.append(FileOutcome(file.path, IngestOutcome.UNCHANGED, _NOT_COMPARED))
        elif self._sync:
            plan.in_the_way += [record for record in records if record.is_indexed]
            plan.additions.append(Addition(file, IngestOutcome.CHANGED, "it was indexed again"))
        else:
            reason = "LightRAG still has its old text; --sync replaces that"
            plan.settled.append(FileOutcome(file.path, IngestOutcome.CHANGED, reason, stale=True))

    def pass_over(self, file: File, outcome: FileOutcome) -> None:
        """Settle a file that gets no place, and may have had one."""
        records = self._unclaimed.pop(file.name, [])
        indexed = [record for record in records if record.is_indexed]
        self.plan.in_the_way += [record for record in records if not record.is_indexed]
        if indexed and self._delete:
            self.plan.deletions += indexed
            reason = f"{outcome.reason}; its document was deleted"
            outcome = FileOutcome(file.path, outcome.outcome, reason)
        elif indexed and self._states[file.path] is FileState.CHANGED:
            reason = f"{outcome.reason}; LightRAG has its old text, which --sync --delete removes"
            outcome = FileOutcome(file.path, IngestOutcome.CHANGED, reason, stale=True)
        self.plan.settled.append(outcome)

    def sweep(self, tree: Tree) -> None:
        """Settle the documents that have no file."""
        present = {document_name(other.path) for other in tree.others}
        for name, records in self._unclaimed.items():
            if name in present:
                continue
            if tree.unseen:
                reason = f"it was kept, since it may be in {tree.unseen[0]}, which cannot be read"
                self.plan.settled.append(FileOutcome(name, IngestOutcome.GONE, reason))
            elif self._delete:
                self.plan.deletions += records
                self.plan.settled.append(FileOutcome(name, IngestOutcome.DELETED, "it has no file"))
            else:
                reason = "it is in LightRAG and has no file; --delete removes it"
                self.plan.settled.append(FileOutcome(name, IngestOutcome.GONE, reason))
