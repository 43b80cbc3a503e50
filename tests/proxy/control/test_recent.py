import json

import pytest

from ragsnap.proxy.control import calls
from ragsnap.traffic.errors import InputError

KEY = "sk-live-0123456789abcdef0123"


def latest(rig, *after, **window):
    return rig.control.send(calls.latest(*after, **window))


def numbers(listed):
    return [each.number for each in listed.requests]


def test_the_requests_of_all_runs_are_listed_with_the_newest_first(rig):
    rig.get("/api/x?q=Größe")
    rig.switch("replay")
    rig.get("/@job/api/x?q=Größe")
    rig.get("/api/x?q=Grüße")
    rig.get("/mistyped/x")
    unknown, miss, hit, recorded = listed = latest(rig).requests
    assert [(each.run, each.outcome, each.status) for each in listed[1:]] == [
        ("default", "miss", 400),
        ("job", "hit", 200),
        ("default", "recorded", 200),
    ]
    assert (unknown.outcome, unknown.upstream) == ("miss", "(unknown)")
    assert "mistyped" in unknown.problem.message
    assert "q=Größe" in hit.request
    assert (hit.file, hit.position, miss.key) == (str(rig.file), 0, None)
    assert hit.key == recorded.key == miss.problem.nearest.key


def test_a_cursor_gives_each_request_once_and_means_nothing_to_another_proxy(rig, start, upstream):
    rig.get("/api/1")
    first = latest(rig)
    assert numbers(latest(rig, first.cursor)) == []
    rig.get("/api/2")
    rig.get("/api/3")
    assert numbers(latest(rig, first.cursor)) == [3, 2]
    assert numbers(latest(rig, skip=1, limit=1)) == [2]
    restarted = start({"api": upstream.url}, "replay", None)
    restarted.get("/api/4")
    assert numbers(latest(restarted, first.cursor)) == [1]
    assert latest(restarted).life != first.life


def test_only_the_latest_are_kept_but_all_are_counted(rig):
    rig.raw(*["GET /api/x"] * 1005)
    listed = latest(rig, limit=1000)
    assert (listed.total, numbers(listed)) == (1005, list(range(1005, 5, -1)))
    assert numbers(latest(rig, skip=1000)) == []


@pytest.mark.parametrize("escaped", [True, False])
@pytest.mark.parametrize("start_of_text", ["", "a"])
def test_a_long_request_is_described_in_letters_wherever_it_is_cut(rig, escaped, start_of_text):
    body = json.dumps({"query": start_of_text + "я" * 5000}, ensure_ascii=escaped)
    rig.post("/api/x", content=body, headers={"Content-Type": "application/json"})
    (listed,) = latest(rig).requests
    assert "яяяя" in listed.request
    assert len(listed.request) < 400


@pytest.mark.parametrize("body", [rb'{"q": "\ud83d"}', b"\xff\x00" * 600, b"[" * 2000])
def test_an_odd_body_does_not_break_the_list(rig, body):
    rig.post("/api/x", content=body, headers={"Content-Type": "application/json"})
    assert numbers(latest(rig)) == [1]


def test_no_credential_is_listed(start, upstream):
    rig = start({"api": upstream.url}, settings={"access_key": "door-0123456789"})
    for mode, name in [("record", "api"), ("replay", "api"), ("replay", "mistyped")]:
        rig.switch(mode)
        rig.post(
            f"/~door-0123456789/{name}/x?api_key={KEY}q",
            json={"api_key": f"{KEY}b", "query": mode},
            headers={"Authorization": f"Bearer {KEY}h", "Cookie": f"session={KEY}c"},
        )
    listed = latest(rig)
    assert [each.outcome for each in listed.requests] == ["miss", "miss", "recorded"]
    assert KEY not in repr(listed)
    assert "door-" not in repr(listed)


def test_the_list_needs_the_token_and_answers_no_web_page(rig):
    from_page = {"Authorization": f"Bearer {rig.proxy.token}", "Origin": rig.url}
    assert rig.get("/_ragsnap/requests").status_code == 401
    assert rig.get("/_ragsnap/requests", headers=from_page).status_code == 403


@pytest.mark.parametrize("bad", [{"after": "7"}, {"limit": 1001}, {"skip": -1}, {"limit": "x"}])
def test_a_bad_parameter_is_named(rig, bad):
    with pytest.raises(InputError, match=f"`{next(iter(bad))}` takes"):
        latest(rig, **bad)


def test_an_overview_has_whole_counts_and_one_page_of_problems(rig):
    rig.get("/api/x")
    rig.switch("replay")
    for query in "abcc":
        rig.get(f"/api/x?q={query}")
    overview = rig.control.send(calls.overview("default", skip=1, limit=1))
    assert (overview.receipt.counts["miss"], overview.problem_count) == (4, 3)
    assert [problem.request[-3:] for problem in overview.receipt.problems] == ["q=b"]
