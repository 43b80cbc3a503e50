"""Cases that Python hands over, as `Case` objects or as dicts with a case file's keys."""

import math
from collections.abc import Iterable, Iterator, Mapping, Set
from typing import Any

from ...traffic.errors import InputError
from .case import Case, Found
from .columns import ColumnReader
from .entries import CaseEntry, cases_of


def cases_in_list(given: Any, columns: ColumnReader) -> Iterator[Found]:
    if hasattr(given, "columns") and hasattr(given, "to_dict"):  # a DataFrame of pandas
        given = given.to_dict("records")
    if not isinstance(given, Iterable) or isinstance(given, Mapping | Case):
        raise InputError(f"The cases are a path or a list, and this is {type(given).__name__}.")
    items = [_item(each, index) for index, each in enumerate(given)]
    read = cases_of([item for item in items if isinstance(item, CaseEntry)], columns)
    return (item if isinstance(item, Found) else next(read) for item in items)


def _item(given: object, index: int) -> Found | CaseEntry:
    place = f"cases[{index}]"
    if isinstance(given, Case):
        unlabelled = InputError(f"{place} expects nothing. Label it, or pass unlabelled=True.")
        return Found(given, place, None if given.is_labelled else unlabelled)
    if not isinstance(given, Mapping):
        raise InputError(
            f"{place}: expected a dict with `id`, `prompt` and what is expected, such as "
            f"`expected_documents`. This is {type(given).__name__}."
        )
    values = {str(key): _as_in_a_file(value) for key, value in given.items() if not _blank(value)}
    return CaseEntry(values, lambda _: place)


def _blank(value: object) -> bool:
    """pandas has NaN in an empty cell, which must not become the text `nan`."""
    return value is None or (isinstance(value, float) and math.isnan(value))


def _as_in_a_file(value: Any) -> Any:
    if hasattr(value, "tolist"):  # NumPy
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _as_in_a_file(item) for key, item in value.items()}
    if isinstance(value, Set):
        value = sorted(value, key=str)
    if isinstance(value, list | tuple):
        return [_as_in_a_file(item) for item in value]
    return str(value) if type(value) in (int, float) else value
