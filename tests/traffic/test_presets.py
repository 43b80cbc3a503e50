import json

import pytest

from ragsnap.traffic.messages import Answer, Request
from ragsnap.traffic.quality import Quality, quality
from ragsnap.traffic.rules import preset_names
from ragsnap.traffic.upstream import Upstream, completed, unaddressed
from support.data import lightrag_reply


@pytest.mark.parametrize("name", preset_names())
def test_a_preset_shows_the_message_of_an_error(name):
    assert "{message}" in json.dumps(unaddressed(name).error_body)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("1.5.7_data_mix", Quality.GOOD),
        ("1.5.7_data_noresult", Quality.GOOD),
        ("1.5.7_query", Quality.GOOD),
        ("1.5.7_stream", Quality.GOOD),
        ("1.5.7_backend_chat_down_query", Quality.PROVISIONAL),
        ("1.5.7_backend_chat_down_query_stream", Quality.PROVISIONAL),
        ("1.5.7_backend_chat_down_query_data", Quality.PROVISIONAL),
    ],
)
def test_lightrag_outages_are_told_from_empty_results(name, expected):
    reply = lightrag_reply(name)
    answer = Answer(reply["status"], tuple(reply["headers"].items()), reply["body"].encode())
    assert quality(Request("api", "POST", "/x"), answer, unaddressed("lightrag")) is expected


@pytest.mark.parametrize(
    ("preset", "status", "body", "expected"),
    [
        ("lightrag", 200, {"response": "Sorry.[no-context]", "llm_generated": False}, Quality.GOOD),
        ("srezai", 200, {"results": [], "error": None}, Quality.GOOD),
        ("srezai", 200, {"pages": [{"markdown": "x"}], "errors": []}, Quality.GOOD),
        ("srezai", 200, {"pages": [{"markdown": "x"}, {"error": "dead"}]}, Quality.PROVISIONAL),
        ("srezai", 200, {"code": "empty_result"}, Quality.PROVISIONAL),
        ("srezai", 400, {"error": "spent", "code": "key_limit_reached"}, Quality.REFUSED),
        ("openai", 200, {"output": [], "error": None}, Quality.GOOD),
        ("openai", 400, {"error": {"code": "insufficient_quota"}}, Quality.REFUSED),
    ],
)
def test_failures_inside_a_body_are_recognised(preset, status, body, expected):
    assert (
        quality(
            Request("api", "POST", "/x"),
            Answer(status, (), json.dumps(body).encode()),
            unaddressed(preset),
        )
        is expected
    )


@pytest.mark.parametrize(
    ("method", "path", "kind", "writes"),
    [
        ("POST", "/query/data", "frozen", False),
        ("POST", "/documents/upload", "sequence", True),
        ("DELETE", "/documents", "sequence", True),
        ("POST", "/graph/entity/edit", "sequence", True),
        ("GET", "/graph/label/list", "frozen", False),
        ("GET", "/documents/track_status/x", "sequence", False),
        ("POST", "/documents/paginated", "sequence", False),
        ("POST", "/login", "probe", False),
    ],
)
def test_lightrag_routes_have_their_kinds(method, path, kind, writes):
    route = unaddressed("lightrag").route(method, path)
    assert (route.kind_for(method), route.writes(method)) == (kind, writes)


def test_own_rules_add_to_a_preset():
    own = {
        "preset": "srezai",
        "credentials": {"query": "token"},
        "routes": [{"path": "/v1/search", "kind": "probe"}],
    }
    upstream = completed("search", Upstream.model_validate(own))
    assert {"token", "api_key"} <= set(upstream.credentials.query)
    route = upstream.route("POST", "/v1/search")
    assert (route.kind, route.read_only) == ("probe", True)


@pytest.mark.parametrize(
    ("preset", "path"),
    [
        ("openai", "/evals/e/runs/r"),
        ("openai", "/videos/v"),
        ("openai", "/containers/c"),
        ("openai", "/assistants/a"),
        ("anthropic", "/v1/sessions/s"),
        ("anthropic", "/v1/agents/a"),
        ("firecrawl", "/v1/crawl/c"),
    ],
)
def test_polling_sees_a_job_finish(start, upstream, preset, path):
    states = iter(["in_progress", "completed"])
    upstream.answer = lambda _: {"status": next(states)}
    rig = start({preset: upstream.url})
    for mode in ("record", "replay"):
        rig.switch(mode)
        polled = [rig.get(f"/{preset}{path}").json()["status"] for _ in range(2)]
        assert polled == ["in_progress", "completed"]


def test_a_job_that_was_recorded_as_frozen_still_replays(start, upstream):
    frozen = {"url": upstream.url, "routes": [{"path": "/videos/v", "kind": "frozen"}]}
    rig = start({"openai": frozen})
    recorded = rig.get("/openai/videos/v").json()
    later = start({"openai": upstream.url}, "replay")
    assert [later.get("/openai/videos/v").json() for _ in range(2)] == [recorded, recorded]


def test_a_search_of_a_vector_store_is_a_frozen_read_of_a_source(start, upstream):
    rig = start({"openai": upstream.url})
    for _ in range(2):
        rig.post("/openai/vector_stores/v/search", json={"query": "отпуск"})
    assert len(upstream.seen) == 1
    rules = unaddressed("openai")
    assert not rules.is_model_call(Request("openai", "POST", "/vector_stores/v/search"))
    assert rules.is_model_call(Request("openai", "POST", "/chat/completions"))


def test_each_lightrag_workspace_has_its_own_answer(start, upstream):
    rig = start({"lightrag": upstream.url})
    replies = [rig.post("/lightrag/query", headers={"LIGHTRAG-WORKSPACE": name}) for name in "aba"]
    assert [reply.json()["call"] for reply in replies] == [1, 2, 1]
