"""Whether two results are of one case, and what changed between them."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..cases import clean
from ..metrics import Match, Metric, folded
from ..reports.model import Report, Result


def first_few(ids: Sequence[str]) -> str:
    """List up to five cases for a message, with an ellipsis if there are more."""
    listed = ", ".join(ids[:5])
    return f"{listed}, …" if len(ids) > 5 else listed


def same_question(one: Result, other: Result) -> bool:
    def asked(result: Result) -> object:
        return (
            clean(result.prompt),
            {folded(clean(name)) for name in result.expected_documents},
            result.history,
        )

    return asked(one) == asked(other)


def scoring_difference(one: Report, other: Report, metric: Metric) -> str | None:
    """Say why the two reports' scores do not mean the same, or return None if they do."""
    a, b = one.configuration, other.configuration
    if a.match != b.match:
        return f"One report was scored with --match {a.match} and the other with --match {b.match}."
    if metric == "ndcg" and a.k != b.k:
        return f"One report has nDCG at {a.k} and the other at {b.k}."
    return None


@dataclass(frozen=True, slots=True)
class Moves:
    """The expected documents that were gained, lost or ranked elsewhere."""

    gained: list[str]
    lost: list[str]
    moved: list[str]

    def __str__(self) -> str:
        parts = {"gained": self.gained, "lost": self.lost, "moved": self.moved}
        return "; ".join(f"{verb} {', '.join(names)}" for verb, names in parts.items() if names)


def moved_documents(old: Result, new: Result, match: Match) -> Moves:
    # The old ranking is judged by the new names, which may differ from the old in spelling.
    old_ranking = new.model_copy(update={"retrieved_documents": old.retrieved_documents})
    before = old_ranking.judgement(match).ranks
    after = new.judgement(match).ranks
    return Moves(
        gained=[name for name, rank in after.items() if rank and not before[name]],
        lost=[name for name, rank in after.items() if before[name] and not rank],
        moved=[
            f"{name} ({before[name]} → {rank})"
            for name, rank in after.items()
            if rank and before[name] not in (None, rank)
        ],
    )


def paired(first: Report, second: Report, metric: Metric) -> list[tuple[Result, Result]]:
    theirs = second.by_id()
    pairs = []
    for old in first.results:
        new = theirs.get(old.id)
        if new and same_question(old, new) and None not in (old.of(metric), new.of(metric)):
            pairs.append((old, new))
    return pairs


def difference(old: Result, new: Result, metric: Metric) -> float:
    return round((new.of(metric) or 0) - (old.of(metric) or 0), 12)
