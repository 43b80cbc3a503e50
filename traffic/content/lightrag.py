"""Reads LightRAG's answers to /query/data and /query, in the shapes of versions 1.4.8 to 1.5."""

import json
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from ..text import shorten

_LISTS = ("chunks", "references", "entities", "relationships")
_NOTHING_FOUND = "[no-context]"
# /query says this, with status 200, when a model behind it has failed.
_FAILED = "No relevant context found for the query."
_CITED_FILE = re.compile(r"\s*([-*+]\s*)?\[\^?\d+\].*|\s*")
_CITATION = re.compile(r" ?\[\^?\d+(, ?\d+)*\]")
# LightRAG stores `report.[native].docx` as `report.docx`, and `report.[2024].md` as it is. A hint
# names a parser, options after a dash, or both. Each may have settings in parentheses.
_PARSER = r"(?i:native|legacy|mineru|docling) *(?:\([^()\]]*\) *)?"
_OPTIONS = r"- *(?:[ite!]|[FRVPC](?: *\([^()\]]*\))?)(?:[ite! -]|[FRVPC](?: *\([^()\]]*\))?)*"
_PARSER_HINT = re.compile(rf"\.\[ *(?:{_PARSER}(?:{_OPTIONS})?|{_OPTIONS})\](?=\.[^.]+$)")


@dataclass(frozen=True, slots=True)
class Retrieval:
    """What LightRAG retrieved. Each list has one `file_path` for each item."""

    chunks: list[str]
    references: list[str]
    entities: list[str]
    relationships: list[str]
    high_level: tuple[str, ...]
    low_level: tuple[str, ...]
    passages: tuple[tuple[str, str], ...] = ()  # the file and the text of each chunk
    answer: str | None = None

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


def document_name(path: str) -> str:
    """Return the name that LightRAG gives to a file's document."""
    return unicodedata.normalize("NFC", _PARSER_HINT.sub("", base_name(path.strip())))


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
                passages=_passages(data.get("chunks") or ()),
                answer=None,
            )
    except (AttributeError, TypeError):
        pass
    shown = shorten(json.dumps(answer, ensure_ascii=False), 200)
    raise ValueError(f"this is not LightRAG's /query/data: {shown}")


def _passages(items: Iterable[Any]) -> tuple[tuple[str, str], ...]:
    """Read chunks, or references, whose content is a list with a text for each chunk."""
    found = []
    for item in items:
        content = item.get("content")
        for text in content if isinstance(content, list) else [content]:
            if isinstance(text, str) and text:
                found.append((base_name(str(item.get("file_path") or "")), text))
    return tuple(found)


def answered(reply: Any) -> Retrieval:
    """Read a reply of /query. Its references are in order of their chunk count, not of rank."""
    match reply:
        case {"response": str(response)} if response == _FAILED:
            raise ValueError(
                f"LightRAG says '{_FAILED}', as it does when its LLM or its embedding model "
                "has failed. See its log"
            )
        case {"response": str(response)} if response.rstrip().endswith(_NOTHING_FOUND) and (
            not reply.get("references")
        ):
            return Retrieval([], [], [], [], (), (), answer="")
        case {"response": str(response), "references": list(references)} if all(
            isinstance(each, dict) for each in references
        ):
            files = [str(each.get("file_path") or "") for each in references]
            passages = _passages(references)
            # With only_need_context, the response is the context, and no answer.
            answer = None if reply.get("llm_generated") is False else _without_citations(response)
            chunks = [file for file, _ in passages]
            return Retrieval(chunks, files, [], [], (), (), passages, answer)
    shown = shorten(json.dumps(reply, ensure_ascii=False), 200)
    raise ValueError(f"this is not LightRAG's /query with references (1.4.9 and later): {shown}")


def any_reply(documents: list[Any]) -> Retrieval:
    """Read a reply of any query route, by its shape. A stream has its answer in pieces."""
    parts = [each for each in documents if isinstance(each, dict)]
    reply = {name: value for part in parts for name, value in part.items()}
    if "response" not in reply:
        return retrieval(reply)
    return answered(
        reply | {"response": "".join(str(part.get("response") or "") for part in parts)}
    )


def _without_citations(response: str) -> str:
    """Drop the list of cited files and each `[1]`, or a title or a number would pass as the answer.

    The list is known by its form, since its heading is often translated.
    """
    lines = response.rstrip().split("\n")
    end = len(lines)
    while end > 1 and _CITED_FILE.fullmatch(lines[end - 1]):
        end -= 1
    if 1 < end < len(lines) and lines[end - 1].startswith("#"):
        end -= 1
    return _CITATION.sub("", "\n".join(lines[:end])).strip()
