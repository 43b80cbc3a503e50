import json
import shutil
from itertools import combinations
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from ragsnap.evaluator.present.save import fragment_of
from support.command import spawned
from support.pipelines import newest, write, write_cases
from support.reports import scoring

pytestmark = pytest.mark.integration


@pytest.fixture
def visit():
    """Opens a file, and fails the test if the page complains or asks for anything."""
    noise = []
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)

        def open_page(path, width=1200):
            page = browser.new_page(viewport={"width": width, "height": 900})
            page.on("console", lambda message: noise.append(message.text))
            page.on("pageerror", noise.append)
            page.on(
                "request",
                lambda request: request.is_navigation_request() or noise.append(request.url),
            )
            page.goto(path.absolute().as_uri())
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            return page

        yield open_page
        browser.close()
    assert noise == []


@pytest.mark.parametrize("width", [1200, 375])
@pytest.mark.parametrize("number", [12, 1000])
def test_the_report_sorts_and_opens_a_detail(visit, number, width):
    write_cases(
        {f"{n} <img src=x> {'lang' * 30}": ["a.pdf", f"b{n % 3}.pdf"] for n in range(number)}
    )
    write("f.py", "def retrieve(prompt): return ['a.pdf', 'b0.pdf'][: int(prompt.split()[0]) % 4]")
    spawned("eval", "cases.yaml", "--function", "f:retrieve")
    page = visit(newest("*.html"), width)
    for descending in (False, True):
        page.locator("th button", has_text="Recall").click()
        recalls = page.eval_on_selector_all(
            "td[data-label=Recall]", "cells => cells.map(c => +c.textContent)"
        )
        assert recalls == sorted(recalls, reverse=descending) and set(recalls) == {0, 0.5, 1}
    found = page.locator("tbody tr").first.get_by_text("found at 1")
    assert not found.is_visible()
    page.locator("summary").first.click()
    assert found.is_visible()


@pytest.mark.parametrize("width", [1200, 760, 375])
def test_long_labels_keep_apart_and_a_match_is_marked_in_its_passage(visit, width):
    case = {"prompt": "Urlaub?", "expected_documents": ["b.pdf"], "expected_text": ["30 tage"]}
    cases = [case | {"id": f"{'отпуск_при_неполной_занятости_' * 3}{n}"} for n in range(60)]
    write("cases.yaml", json.dumps(cases))
    found = [{"name": "a.pdf", "text": "Nichts."}, {"name": "b.pdf", "text": "Es gibt 30 Tage."}]
    write("f.py", f"def retrieve(prompt): return {{'documents': {json.dumps(found)}}}")
    spawned("eval", "cases.yaml", "--function", "f:retrieve")
    page = visit(newest("*.html"), width)

    labels = page.eval_on_selector_all(
        ".chart span:first-child",
        "all => all.map(e => [e.getBoundingClientRect(), e.scrollWidth <= e.clientWidth])",
    )
    assert len(labels) == 60 and all(is_whole for _, is_whole in labels)
    for (one, _), (other, _) in combinations(labels, 2):
        assert one["bottom"] <= other["top"] or one["right"] <= other["left"]

    page.locator("summary").first.click()
    passage = page.locator(".passages li").nth(1)
    assert passage.locator("mark").inner_text() == "30 Tage"
    assert passage.locator(".pill").inner_text() == "expected document"
    assert page.locator(".passages li").first.locator("mark, .pill").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_the_filter_leaves_the_cases_that_have_its_text(visit):
    write_cases({"Urlaub": ["a.pdf"], "Отпуск": ["b.pdf"], "Probezeit": ["b.pdf"]})
    spawned("eval", "cases.yaml", "--command", "echo a.pdf")
    page = visit(newest("*.html"))
    for typed, left in [("отпуск", 1), ("B.PDF", 2), ("nirgends", 0), ("", 3)]:
        page.get_by_role("searchbox").fill(typed)
        assert page.locator("tbody tr:visible").count() == left


def test_a_report_in_a_notebook_has_its_style_and_leaves_the_notebook_alone(visit):
    fragment = fragment_of(scoring("neu", [1, 0]).report)
    around = '<!doctype html><meta charset="utf-8"><h1>Notes</h1><p class="card">Mine</p>'
    looks = "all => all.map(e => ['font', 'padding'].map(name => getComputedStyle(e)[name]))"
    alone = visit(Path(write("alone.html", around)))
    page = visit(Path(write("notebook.html", around + fragment)))
    own = "body, body > h1, body > p"
    assert page.eval_on_selector_all(own, looks) == alone.eval_on_selector_all(own, looks)
    assert page.eval_on_selector_all(".ragsnap .card", looks)[0][1] == "12px 16px"
    assert page.locator("script, input, button").count() == 0
