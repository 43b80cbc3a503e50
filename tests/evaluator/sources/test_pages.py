"""Pages from their own sites, in `freeze`, `replay`, `drift` and `snapshot diff`."""

import json
from pathlib import Path

import pytest
from aiohttp import ThreadedResolver
from aiohttp import web as server

from ragsnap.evaluator import replay
from ragsnap.store import page_text
from ragsnap.traffic.messages import Response
from support.command import ragsnap
from support.pipelines import evaluated, write, write_cases
from support.standin import dead_url
from support.web import FREEZE

SITES = "--sites", "127.0.0.1"
FEE, LEAVE = "Die Gebühr beträgt 30 Euro.", "Отпуск длится 28 дней."


def html(text, frame="a", charset="utf-8"):
    page = (
        f"<html><head><script>nonce='{frame}'</script></head><body><nav>Menü {frame}</nav>"
        f"<main class='{frame}'><p>{text}</p></main><footer>{frame}</footer></body></html>"
    )
    body = page.encode(charset, "xmlcharrefreplace")
    return {"body": body, "content_type": "text/html", "charset": charset}


def pdf(text, made="2026"):
    drawing = f"BT /F 12 Tf ({text}) Tj ET"
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        "<< /Type /Page /Parent 2 0 R /Contents 4 0 R /Resources << /Font << /F 5 0 R >> >> >>",
        f"<< /Length {len(drawing)} >>\nstream\n{drawing}\nendstream",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
        f"<< /CreationDate (D:{made}) >>",
    ]
    file, table = "%PDF-1.4\n", "xref\n0 7\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(file):010} 00000 n \n"
        file += f"{number} 0 obj\n{content}\nendobj\n"
    end = f"trailer\n<< /Size 7 /Root 1 0 R /Info 6 0 R >>\nstartxref\n{len(file)}\n%%EOF\n"
    return {"body": (file + table + end).encode(), "content_type": "application/pdf"}


def moved(location):
    return {"status": 302, "headers": {"Location": location}}


def picture(body):
    return {"body": body, "content_type": "image/png"}


@pytest.fixture
def new_site(standin):
    def serving(pages):
        found = standin(lambda seen: server.Response(**pages.get(seen.path, {"status": 404})))
        found.pages = pages
        return found

    return serving


@pytest.fixture
def listing(web):
    def only_query_finds(*urls):
        write("queries.txt", "Größe\n")
        web.rankings["Größe"] = list(urls)

    return only_query_finds


@pytest.fixture
def site(new_site, listing):
    found = new_site({"/a": html(FEE)})
    listing(f"{found.url}/a")
    return found


def frozen_results():
    (results,) = replay("s", lambda _, results: results)
    return [(result.state, result.content) for result in results]


def test_freeze_reads_pages_from_their_sites_and_a_pipeline_replays_them(new_site, listing, web):
    other = new_site({"/ru": html(LEAVE, charset="koi8-r")})
    site = new_site(
        {
            "/a": html(FEE),
            "/old": moved("/older"),
            "/older": moved(f"{other.url}/ru"),
            "/f.pdf": pdf("Fees rise."),
            "/closed": {"status": 403},
            "/circle": moved("/circle"),
        }
    )
    with dead_url() as nowhere:
        paths = ("/a#top", "/old", "/f.pdf", "/closed", "/circle")
        urls = [*(site.url + path for path in paths), f"{nowhere}/"]
        listing(*urls)
        frozen = ragsnap(*FREEZE, *SITES, "--top", 6, "--json").json
    assert (frozen["pages"], frozen["deadPages"], web.answered) == (3, urls[3:], ["Größe"])
    read = [("read", FEE), ("read", LEAVE), ("read", "Fees rise.")]
    assert frozen_results() == [*read, ("dead", ""), ("dead", ""), ("dead", "")]
    ragsnap("snapshot", "export", "s", "--format", "pages-json", "-o", "pages.json")
    exported = json.loads(Path("pages.json").read_bytes())["queries"][0]["results"]
    assert exported[1]["content"] == LEAVE

    asked = len(site.seen)
    write_cases({urls[1]: [f"{other.url}/ru"]})
    write("p.py", "import requests\ndef fetch(url): return [requests.get(url).url]")
    assert evaluated("--function", "p:fetch", "--snapshot", "s")["summary"]["avgRecall"] == 1
    assert len(site.seen) == asked


def test_freezing_pages_resumes_and_asks_for_dead_ones_last(new_site, listing):
    site = new_site({"/a": moved("/b"), "/b": html(FEE)})
    listing(f"{site.url}/dead", f"{site.url}/a")
    freeze = *FREEZE, *SITES, "--top", 2
    assert "at most 3 calls" in ragsnap(*freeze, "--dry-run").out
    assert "--max-calls 3" in ragsnap(*freeze, "--max-calls", 3, status=1).err
    assert "at most 1 call" in ragsnap(*freeze, "--dry-run").out
    assert "1 read, 1 dead" in ragsnap(*freeze).out
    ragsnap(*freeze)
    assert [seen.path for seen in site.seen] == ["/dead", "/a", "/b", "/dead"]


def test_freeze_names_the_pages_that_sites_does_not_cover(new_site, listing):
    other = new_site({"/": html(FEE)})
    site = new_site({"/a": moved(f"{other.url}/b")})
    listing(f"{site.url}/a", f"{other.url}/")
    out = ragsnap(*FREEZE, "--sites", f"127.0.0.1:{site.port}").out
    assert f"Skipped {other.url}/b: its host" in out and f"Skipped {other.url}/: its host" in out
    assert other.seen == []


