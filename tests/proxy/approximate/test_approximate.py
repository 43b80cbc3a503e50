import json
import sys
from pathlib import Path

import pytest
import srezai
from exa_py import Exa
from firecrawl import Firecrawl
from tavily import TavilyClient

from ragsnap.proxy import Session
from support.command import ragsnap, spawned
from support.pipelines import SEARCHING, evaluated, newest, write, write_cases
from support.rig import outcome
from support.snapshots import exchange, snapshot_of
from support.vendors import Vendor

FILE = Path("snapshots/s.ragsnap")
DE, RU, EN, OTHER = (
    "https://recht.example/frist",
    "https://право.example/отпуск",
    "https://docs.law.example/x",
    "https://other.example/",
)
TEXTS = {
    DE: "Die Kündigungsfristen der Verträge sind in den Häusern verschieden, "
    "und das ist nicht neu.",
    RU: "Отпуска сотрудников оплачиваются по отчётам.",
    EN: "The running costs of contracts are rising with the years.",
    OTHER: "Gardening and the weather.",
}


@pytest.fixture
def approximating(start):
    return lambda: start({}, "replay", approximate=True)


@pytest.fixture
def frozen():
    def results(*urls):
        listed = [
            {"url": url, "title": "", "content": "…", "score": 1 / rank}
            for rank, url in enumerate(urls, 1)
        ]
        return {"query": "recorded", "results": listed, "answers": ["only for this query"]}

    reads = [
        exchange(
            {"url": url, "maxChars": 500},
            {"markdown": text, "truncated": False},
            path="/api/v1/read",
        )
        for url, text in TEXTS.items()
    ]
    searches = (
        exchange("Verträge contracts", results(EN, DE)),
        exchange("сотрудников weather", results(OTHER, RU)),
    )
    return snapshot_of(FILE, *reads, *searches)


@pytest.fixture
def rig(frozen, approximating):
    return approximating()


def search(rig, query, **more):
    return rig.post("/search/api/v1/search", json={"query": query, **more})


def urls(reply):
    return [result["url"] for result in reply.json()["results"]]


@pytest.mark.parametrize(
    ("query", "page"), [("Kündigungsfrist Haus", DE), ("отпуск отчет", RU), ("run cost", EN)]
)
def test_three_languages_are_stemmed_and_the_answer_is_labelled(rig, query, page):
    reply = search(rig, query)
    assert (outcome(reply), urls(reply), rig.counts()) == (
        "approximate",
        [page],
        {"approximate": 1},
    )
    assert (
        reply.json()["query"],
        reply.json()["answers"],
        reply.json()["results"][0]["score"],
    ) == (query, [], 1)


def test_it_is_never_the_default_and_exact_hits_stay_exact(rig, start):
    assert outcome(search(start({}, "replay"), "run cost")) == "miss"
    reply = search(rig, "Verträge contracts")
    assert (outcome(reply), reply.json()["query"]) == ("hit", "recorded")


def test_count_and_domains_are_honoured_and_anything_else_is_a_miss(rig):
    query = "Vertrag contract gardening"
    assert (len(urls(search(rig, query))), len(urls(search(rig, query, num=2)))) == (3, 2)
    assert urls(search(rig, query, includeDomains=["law.example"])) == [EN]
    assert urls(search(rig, query, excludeDomains=["law.example", "other.example"])) == [DE]
    for unknown in (
        {"timeRange": "day"},
        {"pageno": 2},
        {"num": "many"},
        {"includeDomains": ["*.example/x"]},
    ):
        assert outcome(search(rig, query, **unknown)) == "miss"


@pytest.mark.parametrize(
    "syntax", ['"', "NOT", "AND (", "*", "stems:", "NEAR(a", "'; DROP TABLE pages; --", "\0", "^-"]
)
def test_query_text_is_never_search_syntax(rig, syntax):
    assert (
        OTHER in urls(search(rig, f"{syntax} gardening"))
        and outcome(search(rig, syntax)) == "approximate"
    )


def test_a_page_is_cut_to_a_smaller_length_and_never_invented(rig):
    with srezai.SrezAI("dummy", base_url=f"{rig.url}/search") as client:
        assert (
            client.read_url(RU, max_chars=7).items()
            >= {"markdown": "Отпуска", "truncated": True}.items()
        )
        assert client.read_url(RU, max_chars=400) == {"markdown": TEXTS[RU], "truncated": False}
        for url, length in ((RU, 501), (RU, None), ("https://unknown.example/", 7)):
            with pytest.raises(srezai.SrezAIError, match="miss"):
                client.read_url(url, max_chars=length)


