"""Reads the manual's pages as GitHub shows them."""

import re
from collections import Counter
from functools import cache
from itertools import pairwise

from markdown_it import MarkdownIt

from support.command import ROOT

DOCS = ROOT / "docs"
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("benchmarks/*.md"), *DOCS.rglob("*.md")])


@cache
def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def links(page):
    """Where the page's links and images lead, apart from other sites."""
    inline = (child for token in tokens(page) for child in token.children or [])
    targets = (child.attrGet("href") or child.attrGet("src") for child in inline)
    return [target for target in targets if target and not target.startswith("http")]


@cache
def anchors(page):
    found, seen = set(), Counter()
    for opening, title in pairwise(tokens(page)):
        if opening.type == "heading_open":
            text = "".join(child.content for child in title.children)
            slug = re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-")
            found.add(f"{slug}-{seen[slug]}" if seen[slug] else slug)
            seen[slug] += 1
    return found
