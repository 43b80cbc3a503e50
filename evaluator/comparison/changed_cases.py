"""The cases whose scores moved most, each with what it gained or lost."""

from collections.abc import Sequence

from ...traffic.text import count
from ..matching.documents import Match
from ..matching.passages import plain_words
from ..metrics.table import METRICS
from ..reports.base import Record
from ..reports.model import Result
from .pairs import Pair, difference, moved_documents, score_of

_MOST_CASES = 10
_QUOTED_CHARACTERS = 60


class ChangedCase(Record):
    id: str
    prompt: str
    before: float
    after: float
    documents: str  # what changed, be it documents, passages or the answer


def changed_cases(pairs: Sequence[Pair], metric: str, match: Match) -> list[ChangedCase]:
    moved = [(old, new) for old, new in pairs if difference(old, new, metric)]
    moved.sort(key=lambda pair: abs(difference(pair[0], pair[1], metric)), reverse=True)
    return [
        ChangedCase(
            id=new.id,
            prompt=new.prompt,
            before=score_of(old, metric),
            after=score_of(new, metric),
            documents=_change(old, new, metric, match),
        )
        for old, new in moved[:_MOST_CASES]
    ]


def _change(old: Result, new: Result, metric: str, match: Match) -> str:
    facts = METRICS[metric]
    if facts.is_custom:
        change = _output(old, new, match)
    elif facts.reads == "text":
        change = _passages(old, new)
    elif facts.reads == "answer":
        change = _answer(old, new)
    elif facts.of_labels:
        change = _unjudged(old, new, match)
    else:
        change = str(moved_documents(old, new, match)) or _lengths(old, new)
    if change:
        return change
    if old.repeats or new.repeats:
        return "in later repeats"
    return "the same documents and answer" if facts.is_custom else "other documents were retrieved"


def _output(old: Result, new: Result, match: Match) -> str:
    """Name all that differs, since a user's scorer may have read any of it."""
    parts = []
    if old.retrieved_documents != new.retrieved_documents:
        moved = str(moved_documents(old, new, match)) or _lengths(old, new)
        parts.append(moved or "other documents were retrieved")
    if old.answer != new.answer:
        parts.append(f"the answer says {_quoted(new.answer)}" if new.answer else "no answer")
    return "; ".join(parts)


def _passages(old: Result, new: Result) -> str:
    before, after = _found(old), _found(new)
    parts = {
        "gained": [wording for key, wording in after.items() if key not in before],
        "lost": [wording for key, wording in before.items() if key not in after],
    }
    return "; ".join(
        f"{verb} {', '.join(map(_quoted, wordings))}"
        for verb, wordings in parts.items()
        if wordings
    )


def _found(result: Result) -> dict[frozenset[str], str]:
    """Return the first wording of each passage that was found, by all its plain wordings."""
    return {
        frozenset(map(plain_words, wordings)): wordings[0]
        for wordings, found in zip(result.expected_text, result.text_matches, strict=False)
        if wordings and found.rank is not None
    }


def _answer(old: Result, new: Result) -> str:
    if new.answer_match and not old.answer_match:
        return f"the answer gained {_quoted(new.answer_match.match)}"
    if old.answer_match and not new.answer_match:
        said = f"says {_quoted(new.answer)}" if new.answer else "is empty"
        return f"the answer lost {_quoted(old.answer_match.match)}, and {said}"
    return ""


def _unjudged(old: Result, new: Result, match: Match) -> str:
    def pages(result: Result) -> int:
        return len(result.judgement(match).unjudged(len(result.retrieved_documents)))

    if pages(old) == pages(new):
        return _lengths(old, new)
    return f"{pages(old)} → {count(pages(new), 'unjudged document')}"


def _lengths(old: Result, new: Result) -> str:
    before, after = len(old.retrieved_documents), len(new.retrieved_documents)
    return f"retrieved {before} → {after} documents" if before != after else ""


def _quoted(text: str) -> str:
    line = " ".join(text.split())
    if len(line) > _QUOTED_CHARACTERS:
        line = line[:_QUOTED_CHARACTERS].rstrip() + "…"
    return f'"{line}"'
