import asyncio
import random
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
import yaml
from aiohttp import web

from ragsnap.traffic.errors import InputError
from support.rig import eventually, outcome
from support.standin import dead_url, scripted

JSON = {"Content-Type": "application/json"}
POLLED = {"routes": [{"path": "/job", "kind": "sequence"}, {"path": "/health", "kind": "probe"}]}


def in_turn(*answers):
    remaining = list(answers)
    return lambda _: remaining.pop(0)


def held_until(gate, answer):
    async def slow(seen):
        while not gate.is_set():
            await asyncio.sleep(0.01)
        return answer(seen)

    return slow


def test_each_post_gets_its_own_answer_in_any_order_and_as_often_as_asked(rig, upstream):
    recorded = {n: rig.post("/api/q", json={"n": n}).content for n in range(5)}
    rig.switch("replay")
    for n in random.Random(1).sample(list(recorded) * 3, 15):
        assert rig.post("/api/q", json={"n": n}).content == recorded[n]
    assert (len(upstream.seen), rig.counts()) == (5, {"hit": 15})


def test_a_respelt_request_hits_and_the_reply_keeps_its_spacing(rig, upstream):
    upstream.answer = lambda _: web.Response(body=b'{ "z" :1,\n "a": 2}', headers=JSON)
    rig.post("/api/q", content='{"a":1,"b":2}', headers=JSON)
    reply = rig.post("/api/q", content='{ "b": 2, "a": 1 }', headers=JSON)
    assert (outcome(reply), reply.content) == ("hit", b'{ "z" :1,\n "a": 2}')


def test_a_miss_is_loud_and_shows_the_span_that_differs(rig, upstream):
    def prompt(clock):
        return {
            "prompt": f"{'Du bist hilfreich. ' * 40}Es ist {clock} Uhr. {'Antworte kurz. ' * 40}",
            "n": 1,
        }

    rig.post("/api/q", json={"prompt": "etwas anderes"})
    rig.post("/api/q", json=prompt("10:41"))
    rig.switch("replay")
    reply = rig.post("/api/q", json=prompt("11:07"))
    assert (reply.status_code, outcome(reply), reply.headers["x-should-retry"]) == (
        400,
        "miss",
        "false",
    )
    (difference,) = reply.json()["ragsnap"]["nearest"]["differences"]
    assert difference["field"] == "$.prompt"
    assert (
        "10:41" in difference["recorded"]
        and "11:07" in difference["asked"]
        and len(difference["asked"]) < 80
    )
    assert "11:07" in reply.json()["error"]
    assert len(upstream.seen) == 2


def test_a_mistyped_upstream_is_a_miss_that_names_the_right_one(rig):
    assert "Did you mean 'api'" in rig.get("/apo/x").text
    assert rig.counts() == {"miss": 1}


def test_live_forwards_and_stores_nothing(rig):
    first = rig.get("/api/x")
    before = rig.switch("live")["snapshot"]["id"]
    assert [outcome(rig.get(path)) for path in ("/api/x", "/api/y")] == ["live", "live"]
    assert rig.switch("replay")["snapshot"]["id"] == before
    assert rig.get("/api/x").content == first.content


def test_one_upstream_can_have_a_mode_of_its_own(start, upstream):
    rig = start({"search": upstream.url, "llm": upstream.url})
    rig.switch("replay")
    assert rig.switch("live", only=["llm"])["modes"] == {"search": "replay", "llm": "live"}
    assert (outcome(rig.get("/search/x")), outcome(rig.get("/llm/x"))) == ("miss", "live")
    with pytest.raises(InputError, match="Did you mean 'llm'"):
        rig.switch("live", only=["lm"])


def test_identical_calls_in_flight_share_one_upstream_call(rig, upstream):
    gate = threading.Event()
    upstream.answer = held_until(gate, upstream.answer)
    with ThreadPoolExecutor(8) as pool:
        replies = [pool.submit(rig.post, "/api/q", json={}) for _ in range(8)]
        eventually(lambda: rig.proxy.run.in_flight == 8)
        gate.set()
        assert len({reply.result().content for reply in replies}) == 1
    assert (len(upstream.seen), rig.counts()) == (1, {"recorded": 1, "hit": 7})


