import shutil

import pytest
from playwright.sync_api import sync_playwright

from support.command import spawned
from support.pipelines import newest, write, write_cases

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
