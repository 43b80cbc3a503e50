"""What a pooled page said, as the snapshot of its report has it."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from math import fsum, log
from textwrap import wrap

from ...store.documents import Documents, PageText, TextKind
from ...store.snapshot import Snapshot
from ...traffic.upstream import Upstream
from ...traffic.urls import identity
from .cells import MOST_CHARACTERS

_LEADS = {TextKind.PASSAGE: "[Start of the retrieved text] ", TextKind.SNIPPET: "[Search snippet] "}
_NO_TEXT = "[No text was recorded for this document. Open it to judge it.]"
_GAP = " […] "
_CUT = " [cut]"
_PIECE = 1_000
_STEM = re.compile(r"\b\w{2,5}")  # A word's start stands for all its inflections.


def best_text(texts: Collection[PageText], prompt: str) -> str:
    """Choose what to show a judge. The choice never depends on the order of the reports."""
    usable = [each for each in texts if each.text.strip() and each.query in (None, prompt)]
    if not usable:
        return _NO_TEXT
    kind = max(each.kind for each in usable)
    found = sorted({_marked(each) for each in usable if each.kind == kind})
    if kind == TextKind.PAGE:
        return _nearest(max(found, key=len), prompt)
    whole = [text for text in found if not any(text in other for other in found if other != text)]
    return _LEADS.get(kind, "") + _nearest(_GAP.join(whole), prompt)


def _marked(text: PageText) -> str:
    return text.text.strip() + (_CUT if (text.characters or 0) > len(text.text) else "")


def _nearest(text: str, prompt: str) -> str:
    """Fit a text into a cell: its start, and the parts with the most of the prompt's rare words."""
    text = " ".join(text.split())
    room = MOST_CHARACTERS - max(map(len, _LEADS.values()))
    if len(text) <= room:
        return text
    pieces = wrap(text, _PIECE, break_on_hyphens=False)
    asked = set(_STEM.findall(prompt.casefold()))
    stems = [asked.intersection(_STEM.findall(piece.casefold())) for piece in pieces]
    holders = Counter(stem for each in stems for stem in each)
    own = [fsum(log(len(pieces) / holders[stem]) for stem in each) for each in stems]
    # An answer may run on from the piece that has the words.
    scores = [max(score, own[max(n - 1, 0)] * 0.9) for n, score in enumerate(own)]
    ranked = sorted(range(len(pieces)), key=lambda n: (n > 0, -scores[n]))
    kept = sorted(ranked[: room // (_PIECE + len(_GAP))])
    *first, last = kept
    start = "".join(pieces[n] + (" " if n + 1 in kept else _GAP) for n in first)
    return start + pieces[last] + ("" if last == len(pieces) - 1 else _CUT)


def has_text(cell: str) -> bool:
    return bool(cell.strip()) and cell != _NO_TEXT


def is_glimpse(cell: str) -> bool:
    """Say whether a cell holds a snippet or a start, where the page itself was not recorded."""
    is_start = cell.startswith(_LEADS[TextKind.PASSAGE]) and _CUT in cell
    return is_start or cell.startswith(_LEADS[TextKind.SNIPPET])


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
