"""Test cases, from a file in one of several formats, or from a folder of such files."""

import json
import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from hashlib import sha256
from pathlib import Path
from typing import Any

from ...store.userfiles.yamlfile import AliasBudget
from ...traffic.errors import InputError
from ...traffic.text import printable
from ..matching.passages import spelling
from . import beir
from .case import Case, Found, clean
from .folders import files_in
from .formats import READERS, query_lines, read_file
from .listed import cases_in_list
from .rows import refuse_other_spreadsheets

__all__ = ["Case", "cases_hash", "clean", "load_cases", "load_queries"]

_log = logging.getLogger("ragsnap")


def load_cases(
    given: Path | Iterable[Case | Mapping[str, Any]], *, unlabelled: bool = False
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
    for found in _read(given, unlabelled) if isinstance(given, Path) else cases_in_list(given):
        if found.unlabelled and not unlabelled:
            raise found.unlabelled
        case = found.case
        if case.id in seen:
            raise InputError(
                f"{found.place}: the id '{case.id}' is already used in {seen[case.id]}. Rename one."
            )
        seen[case.id] = found.place
        cases.append(case)
    if not cases:
        raise InputError(
            f"{path} holds no case. A case has `id`, `prompt`, and one of `expected_documents`, "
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


def _read(path: Path, unlabelled: bool) -> Iterator[Found]:
    if split := beir.split_at(path):
        yield from beir.read_split(split)
        return
    budget = AliasBudget()
    for file in files_in(path) if path.is_dir() else [path]:
        yield from read_file(file, budget, unlabelled=unlabelled)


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


def load_queries(path: Path) -> list[str]:
    """Return each distinct query of a file with one a line, or the prompts of a case file."""
    if path.is_dir() or path.suffix.lower() in READERS:
        queries = [case.prompt for case in load_cases(path, unlabelled=True)]
    else:
        refuse_other_spreadsheets(path)
        queries = [query for _, query in query_lines(path)]
    if not queries:
        raise InputError(f"{path} holds no query. Write one on each line.")
    return list(dict.fromkeys(queries))
