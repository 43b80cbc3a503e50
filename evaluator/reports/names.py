"""Warns of expected names that may not match what their author meant."""

from collections.abc import Iterator, Sequence

from ..metrics import Match
from .model import Result


def name_warnings(results: Sequence[Result], match: Match, *, of_lightrag: bool) -> Iterator[str]:
    for result in results:
        if result.error is None:
            yield from _doubtful_matches(result, match)
        paths = [name for name in result.expected_documents if "/" in name or "\\" in name]
        if paths and of_lightrag:
            yield (
                f"{result.id}: '{paths[0]}' can never be found, "
                "since LightRAG's documents are base names."
            )


def _doubtful_matches(result: Result, match: Match) -> Iterator[str]:
    judgement = result.judgement(match)
    mend = "All count as expected."
    if match == "contains":
        mend = "Spell it out, or use --match exact."
    for name, files in judgement.ambiguous().items():
        examples = ", ".join(files[:3])
        yield f"{result.id}: '{name}' matches {len(files)} documents ({examples}). {mend}"
    for name, document in judgement.inside_numbers().items():
        yield (
            f"{result.id}: '{name}' counts as found in '{document}'. "
            "If that is wrong, use --match exact."
        )
