"""What each call does to its service, by the presets of model vendors and stores."""

import json

import pytest

from ragsnap.traffic.messages import Request
from ragsnap.traffic.preset_rules import preset_names
from ragsnap.traffic.roles import role_of
from ragsnap.traffic.upstream import Service, Upstream, completed, unaddressed

GEMINI = "/v1beta/models/gemini-2.5-flash"
VERTEX = "/v1beta1/projects/p/locations/global/publishers/google/models"
AZURE = "/openai/deployments/d"
POINTS = "/collections/c/points"
CHROMA = "/api/v2/tenants/t/databases/d/collections"

# A call is a POST, unless it starts with another method.
ROLES = {
    "gemini": {
        "read": f"{GEMINI}:countTokens {GEMINI}:embedContent {GEMINI}:batchEmbedContents "
        f"{VERTEX}/text-embedding-005:predict /v1beta/openai/embeddings",
        "sample": f"{GEMINI}:generateContent {GEMINI}:streamGenerateContent?alt=sse "
        f"{VERTEX}/imagen-4:predict {VERTEX}/claude:streamRawPredict "
        "/v1beta/openai/chat/completions",
        "poll": "GET/v1beta/files/f GET/v1beta/batches/b",
        "write": f"{GEMINI}:predictLongRunning {GEMINI}:batchGenerateContent "
        "/v1beta/cachedContents /upload/v1beta/files DELETE/v1beta/files/f",
        "probe": "/token GET/v1beta/models",
    },
    "bedrock": {
        "read": "/model/m/count-tokens /model/amazon.titan-embed-text-v2%3A0/invoke "
        "/model/cohere.rerank-v3-5%3A0/invoke /knowledgebases/k/retrieve",
        "sample": "/model/m/converse /model/m/converse-stream /model/m/invoke /retrieveAndGenerate "
        "/model/m/invoke-with-response-stream /openai/v1/chat/completions /anthropic/v1/messages",
        "poll": "GET/async-invoke/a",
        "write": "/async-invoke",
    },
    "azure-openai": {
        "read": f"{AZURE}/embeddings?api-version=2024-10-21",
        "sample": f"{AZURE}/chat/completions /openai/v1/responses {AZURE}/audio/speech",
        "poll": "GET/openai/batches/b",
        "write": "/openai/batches /openai/threads/t/messages",
    },
    "cohere": {
        "read": "/v1/embed /v2/embed /v1/rerank /v2/rerank /v1/tokenize",
        "sample": "/v1/chat /v2/chat /v1/generate /compatibility/v1/chat/completions",
        "poll": "GET/v1/embed-jobs/j",
        "write": "/v1/embed-jobs /v1/datasets",
    },
    "perplexity": {
        "read": "/search /v1/embeddings /v1/contextualizedembeddings",
        "sample": "/chat/completions /v1/responses",
        "poll": "GET/async/chat/completions/j",
        "write": "/async/chat/completions /v1/batches",
    },
    "gigachat": {
        "read": "/v1/embeddings /v1/tokens/count",
        "sample": "/v1/chat/completions /v2/chat/completions",
        "write": "/v1/files /v1/threads /v1/assistants",
        "probe": "/api/v2/oauth /v1/token",
    },
    "openai": {
        "read": "/multimodalembeddings",
        "sample": "/fim/completions /ocr /messages /foundationModels/v1/completion",
        "write": "/async/chat/completions /threads/t/messages /conversations",
    },
    "qdrant": {
        "read": f"{POINTS} {POINTS}/query {POINTS}/query/batch {POINTS}/query/groups "
        f"{POINTS}/scroll {POINTS}/search /collections/c/facet GET{POINTS}/7",
        "poll": f"{POINTS}/count GET/collections/c GET/collections/c/exists",
        "write": f"PUT{POINTS} {POINTS}/batch {POINTS}/delete {POINTS}/payload "
        "/collections/aliases /collections/c/snapshots PUT/collections/c DELETE/collections/c",
        "probe": "GET/",
    },
    "chroma": {
        "read": f"{CHROMA}/c/query {CHROMA}/c/get {CHROMA}/c/search",
        "poll": f"GET{CHROMA}/c/count GET{CHROMA}/version",
        "write": f"{CHROMA} {CHROMA}/c/add {CHROMA}/c/upsert {CHROMA}/c/update {CHROMA}/c/delete "
        f"{CHROMA}/c/fork",
        "probe": "GET/api/v2/auth/identity GET/api/v2/pre-flight-checks",
    },
    "elasticsearch": {
        "read": "/_search /i/_search GET/i/_search /_msearch /i/_mget GET/i/_doc/1",
        "poll": "/i/_count GET/_tasks/t GET/_cluster/health HEAD/i",
        "write": "/_bulk PUT/_bulk /i/_doc /i/_doc/_search /i/_update/1 /i/_delete_by_query "
        "/i/_update_by_query /i/_refresh /i/_pit /_search/scroll PUT/i",
        "probe": "GET/",
    },
}


