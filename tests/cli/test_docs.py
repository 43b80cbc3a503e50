import re

import pytest

from support.cli_reference import reference
from support.command import ROOT
from support.manual import DOCS, PAGES, anchors, links


def test_the_command_reference_is_current():
    assert (ROOT / "docs/reference/cli.md").read_text(encoding="utf-8") == reference(), (
        "run `make docs`"
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_every_link_leads_to_a_file_and_a_heading(page):
    broken = []
    for link in links(page):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_the_index_lists_every_page():
    index = DOCS / "README.md"
    assert {DOCS / link for link in links(index)} | {index} >= set(DOCS.rglob("*.md"))


def test_every_page_that_the_source_names_exists():
    folders = ["benchmarks", "cli", "evaluator", "proxy", "store", "traffic"]
    files = [ROOT / "Makefile", *(f for name in folders for f in (ROOT / name).rglob("*.py"))]
    text = "\n".join(file.read_text(encoding="utf-8") for file in files)
    named = set(re.findall(r"docs/[\w/-]+\.md", text))
    assert named and [name for name in named if not (ROOT / name).exists()] == []


def test_every_source_file_that_the_docs_name_exists():
    text = (ROOT / "docs/development.md").read_text(encoding="utf-8")
    named = re.findall(r"`(\w+/[\w/]+\.py)`", text)
    assert named and [name for name in named if not (ROOT / name).exists()] == []
