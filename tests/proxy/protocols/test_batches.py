import asyncio
import random
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import httpx
import openai
import pytest

from ragsnap.cli import output
from ragsnap.proxy.receipt import Problem, Receipt
from support.batches import Batching, vector
from support.rig import everything_in, outcome

A, B, C, D = (f"https://example.org/{name}" for name in "abcd")


@pytest.fixture
def service():
    return Batching()


@pytest.fixture
def upstream(standin, service):
    return standin(service)


@pytest.fixture
def rig(start, upstream):
    return start(dict.fromkeys(("openai", "ollama", "tavily", "exa"), upstream.url))


def embed(rig, items, **more):
    return rig.post("/openai/embeddings", json={"model": "m", "input": items, **more})


def vectors(reply):
    data = reply.json()["data"]
    assert [entry["index"] for entry in data] == list(range(len(data)))
    return [entry["embedding"] for entry in data]


def extract(rig, urls):
    return rig.post("/tavily/extract", json={"urls": urls})


def test_only_unknown_items_go_upstream_and_any_selection_replays(rig, service):
    assert outcome(embed(rig, ["Größe", "ёж", "Größe"])) == "recorded"
    assert vectors(embed(rig, ["neu", "ёж"])) == [vector("neu"), vector("ёж")]
    assert service.paid == ["Größe", "ёж", "neu"]
    assert rig.status()["batches"] == {"openai": {"calls": 2, "sent": 3, "reused": 1}}

    rig.switch("replay")
    for items in (["ёж", "neu", "ёж", "Größe"], ["neu"]):
        reply = embed(rig, items)
        assert (outcome(reply), reply.headers["x-ragsnap-match"]) == ("hit", "items")
        assert vectors(reply) == list(map(vector, items))
        assert "ragsnap-part-of" not in reply.headers
    assert vectors(embed(rig, "ёж")) == [vector("ёж")]
    assert len(service.paid) == 3


def test_a_batch_replays_with_the_bytes_that_its_client_got(rig):
    batches = [["a", "bb", "ccc"], ["ccc", "d", "a"], "e", ["bb"], ["f", "f"], ["a", "bb", "ccc"]]
    recorded = [embed(rig, items) for items in batches]
    assert recorded[0].json()["usage"] == {"prompt_tokens": 6, "total_tokens": 6}
    rig.switch("replay")
    assert [embed(rig, items).content for items in batches] == [r.content for r in recorded]


def test_one_unknown_item_is_a_miss_that_names_it(rig):
    embed(rig, ["eins", "zwei"])
    rig.switch("replay")
    reply = embed(rig, ["zwei", "дрей", "eins"])
    assert outcome(reply) == "miss"
    assert "item 2 of 3 is unknown: 'дрей'" in reply.json()["error"]["message"]


def test_the_list_of_misses_names_the_item_and_its_place(rig, capsys):
    embed(rig, ["eins"])
    rig.switch("replay")
    for items in (["neu"], ["neu"], ["eins", "neu"]):
        assert embed(rig, items).json()["error"]["message"].count("is unknown") == 1
    output.print_problems(map(Problem.from_json, rig.control.problems("default")))
    *_, item, _, difference = capsys.readouterr().out.splitlines()
    assert item == "  item 2 of 2 is unknown: 'neu'"
    assert difference == '  $.input[1]: recorded "eins", asked "neu"'


def test_the_receipt_says_that_it_counts_requests(rig, capsys):
    for items in (["a", "b", "c"], ["c", "b", "a"], ["b", "a"]):
        embed(rig, items)
    output.print_receipt(Receipt.from_json(rig.status()))
    assert "2 requests answered item by item" in capsys.readouterr().out


@pytest.mark.parametrize(
    "other", [{"model": "n"}, {"dimensions": 4}, {"encoding_format": "base64"}]
)
def test_an_item_is_keyed_on_the_other_parameters(rig, other):
    embed(rig, ["a", "b"])
    rig.switch("replay")
    assert outcome(embed(rig, ["a"], **other)) == "miss"
    assert outcome(embed(rig, ["a"], user="ignored")) == "hit"


