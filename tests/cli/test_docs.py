import re

import pytest

from ragsnap.evaluator.metrics.table import METRICS
from support import cli_reference, metrics_reference
from support.command import ROOT
from support.manual import DOCS, PAGES, anchors, links
from support.tutorial import follow


@pytest.mark.parametrize(
    ("name", "script"), [("cli", cli_reference), ("metrics", metrics_reference)]
)
def test_a_generated_page_is_current(name, script):
    page = DOCS / "reference" / f"{name}.md"
    assert page.read_text(encoding="utf-8") == script.reference(), "run `make docs`"


def test_every_metric_says_what_it_means():
    assert [name for name, metric in METRICS.items() if not metric.meaning] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_every_link_leads_to_a_file_and_a_heading(page):
    broken = []
    for link in links(page):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target.resolve())):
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


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.parametrize("page", ["tutorials/web.md", "how-to/scorers.md", "reference/python.md"])
def test_a_page_does_what_it_shows(here, page):
    follow((DOCS / page).read_text(encoding="utf-8"), here / "transcript")


def test_a_tutorial_fails_on_other_output_or_another_status(here):
    follow("```console\n$ echo one two; echo three\none ...\nthree\n```", here / "log")
    for wrong in "echo one; echo two\ntwo\none", "false", "true  # exit status 1":
        with pytest.raises(AssertionError):
            follow(f"```console\n$ {wrong}\n```", here / "log")
