"""The viewer's proxy page in Chromium, beside a `ragsnap serve` that comes and goes."""

import shlex
import signal
import subprocess
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect

from support.command import RAGSNAP, ragsnap, serve
from support.viewer import browser, fits, viewer

pytestmark = pytest.mark.integration
expect.set_options(timeout=20_000)

PIPELINE = """
import os, httpx

def ask(prompt):
    httpx.post(os.environ["RAGSNAP_API_URL"] + "/search", json=dict(query={!r} + prompt))
    return []
"""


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
        expect(page.locator(".banner")).to_have_count(0)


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


def test_the_page_tells_of_every_run_and_stays_with_its_proxy(page, recording, upstream):
    def prompt(*marks):
        return " Ein langer Absatz über die Stadt und ihre Geschichte. ".join(map(str, marks))

    with recording() as first:
        ask(first, prompt("Anfrage 17", *range(10), "Wer regiert?"))
        page.get_by_role("button", name="Replay").dblclick()
        expect(page.locator(".banner")).to_contain_text("Before, in mode record: 1 recorded.")

        ragsnap("mode", "record", "--run", "nightly", "--snapshot", "night")
        expect(page.locator("#mode")).to_contain_text("@nightly is in mode record")
        Path("cases.yaml").write_text(
            "- {id: a, prompt: 'Wo parken?', expected_documents: [x]}", encoding="utf-8"
        )
        Path("pipeline.py").write_text(
            PIPELINE.format(prompt("Anfrage 18", *"abcdefghij", "")), encoding="utf-8"
        )
        flags = "--function", "pipeline:ask", "--proxy", first.url
        assert subprocess.run([*RAGSNAP, "eval", "cases.yaml", *flags], check=False).returncode == 1
        missed = page.locator("#unanswered article")
        expect(missed.locator(".asked").first).to_contain_text("Anfrage 18")
        expect(missed.locator(".asked").last).to_contain_text("Wo parken?")
        expect(missed).to_contain_text("It also differs in 4 more places, in $.query.")
        expect(page.locator("a[href*='run=']")).to_have_text(["@nightly"])
        page.set_viewport_size({"width": 375, "height": 800})
        assert fits(page)
        page.set_viewport_size({"width": 1280, "height": 900})

        with serve() as second:
            expect(page.locator("#proxies a")).to_have_count(2)
            expect(page.locator("#proxies [aria-current]")).to_have_text(first.url)
            ragsnap("mode", "record", "--snapshot", "next", "--proxy", first.url)
            expect(page.locator("#mode a")).to_have_text("next")
            expect(missed).to_have_count(0)
            ask(first, "bezahlt")
            first.stop()
            expect(page.locator(".stopped")).to_contain_text(f"{first.url} has stopped")
            page.reload()
            command, then = page.locator(".stopped pre").all_inner_texts()
            assert then == "ragsnap mode record --run nightly --snapshot night"
            with serve(*shlex.split(command)[2:], listen=None) as again:
                ask(again, "bezahlt")
                expect(page.locator("#receipt b")).to_have_text("1 hit")
                expect(page.locator("#mode")).to_contain_text("record")
                assert again.url != second.url and len(upstream.seen) == 2
