"""Finds a record's page, and saves its three files."""

from datetime import datetime, timedelta
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryFile

from ...store.files import cannot_write, write_text
from ...traffic.errors import InputError
from ..reports.base import Saveable
from ..reports.model import Report
from .blocks import Page
from .console import to_text
from .html import to_fragment, to_html
from .markdown import to_markdown


def page_of(record: Saveable) -> Page:
    page: Page = import_module(f".{record.builder}", __package__).page(record)
    return page


def text_of(record: Saveable) -> str:
    """Return what the console shows of the record."""
    return to_text(page_of(record))


def fragment_of(record: Saveable) -> str:
    """Return the record as HTML for a notebook."""
    return to_fragment(page_of(record))


def writable(folder: Path) -> Path:
    """Check the folder before the work is done, and its quota spent."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(
            f"Cannot write to the folder {folder}: {error.strerror}. Choose another with --output."
        ) from None
    return folder


def _claim(folder: Path, prefix: str) -> tuple[Path, datetime]:
    """Create `<prefix>_YYYYMMDD_HHMMSS.json`. If this second is taken, the next one is used."""
    writable(folder)
    moment = datetime.now().astimezone()
    while True:
        path = folder / f"{prefix}_{moment:%Y%m%d_%H%M%S}.json"
        try:
            path.touch(exist_ok=False)
        except FileExistsError:
            moment += timedelta(seconds=1)
        except OSError as error:
            raise cannot_write(path, error) from None
        else:
            return path, moment


def save(record: Saveable, folder: Path) -> Path:
    """Write the record as JSON, Markdown and HTML, and return the path of the JSON."""
    path, moment = _claim(folder, record.prefix)
    if isinstance(record, Report):
        record.timestamp = moment.isoformat(timespec="seconds")
    try:
        write_text(path, record.as_json())
    except BaseException:
        path.unlink(missing_ok=True)  # It is still empty, and would pass for the newest report.
        raise
    page = page_of(record)
    write_text(path.with_suffix(".md"), to_markdown(page))
    write_text(path.with_suffix(".html"), to_html(page))
    return path
