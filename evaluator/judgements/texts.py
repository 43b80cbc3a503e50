"""What a pooled page said, as the snapshot of its report has it."""

from collections import defaultdict
from collections.abc import Collection, Mapping

from ...store.documents import Documents, PageText, TextKind
from ...store.snapshot import Snapshot
from ...traffic.upstream import Upstream
from ...traffic.urls import identity

_LEADS = {TextKind.PASSAGE: "[Start of the retrieved text] ", TextKind.SNIPPET: "[Search snippet] "}
_NO_TEXT = "[No text was recorded for this document. Open it to judge it.]"


def best_text(texts: Collection[PageText], prompt: str) -> str:
    """Choose what to show a judge. The choice never depends on the order of the reports."""
    usable = [each for each in texts if each.text.strip() and each.query in (None, prompt)]
    if not usable:
        return _NO_TEXT
    kind = max(each.kind for each in usable)
    found = sorted({each.text.strip() for each in usable if each.kind == kind})
    if kind == TextKind.PAGE:
        return max(found, key=len)
    whole = [text for text in found if not any(text in other for other in found if other != text)]
    return _LEADS.get(kind, "") + " […] ".join(whole)


def same_text(ours: Collection[PageText], theirs: Collection[PageText]) -> bool:
    """Say whether two documents read alike. Where both are known whole, excerpts do not count."""

    def of(texts: Collection[PageText], kind: TextKind) -> set[PageText]:
        return {each for each in texts if each.kind == kind and each.text.strip()}

    if of(ours, TextKind.PAGE) and of(theirs, TextKind.PAGE):
        return not of(ours, TextKind.PAGE).isdisjoint(theirs)
    return any(of(ours, kind) and of(ours, kind) == of(theirs, kind) for kind in TextKind)


def frozen_texts(
    snapshot: Snapshot, local: Mapping[str, Upstream], names: Collection[str]
) -> dict[str, set[PageText]]:
    """Return the texts that a snapshot has of these documents, by the identity of each."""
    documents = Documents(snapshot, local)
    found: dict[str, set[PageText]] = defaultdict(set)
    for name in names:
        found[identity(name)] |= documents.texts_of(name)
    return found
