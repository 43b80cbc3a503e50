from pathlib import Path

import pytest
from playwright.sync_api import expect

from support.browsed import NOON, chatted, extracted, saved, searched, visited
from support.command import ragsnap
from support.viewer import browser, fits, viewer

pytestmark = pytest.mark.integration

A, B = "https://a.example/", f"https://b.example/{'lang' * 40}"
STRANGERS_PAGE = """<!doctype html><html><head>
<title></title></textarea><img src="{at}/title"></title>
<base href="{at}/"><meta http-equiv="refresh" content="0; url={at}/refresh">
<link rel="stylesheet" href="{at}/sheet"><link rel="prefetch" href="{at}/prefetch">
<style>@import "{at}/import"; body {{ background: url({at}/background) }}</style>
<script src="{at}/script"></script><script>window.ran = 1; fetch("{at}/fetch")</script>
</head><body onload="window.ran = 1">
<p>Der Stadtrat tagt am Montag. &lt;img src="{at}/escaped" onerror="window.ran = 1"&gt;</p>
<img src="{at}/image" onerror="window.ran = 1"><iframe src="{at}/frame"></iframe>
<svg onload="window.ran = 1"><image href="{at}/svg"/></svg><video poster="{at}/poster"></video>
<a href="javascript:window.ran = 1">Weiter</a> ![Bild]({at}/markdown)
</body></html>"""


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (375, "dark")])
def test_a_snapshot_is_browsed_searched_compared_and_downloaded(width, scheme):
    talks = [chatted(f"Frage {number}", "Ja", at=NOON + 1 + number) for number in range(60)]
    saved("old", searched("Ёлка", {A: "Größe"}), extracted(B, "Eins. Zwei."), *talks)
    saved("new", searched("Ёлка", {B: "Text"}), extracted(B, "Eins. Drei."), *talks)
    with viewer() as link, browser(link, width, scheme) as page:
        rows = page.locator(".exchanges tbody tr")
        page.get_by_role("link", name="Snapshots").click()
        expect(page.locator(".snapshots tbody tr")).to_have_count(2)
        assert fits(page)
        page.get_by_role("link", name="old").click()
        expect(rows).to_have_count(50)
        page.wait_for_load_state()
        assert fits(page)
        with page.expect_navigation():
            page.keyboard.press("]")
        expect(rows).to_have_count(12)
        with page.expect_navigation():
            page.get_by_role("link", name="tavily 2").click()
        expect(rows).to_have_count(2)

        page.keyboard.press("/")
        page.keyboard.type("GRÖSSE\n")
        expect(rows.locator("mark")).to_have_text(["Größe"])
        page.get_by_role("link", name="Ёлка").click()
        expect(page.locator(".blocks mark").first).to_have_text("Größe")
        assert fits(page)
        page.go_back()
        expect(page.get_by_role("searchbox")).to_have_value("GRÖSSE")

        with page.expect_download() as download:
            page.get_by_role("link", name="Download a sealed copy").click()
        exported = Path(ragsnap("snapshot", "export", "old").out.strip())
        assert download.value.suggested_filename == exported.name
        assert download.value.path().read_bytes() == exported.read_bytes()
        exported.unlink()

        page.get_by_role("link", name="Compare").click()
        page.get_by_role("button", name="Show what changed").click()
        expect(page.locator(".changes .good")).to_have_text([f"+ {B}"])
        assert fits(page)
        page.get_by_role("link", name="Pages 1").click()
        expect(page.locator(".changes .good")).to_have_text(["+Drei."])
        assert fits(page)


def test_a_strangers_page_never_runs_and_loads_nothing(standin):
    bait = standin()
    text = STRANGERS_PAGE.format(at=bait.url)
    exchanges = [
        visited(A, text),
        visited(f"{A}picture.svg", text, "image/svg+xml"),
        extracted(B, text),
        searched(text, {"javascript:window.ran = 1": text, f'"><img src="{bait.url}/url">': text}),
        chatted(text, text),
    ]
    saved("web", *exchanges)
    saved("other", visited(A, "Leer"), extracted(B, "Leer"), searched(text, {A: "Leer"}))
    addresses = [
        *(f"one?snapshot=web&q={words}" for words in ("", "Stadtrat", "<img src")),
        *(f"diff?a=other&b=web&part={part}" for part in ("rankings", "pages", "others")),
        *(
            f"exchange?snapshot=web&key={exchange.key.hex()}&highlight=Stadtrat&raw={raw}"
            for exchange in exchanges
            for raw in ("", "answer")
        ),
    ]
    active = "img, iframe, svg, video, script, style, link, base, meta, [href^=javascript]"
    with viewer() as link, browser(link) as page:
        area = f"{link.partition('?')[0]}snapshots"
        for address in addresses:
            assert page.goto(f"{area}/{address}").ok
            expect(page.locator(".exchanges, .changes, .blocks")).to_be_visible()
            assert page.locator("main").locator(active).count() == 0, address
            assert page.evaluate("window.ran") is None, address
        page.goto(f"{area}/exchange?snapshot=web&key={exchanges[0].key.hex()}&raw=answer")
        expect(page.locator(".blocks")).to_contain_text(f'<script src="{bait.url}/script">')
        with page.expect_download() as download:
            page.get_by_role("link", name="Download the answer").click()
        assert download.value.path().read_bytes() == text.encode()
    assert bait.seen == []


def test_a_comment_is_found_and_marked_and_its_change_leads_to_the_page():
    article = "".join(f"<p>Der Stadtrat hat Punkt {n} beraten und vertagt.</p>" for n in range(30))
    for name, days in (("old", 28), ("new", 31)):
        comment = f"{'Так вот, ' * 60}отпуск длится {days} дней"
        forum = (
            f"<title>Форум</title><nav>Отпуск и больничный</nav><article>{article}</article>"
            f'<div id="comments"><p>{comment}</p></div>'
        )
        saved(name, visited(A, forum, "text/html; charset=iso-8859-1"))
    with viewer() as link, browser(link) as page:
        area = f"{link.partition('?')[0]}snapshots"
        page.goto(f"{area}/one?snapshot=old&q=отпуск")
        page.locator(".exchanges a").click()
        expect(page.locator(".blocks mark")).to_have_text(["отпуск", "Отпуск"])
        expect(page.locator(".blocks mark").first).to_be_in_viewport()
        page.goto(f"{area}/diff?a=old&b=new")
        expect(page.locator(".changes .poor")).to_contain_text("28 дней")
        expect(page.locator(".changes .good")).to_contain_text("31 дней")
        page.locator(".changes").get_by_role("link", name="new").click()
        expect(page.locator(".blocks")).to_contain_text("31 дней")
