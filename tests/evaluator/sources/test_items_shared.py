"""A batch's items stay items when they are frozen, searched approximately, exported or imported."""

import json
from pathlib import Path

import pytest

from support.batches import Batching, vector
from support.command import ragsnap
from support.pipelines import write
from support.rig import outcome

A, B, C, D = (f"https://example.org/{name}" for name in ("a", "b", "größe", "d"))
READS = {"tavily": "/tavily/extract", "exa": "/exa/contents"}
EMBEDS = "/openai/v1/embeddings", "/ollama/api/embed"


class Searching(Batching):
    def __call__(self, seen):
        if seen.path == "/search":
            return {"results": [{"url": url, "title": "Frist"} for url in (A, B, C)]}
        return super().__call__(seen)


@pytest.fixture
def service():
    found = Searching()
    found.dead = {B}
    return found


@pytest.fixture
def upstreams(standin, service):
    found = dict.fromkeys(("tavily", "exa", "openai", "ollama"), standin(service).url)
    write("ragsnap.yaml", json.dumps({"upstreams": found}))
    return found


@pytest.fixture
def rig(start, upstreams):
    return start(upstreams)


def ask_all(rig, items):
    replies = [rig.post(path, json={"urls": items}) for path in READS.values()]
    return replies + [rig.post(path, json={"model": "m", "input": items}) for path in EMBEDS]


def freeze(upstream, *flags):
    write("queries.txt", "Frist\n")
    command = "freeze", "queries.txt", "--upstream", upstream, "--snapshot", "one", "--json"
    return ragsnap(*command, *flags).json


def read(rig, upstream, urls):
    """Ask as `freeze` does."""
    fixed = {"text": True} if upstream == "exa" else {}
    return rig.post(READS[upstream], json={"urls": urls, **fixed})


@pytest.mark.parametrize("upstream", READS)
def test_frozen_pages_replay_in_any_batch(rig, upstream):
    frozen = freeze(upstream)
    assert (frozen["pages"], frozen["deadPages"]) == (2, [B])
    rig.switch("replay", "one")
    reply = read(rig, upstream, [C, B, A])
    assert outcome(reply) == "hit"
    assert [page.get("id", page["url"]) for page in reply.json()["results"]] == [C, A]


@pytest.mark.parametrize("upstream", READS)
def test_freeze_pays_for_no_page_that_a_batch_has_read(rig, service, upstream):
    rig.switch("record", "one")
    read(rig, upstream, [C, A])
    rig.switch("replay", "s")
    frozen = freeze(upstream)
    assert service.paid == [C, A, B]
    assert (frozen["pages"], frozen["spending"]["calls"]) == (2, 2)


@pytest.mark.parametrize(
    ("upstream", "member"), [("tavily", "urls"), ("exa", "urls"), ("exa", "ids")]
)
def test_approximate_searches_rank_by_the_text_of_items(start, rig, upstream, member):
    rig.switch("record", "one")
    rig.post(f"/{upstream}/search", json={"query": "Frist"})
    rig.post(READS[upstream], json={member: [B, C]})
    rig.post(EMBEDS[0], json={"model": "m", "input": ["eins", "zwei"]})
    rig.switch("replay", "s")
    rig = start({}, "replay", approximate=True)
    rig.switch("replay", "one")
    found = rig.post(f"/{upstream}/search", json={"query": "Текст"})
    assert (outcome(found), found.json()["results"][0]["url"]) == ("approximate", C)
    pages = [rig.post(READS[upstream], json={member: urls}) for urls in ([C, B], [C, A])]
    assert list(map(outcome, pages)) == ["hit", "miss"]
    assert outcome(rig.post(EMBEDS[0], json={"model": "m", "input": ["eins", "drei"]})) == "miss"


