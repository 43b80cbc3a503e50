"""Saves generated cases, and never at the cost of what a file held before."""

import sys
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

import yaml

from ....store.files import write_text
from ....traffic.errors import InputError
from ....traffic.text import count
from ...cases.case import Case

MARK = "# Written by a model, with `ragsnap cases generate`."
_MEND = "Name another file with -o, or replace it with --force."


def check_place(path: Path, *, force: bool) -> None:
    """Refuse a file that may not be written, before any call is paid for."""
    if path.suffix.lower() not in (".yaml", ".yml") or path.is_dir():
        raise InputError(f"Cases are written as YAML, so {path} will not do. Use -o cases.yaml.")
    if not force:
        _earlier_cases(path)


def save(path: Path, cases: Sequence[Case], *, force: bool) -> None:
    entries = [_entry(case) for case in cases]
    if not force and (lost := [each for each in _earlier_cases(path) if each not in entries]):
        raise InputError(
            f"{path} has {count(len(lost), 'case')} that this run did not give, so it was left "
            f"alone. {_MEND} No answer is paid for again."
        )
    body = "\n".join(
        yaml.safe_dump([entry], allow_unicode=True, sort_keys=False, width=sys.maxsize)
        for entry in entries
    )
    write_text(path, f"{_heading(body)}\n{body}")


def _entry(case: Case) -> dict[str, object]:
    return {
        "id": case.id,
        "prompt": case.prompt,
        "expected_documents": list(case.expected_documents),
        "expected_text": [wordings[0] for wordings in case.expected_text],
        "expected_answer": list(case.expected_answer),
        "tags": list(case.tags),
    }


def _heading(body: str) -> str:
    """The checksum shows whether someone has since corrected, added or removed a case."""
    return f"{MARK} Edit freely. ({sha256(body.encode()).hexdigest()[:12]})"


def _earlier_cases(path: Path) -> list[object]:
    """Return the cases of a file that is just as it was generated, and refuse any other."""
    try:
        heading, _, body = path.read_text(encoding="utf-8", errors="replace").partition("\n")
    except FileNotFoundError:
        return []
    except OSError as error:
        raise InputError(f"Cannot use {path}: {error.strerror}. Name another with -o.") from None
    if heading != _heading(body):
        state = "was edited since it was generated" if MARK in heading else "exists already"
        raise InputError(f"{path} {state}. {_MEND}")
    return list(yaml.safe_load(body))
