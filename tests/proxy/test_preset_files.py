"""A preset of the user's own, and snapshots that are older than their preset's rules."""

import json
from pathlib import Path

import pytest

from ragsnap.proxy.config import load_config
from ragsnap.store.sharing.three_way import three_way
from ragsnap.store.writer import create
from ragsnap.traffic import preset_rules
from ragsnap.traffic import upstream as upstream_rules
from ragsnap.traffic.errors import InputError
from support.command import ragsnap
from support.pipelines import write
from support.rig import everything_in, outcome, sql
from support.scripts import python, run

MINE = """\
    ignore: {json: $.trace}
    credentials: {query: appid}
    routes: [{path: /find, read_only: true}]
    other_routes: sequence
    """
CLIENT = """
import json, os, uuid, httpx
def post(path):
    url, fresh = os.environ["RAGSNAP_WIKI_URL"] + path, uuid.uuid4().hex
    return httpx.post(url, params={"appid": fresh}, json={"trace": fresh}).json()["call"]
print(json.dumps([post("/find"), post("/find"), post("/learn"), post("/find")]))
"""


@pytest.mark.slow
def test_a_teammate_replays_without_the_file(upstream, here):
    write("mine.yaml", MINE)
    write("ragsnap.yaml", f"upstreams: {{wiki: {{url: '{upstream.url}', preset: ./mine.yaml}}}}")
    assert run("record", *python(CLIENT)).json == [1, 1, 2, 3]
    Path("mine.yaml").unlink()
    Path("ragsnap.yaml").unlink()
    assert run("replay", *python(CLIENT)).json == [1, 1, 2, 3]
    assert b"mine.yaml" not in everything_in(next(here.glob("snapshots/s.*")))


def loaded(text, name="llm", **own):
    write("team/presets/mine.yaml", text)
    upstreams = {name: {"preset": "presets/mine.yaml", **own}}
    config = write("team/ragsnap.yaml", json.dumps({"upstreams": upstreams}, indent=1))
    return load_config(Path(config)).upstreams[name]


def test_the_config_lies_over_the_file_and_that_over_the_rules_it_extends():
    text = "extends: openai\nurl: https://llm.example\nrate: 1/s\nignore: {json: $.a}"
    llm = loaded(text, rate="2/s", ignore={"json": "$.b"})
    assert (llm.preset, llm.url, llm.rate) == ("openai", "https://llm.example", (2, 1))
    assert {"$.a", "$.b", "$.user"} <= set(llm.ignore.paths)
    assert llm.route("POST", "/chat/completions").sampled
    assert (llm.api_key_env, llm.base_url_env) == (None, ())


def test_a_file_takes_the_place_of_the_preset_that_the_name_would_bring():
    assert loaded("url: https://llm.example", name="openai").preset is None


@pytest.mark.parametrize("name", sorted(set(preset_rules.preset_names()) - {"site"}))
def test_a_copy_of_a_built_in_preset_has_its_rules(name):
    text = (Path(preset_rules.__file__).parent / f"presets/{name}.yaml").read_text(encoding="utf-8")
    own = {"url": "https://api.example"}
    built_in = upstream_rules.completed(name, upstream_rules.Upstream(**own))
    assert loaded(text, **own).model_dump(exclude={"preset"}) == built_in.model_dump(
        exclude={"preset"}
    )


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("model: true\nroutes:\n- path: /a\n  sampeld: true", "line 4: unknown key 'sampeld'"),
        ("model: true\nextends: opnai", "line 2: extends: there is no preset 'opnai'"),
        ("extends: ./other.yaml", "line 1: extends: there is no preset"),
        ("model: true\ncommand: [echo]", "line 2: unknown key 'command'"),
        ("model: true\nfailed: ['@.a ==']", "line 2: failed"),
        ("model: true\n\troutes: []", "line 2: "),
        ("- a", "line 1: expected lines"),
    ],
)
def test_a_fault_names_the_file_and_the_line(text, said):
    with pytest.raises(InputError) as caught:
        loaded(text)
    assert f"mine.yaml, {said}" in str(caught.value)


def test_a_missing_file_names_the_line_of_the_config():
    with pytest.raises(InputError, match=r"ragsnap.yaml, line 4: the preset file .*gone.yaml"):
        loaded("", preset="./gone.yaml")


