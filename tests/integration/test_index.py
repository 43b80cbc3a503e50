"""The real LightRAG indexes from scratch, again and again, with its model behind the proxy."""

import asyncio
import random

import httpx
import pytest

from support.command import ragsnap
from support.data import xquad
from support.lightrag import lightrag, model
from support.pipelines import write

pytestmark = pytest.mark.integration

DEFAULTS = dict.fromkeys(
    ["PYTHONHASHSEED", "ENABLE_LLM_CACHE", "MAX_GLEANING", "MAX_PARALLEL_INSERT"]
)
ONE_AT_A_TIME = ["MAX_PARALLEL_PARSE_NATIVE", "MAX_PARALLEL_ANALYZE", "MAX_PARALLEL_INSERT"]
REPRODUCIBLE = DEFAULTS | {"PYTHONHASHSEED": "0"} | dict.fromkeys(ONE_AT_A_TIME, "1")


async def uneven_model(seen):
    await asyncio.sleep(random.random() / 20)
    return await model(seen)


def texts_in(requests):
    """A chat is one text, and a batch of embeddings is as many as it has items."""
    return [text for seen in requests for text in seen.json.get("input", [seen.body.decode()])]


@pytest.fixture
def corpus():
    texts, questions = xquad("de")
    texts = dict(list(texts.items())[:40])
    for name, text in texts.items():
        write(f"corpus/{name}", text)
    return texts, [question for question, name in questions if name in texts]


def test_indexing_again_pays_for_few_texts(corpus, standin, start, here):
    llm = standin(uneven_model)
    rig = start({"openai": f"{llm.url}/v1"})

    def paid_for_index(name):
        llm.seen.clear()
        with lightrag(here / name, str(rig.http.base_url.join("/openai")), **DEFAULTS) as url:
            ragsnap("ingest", "corpus", "--url", url)
        return texts_in(llm.seen)

    first = paid_for_index("first")
    assert any("<SEP>" in text for text in first)
    again = paid_for_index("again")
    write(
        "corpus/absatz_007.txt", "Die Kantine öffnet am Vormittag. " + corpus[0]["absatz_007.txt"]
    )
    edited = paid_for_index("edited")
    print(f"texts sent: {len(first)} at first, {len(again)} again, {len(edited)} after an edit")
    assert len(again) <= 0.05 * len(first)
    assert 0 < len(edited) <= 0.05 * len(first)


def test_an_index_is_built_again_with_the_model_stopped(corpus, standin, start, here):
    questions = corpus[1][::2][:100]
    assert len(questions) == 100
    llm = standin(uneven_model)

    def retrieved(rig, name):
        with lightrag(here / name, str(rig.http.base_url.join("/openai")), **REPRODUCIBLE) as url:
            ragsnap("ingest", "corpus", "--url", url)
            with httpx.Client(base_url=url, timeout=60) as client:
                replies = [client.post("/query/data", json={"query": each}) for each in questions]
        return [[chunk["file_path"] for chunk in each.json()["data"]["chunks"]] for each in replies]

    rules = {"preset": "openai", "unordered_lines": ["<SEP>"]}
    recorded = retrieved(start({"openai": rules | {"url": f"{llm.url}/v1"}}), "recorded")
    replaying = start({}, "replay")  # It knows no address of the model.
    assert retrieved(replaying, "replayed") == recorded
    print(replaying.status()["matched"], replaying.counts())
    assert set(replaying.counts()) == {"hit"} and all(recorded)
