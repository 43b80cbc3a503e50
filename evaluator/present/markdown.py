"""Draws blocks as Markdown, in which no text is taken for markup."""

import html
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from ...traffic.text import printable
from . import blocks as b
from .inert import inert

_MARKUP = re.compile(
    r"[\\`*\[\]|#~$]|(?<![^\W_])_|_(?![^\W_])"  # anywhere
    r"|^[-+=](?![\d.])|^\d+[.)](?!\S)"  # what would begin a list, or underline a heading
)


def to_markdown(page: b.Page) -> str:
    return _Writer(_escaped).page(page, 1)


def to_comment(page: b.Page) -> str:
    """Draw a page for a pull request."""
    return _Writer(inert).page(page, 3)


def _escaped(text: str) -> str:
    """Return the text as one line that no Markdown renderer takes for markup."""
    text = printable(" ".join(text.split()))
    return html.escape(_MARKUP.sub(lambda it: f"{it[0][:-1]}\\{it[0][-1]}", text), quote=False)


@dataclass(frozen=True, slots=True)
class _Writer:
    escaped: Callable[[str], str]

    def page(self, page: b.Page, level: int) -> str:
        title = f"{'#' * level} {self.escaped(page.title)}"
        return "\n\n".join([title, *self._all(page.blocks, level + 1)]) + "\n"

    def _text(self, text: b.Text) -> str:
        return self.escaped(b.plain(text, "markdown"))

    def _all(self, blocks: b.Blocks, level: int) -> list[str]:
        drawn = (
            each for block in b.shown(blocks, "markdown") for each in self._paragraphs(block, level)
        )
        return list(filter(None, drawn))

    def _paragraphs(self, block: b.Block, level: int) -> Iterator[str]:
        match block:
            case b.Paragraph():
                yield self._text(block.text)
            case b.Bullets():
                yield self._list(block.items, "1." if block.numbered else "-")
            case b.Lines():
                yield "\n".join(
                    f"    {printable(b.plain(line, 'markdown'))}" for line in block.lines
                )
            case b.Banner():
                lead = f"**{self._text(block.lead)}**" if block.lead else ""
                lines = [
                    f"{lead} {self._text(block.text)}".strip(),
                    *self._list(block.items).splitlines(),
                ]
                yield "\n".join(f"> {line}" for line in lines if line)
            case b.Warnings():
                yield from self._all([b.Section("Warnings", [b.Bullets(block.lines)])], level)
            case b.Facts():
                facts = [(name, self._cell(value or "")) for name, value in block.facts]
                yield "\n".join(
                    f"- **{self._text(name)}:** {value}" for name, value in facts if value
                )
            case b.Cards():
                facts = [(c.title, " ".join([c.figure, *c.remarks])) for c in block.cards]
                yield from self._all([b.Facts(facts)], level)
            case b.Table() if block.rows:
                yield self._table(block)
            case b.Section():
                title = self._text(block.title) if "markdown" in block.title_on else ""
                if inner := self._all(block.blocks, level + bool(title)):
                    yield title and f"{'#' * level} {title}"
                    yield from inner
            case b.Details():
                yield f"{'#' * level} {self._text(block.summary)}"
                yield from self._all(block.blocks, level + 1)
            case b.Embed(otherwise=other):
                yield from self._all(
                    [other if isinstance(other, b.Block) else b.Paragraph(other)], level
                )

    def _list(self, items: Iterable[b.Text], sign: str = "-") -> str:
        return "\n".join(f"{sign} {self._text(item)}" for item in items)

    def _cell(self, content: b.Text | b.Block) -> str:
        match content:
            case b.Details():
                return self._text(content.summary)
            case b.Embed():
                return self._cell(content.otherwise)
            case b.Block():
                return " ".join(" ".join(self._all([content], 6)).split())
        return self._text(content)

    def _table(self, table: b.Table) -> str:
        columns = table.columns_on("markdown")
        rows = [[self._text(column.title) for column in columns]]
        rows += [[self._cell(column.content(row)) for column in columns] for row in table.rows]
        head, *body = (f"| {' | '.join(cells)} |" for cells in rows)
        rule = "|".join("--:" if column.kind == "number" else "---" for column in columns)
        return "\n".join([head, f"|{rule}|", *body])
