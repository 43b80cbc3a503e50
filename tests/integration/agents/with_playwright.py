"""Reads pages in Chromium, and knows nothing of ragsnap."""

import shutil
import sys

from playwright.sync_api import sync_playwright


def read(urls, **options):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(**options)
        for url in urls:
            page.goto(url, wait_until="networkidle")
            yield page.inner_text("p")
        browser.close()


def retrieve(prompt):
    return list(read([prompt], ignore_https_errors=True, user_agent="Forscher/1"))


if __name__ == "__main__":
    print(*read(sys.argv[1:]), sep="\n")
