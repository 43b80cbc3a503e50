"""Draws blocks as HTML: a saved page, a fragment for a notebook, or a part of a view."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from markupsafe import Markup

from . import blocks as b
from .render import render

# For each kind of link, what makes an address of its target.
Links = Mapping[str, Callable[[str], str | None]]

_TAGS = {"strong": "b", "code": "code", "small": "small", "highlight": "mark"}


def to_html(page: b.Page) -> str:
    """Return a page that needs no other file."""
    drawer = HtmlRenderer(has_script=True)
    return render("page", title=page.title, body=drawer.draw(page.blocks))


def to_fragment(page: b.Page) -> str:
    """Return HTML to put inside another page. It has no script, and its style stays inside."""
    return render("fragment", title=page.title, body=HtmlRenderer().draw(page.blocks))


def _tag(name: str, inner: str | Iterable[str], look: str = "", **attributes: object) -> Markup:
    """Escape all that is not markup yet. An attribute that is None is left out."""
    given = {"class": look.strip() or None, **attributes}
    pairs = [
        f' {key.replace("_", "-")}="{Markup.escape(value)}"'
        for key, value in given.items()
        if value is not None
    ]
    content = Markup.escape(inner) if isinstance(inner, str) else _joined(inner)
    return Markup(f"<{name}{''.join(pairs)}>{content}</{name}>")


def _joined(parts: Iterable[str], between: str = "") -> Markup:
    return Markup.escape(between).join(filter(None, parts))


@dataclass(frozen=True, slots=True)
class HtmlRenderer:
    links: Links = field(default_factory=dict)
    has_script: bool = False  # page.js is there, to sort and filter tables
    sorted_by: str = ""  # a column's `sort`, after "-" if the highest come first
    embed: Callable[[str, Mapping[str, Any]], str] | None = None  # renders a template
    level: int = 2  # of the next heading

    def draw(self, blocks: b.Blocks) -> Markup:
        return _joined(map(self._block, b.shown(blocks, "html")), "\n")

    def text(self, text: b.Text | b.Block) -> Markup:
        if isinstance(text, str):
            return Markup.escape(str(text))
        if isinstance(text, b.Block):
            return self.draw([text])
        if not isinstance(text, b.Span):
            return _joined(map(self.text, text))
        if "html" not in text.on or not (inner := self.text(text.text)):
            return Markup()
        if address := self._address(text.link):
            inner = _tag("a", inner, href=address)
        elif text.needs_link:
            return Markup()
        look = f"pill {text.tone}" if text.style == "pill" else text.tone
        return _tag(_TAGS.get(text.style, "span"), inner, look) if text.style or look else inner

    def _address(self, link: b.Link | None) -> str | None:
        return self.links[link.kind](link.target) if link and link.kind in self.links else None

    def _block(self, block: b.Block) -> str:
        match block:
            case b.Paragraph() if text := self.text(block.text):
                return _tag("p", text, block.look)
            case b.Bullets() if block.items:
                items = [_tag("li", self.text(item)) for item in block.items]
                return _tag("ol" if block.numbered else "ul", items, block.look)
            case b.Lines() if block.lines:
                return _tag("pre", [_tag("span", self.text(line)) for line in block.lines])
            case b.Banner():
                lead = _tag("strong", self.text(block.lead)) if block.lead else ""
                role = "alert" if {"caution", "poor"} & set(block.tone.split()) else None
                parts = [lead, self.text(block.text), self._block(b.Bullets(block.items))]
                return _tag("div", _joined(parts, " "), f"banner {block.tone}", role=role)
            case b.Warnings() if block.lines:
                return self._block(b.Banner("Warnings", "", [*map(b.message, block.lines)], "fair"))
            case b.Facts():
                facts = [(name, self.text(value or "")) for name, value in block.facts]
                pairs = [_tag("dt", name) + _tag("dd", value) for name, value in facts if value]
                return _tag("dl", pairs, "facts panel") if pairs else ""
            case b.Cards() if block.cards:
                return _tag("div", map(_card, block.cards), "cards")
            case b.Table() if block.rows:
                return self._table(block)
            case b.Section():
                return self._section(block)
            case b.Details():
                inner = _tag("div", replace(self, level=3).draw(block.blocks))
                parts = [_tag("summary", self.text(block.summary)), inner]
                return _tag("details", parts, block.look, open="" if block.is_open else None)
            case b.Embed():
                return Markup((self.embed or _embed)(block.template, block.values))
        return ""

    def _section(self, section: b.Section) -> str:
        title = section.title if "html" in section.title_on else ""
        inner = replace(self, level=self.level + bool(title)).draw(section.blocks)
        if not inner:
            return ""
        heading = title and _tag(f"h{min(self.level, 3)}", title)
        return _joined([heading, _tag("div", inner, section.look) if section.look else inner], "\n")

    def _table(self, table: b.Table) -> Markup:
        columns = table.columns_on("html")
        rows = [_tag("tr", [self._cell(column, row) for column in columns]) for row in table.rows]
        head = _tag("thead", _tag("tr", map(self._heading, columns)))
        look = "sortable" if self.has_script else ""
        drawn = _tag(
            "div", _tag("table", [head, _tag("tbody", _joined(rows, "\n"))], look), table.look
        )
        if not (table.search and self.has_script):
            return drawn
        search = Markup('<input type="search" class="filter" placeholder="{0}" aria-label="{0}">')
        return search.format(table.search) + drawn

    def _heading(self, column: b.Column) -> Markup:
        look = "number" if column.kind == "number" else ""
        if column.sort and "sort" in self.links:
            order = {column.sort: "ascending", f"-{column.sort}": "descending"}.get(self.sorted_by)
            # The first click puts the lowest first, since those are the rows to look at.
            link = b.Link("sort", f"-{column.sort}" if order == "ascending" else column.sort)
            return _tag("th", self.text(b.Span(column.title, link=link)), look, aria_sort=order)
        return _tag("th", _tag("button", column.title) if self.has_script else column.title, look)

    def _cell(self, column: b.Column, row: Any) -> Markup:
        content = self.text(column.content(row))
        if column.kind != "number":
            return _tag("td", content, "" if column.kind == "text" else column.kind)
        value = column.of(row)
        number = value if isinstance(value, int | float) else None
        return _tag("td", content, "number", data_label=column.title, data_value=number)


def _embed(template: str, values: Mapping[str, Any]) -> str:
    return render(template, **values)


def _card(card: b.Card) -> Markup:
    remarks = [_tag("small", remark) for remark in card.remarks if remark]
    figure = _tag("b", card.figure)
    return _tag(
        "div", [card.title, _joined([figure, *remarks], " ")], f"card {card.tone or 'panel'}"
    )
