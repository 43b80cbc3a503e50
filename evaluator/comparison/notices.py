"""The reasons and warnings of a comparison, as data."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

from ..reports.notices import Notice

# A figure, with its noun's plural. Digits inside a name, such as 'llm2' or 'gpt-4', are none.
_FIGURE = re.compile(r"(?<![^\s(])\d[\d,.]*(?:( [a-z]+?)s?\b)?")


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


def folded(notices: Iterable[ComparisonNotice], labels: Sequence[str]) -> Iterator[Notice]:
    """Let one notice stand for those that differ from it only in their versions and figures."""
    longest_first = sorted(labels, key=len, reverse=True)
    names = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, longest_first))})(?!\w)")
    kinds: dict[tuple[str, str, str], list[ComparisonNotice]] = {}
    for each in notices:
        shape = _FIGURE.sub(r"#\1", names.sub("@", each.text))
        kinds.setdefault((each.code, each.advice, shape), []).append(each)

    def versions_of(some: Iterable[ComparisonNotice]) -> list[str]:
        found = {label for each in some for label in each.versions or names.findall(each.text)}
        return [label for label in labels if label in found]

    for alike in kinds.values():
        first = alike[0]
        concerned = versions_of(each for each in alike if each.text == first.text)
        others = [label for label in versions_of(alike) if label not in concerned]
        if not others:
            yield from alike
            continue
        whom = ", ".join(others)
        if len(concerned) + len(others) == len(labels):
            whom = "every other version"
        text = f"{first.text} Likewise, with other figures, for {whom}."
        versions = [] if set(concerned) <= set(names.findall(first.text)) else concerned
        yield first.model_copy(update={"text": text, "versions": versions})
