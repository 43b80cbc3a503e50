"""Text recall and answers on the real LightRAG, against a count in its raw replies."""

import json
import random
import re
import unicodedata

import httpx
import pytest

from support.data import public
from support.lightrag import index, lightrag, model
from support.pipelines import evaluated, write

pytestmark = pytest.mark.integration

PARAGRAPHS = 30  # of each language
QUESTIONS = 50
REQUEST = {"mode": "naive", "top_k": 10, "chunk_top_k": 3}


def xquad_with_answers(language):
    file = public(f"xquad/xquad.{language}.json")
    articles = json.loads(file.read_text(encoding="utf-8"))["data"]
    paragraphs = [each for article in articles for each in article["paragraphs"]][:PARAGRAPHS]
    texts = {
        f"{language}_{number}.txt": paragraph["context"].lstrip("\ufeff")
        for number, paragraph in enumerate(paragraphs)
    }
    cases = [
        {
            "id": f"{language}-{qa['id']}",
            "prompt": qa["question"].strip(),
            "expected_text": [qa["answers"][0]["text"]],
            "tags": [language],
        }
        for paragraph in paragraphs
        for qa in paragraph["qas"]
    ]
    return texts, random.Random(1).sample(cases, QUESTIONS)


def occurs(answer, text):
    """Search with one regular expression, which shares nothing with ragsnap's matching."""

    def plain(words):
        return " ".join(unicodedata.normalize("NFKC", words).lower().replace("ё", "е").split())

    answer = plain(answer)
    before = r"(?<!\w)(?<!\d[.,](?=\d))" if answer[0].isalnum() else ""
    after = r"(?!\w)(?!(?<=\d)[.,]\d)" if answer[-1].isalnum() else ""
    return re.search(before + re.escape(answer) + after, plain(text)) is not None


async def quoting_model(seen):
    """Answer with the first chunk, and cite the others as if their text were a title."""
    reply = await model(seen)
    prompt = "\n".join(each["content"] for each in seen.json.get("messages", ()))
    lines = [line for line in prompt.split("\n") if line.startswith('{"reference_id"')]
    if lines:
        first, *others = (json.loads(line)["content"] for line in lines)
        cited = "\n".join(f"- [2] {' '.join(text.split())}" for text in others)
        reply["choices"][0]["message"]["content"] = f"{first} [1]\n\n### References\n\n{cited}"
    return reply


@pytest.mark.parametrize("size", [100, 1200])
def test_text_recall_equals_a_count_in_the_raw_replies(standin, here, size):
    (german, in_german), (russian, in_russian) = map(xquad_with_answers, ("de", "ru"))
    cases = in_german + in_russian
    write("cases.yaml", json.dumps(cases))
    asking = [case | {"expected_answer": case["expected_text"]} for case in cases]
    write("answers.yaml", json.dumps(asking))
    chunking = {"CHUNK_SIZE": str(size), "CHUNK_OVERLAP_SIZE": "10"}
    with (
        lightrag(here / "lightrag", f"{standin(quoting_model).url}/v1", **chunking) as url,
        httpx.Client(base_url=url, timeout=120) as client,
    ):
        index(client, german | russian)
        replies = [
            client.post("/query/data", json={"query": c["prompt"], **REQUEST}) for c in cases
        ]
        flags = "--url", url, "--query-mode", "naive", "--chunk-top-k", 3
        data = evaluated(*flags)
        flags += "--endpoint", "query", "--snapshot", "s"
        query = evaluated(*flags, "--mode", "record", cases="answers.yaml")
    assert evaluated(*flags, cases="answers.yaml")["summary"]["byTag"] == query["summary"]["byTag"]

    chunks = [[c["content"] for c in each.json()["data"].get("chunks", ())] for each in replies]
    found, answered = [], []
    for case, texts in zip(cases, chunks, strict=True):
        has_it = [occurs(case["expected_text"][0], text) for text in texts]
        found.append(any(has_it))
        answered.append(any(has_it[:1]))
    assert 0 < sum(answered) < sum(found) < len(cases)
    for report in (data, query):
        assert [each["textRecall"] for each in report["results"]] == found
        sizes = [each["retrievedCharacters"] for each in report["results"]]
        assert sizes == [sum(map(len, texts)) for texts in chunks]
    assert [each["answerCorrect"] for each in query["results"]] == answered
    for tag, part in (("de", found[:QUESTIONS]), ("ru", found[QUESTIONS:])):
        figures = data["summary"]["byTag"][tag]
        assert figures["avgTextRecall"] == pytest.approx(sum(part) / QUESTIONS)
        print(size, tag, f"{sum(part)} of {QUESTIONS}", figures["avgRetrievedCharacters"])
    print(size, f"{sum(answered)} answers of {len(cases)}")
