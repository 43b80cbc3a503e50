"""Test cases, from a file in one of several formats, or from a folder of such files."""

import json
import logging
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Literal
from unicodedata import normalize

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from ..proxy.yamlfile import AliasBudget, Document, Location, load_yaml
from ..store.files import read_text
from ..traffic.errors import InputError
from ..traffic.rules import Model, Several
from ..traffic.text import printable
from .casefiles.cells import read_names, read_turns
from .casefiles.jsonfile import NotJson, load_json, load_json_lines
from .casefiles.tables import read_rows

_log = logging.getLogger("ragsnap")

_SPREADSHEETS = (".xlsx", ".xls", ".ods", ".numbers")
_UNLABELLED = (
    "expected_documents: this is empty. Name at least one document, or give the case "
    "`expected_text`, `expected_answer` or `expect_nothing: true`."
)
_CASE_KEY = re.compile(r"""(?:^|[{,])[ \t-]*["']?(id|prompt|expect\w+)["']? *:""", re.MULTILINE)
_INVISIBLE = " \t\n\xa0\u200b\u200e\u200f\u202f\ufeff"


def clean(text: str) -> str:
    return normalize("NFC", text).replace("\xa0", " ").strip(_INVISIBLE)


def _text(value: object) -> object:
    if isinstance(value, dict):
        raise ValueError("expected text. Put quotes around text that holds `: ` or starts with {")
    if value is None or (isinstance(value, str) and not clean(value)):
        raise ValueError("this is empty. Fill it in, or remove the case")
    return clean(value) if isinstance(value, str) else value


Text = Annotated[str, BeforeValidator(_text)]


class Turn(Model):
    role: Literal["user", "assistant", "system"]
    content: Text


def _turns(value: object) -> object:
    if value is None:
        return []
    return read_turns(value) if isinstance(value, str) else value


def _turn(value: object) -> object:
    if isinstance(value, list):
        raise ValueError('write each turn as {"role": "user", "content": "..."}')
    return {"role": "user", "content": value} if isinstance(value, str) else value


class Case(Model):
    id: Text
    prompt: Text
    expected_documents: Several[Text] = ()  # those that are relevant
    # Each name whose grade is not 1. Those with 0 are judged, and are not among the expected.
    grades: dict[Text, Annotated[int, Field(ge=0)]] = Field(default_factory=dict)
    expected_text: Several[Several[Text]] = ()  # the wordings of each passage
    expected_answer: Several[Text] = ()  # its wordings
    expect_nothing: bool = False
    tags: Several[Text] = ()
    notes: Annotated[str, AfterValidator(clean)] | None = None
    history: Annotated[
        Several[Annotated[Turn, BeforeValidator(_turn)]], BeforeValidator(_turns)
    ] = ()
    # The names are ids. A report keeps this as its `match`, so that all its readers follow it.
    names_are_ids: bool = False

    @model_validator(mode="before")
    @classmethod
    def _take_grades_apart(cls, value: object) -> object:
        if not isinstance(value, dict) or not isinstance(value.get("expected_documents"), dict):
            return value
        grades = {name: int(grade) for name, grade in value["expected_documents"].items()}
        return value | {
            "expected_documents": [name for name, grade in grades.items() if grade],
            "grades": {name: grade for name, grade in grades.items() if grade != 1},
        }

    @property
    def is_labelled(self) -> bool:
        labels = self.expected_documents, self.grades, self.expected_text, self.expected_answer
        return any(labels) or self.expect_nothing

    @property
    def judges_documents(self) -> bool:
        """Say whether the case is scored by the names of documents, or still waits for labels."""
        return bool(self.expected_documents or self.grades) or not self.is_labelled

    @property
    def turns(self) -> list[dict[str, str]]:
        return [turn.model_dump() for turn in self.history]


@dataclass(frozen=True)
class _Found:
    case: Case
    line: int
    unlabelled: InputError | None = None  # raised if the caller needs expectations


def _cases_in(documents: Iterable[Document]) -> Iterator[_Found]:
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
                    "expected a list of cases, each with `id`, `prompt` and `expected_documents`.",
                )
        for place in places:
            _split_lone_string(document, place)
            case = document.validated(Case, place)
            fault = None
            if not case.is_labelled:
                fault = document.error((*place, "expected_documents"), _UNLABELLED)
            yield _Found(case, document.line(place), fault)


def _split_lone_string(document: Document, place: Location) -> None:
    entry = document.at(place)
    if isinstance(entry, dict) and isinstance(text := entry.get("expected_documents"), str):
        place = (*place, "expected_documents")
        try:
            names = read_names(text, f"{document.path}, line {document.line(place)}")
        except ValueError as error:
            raise document.error(place, f"expected_documents: {error}.") from None
        entry["expected_documents"] = names


def _yaml(file: Path, budget: AliasBudget) -> Iterable[_Found]:
    return _cases_in(load_yaml(file, all_text=True, budget=budget))


