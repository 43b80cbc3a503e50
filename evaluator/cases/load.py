"""Test cases, from a file in one of several formats, or from a folder of such files."""

import json
import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from hashlib import sha256
from pathlib import Path
from typing import Any

from ...store.userfiles.text import read_text
from ...store.userfiles.yamlfile import AliasBudget
from ...traffic.errors import InputError
from ...traffic.text import printable
from ..matching.passages import spelling
from . import beir
from .case import Case, Found, clean
from .columns import ChosenColumns, ColumnReader
from .folders import files_in
from .formats import READERS, query_lines, read_file
from .listed import cases_in_list
from .rows import refuse_other_spreadsheets
from .trec import topics_in

__all__ = ["Case", "ChosenColumns", "cases_hash", "clean", "load_cases", "load_queries"]

_log = logging.getLogger("ragsnap")


def load_cases(
    given: Path | Iterable[Case | Mapping[str, Any]],
    *,
    unlabelled: bool = False,
    columns: ChosenColumns | None = None,
) -> list[Case]:
    """Load a file, a folder or a list. With `unlabelled`, a case needs no more than its query."""
    path = given if isinstance(given, Path) else "The list"
    if isinstance(given, Path) and not given.exists():
        raise InputError(
            f"There is no case file {path}. "
            "Name a YAML, JSON, CSV or Excel file, or a folder of them."
        )
    seen: dict[str, str] = {}
    cases = []
    reader = ColumnReader(columns or {}, unlabelled)
    read = list(_read(given, reader) if isinstance(given, Path) else cases_in_list(given, reader))
    reader.check_all_found(path)
    asked: Counter[str] = Counter()
    for found in read:
        if found.unlabelled and not unlabelled:
            raise found.unlabelled
        case = found.case if found.has_own_id else _numbered(found, asked, seen)
        if case.id in seen:
            raise InputError(
                f"{found.place}: the id '{case.id}' is already used in {seen[case.id]}. Rename one."
            )
        seen[case.id] = found.place
        cases.append(case)
    if not cases:
        raise InputError(
            f"{path} holds no case. A case has a `prompt`, and one of `expected_documents`, "
            "`expected_text`, `expected_answer` and `expect_nothing`."
        )
    if all(re.fullmatch(r"\d+[.,]0+", case.id) for case in cases):
        _log.warning(
            "%s: ids such as '%s' are kept as written. To match a report whose ids are whole "
            "numbers, remove the decimals.",
            path,
            cases[0].id,
        )
    _warn_of_like_tags(cases, seen)
    return cases


def _numbered(found: Found, asked: Counter[str], places: Mapping[str, str]) -> Case:
    """Tell apart the cases that have no id and ask the same."""
    case = found.case
    asked[case.id] += 1
    if asked[case.id] == 1:
        return case
    numbered = f"{case.id}-{asked[case.id]}"
    _log.warning(
        "%s asks the same as %s, and is the case '%s'.", found.place, places[case.id], numbered
    )
    return case.model_copy(update={"id": numbered})


def _warn_of_like_tags(cases: Iterable[Case], places: Mapping[str, str]) -> None:
    spellings: dict[str, list[str]] = defaultdict(list)
    for case in cases:
        for tag in case.tags:
            known = spellings[re.sub("[-_]", "", spelling(tag))]
            if tag in known:
                continue
            if known:
                _log.warning(
                    "%s: the tags '%s' and '%s' are scored apart. If they are one, spell them "
                    "alike.",
                    places[case.id],
                    printable(tag),
                    printable(known[0]),
                )
            known.append(tag)


def _read(path: Path, columns: ColumnReader) -> Iterator[Found]:
    if split := beir.split_at(path):
        yield from beir.read_split(split)
        return
    budget = AliasBudget()
    for file in files_in(path, columns) if path.is_dir() else [path]:
        yield from read_file(file, budget, columns)


def cases_hash(cases: Iterable[Case]) -> str:
    """Hash what is asked and expected. Order, notes, tags and the file's format do not count."""
    facts = sorted(json.dumps(_facts(case)) for case in cases)
    return sha256("\n".join(facts).encode()).hexdigest()


def _facts(case: Case) -> list[object]:
    facts: list[object] = [case.id, case.prompt, sorted(case.expected_documents), case.turns]
    further = [
        sorted(case.grades.items()),
        sorted(map(sorted, case.expected_text)),
        sorted(case.expected_answer),
        case.expect_nothing,
    ]
    # A case with names alone keeps the hash that saved reports have for it.
    return facts + further if any(further) else facts


def load_queries(path: Path, columns: ChosenColumns | None = None) -> list[str]:
    """Return each distinct query of a file with one a line, or the prompts of a case file."""
    if path.is_dir() or path.suffix.lower() in READERS or columns:
        queries = [case.prompt for case in load_cases(path, unlabelled=True, columns=columns)]
    else:
        refuse_other_spreadsheets(path)
        text = read_text(path)
        topics = [found.case.prompt for found in topics_in(path, text)]
        queries = topics or [query for _, query in query_lines(text)]
    if not queries:
        raise InputError(f"{path} holds no query. Write one on each line.")
    return list(dict.fromkeys(queries))
