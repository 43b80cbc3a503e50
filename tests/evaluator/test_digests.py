"""A page whose address looks like a key is stored under a digest, and no score shows it."""

import csv
import json
from pathlib import Path

import pytest
import requests
from aiohttp import web

from ragsnap.evaluator import replay
from ragsnap.proxy import Session
from ragsnap.store.redirects import RedirectChains
from ragsnap.store.snapshot import Snapshot
from support.agent import AGENT, EVALUATE, Services, configure_agent
from support.command import ragsnap
from support.pipelines import ASK, evaluated, newest, write
from support.rig import outcome
from support.web import FREEZE, configured

SLUGS = "sk-hynix-starts-hbm3e-mass-production", "sk-telecom-fined-over-data-breach-482913"
HYNIX, TELECOM = (f"https://news.example/news/{slug}" for slug in SLUGS)
PAGES = {HYNIX: f"Speicher, siehe {HYNIX} im Netz.", TELECOM: f"Штраф, см. {TELECOM} тут."}
SECRET = "Zq7x0123456789WvZq7x"


def run_agent(standin, pages, **case):
    configure_agent(standin(Services(pages)).url)
    write("agent.py", AGENT)
    write("cases.yaml", json.dumps([{"id": "c", "prompt": "Wer?", **case}]))
    recorded = evaluated(*EVALUATE, "--mode", "record")
    replayed = evaluated(*EVALUATE, "--mode", "replay")
    for name in ("recall", "textRecall", "answer", "retrievedDocuments"):
        assert replayed["results"][0].get(name) == recorded["results"][0].get(name)
    return replayed["results"][0]


def pooled():
    ragsnap("pool", newest("*.json"), "-o", "pool.csv")
    with Path("pool.csv").open(encoding="utf-8-sig", newline="") as file:
        return {row["document"]: row["text"] for row in csv.DictReader(file)}


@pytest.mark.parametrize("name", [HYNIX, "hynix-starts", f"exact:{HYNIX}"])
def test_a_trace_follows_such_a_page_and_a_passage_in_it(standin, name):
    passage = "hynix-starts-hbm3e"
    result = run_agent(standin, PAGES, expected_documents=[name], expected_text=[passage])
    assert (result["recall"], result["textRecall"]) == (1, 1)
    for fate in ragsnap("trace", newest("*.json"), "c", "--json").json["fates"]:
        assert [each["where"] for each in fate["sightings"]] == [
            "result", "page", "prompt", "reply"
        ]  # fmt: skip


def test_a_judge_is_shown_the_whole_text_of_each_such_page(standin):
    run_agent(standin, PAGES, expected_documents=["https://other.example/a"])
    assert pooled() == PAGES


@pytest.fixture
def frozen(standin):
    service = configured(standin)
    service.answer.rankings, service.answer.texts = {"Chips": [HYNIX, TELECOM]}, dict(PAGES)
    write("queries.txt", "Chips\n")
    ragsnap(*FREEZE)
    return service


def test_replay_from_python_gives_each_such_page_its_own_text(frozen):
    assert replay("s", lambda _, found: {each.url: each.content for each in found}) == [PAGES]


def test_drift_asks_for_such_a_page_again(frozen):
    frozen.answer.texts[TELECOM] = "Anders."
    drift = ragsnap("drift", "s", "--json").json
    assert (drift["changed"], drift["unchanged"], drift["skipped"]) == (1, 2, [])
    assert sorted(frozen.answer.answered[3:]) == ["Chips", HYNIX, TELECOM]


