"""What a report must say where the pages that it expects were found by the versions it scores."""

from ...traffic.text import count, first_few
from ..metrics.table import METRICS
from .model import PooledLabels, Report

_MOST_VERSIONS = 12


def pool_caution(pool: PooledLabels, cases: int) -> str:
    share = f"In {pool.cases:,} of {count(cases, 'case')}"
    if pool.is_guessed:
        return (
            f"{share}, the judgements name the only relevant pages, and all were found. If they "
            "were pooled from this version's results, recall is 1.000 by construction."
        )
    versions = first_few(pool.versions, _MOST_VERSIONS) or "versions that the file does not name"
    effect = "A relevant page that none of them found is not counted, so recall flatters them"
    if pool.cases_without_own_labels:
        effect += ": with no other label, a version pooled alone has 1.000 by construction"
    return f"{share}, relevant pages come from a pool of the results of {versions}. {effect}."


def pool_note(report: Report, metric: str) -> str | None:
    """Return the caution, for a metric that a relevant page outside the pool would change."""
    pool = report.judgements.pool if report.judgements else None
    if pool is None or not METRICS[metric].counts_missing_pages:
        return None
    return pool_caution(pool, len(report.results))