def request_of(call, body=None):
    method, _, path = call.partition("/")
    return Request("api", method or "POST", f"/{path}", (), json.dumps(body or {}).encode())


@pytest.mark.parametrize("preset", ROLES)
def test_each_call_has_its_role(preset):
    service = Service("api", unaddressed(preset), None)
    for role, calls in ROLES[preset].items():
        for call in calls.split():
            request = request_of(call)
            is_probe = service.upstream.route(request.method, request.path).kind == "probe"
            assert ("probe" if is_probe else role_of(service, request)) == role, call


@pytest.mark.parametrize("preset", preset_names())
def test_no_route_that_generates_text_is_taken_for_a_read(preset):
    rules = unaddressed(preset)
    service = Service("api", rules, None)
    patterns = {path for each in rules.generates_text if not each.when for path in each.path}
    for path in (each.replace("*", prefix) for each in patterns for prefix in ("", "/v1")):
        request = request_of(path if path.startswith("/") else f"/m{path}")
        assert not rules.is_text_generation(request) or role_of(service, request) != "read", path


@pytest.mark.parametrize("preset", ROLES)
def test_a_repeat_draws_new_samples_and_shares_the_reads(preset):
    service = Service("api", unaddressed(preset), None)
    for role in ("read", "sample"):
        for call in ROLES[preset].get(role, "").split():
            keys = {service.identify(request_of(call), repeat).keys for repeat in (0, 1)}
            assert len(keys) == (1 if role == "read" else 2), call


def test_a_read_that_the_user_calls_sampled_is_drawn_again():
    own = Upstream.model_validate({"routes": {"path": "/rerank", "sampled": True}})
    service = Service("api", completed("openai", own), None)
    assert len({service.identify(request_of("/rerank"), repeat).keys for repeat in (0, 1)}) == 2


@pytest.mark.parametrize(
    ("preset", "path", "body", "is_source"),
    [
        ("perplexity", "/search", {"query": "отпуск"}, True),
        ("perplexity", "/chat/completions", {"model": "any"}, True),
        ("perplexity", "/v1/responses", {"preset": "pro-search"}, True),
        ("perplexity", "/chat/completions", {"model": "sonar", "disable_search": True}, False),
        ("perplexity", "/v1/embeddings", {"input": "a"}, False),
        ("bedrock", "/knowledgebases/k/retrieve", {}, True),
        ("bedrock", "/model/m/converse", {}, False),
        ("qdrant", f"{POINTS}/query", {}, True),
    ],
)
def test_sources_are_told_from_model_calls(preset, path, body, is_source):
    assert unaddressed(preset).is_model_call(request_of(path, body)) is not is_source


@pytest.mark.parametrize("preset", sorted(ROLES.keys() - {"openai"}))
def test_a_preset_has_no_other_vendors_address_or_key(preset):
    rules = completed(preset, Upstream())
    assert not {"OPENAI_API_KEY", "OPENAI_BASE_URL"} & {*rules.key_variables, *rules.base_url_env}
    assert rules.url != unaddressed("openai").vendor_url
