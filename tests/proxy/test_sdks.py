"""The vendors' own SDKs, always pointed at loopback."""

from pathlib import Path

import openai
import pytest
import srezai

from ragsnap.evaluator import replay
from ragsnap.proxy import Session
from support.command import ragsnap
from support.lightrag import model
from support.pipelines import write
from support.rig import everything_in
from support.vendors import PAGE, Vendor

KEY = "sk-planted-0123456789abcdef"


def test_the_srezai_sdk_records_replays_and_shows_a_miss(start, upstream):
    rig = start({"search": {"url": upstream.url, "preset": "srezai"}})

    def session(key):
        with srezai.SrezAI(key, base_url=f"{rig.url}/search") as client:
            return client.search("курс рубля", num=5), client.read_url(
                "https://example.org", max_chars=500
            )

    recorded = session(KEY)
    assert upstream.seen[0].headers["Authorization"] == f"Bearer {KEY}"
    rig.switch("replay")
    assert session("dummy") == recorded
    with pytest.raises(
        srezai.SrezAIError, match=r'\$\.query: recorded "курс рубля", asked "курс юаня"'
    ):
        srezai.SrezAI("dummy", base_url=f"{rig.url}/search").search("курс юаня", num=5)
    assert (rig.counts(), len(upstream.seen)) == ({"hit": 2, "miss": 1}, 2)
    assert KEY.encode() not in everything_in(rig.file)


def test_the_openai_sdk_records_replays_and_shows_a_miss(start, standin):
    upstream = standin(model)
    rig = start({"openai": f"{upstream.url}/v1"})

    def session(key, question="Wie lang ist die Probezeit?"):
        with openai.OpenAI(api_key=key, base_url=f"{rig.url}/openai") as client:
            asked = {"model": "m", "messages": [{"role": "user", "content": question}], "user": key}
            whole = client.chat.completions.create(**asked)
            events = list(client.chat.completions.create(**asked, stream=True))
            return whole, events, client.embeddings.create(model="e", input=question)

    recorded = session(KEY)
    assert len(recorded[1]) > 5
    rig.switch("replay")
    assert session("dummy") == recorded
    with pytest.raises(
        openai.BadRequestError, match=r"messages\[0\]\.content: recorded .*Probezeit.*asked .*Frist"
    ):
        session("dummy", "Wie lang ist die Frist?")
    assert (rig.counts(), len(upstream.seen)) == ({"hit": 3, "miss": 1}, 3)
    assert KEY.encode() not in everything_in(rig.file)


def tavily_session(url, key, query):
    from tavily import TavilyClient

    client = TavilyClient(key, api_base_url=url)
    return client.search(query, max_results=5), client.extract([PAGE])


def exa_session(url, key, query):
    from exa_py import Exa

    client = Exa(key, base_url=url)
    return client.search(query, num_results=5).results[0].url, client.get_contents(
        [PAGE], text=True
    ).results[0].text


def firecrawl_session(url, key, query):
    from firecrawl import Firecrawl

    client = Firecrawl(api_key=key, api_url=url)
    return client.search(query, limit=5).web[0].url, client.scrape(PAGE).markdown


def anthropic_session(url, key, query):
    from anthropic import Anthropic

    asked = {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": query}]}
    with Anthropic(api_key=key, base_url=url) as client:
        return client.messages.create(**asked).content[0].text, list(
            client.messages.create(**asked, stream=True)
        )


def ollama_session(url, key, query):
    from ollama import Client

    client = Client(url, headers={"Authorization": f"Bearer {key}"})
    asked = {"model": "m", "messages": [{"role": "user", "content": query}], "keep_alive": len(key)}
    return client.chat(**asked).message.content, [
        part.message.content for part in client.chat(**asked, stream=True)
    ]


@pytest.mark.parametrize(
    "session", [tavily_session, exa_session, firecrawl_session, anthropic_session, ollama_session]
)
def test_an_sdk_records_replays_with_a_dummy_key_and_shows_a_miss(standin, session):
    preset = session.__name__.removesuffix("_session")
    upstream = standin(Vendor(preset))
    with Session("s", mode="record", upstreams={preset: upstream.url}) as proxy:
        recorded = session(proxy.url(preset), KEY, "Probezeit")
    assert KEY in str(upstream.seen[0].headers) and KEY.encode() not in everything_in(
        Path("snapshots/s.ragsnap")
    )
    with Session("s", allow_misses=True) as proxy:
        assert session(proxy.url(preset), "dummy", "Probezeit") == recorded
        with pytest.raises(Exception, match=r"ragsnap: miss.*Probezeit.*Frist"):
            session(proxy.url(preset), "dummy", "Frist")
    assert (proxy.receipt().counts["hit"], proxy.receipt().counts["miss"], len(upstream.seen)) == (
        2,
        1,
        2,
    )


@pytest.mark.parametrize(
    "preset", ["tavily", "exa", "firecrawl", "brave", "serper", "searxng", "jina"]
)
def test_freeze_and_drift_work_with_each_search_preset(standin, preset):
    vendor, reader = Vendor(preset), Vendor("jina")
    flags = ["--upstream", f"{preset}={standin(vendor).url}"]
    reading = [f"jina={standin(reader).url}"] if preset in ("brave", "searxng") else []
    ragsnap(
        "freeze",
        write("q.txt", "Größe"),
        "--snapshot",
        "s",
        *flags,
        *(f"--reader={each}" for each in reading),
    )
    ((first, dead),) = replay("s", lambda _, results: results)
    assert (first.url, first.title, first.snippet, dead.state) == (PAGE, "Titel", "Auszug", "dead")
    assert "Inhalt" in first.content
    assert ragsnap("snapshot", "show", "s", "--json").json["provisional"] == 1
    drift = "drift", "s", "--json", *flags, *(f"--upstream={each}" for each in reading)
    assert ragsnap(*drift).json["unchanged"] == 3
    vendor.urls = [PAGE, "https://new.example/"]
    assert ragsnap(*drift).json["rankings"][0]["gained"] == ["https://new.example/"]