def test_a_list_of_tokens_is_one_item(rig, service):
    embed(rig, [[1, 2], [2], [2, 1]])
    assert vectors(embed(rig, [2, 1])) == [vector([2, 1])]
    assert vectors(embed(rig, [1])) == [vector([1])]
    assert vectors(embed(rig, ["1", "2"])) == [vector("1"), vector("2")]
    assert service.paid == [[1, 2], [2], [2, 1], [1], "1", "2"]


def test_the_openai_sdk_gets_its_base64_vectors_and_its_key_is_not_stored(rig, upstream):
    key = "sk-" + "geheim" * 5
    with openai.OpenAI(base_url=str(rig.http.base_url.join("/openai")), api_key=key) as client:
        client.embeddings.create(model="m", input=["a", "b"])
        reply = client.embeddings.create(model="m", input=["c", "b", "a"])
    assert [each.embedding for each in reply.data] == list(map(vector, "cba"))
    assert upstream.seen[1].json == {"model": "m", "input": ["c"], "encoding_format": "base64"}
    assert upstream.seen[1].headers["Authorization"] == f"Bearer {key}"
    assert key.encode() not in everything_in(rig.file)


def test_ollama_is_assigned_by_position(rig):
    rig.post("/ollama/api/embed", json={"model": "m", "input": ["a", "b", "c"]})
    rig.switch("replay")
    reply = rig.post("/ollama/api/embed", json={"model": "m", "input": ["c", "a"]})
    assert reply.json()["embeddings"] == [vector("c"), vector("a")]


def test_a_text_with_another_time_does_not_get_this_ones_vector(rig):
    now = datetime.now()
    embed(rig, [f"Stand: {now:%F %T}", "b"])
    rig.switch("replay")
    assert outcome(embed(rig, [f"Stand: {now + timedelta(seconds=5):%F %T}"])) == "miss"


def test_late_chunking_stays_whole(rig, service):
    embed(rig, ["a", "b"], late_chunking=True)
    embed(rig, ["b", "a"], late_chunking=True)
    assert service.paid == ["a", "b", "b", "a"]
    rig.switch("replay")
    assert outcome(embed(rig, ["a"], late_chunking=True)) == "miss"


@pytest.mark.parametrize(
    "reply",
    [
        {"data": [{"index": 0, "embedding": [1]}]},
        {"data": [{"index": 0, "embedding": [1]}, {"index": 0, "embedding": [2]}]},
        {"data": [{"index": 1, "embedding": [1]}, {"index": 2, "embedding": [2]}]},
        {"data": [{"embedding": [1]}, {"embedding": [2]}]},
        {"data": [{"index": n, "embedding": [n]} for n in (0, 1)], "sparse": [[1], [2]]},
        [[1], [2]],
    ],
)
def test_a_reply_that_cannot_be_assigned_is_stored_whole(rig, upstream, reply):
    upstream.answer = lambda seen: reply
    recorded = embed(rig, ["a", "b"])
    assert recorded.json() == reply
    assert outcome(embed(rig, ["a", "b"])) == "hit"
    assert len(upstream.seen) == 1
    rig.switch("replay")
    assert embed(rig, ["a", "b"]).content == recorded.content
    assert {outcome(embed(rig, items)) for items in (["a"], ["b"], ["b", "a"])} == {"miss"}


@pytest.mark.parametrize("reply", [{"data": []}, ["neither"]])
def test_a_reply_with_no_vectors_is_asked_again(rig, upstream, service, reply):
    upstream.answer = lambda seen: reply
    assert embed(rig, ["a", "b"]).json() == reply
    upstream.answer = service
    assert len(embed(rig, ["a", "b"]).json()["data"]) == 2


@pytest.mark.parametrize(("status", "replayed"), [(400, 400), (503, 503), (429, 400)])
def test_a_failed_call_costs_no_item_its_answer(rig, upstream, service, status, replayed):
    embed(rig, ["a", "b"])
    upstream.answer = lambda seen: (status, {"error": {"message": "no"}})
    assert embed(rig, ["a", "c"]).status_code == status
    rig.switch("replay")
    assert embed(rig, ["a", "c"]).status_code == replayed
    assert vectors(embed(rig, ["b", "a"])) == [vector("b"), vector("a")]

    rig.switch("record")
    upstream.answer = service
    embed(rig, ["a", "c"])
    rig.switch("replay")
    assert vectors(embed(rig, ["a", "c"])) == [vector("a"), vector("c")]