def test_a_refusal_of_one_caller_is_not_shared_with_another(rig, upstream):
    gate = threading.Event()
    upstream.answer = held_until(
        gate, lambda seen: {} if seen.headers["X-API-Key"] == "good" else (401, {})
    )
    with ThreadPoolExecutor(2) as pool:
        bad = pool.submit(rig.get, "/api/q", headers={"X-API-Key": "bad"})
        eventually(lambda: upstream.seen)
        good = pool.submit(rig.get, "/api/q", headers={"X-API-Key": "good"})
        eventually(lambda: rig.proxy.run.in_flight == 2)
        gate.set()
        assert (bad.result().status_code, good.result().status_code) == (401, 200)


def test_a_request_finishes_under_the_mode_and_snapshot_it_began_with(rig, upstream):
    gate = threading.Event()
    upstream.answer = held_until(gate, upstream.answer)
    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(rig.get, "/api/x")
        eventually(lambda: upstream.seen)
        rig.switch("record", "other")
        gate.set()
        assert outcome(slow.result()) == "recorded"
    rig.switch("replay")
    assert outcome(rig.get("/api/x")) == "miss"
    rig.switch("replay", "s")
    assert outcome(rig.get("/api/x")) == "hit"


def test_an_answer_is_stored_though_its_client_has_left(rig, upstream):
    gate = threading.Event()
    upstream.answer = held_until(gate, upstream.answer)
    with pytest.raises(httpx.ReadTimeout):
        rig.get("/api/x", timeout=0.2)
    gate.set()
    eventually(lambda: rig.counts() == {"recorded": 1})


def test_each_run_has_its_own_position_in_a_sequence(start, upstream):
    rig = start({"api": {"url": upstream.url, **POLLED}})
    assert [rig.get("/api/job").json()["call"] for _ in range(3)] == [1, 2, 3]
    assert outcome(rig.get("/@second/api/job")) == "live"
    rig.switch("replay")
    seen = [
        (
            rig.get("/@a/api/job").json()["call"],
            rig.get("/api/job", headers={"X-Ragsnap-Run": "b"}).json()["call"],
        )
        for _ in range(4)
    ]
    assert seen == [(1, 1), (2, 2), (3, 3), (3, 3)]
    rig.switch("replay")
    assert rig.get("/@a/api/job").json()["call"] == 1


def test_a_sequence_of_failures_gives_way_to_a_later_run(start, upstream):
    upstream.answer = in_turn((500, {}), (500, {}), (500, {}), {"done": True})
    rig = start({"api": {"url": upstream.url, **POLLED}})
    for _ in range(3):
        rig.get("/api/job")
    rig.switch("record")
    rig.get("/api/job")
    rig.switch("replay")
    assert [rig.get("/api/job").status_code for _ in range(3)] == [200] * 3


def test_a_probe_is_always_forwarded_and_its_first_answer_kept(start, upstream):
    rig = start({"api": {"url": upstream.url, **POLLED}})
    probes = [rig.get("/api/health") for _ in range(2)]
    assert [(each.json()["call"], outcome(each)) for each in probes] == [
        (1, "recorded"),
        (2, "recorded"),
    ]
    rig.switch("replay")
    assert [rig.get("/api/health").json()["call"] for _ in range(2)] == [1, 1]


@pytest.mark.parametrize("status", [401, 402, 403, 429])
def test_a_refusal_is_relayed_and_never_stored(rig, upstream, status):
    upstream.answer = in_turn(web.Response(status=status, headers={"Retry-After": "3"}), {"ok": 1})
    refused = rig.get("/api/x")
    assert (refused.status_code, outcome(refused), refused.headers["retry-after"]) == (
        status,
        "error",
        "3",
    )
    assert [problem["code"] for problem in rig.control.problems("default")] == ["refused"]
    assert outcome(rig.get("/api/x")) == "recorded"
    assert rig.control.problems("default") == []
    rig.switch("replay")
    assert rig.get("/api/x").json() == {"ok": 1}


def test_a_failure_is_replayed_until_a_success_takes_its_place(rig, upstream):
    upstream.answer = in_turn((404, {}), {"ok": 1})
    rig.get("/api/x")
    rig.switch("replay")
    assert (rig.get("/api/x").status_code, rig.status()["provisional"]) == (404, 1)
    rig.switch("record")
    assert [outcome(rig.get("/api/x")) for _ in range(2)] == ["recorded", "hit"]
    rig.switch("replay")
    assert (rig.get("/api/x").status_code, rig.status()["provisional"]) == (200, 0)


