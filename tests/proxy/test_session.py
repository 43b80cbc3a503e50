import importlib
import inspect
import os
import socket
import ssl
import sys

import aiohttp
import httpx
import pytest
import trustme
from firecrawl import AsyncFirecrawl, Firecrawl

from ragsnap.proxy import MissError, RagsnapError, Receipt, Session

PAGE = "https://page.example/"


def test_the_public_names_are_pinned():
    packages = {
        name: importlib.import_module(f"ragsnap.{name}")
        for name in ("cli", "evaluator", "proxy", "store", "traffic")
    }
    assert {
        name: package.__all__ for name, package in packages.items() if hasattr(package, "__all__")
    } == {
        "evaluator": ["Case", "Output", "compare", "evaluate", "replay"],
        "proxy": ["MissError", "RagsnapError", "Receipt", "Session"],
    }
    assert [name for name in dir(Session) if name[0] != "_"] == ["environment", "receipt", "url"]
    assert " ".join(inspect.signature(Session).parameters) == (
        "snapshot mode config upstreams live sites set_environment intercept allow_misses name"
    )
    parameters = inspect.signature(Receipt).parameters.values()
    assert " ".join(each.name for each in parameters if each.default is each.empty) == (
        "snapshot snapshot_id counts upstreams hosts oldest newest provisional evidence misses"
    )


def test_a_session_records_replays_and_raises_on_a_swallowed_miss(upstream):
    with Session("s", mode="record", upstreams={"api": upstream.url}) as recording:
        first = httpx.get(f"{recording.url('api')}/x?q=alt").json()
    with (
        pytest.raises(MissError, match='recorded "alt", asked "neu"'),
        Session("s", set_environment=True) as session,
    ):
        assert httpx.get(f"{os.environ['RAGSNAP_API_URL']}/x?q=alt").json() == first
        httpx.get(f"{session.url('api')}/x?q=neu")
    assert "RAGSNAP_API_URL" not in os.environ
    assert (session.receipt().evidence, session.receipt().counts["miss"]) == (
        recording.receipt().evidence,
        1,
    )
    with pytest.raises(RagsnapError, match="no snapshot 'other'"), Session("other"):
        pass


async def test_a_session_works_in_async_code_with_either_kind_of_client(upstream):
    async with (
        Session("s", mode="record", upstreams={"api": upstream.url}) as session,
        httpx.AsyncClient() as client,
    ):
        replies = [await client.get(session.url("api")), httpx.get(session.url("api"))]
    assert [reply.json()["call"] for reply in replies] == [1, 2]
    assert session.receipt().counts["recorded"] == 2


def test_a_session_that_saw_nothing_says_so(upstream):
    with (
        pytest.warns(UserWarning, match="Nothing came through"),
        Session(mode="live", upstreams={"api": upstream.url}),
    ):
        httpx.get(upstream.url)


@pytest.fixture
def looked_up(monkeypatch):
    """The names that were looked up. Only `*.test` resolves, and to loopback."""
    names, usual = [], socket.getaddrinfo

    def getaddrinfo(host, *rest, **options):
        name = host.decode() if isinstance(host, bytes) else host
        if name != "127.0.0.1":
            names.append(name)
            if not name.endswith(".test"):
                raise socket.gaierror(socket.EAI_NONAME, "this test has only loopback")
        return usual("127.0.0.1", *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    # With aiodns installed, aiohttp would resolve names without the socket module.
    monkeypatch.setattr("aiohttp.connector.DefaultResolver", aiohttp.ThreadedResolver)
    return names


@pytest.fixture
def page(standin, looked_up):
    """The snapshot `s` holds one page of Firecrawl's, recorded through the base URL."""
    service = standin(lambda _: {"success": True, "data": {"markdown": "Grüße"}})
    with Session("s", mode="record", upstreams={"firecrawl": service.url}) as session:
        Firecrawl(api_key="fc-test", api_url=session.url("firecrawl")).scrape(PAGE)
    return service


@pytest.mark.parametrize("no_proxy", ["", "*", ".firecrawl.dev"])
def test_a_client_with_the_vendors_address_replays(page, looked_up, monkeypatch, no_proxy):
    monkeypatch.setenv("NO_PROXY", no_proxy)
    with Session("s", set_environment=True) as session:
        assert Firecrawl(api_key="fc-test").scrape(PAGE).markdown == "Grüße"
    assert (session.receipt().counts["hit"], looked_up) == (1, [])
    assert os.environ["NO_PROXY"] == no_proxy and "HTTPS_PROXY" not in os.environ


def test_a_client_with_the_vendors_address_records_from_the_upstreams_url(page, looked_up):
    with Session("t", mode="record", upstreams={"firecrawl": page.url}, set_environment=True):
        assert Firecrawl(api_key="fc-test").scrape(PAGE).markdown == "Grüße"
    assert (len(page.seen), looked_up) == (2, [])


def test_without_the_extra_tls_only_the_hard_coded_client_fails(page, looked_up, monkeypatch):
    monkeypatch.setitem(sys.modules, "ragsnap.proxy.intercept.authority", None)
    with pytest.raises(MissError, match="extra `tls`"), Session("s", set_environment=True) as s:
        Firecrawl(api_key="fc-test", api_url=s.url("firecrawl")).scrape(PAGE)
        Firecrawl(api_key="fc-test", max_retries=1).scrape(PAGE)
    assert (s.receipt().counts["hit"], looked_up) == (1, [])


async def test_a_client_that_ignores_the_proxy_replays_too(page, looked_up):
    made_before = AsyncFirecrawl(api_key="fc-test", max_retries=1)
    async with Session("s", set_environment=True) as session:
        assert (await made_before.scrape(PAGE)).markdown == "Grüße"
    assert (session.receipt().counts["hit"], looked_up) == (1, [])


@pytest.mark.filterwarnings("error::UserWarning")
def test_other_hosts_stay_within_reach_in_replay(page, standin, upstream, monkeypatch):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("own.test").configure_cert(context)
    authority.cert_pem.write_to_path("own.pem")
    monkeypatch.setenv("SSL_CERT_FILE", "own.pem")
    place = f"own.test:{standin(tls=context).port}"
    with Session("s", set_environment=True) as session:
        Firecrawl(api_key="fc-test").scrape(PAGE)
        for url in (upstream.url, f"http://own.test:{upstream.port}", f"https://{place}"):
            assert httpx.get(url).status_code == 200
    assert session.receipt().hosts == {place: "allowed"}