def _json(file: Path, budget: AliasBudget) -> Iterable[_Found]:
    try:
        return _cases_in(load_json(file))
    except NotJson as fault:
        # Typed JSON often has trailing commas or comments, which YAML allows.
        try:
            found = list(_yaml(file, budget))
        except InputError:
            raise fault from None
        _log.warning("%s The file was read as YAML instead.", fault)
        return found


def _json_lines(file: Path, budget: AliasBudget) -> Iterable[_Found]:
    return _cases_in(load_json_lines(file))


def _table(file: Path, budget: AliasBudget) -> Iterable[_Found]:
    return _cases_in(read_rows(file))


def _queries_or_yaml(file: Path, budget: AliasBudget) -> Iterable[_Found]:
    """Read one query from each line, unless the text has the keys of a case."""
    text = read_text(file)
    if len(set(_CASE_KEY.findall(text))) > 1:
        return _yaml(file, budget)
    found: dict[str, _Found] = {}
    for line, query in enumerate(text.split("\n"), 1):
        if query.startswith("# ") or not (query := clean(query)):
            continue
        if query in found:
            _log.warning("%s, line %d repeats line %d: asked once.", file, line, found[query].line)
            continue
        # The id depends on the query alone, so judgements outlive edits to the file.
        case = Case(id=f"q-{sha256(query.encode()).hexdigest()[:10]}", prompt=query)
        found[query] = _Found(case, line)
    return found.values()


_READERS: dict[str, Callable[[Path, AliasBudget], Iterable[_Found]]] = {
    ".yaml": _yaml,
    ".yml": _yaml,
    ".json": _json,
    ".jsonl": _json_lines,
    ".ndjson": _json_lines,
    ".csv": _table,
    ".tsv": _table,
}


def load_cases(path: Path, *, unlabelled: bool = False) -> list[Case]:
    """Load a file or folder. With `unlabelled`, a case needs no more than its query."""
    if not path.exists():
        raise InputError(
            f"There is no case file {path}. Name a YAML, JSON or CSV file, or a folder of them."
        )
    if path.suffix.lower() in _SPREADSHEETS and not path.is_dir():
        raise InputError(f"{path} is a spreadsheet. Save it as CSV.")
    seen: dict[str, str] = {}
    cases = []
    budget = AliasBudget()
    for file in _files_in(path) if path.is_dir() else [path]:
        read = _READERS.get(file.suffix.lower(), _queries_or_yaml if unlabelled else _yaml)
        for found in read(file, budget):
            if found.unlabelled and not unlabelled:
                raise found.unlabelled
            case, place = found.case, f"{file}, line {found.line}"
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
    if all(re.fullmatch(r"\d+[.,]0+", case.id) for case in cases):
        _log.warning(
            "%s: ids such as '%s' are kept as written. To match a report whose ids are whole "
            "numbers, remove the decimals.",
            path,
            cases[0].id,
        )
    return cases


def _files_in(folder: Path) -> list[Path]:
    """Return the case files in a folder and below it, and name the others in a warning."""
    files, others = [], []
    for file in sorted(folder.rglob("*")):
        name = file.relative_to(folder)
        # Editors and Office leave hidden and `~$` files beside the real ones.
        is_hidden = any(part.startswith((".", "~$")) for part in name.parts)
        if is_hidden or (file.is_dir() and not file.is_symlink()):
            continue
        if _is_case_file(file):
            files.append(file)
        else:
            others.append(name)
    if others:
        _log.warning(
            "%s: left out %s. A case file has `expected_documents`, and ends in one of %s.",
            printable(str(folder)),
            printable(", ".join(_abridged(others))),
            ", ".join(_READERS),
        )
    return files


def _is_case_file(file: Path) -> bool:
    reader = _READERS.get(file.suffix.lower())
    if reader is _json_lines:
        # A corpus or a log in JSON Lines often lies beside the cases.
        return "expected_documents" in read_text(file)
    return reader is not None


def _abridged(files: list[Path]) -> Iterator[str]:
    """Name each file, but a crowd of one type in one folder as `corpus/*.md (14 files)`."""
    kinds = defaultdict(list)
    for file in files:
        kinds[file.with_name(f"*{file.suffix}")].append(file.as_posix())
    for pattern, names in kinds.items():
        if len(names) > 5:
            yield f"{pattern.as_posix()} ({len(names)} files)"
        else:
            yield from names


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
    if path.is_dir() or path.suffix.lower() in (*_READERS, *_SPREADSHEETS):
        queries = [case.prompt for case in load_cases(path, unlabelled=True)]
    else:
        queries = [clean(line) for line in read_text(path).split("\n") if not line.startswith("# ")]
    if not any(queries):
        raise InputError(f"{path} holds no query. Write one on each line.")
    return list(dict.fromkeys(filter(None, queries)))
