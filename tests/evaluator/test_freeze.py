import json
import time
from dataclasses import replace
from pathlib import Path

import pytest
import srezai
from aiohttp import web as server

from ragsnap.evaluator import replay
from ragsnap.traffic.key import Matcher
from support.command import ragsnap
from support.pipelines import write, write_cases
from support.rig import everything_in
from support.snapshots import SEARCH, exchange, snapshot_of
from support.web import configured

FREEZE = "freeze", "queries.txt", "--upstream", "search", "--snapshot", "s"
A, B, C = (f"https://{name}.example/" for name in "abc")


@pytest.fixture
def service(standin):
    write("queries.txt", "Größe\n\nотпуск\nGröße\n")
    found = configured(standin)
    found.answer.rankings = {"Größe": [A, B], "отпуск": [B, C]}
    return found


@pytest.fixture
def web(service):
    return service.answer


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
    assert (frozen["searched"], frozen["pages"], sorted(frozen["deadPages"])) == (100, len(pages) - len(dead), dead)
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
        return server.Response(status=429, headers={"Retry-After": "1"}) if len(times) == 1 else web(seen)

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
    flags = "--search-param", "num=8", "--search-param", "language=ru", "--read-param", "maxChars=3000"
    ragsnap("freeze", "cases.yaml", *FREEZE[2:], *flags)
    assert service.seen[0].headers["Authorization"] == "Bearer srz_live_0123456789"
    rig = start({}, "replay")
    with srezai.SrezAI("dummy", base_url=f"{rig.url}/search") as client:
        for result in client.search("отпуск", num=8, language="ru")["results"]:
            assert "Текст" in client.read_url(result["url"], max_chars=3000)["markdown"]
    assert b"0123456789" not in everything_in(rig.file)


@pytest.mark.parametrize(("base", "flags"), [("/v1", []), ("", ["--search-path", "/v1/search"])])
def test_the_older_spelling_is_frozen_and_replayed_from_python(service, web, base, flags):
    web.texts[C] = None
    ragsnap("freeze", "queries.txt", "--upstream", f"search={service.url}{base}", "--snapshot", "s", *flags)
    assert {seen.path for seen in service.seen} == {"/v1/search", "/v1/read_url"}
    Path("ragsnap.yaml").unlink()
    (first, _), (second, results) = replay("s", lambda query, results: (query, results))
    assert (first, second) == ("Größe", "отпуск")
    assert [(r.url, r.title, r["snippet"], r.content[:5]) for r in results] == [
        (B, "Titel", "Auszug", "Текст"),
        (C, "Titel", "Auszug", ""),
    ]


def test_pages_that_were_never_read_do_not_pass_as_dead(web):
    ragsnap(*FREEZE, "--top", 1, "--search-param", "num=2")
    with pytest.warns(UserWarning, match="never read"):
        assert replay("s", lambda _, results: [r.state for r in results]) == [["read", "read"], ["read", "unread"]]


def test_the_hand_rolled_form_goes_in_and_comes_out_the_same():
    def result(url, content):
        return {"url": url, "title": "Ü", "snippet": "я", "content": content}

    queries = [
        {"query": "a", "results": [result(A, "eins"), result(B, ""), result(C, "alt")]},
        {"query": "b", "results": [result(C, "neu"), result(A, "eins")]},
        {"query": "c", "results": []},
    ]
    saved = {"created": "2026-03-01", "queries": queries}
    Path("snapshot_ab12.json").write_text(json.dumps(saved, ensure_ascii=False), encoding="utf-8-sig")
    ragsnap("snapshot", "import", "snapshot_ab12.json")
    exported = Path(ragsnap("snapshot", "export", "snapshot_ab12", "--format", "pages-json").out.strip())
    assert exported.name.startswith("snapshot_") and json.loads(exported.read_bytes()) == saved
    write("bad.json", '{"created": "2026-03-01", "queries": [{"query": "a", "results": [{}]}]}')
    assert "queries.0.results.0.url" in ragsnap("snapshot", "import", "bad.json", status=2).err


def test_volatile_fields_and_pages_that_stay_dead_are_not_drift(web):
    web.texts[C] = None
    ragsnap(*FREEZE)
    drift = ragsnap("drift", "s", "--json", "--fail-over", "0").json
    assert [drift[key] for key in ("added", "removed", "changed", "unchanged")] == [0, 0, 0, 5]


def test_drift_speaks_of_documents_and_pages(web):
    ragsnap(*FREEZE)
    web.rankings["Größe"] = [B, "https://<new>.example/"]
    web.texts = {A: None, B: f"Текст {B}. <b>Anderer</b> Satz."}
    drift = ragsnap("drift", "s", "--into", "now", "--json", "--fail-over", "50%", "-o", "out", status=1).json
    (ranking,) = drift["rankings"]
    assert (ranking["gained"], ranking["lost"], ranking["moved"]) == (["https://<new>.example/"], [A], [[B, 2, 1]])
    assert (drift["changed"], drift["unchanged"], ranking["overlap"]) == (3, 2, 0.5)
    assert [(page["change"], page["diff"]) for page in drift["pages"]] == [
        ("gone", []),
        ("changed", ["-Zweiter Satz.", "+<b>Anderer</b> Satz."]),
    ]
    for page in Path("out").glob("*.[hm]*"):
        assert "&lt;b&gt;Anderer" in page.read_text(encoding="utf-8")
    assert f"gone: {A}" in ragsnap("snapshot", "diff", "s", "now").out


def test_a_sample_is_the_same_each_time_and_an_outage_is_not_drift(service, web):
    ragsnap(*FREEZE)
    assert "At most 2 calls" in ragsnap("drift", "s", "--sample", 2, "--dry-run").out
    for into in ("one", "two"):
        assert ragsnap("drift", "s", "--sample", 2, "--into", into, "--json").json["removed"] == 0
    assert set(web.answered[5:7]) == set(web.answered[7:]) and len(web.answered) == 9
    assert ragsnap("snapshot", "diff", "s", "one", "--json").json["removed"] == 3
    service.answer = lambda _: (503, {"code": "service_unavailable"})
    drift = ragsnap("drift", "s", "--json", status=1).json
    assert (drift["changed"], drift["failed"]) == (0, 5)


def test_drift_sends_only_what_the_local_rules_call_read_only(start, upstream):
    everything = {"url": upstream.url, "routes": [{"path": "*", "read_only": True}]}
    rig = start({"lightrag": everything})
    for path in ("/query/data", "/documents/text", "/unknown"):
        rig.post(f"/lightrag{path}", json={})
    rig.raw("DELETE /lightrag/documents", "GET /lightrag/graph/../documents/scan")
    upstream.seen.clear()
    assert "is not in the config" in ragsnap("drift", "s", status=2).err
    listed = ragsnap("drift", "s", "--upstream", f"lightrag={upstream.url}").out
    assert [seen.path for seen in upstream.seen] == ["/query/data"]
    assert listed.count("not declared read-only") == 4


def test_a_read_only_path_is_not_sent_with_a_method_that_writes(upstream):
    asked = exchange("q").request
    odd = replace(asked, method="delete")
    snapshot_of(Path("snapshots/s.ragsnap"), replace(exchange("q"), request=odd, key=Matcher(SEARCH.rules).key(odd)))
    write("ragsnap.yaml", f"upstreams: {{search: {{url: '{upstream.url}', routes: {{path: '*', read_only: true}}}}}}")
    assert "not declared read-only" in ragsnap("drift", "s", status=2).err and not upstream.seen