def test_the_answer_is_the_same_with_any_cache_and_the_snapshot_is_untouched(
    frozen, approximating, monkeypatch
):
    before = FILE.read_bytes()
    answers = {search(approximating(), "the contract").content}
    (index,) = Path("cache").rglob("*.sqlite")
    index.unlink()
    index.write_bytes(b"damaged" * 999)
    answers.add(search(approximating(), "the contract").content)
    monkeypatch.setenv("RAGSNAP_CACHE", write("a file", ""))
    answers.add(search(approximating(), "the contract").content)
    assert (len(answers), FILE.read_bytes(), list(FILE.parent.iterdir())) == (1, before, [FILE])


@pytest.mark.parametrize(
    ("preset", "first_url"),
    [
        (
            "tavily",
            lambda url, query: TavilyClient("key", api_base_url=url).search(query)["results"][0][
                "url"
            ],
        ),
        ("exa", lambda url, query: Exa("key", base_url=url).search(query).results[0].url),
        (
            "firecrawl",
            lambda url, query: Firecrawl(api_key="key", api_url=url).search(query).web[0].url,
        ),
    ],
)
def test_the_real_sdk_parses_an_approximate_answer(standin, approximating, preset, first_url):
    with Session("s", mode="record", upstreams={preset: standin(Vendor(preset)).url}) as session:
        first_url(session.url(preset), "alt")
    rig = approximating()
    url = rig.proxy.addresses().base_url(rig.proxy.run, preset)
    assert first_url(url, "Auszug") in Vendor(preset).urls and rig.counts() == {"approximate": 1}


@pytest.mark.slow
def test_reports_say_so_and_compare_calls_it_an_estimate(frozen):
    write_cases({"Verträge contracts": [DE], "сотрудников weather": [RU]})
    write("pipeline.py", SEARCHING)
    versions = [{"name": "v", "function": "pipeline:retrieve", "matrix": {"suffix": ["", " mehr"]}}]
    write("e.yaml", json.dumps({"cases": "cases.yaml", "snapshot": "s", "versions": versions}))
    assert ragsnap("experiment", "e.yaml", "--json", status=1).json["verdict"] == "invalid"
    found = ragsnap("experiment", "e.yaml", "--approximate", "--json", status=1).json
    assert found["verdict"] == "confounded" and "an estimated" in found["claim"]
    accepted = ragsnap(
        "compare", *(v["path"] for v in found["versions"]), "--accept", "approximate", "--json"
    ).json
    assert (accepted["verdict"], accepted["approximate"]) == ("inconclusive", True)

    write_cases({"Verträge contracts": [DE], "отпуск": [RU]})
    report = evaluated("--function", "pipeline:retrieve", "--snapshot", "s", "--approximate")
    assert "50.0% of the answers were approximate" in " ".join(report["sources"]["summary"])
    assert (
        ragsnap("reproduce", newest("ragcheck*.json"), "--function", "pipeline:retrieve").out
        == "identical\n"
    )
    ran = spawned(
        "run",
        "--snapshot",
        "s",
        "--approximate",
        "--",
        sys.executable,
        "pipeline.py",
        input=b"cost",
    )
    assert ran.json[0]["url"] == EN and "1 approximate" in ran.err


def test_fidelity_reports_both_ends_and_what_it_overestimates(frozen):
    found = ragsnap("snapshot", "fidelity", "s", "--json").json
    assert (found["searches"], found["overlap"], found["withoutItsPages"]["overlap"]) == (2, 1, 0)
    assert "overestimates" in ragsnap("snapshot", "fidelity", "s").out


def test_a_recorded_query_with_a_smaller_count_is_cut(rig):
    assert urls(search(rig, "сотрудников weather", num=2)) == [OTHER, RU]
    assert urls(search(rig, "сотрудников weather", num=1)) == [OTHER]


def test_a_second_proxy_does_not_record_a_guess_or_a_miss_as_real(rig, start):
    outer = start({"search": f"{rig.url}/search"}, "record", "outer")
    assert [outcome(search(outer, "cost", **more)) for more in ({}, {"pageno": 2})] == [
        "approximate",
        "miss",
    ]
    assert outer.status()["answers"] == 0
