"""Test cases, from YAML, from CSV, or from a folder of such files."""

import json
from collections.abc import Iterable, Iterator
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Any, Literal
from unicodedata import normalize

from pydantic import AfterValidator, BeforeValidator, ValidationError

from ..proxy.yamlfile import AliasBudget, complaint, load_yaml
from ..store.files import read_text
from ..traffic.errors import InputError
from ..traffic.rules import Model, Several
from .cases_csv import read_rows, split_names

TABLE_SUFFIXES = (".csv", ".tsv")
CASE_SUFFIXES = (".yaml", ".yml", ".json", *TABLE_SUFFIXES)
_INVISIBLE = " \t\n\xa0\u200b\u200e\u200f\u202f\ufeff"


def clean(text: str) -> str:
    return normalize("NFC", text).replace("\xa0", " ").strip(_INVISIBLE)


def _text(value: object) -> object:
    if isinstance(value, dict):
        raise ValueError("expected text. Put quotes around text that holds `: ` or starts with {")
    if value is None or (isinstance(value, str) and not clean(value)):
        raise ValueError("this is empty. Fill it in, or remove the case")
    return clean(value) if isinstance(value, str) else value


def _some(names: tuple[str, ...]) -> tuple[str, ...]:
    if not names:
        raise ValueError("this is empty. Name at least one document, or remove the case")
    return names


Text = Annotated[str, BeforeValidator(_text)]


class Turn(Model):
    role: Literal["user", "assistant", "system"]
    content: Text


def _names(value: object) -> object:
    return split_names(value) if isinstance(value, str) else value


def _turn(value: object) -> object:
    return {"role": "user", "content": value} if isinstance(value, str) else value


class Case(Model):
    id: Text
    prompt: Text
    expected_documents: Annotated[Several[Text], BeforeValidator(_names), AfterValidator(_some)]
    notes: str | None = None
    history: Several[Annotated[Turn, BeforeValidator(_turn)]] = ()

    @property
    def turns(self) -> list[dict[str, str]]:
        return [turn.model_dump() for turn in self.history]


def load_cases(path: Path) -> list[Case]:
    if not path.exists():
        raise InputError(
            f"There is no case file {path}. Name a YAML or CSV file, or a folder of them."
        )
    seen: dict[str, str] = {}
    cases = []
    budget = AliasBudget()
    for file in _files(path):
        found = _table(file) if file.suffix.lower() in TABLE_SUFFIXES else _yaml(file, budget)
        for line, case in found:
            place = f"{file}, line {line}"
            if case.id in seen:
                raise InputError(
                    f"{place}: the id '{case.id}' is already used in {seen[case.id]}. Rename one."
                )
            seen[case.id] = place
            cases.append(case)
    if not cases:
        raise InputError(
            f"{path} holds no case. A case has `id`, `prompt` and `expected_documents`."
        )
    return cases


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
            raise InputError(f"{path} is a spreadsheet. Save it as CSV.")
        return [path]
    # Editors and Office leave hidden and `~$` files beside the real ones.
    return sorted(
        file
        for file in path.rglob("*")
        if file.suffix.lower() in CASE_SUFFIXES
        and not any(part.startswith((".", "~$")) for part in file.relative_to(path).parts)
    )


def _yaml(file: Path, budget: AliasBudget) -> Iterator[tuple[int, Case]]:
    for document in load_yaml(file, all_text=True, budget=budget):
        entries: list[tuple[tuple[str | int, ...], Any]]
        match document.value:
            case list(values):
                entries = [((number,), value) for number, value in enumerate(values)]
            case {"cases": list(values), **rest} | {"testcases": list(values), **rest} if not rest:
                (key,) = document.value
                entries = [((key, number), value) for number, value in enumerate(values)]
            case dict():
                entries = [((), document.value)]
            case _:
                raise document.error((), "expected a list of cases, each starting with `- id:`.")
        for place, value in entries:
            try:
                yield document.line(place), Case.model_validate(value)
            except ValidationError as error:
                inner, message = complaint(error, Case)
                raise document.error((*place, *inner), message) from None


def _table(file: Path) -> Iterator[tuple[int, Case]]:
    for line, row in read_rows(file):
        try:
            yield line, Case.model_validate(row)
        except ValidationError as error:
            _, message = complaint(error, Case)
            raise InputError(f"{file}, line {line}: {message}") from None


def cases_hash(cases: Iterable[Case]) -> str:
    """Hash what is asked and expected. Order, notes and the file's format do not count."""
    facts = sorted(
        json.dumps([c.id, c.prompt, sorted(c.expected_documents), c.turns]) for c in cases
    )
    return sha256("\n".join(facts).encode()).hexdigest()


def load_queries(path: Path) -> list[str]:
    """Return each distinct query of a file with one a line, or the prompts of a case file."""
    if path.is_dir() or path.suffix.lower() in CASE_SUFFIXES:
        queries = [case.prompt for case in load_cases(path)]
    else:
        queries = [clean(line) for line in read_text(path).split("\n") if not line.startswith("# ")]
    if not any(queries):
        raise InputError(f"{path} holds no query. Write one on each line.")
    return list(dict.fromkeys(filter(None, queries)))