def test_an_approximate_answer_knows_such_a_page_by_its_text(frozen, start):
    rig = start({"search": {"url": frozen.url, "preset": "srezai"}}, "replay", approximate=True)
    search, *reads = frozen.seen
    query = f"Штраф sk-{SECRET}"
    found = rig.post(f"/search{search.path}", json=search.json | {"query": query})
    assert (outcome(found), found.json()["results"][0]["url"]) == ("approximate", TELECOM)
    (read,) = [each for each in reads if each.json["url"] == HYNIX]
    cut = rig.post(f"/search{read.path}", json=read.json | {"maxChars": 60})
    assert outcome(cut) == "approximate"
    assert (cut.json()["url"], cut.json()["markdown"]) == (HYNIX, PAGES[HYNIX][:60])


def test_a_redirect_from_such_an_address_is_followed(standin):

    def site(seen):
        if seen.path.startswith("/old/"):
            return web.Response(status=301, headers={"Location": seen.path.removeprefix("/old")})
        return web.Response(text=f"This is {seen.path}.")

    url = standin(site).url
    with Session("s", mode="record", sites="127.0.0.1"):
        requests.get(f"{url}/old/{SLUGS[0]}")
    with Snapshot(Path("snapshots/s.ragsnap")) as snapshot:
        visit = RedirectChains(snapshot).to(f"{url}/old/{SLUGS[0]}")
    assert (visit.url, visit.answer.body.decode()) == (f"{url}/{SLUGS[0]}", f"This is /{SLUGS[0]}.")


SIGNING = """
    def retrieve(prompt):
        signed = os.environ["SIGNED"]
        url = os.environ["RAGSNAP_API_URL"]
        ask(f"{url}/weather?appid={os.environ['WEATHER_KEY']}")
        ask(f"{url}/bot{os.environ['WEATHER_KEY']}/getMe")
        ask(f"{url}/a.pdf?{signed}")
        link = f"https://files.example/a.pdf?{signed}"
        said = json.dumps(ask(f"{url}/chat", {"text": f"{link} {os.environ['WEATHER_KEY']}"}))
        return {"documents": [{"url": link, "text": f"Von {link} geladen"}], "answer": said}
"""


@pytest.mark.parametrize(
    "signed",
    [
        "X-Amz-Date=20260301T120000Z&X-Amz-Security-Token={0}b&X-Amz-Signature={0}",
        "X-Goog-Signature={0}",
        "sv=2024-11-04&se=2026-03-01&sig={0}%2B%3D",
        "subscription-key={0}",
    ],
)
def test_no_report_trace_or_export_holds_a_signature_or_a_key(standin, monkeypatch, signed):
    service = standin(lambda seen: {"target": seen.target, "body": seen.body.decode()})
    monkeypatch.setenv("SIGNED", signed.format(SECRET))
    monkeypatch.setenv("WEATHER_KEY", f"w{SECRET[::-1]}")
    write("ragsnap.yaml", json.dumps({"upstreams": {"api": {"url": service.url}}}))
    write("pipeline.py", ASK + SIGNING)
    case = {"id": "c0", "prompt": "Wo?", "expected_documents": ["a.pdf", "b.pdf"]}
    write("cases.yaml", json.dumps([case | {"expected_text": ["geladen"]}]))
    said = []
    for mode in ("record", "replay"):
        flags = "--function", "pipeline:retrieve", "--snapshot", "s", "--mode", mode
        said.append(ragsnap("eval", "cases.yaml", *flags, "--junit", "reports/j.xml", "--trec"))
        report = newest("*.json")
        assert json.loads(report.read_bytes())["summary"]["avgRecall"] == 0.5
    for flags in ((), ("--full",), ("--json",), ("--format", "jsonl")):
        said.append(ragsnap("trace", report, "c0", *flags))
    said.append(ragsnap("snapshot", "export", "s"))
    texts = {f"command {n}": each.out + each.err for n, each in enumerate(said)}
    texts |= {path.name: path.read_text(encoding="utf-8") for path in Path("reports").iterdir()}
    assert {".json", ".md", ".html"} <= {Path(name).suffix for name in texts}
    assert [n for n, text in texts.items() if SECRET[:10] in text or SECRET[:9:-1] in text] == []
