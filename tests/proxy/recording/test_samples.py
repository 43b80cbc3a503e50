"""Identical requests to a model are samples, and each is recorded on its own."""

import asyncio
import json
import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import httpx
import pytest

from ragsnap.proxy import MissError
from support.command import ragsnap, serve
from support.data import FIXTURES
from support.pipelines import evaluated, write, write_cases
from support.rig import outcome
from support.scripts import python, run
from support.sessions import client, played
from support.standin import CHOICES
from support.stateful import configure

CHAT = "/chat/completions"
SEQUENCE = {"routes": [{"path": CHAT, "kind": "sequence"}]}
SAMPLER = """
    import json, os, urllib.request
    from concurrent.futures import ThreadPoolExecutor

    def ask(upstream, path, body):
        url = os.environ[f"RAGSNAP_{upstream}_URL"] + path
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(url, json.dumps(body).encode(), headers)
        return json.load(urllib.request.urlopen(request))

    def retrieve(prompt, samples=1, threads=1):
        def search(_):
            query = ask("LLM", "/chat/completions", {"messages": [{"content": prompt}]})["query"]
            return ask("SEARCH", "/api/v1/search", {"query": query})["results"][0]["url"]

        with ThreadPoolExecutor(threads) as pool:
            return sorted(set(pool.map(search, range(samples))))
"""


def sample(http, prompt="Frage", path=CHAT):
    return http.post(path, json={"messages": [{"content": prompt}]}).json().get("call")


def samples(number):
    return lambda http: [sample(http) for _ in range(number)]


def together(number):
    def script(http):
        with ThreadPoolExecutor(number) as pool:
            return sorted(pool.map(lambda _: sample(http), range(number)))

    return script


def gathering(number):
    """An answer that comes only once `number` requests are in flight, or after two seconds."""
    arrived, full = [], asyncio.Event()

    async def answer(seen):
        arrived.append(seen)
        call = len(arrived)
        if call == number:
            full.set()
        await asyncio.wait([waiting := asyncio.create_task(full.wait())], timeout=2)
        waiting.cancel()
        return {"call": call, "together": full.is_set(), **CHOICES}

    return answer


@pytest.fixture
def model(upstream):
    configure({"openai": upstream.url})
    return upstream


@pytest.fixture
def sampler(standin):
    """The model goes round five queries for each prompt, and each query finds one page."""
    drawn = Counter()

    def draw(seen):
        drawn[seen.body] += 1
        return {"query": f"page{(drawn[seen.body] - 1) % 5}", **CHOICES}

    def configured(**rules):
        configure({
            "llm": {"url": llm.url, **rules},
            "search": {"url": search.url, "preset": "srezai"},
        })  # fmt: skip
        return llm, search

    llm = standin(draw)
    search = standin(lambda seen: {"results": [{"url": seen.json["query"]}]})
    write("pipeline.py", SAMPLER)
    return configured


@pytest.mark.parametrize("threads", [1, pytest.param(5, marks=pytest.mark.slow)])
@pytest.mark.parametrize("rules", [{}, SEQUENCE], ids=["default", "sequence"])
@pytest.mark.parametrize(("order", "verdict"), [([1, 5], "better"), ([5, 1], "worse")])
def test_five_sampled_queries_beat_one_in_either_order(sampler, order, verdict, rules, threads):
    _, search = sampler(preset="openai", **rules)
    write_cases({f"Frage {n}": [f"page{page}" for page in range(5)] for n in range(8)})
    version = {"function": "pipeline:retrieve", "matrix": {"samples": order, "threads": [threads]}}
    settings = {"cases": "cases.yaml", "snapshot": "s", "versions": [{"name": "v", **version}]}
    write("e.yaml", json.dumps(settings | {"concurrency": 1}))
    report = ragsnap("experiment", "e.yaml", "--record", "--json", status=int(verdict == "worse"))
    assert report.json["verdict"] == verdict
    assert report.json["delta"] == pytest.approx((order[1] - order[0]) / 5)
    assert len(search.seen) == 5


@pytest.mark.parametrize("rules", [{}, {"model": True}], ids=["no rules", "model"])
def test_repeats_ask_a_model_with_no_preset_each_time(sampler, rules):
    llm, _ = sampler(**rules)
    write_cases({"Frage": ["page0"]})
    flags = "--function", "pipeline:retrieve", "--snapshot", "s", "--repeats", 3
    for mode in ("record", "replay", "record"):
        [result] = evaluated(*flags, "--mode", mode, "--concurrency", 1)["results"]
        found = [each["retrievedDocuments"] for each in result["repeats"]]
        assert found == [["page0"], ["page1"], ["page2"]]
        assert len(llm.seen) == 3
    assert "Recall 0.333 ± 0.577" in ragsnap("eval", "cases.yaml", *flags).out


