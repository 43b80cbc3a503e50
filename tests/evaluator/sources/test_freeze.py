import time

import pytest
import srezai
from aiohttp import web as server

from support.command import ragsnap
from support.pipelines import write, write_cases
from support.rig import everything_in
from support.web import FREEZE


@pytest.mark.slow
def test_each_query_and_page_costs_one_call_though_a_quota_interrupts(web):
    queries = [f"Frage {n}{'!' * n}" for n in range(100)]
    write("queries.txt", "\n".join(queries + queries[:9]))
    pages = {url for query in queries for url in web.ranking(query)[:5]}
    dead = sorted(pages)[::20]
    web.texts = dict.fromkeys(dead)
    for web.quota in (70, 180):
        assert "run the same command to resume" in ragsnap(*FREEZE, status=1).err
    web.quota = None
    frozen = ragsnap(*FREEZE, "--json").json
    assert sorted(web.answered) == sorted([*queries, *pages])
    assert (frozen["searched"], frozen["pages"], sorted(frozen["deadPages"])) == (
        100,
        len(pages) - len(dead),
        dead,
    )
    web.answered.clear()
    ragsnap(*FREEZE)
    assert sorted(web.answered) == dead


def test_a_dry_run_and_a_limit_spare_the_quota(web, here):
    assert "at most 12 calls to make (1.20 RUB)" in ragsnap(*FREEZE, "--dry-run").out
    assert (web.answered, list(here.rglob("*.ragsnap"))) == ([], [])
    assert "3 calls made (0.30 RUB)" in ragsnap(*FREEZE, "--max-calls", 3, status=1).out
    assert "2 calls made (0.20 RUB), 3 saved" in ragsnap(*FREEZE).out
    assert "at most 0 calls" in ragsnap(*FREEZE, "--dry-run").out


def test_retry_after_is_obeyed(service, web):
    times = []

    def answer(seen):
        times.append(time.monotonic())
        return (
            server.Response(status=429, headers={"Retry-After": "1"})
            if len(times) == 1
            else web(seen)
        )

    service.answer = answer
    ragsnap(*FREEZE, "--concurrency", 1)
    assert times[1] - times[0] >= 0.99 and len(web.answered) == 5


def test_a_wrong_key_or_path_stops_early_and_says_why(service):
    write("queries.txt", "\n".join(map(str, range(100))))
    service.answer = lambda _: (401, {})
    assert "SREZAI_API_KEY" in ragsnap(*FREEZE, status=1).err
    service.answer = lambda _: (404, {})
    assert "--search-path" in ragsnap(*FREEZE, status=1).err
    assert len(service.seen) < 15


def test_frozen_requests_equal_the_sdks_own(service, start, monkeypatch):
    monkeypatch.setenv("SREZAI_API_KEY", "srz_live_0123456789")
    write_cases({"отпуск": ["x"]})
    flags = (
        "--search-param",
        "num=8",
        "--search-param",
        "language=ru",
        "--read-param",
        "maxChars=3000",
    )
    ragsnap("freeze", "cases.yaml", *FREEZE[2:], *flags)
    assert service.seen[0].headers["Authorization"] == "Bearer srz_live_0123456789"
    rig = start({}, "replay")
    with srezai.SrezAI("dummy", base_url=f"{rig.url}/search") as client:
        for result in client.search("отпуск", num=8, language="ru")["results"]:
            assert "Текст" in client.read_url(result["url"], max_chars=3000)["markdown"]
    assert b"0123456789" not in everything_in(rig.file)


@pytest.mark.parametrize(
    ("preset", "status", "body", "is_dead"),
    [
        ("firecrawl", 403, {"error": "This website is no longer supported."}, True),
        ("firecrawl", 403, {"error": "This website is not currently supported."}, True),
        ("firecrawl", 403, {"error": "Sorry, but we do not support this site."}, True),
        ("firecrawl", 403, {"error": "Accept", "code": "THIRD_PARTY_DATA_TERMS_REQUIRED"}, False),
        ("firecrawl", 401, {"error": "Unauthorized: Invalid token"}, False),
        ("exa", 403, {"error": "Blocked", "tag": "ROBOTS_FILTER_FAILED"}, True),
        ("exa", 403, {"error": "Denied", "tag": "ACCESS_DENIED"}, False),
        ("exa", 401, {"error": "Invalid API key", "tag": "INVALID_API_KEY"}, False),
    ],
)
def test_a_page_that_the_vendor_will_not_read_is_dead_but_a_refused_key_stops(
    upstream, preset, status, body, is_dead
):
    found = [{"url": "https://example.org/a", "title": "A"}]
    results = {"results": found, "data": {"web": found}}
    upstream.answer = lambda seen: results if seen.path.endswith("/search") else (status, body)
    write("queries.txt", "отпуск")
    flags = "--upstream", f"{preset}={upstream.url}", "--snapshot", "s", "--json"
    frozen = ragsnap("freeze", "queries.txt", *flags, status=0 if is_dead else 1).json
    if is_dead:
        assert (frozen["deadPages"], frozen.get("stopped")) == ([found[0]["url"]], None)
    else:
        assert "_API_KEY is not set" in frozen["stopped"]
