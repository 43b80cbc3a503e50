"""Takes a batch apart into its items, and puts a reply together from theirs.

An item is an ordinary exchange: the same request with that one item, and the answer that the
service would have given to it alone. So whatever reads a snapshot sees items as it sees the rest.
"""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any, Self

import orjson

from .. import exact_json, jsonpath
from ..coding import without_checksums
from ..jsonpath import member, with_member
from ..messages import Request, Response, header
from ..rules import BatchShape
from ..urls import identity

# Marks an answer that was cut out of a larger one, and says how many items that had.
PART_OF = "ragsnap-part-of"


@dataclass(frozen=True, slots=True)
class Batch:
    request: Request
    document: dict[str, Any]
    name: str  # of the member that holds the items
    items: list[Any]

    @classmethod
    def of(cls, request: Request, shape: BatchShape) -> Self | None:
        """Return None for a request that must stay whole."""
        try:
            document = exact_json.loads(request.body)
        except ValueError:
            return None
        if type(document) is not dict or jsonpath.holds(shape.whole_if, [document]):
            return None
        names = [name for name in shape.items if document.get(name)]
        if len(names) != 1:
            return None
        items = document[names[0]]
        # A list of numbers is the tokens of one text.
        if not isinstance(items, list) or all(type(item) is int for item in items):
            items = [items]
        return cls(request, document, names[0], items)

    def with_items(self, items: Sequence[Any]) -> Request:
        body = exact_json.dumps(self.document | {self.name: items}, canonical=False).encode()
        return replace(self.request, body=body)


def split(answer: Response, items: Sequence[Any], shape: BatchShape) -> list[Response] | None:
    """Return an answer for each item, or None unless it is certain which result is whose."""
    document = _document(answer, shape)
    shares = None if document is None else _results_by_item(document, items, shape)
    if document is None or shares is None:
        return None
    headers = (*without_checksums(answer.headers), (PART_OF, str(len(items))))
    sizes = [len(item) if isinstance(item, str | list) else 1 for item in items]
    amounts = {path: _shared_out(member(document, path), sizes) for path in shape.totals}
    envelope = _without_results(document, shape)
    parts = []
    for number, results in enumerate(shares):
        part = _filled(envelope, [results], shape)
        for path, each in amounts.items():
            if each:
                with_member(part, path, each[number])
        parts.append(Response(answer.status, headers, orjson.dumps(part)))
    return parts


def join(answers: Sequence[Response], items: Sequence[Any], shape: BatchShape) -> Response | None:
    """Return the reply to a batch, or None if one of the answers is not that of its item.

    The same answers always give the same bytes, so a batch replays as its client saw it.
    """
    documents, shares = [], []
    for answer, item in zip(answers, items, strict=True):
        document = _document(answer, shape)
        results = None if document is None else _results_by_item(document, [item], shape)
        if document is None or results is None:
            return None
        documents.append(document)
        shares += results
    reply = _filled(_without_results(documents[0], shape), shares, shape)
    for path in shape.totals:
        amounts = [member(document, path) for document in documents]
        if all(type(amount) in (int, float) for amount in amounts):
            with_member(reply, path, round(sum(amounts), 12))
    first = without_mark(answers[0])
    return Response(first.status, without_checksums(first.headers), orjson.dumps(reply))


def have_same_results(answers: Sequence[Response], shape: BatchShape) -> bool:
    """Say whether answers for one item differ only in what came of their neighbours and calls."""
    documents = [_document(answer, shape) for answer in answers]
    results = [[member(document, path) or [] for path in shape.results] for document in documents]
    return None not in documents and all(each == results[0] for each in results)


def is_part(answer: Response) -> bool:
    return bool(header(answer.headers, PART_OF))


def without_mark(answer: Response) -> Response:
    return replace(answer, headers=tuple(pair for pair in answer.headers if pair[0] != PART_OF))


Results = dict[str, Any]
"""One item's entry in each of the answer's lists that has one, by the list's path."""


def _document(answer: Response, shape: BatchShape) -> dict[str, Any] | None:
    try:
        document = orjson.loads(answer.body) if answer.status == 200 else None
    except orjson.JSONDecodeError:
        return None
    if not isinstance(document, dict):
        return None
    # A list that the rule does not describe may have an entry for each item too.
    lists = {name for name, value in document.items() if isinstance(value, list) and value}
    return document if lists.issubset(shape.results) else None


def _results_by_item(
    document: dict[str, Any], items: Sequence[Any], shape: BatchShape
) -> list[Results] | None:
    found: list[Results] = [{} for _ in items]
    for path in shape.results:
        entries = member(document, path) or []
        owners = _owners(entries, items, shape) if isinstance(entries, list) else None
        if owners is None or len(set(owners)) != len(owners):
            return None
        for owner, entry in zip(owners, entries, strict=True):
            found[owner][path] = entry
    return found if all(found) else None


def _owners(entries: list[Any], items: Sequence[Any], shape: BatchShape) -> list[int] | None:
    """Return the number of the item that each entry belongs to."""
    if len(items) == 1 and shape.index is None:
        return [0 for _ in entries]  # whatever it is called after a redirect
    if shape.echo:
        return _echoed(entries, items, shape.echo)
    if entries and len(entries) != len(items):
        return None
    if shape.index is None:
        return list(range(len(entries)))
    owners = [member(entry, shape.index) for entry in entries]
    return owners if all(type(n) is int and 0 <= n < len(items) for n in owners) else None


def _echoed(entries: list[Any], items: Sequence[Any], paths: Sequence[str]) -> list[int] | None:
    if not all(isinstance(item, str) for item in items):
        return None
    exact = {item: number for number, item in enumerate(items)}
    # A service may respell a URL. That tells whose it is unless two items are spelt so.
    respelt = {identity(item): number for number, item in enumerate(items)}
    if len(respelt) < len(items):
        respelt = {}
    owners = []
    for entry in entries:
        echoes = [text for path in paths if isinstance(text := member(entry, path), str)]
        owner = exact.get(echoes[0], respelt.get(identity(echoes[0]))) if echoes else None
        if owner is None:
            return None
        owners.append(owner)
    return owners


def _without_results(document: dict[str, Any], shape: BatchShape) -> dict[str, Any]:
    """Empty the document's lists, and return it."""
    for path in shape.results:
        if member(document, path):
            with_member(document, path, [])
    return document


def _filled(
    envelope: dict[str, Any], shares: Sequence[Results], shape: BatchShape
) -> dict[str, Any]:
    document = deepcopy(envelope)
    for path in shape.results:
        entries = [results[path] for results in shares if path in results]
        if shape.index is not None:
            entries = [with_member(dict(entry), shape.index, n) for n, entry in enumerate(entries)]
        if entries:
            with_member(document, path, entries)
    return document


def _shared_out(total: Any, sizes: Sequence[int]) -> list[Any]:
    """Share a total out by the items' sizes. Whole numbers stay whole, and still add up to it."""
    sizes = [max(1, size) for size in sizes]
    whole = sum(sizes)
    if type(total) is float:
        return [total * size / whole for size in sizes]
    if type(total) is not int:
        return []
    ends = [total * end // whole for end in accumulate(sizes)]
    return [end - start for start, end in zip([0, *ends], ends, strict=False)]
