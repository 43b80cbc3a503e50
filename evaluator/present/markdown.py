"""Draws blocks as Markdown, in which no text is taken for markup."""

import html
import re
from collections.abc import Iterable, Iterator
from urllib.parse import quote

from ...traffic.text import printable
from . import blocks as b

_MARKUP = re.compile(
    r"[\\`*\[\]|#~$]|(?<![^\W_])_|_(?![^\W_])"  # anywhere
    r"|^[-+=](?![\d.])|^\d+[.)](?!\S)"  # what would begin a list, or underline a heading
)


def to_markdown(page: b.Page) -> str:
    return "\n\n".join([f"# {_escaped(page.title)}", *_all(page.blocks, 2)]) + "\n"


def _escaped(text: str) -> str:
    """Return the text as one line that no Markdown renderer takes for markup."""
    text = printable(" ".join(text.split()))
    return html.escape(_MARKUP.sub(lambda it: f"{it[0][:-1]}\\{it[0][-1]}", text), quote=False)


def _text(text: b.Text) -> str:
    """Only a link that begins a text is kept: a piece's ends are no place to escape it at."""
    if not isinstance(text, str | b.Span) and text and _address(text[0]):
        return f"{_text(text[0])} {_text(text[1:])}".strip()
    escaped = _escaped(b.plain(text, "markdown"))
    return f"[{escaped}]({address})" if (address := _address(text)) else escaped


def _address(text: b.Text) -> str | None:
    if isinstance(text, b.Span) and text.link and text.link.kind == "page":
        return quote(text.link.target.removesuffix(".html") + ".md", safe="/%")
    return None


def _all(blocks: b.Blocks, level: int) -> list[str]:
    drawn = (each for block in b.shown(blocks, "markdown") for each in _paragraphs(block, level))
    return list(filter(None, drawn))


def _paragraphs(block: b.Block, level: int) -> Iterator[str]:
    match block:
        case b.Paragraph():
            yield _text(block.text)
        case b.Bullets():
            yield _list(block.items, "1." if block.numbered else "-")
        case b.Lines():
            yield "\n".join(f"    {printable(b.plain(line, 'markdown'))}" for line in block.lines)
        case b.Banner():
            lead = f"**{_text(block.lead)}**" if block.lead else ""
            lines = [f"{lead} {_text(block.text)}".strip(), *_list(block.items).splitlines()]
            yield "\n".join(f"> {line}" for line in lines if line)
        case b.Warnings():
            yield from _all([b.Section("Warnings", [b.Bullets(block.lines)])], level)
        case b.Facts():
            facts = [(name, _cell(value or "")) for name, value in block.facts]
            yield "\n".join(f"- **{_text(name)}:** {value}" for name, value in facts if value)
        case b.Cards():
            facts = [(c.title, " ".join([c.figure, *c.remarks])) for c in block.cards]
            yield from _all([b.Facts(facts)], level)
        case b.Table() if block.rows:
            yield _table(block)
        case b.Section():
            title = _text(block.title) if "markdown" in block.title_on else ""
            if inner := _all(block.blocks, level + bool(title)):
                yield title and f"{'#' * level} {title}"
                yield from inner
        case b.Details():
            yield f"{'#' * level} {_text(block.summary)}"
            yield from _all(block.blocks, level + 1)
        case b.Embed(otherwise=other):
            yield from _all([other if isinstance(other, b.Block) else b.Paragraph(other)], level)


def _list(items: Iterable[b.Text], sign: str = "-") -> str:
    return "\n".join(f"{sign} {_text(item)}" for item in items)


def _cell(content: b.Text | b.Block) -> str:
    match content:
        case b.Details():
            return _text(content.summary)
        case b.Embed():
            return _cell(content.otherwise)
        case b.Block():
            return " ".join(" ".join(_all([content], 6)).split())
    return _text(content)


def _table(table: b.Table) -> str:
    columns = table.columns_on("markdown")
    rows = [[_text(column.title) for column in columns]]
    rows += [[_cell(column.content(row)) for column in columns] for row in table.rows]
    head, *body = (f"| {' | '.join(cells)} |" for cells in rows)
    rule = "|".join("--:" if column.kind == "number" else "---" for column in columns)
    return "\n".join([head, f"|{rule}|", *body])
