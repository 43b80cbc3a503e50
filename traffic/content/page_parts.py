"""All that a reader sees of a page, for a diff and the viewer. Scores use only the main text.

Like `main_text`, this runs in the process of `store.page_text`.
"""

from dataclasses import dataclass
from typing import Any

from ..messages import Response
from .escapes import as_unicode
from .main_text import FRAME, is_html, main_text

_UNSEEN = "//head | //script | //style | //template | //noscript | //svg"
_NAMES = "concat(' ', @id, ' ', @class, ' ', @itemprop)"
_COMMENTS = (
    f"//body//*[re:test({_NAMES}, '[ _-](comment(s|list)?|kommentare?|repl(y|ies))([ _-]|$)', 'i')]"
    # Blogs write "comments-open" and the like on what holds the whole page.
    "[not(self::main or .//main or .//h1)]"
)
_REGEXES = {"re": "http://exslt.org/regular-expressions"}
_BLOCKS = (
    "address", "article", "blockquote", "br", "dd", "div", "dt", "figcaption", "footer", "h1", "h2",
    "h3", "h4", "h5", "h6", "header", "li", "main", "option", "p", "pre", "section", "td", "th",
)  # fmt: skip


@dataclass(frozen=True, slots=True)
class PageParts:
    main: str
    title: str = ""
    comments: str = ""
    body: str = ""  # every line but for comments, menus and footers, so the main text too

    @property
    def said(self) -> str:
        return "\n".join(filter(None, (self.title, self.main, self.comments)))


def page_parts(answer: Response) -> PageParts | None:
    """Return None for what has no text, such as a picture or a scan."""
    from lxml.html import HTMLParser, document_fromstring

    main = main_text(answer)
    if main is None or not is_html(answer):
        return None if main is None else PageParts(main)
    # The element at the end keeps a page with none from being an error.
    markup = f"{as_unicode(answer.headers, answer.body)}<p>".encode("utf-8", "replace")
    page = document_fromstring(markup, HTMLParser(encoding="utf-8"))
    title = " ".join((page.findtext("head/title") or "").split())
    for element in page.iter():
        element.text, element.tail = _unwrapped(element.text), _unwrapped(element.tail)
    for element in page.iter(*_BLOCKS):
        element.text, element.tail = f"\n{element.text}", f"\n{element.tail}"
    _taken(page, _UNSEEN)
    comments = _taken(page, _COMMENTS)
    _taken(page, FRAME)
    return PageParts(main, title, comments, _lines(page.text_content()))


def _unwrapped(text: str | None) -> str:
    """A line break in the markup is a space on the page, and lxml takes no control character."""
    return "".join(each if each.isprintable() else " " for each in text or "")


def _taken(page: Any, path: str) -> str:
    """Remove these elements, and return their text."""
    texts = []
    for element in page.xpath(path, namespaces=_REGEXES):
        if page in element.iterancestors():  # or else it went with one around it
            texts.append(element.text_content())
            element.drop_tree()
    return _lines("\n".join(texts))


def _lines(text: str) -> str:
    return "\n".join(filter(None, (" ".join(line.split()) for line in text.splitlines())))
