"""What the pages that grade have in common: a case's and the sample's."""

from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryFile

from aiohttp import web

from ...store.files import cannot_write
from ...traffic.errors import InputError


def grade_in(form: Mapping[str, object], name: str) -> int | None:
    try:
        return None if form[name] == "" else int(str(form[name]))
    except (KeyError, ValueError):
        raise web.HTTPBadRequest(text=f"`{name}` must be a grade, or empty for none.") from None


def is_from_script(request: web.Request) -> bool:
    return request.headers.get("Accept") == "text/plain"


def check_seen(there: int | None, seen: int | None, given: int | None) -> None:
    """A grade replaces only the one that its giver has seen."""
    if there not in (seen, given, None):
        raise InputError(
            f"This item was graded {there} elsewhere in the meantime. "
            "Grade it again to replace that, or go on to the next."
        )


def why_unwritable(path: Path) -> str:
    """Try a sheet before anybody spends time on it, and leave nothing behind."""
    if path.suffix.lower() != ".csv":
        return f"Grades are written as CSV, so {path} must end in .csv. Save it as CSV UTF-8."
    try:
        if path.exists():
            path.open("r+b").close()
        TemporaryFile(dir=next(each for each in path.absolute().parents if each.exists())).close()
    except OSError as error:
        return str(cannot_write(path, error))
    return ""
