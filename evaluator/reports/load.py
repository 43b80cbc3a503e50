"""Reads a JSON report, be it ragsnap's or RAGChecker's."""

import json
import shlex
from pathlib import Path

from pydantic import ValidationError

from ...store.userfiles.text import read_text
from ...traffic.errors import InputError
from ...traffic.text import printable
from . import ragchecker
from .model import FORMAT_VERSION, Report


def load_report(path: Path) -> Report:
    """Load the report of one version."""
    first, *others = load_versions(path)
    if others:
        raise InputError(
            f"{path} holds the query modes {_modes([first, *others])}. "
            f"Choose one, as in {shlex.quote(f'{path}#{first.configuration.query_mode}')}."
        )
    return first


def load_versions(path: Path) -> list[Report]:
    """Load a report for each query mode in the file. `report.json#hybrid` names one of them."""
    name, _, mode = path.name.rpartition("#")
    if not name or path.exists():
        return _read(path)
    file = path.parent / name
    reports = _read(file)
    chosen = [report for report in reports if report.configuration.query_mode == mode]
    if not chosen:
        raise InputError(f"{file} has no query mode '{mode}'. It has: {_modes(reports)}.")
    return chosen


def _modes(reports: list[Report]) -> str:
    return ", ".join(report.configuration.query_mode or "none" for report in reports)


def _refuse_overview(path: Path, data: object) -> None:
    """The JSON of an experiment lies among the reports, and is easily taken for one."""
    match data:
        case {"comparisons": list(), "versions": list(versions)}:
            named = [each for each in versions if isinstance(each, dict) and each.get("path")]
            files = [printable(f"{each['path']} ({each.get('label')})") for each in named]
            raise InputError(
                f"{path} is not a report of one version: it compares several. "
                + "\n  ".join(["Name the report of one of them.", *files])
            )


def _read(path: Path) -> list[Report]:
    try:
        data = json.loads(read_text(path))
        version = data.get("formatVersion") if isinstance(data, dict) else None
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise InputError(f"{path} has the newer report format {version}. Upgrade ragsnap.")
        _refuse_overview(path, data)
        if ragchecker.is_nested(data):
            reports = ragchecker.by_mode(data)
        else:
            reports = [Report.model_validate(data)]
    except json.JSONDecodeError as error:
        raise InputError(_not_json(path, error)) from None
    except (ValueError, RecursionError) as error:
        detail = f": {_fault(error)}" if isinstance(error, ValidationError) else ""
        raise InputError(
            f"{path} is not a report of `ragsnap eval` or RAGChecker{detail}."
        ) from None
    if any(not each.results or len(each.by_id()) != len(each.results) for each in reports):
        raise InputError(
            f"{path} has no results, or two with one id, so its cases cannot be paired."
        )
    return reports


def _not_json(path: Path, error: json.JSONDecodeError) -> str:
    if path.suffix != ".json":
        return f"{path}, line {error.lineno}: this is not JSON. Name a report's .json file."
    mend = "Restore the file, or run the evaluation again."
    if not error.doc.strip():
        return f"{path} is empty. {mend}"
    return f"{path}, line {error.lineno}: the JSON is cut off or damaged here. {mend}"


def _fault(error: ValidationError) -> str:
    """Word the first fault without the names of classes, which the file's reader does not know."""
    fault = error.errors()[0]
    location = printable(".".join(str(part) for part in fault["loc"] if part != "builtIn"))
    subject = f"`{location}`" if location else "its content"
    match fault["type"]:
        case "missing":
            return f"it has no {subject}"
        case "model_type" | "dict_type":
            return f"{subject} should be a JSON object"
    return f"{subject} is wrong ({fault['msg']})"
