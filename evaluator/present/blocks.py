"""What a result is made of, before it is drawn.

A builder turns a result into a `Page` of blocks, and `console`, `markdown` and `html` draw any
page. A `str` is always plain text, so a builder escapes nothing.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from operator import attrgetter
from typing import Any, Literal, TypeAlias

Medium = Literal["console", "markdown", "html"]
Media = tuple[Medium, ...]

CONSOLE: Media = ("console",)
MARKDOWN: Media = ("markdown",)
HTML: Media = ("html",)
PAGES: Media = ("markdown", "html")
PLAIN: Media = ("console", "markdown")
EVERYWHERE: Media = ("console", "markdown", "html")


@dataclass(frozen=True, slots=True)
class Link:
    """Where a text leads, if whoever draws it has an address for this kind.

    Only the viewer has addresses: a saved page may be sent alone, so it links to nothing.
    """

    kind: str
    target: str


@dataclass(frozen=True, slots=True)
class Span:
    """Text with a look. In HTML, "small" takes a line of its own, and `tone` is a CSS class."""

    text: "Text"
    style: Literal["", "strong", "code", "pill", "small", "highlight"] = ""
    tone: str = ""  # such as good, fair, poor, errored or quiet
    link: Link | None = None
    needs_link: bool = False  # it is left out where the link has no address
    on: Media = EVERYWHERE


Text: TypeAlias = str | Span | Sequence["Text"]


def message(text: str) -> Text:
    """Set as code what one of our own sentences has between backticks."""
    parts = re.split("`([^`\n]+)`", text)
    return [Span(part, "code") if number % 2 else part for number, part in enumerate(parts)]


def plain(text: Text, medium: Medium = "console") -> str:
    if isinstance(text, str):
        return text
    if not isinstance(text, Span):
        return "".join(plain(part, medium) for part in text)
    inner = plain(text.text, medium) if medium in text.on and not text.needs_link else ""
    return inner and {"code": "`{}`", "small": " {}"}.get(text.style, "{}").format(inner)


@dataclass(frozen=True, slots=True, kw_only=True)
class Block:
    on: Media = EVERYWHERE


Blocks: TypeAlias = Sequence[Block | None]  # None is left out, for `block if ... else None`


def shown(blocks: Iterable[Block | None], medium: Medium) -> Iterator[Block]:
    return (block for block in blocks if block is not None and medium in block.on)


@dataclass(frozen=True, slots=True)
class Paragraph(Block):
    text: Text
    look: str = ""  # CSS classes, such as "quiet aside"


@dataclass(frozen=True, slots=True)
class Bullets(Block):
    items: Sequence[Text]
    numbered: bool = False
    look: str = ""


@dataclass(frozen=True, slots=True)
class Banner(Block):
    """What must not be overlooked: a verdict, a caution, errors."""

    lead: Text
    text: Text = ""
    items: Sequence[Text] = ()
    tone: str = ""
    aside: bool = False  # a command prints it to stderr


@dataclass(frozen=True, slots=True)
class Warnings(Block):
    """Our own sentences, as from `notices.merged`. A command prints them to stderr."""

    lines: Sequence[str]


@dataclass(frozen=True, slots=True)
class Facts(Block):
    """Names and values. A fact without a value is left out."""

    facts: Sequence[tuple[str, "Text | Block | None"]]


@dataclass(frozen=True, slots=True)
class Card:
    title: str
    figure: str
    remarks: Sequence[str] = ()
    tone: str = ""


@dataclass(frozen=True, slots=True)
class Cards(Block):
    """Leading figures. A row of cards that follows another is smaller."""

    cards: Sequence[Card]


@dataclass(frozen=True, slots=True)
class Column:
    """`value` is an attribute of a row, or a function of it. Rows are sorted by it.

    A cell holds `show(value)`, and is empty for None. `cell(row)` takes the place of both.
    """

    title: str
    value: str | Callable[[Any], Any]
    show: Callable[[Any], Text] = str
    _: KW_ONLY
    kind: Literal["number", "name", "text", "wide"] = "number"
    cell: Callable[[Any], Text | Block] | None = None
    on: Media = EVERYWHERE
    sort: str = ""  # the target of a "sort" link, where the viewer sorts more rows than it shows

    def of(self, row: Any) -> Any:
        return attrgetter(self.value)(row) if isinstance(self.value, str) else self.value(row)

    def content(self, row: Any) -> Text | Block:
        if self.cell:
            return self.cell(row)
        value = self.of(row)
        return "" if value is None else self.show(value)


@dataclass(frozen=True, slots=True)
class Table(Block):
    """A table without rows is left out."""

    rows: Sequence[Any]
    columns: Sequence[Column]
    search: str = ""  # the label of a field that filters the rows of a saved page
    look: str = "board"  # the CSS classes of what holds it

    def columns_on(self, medium: Medium) -> list[Column]:
        return [column for column in self.columns if medium in column.on]

    def records(self) -> list[dict[str, Any]]:
        """Return the values, as `pandas.DataFrame` takes them."""
        return [{each.title: each.of(row) for each in self.columns} for row in self.rows]


@dataclass(frozen=True, slots=True)
class Section(Block):
    """Blocks under a heading, if they draw anything. Without a title it only groups them."""

    title: str
    blocks: Blocks
    look: str = ""  # the CSS classes of what holds the blocks, such as "panel"
    title_on: Media = EVERYWHERE


@dataclass(frozen=True, slots=True)
class Details(Block):
    """Blocks that open under a line in HTML. In a cell, the other media show only the line."""

    summary: Text
    blocks: Blocks
    is_open: bool = False
    look: str = ""


@dataclass(frozen=True, slots=True)
class Lines(Block):
    """Lines that keep their spaces, as those of a diff do."""

    lines: Sequence[Text]


@dataclass(frozen=True, slots=True)
class Embed(Block):
    """An HTML template, such as a chart, and what the other media show in its place."""

    template: str
    values: Mapping[str, Any] = field(default_factory=dict)
    otherwise: Text | Block = ""


@dataclass(frozen=True, slots=True)
class Page:
    title: str  # the console leaves it out
    blocks: Blocks