def test_freeze_skips_a_name_that_turns_out_to_be_private(site, listing, monkeypatch):
    async def resolve(_, host, port, family):
        return [{"host": "127.0.0.1"}]

    monkeypatch.setattr(ThreadedResolver, "resolve", resolve)
    listing(url := f"http://wiki.example:{site.port}/a")
    frozen = ragsnap(*FREEZE, "--sites", "*", "--json")
    assert (frozen.json["skippedPages"], site.seen) == ([url], [])
    assert "add --sites wiki.example" in frozen.err


def test_freeze_reads_pages_one_way_only(site):
    assert "Choose one way" in ragsnap(*FREEZE, *SITES, "--reader", "search", status=2).err


def test_a_page_without_text_is_named(site):
    site.pages["/a"] = picture(b"1")
    ragsnap(*FREEZE, *SITES)
    with pytest.warns(UserWarning, match="/a: it has no text .image/png"):
        assert frozen_results() == [("read", "")]


def test_approximate_answers_rank_by_the_pages_main_text(new_site, listing, start, service):
    site = new_site({"/a": html(FEE, frame="отпуск"), "/b": html(LEAVE)})
    listing(f"{site.url}/a", f"{site.url}/b")
    ragsnap(*FREEZE, *SITES)
    search = {"url": service.url, "preset": "srezai"}
    rig = start({"search": search}, "replay", approximate=True)
    reply = rig.http.post(f"{rig.proxy.url}/search/api/v1/search", json={"query": "отпуск"})
    assert reply.json()["results"][0]["url"] == f"{site.url}/b"


@pytest.mark.parametrize(
    ("then", "now", "change", "said"),
    [
        (html(FEE), html(FEE, frame="b"), None, None),
        (html(LEAVE, charset="windows-1251"), html(LEAVE), None, None),
        (pdf("Fees rise."), pdf("Fees rise.", made="2027"), None, None),
        ({"status": 403}, {"status": 503}, None, None),
        (html(FEE), html(FEE) | {"headers": {"Link": "x" * 20_000}}, None, None),
        (html(FEE), moved("/same"), None, None),
        (moved("/same?visit=1"), moved("/same?visit=2"), None, None),
        (html(FEE), html(LEAVE, charset="windows-1251"), "changed", f"+{LEAVE}"),
        (pdf("Fees rise."), pdf("Fees fall."), "changed", "+Fees fall."),
        (picture(b"1"), picture(b"22"), "changed", "Compared by its bytes (1 → 2)"),
        (html(FEE), moved("/other"), "changed", f"+{LEAVE}"),
        (html(FEE), moved("/lost"), "gone", "/lost (HTTP 404)"),
        (html(FEE), {"status": 429}, "gone", "+HTTP 429"),
        ({"status": 404}, html(FEE), "back", "-HTTP 404"),
    ],
)
def test_drift_and_diff_compare_what_a_page_says(site, then, now, change, said):
    site.pages.update({"/a": then, "/same": html(FEE), "/other": html(LEAVE)})
    ragsnap(*FREEZE, *SITES)
    site.pages["/a"] = now
    site.seen.clear()
    drifted = ragsnap("drift", "s", *SITES, "--into", "later", "--json").json
    assert [page["change"] for page in drifted["pages"]] == ([change] if change else [])
    assert (drifted["changed"], drifted["others"]) == (len(drifted["pages"]), [])
    assert "/a" in [seen.path for seen in site.seen]
    if change:
        assert said in drifted["pages"][0]["diff"][0] + drifted["pages"][0]["diff"][-1]
    assert ragsnap("snapshot", "diff", "s", "later", "--json").json["pages"] == drifted["pages"]


def test_drift_asks_only_the_hosts_that_are_named(new_site, listing):
    named, other = new_site({"/a": html(FEE)}), new_site({"/a": html(FEE)})
    listing(f"{named.url}/a", f"{other.url}/a")
    ragsnap(*FREEZE, *SITES)
    named.pages["/a"] = moved(f"{other.url}/b")
    assert f"Skipped 1 × GET {named.url}: its host is not in" in ragsnap("drift", "s").out
    out = ragsnap("drift", "s", "--sites", f"127.0.0.1:{named.port}").out
    assert f"Skipped 1 × GET {other.url}: its host is not in" in out
    assert f"+a redirect to {other.url}/b (not recorded)" in out
    assert (len(named.seen), len(other.seen)) == (2, 1)


def page_answer(markup):
    return Response(200, (("content-type", "text/html"),), markup.encode())


def test_a_page_that_takes_too_long_is_given_up_and_the_next_is_read(monkeypatch):
    table = "<article><table>" + "<tr><td colspan=999>x</td></tr>" * 50_000
    with monkeypatch.context() as patch:
        patch.setattr(page_text, "_SECONDS_FOR_A_PAGE", 0.1)
        with pytest.raises(page_text.NoText, match=r"within 0\.1 s"):
            page_text.page_text(page_answer(table))
    assert page_text.page_text(page_answer(f"<p>{FEE}</p>")) == FEE


def test_reading_a_page_fetches_nothing_that_it_names(upstream):
    url = upstream.url
    markup = (
        f'<!DOCTYPE html SYSTEM "{url}/dtd"><meta http-equiv="refresh" content="0;{url}">'
        f'<iframe src="{url}"></iframe><img src="{url}"><p>{FEE}</p>'
    )
    assert page_text.page_text(page_answer(markup)) == FEE
    page_text.page_text(page_answer(url))
    assert upstream.seen == []
