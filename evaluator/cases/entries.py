"""Makes cases of the keys and values that users write."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from ...store.userfiles.yamlfile import Document, Location, complaint
from ...traffic.errors import InputError
from ...traffic.text import first_few, printable
from . import expectations
from .case import Case, Found, id_from_question
from .cells import is_left_empty, is_quoted_list, read_documents
from .columns import EXPECTATIONS, EXTRA, REPEATABLE, ColumnReader
from .expectations import Fault

_log = logging.getLogger("ragsnap")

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
    extra: dict[str, Any] = field(default_factory=dict)

    def error(self, location: Location, problem: str) -> InputError:
        return InputError(f"{self.place(location)}: {location[0]}: {problem}")


def cases_in(documents: Iterable[Document], columns: ColumnReader) -> Iterator[Found]:
    """Yield the cases of documents that each hold one case or a list of them."""
    entries = [_entry(each, place) for each in documents for place in _places(each, columns)]
    return cases_of(entries, columns)


def _places(document: Document, columns: ColumnReader) -> list[Location]:
    value = document.value
    if isinstance(value, list):
        return [(number,) for number in range(len(value))]
    if not isinstance(value, dict):
        raise document.error(
            (),
            "expected a list of cases, each with a `prompt` and what is expected, "
            f"such as `expected_documents`. {_FIRST_LABELS}",
        )
    # The list may stand under a key of any name, beside a title or a version.
    lists = [
        key
        for key, items in value.items()
        if isinstance(items, list) and columns.key_of(key) != "history"
        if any(isinstance(item, dict) for item in items) or (not items and len(value) == 1)
    ]
    beside = [key for key in value if key not in lists]
    if not lists or any(columns.key_of(key) in ("prompt", *EXPECTATIONS) for key in beside):
        return [()]
    if len(lists) > 1:
        raise document.error(
            [lists[1]], f"'{lists[0]}' and '{lists[1]}' could each be the cases. Keep one list."
        )
    if beside:
        left = printable(first_few(beside))
        _log.warning("%s: read '%s', and left out %s.", document.path, printable(lists[0]), left)
    return [(lists[0], number) for number in range(len(value[lists[0]]))]


def cases_of(entries: Sequence[CaseEntry], columns: ColumnReader) -> Iterator[Found]:
    """Yield the cases of entries whose keys are as a file spells them."""
    places: dict[str, str] = {}
    for entry in entries:
        places |= {name: entry.place([name]) for name in entry.values if name not in places}
    keys = columns.read(places)
    return (case_of(_renamed(entry, keys)) for entry in entries)


def _renamed(entry: CaseEntry, keys: Mapping[str, str]) -> CaseEntry:
    values: dict[str, Any] = {}
    written: dict[str | int, str] = {}
    for name, value in entry.values.items():
        if (key := keys[name]) == EXTRA or (key in values and is_left_empty(value)):
            continue
        if is_left_empty(values.get(key)):
            values[key], written[key] = value, name
        elif key in REPEATABLE:
            values[key] = _items(key, values[key], entry) + _items(key, value, entry)
        else:
            raise entry.error([name], f"this is given twice, also as '{written[key]}'. Remove one.")
    return CaseEntry(
        values,
        lambda part: entry.place([*(written.get(key, key) for key in part[:1]), *part[1:]]),
        {name: value for name, value in entry.values.items() if keys[name] == EXTRA},
    )


def _items(key: str, value: object, entry: CaseEntry) -> list[Any]:
    if key == "expected_documents":
        value = _value(CaseEntry({key: value}, entry.place), key)
    return value if isinstance(value, list) else [value]


def _entry(document: Document, start: Location) -> CaseEntry:
    values = document.at(start)
    if not isinstance(values, dict):
        raise document.error(start, "expected lines of the form `key: value`.")
    return CaseEntry(values, lambda part: f"{document.path}, line {document.line((*start, *part))}")


def case_of(entry: CaseEntry) -> Found:
    values = {
        key: _value(entry, key)
        for key, value in entry.values.items()
        if key == "prompt" or not (is_left_empty(value) or value == [""])
    }
    try:
        case = Case.model_validate({"id": "?", EXTRA: entry.extra} | values)
    except ValidationError as error:
        location, problem = complaint(error, Case)
        raise InputError(f"{entry.place(location)}: {problem}") from None
    for key in ("expected_documents", "expected_text"):
        if case.expect_nothing and getattr(case, key):
            raise entry.error(
                ["expect_nothing"],
                f"nothing should be retrieved, yet `{key}` says that something should. Remove one.",
            )
    if "id" not in values:
        case = case.model_copy(update={"id": id_from_question(case)})
    return Found(case, entry.place(()), _unlabelled(entry, case), "id" in values)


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
