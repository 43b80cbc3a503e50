"""Reads what a pipeline returned: a list of documents, or `documents` beside an `answer`."""

from collections.abc import Iterable, Iterator, Sequence

from .base import CaseError, OtherName, Passage, Retrieved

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
    others = tuple(
        OtherName(name, member, str(other))
        for name, document in zip(names, documents, strict=True)
        for member, other in _names_of(document)
        if isinstance(other, str | int) and str(other) != name
    )
    texts = passages(names, [_text_of(each) for each in documents])
    return Retrieved(names, texts, answer, other_names=others)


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


def _names_of(document: object) -> Iterator[tuple[str, object]]:
    """Yield each member that names the document, with its value. The first one counts."""
    if not isinstance(document, dict):
        return
    # BEIR's `_id` comes last, since a database puts its own key there.
    places = (document, NAME_FIELDS), (document.get("metadata"), NAME_FIELDS), (document, ["_id"])
    for record, members in places:
        if isinstance(record, dict):
            yield from ((each, record[each]) for each in members if record.get(each) is not None)


def _name_of(document: object) -> str:
    name = next((name for _, name in _names_of(document)), document)
    if not isinstance(name, str | int) or isinstance(name, bool):
        fields, got = ", ".join(NAME_FIELDS), f"{document!r:.80}"
        if isinstance(name, dict) and name is document:
            got = f"an object with the members {list(name)!r:.200}"
        raise CaseError(f"a document is a name, or an object with {fields} or _id; got {got}")
    return str(name)


def _text_of(document: object) -> object:
    return _first(document, TEXT_FIELDS)


def _first(record: object, fields: Sequence[str]) -> object:
    if not isinstance(record, dict):
        return None
    return next((record[name] for name in fields if record.get(name) is not None), None)
