"""Makes cases of the keys and values that users write."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from ...store.userfiles.yamlfile import Document, Location, complaint
from ...traffic.errors import InputError, suggestion
from . import expectations
from .case import Case, Found
from .cells import is_quoted_list, read_documents
from .expectations import Fault

_log = logging.getLogger("ragsnap")

EXPECTATIONS = ("expected_documents", "expected_text", "expected_answer", "expect_nothing")
KEYS = ("id", "prompt", *EXPECTATIONS, "tags", "notes", "history")
HOW_TO_GRADE = 'Write grades in `expected_documents`, as in {"a.pdf": 2, "b.pdf": 0}.'

_FIRST_LABELS = "If you have only queries, run them with --unlabelled, and then `ragsnap pool`."
_OTHER_EXPECTATIONS = (
    f"give the case `expected_text`, `expected_answer` or `expect_nothing: true`. {_FIRST_LABELS}"
)
_READERS: dict[str, Callable[[Any], object]] = {
    "expected_text": expectations.passages,
    "expected_answer": expectations.wordings,
    "expect_nothing": expectations.yes_or_no,
    "tags": expectations.tags,
}


@dataclass(frozen=True)
class CaseEntry:
    """One case as it is written."""

    values: dict[str, Any]
    place: Callable[[Location], str]  # names the file and the line of a part

    def error(self, location: Location, problem: str) -> InputError:
        return InputError(f"{self.place(location)}: {location[0]}: {problem}")


def cases_in(documents: Iterable[Document]) -> Iterator[Found]:
    """Yield the cases of documents that each hold one case or a list of them."""
    for document in documents:
        places: list[Location]
        match document.value:
            case list(values):
                places = [(number,) for number in range(len(values))]
            case {"cases": list(values), **rest} | {"testcases": list(values), **rest} if not rest:
                (key,) = document.value
                places = [(key, number) for number in range(len(values))]
            case dict():
                places = [()]
            case _:
                raise document.error(
                    (),
                    "expected a list of cases, each with `id`, `prompt` and what is expected, "
                    f"such as `expected_documents`. {_FIRST_LABELS}",
                )
        for place in places:
            yield case_of(_entry(document, place))


def _entry(document: Document, start: Location) -> CaseEntry:
    values = document.at(start)
    if not isinstance(values, dict):
        raise document.error(start, "expected lines of the form `key: value`.")
    return CaseEntry(values, lambda part: f"{document.path}, line {document.line((*start, *part))}")


def case_of(entry: CaseEntry) -> Found:
    _check_keys(entry)
    values = {key: _value(entry, key) for key in entry.values}
    try:
        case = Case.model_validate(values)
    except ValidationError as error:
        location, problem = complaint(error, Case)
        raise InputError(f"{entry.place(location)}: {problem}") from None
    for key in ("expected_documents", "expected_text"):
        if case.expect_nothing and getattr(case, key):
            raise entry.error(
                ["expect_nothing"],
                f"nothing should be retrieved, yet `{key}` says that something should. Remove one.",
            )
    return Found(case, entry.place(()), _unlabelled(entry, case))


def _check_keys(entry: CaseEntry) -> None:
    """Refuse unknown keys, among them the fields that `Case` has for its own use."""
    for key in entry.values:
        if key not in KEYS:
            hint = HOW_TO_GRADE if key.lower() in ("grade", "grades") else suggestion(key, KEYS)
            raise InputError(f"{entry.place([key])}: unknown key '{key}'. {hint}")


def _value(entry: CaseEntry, key: str) -> object:
    value = entry.values[key]
    is_text = key in ("expected_text", "expected_answer") and isinstance(value, str)
    if is_text and is_quoted_list(value):
        _log.warning(
            "%s: %s: this is read as one text. If it is a list, remove the quotes around it.",
            entry.place([key]),
            key,
        )
    try:
        if key == "expected_documents":
            return _documents(entry)
        return _READERS[key](value) if key in _READERS else value
    except Fault as fault:
        raise entry.error([key, *fault.inside], f"{fault}.") from None
    except ValueError as error:
        raise entry.error([key], f"{error}.") from None


def _documents(entry: CaseEntry) -> object:
    value = entry.values["expected_documents"]
    if isinstance(value, str):
        value = read_documents(value, entry.place(["expected_documents"]))
    if isinstance(value, dict):
        return expectations.grades(value.items())
    if isinstance(value, list):
        for number, name in enumerate(value):
            if isinstance(name, dict):
                raise Fault(
                    "expected text. Put quotes around a name that holds `: `. To give grades, "
                    "write a mapping and no list, as in {a.pdf: 2, b.pdf: 1}",
                    [number],
                )
    return value


def _unlabelled(entry: CaseEntry, case: Case) -> InputError | None:
    if any(getattr(case, key) for key in EXPECTATIONS):
        return None
    if case.grades:
        problem = "every grade is 0. Name a relevant document"
        return entry.error(["expected_documents"], f"{problem}, or {_OTHER_EXPECTATIONS}")
    key = next((key for key in EXPECTATIONS[:3] if key in entry.values), "expected_documents")
    if key != "expected_documents":
        return entry.error([key], "this is empty, and the case expects nothing else. Fill it in.")
    return entry.error(
        [key], f"this is empty. Name at least one document, or {_OTHER_EXPECTATIONS}"
    )
