"""The commands that read snapshots see each item of a batch by itself."""

import pytest

from support.batches import Batching
from support.command import ragsnap
from support.pipelines import write
from support.rig import outcome

A, B, C = (f"https://example.org/{name}" for name in "abc")
PATHS = {"tavily": "/tavily/extract", "exa": "/exa/contents"}


@pytest.fixture
def service():
    return Batching()


@pytest.fixture
def rig(start, standin, service):
    url = standin(service).url
    write("ragsnap.yaml", f"upstreams: {{tavily: '{url}', exa: '{url}', ollama: '{url}'}}")
    return start(dict.fromkeys(("tavily", "exa", "ollama"), url))


def record(rig, snapshot, *batches):
    rig.switch("record", snapshot)
    for urls in batches:
        for path in PATHS.values():
            rig.post(path, json={"urls": urls})
        rig.post("/ollama/api/embed", json={"model": "m", "input": urls})
    rig.switch("replay", snapshot)


def test_another_grouping_is_no_change_and_no_conflict(rig):
    record(rig, "one", [A, B, C])
    record(rig, "two", [C, A], [B])
    changes = ragsnap("snapshot", "diff", "one", "two", "--json").json
    assert (changes["unchanged"], changes["changed"], changes["added"]) == (9, 0, 0)
    ids = [
        ragsnap("snapshot", "merge", *names, "--into", "".join(names), "--json").json["id"]
        for names in (("one", "two"), ("two", "one"))
    ]
    assert ids[0] == ids[1]


def test_an_item_with_another_result_is_a_conflict(rig, service):
    record(rig, "one", [A, B])
    service.extract = lambda asked, urls: {
        "results": [{"url": u, "raw_content": "neu"} for u in urls]
    }
    record(rig, "two", [A, C])
    error = ragsnap("snapshot", "merge", "one", "two", "--into", "both", status=1).err
    assert "1 request has different good answers" in error and A in error


@pytest.mark.parametrize("upstream", PATHS)
def test_drift_names_the_one_page_that_is_gone(rig, service, upstream):
    record(rig, "one", [A, B, C])
    service.dead = {B}
    drift = ragsnap("drift", "one", "--only", upstream, "--json").json
    assert [(page["url"], page["change"]) for page in drift["pages"]] == [(B, "gone")]
    assert (drift["changed"], drift["unchanged"], drift["spending"]["calls"]) == (1, 2, 3)


def test_one_item_can_be_forgotten(rig):
    record(rig, "one", [A, B, C])
    rig.switch("replay", "s")
    key = ragsnap("snapshot", "requests", "one", "--upstream", "tavily").out
    (line,) = [line for line in key.splitlines() if B in line]
    ragsnap("snapshot", "forget", "one", line.split()[0], "--yes")
    rig.switch("replay", "one")
    replies = [rig.post(PATHS["tavily"], json={"urls": urls}) for urls in ([C, A], [A, B])]
    assert list(map(outcome, replies)) == ["hit", "miss"]
