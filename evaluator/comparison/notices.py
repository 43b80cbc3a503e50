"""The reasons and warnings of a comparison, as data."""

from typing import Any, Self

from ..reports.notices import Notice


class ComparisonNotice(Notice):
    """`text` leaves out the versions, so that those of many comparisons can be merged.

    At the level "caution" it is a reason why there is no verdict.
    """

    sentence: str  # with the versions and the advice, as `reasons` or `warnings` has it

    def __str__(self) -> str:
        return self.sentence

    def as_reason(self, waiver: str = "") -> Self:
        advice, sentence = (f"{words} {waiver}".strip() for words in (self.advice, self.sentence))
        return self.model_copy(update={"level": "caution", "advice": advice, "sentence": sentence})


def notice(
    code: str, text: str, *versions: str, named: str = "", advice: str = "", **values: Any
) -> ComparisonNotice:
    """`named` is the text with its versions in it, where it reads better so."""
    return ComparisonNotice(
        code=code,
        text=text,
        advice=advice,
        values=values,
        versions=list(versions),
        sentence=f"{named or text} {advice}".strip(),
    )
