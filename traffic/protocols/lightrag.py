"""Reads LightRAG's answer to /query/data, in the shapes of versions 1.4.8 to 1.5."""

import json
import re
from dataclasses import dataclass
from typing import Any

from ..text import shorten

_LISTS = ("chunks", "references", "entities", "relationships")


@dataclass(frozen=True, slots=True)
class Retrieval:
    """What LightRAG retrieved. Each list has one `file_path` for each item."""

    chunks: list[str]
    references: list[str]
    entities: list[str]
    relationships: list[str]
    high_level: tuple[str, ...]
    low_level: tuple[str, ...]

    def files(self, *, chunks_only: bool = False) -> list[str]:
        """Return the distinct base names. Chunks come first, since only they are ranked."""
        joined = list(self.chunks)
        if not chunks_only:
            joined += self.references + self.entities + self.relationships
        paths = (path.strip() for several in joined for path in several.split("<SEP>"))
        names = (base_name(path) for path in paths if not path.startswith("...truncated"))
        return list(
            dict.fromkeys(name for name in names if name not in ("", "unknown_source", "null"))
        )


def base_name(path: str) -> str:
    return re.split(r"[/\\]", path.rstrip("/\\"))[-1]


def retrieval(answer: Any) -> Retrieval:
    """Read an answer. A failure or JSON of another shape raises ValueError: it is no result."""
    try:
        metadata = answer.get("metadata") or {}
        data = answer.get("data", answer) or {}  # 1.4.8 has no envelope
        nothing_found = metadata.get("failure_reason") == "no_results"
        if answer.get("status") == "failure" and not nothing_found:
            raise ValueError(
                f"LightRAG reports a failure: {shorten(str(answer.get('message')), 300)}"
            )
        if nothing_found or data.keys() & _LISTS:
            keywords = metadata.get("keywords") or {}
            return Retrieval(
                **{
                    name: [str(item.get("file_path") or "") for item in data.get(name) or ()]
                    for name in _LISTS
                },
                high_level=tuple(map(str, keywords.get("high_level") or ())),
                low_level=tuple(map(str, keywords.get("low_level") or ())),
            )
    except (AttributeError, TypeError):
        pass
    shown = shorten(json.dumps(answer, ensure_ascii=False), 200)
    raise ValueError(f"this is not LightRAG's /query/data: {shown}")