@pytest.mark.parametrize("form", ["jsonl", "har"])
def test_an_export_replays_any_selection_without_a_config(start, rig, form):
    rig.switch("record", "one")
    ask_all(rig, [A, B, C])
    ask_all(rig, [D])
    selections = [C, A], [B], [D, B, A, A], [A, B, C]
    rig.switch("replay", "one")
    before = [reply.content for items in selections for reply in ask_all(rig, items)]
    ragsnap("snapshot", "export", "one", "-o", f"one.{form}")
    Path("ragsnap.yaml").unlink()
    ragsnap("snapshot", "import", f"one.{form}", "--name", "copy")
    ids = {ragsnap("snapshot", "show", name, "--json").json["id"] for name in ("one", "copy")}
    assert len(ids) == 1
    rig = start({}, "replay")
    rig.switch("replay", "copy")
    replies = [reply for items in selections for reply in ask_all(rig, items)]
    assert set(map(outcome, replies)) == {"hit"}
    assert [reply.content for reply in replies] == before


def foreign_har(*calls):
    entries = [
        {
            "startedDateTime": "2026-01-02T03:04:05Z",
            "time": 90,
            "request": {
                "method": "POST",
                "url": url,
                "headers": [],
                "postData": {"mimeType": "application/json", "text": json.dumps(asked)},
            },
            "response": {
                "status": 200,
                "headers": [{"name": "content-type", "value": "application/json"}],
                "content": {"text": json.dumps(answer)},
            },
        }
        for url, asked, answer in calls
    ]
    return write("browser.har", json.dumps({"log": {"entries": entries}}))


def test_batches_in_another_tools_har_are_imported_by_item(rig, service, upstreams):
    def call(urls):
        return f"{upstreams['tavily']}/extract", {"urls": urls}, service.extract({}, urls)

    write("ragsnap.yaml", json.dumps({"upstreams": {"tavily": upstreams["tavily"]}}))
    har = foreign_har(call([A, B, C]), call([C, D]))
    assert "Left out" not in ragsnap("snapshot", "import", har, "--name", "copy").err
    rig.switch("replay", "copy")
    reply = read(rig, "tavily", [D, B, A])
    assert outcome(reply) == "hit"
    assert [page["url"] for page in reply.json()["results"]] == [D, A]
    assert rig.status()["provisional"] == 1


def test_a_har_names_a_changed_item_and_a_batch_that_stays_whole(rig, upstreams):
    def call(texts, vectors):
        url = f"{upstreams['ollama']}/api/embed"
        return url, {"model": "m", "input": texts}, {"embeddings": vectors}

    write("ragsnap.yaml", json.dumps({"upstreams": {"ollama": upstreams["ollama"]}}))
    har = foreign_har(
        call("a", [vector("a")]), call(["a", "b"], [[0], vector("b")]), call(["c", "d"], [[1]])
    )
    said = ragsnap("snapshot", "import", har, "--name", "copy").err
    assert "Left out part of 1 request" in said and "log.entries[1]" in said
    assert "replay only as they were asked" in said and "log.entries[2]" in said
    rig.switch("replay", "copy")
    replies = [
        rig.post(EMBEDS[1], json={"model": "m", "input": texts})
        for texts in (["b", "a"], ["c", "d"], ["c"])
    ]
    assert list(map(outcome, replies)) == ["hit", "hit", "miss"]
    assert replies[0].json()["embeddings"] == [vector("b"), vector("a")]


@pytest.mark.parametrize(
    ("upstream", "member"), [("tavily", "urls"), ("exa", "urls"), ("exa", "ids")]
)
def test_pages_json_has_each_listed_page_and_names_the_rest(rig, upstream, member):
    rig.switch("record", "one")
    rig.post(f"/{upstream}/search", json={"query": "Frist"})
    rig.post(READS[upstream], json={member: [D, C, B, A]})
    rig.post(EMBEDS[0], json={"model": "m", "input": ["eins", "zwei"]})
    said = ragsnap("snapshot", "export", "one", "--format", "pages-json", "-o", "one.json").err
    (query,) = json.loads(Path("one.json").read_bytes())["queries"]
    assert [page["content"] for page in query["results"]] == [f"Текст {A}", "", f"Текст {C}"]
    assert f"1 page that no exported search lists, such as {D}" in said
    assert "2 requests to 'openai'" in said

    said = ragsnap("snapshot", "import", "one.json", "--name", "copy")
    assert "POST /api/v1/read" in said.out + said.err
    rig.switch("replay", "copy")
    assert rig.post("/search/api/v1/read", json={"url": C}).json()["markdown"] == f"Текст {C}"
