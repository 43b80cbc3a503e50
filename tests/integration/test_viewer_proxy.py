"""The viewer's proxy page in Chromium, beside a `ragsnap serve` that comes and goes."""

import signal

import httpx
import pytest
from playwright.sync_api import expect

from support.command import ragsnap, serve
from support.viewer import browser, fits, viewer

pytestmark = pytest.mark.integration
expect.set_options(timeout=20_000)


@pytest.fixture
def page():
    with viewer() as link, browser(link) as opened:
        opened.get_by_role("link", name="Proxy", exact=True).click()
        yield opened


@pytest.fixture
def recording(upstream):
    flags = "--upstream", f"api={upstream.url}", "--mode", "record", "--snapshot", "web"
    return lambda **options: serve(*flags, **options)


def ask(served, *queries):
    with httpx.Client(base_url=served.url) as http:
        for query in queries:
            http.post("/api/search", json={"query": query})


def test_record_switch_and_see_why_a_request_missed(page, recording):
    with recording() as served:
        ask(served, "Größe der Stadt")
        expect(page.locator("#requests li")).to_contain_text(["Größe der Stadt"])
        page.get_by_role("button", name="Replay").press("Enter")
        expect(page.locator(".banner")).to_contain_text("Before, in mode record: 1 recorded.")
        assert ragsnap("status", "--json").json["mode"] == "replay"

        page.get_by_label("Or name a new one").fill("half typed")
        page.keyboard.press("Enter")
        ask(served, "Größe der Stadt", "Größe der <img src=x>")
        expect(page.locator("#problems .recorded mark")).to_have_text(["Stadt"])
        expect(page.locator("#problems .asked mark")).to_have_text(["<img src=x>"])
        expect(page.locator("#receipt b")).to_have_text("1 hit, 1 miss")
        expect(page.get_by_label("Or name a new one")).to_have_value("half typed")
        page.set_viewport_size({"width": 375, "height": 800})
        assert fits(page)

        page.locator("#problems a").click()
        expect(page.locator("main")).to_contain_text("Größe der Stadt")
        page.go_back()
        page.locator("#mode a").focus()
        ragsnap("mode", "record", "--snapshot", "next")
        expect(page.locator("#mode a")).to_have_attribute("href", "/snapshots/one?snapshot=next")
        expect(page.locator("#problems article")).to_have_count(0)


def test_the_page_follows_a_proxy_that_starts_is_killed_and_starts_again(page, recording):
    absent, rows = page.get_by_text("No proxy runs in this folder"), page.locator("#requests li")
    expect(absent).to_be_visible()
    with recording() as first:
        expect(page.get_by_text("No request has come yet")).to_be_visible()
        ask(first, "eins", "zwei")
        expect(rows).to_contain_text(["zwei", "eins"])
        first.stop(signal.SIGKILL)
        expect(absent).to_be_visible()
    with recording() as second:
        ask(second, "drei")
        expect(rows).to_contain_text(["drei"])
        page.keyboard.press("p")
        expect(page.locator("#watch")).to_contain_text("paused")
    # The page never sees this proxy's absence, and its requests are numbered from 1 again.
    with recording(listen=f"127.0.0.1:{second.port}") as third:
        ask(third, "vier")
        page.keyboard.press("p")
        expect(rows).to_contain_text(["vier"])
        expect(rows).to_have_count(1)
        ask(third, *map(str, range(60)))
        expect(rows.first).to_have_id("request-61")
        expect(rows).to_have_count(50)
