import re
import sys
from concurrent.futures import ThreadPoolExecutor
from html import unescape

import pytest

from ragsnap.cli.proxy import _print_addresses
from ragsnap.proxy.control import calls
from ragsnap.proxy.control.discovery import announced
from support.browsed import saved, searched
from support.standin import dead_url
from support.viewer import client, viewer


@pytest.fixture
def http():
    with viewer() as link, client(link) as opened:
        yield opened


@pytest.fixture
def here_too(stack):
    """Leave a proxy's notice in the folder, as `ragsnap serve` does."""

    def announce(rig):
        stack.enter_context(announced([rig.url], rig.proxy.port, rig.proxy.token))
        return rig

    return announce


@pytest.fixture
def proxy(rig, here_too):
    """It replays one recorded search."""
    rig.post("/api/search", json={"query": "Größe der Stadt"})
    rig.switch("replay")
    return here_too(rig)


def words(reply):
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", reply.text)).split())


def switch(http, rig, headers=None, **form):
    return http.post("/proxy/switch", data={"proxy": rig.url, **form}, headers=headers)


def rows(reply):
    return [int(number) for number in re.findall(r'id="request-(\d+)"', reply.text)]


def test_without_a_proxy_each_page_names_the_command(http):
    with dead_url() as url, announced([url], 1, "left by a killed proxy"):
        for path in ("/proxy", "/proxy/requests", "/proxy/misses"):
            assert re.search("No proxy runs in this folder.*ragsnap serve", words(http.get(path)))
        assert "Not switched" in words(http.post("/proxy/switch", data={"mode": "replay"}))


def test_requests_are_listed_with_the_receipt_and_lead_to_their_exchange(http, proxy):
    proxy.post("/api/search", json={"query": "Größe der Stadt"})
    page = http.get("/proxy")
    assert rows(page) == [2, 1]
    assert "requests 1 hit api 1 hit" in words(page)
    assert proxy.status()["evidence"][:12] in page.text
    assert proxy.proxy.token not in page.text
    exchange = http.get(unescape(re.search(r'"(/snapshots/exchange[^"]*)"', page.text)[1]))
    assert exchange.status_code == 200
    assert "Größe der Stadt" in exchange.text


def test_a_miss_has_the_differing_words_marked_and_stays_text(http, proxy):
    proxy.post("/api/search", json={"query": "Größe der Страны"})
    assert re.findall("<mark>(.*?)</mark>", http.get("/proxy/misses").text) == ["Stadt", "Страны"]
    proxy.post("/api/search", json={"query": "Größe der <img src=x>"})
    for path in ("/proxy", "/proxy/requests", "/proxy/misses"):
        page = http.get(path)
        assert "&lt;img src=x&gt;" in page.text
        assert "<img" not in page.text


def test_a_miss_without_a_nearest_request_is_not_called_one_twice(http, proxy):
    proxy.get("/other/x")
    assert "miss GET other/x there is no upstream 'other'." in words(http.get("/proxy/misses"))


def test_before_a_request_the_page_offers_what_serve_prints(
    http, start, upstream, here_too, capsys
):
    settings = {"sites": ["127.0.0.1"], "access_key": "a-long-secret-of-this-test"}
    rig = here_too(start({"api": upstream.url}, settings=settings, intercept=True))
    _print_addresses(rig.proxy)
    printed, page = capsys.readouterr().out, words(http.get("/proxy"))
    assert f"{rig.url}/~ACCESS_KEY/api" in printed
    assert f"base URL: api {rig.url}/~ACCESS_KEY/api For clients" in page
    assert re.search("^export .*", printed, re.MULTILINE)[0] in page
    assert "ragsnap-sites" not in page and settings["access_key"] not in page


def test_a_poll_carries_only_what_is_new(http, proxy):
    cursor = re.search(r'data-cursor="(.*?)"', http.get("/proxy").text)[1]
    proxy.get("/api/x")
    assert rows(http.get("/proxy", params={"after": cursor})) == [2]


def test_long_lists_are_paged(http, proxy):
    proxy.raw(*[f"GET /api/x?n={number}" for number in range(53)])
    assert "Show all 53" in words(http.get("/proxy"))
    assert rows(http.get("/proxy/requests?page=2")) == [4, 3, 2, 1]
    assert "51 to 53 of 53" in words(http.get("/proxy/misses?page=2"))


def test_the_switch_sets_mode_and_snapshot_and_a_reload_switches_nothing(http, proxy):
    page = switch(http, proxy, mode="record", name="fresh")
    assert "Switched to record" in words(page)
    proxy.get("/api/x")
    http.get(page.url)
    assert (proxy.file.stem, proxy.counts()) == ("fresh", {"recorded": 1})
    page = switch(http, proxy, mode="replay", snapshot="s")
    assert "Before, in mode record: 1 recorded." in words(page)
    assert (proxy.file.stem, proxy.status()["mode"]) == ("s", "replay")