def test_a_snapshot_cannot_name_a_file(rig, stack):
    rig.get("/api/a")
    file = rig.file
    stack.close()
    write("mine.yaml", "model: true")
    sql(file, "UPDATE upstreams SET preset = './mine.yaml'")
    assert "damaged" in ragsnap("snapshot", "verify", file, status=None).err.lower()


def older(start, upstream, monkeypatch, name, snapshot):
    """Record as a release would whose `openai` preset ignored less."""
    fewer = preset_rules._preset("openai") | {"ignore": {"json": ["$.user", "$.metadata"]}}
    real = preset_rules._preset
    with monkeypatch.context() as patch:
        patch.setattr(
            preset_rules, "_preset", lambda each: fewer if each == "openai" else real(each)
        )
        return start({name: upstream.url}, snapshot=snapshot)


def chat(rig, text, key):
    body = {"messages": [{"content": text}], "prompt_cache_key": key, "safety_identifier": key}
    return rig.post("/openai/chat/completions", json=body)


def test_cache_keys_and_user_ids_do_not_count(start, upstream):
    rig = start({"openai": upstream.url})
    chat(rig, "Miete", "one")
    rig.switch("replay")
    assert outcome(chat(rig, "Miete", "two")) == "hit"


def test_a_snapshot_in_which_they_count_replays_with_no_warning(start, upstream, monkeypatch):
    old = older(start, upstream, monkeypatch, "openai", "old")
    assert [chat(old, "Miete", key).json()["call"] for key in "ab"] == [1, 2]
    later = start({"openai": upstream.url}, "replay", "old")
    assert [chat(later, "Miete", key).json()["call"] for key in "ba"] == [2, 1]
    assert not later.status()["warnings"]
    assert "snapshot rekey" in chat(later, "Miete", "c").text


@pytest.mark.parametrize("way", ["old new", "new old", "three"])
def test_it_merges_with_a_new_one(start, upstream, monkeypatch, way):
    old = older(start, upstream, monkeypatch, "openai", "old")
    new = start({"openai": upstream.url}, snapshot="new")
    base = start({"other": upstream.url}, snapshot="base")
    asked = {str(n): chat((old, new)[n % 2], str(n), f"key{n}").content for n in range(12)}
    base.get("/other/a")
    for rig in (old, new, base):
        rig.switch("replay")
    if way == "three":
        with three_way(old.file, new.file, base.file, None) as contents:
            create(old.file.with_stem("both"), contents.upstreams, contents.exchanges)
    else:
        ragsnap("snapshot", "merge", *way.split(), "--into", "both")
    ragsnap("snapshot", "verify", "both")
    both = start({"openai": upstream.url}, "replay", "both")
    assert {text: chat(both, text, "any").content for text in asked} == asked


@pytest.mark.parametrize(
    ("name", "path", "body"),
    [
        ("gemini", "/v1/models/m:batchEmbedContents", {"requests": ["a", "b"], "labels": {}}),
        ("bedrock", "/model/m/converse", {"messages": [], "requestMetadata": {}}),
        ("azure-openai", "/openai/deployments/d/embeddings", {"input": ["a", "b"], "user": "u"}),
        ("cohere", "/v2/embed", {"texts": ["a", "b"]}),
        ("perplexity", "/search", {"query": "a"}),
        ("gigachat", "/v1/files", {"purpose": "general"}),
        ("qdrant", "/collections/c/points/batch?timeout=3", {"operations": []}),
        ("chroma", "/api/v2/collections/c/fork", {"new_name": "d"}),
        ("elasticsearch", "/i/_count", {"query": {}}),
    ],
)
def test_an_upstream_that_had_its_name_before_the_preset_replays(start, upstream, name, path, body):
    old = start({name: {"url": upstream.url, "preset": "none"}})
    recorded = old.post(f"/{name}{path}", json=body).content
    later = start({name: upstream.url}, "replay")
    assert later.post(f"/{name}{path}", json=body).content == recorded
    assert not later.status()["warnings"]


def test_its_sdk_is_not_pointed_at_a_url_that_has_the_version_already():
    def variables(url):
        own = upstream_rules.Upstream(url=url)
        old = upstream_rules.StoredUpstream("cohere", None, own.matching())
        local = upstream_rules.completed("cohere", own)
        return upstream_rules.Service("cohere", local, old).upstream.base_url_env

    assert variables("https://api.cohere.com/v2") == ()
    assert variables("https://api.cohere.com") == ("CO_API_URL",)
