"""The cases whose scores moved most, each with what it gained or lost."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TypeVar

from ..matching.documents import Match
from ..metrics.ranking import judge
from ..metrics.table import METRICS
from ..reports.base import Record
from ..reports.model import Result
from .moves import Moves, answer_shift, mean_in_words, moved_documents, passage_shifts, repeats_of
from .pairs import Pair, difference, score_of

_Output = TypeVar("_Output")

_MOST_CASES = 10
_QUOTED_CHARACTERS = 60
_REASON_CHARACTERS = 160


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
    elif facts.by_judge:
        change = _by_judge(old, new, metric)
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
    return "the same documents and answer" if facts.is_custom else "other documents were retrieved"


def _output(old: Result, new: Result, match: Match) -> str:
    """Name all that differs, since a user's scorer may have read any of it."""
    parts = []
    if _shares(map(tuple, old.rankings)) != _shares(map(tuple, new.rankings)):
        moved = str(moved_documents(old, new, match)) or _lengths(old, new)
        parts.append(moved or "other documents were retrieved")
    before, after = (_shares(each.answer for each in repeats_of(side)) for side in (old, new))
    if before != after:
        answer = max(after, key=lambda each: after[each] - before.get(each, 0))
        words = f"the answer says {_quoted(answer)}" if answer else "no answer"
        parts.append(words if after[answer] == 1 else f"{words} in some repeats")
    return "; ".join(parts)


def _by_judge(old: Result, new: Result, metric: str) -> str:
    """Quote an answer of the second version that was graded the way that the case moved."""
    repeats = [each for each in repeats_of(new) if each.of(metric) is not None] or [new]
    choose = max if difference(old, new, metric) > 0 else min
    graded = choose(repeats, key=lambda each: each.of(metric) or 0)
    words = f"the answer says {_quoted(graded.answer)}" if graded.answer else "no answer"
    reason = graded.reasons.get(metric)
    return f"{words}; the judge: {_quoted(reason, _REASON_CHARACTERS)}" if reason else words


def _shares(outputs: Iterable[_Output]) -> dict[_Output, float]:
    counts = Counter(outputs)
    return {output: times / counts.total() for output, times in counts.items()}


def _passages(old: Result, new: Result) -> str:
    shifts = passage_shifts(old, new)
    gained = [_quoted(each.name) + each.how_often for each in shifts if each.gain > 0]
    lost = [_quoted(each.name) + each.how_often for each in shifts if each.gain < 0]
    return str(Moves(gained, lost))


def _answer(old: Result, new: Result) -> str:
    shift = answer_shift(old, new)
    what = _quoted(shift.name) + shift.how_often
    if shift.gain >= 0:
        return f"the answer gained {what}" if shift.gain else ""
    wrong = next(each.answer for each in repeats_of(new) if not each.answer_match)
    return f"the answer lost {what}, and {f'says {_quoted(wrong)}' if wrong else 'is empty'}"


def _unjudged(old: Result, new: Result, match: Match) -> str:
    def pages(case: Result) -> str:
        judged = [
            judge(case.expected_documents, each, match, case.grades) for each in case.rankings
        ]
        return mean_in_words([len(each.unjudged(len(each.retrieved))) for each in judged])

    before, after = pages(old), pages(new)
    if before == after:
        return _lengths(old, new)
    return f"{before} → {after} unjudged document{'' if after == '1' else 's'}"


def _lengths(old: Result, new: Result) -> str:
    before, after = (mean_in_words(list(map(len, each.rankings))) for each in (old, new))
    return f"retrieved {before} → {after} documents" if before != after else ""


def _quoted(text: str, most: int = _QUOTED_CHARACTERS) -> str:
    line = " ".join(text.split())
    if len(line) > most:
        line = line[:most].rstrip() + "…"
    return f'"{line}"'