@pytest.mark.parametrize(
    ("form", "said"),
    [
        ({"mode": "record", "name": "../out"}, "is not a snapshot name"),
        ({"mode": "record", "snapshot": "../out"}, "There is no snapshot"),
        ({"mode": "record", "snapshot": "other", "name": "x"}, "but not both"),
        ({"mode": "replay", "name": "absent"}, "Not switched"),
        ({"mode": "live"}, "must be record or replay"),
    ],
)
def test_a_bad_switch_says_why_and_changes_nothing(http, proxy, form, said):
    saved("other", searched("q", {}))
    assert said in words(switch(http, proxy, **form))
    assert (proxy.file.stem, proxy.status()["mode"]) == ("s", "replay")


def test_another_site_cannot_switch(http, proxy, upstream):
    for origin in (upstream.url, "null"):
        assert switch(http, proxy, {"Origin": origin}, mode="record").status_code == 403
    assert http.get("/proxy/switch", params={"mode": "record"}).status_code == 405
    assert proxy.status()["mode"] == "replay"


def test_an_address_chooses_only_among_the_proxies_of_this_folder(http, proxy, standin):
    stranger = standin()
    assert "No proxy of this folder" in words(http.get("/proxy", params={"proxy": stranger.url}))
    assert "Not switched" in words(switch(http, stranger, mode="record"))
    assert stranger.seen == []


def test_of_two_proxies_only_the_chosen_one_is_switched(http, proxy, start, here_too, upstream):
    second = here_too(start({"api": upstream.url}, "record", "t"))
    page = http.get("/proxy", params={"proxy": second.url})
    assert f'name="proxy" value="{second.url}"' in page.text
    switch(http, second, mode="replay")
    assert second.status()["mode"] == "replay"
    assert "Not switched" in words(http.post("/proxy/switch", data={"mode": "record"}))
    assert proxy.status()["mode"] == second.status()["mode"] == "replay"


def stamp(http):
    return re.search(r'name="stamp" value="(.*?)"', http.get("/proxy").text)[1]


@pytest.mark.parametrize(("name", "said"), [("", "Switched to"), ("../x", "Not switched")])
def test_a_banner_lasts_only_until_the_next_switch(http, proxy, name, said):
    page = switch(http, proxy, mode="replay", name=name)
    assert said in words(http.get(page.url))
    proxy.switch("replay")
    assert said not in words(http.get(page.url))


def test_one_form_sent_twice_switches_once(http, proxy):
    form = {"mode": "record", "stamp": stamp(http)}
    with ThreadPoolExecutor() as pool:
        pages = list(pool.map(lambda _: switch(http, proxy, **form), range(2)))
    proxy.get("/api/x")
    for page in (*pages, switch(http, proxy, **form)):
        assert "Before, in mode replay" in words(page)
    assert proxy.counts() == {"recorded": 1}
    switch(http, proxy, mode="record", stamp=stamp(http))
    assert proxy.counts() == {}
    proxy.switch("replay")
    switch(http, proxy, **form)
    assert proxy.status()["mode"] == "record"


def test_the_misses_of_an_ended_run_stay_until_they_are_answered(http, proxy):
    proxy.raw(*[f"GET /@case/api/x?n={number}" for number in (1, 2, 3, 4, 1)])
    assert "run=case" in http.get("/proxy").text
    proxy.control.send(calls.end("case"))
    page = http.get("/proxy")
    assert "run=case" not in page.text and "Show all 4" in words(page)
    assert "api/x?n=1 2 times @case" in words(http.get("/proxy/unanswered"))
    assert "@case has ended" in words(http.get("/proxy?run=case"))
    refused = http.post("/proxy/switch?run=case", data={"proxy": proxy.url, "mode": "record"})
    assert "Not switched" in words(refused) and proxy.proxy.runs.get("case") is None
    proxy.switch("record", run="mend")
    proxy.get("/@mend/api/x?n=1")
    assert "n=1" not in words(http.get("/proxy/unanswered"))


def test_a_stopped_proxy_is_described_as_it_last_was_and_without_credentials(
    http, rig, monkeypatch
):
    flags = "--upstream api=http://me:hunter2hunter2@127.0.0.1:9 --snapshot=old --live api -q"
    monkeypatch.setattr(sys, "argv", ["ragsnap", "serve", *flags.split()])
    rig.switch("record", "new")
    rig.switch("live", only=["api"])
    with announced([rig.url], rig.proxy.port, rig.proxy.token):
        http.get("/proxy")
    said = words(http.get("/proxy"))
    assert "127.0.0.1:9 -q --mode record --snapshot new Then" in said
    assert "ragsnap mode live --only api" in said
    assert "hunter2" not in said and "=old" not in said
