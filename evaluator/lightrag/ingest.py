"""`ragsnap ingest`: loads a folder into LightRAG, and says what became of each file."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...traffic.content.lightrag import base_name
from ...traffic.errors import CheckFailed, InputError
from ...traffic.progress import Progress
from ...traffic.text import count
from ..run.proxy import client_session
from ..targets.base import CaseError
from ..targets.spec import public_url
from .changes import FileState, remember, state_of
from .files import PLAIN_TYPES, File, Tree, read_tree
from .index import IndexedDocument, LightRagIndex, NotTaken
from .outcomes import FileOutcome, Ingested, IngestOutcome
from .plan import Addition, IngestPlan, make_plan

# A file is offered under this prefix to learn whether LightRAG has its text.
_TRIAL_PREFIX = "ragsnap-comparing-"
# Deleting up to this many documents needs no --yes, as long as one stays.
_FEW = 10


@dataclass(frozen=True, slots=True, kw_only=True)
class IngestRequest:
    folder: Path
    url: str
    key: str | None
    sync: bool = False
    delete: bool = False
    confirmed: bool = False  # most of the index may be deleted


async def ingest(folder: Path, url: str, key: str | None, progress: Progress) -> tuple[int, int]:
    """Add a folder's .md and .txt files, and wait until they are indexed.

    Return how many were added, and how many LightRAG already had.
    """
    done = await run_ingest(IngestRequest(folder=folder, url=url, key=key), progress)
    if not done.ok:
        faults = [f"{file.path}: {file.reason}" for file in done.files if not file.ok]
        raise CheckFailed("\n".join(["Not every file is indexed.", *faults]))
    return done.counts[IngestOutcome.INDEXED], done.counts[IngestOutcome.UNCHANGED]


async def run_ingest(
    request: IngestRequest, progress: Progress, announce: Callable[[str], None] | None = None
) -> Ingested:
    """Ingest a folder. `announce` is told what will be deleted, before it is."""
    if request.delete and not request.sync:
        raise InputError("--delete needs --sync, which reads the whole tree.")
    if request.confirmed and not request.delete:
        raise InputError("--yes confirms --delete. Give both, or neither.")
    if not request.folder.is_dir():
        raise InputError(f"There is no folder {request.folder}.")
    async with client_session() as session:
        index = LightRagIndex(session, request.url, request.key)
        try:
            tree = await _tree(index, request)
            plan = await _plan(index, tree, request, progress)
            if plan.deletions and announce:
                announce(f"Deleting from LightRAG:\n{_listing(plan.deletions)}")
            if obsolete := plan.deletions + plan.in_the_way:
                progress("Deleting", 0, len(obsolete))
                await index.delete(obsolete)
                progress("Deleting", len(obsolete), len(obsolete))
            added = await _add(index, plan.additions, progress)
        except CaseError as error:
            raise CheckFailed(f"LightRAG did not take the documents: {error}") from None
        except (KeyError, TypeError, AttributeError):
            url = public_url(request.url)
            raise CheckFailed(f"{url} does not answer like LightRAG. Check --url.") from None
    return Ingested(sorted(plan.settled + added, key=lambda file: file.path))


async def _tree(index: LightRagIndex, request: IngestRequest) -> Tree:
    types = await index.accepted_types() if request.sync else PLAIN_TYPES
    tree = read_tree(request.folder, types, sync=request.sync)
    if tree.files or not all(other.ok for other in tree.others):
        return tree
    if request.sync:
        raise InputError(f"{request.folder} holds no file of a type that LightRAG accepts.")
    raise InputError(
        f"{request.folder} holds no .md or .txt file. For subfolders and other types, add --sync."
    )


async def _plan(
    index: LightRagIndex, tree: Tree, request: IngestRequest, progress: Progress
) -> IngestPlan:
    documents = await index.documents()
    if not all(document.is_finished for document in documents):
        # What an interrupted ingest handed over may still be under way.
        progress("Waiting for LightRAG to finish earlier documents", 0, 0)
        await index.idle()
        documents = await index.documents()
    await index.delete([each for each in documents if each.name.startswith(_TRIAL_PREFIX)])
    documents = [each for each in documents if not each.name.startswith(_TRIAL_PREFIX)]

    indexed = {document.name: document for document in documents if document.is_indexed}
    states = {file.path: state_of(file, indexed.get(file.name)) for file in tree.files}
    if request.sync:
        unknown = [file for file in tree.files if states[file.path] is FileState.UNKNOWN]
        states |= await _compare(index, unknown, indexed, progress)
    plan = make_plan(tree, documents, states, sync=request.sync, delete=request.delete)
    if not request.confirmed:
        _refuse_to_wipe(plan, tree, len(indexed), request.folder)
    return plan


async def _compare(
    index: LightRagIndex,
    files: Sequence[File],
    indexed: Mapping[str, IndexedDocument],
    progress: Progress,
) -> dict[str, FileState]:
    """Have LightRAG compare files with their documents, by offering each under another name.

    It refuses a text that it has, with no call to its model, and names the document that has it.
    """
    states = dict.fromkeys((file.path for file in files), FileState.CHANGED)
    trials = []
    for done, file in enumerate(files):
        progress("Comparing", done, len(files))
        name = f"{_TRIAL_PREFIX}{done}-{base_name(file.path)}"
        try:
            trial = await index.finished(await index.add(file, name))
        except NotTaken:
            continue
        trials.append(trial)
        if trial.original == indexed[file.name].id:
            states[file.path] = FileState.SAME
            remember(file, indexed[file.name].track)
    await index.delete(trials)
    return states


def _refuse_to_wipe(plan: IngestPlan, tree: Tree, total: int, folder: Path) -> None:
    """Stop where the deletions suggest a wrong folder."""
    names = {file.name for file in tree.files if file.content}
    lost = [each for each in plan.deletions if each.is_indexed and each.name not in names]
    is_most = len(lost) == total or (len(lost) > _FEW and len(lost) > total / 2)
    if lost and is_most:
        raise InputError(
            f"--delete would remove {len(lost):,} of LightRAG's {count(total, 'document')}:\n"
            f"{_listing(lost)}\n"
            f"Nothing was changed. If {folder} is the right folder, add --yes."
        )


def _listing(documents: Sequence[IndexedDocument]) -> str:
    return "\n".join(f"  {name}" for name in sorted({document.name for document in documents}))


async def _add(
    index: LightRagIndex, additions: Sequence[Addition], progress: Progress
) -> list[FileOutcome]:
    """Hand all files over before waiting for any, so that LightRAG works on several at once."""
    outcomes = []
    tracks: dict[Addition, str] = {}
    # Texts go first: between a text and a PDF of it, LightRAG keeps that which it reads first.
    for done, addition in enumerate(sorted(additions, key=lambda each: not each.file.is_plain)):
        progress("Sending", done, len(additions))
        file = addition.file
        try:
            tracks[addition] = await index.add(file, base_name(file.path))
            remember(file, tracks[addition])
        except NotTaken as error:
            outcomes.append(_refused(file.path, str(error)))

    records: dict[Addition, IndexedDocument] = {}
    for done, (addition, track) in enumerate(tracks.items()):
        progress("Indexing", done, len(tracks))
        try:
            records[addition] = await index.finished(track)
        except NotTaken as error:
            outcomes.append(FileOutcome(addition.file.path, IngestOutcome.FAILED, str(error)))

    # LightRAG lists a duplicate among its failed documents until that record is deleted.
    duplicates = [record for record in records.values() if record.original]
    await index.delete(duplicates)
    by_id = {each.id: each for each in await index.documents()} if duplicates else {}
    return outcomes + [_outcome(addition, record, by_id) for addition, record in records.items()]


def _refused(path: str, reason: str) -> FileOutcome:
    if "Invalid filename parser hint" in reason:
        reason += "; if the brackets are part of the name, drop the dot before them"
    return FileOutcome(path, IngestOutcome.FAILED, reason)


def _outcome(
    addition: Addition, record: IndexedDocument, by_id: Mapping[str, IndexedDocument]
) -> FileOutcome:
    path = addition.file.path
    if record.is_indexed:
        return FileOutcome(path, addition.outcome, addition.reason)
    original = by_id.get(record.original or "")
    if original is None:
        return _refused(path, record.error or "LightRAG gave no reason")
    if original.is_indexed:
        return FileOutcome(
            path, IngestOutcome.DUPLICATE, f"LightRAG has its text as {original.name}"
        )
    reason = f"it has the text of {original.name}, which is {original.status} in LightRAG"
    return FileOutcome(
        path, IngestOutcome.FAILED, f"{reason}; if that file is gone, use --sync --delete"
    )
