"""What a page says, without its markup, menus and footers.

The libraries can take minutes over an odd page, so `store.page_text` runs this in a process that
has a time limit. They are given the page itself and never a URL, so they fetch nothing.
"""

from collections.abc import Callable
from io import BytesIO

from ..messages import Response, media_type
from .escapes import as_unicode

_HTML = ("text/html", "application/xhtml+xml")
# trafilatura leaves these out of a long page by itself, but keeps them in a short one.
FRAME = "//nav | //body/header | //footer | //aside"

PageReader = Callable[[Response], str]  # gives the main text of a page, or raises `NoText`


class NoText(Exception):
    """A page's text cannot be had. The message is a clause that says why."""


def main_text(answer: Response) -> str | None:
    """Return a page's main text, or None for what has none, such as a picture or a scan."""
    kind = media_type(answer.headers)
    if answer.body.startswith(b"%PDF-"):
        return _of_pdf(answer.body) or None
    if is_html(answer):
        return _of_html(as_unicode(answer.headers, answer.body))
    if kind.startswith("text/") or kind.endswith(("json", "xml")):
        return as_unicode(answer.headers, answer.body)
    return None


def is_html(answer: Response) -> bool:
    kind = media_type(answer.headers)
    is_markup = kind in _HTML or (not kind and answer.body.lstrip().startswith(b"<"))
    return is_markup and not answer.body.startswith(b"%PDF-")


def _of_html(html: str) -> str:
    from trafilatura import extract

    # Without the doctype, trafilatura takes a bare `<p>` for no HTML at all.
    page = f"<!DOCTYPE html>{html}"
    return extract(page, include_comments=False, prune_xpath=FRAME) or ""


def _of_pdf(body: bytes) -> str:
    from pypdf import PdfReader

    return "\n".join(page.extract_text() for page in PdfReader(BytesIO(body)).pages).strip()
