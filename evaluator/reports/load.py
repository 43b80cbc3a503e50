"""Reads a JSON report, be it ragsnap's or RAGChecker's."""

import json
from pathlib import Path

from pydantic import ValidationError

from ...store.files import read_text
from ...traffic.errors import InputError
from .model import FORMAT_VERSION, Report


def load_report(path: Path) -> Report:
    try:
        data = json.loads(read_text(path))
        version = data.get("formatVersion") if isinstance(data, dict) else None
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise InputError(f"{path} has the newer report format {version}. Upgrade ragsnap.")
        report = Report.model_validate(data)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}, line {error.lineno}: this is not JSON. Name a report's .json file."
        ) from None
    except (ValueError, RecursionError) as error:
        detail = ""
        if isinstance(error, ValidationError):
            fault = error.errors()[0]
            location = ".".join(map(str, fault["loc"]))
            detail = f" ({location}: {fault['msg']})"
        raise InputError(
            f"{path} is not a report of `ragsnap eval` or RAGChecker{detail}."
        ) from None
    if not report.results or len(report.by_id()) != len(report.results):
        raise InputError(
            f"{path} has no results, or two with one id, so its cases cannot be paired."
        )
    return report
