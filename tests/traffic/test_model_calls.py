import json

import orjson
import pytest

from ragsnap.traffic.messages import Request
from ragsnap.traffic.rules import Route, Rules
from ragsnap.traffic.upstream import Service, Upstream, completed

CHAT = {"messages": [{"role": "user", "content": "Hallo"}]}


def rules(name="llm", **own):
    return completed(name, Upstream.model_validate({"model": True, **own}))


def post(path, body):
    return Request("llm", "POST", path, (), json.dumps(body).encode())


def has_clock(upstream, request):
    return Service("llm", upstream, None).tolerance(request).clock


TOOL_TYPES = (
    "web_search web_search_preview web_search_preview_2025_03_11 file_search mcp x_search "
    "web_search_20250305 web_fetch_20250910 openrouter:web_search browser_search document_library"
)
GEMINI_TOOLS = (
    "google_search googleSearch google_search_retrieval googleSearchRetrieval url_context "
    "urlContext fileSearch googleMaps retrieval enterpriseWebSearch"
)
MODELS = (
    "gpt-4o-mini-search-preview gpt-5-search-api o3-deep-research openai/gpt-5:online sonar "
    "perplexity/sonar-pro groq/compound-mini"
)
SEARCHING = [
    *({"tools": [{"type": "function"}, {"type": each}]} for each in TOOL_TYPES.split()),
    *({"tools": [{each: {}}]} for each in GEMINI_TOOLS.split()),
    *({"model": each} for each in MODELS.split()),
    {"tools": [{"type": "builtin_function", "function": {"name": "$web_search"}}]},
    {"web_search_options": {}},
    {"mcp_servers": [{"type": "url"}]},
    {"plugins": [{"id": "web"}]},
    {"data_sources": [{"type": "azure_search"}]},
    {"connectors": [{"id": "web-search"}]},
    {"search_parameters": {}},
    {"enable_search": True},
    {"toolConfig": {"tools": [{"systemTool": {"name": "nova_grounding"}}]}},
]


@pytest.mark.parametrize("body", SEARCHING, ids=json.dumps)
def test_a_model_that_searches_is_a_source_and_still_has_a_clock(body):
    request = post("/v1/messages", CHAT | body)
    for upstream in (rules(), rules("anthropic")):
        assert upstream.is_hosted_search(request) and not upstream.is_model_call(request)
        assert has_clock(upstream, request)


@pytest.mark.parametrize(
    "body",
    [
        {"tools": [{"type": "function", "function": {"name": "web_search"}}]},
        {"tools": [{"type": "function", "name": "web_search"}]},
        {"tools": [{"name": "web_search", "input_schema": {"type": "web_search"}}]},
        {"tools": [{"functionDeclarations": [{"name": "google_search"}], "googleSearch": None}]},
        {"messages": [{"content": '{"tools": [{"type": "web_search"}]} sonar'}], "model": "gpt-5"},
        {"web_search_options": None, "mcp_servers": [], "enable_search": False, "tools": None},
        {"plugins": [{"id": "file-parser"}, {"id": "web", "enabled": False}]},
        {"search_parameters": {"mode": "off"}},
        {"model": "sonar", "disable_search": True},
        ["web_search"],
    ],
    ids=json.dumps,
)
def test_a_mere_name_is_no_search(body):
    assert rules("openai").is_model_call(post("/chat/completions", body))


def test_a_body_that_is_no_json_is_no_search():
    assert rules().is_model_call(Request("llm", "POST", "/x", (), b"\xff web_search"))


def test_a_conversation_without_any_of_the_words_is_not_parsed(monkeypatch):
    upstream = rules("openai")
    request = post("/chat/completions", CHAT | {"tools": [{"name": "search"}]})
    monkeypatch.delattr(orjson, "loads")
    assert upstream.is_model_call(request) and upstream.is_text_generation(request)


@pytest.mark.parametrize(
    ("name", "path", "body", "expected"),
    [
        *((name, "/chat/completions", CHAT, True) for name in ("llm", "openai")),
        *(
            (name, path, {"input": "x", "prompt": "x"}, False)
            for name in ("llm", "openai", "ollama")
            for path in ("/api/embeddings", "/rerank", "/audio/speech", "/images/generations")
        ),
        ("llm", "/v1beta/models/m:streamGenerateContent?alt=sse", {}, True),
        ("llm", "/v1beta/models/m:embedContent", {}, False),
        ("llm", "/mine", CHAT, True),
        ("ollama", "/api/generate", {}, True),
        ("anthropic", "/model/m/invoke", CHAT, True),
        ("anthropic", "/model/m/invoke", {"inputText": "x"}, False),
        ("anthropic", "/v1/messages/count_tokens", CHAT, False),
    ],
)
def test_the_clock_is_on_where_text_is_generated_or_where_it_is_set(name, path, body, expected):
    assert has_clock(rules(name), post(path, body)) == expected
    assert has_clock(rules(name, clock=True), post(path, body))
    assert not has_clock(rules(name, model=False), post(path, body))


def test_the_config_adds_calls_of_both_kinds():
    own = rules(generates_text={"path": "/ask"}, hosted_search={"when": "@.web == true"})
    assert has_clock(own, post("/ask", {})) and has_clock(own, post("/completions", {}))
    assert [own.is_model_call(post("/ask", {"web": on})) for on in (True, False)] == [False, True]
    with pytest.raises(ValueError, match="add a condition"):
        rules(hosted_search={"words": "web"})


def test_a_copy_of_rules_with_other_routes_does_not_get_the_remembered_ones():
    rules = Rules(routes=(Route(path=("/a",), read_only=True),))
    for number in range(3000):
        assert rules.route("POST", "/a").read_only == (number % 2 == 0)
        assert not rules.route("POST", f"/a{number}").read_only
        routes = (Route(path=("/a",), read_only=number % 2 == 1),)
        rules = rules.model_copy(update={"routes": routes})
