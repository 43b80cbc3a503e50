"""The vendors' own SDKs, always pointed at loopback."""

import openai
import pytest
import srezai

from support.lightrag import model
from support.rig import everything_in

KEY = "sk-planted-0123456789abcdef"


def test_the_srezai_sdk_records_replays_and_shows_a_miss(start, upstream):
    rig = start({"search": {"url": upstream.url, "preset": "srezai"}})

    def session(key):
        with srezai.SrezAI(key, base_url=f"{rig.url}/search") as client:
            return client.search("курс рубля", num=5), client.read_url("https://example.org", max_chars=500)

    recorded = session(KEY)
    assert upstream.seen[0].headers["Authorization"] == f"Bearer {KEY}"
    rig.switch("replay")
    assert session("dummy") == recorded
    with pytest.raises(srezai.SrezAIError, match=r'\$\.query: recorded "курс рубля", asked "курс юаня"'):
        srezai.SrezAI("dummy", base_url=f"{rig.url}/search").search("курс юаня", num=5)
    assert (rig.counts(), len(upstream.seen)) == ({"hit": 2, "miss": 1}, 2)
    assert KEY.encode() not in everything_in(rig.file)


def test_the_openai_sdk_records_replays_and_shows_a_miss(start, standin):
    upstream = standin(model)
    rig = start({"openai": f"{upstream.url}/v1"})

    def session(key, question="Wie lang ist die Probezeit?"):
        with openai.OpenAI(api_key=key, base_url=f"{rig.url}/openai") as client:
            asked = {"model": "m", "messages": [{"role": "user", "content": question}], "user": key}
            whole = client.chat.completions.create(**asked)
            events = list(client.chat.completions.create(**asked, stream=True))
            return whole, events, client.embeddings.create(model="e", input=question)

    recorded = session(KEY)
    assert len(recorded[1]) > 5
    rig.switch("replay")
    assert session("dummy") == recorded
    with pytest.raises(openai.BadRequestError, match=r"messages\[0\]\.content: recorded .*Probezeit.*asked .*Frist"):
        session("dummy", "Wie lang ist die Frist?")
    assert (rig.counts(), len(upstream.seen)) == ({"hit": 3, "miss": 1}, 3)
    assert KEY.encode() not in everything_in(rig.file)
