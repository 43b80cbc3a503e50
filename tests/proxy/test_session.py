import importlib
import inspect
import os

import httpx
import pytest

from ragsnap.proxy import MissError, RagsnapError, Receipt, Session


def test_the_public_names_are_pinned():
    packages = {
        name: importlib.import_module(f"ragsnap.{name}")
        for name in ("cli", "evaluator", "proxy", "store", "traffic")
    }
    assert {
        name: package.__all__ for name, package in packages.items() if hasattr(package, "__all__")
    } == {
        "evaluator": ["SearchResult", "replay"],
        "proxy": ["MissError", "RagsnapError", "Receipt", "Session"],
    }
    assert [name for name in dir(Session) if name[0] != "_"] == ["environment", "receipt", "url"]
    assert " ".join(inspect.signature(Session).parameters) == (
        "snapshot mode config upstreams live set_environment intercept allow_misses"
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
        assert (await client.get(session.url("api"))).content == httpx.get(
            session.url("api")
        ).content
    assert session.receipt().counts["hit"] == 1


def test_a_session_that_saw_nothing_says_so(upstream):
    with (
        pytest.warns(UserWarning, match="Nothing came through"),
        Session(mode="live", upstreams={"api": upstream.url}),
    ):
        httpx.get(upstream.url)