def test_an_unreachable_upstream_is_a_502_and_a_slow_one_a_504(start):
    with dead_url() as dead, scripted(lambda _: time.sleep(5)) as slow:
        rig = start({"dead": dead, "slow": {"url": slow, "timeout": "100ms"}})
        assert (rig.get("/dead/x").status_code, rig.get("/slow/x").status_code) == (502, 504)
    assert (rig.counts(), rig.status()["answers"]) == ({"error": 2}, 0)


@pytest.mark.parametrize(
    "framing", [b"Content-Length: 99\r\n\r\n", b"Transfer-Encoding: chunked\r\n\r\n9\r\n", b"\r\n"]
)
def test_an_answer_that_was_cut_off_cuts_the_client_off(start, framing):
    with scripted(
        b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n" + framing + b'{"a":'
    ) as url:
        rig = start({"api": url})
        with pytest.raises(httpx.TransportError):
            rig.get("/api/x")
    assert (rig.counts(), rig.status()["answers"]) == ({"error": 1}, 0)


def test_record_says_that_it_never_refreshes(rig):
    rig.get("/api/x")
    assert "already holds 1 exchange" in rig.switch("record")["notes"][0]
    rig.request("PUT", "/api/doc")
    for _ in range(2):
        rig.get("/api/x")
    (warning,) = rig.status()["warnings"]
    assert "A write has passed through to 'api'" in warning


def test_upstream_calls_are_paced(start, upstream):
    arrivals = []
    upstream.answer = lambda _: arrivals.append(time.monotonic()) or {}
    rig = start({"api": {"url": upstream.url, "rate": "2/300ms"}})
    began = time.monotonic()
    with ThreadPoolExecutor(5) as pool:
        list(pool.map(rig.get, [f"/api/{n}" for n in range(5)]))
    assert arrivals[2] - began >= 0.3 and arrivals[4] - began >= 0.6


def test_the_evidence_is_of_the_set_of_answers_seen(rig):
    for path in "ab":
        rig.get(f"/api/{path}")
    recorded = rig.status()
    rig.switch("replay")
    rig.get("/api/b")
    assert rig.status()["evidence"] != recorded["evidence"]
    for path in "aba":
        rig.get(f"/api/{path}")
    replayed = rig.status()
    for field in ("evidence", "snapshot", "answers", "oldest", "newest"):
        assert replayed[field] == recorded[field]


def test_the_files_match_rules_win_over_the_configs(start, upstream):
    first = start({"api": {"url": upstream.url, "ignore": {"query": ["ts"]}}})
    first.get("/api/x?ts=1")
    second = start({"api": upstream.url}, "replay")
    assert outcome(second.get("/api/x?ts=2")) == "hit"
    assert "snapshot rekey" in second.status()["warnings"][0]


def test_a_failure_is_not_replaced_by_another_and_every_client_sees_the_first(rig, upstream):
    upstream.answer = lambda _: (404, {"request_id": len(upstream.seen)})
    assert [rig.get("/api/x").json() for _ in range(2)] == [{"request_id": 1}] * 2
    assert len(upstream.seen) == 2
    rig.switch("replay")
    assert rig.get("/api/x").json() == {"request_id": 1}


def test_a_retried_model_request_gets_the_same_answer_and_one_warning(start, upstream):
    rig = start({"openai": upstream.url})
    answers = [rig.post("/openai/chat/completions", json={}).json() for _ in range(3)]
    assert [answer["call"] for answer in answers] == [1, 1, 1]
    (warning,) = rig.status()["warnings"]
    advice = re.search(r"`routes: (.*)`", warning)[1]

    rules = {"url": upstream.url, "routes": yaml.safe_load(advice)}
    rig = start({"openai": rules}, snapshot="other")
    for mode in ("record", "replay"):
        rig.switch(mode)
        answers = [rig.post("/openai/chat/completions", json={}).json() for _ in range(2)]
        assert [answer["call"] for answer in answers] == [2, 3]
        assert rig.status()["warnings"] == []


def test_an_upstream_that_searched_a_vector_store_counts_as_a_source(start, upstream):
    rig = start({"openai": upstream.url})
    rig.post("/openai/chat/completions", json={})
    assert rig.status()["models"] == ["openai"]
    rig.post("/openai/vector_stores/vs_1/search", json={"query": "Urlaub"})
    assert rig.status()["models"] == []
