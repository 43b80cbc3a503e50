"""Turns and states, where timing decides."""

import asyncio
import itertools
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest
from aiohttp import web

from ragsnap.proxy import MissError, Session
from support.command import ragsnap


def configure(upstreams):
    Path("ragsnap.yaml").write_text(json.dumps({"upstreams": upstreams}), encoding="utf-8")


@pytest.fixture
def store(standin):
    """Its writes wait for each other, so that two of them surely overlap."""
    held, both = set(), asyncio.Barrier(2)

    async def answer(request):
        if request.method == "PUT":
            await both.wait()
            held.add(request.target)
        return web.json_response(sorted(held) if request.method == "GET" else {})

    configure({"api": {"url": standin(answer).url, "routes": {"path": "/all", "read_only": True}}})


@pytest.fixture
def raced(store):
    with Session("s", mode="record") as session, ThreadPoolExecutor(2) as pool:
        url = session.url("api")
        assert httpx.get(f"{url}/all").json() == []
        list(pool.map(httpx.put, [f"{url}/a", f"{url}/b"]))
        assert httpx.get(f"{url}/all").json() == ["/a", "/b"]


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_writes_that_overlapped_replay_in_any_order(raced, order):
    with Session("s") as session:
        url = session.url("api")
        assert [httpx.get(f"{url}/all").json() for _ in range(2)] == [[], []]
        for name in order:
            httpx.put(f"{url}/{name}")
        assert httpx.get(f"{url}/all").json() == ["/a", "/b"]
    assert session.receipt().matched == {}


def test_a_read_may_overtake_a_write_that_then_comes(raced):
    with Session("s") as session:
        url = session.url("api")
        httpx.get(f"{url}/all")
        httpx.put(f"{url}/b")
        assert httpx.get(f"{url}/all").headers["x-ragsnap-match"] == "order"
        httpx.put(f"{url}/a")


@pytest.mark.parametrize("steps", [["all", "b", "all"], ["b", "all"], ["a", "b", "all"]])
def test_a_run_that_does_less_than_its_recording_has_a_miss(raced, steps):
    with pytest.raises(MissError, match="did less than its recording"), Session("s") as session:
        for step in steps:
            httpx.request("GET" if step == "all" else "PUT", f"{session.url('api')}/{step}")


def test_drift_asks_only_what_no_write_had_touched(raced):
    assert "1 of 1 request changed" in ragsnap("drift", "s").out


def test_a_client_that_gave_up_leaves_its_turn_to_its_next_try(standin):
    release, calls = threading.Event(), []

    async def answer(request):
        calls.append(request)
        await asyncio.to_thread(release.wait)
        return web.json_response(len(calls))

    configure({"api": standin(answer).url})
    with Session("s", mode="record") as session:
        with pytest.raises(httpx.ReadTimeout):
            httpx.post(session.url("api"), timeout=httpx.Timeout(5, read=0.2))
        release.set()
        seen = [httpx.post(session.url("api")).json() for _ in range(2)]
    with Session("s") as session:
        assert [httpx.post(session.url("api")).json() for _ in range(2)] == seen == [1, 2]


def test_drift_asks_for_a_page_in_the_language_that_it_was_stored_in(standin):
    def answer(request):
        language = request.headers.get("Accept-Language", "none")
        return web.Response(text=language, headers={"Vary": "Accept-Language"})

    configure({"api": {"url": standin(answer).url, "routes": {"path": "*", "read_only": True}}})
    with Session("s", mode="record") as session:
        httpx.get(f"{session.url('api')}/page", headers={"Accept-Language": "de"})
    assert "0 of 1 request changed" in ragsnap("drift", "s").out


def test_named_sessions_each_replay_their_own_conversation(upstream):
    configure({"api": upstream.url})

    def talk(name, mode):
        with Session("s", mode=mode, name=name) as session:
            made = httpx.post(f"{session.url('api')}/conversations", json={}).json()["call"]
            return made, httpx.post(f"{session.url('api')}/{made}/ask", json=name).json()

    recorded = [talk(name, "record") for name in "ab"]
    assert [made for made, _ in recorded] == [1, 3]
    assert [talk(name, "replay") for name in "ab"] == recorded


def test_large_samples_that_are_asked_together_stay_distinct_when_resumed(standin):
    numbers = itertools.count()
    configure({"api": standin(lambda _: [next(numbers), "x" * 600_000]).url})
    for _ in range(2):
        with Session("s", mode="record") as session, ThreadPoolExecutor(6) as pool:
            url = f"{session.url('api')}/chat"
            with httpx.Client() as http:
                assert sorted(each.json()[0] for each in pool.map(http.post, [url] * 6)) == [
                    *range(6)
                ]