def test_a_dead_page_is_provisional_by_itself(rig, service):
    service.dead = {B}
    first = extract(rig, [A, B, C])
    assert [page["url"] for page in first.json()["results"]] == [A, C]
    assert rig.status()["provisional"] == 1

    service.dead = {A, B}
    assert extract(rig, [A, B, D]).json()["failed_results"] == [{"url": B, "error": "Failed"}]
    assert service.paid == [A, B, C, B, D]
    rig.switch("replay")
    assert extract(rig, [A, B, C]).content == first.content
    assert extract(rig, C).json()["results"] == [{"url": C, "raw_content": f"Текст {C}"}]

    rig.switch("record")
    service.dead = set()
    assert [page["url"] for page in extract(rig, [C, B, A]).json()["results"]] == [C, B, A]


def test_exa_keeps_each_page_with_its_status(rig, service):
    service.dead = {B}
    rig.post("/exa/contents", json={"urls": [A, B, C], "text": True})
    rig.switch("replay")
    reply = rig.post("/exa/contents", json={"urls": [C, B], "text": True}).json()
    assert [page["text"] for page in reply["results"]] == [f"Текст {C}"]
    assert reply["statuses"] == [{"id": C, "status": "success"}, {"id": B, "status": "error"}]


def test_pages_that_come_back_under_other_addresses_stay_whole(rig, upstream):
    upstream.answer = lambda seen: {"results": [{"url": C}, {"url": D}]}
    extract(rig, [A, B])
    rig.switch("replay")
    assert [outcome(extract(rig, urls)) for urls in ([A, B], [A], [C])] == ["hit", "miss", "miss"]


def test_a_rule_of_your_own_travels_in_the_snapshot(start, standin):
    def answer(seen):
        texts = seen.json["texts"]
        return {"texts": texts, "embeddings": {"float": list(map(vector, texts))}}

    batch = {"items": "texts", "results": ["texts", "embeddings.float"]}
    routes = [{"path": "/v2/embed", "batch": batch}]
    rig = start({"cohere": {"url": standin(answer).url, "routes": routes}})
    rig.post("/cohere/v2/embed", json={"texts": ["a", "b", "c"]})
    reply = start({}, "replay").post("/cohere/v2/embed", json={"texts": ["c", "a"]})
    assert reply.json() == {
        "texts": ["c", "a"],
        "embeddings": {"float": [vector("c"), vector("a")]},
    }


def test_a_presets_rule_can_be_turned_off(start, upstream, service):
    routes = [{"path": "*/embeddings", "batch": None}]
    rig = start({"openai": {"url": upstream.url, "routes": routes}})
    for items in (["a", "b"], ["b", "a"]):
        embed(rig, items)
    assert service.paid == ["a", "b", "b", "a"]


@pytest.mark.parametrize("seed", range(4))
def test_concurrent_regroupings_get_their_own_results_and_pay_once(rig, upstream, service, seed):
    chance = random.Random(seed)
    pool = [f"Text {n} {'я' * n}" for n in range(60)]
    batches = [chance.choices(pool, k=chance.randint(1, 12)) for _ in range(40)]

    async def slowly(seen):
        await asyncio.sleep(chance.random() / 50)
        return service(seen)

    def ask(items):
        url = rig.http.base_url.join("/openai/embeddings")
        return clients.post(url, json={"model": "m", "input": items})

    upstream.answer = slowly
    with httpx.Client(timeout=60) as clients, ThreadPoolExecutor(8) as threads:
        recorded = list(threads.map(ask, batches))
        asked = sorted({item for items in batches for item in items})
        assert sorted(service.paid) == asked

        rig.switch("replay")
        regrouped = [chance.choices(asked, k=chance.randint(1, 20)) for _ in range(20)]
        replayed = list(threads.map(ask, batches + regrouped))
    assert [each.content for each in replayed[:40]] == [each.content for each in recorded]
    for items, reply in zip(batches + regrouped, replayed, strict=True):
        assert vectors(reply) == list(map(vector, items))
