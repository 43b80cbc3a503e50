"""Where a replay came out otherwise than the report that it is to reproduce."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...traffic.credentials.public import public_text
from ...traffic.credentials.values import PLACEHOLDER
from ..metrics.table import ROUNDING
from ..reports.model import Report, Result
from ..reports.summary import Slice


@dataclass(frozen=True, slots=True)
class Deviation:
    """A case, or the summary, that came out otherwise than in the report."""

    id: str
    what: str


def deviations(report: Report, again: Report, skipped: Sequence[str]) -> list[Deviation]:
    pairs = zip(report.results, again.results, strict=True)
    found = [
        Deviation(old.id, what) for old, new in pairs if (what := _deviation(old, new, skipped))
    ]
    slices: list[tuple[Slice, Slice]] = [(report.summary, again.summary)]
    for tag, figures in report.summary.by_tag.items():
        slices.append((figures, again.summary.by_tag.get(tag, Slice())))
    if not found and any(
        differ(old.of(metric), new.of(metric))
        for old, new in slices
        for metric in report.metrics
        if metric not in skipped
    ):
        found.append(Deviation("summary", "its means are not those of the cases"))
    return found


def differ(one: float | None, other: float | None) -> bool:
    if one is None or other is None:
        return one != other
    return abs(one - other) > ROUNDING


def _same_name(one: str, other: str) -> bool:
    """Only one of two reports may have known a key in a document's URL, and hidden it."""
    if PLACEHOLDER in one or PLACEHOLDER in other:
        return public_text(one) == public_text(other)
    return one == other


def _deviation(old: Result, new: Result, skipped: Sequence[str]) -> str | None:
    if new.error is not None:
        what = "errored" if old.error is None else "errored again"
        return f"{what}: {new.error}"
    if old.error is not None:
        if any(old.error.startswith(f"the scorer {name} ") for name in skipped):
            return f"errored in the report, by a scorer that was not given: {old.error}"
        return "errored in the report, and is scored now"
    # An older report lacks the metrics that were added since.
    metrics = [name for name in old.scores | old.custom if name not in skipped]
    moved = [f"{m} {old.of(m)} → {new.of(m)}" for m in metrics if differ(old.of(m), new.of(m))]
    then, now = old.retrieved_documents, new.retrieved_documents
    if len(then) != len(now) or not all(map(_same_name, then, now)):
        shown = [[public_text(name) for name in names[:5]] for names in (then, now)]
        moved.insert(0, f"retrieved {shown[0]} → {shown[1]}")
    if old.retrieved_characters is not None and differ(
        old.retrieved_characters, new.retrieved_characters
    ):
        moved.append(f"characters {old.retrieved_characters} → {new.retrieved_characters}")
    elif old.passages and not _same_text(_starts(old), _starts(new)):
        moved.append("the retrieved text differs")
    if old.answer is not None and not _same_text(old.answer, new.answer or ""):
        moved.append("the answer differs")
    return "; ".join(moved[:3]) or None


def _starts(result: Result) -> str:
    return "\n".join(passage.start for passage in result.passages)


def _same_text(one: str, other: str) -> bool:
    """Only one of two reports may have known a key. Then they are compared up to its place."""
    if (PLACEHOLDER in one) == (PLACEHOLDER in other):
        return one == other
    hidden, plain = (one, other) if PLACEHOLDER in one else (other, one)
    return plain.startswith(hidden.partition(PLACEHOLDER)[0])
