"""Draws blocks as plain columns, which survive a pipe."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from click import style, unstyle

from ...traffic.text import printable
from . import blocks as b


def to_text(page: b.Page) -> str:
    return unstyle("\n".join(line for part in parts(page.blocks) for line in part.lines))


@dataclass(frozen=True, slots=True)
class Printed:
    """A block and its lines, with styles that `click.echo` drops outside a terminal."""

    block: b.Block
    lines: list[str]

    @property
    def is_aside(self) -> bool:
        block = self.block
        return isinstance(block, b.Warnings) or (isinstance(block, b.Banner) and block.aside)


def parts(blocks: b.Blocks) -> list[Printed]:
    """Draw each block. An empty line sets a section off from the results around it."""
    drawn = [Printed(block, list(_lines(block))) for block in b.shown(blocks, "console")]
    drawn = [part for part in drawn if part.lines]
    for before, part in pairwise(part for part in drawn if not part.is_aside):
        if isinstance(part.block, b.Section) or isinstance(before.block, b.Section):
            part.lines.insert(0, "")
    return drawn


def _text(text: b.Text) -> str:
    return printable(b.plain(text))


def _all(blocks: b.Blocks) -> list[str]:
    return [line for part in parts(blocks) for line in part.lines]


def _content(content: b.Text | b.Block | None) -> list[str]:
    if isinstance(content, b.Block):
        return _all([content])
    return [text] if (text := _text(content or "")) else []


def _lines(block: b.Block) -> Iterator[str]:
    match block:
        case b.Paragraph():
            yield from _content(block.text)
        case b.Bullets():
            for number, item in enumerate(block.items, 1):
                yield f"  {number}. {_text(item)}" if block.numbered else f"  {_text(item)}"
        case b.Lines():
            yield from map(_text, block.lines)
        case b.Banner():
            lead = style(_text(block.lead), bold=True) if block.lead else ""
            yield from filter(None, [f"{lead} {_text(block.text)}".strip()])
            yield from _lines(b.Bullets(block.items))
        case b.Warnings():
            yield from (_text(f"Warning: {line}") for line in block.lines)
        case b.Facts():
            yield from _facts(block)
        case b.Cards():
            facts = [(c.title, " ".join([c.figure, *c.remarks])) for c in block.cards]
            yield from _facts(b.Facts(facts))
        case b.Table() if block.rows:
            yield from _table(block)
        case b.Section() if lines := _all(block.blocks):
            if block.title and "console" in block.title_on:
                yield _text(block.title if block.title.endswith("?") else f"{block.title}:")
            yield from lines
        case b.Details():
            yield _text(block.summary)
            yield from (f"  {line}".rstrip() for line in _all(block.blocks))
        case b.Embed():
            yield from _content(block.otherwise)


def _facts(block: b.Facts) -> Iterator[str]:
    facts = [(_text(name), lines) for name, value in block.facts if (lines := _content(value))]
    width = max((len(name) for name, _ in facts), default=0)
    for name, lines in facts:
        for number, line in enumerate(lines):
            yield f"{style(('' if number else name).ljust(width), dim=True)}  {line}"


def _cell(content: b.Text | b.Block) -> str:
    return " ".join(_content(content.summary if isinstance(content, b.Details) else content))


def _table(table: b.Table) -> Iterator[str]:
    columns = table.columns_on("console")
    titles = [_text(column.title) for column in columns]
    body = [[_cell(column.content(row)) for column in columns] for row in table.rows]
    widths = [max(map(len, cells)) for cells in zip(titles, *body, strict=True)]

    def aligned(cells: list[str]) -> str:
        padded = [
            cell.rjust(width) if column.kind == "number" else cell.ljust(width)
            for cell, width, column in zip(cells, widths, columns, strict=True)
        ]
        return "  ".join(padded).rstrip()

    yield style(aligned(titles), bold=True)
    yield from map(aligned, body)
