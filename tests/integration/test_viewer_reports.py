"""The viewer's reports, in Chromium."""

import pytest

from ragsnap.evaluator.reports.model import JudgementsUsed
from support.pipelines import write
from support.reports import saved, scoring
from support.viewer import browser, fits, viewer

pytestmark = pytest.mark.integration

MARKUP = "<img src=/x onerror=console.log(1)>"


@pytest.fixture
def link():
    tags = [["право" if n % 2 else MARKUP] for n in range(120)]
    before = scoring("alt", [1] * 10 + [0] * 110, tags, timestamp="2026-01-01T00:00:00Z")
    after = scoring("neu", [0] * 10 + [1] * 110, tags, timestamp="2026-01-02T00:00:00Z")
    saved([before, after], "reports")
    with viewer() as printed:
        yield printed


def ids(page):
    page.wait_for_load_state()
    return page.locator("#cases td.name").all_inner_texts()


def test_two_reports_are_picked_compared_and_filtered_and_the_back_button_retraces_it(link):
    with browser(link) as page:
        page.get_by_label("A: alt").check()
        assert page.get_by_role("button", name="Compare").is_disabled()
        page.keyboard.press("/")
        page.keyboard.type("neu\n")
        page.wait_for_url("**q=neu*")
        page.get_by_label("B: neu").check()
        assert page.locator("#pair output").inner_text() == "neu against alt"
        page.keyboard.press("c")
        page.wait_for_url("**/compare?*")
        assert page.locator(".verdict").inner_text().startswith("Better. neu is better than alt")

        page.keyboard.press("]")
        page.wait_for_url("**page=2*")
        assert ids(page)[0] == "c50"
        page.get_by_role("link", name="Lost 10").click()
        page.get_by_role("link", name="право").first.click()
        assert ids(page) == ["c1", "c3", "c5", "c7", "c9"]
        page.go_back()
        assert ids(page) == [f"c{n}" for n in range(10)]

        page.keyboard.press("s")
        page.wait_for_url("**a=01.json*")
        assert page.locator(".verdict").inner_text().startswith("Worse.")


def test_each_view_fits_a_phone_and_shows_markup_as_text(link):
    origin = link.partition("?")[0]
    with browser(link, width=360, scheme="dark") as page:
        for view in ("", "/trend", "/one?report=00.json", "/compare?a=00.json&b=01.json"):
            assert page.goto(f"{origin}reports{view}").ok
            assert fits(page), view
        assert MARKUP in page.locator("#cases").inner_text()


def test_the_list_the_trend_and_a_wrong_address_tell_the_truth():
    used = JudgementsUsed(path="labels.csv", hash="ab12cd34ef", grades=32)
    days = enumerate([("weit", 1), ("eng", 0), ("weit", 1), ("eng", 0)], 1)
    nights = [
        scoring(label, [recall] * 12, timestamp=f"2026-01-0{day}T00:00:00Z", judgements=used)
        for day, (label, recall) in days
    ]
    saved(nights, "reports")
    write("reports/experiment_1.json", "{")
    with viewer() as link, browser(link, expected=["404"]) as page:
        assert page.inner_text(".judgements") == "judgements: labels.csv, 32 grades ab12cd34"
        assert "run the experiment again" in page.text_content("main")
        page.get_by_role("link", name="Trend").click()
        assert "worse" not in page.inner_text("table")
        strokes = "lines => lines.map(line => getComputedStyle(line).stroke)"
        assert len(set(page.locator("svg .line").evaluate_all(strokes))) == 2
        page.goto(f"{link.partition('?')[0]}report")
        page.get_by_role("main").get_by_role("link", name="reports").click()
        assert page.inner_text("h1") == "Reports"
