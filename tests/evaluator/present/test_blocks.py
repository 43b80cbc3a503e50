import random
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from ragsnap.evaluator.present import blocks as b
from ragsnap.evaluator.present.console import to_text
from ragsnap.evaluator.present.html import HtmlRenderer, to_fragment, to_html
from ragsnap.evaluator.present.markdown import to_markdown
from ragsnap.evaluator.reports.notices import Notice, merged

PIECES = [
    *("<b>", "</td>", "<!--", "&amp;", '"', "'", "{0}", "{{ 1 }}", "%s", "\\", "|", "*", "**"),
    *("_", "`", "[x](y)", "![x](y)", "# ", "- ", "---", "+ ", "12. ", "1) ", "> ", "~~", "="),
    *("ä", "ж", " ", "!", "."),
]


class Parsed(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, [name for name, _ in attributes]))

    def handle_data(self, data):
        self.text += data


def everywhere(text):
    linked = b.Span(text, link=b.Link("page", text))
    columns = [
        b.Column(text, str),
        b.Column("t", str, kind="name", cell=lambda _: [linked, b.Span(text, "small")]),
    ]
    blocks = [
        b.Paragraph(text),
        b.Bullets([text]),
        b.Banner(text, text, [text]),
        b.Facts([(text, text)]),
        b.Section(text, [b.Table([text], columns, search=text)]),
        b.Cards([b.Card(text, text, [text])]),
        b.Details(text, [b.Lines([text])]),
    ]
    return b.Page(text, blocks)


def from_markdown(page):
    return MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(to_markdown(page))


@pytest.mark.parametrize("draw", [to_html, to_fragment, from_markdown])
def test_any_text_stays_text_wherever_it_stands(draw):
    chance, harmless = random.Random(1), Parsed(draw(everywhere("Qq")))
    for _ in range(60):
        text = " ".join("".join(chance.choices(PIECES, k=chance.randint(1, 4))).split()) or "x"
        parsed = Parsed(draw(everywhere(text)))
        assert parsed.tags == harmless.tags, text
        assert parsed.text == harmless.text.replace("Qq", text)


def test_no_control_character_reaches_the_console():
    assert "\x1b" not in to_text(everywhere("\x1b]0;x\x07\x1b[2J"))


def test_one_table_is_drawn_in_each_medium_with_the_columns_meant_for_it():
    columns = [
        b.Column("Name", lambda row: row[0], kind="name"),
        b.Column("Size", lambda row: row[1], "{:,}".format),
        b.Column("Note", lambda _: "long", kind="text", on=b.PAGES),
    ]
    table = b.Table([("a", 12345), ("bb", None)], columns)
    page = b.Page("T", [b.Section("Sizes", [table]), b.Section("Empty", [b.Table([], columns)])])
    assert to_text(page) == "Sizes:\nName    Size\na     12,345\nbb"
    assert to_markdown(page).endswith("|---|--:|---|\n| a | 12,345 | long |\n| bb |  | long |\n")
    assert 'data-value="12345">12,345<' in to_html(page) and "Empty" not in to_html(page)
    assert table.records()[0] == {"Name": "a", "Size": 12345, "Note": "long"}


def test_a_link_is_made_only_by_whoever_has_its_address():
    blocks = [b.Paragraph(b.Span("c1", link=b.Link("case", "c1")))]
    assert HtmlRenderer().draw(blocks) == "<p>c1</p>"
    assert HtmlRenderer({"case": "/{}".format}).draw(blocks) == '<p><a href="/c1">c1</a></p>'


def test_notices_of_one_kind_are_said_once_and_the_gravest_first():
    def live(host):
        return Notice(code="live", text=f"{host} was live.", advice="Record it.")

    stale = Notice(code="stale", text="It is old.", level="caution")
    notices = [live("x").about("a"), live("x").about("b"), live("y").about("c")]
    assert merged([*notices, *(stale.about(name) for name in "abc")], "abc") == [
        "It is old.",
        "a, b: x was live. c: y was live. Record it.",
    ]
