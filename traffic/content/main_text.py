"""What a page says, without its markup, menus and footers.

The libraries can take minutes over an odd page, so `store.page_text` runs this in a process that
has a time limit. They are given the page itself and never a URL, so they fetch nothing.
"""

from collections.abc import Callable
from contextlib import suppress
from email.message import Message
from io import BytesIO

from ..messages import Response, header, media_type

_HTML = ("text/html", "application/xhtml+xml")
# trafilatura leaves these out of a long page by itself, but keeps them in a short one.
_FRAME = "//nav | //body/header | //footer | //aside"

PageReader = Callable[[Response], str]  # gives the main text of a page, or raises `NoText`


class NoText(Exception):
    """A page's text cannot be had. The message is a clause that says why."""


def main_text(answer: Response) -> str | None:
    """Return a page's main text, or None for what has none, such as a picture or a scan."""
    kind = media_type(answer.headers)
    if answer.body.startswith(b"%PDF-"):
        return _of_pdf(answer.body) or None
    if kind in _HTML or (not kind and answer.body.lstrip().startswith(b"<")):
        return _of_html(_decoded(answer))
    if kind.startswith("text/") or kind.endswith(("json", "xml")):
        return _decoded(answer)
    return None


def _decoded(answer: Response) -> str:
    from trafilatura.utils import decode_file

    message = Message()
    message["content-type"] = header(answer.headers, "content-type")
    with suppress(LookupError, UnicodeError):
        return answer.body.decode(message.get_content_charset("utf-8"))
    return decode_file(answer.body)


def _of_html(html: str) -> str:
    from trafilatura import extract

    # Without the doctype, trafilatura takes a bare `<p>` for no HTML at all.
    page = f"<!DOCTYPE html>{html}"
    return extract(page, include_comments=False, prune_xpath=_FRAME) or ""


def _of_pdf(body: bytes) -> str:
    from pypdf import PdfReader

    return "\n".join(page.extract_text() for page in PdfReader(BytesIO(body)).pages).strip()
