import json

import pytest
from aiohttp import web

from ragsnap.traffic import jsonpath
from ragsnap.traffic.messages import Request, Response
from ragsnap.traffic.preset_rules import preset_names
from ragsnap.traffic.quality import Quality, documents, is_outage, quality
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
    answer = Response(reply["status"], tuple(reply["headers"].items()), reply["body"].encode())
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
            Response(status, (), json.dumps(body).encode()),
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


def coded(code, **more):
    return {"error": {"code": code, **more}}


def anthropic(message, kind="invalid_request_error", **more):
    return {"type": "error", "error": {"type": kind, "message": message, **more}}


def brave_validation(*place):
    return coded("VALIDATION", meta={"errors": [{"loc": place}]})


TIER_CAP = anthropic("", "rate_limit_error", details={"error_code": "enforced_spend_limit_reached"})
REFUSALS = [
    ("anthropic", 400, anthropic("You have reached your specified API usage limits.")),
    ("anthropic", 400, anthropic("You have reached your specified workspace API usage limits.")),
    ("anthropic", 400, anthropic("Your credit balance is too low to access the Anthropic API.")),
    ("anthropic", 400, anthropic("This organization has been disabled.")),
    ("anthropic", 200, anthropic("Slow down.", "rate_limit_error")),
    ("anthropic", 401, anthropic("invalid x-api-key", "authentication_error")),
    ("anthropic", 429, TIER_CAP),
    ("brave", 422, coded("SUBSCRIPTION_TOKEN_INVALID")),
    ("brave", 422, brave_validation("header", "x-subscription-token")),
    ("brave", 400, coded("OPTION_NOT_IN_PLAN")),
    ("brave", 429, coded("QUOTA_LIMITED")),
    ("brave", 429, coded("RATE_LIMITED")),
    ("exa", 401, {"tag": "INVALID_API_KEY"}),
    ("exa", 402, {"tag": "NO_MORE_CREDITS"}),
    ("exa", 429, {"error": "Slow down."}),
    ("firecrawl", 401, {"success": False, "error": "Unauthorized: Invalid token"}),
    ("firecrawl", 402, {"success": False, "error": "Payment Required: Insufficient credits"}),
    ("firecrawl", 429, {"success": False, "error": "Slow down."}),
    ("jina", 401, {"name": "AuthenticationFailedError"}),
    ("jina", 402, {"name": "InsufficientBalanceError"}),
    ("lightrag", 403, {"detail": "Invalid API Key"}),
    ("ollama", 401, {"error": "unauthorized"}),
    ("openai", 400, coded("billing_hard_limit_reached")),
    ("openai", 401, coded("invalid_api_key")),
    ("openai", 429, coded("project_spend_limit_exceeded")),
    ("searxng", 429, "Too Many Requests"),
    ("serper", 400, {"message": "Not enough credits", "statusCode": 400}),
    ("serper", 403, {"message": "Unauthorized.", "statusCode": 403}),
    ("srezai", 401, {"error": "Wrong key.", "code": "invalid_key"}),
    ("srezai", 402, {"error": "No funds.", "code": "insufficient_funds"}),
    ("tavily", 432, {"detail": {"error": "Over the plan's limit."}}),
    ("tavily", 433, {"detail": {"error": "Over the spend limit."}}),
]


def judged(judge, preset, status, body):
    answer = Response(status, (), json.dumps(body).encode())
    return judge(Request("api", "POST", "/x"), answer, unaddressed(preset))


@pytest.mark.parametrize(("preset", "status", "body"), REFUSALS)
def test_each_vendors_refusals_are_recognised_live_and_in_a_snapshot(preset, status, body):
    assert judged(quality, preset, status, body) is Quality.REFUSED
    assert judged(is_outage, preset, status, body)


@pytest.mark.parametrize(
    ("preset", "status", "body"),
    [
        ("brave", 422, brave_validation("query", "count")),
        ("anthropic", 400, anthropic("max_tokens: Field required")),
        ("srezai", 403, {"error": "Blocked.", "code": "page_forbidden"}),
    ],
)
def test_a_bad_request_or_a_closed_page_is_no_refusal(preset, status, body):
    assert judged(quality, preset, status, body) is Quality.PROVISIONAL
    assert judged(is_outage, preset, status, body) is (status != 403)


@pytest.mark.parametrize(
    ("preset", "body", "spent"),
    [
        ("anthropic", TIER_CAP, True),
        ("anthropic", anthropic("Slow down.", "rate_limit_error"), False),
        ("brave", coded("QUOTA_LIMITED"), True),
        ("brave", coded("RATE_LIMITED"), False),
        ("openai", coded("credit_balance_exhausted"), True),
        ("openai", coded("organization_usage_limit_exceeded"), True),
        ("openai", coded("rate_limit_exceeded"), False),
    ],
)
def test_a_spent_quota_is_told_from_a_rate_limit(preset, body, spent):
    refusal = Response(429, (), json.dumps(body).encode())
    assert jsonpath.holds(unaddressed(preset).refused.spent, documents(refusal)) is spent


def test_a_wrong_brave_key_is_not_stored(start, upstream):
    upstream.answer = lambda _: web.json_response(coded("SUBSCRIPTION_TOKEN_INVALID"), status=422)
    rig = start({"brave": upstream.url})
    assert rig.get("/brave/res/v1/web/search?q=x").status_code == 422
    rig.switch("replay")
    assert rig.get("/brave/res/v1/web/search?q=x").headers["X-Ragsnap"] == "miss"


def test_a_refusal_that_a_snapshot_holds_is_a_problem_in_replay(start, upstream):
    upstream.answer = lambda _: web.json_response(coded("SUBSCRIPTION_TOKEN_INVALID"), status=422)
    # Without the preset, the refusal is stored as any other 422 is.
    start({"web": upstream.url}).get("/web/res/v1/web/search?q=x")
    later = start({"web": {"url": upstream.url, "preset": "brave"}}, "replay")
    assert later.get("/web/res/v1/web/search?q=x").status_code == 422
    assert [problem["code"] for problem in later.control.problems("default")] == ["outage"]
