"""Warnings and caveats as data, so that they can be ordered, and each be said once."""

from collections.abc import Collection, Iterable
from typing import Literal, Self, get_args

from pydantic import Field, JsonValue

from .base import Record

Level = Literal["caution", "warning", "note"]  # the gravest first


class Notice(Record):
    """Its sentences are stored with it, so that a reader need not know the code."""

    code: str  # the kind, such as "no_label"
    text: str  # what was found
    advice: str = ""  # what holds for every notice of the kind: why it matters, and the mend
    values: dict[str, JsonValue] = Field(default_factory=dict)  # the facts in `text`
    level: Level = "warning"
    versions: list[str] = Field(default_factory=list)  # those that it concerns, among several

    def __str__(self) -> str:
        """Return the sentences, without the versions."""
        return f"{self.text} {self.advice}".strip()

    def about(self, *versions: str) -> Self:
        return self.model_copy(update={"versions": list(versions)})


def merged(notices: Iterable[Notice], versions: Collection[str] = ()) -> list[str]:
    """Word each kind once, the gravest first, and name the versions unless they are all."""
    kinds: dict[tuple[str, str], dict[str, list[str]]] = {}
    for notice in sorted(notices, key=lambda each: get_args(Level).index(each.level)):
        # Without advice to share, different findings have nothing in common.
        found = kinds.setdefault((notice.code, notice.advice or notice.text), {})
        found.setdefault(notice.text, []).extend(notice.versions)
    lines = []
    for (_, shared), found in kinds.items():
        texts = [_naming(text, concerned, versions) for text, concerned in found.items()]
        lines.append(" ".join(texts if shared in found else [*texts, shared]))
    return lines


def _naming(text: str, concerned: list[str], versions: Collection[str]) -> str:
    if not concerned or set(concerned) == set(versions):
        return text
    return f"{', '.join(dict.fromkeys(concerned))}: {text}"
