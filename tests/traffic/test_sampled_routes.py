import pytest

from ragsnap.traffic.rules import Paths
from ragsnap.traffic.upstream import Service, StoredUpstream, Upstream, completed, unaddressed


def with_route(preset, **route):
    return completed(preset, Upstream.model_validate({"routes": [route]}))


@pytest.mark.parametrize(
    ("preset", "generating", "pure"),
    [
        (
            "openai",
            "/chat/completions /responses /responses/compact /audio/speech /audio/transcriptions "
            "/images/generations",
            "/embeddings /rerank /responses/input_tokens /vector_stores/v/search",
        ),
        (
            "anthropic",
            "/v1/messages /messages /v1/complete /v1/chat/completions /m/invoke /m:rawPredict",
            "/v1/messages/count_tokens /models/count-tokens:rawPredict",
        ),
        ("ollama", "/api/chat /v1/messages /v1/responses", "/api/embeddings /api/web_search"),
    ],
)
def test_what_generates_is_sampled_and_a_pure_read_is_not(preset, generating, pure):
    for path in f"{generating} {pure}".split():
        route = unaddressed(preset).route("POST", path)
        assert (route.read_only, route.sampled) == (True, path in generating.split()), path


@pytest.mark.parametrize("path", ["/conversations", "/files", "/vector_stores/v/files"])
def test_stored_objects_are_writes(path):
    assert unaddressed("openai").route("POST", path).writes("POST")


@pytest.mark.parametrize("more", [{}, {"methods": ["POST", "GET"]}])
def test_a_route_under_a_presets_pattern_keeps_what_it_does_not_restate(more):
    rules = with_route("openai", path=["/chat/completions", "/embeddings"], kind="sequence", **more)
    chat = rules.route("POST", "/chat/completions")
    assert (chat.kind, chat.sampled, chat.needs_stream_end) == ("sequence", True, True)
    assert not chat.writes("POST")
    assert rules.route("POST", "/embeddings").batch
    assert not rules.route("GET", "/chat/completions").read_only
    assert rules.route("POST", "/completions").kind is None


def test_a_write_does_not_inherit_from_the_read_on_its_path():
    rules = with_route("lightrag", path="/graph/entity/edit", record=False)
    assert rules.route("POST", "/graph/entity/edit").writes("POST")
    assert rules.route("GET", "/graph/entity/edit").read_only


@pytest.mark.parametrize("path", ["/chat/completions", "*/audio/speech", "/audio/speech"])
def test_a_file_whose_preset_sampled_less_has_no_other_rules(path):
    local = with_route("openai", path=path, kind="sequence")
    fewer = (Paths(path="*/completions", methods="POST"), Paths(path="*/responses", methods="POST"))
    old = StoredUpstream("openai", "openai", local.matching().model_copy(update={"sampled": fewer}))
    assert not Service("openai", local, old).rules_differ
    assert old.updated_rules == Service("openai", local, None).stored.updated_rules
    assert Service("openai", with_route("openai", path="/mine", sampled=True), old).rules_differ
