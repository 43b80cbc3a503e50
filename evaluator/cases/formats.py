"""Chooses the reader for a file by its suffix."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from pathlib import Path

from yaml import MappingNode, Node, ScalarNode, SequenceNode

from ...store.userfiles.text import read_text
from ...store.userfiles.yamlfile import AliasBudget, load_yaml
from ...traffic.errors import InputError
from .case import Case, Found, clean, id_from_question
from .columns import ColumnReader
from .entries import cases_in
from .jsonfile import NotJson, load_json, load_json_lines
from .rows import WORKBOOKS, refuse_other_spreadsheets
from .tables import table_cases
from .trec import topics_in

_log = logging.getLogger("ragsnap")

_CASE_KEY = re.compile(r"""(?:^|[{,])[ \t-]*["']?(id|prompt|expect\w+)["']? *:""", re.MULTILINE)


def read_file(file: Path, budget: AliasBudget, columns: ColumnReader) -> Iterable[Found]:
    refuse_other_spreadsheets(file)
    reader = READERS.get(file.suffix.lower())
    if reader and file.suffix.lower() != ".tsv":
        return reader(file, budget, columns)
    text = read_text(file)
    if columns.header_tests[1](text.partition("\n")[0].split("\t")):  # as Excel saves text
        return table_cases(file, columns)
    if topics := topics_in(file, text):
        return topics
    if not reader and columns.unlabelled and len(set(_CASE_KEY.findall(text))) < 2:
        return _bare_queries(file, text)
    return (reader or _yaml)(file, budget, columns)


def query_lines(text: str) -> Iterator[tuple[int, str]]:
    """Yield each query of a text file with the number of its line."""
    for number, line in enumerate(text.split("\n"), 1):
        if not line.startswith("# ") and (query := clean(line)):
            yield number, query


def _bare_queries(file: Path, text: str) -> Iterator[Found]:
    first_lines: dict[str, int] = {}
    for line, query in query_lines(text):
        if (first := first_lines.setdefault(query, line)) != line:
            _log.warning("%s, line %d repeats line %d, and is asked once.", file, line, first)
            continue
        case = Case(id=id_from_question(Case(id="?", prompt=query)), prompt=query)
        yield Found(case, f"{file}, line {line}")


def _yaml(file: Path, budget: AliasBudget, columns: ColumnReader) -> Iterable[Found]:
    documents = load_yaml(file, all_text=True, budget=budget)
    for document in documents:
        _refuse_cut_numbers(file, document.root, columns)
    return cases_in(documents, columns)


def _refuse_cut_numbers(
    file: Path, node: Node | None, columns: ColumnReader, in_text: bool = False
) -> None:
    """Refuse `expected_text: [3,5 Prozent]`, which to YAML is `3` and `5 Prozent`."""
    if isinstance(node, MappingNode):
        for key, value in node.value:
            is_text = columns.key_of(key.value) in ("expected_text", "expected_answer")
            _refuse_cut_numbers(file, value, columns, is_text)
    elif isinstance(node, SequenceNode):
        for item in node.value:
            _refuse_cut_numbers(file, item, columns, in_text)
        bare = [item for item in node.value if isinstance(item, ScalarNode) and not item.style]
        for left, right in pairwise(bare):
            touch = left.end_mark.index + 1 == right.start_mark.index
            if in_text and touch and (left.value[-1:] + right.value[:1]).isdecimal():
                raise InputError(
                    f"{file}, line {left.end_mark.line + 1}: the comma cuts "
                    f"`{left.value[-40:]},{right.value[:40]}` in two. Put quotes around it, "
                    "or a space after the comma if it is two texts."
                )


def _json(file: Path, budget: AliasBudget, columns: ColumnReader) -> Iterable[Found]:
    try:
        return cases_in(load_json(file), columns)
    except NotJson as fault:
        # Typed JSON often has trailing commas or comments, which YAML allows.
        try:
            found = list(_yaml(file, budget, columns))
        except InputError:
            raise fault from None
        _log.warning("%s The file was read as YAML instead.", fault)
        return found


def _json_lines(file: Path, budget: AliasBudget, columns: ColumnReader) -> Iterable[Found]:
    return cases_in(load_json_lines(file), columns)


def _table(file: Path, budget: AliasBudget, columns: ColumnReader) -> Iterable[Found]:
    return table_cases(file, columns)


READERS: dict[str, Callable[[Path, AliasBudget, ColumnReader], Iterable[Found]]] = {
    ".yaml": _yaml,
    ".yml": _yaml,
    ".json": _json,
    ".jsonl": _json_lines,
    ".ndjson": _json_lines,
    ".csv": _table,
    ".tsv": _table,
    **dict.fromkeys(WORKBOOKS, _table),
}
