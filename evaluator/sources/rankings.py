"""How alike two rankings are."""

from collections.abc import Sequence

PERSISTENCE = 0.9  # the top ten ranks carry 86% of the weight


def overlap(one: Sequence[str], other: Sequence[str]) -> float:
    """Return the share of the longer list that the other has too."""
    if not one and not other:
        return 1.0
    return len(set(one) & set(other)) / max(len(one), len(other))


def rank_biased_overlap(one: Sequence[str], other: Sequence[str], p: float = PERSISTENCE) -> float:
    """Extrapolate RBO for lists of any lengths (Webber, Moffat and Zobel 2010, equation 32)."""
    if list(one) == list(other):
        return 1.0
    short, long = sorted((one, other), key=len)
    if not short:
        return 0.0
    s, n = len(short), len(long)
    place = {document: rank for rank, document in enumerate(long, 1)}
    # A shared document joins the overlap at the deeper of its two ranks.
    joins = [
        max(rank, place[document]) for rank, document in enumerate(short, 1) if document in place
    ]
    shared = [sum(join <= depth for join in joins) for depth in range(n + 1)]
    seen = sum(shared[d] / d * p**d for d in range(1, n + 1))
    guessed = sum(shared[s] * (d - s) / (s * d) * p**d for d in range(s + 1, n + 1))
    return (1 - p) / p * (seen + guessed) + ((shared[n] - shared[s]) / n + shared[s] / s) * p**n
