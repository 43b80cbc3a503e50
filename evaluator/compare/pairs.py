"""Whether two results are of one case, and what changed between them."""

from dataclasses import dataclass

from ..cases import clean
from ..metrics import Match, Metric, folded
from ..reports.model import Report, Result


def same_question(one: Result, other: Result) -> bool:
    def asked(result: Result) -> object:
        return (
            clean(result.prompt),
            {folded(clean(name)) for name in result.expected_documents},
            result.history,
        )

    return asked(one) == asked(other)


def scoring_difference(one: Report, other: Report, metric: Metric) -> str | None:
    """Why the two reports' scores do not mean the same, if so."""
    a, b = one.configuration, other.configuration
    if a.match != b.match:
        return f"One report was scored with --match {a.match} and the other with --match {b.match}."
    if metric == "ndcg" and a.k != b.k:
        return f"One report has nDCG at {a.k} and the other at {b.k}."
    return None


@dataclass(frozen=True, slots=True)
class Moves:
    """Of the expected documents."""

    gained: list[str]
    lost: list[str]
    moved: list[str]

    def __str__(self) -> str:
        parts = {"gained": self.gained, "lost": self.lost, "moved": self.moved}
        return "; ".join(f"{verb} {', '.join(names)}" for verb, names in parts.items() if names)


def moved_documents(old: Result, new: Result, match: Match) -> Moves:
    before = (
        new.model_copy(update={"retrieved_documents": old.retrieved_documents})
        .judgement(match)
        .ranks
    )
    after = new.judgement(match).ranks
    return Moves(
        gained=[name for name, rank in after.items() if rank and not before[name]],
        lost=[name for name, rank in after.items() if before[name] and not rank],
        moved=[
            f"{n} ({before[n]} → {rank})"
            for n, rank in after.items()
            if rank and before[n] not in (None, rank)
        ],
    )


def paired(first: Report, second: Report, metric: Metric) -> list[tuple[Result, Result]]:
    theirs = second.by_id()
    twins = ((result, theirs.get(result.id)) for result in first.results)
    return [
        (a, b)
        for a, b in twins
        if b and same_question(a, b) and None not in (a.of(metric), b.of(metric))
    ]


def difference(old: Result, new: Result, metric: Metric) -> float:
    return round((new.of(metric) or 0) - (old.of(metric) or 0), 12)
