import json
import random

import pytest

from ragsnap.proxy.request import nearest
from ragsnap.store.snapshot import Snapshot

WORDS = [
    f"{a}{b}{c}" for a in ("ka", "lo", "mi", "ту") for b in "bdgkmn" for c in ("en", "ung", "a")
]


def prose(seed, sentences):
    choose = random.Random(seed).choices
    return " ".join(" ".join(choose(WORDS, k=12)) + "." for _ in range(sentences))


START, END = prose("start", 400), prose("end", 100)


def record(rig, bodies):
    for body in bodies:
        rig.post("/api/chat", json=body)
    rig.switch("replay")


def differing(rig, **request):
    found = rig.post("/api/chat", **request).json()["ragsnap"]["nearest"]["differences"]
    return {each["field"]: each["recorded"] for each in found}


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("Question", "Question 7"),
        lambda text: text.replace("Question:", "Question;"),
        lambda text: text.replace("Question", "Вопрос"),
        lambda text: f"{prose('new rules', 60)} {text}",
    ],
    ids=["number", "punctuation", "cyrillic", "template"],
)
def test_prompts_that_share_a_long_start_are_told_apart(rig, change):
    prompts = [f"{START} Question: {prose(n, 1)} {END}" for n in range(40)]
    record(rig, [{"prompt": prompt} for prompt in prompts])
    for prompt in prompts[:10]:
        named = rig.post("/api/chat", json={"prompt": change(prompt)}).json()["ragsnap"]["nearest"]
        assert named["key"] == key_of(rig, prompt)


def key_of(rig, prompt):
    with Snapshot(rig.file) as file:
        return next(
            e.key.hex() for e in file.requests() if json.loads(e.request.body)["prompt"] == prompt
        )


@pytest.mark.parametrize("result", ["Nothing found.", prose("other", 80)], ids=["short", "long"])
def test_an_agents_miss_names_the_same_turn_and_not_the_one_before(rig, result):
    messages = [{"role": "system", "content": START}]
    for turn in range(25):
        messages.append({"role": "assistant", "content": f"Search {turn}"})
        messages.append({"role": "tool", "content": prose(turn, 30)})
    record(rig, [{"messages": messages[:end]} for end in range(1, 52, 2)])
    asked = [*messages[:24], {"role": "tool", "content": result}]
    assert list(differing(rig, json={"messages": asked})) == ["$.messages[24].content"]


def test_an_inserted_message_is_one_difference(rig):
    messages = [{"role": "user", "content": prose(n, 1)} for n in range(5)]
    record(rig, [{"messages": messages}])
    asked = [{"role": "system", "content": "Be brief."}, *messages]
    assert differing(rig, json={"messages": asked}) == {"$.messages[0]": "nothing"}


def test_a_slip_in_an_escaped_word_finds_that_word(rig):
    record(rig, [{"q": word} for word in [*WORDS, "командировка"]])
    escaped = json.dumps({"q": "командеровка"})
    found = differing(rig, content=escaped, headers={"content-type": "application/json"})
    assert found == {"$.q": '"командировка"'}


def test_a_header_counts_and_an_ignored_field_does_not(start, upstream):
    rules = {"url": upstream.url, "match_headers": ["x-team"], "ignore": {"json": ["$.trace"]}}
    rig = start({"api": rules})
    for n in range(30):
        rig.post("/api/chat", json={"n": 1, "trace": prose(n, 9)}, headers={"x-team": WORDS[n]})
    rig.switch("replay")
    body = {"n": 2, "trace": prose(3, 9)}
    assert differing(rig, json=body, headers={"x-team": WORDS[20]}) == {"$.n": "1"}


def test_a_long_plain_body_shows_the_words_that_differ(rig):
    for n in range(12):
        rig.post("/api/chat", content=f"{START * 3} {WORDS[n]} 1")
    rig.switch("replay")
    assert differing(rig, content=f"{START * 3} {WORDS[5]} 2")["text"].endswith(f'{WORDS[5]} 1"')


def test_a_search_among_only_some_requests_says_so(rig, monkeypatch):
    monkeypatch.setattr(nearest, "_MAX_BYTES", 1000)
    record(rig, [{"q": word} for word in WORDS[:10]])
    assert "(of a sample)" in rig.post("/api/chat", json={"q": "new"}).text


def test_a_huge_request_misses_without_being_compared(rig):
    record(rig, [{"prompt": "short"}])
    reply = rig.post("/api/chat", json={"prompt": "long " * 1_000_000})
    assert reply.headers["X-Ragsnap"] == "miss"
    assert "over 4 MiB, so it was not compared" in reply.json()["error"]
