"""A BEIR test set: `queries.jsonl`, and a file of grades for each split in `qrels/`."""

import csv
import json
import logging
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from io import StringIO
from pathlib import Path

from ...store.userfiles.text import read_text
from ...traffic.errors import InputError
from ...traffic.text import count, printable, shorten
from .case import Case, Found, clean
from .expectations import HIGHEST_GRADE

_log = logging.getLogger("ragsnap")

_QUERIES = "queries.jsonl"
_CORPUS = "corpus.jsonl"
_HEADER = ["queryid", "corpusid", "score"]
_SCORE = re.compile(r"([+-]?[0-9]{1,4})(?:[.,]0{1,2})?")


@dataclass(frozen=True)
class Split:
    queries: Path
    qrels: Path


@dataclass
class _Judged:
    """The rows of one query."""

    grades: dict[str, int] = field(default_factory=dict)
    lines: dict[str, int] = field(default_factory=dict)


def is_test_set(folder: Path) -> bool:
    return (folder / _QUERIES).is_file() and any(folder.glob("qrels/*.tsv"))


def split_at(path: Path) -> Split | None:
    """Return the split that a path stands for, or None if it is no part of a test set."""
    if path.is_dir():
        return _test_split(path) if is_test_set(path) else None
    if path.name == _QUERIES and is_test_set(path.parent):
        return _test_split(path.parent)
    if path.name == _CORPUS and is_test_set(path.parent):
        raise InputError(f"{path} holds documents, not cases. Name its folder, {path.parent}.")
    if path.suffix.lower() != ".tsv":
        return None
    qrels = path.parent if path.parent.name == "qrels" else path.resolve().parent
    queries = qrels.parent / _QUERIES
    if qrels.name == "qrels" and queries.is_file():
        return Split(queries, path)
    if path.read_bytes().startswith(b"query-id\t"):
        raise InputError(
            f"{path} holds BEIR's grades, but no queries. Keep it in a folder `qrels`, "
            f"and {_QUERIES} beside that folder."
        )
    return None


def _test_split(folder: Path) -> Split:
    test = folder / "qrels" / "test.tsv"
    if not test.is_file():
        splits = " or ".join(map(str, sorted(folder.glob("qrels/*.tsv"))))
        raise InputError(f"There is no {test}. Name a split instead: {splits}.")
    if others := sorted(
        file.name
        for file in folder.iterdir()
        if file.name not in (_QUERIES, _CORPUS, "qrels") and not file.name.startswith(".")
    ):
        listed = printable(shorten(", ".join(others), 200))
        _log.warning("%s is read as a BEIR test set: left out %s.", folder, listed)
    return Split(folder / _QUERIES, test)


def read_split(split: Split) -> Iterator[Found]:
    judged = _qrels(split.qrels)
    asked, outside = set(), 0
    for place, query_id, text in _queries(split.queries):
        if query_id not in judged:
            outside += 1
            continue
        if not text:
            raise InputError(f"{place}: this query has no text. Fill it in.")
        asked.add(query_id)
        grades = {name: max(grade, 0) for name, grade in judged[query_id].grades.items()}
        values = {"id": query_id, "prompt": text, "expected_documents": grades}
        yield Found(Case.model_validate(values | {"names_are_ids": True}), place)
    for query_id, rows in judged.items():
        if query_id not in asked:
            raise InputError(
                f"{split.qrels}, line {min(rows.lines.values())}: the query '{query_id}' is not "
                f"in {split.queries}. Add it, or remove its rows."
            )
    _give_notice(split, judged, outside)


def _give_notice(split: Split, judged: dict[str, _Judged], outside: int) -> None:
    if outside:
        _log.warning(
            "%s: left out %s of %s queries, which have no grades in %s.",
            *(split.queries, f"{outside:,}", f"{outside + len(judged):,}", split.qrels),
        )
    if negative := sum(grade < 0 for rows in judged.values() for grade in rows.grades.values()):
        _log.warning("%s: %s read as 0.", split.qrels, count(negative, "negative grade"))
    if hopeless := [query for query, rows in judged.items() if max(rows.grades.values()) <= 0]:
        _log.warning(
            "%s: no document is relevant in %s, such as '%s'. Only `judged` is scored there.",
            *(split.qrels, count(len(hopeless), "case"), printable(hopeless[0])),
        )


def _queries(file: Path) -> Iterator[tuple[str, str, str]]:
    """Yield the place, the id and the text of each query."""
    decoder = json.JSONDecoder(parse_int=str, parse_float=str)
    for number, line in enumerate(read_text(file).split("\n"), 1):
        if not line.strip():
            continue
        place = f"{file}, line {number}"
        try:
            query = decoder.decode(line)
            query_id, text = clean(query["_id"]), clean(query["text"])
            text.encode()  # refuses half of a character
        except (ValueError, KeyError, TypeError, RecursionError):
            raise InputError(
                f'{place}: expected a query such as {{"_id": "q1", "text": "..."}}, on one line.'
            ) from None
        yield place, query_id, text


def _qrels(file: Path) -> dict[str, _Judged]:
    judged: dict[str, _Judged] = defaultdict(_Judged)
    for line, cells in _rows(file):
        if len(cells) != len(_HEADER) or not all(cells):
            raise InputError(
                f"{file}, line {line}: expected query-id, corpus-id and score, "
                "with tabs between them."
            )
        query_id, document, score = cells
        if not (number := _SCORE.fullmatch(score)) or int(number[1]) > HIGHEST_GRADE:
            raise InputError(
                f"{file}, line {line}: the score '{shorten(score, 40)}' is no grade. "
                f"Write a whole number up to {HIGHEST_GRADE}."
            )
        rows = judged[query_id]
        first = rows.lines.setdefault(document, line)
        if rows.grades.setdefault(document, int(number[1])) != int(number[1]):
            raise InputError(
                f"{file}, line {line}: '{document}' has another grade for the query "
                f"'{query_id}' in line {first}. Remove one."
            )
    return dict(judged)


def _rows(file: Path) -> Iterator[tuple[int, list[str]]]:
    """Yield each row that is neither empty nor the header, which some files lack."""
    # BEIR writes with `csv`, which puts quotes around an id that holds one.
    reader = csv.reader(StringIO(read_text(file)), delimiter="\t", strict=True)
    try:
        for row in reader:
            cells = [clean(cell) for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if cells and [re.sub(r"[ _-]", "", cell.lower()) for cell in cells] != _HEADER:
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"{file}, line {reader.line_num}: {error}. Check the quotes.") from None
