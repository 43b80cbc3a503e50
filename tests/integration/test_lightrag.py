import random
from contextlib import ExitStack

import httpx
import pytest

from support.command import ragsnap, serve
from support.data import xquad
from support.lightrag import MODES, index, lightrag, model
from support.pipelines import evaluated, scores, write_cases
from support.rig import everything_in, outcome
from support.standin import StandIn

pytestmark = pytest.mark.integration


def test_xquad_replays_byte_for_byte_with_lightrag_stopped(standin, stack, here):
    texts, questions = xquad("de")
    chosen = random.Random(1).sample(questions, 100)
    asked = [("/query/data", {"query": q, "mode": MODES[n % 5]}) for n, (q, _) in enumerate(chosen)]
    asked += [("/query/stream", {"query": question}) for question, _ in chosen[:5]]

    with lightrag(here / "lightrag", f"{standin(model).url}/v1") as url:
        served = stack.enter_context(
            serve("--upstream", f"lightrag={url}", "--mode", "record", "--quiet")
        )
        client = stack.enter_context(httpx.Client(base_url=f"{served.url}/lightrag", timeout=120))
        indexing = index(client, texts)
        recorded = [client.post(path, json=body).raise_for_status() for path, body in asked]
        redirected = client.post("/query/data/", json=asked[0][1], follow_redirects=True)
    assert {outcome(reply) for reply in [*indexing, *recorded]} == {"recorded"}
    assert (outcome(redirected), redirected.content) == ("hit", recorded[0].content)
    assert sum(name in reply.text for (_, name), reply in zip(chosen, recorded, strict=False)) > 50
    assert all(len(reply.text.splitlines()) > 3 for reply in recorded[100:])

    ragsnap("mode", "replay")
    assert [reply.content for reply in index(client, texts, pause=0)] == [
        reply.content for reply in indexing
    ]
    for number in random.Random(2).sample(range(len(asked)), len(asked)):
        reply = client.post(asked[number][0], json=asked[number][1])
        assert (outcome(reply), reply.status_code, reply.content) == (
            "hit",
            200,
            recorded[number].content,
        )
    assert ragsnap("snapshot", "show", "default", "--json").json["provisional"] == 0


def test_an_api_key_and_a_login_stay_out_of_the_snapshot(standin, start, here):
    key, password = "lightrag-key-0123456789", "geheim-0123456789"
    settings = {
        "LIGHTRAG_API_KEY": key,
        "AUTH_ACCOUNTS": f"admin:{password}",
        "TOKEN_SECRET": "s" * 40,
    }

    def session(key, password):
        by_key = rig.post(
            "/lightrag/query/data", json={"query": "Urlaub im Mai"}, headers={"X-API-Key": key}
        )
        login = rig.post("/lightrag/login", data={"username": "admin", "password": password})
        token = login.json()["access_token"]
        bearer = {"Authorization": f"Bearer {token}"}
        by_token = rig.post(
            "/lightrag/query/data", json={"query": "Urlaub im Juni"}, headers=bearer
        )
        return token, [reply.raise_for_status().content for reply in (by_key, by_token)]

    with lightrag(here / "lightrag", f"{standin(model).url}/v1", **settings) as url:
        rig = start({"lightrag": url})
        refused = rig.post("/lightrag/query/data", json={"query": "Urlaub im Mai"})
        assert (refused.status_code in (401, 403), outcome(refused)) == (True, "error")
        token, recorded = session(key, password)
    rig.switch("replay")
    assert session("dummy", "dummy") == ("RAGSNAP_REDACTED", recorded)
    for secret in (key, password, token):
        assert secret.encode() not in everything_in(rig.file)


def test_lightrag_runs_live_on_a_frozen_model(loop, start, here):
    texts, questions = xquad("ru")
    texts = dict(list(texts.items())[:60])
    chosen = [(question, name) for question, name in dict(questions).items() if name in texts][:100]
    write_cases({question: [name] for question, name in chosen})
    with ExitStack() as model_running:
        llm = model_running.enter_context(loop.entered(StandIn(model).serving()))
        rig = start({"openai": f"{llm.url}/v1"})
        with (
            lightrag(here / "lightrag", f"{rig.url}/openai") as url,
            httpx.Client(base_url=url) as client,
        ):
            index(client, texts)
            flags = "--url", url, "--query-mode", "mix", "--chunk-top-k", 5
            recorded = evaluated(*flags)
            rig.switch("replay")
            model_running.close()
            replayed = evaluated(*flags)
    assert scores(replayed) == scores(recorded) and recorded["summary"]["avgRecall"] > 0.5
    assert list(rig.counts()) == ["hit"] and rig.counts()["hit"] >= 200
