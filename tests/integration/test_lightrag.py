import random

import httpx
import pytest

from support.command import ragsnap, serve
from support.data import xquad
from support.lightrag import MODES, index, lightrag, model
from support.rig import everything_in, outcome

pytestmark = pytest.mark.integration


def test_xquad_replays_byte_for_byte_with_lightrag_stopped(standin, stack, here):
    texts, questions = xquad("de")
    chosen = random.Random(1).sample(questions, 100)
    asked = [("/query/data", {"query": q, "mode": MODES[n % 5]}) for n, (q, _) in enumerate(chosen)]
    asked += [("/query/stream", {"query": question}) for question, _ in chosen[:5]]

    with lightrag(here / "lightrag", f"{standin(model).url}/v1") as url:
        served = stack.enter_context(serve("--upstream", f"lightrag={url}", "--mode", "record", "--quiet"))
        client = stack.enter_context(httpx.Client(base_url=f"{served.url}/lightrag", timeout=120))
        indexing = index(client, texts)
        recorded = [client.post(path, json=body).raise_for_status() for path, body in asked]
        redirected = client.post("/query/data/", json=asked[0][1], follow_redirects=True)
    assert {outcome(reply) for reply in [*indexing, *recorded]} == {"recorded"}
    assert (outcome(redirected), redirected.content) == ("hit", recorded[0].content)
    assert sum(name in reply.text for (_, name), reply in zip(chosen, recorded, strict=False)) > 50
    assert all(len(reply.text.splitlines()) > 3 for reply in recorded[100:])

    ragsnap("mode", "replay")
    assert [reply.content for reply in index(client, texts, pause=0)] == [reply.content for reply in indexing]
    for number in random.Random(2).sample(range(len(asked)), len(asked)):
        reply = client.post(asked[number][0], json=asked[number][1])
        assert (outcome(reply), reply.status_code, reply.content) == ("hit", 200, recorded[number].content)
    assert ragsnap("snapshot", "show", "default", "--json").json["provisional"] == 0


def test_an_api_key_and_a_login_stay_out_of_the_snapshot(standin, start, here):
    key, password = "lightrag-key-0123456789", "geheim-0123456789"
    settings = {"LIGHTRAG_API_KEY": key, "AUTH_ACCOUNTS": f"admin:{password}", "TOKEN_SECRET": "s" * 40}

    def session(key, password):
        by_key = rig.post("/lightrag/query/data", json={"query": "Urlaub im Mai"}, headers={"X-API-Key": key})
        login = rig.post("/lightrag/login", data={"username": "admin", "password": password})
        token = login.json()["access_token"]
        bearer = {"Authorization": f"Bearer {token}"}
        by_token = rig.post("/lightrag/query/data", json={"query": "Urlaub im Juni"}, headers=bearer)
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
