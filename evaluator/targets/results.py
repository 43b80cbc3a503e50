"""Reads what a pipeline returned: a list of documents, or `documents` beside an `answer`."""

from collections.abc import Iterable, Sequence

from .base import CaseError, Passage, Retrieved

NAME_FIELDS = ("url", "file_path", "source", "link", "path", "name", "id")
TEXT_FIELDS = ("text", "content", "page_content")


def read_result(result: object) -> Retrieved:
    if not isinstance(result, dict) or not result.keys() & {"documents", "answer"}:
        return _ranking(result, answer=None)
    answer = _answer(result.get("answer"))
    if result.get("documents") is None and answer is not None:
        return Retrieved([], answer=answer, lists_documents=False)
    return _ranking(result.get("documents"), answer)


def _ranking(documents: object, answer: str | None) -> Retrieved:
    if not isinstance(documents, list):
        got = "nothing" if documents is None else repr(documents)[:80]
        raise CaseError(f"expected a list of documents, and got {got}")
    names = [_name_of(document) for document in documents]
    return Retrieved(names, passages(names, [_text_of(each) for each in documents]), answer)


def passages(names: Sequence[str], texts: Iterable[object]) -> tuple[Passage, ...]:
    """Pair each name with its text, or its list of texts. A document may well have none."""
    found = []
    for name, text in zip(names, texts, strict=True):
        for piece in text if isinstance(text, list) else [text]:
            if isinstance(piece, str) and piece.strip():
                found.append(Passage(name, piece))
    return tuple(found)


def _answer(answer: object) -> str | None:
    if answer is None:
        return None
    if isinstance(answer, bool) or not isinstance(answer, str | int | float):
        raise CaseError(f"expected the answer as text, and got {answer!r:.80}")
    return str(answer)


def _name_of(document: object) -> str:
    name = document
    if isinstance(document, dict):
        name = _first(document, NAME_FIELDS)
        if name is None:
            name = _first(document.get("metadata"), NAME_FIELDS)
    if not isinstance(name, str | int) or isinstance(name, bool):
        fields = ", ".join(NAME_FIELDS)
        raise CaseError(f"a document is a name, or an object with {fields}; got {document!r:.80}")
    return str(name)


def _text_of(document: object) -> object:
    return _first(document, TEXT_FIELDS)


def _first(record: object, fields: Sequence[str]) -> object:
    if not isinstance(record, dict):
        return None
    return next((record[name] for name in fields if record.get(name) is not None), None)