@pytest.mark.parametrize("name", ["openai", "unknown"])
def test_a_later_run_shares_samples_by_position_and_extends_them(upstream, name):
    configure({name: upstream.url})
    assert played("record", name, samples(2)) == [1, 2]
    assert played("record", name, samples(4)) == [1, 2, 3, 4]
    assert played("replay", name, samples(4)) == [1, 2, 3, 4]
    assert played("replay", name, samples(1)) == [1]
    assert len(upstream.seen) == 4


def test_samples_that_are_in_flight_together_reach_the_model_together(model):
    model.answer = gathering(5)
    assert played("record", "openai", together(5)) == [1, 2, 3, 4, 5]
    assert played("replay", "openai", together(5)) == [1, 2, 3, 4, 5]
    with client("replay", "openai") as http:
        assert http.post(CHAT, json={"messages": [{"content": "Frage"}]}).json()["together"]


@pytest.mark.slow
def test_a_command_under_run_draws_its_own_samples(model):
    code = (
        "import httpx, os; url = os.environ['OPENAI_BASE_URL'] + '/chat/completions'\n"
        "with httpx.Client() as h: print([h.post(url, json={}).json()['call'] for _ in 'abc'])"
    )
    assert [run(mode, *python(code)).json for mode in ("record", "replay")] == [[1, 2, 3]] * 2


def test_a_search_is_asked_once(upstream):
    def searches(http):
        return [http.post("/api/v1/search", json={"query": "я"}).json()["call"] for _ in range(3)]

    configure({"srezai": upstream.url})
    assert played("record", "srezai", searches) == [1, 1, 1]
    assert played("replay", "srezai", lambda http: searches(http) + searches(http)) == [1] * 6


@pytest.mark.parametrize("drawn", [1, 3])
def test_a_sample_that_was_never_drawn_is_a_miss(model, drawn):
    played("record", "openai", samples(drawn))
    with pytest.raises(MissError), client("replay", "openai") as http:
        seen = samples(drawn + 1)(http)
    assert seen == [*range(1, drawn + 1), None]
    assert len(model.seen) == drawn


def test_a_poll_repeats_its_last_answer(model):
    def polls(number):
        return lambda http: [http.get("/responses/r1").json()["call"] for _ in range(number)]

    assert played("record", "openai", polls(2)) == [1, 2]
    assert played("replay", "openai", polls(4)) == [1, 2, 2, 2]


def test_a_file_of_format_2_repeats_its_only_sample():
    file = shutil.copy(FIXTURES / "format-2" / "sealed.ragsnap", "old.ragsnap")
    chat = json.loads((FIXTURES / "format-2" / "replies.json").read_bytes())[0]
    with client("replay", "openai", file) as http:
        answers = [http.post(CHAT, json=chat["request"]).text for _ in range(3)]
    assert answers == [chat["answer"]] * 3


@pytest.mark.parametrize("path", [CHAT, "/audio/speech", "/rerank"])
@pytest.mark.parametrize("text", ["Quote John {0.hour}:{0:%M}.", "It is {0:%Y-%m-%d %H:%M:%S}."])
def test_two_timestamps_of_one_run_never_share_an_answer(model, text, path):
    def script(http):
        return [sample(http, text.format(now - timedelta(minutes=ago)), path) for ago in (2, 1)]

    now = datetime.now()
    assert played("record", "openai", script) == [1, 2]
    assert played("replay", "openai", script) == [1, 2]


def served(mode, script):
    with (
        serve("--mode", mode, "--snapshot", "s") as proxy,
        httpx.Client(base_url=f"{proxy.url}/openai", trust_env=False, verify=False) as http,
    ):
        return script(http)


def test_the_default_run_of_serve_asks_once_so_a_restarted_script_is_free(model):
    def script(http):
        replies = [http.post(CHAT, json={"messages": []}) for _ in range(3)]
        return [(outcome(reply), reply.json()["call"]) for reply in replies]

    assert served("record", script) == [("recorded", 1), ("hit", 1), ("hit", 1)]
    assert served("replay", script) == [("hit", 1)] * 3


@pytest.mark.parametrize("draw", [samples, together])
@pytest.mark.slow
def test_a_sequence_keeps_every_sample_under_serve_also_after_a_restart(upstream, draw):
    configure({"openai": {"url": upstream.url, **SEQUENCE}})
    if draw is together:
        upstream.answer = gathering(3)
    assert served("record", draw(3)) == [1, 2, 3]
    assert served("replay", draw(3)) == [1, 2, 3]
    longer = served("record", draw(5))
    assert len(set(longer)) == 5 and None not in longer
    assert served("replay", draw(5)) == longer
