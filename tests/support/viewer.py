"""A viewer over the working folder, for a client and for Chromium."""

import shutil
from contextlib import contextmanager
from pathlib import Path

import httpx

from ragsnap.evaluator.viewer.app import viewing
from ragsnap.evaluator.viewer.workspace import Workspace
from ragsnap.proxy.config import load_config
from ragsnap.proxy.session import LoopThread


@contextmanager
def viewer(reports="reports", sample="sample.csv", judgements=None):
    """Yield the link that `ragsnap view` would print."""
    place = Workspace(Path(reports), load_config(None), judgements, Path(sample))
    with LoopThread() as loop, loop.entered(viewing(place, "127.0.0.1:0")) as link:
        yield link


@contextmanager
def client(link):
    """Yield a client that has opened the link, and sends what the viewer's own pages send."""
    origin = link.partition("/?")[0]
    options = {"follow_redirects": True, "timeout": 60, "trust_env": False, "verify": False}
    with httpx.Client(base_url=origin, headers={"Origin": origin}, **options) as http:
        http.get(link, follow_redirects=False)
        yield http


@contextmanager
def browser(link, width=1280, scheme="light", expected=()):
    """Yield a page at the link. A console message or a request to elsewhere fails the test.

    `expected` holds a part of each message that is meant to come, in order.
    """
    from playwright.sync_api import sync_playwright

    origin, noise = link.partition("?")[0], []
    flags = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page = chromium.new_page(viewport={"width": width, "height": 900}, color_scheme=scheme)
        page.on("console", lambda message: noise.append(message.text))
        page.on("pageerror", noise.append)
        page.on("request", lambda sent: sent.url.startswith(origin) or noise.append(sent.url))
        page.goto(link)
        yield page
        chromium.close()
    assert len(noise) == len(expected), noise
    assert all(part in str(said) for part, said in zip(expected, noise, strict=True)), noise


def fits(page):
    """Tell whether the page needs no scrolling sideways."""
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")
