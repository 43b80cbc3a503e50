"""What a miss quotes of the request, and a failure of the answer."""

import json
import random

import pytest
from aiohttp import web

from ragsnap.proxy.control import calls

LONG = "Ein langer Absatz über die Stadt. " * 200
KEY = "Zq8vXw3LmN5tRb7YcK2pHd9FgJ4s"
CAUSE = "Квота исчерпана"


def test_a_changed_id_does_not_hide_a_changed_question(rig):
    rig.post("/api/chat", json={"prompt": f"Request 17. {LONG} Wer regiert? {LONG}"})
    rig.switch("replay")
    reply = rig.post("/api/chat", json={"prompt": f"Request 18. {LONG} Wo parken? {LONG}"})
    for part in ("Request 17", "Request 18", "Wer regiert?", "Wo parken?"):
        assert part in reply.json()["error"]


def test_no_excerpt_holds_a_part_of_a_credential(rig):
    chance = random.Random(0)
    for number in range(8):
        filler = "x" * chance.randint(0, 100)
        # This request does not show that the value is a credential. The later one does.
        rig.switch("record", f"s{number}")
        rig.post("/api/chat", json={"prompt": f"1{filler} {KEY} {LONG} {KEY} {filler}1"})
        rig.switch("replay")
        prompt = chance.choice([f"2{filler} {KEY} {LONG} {KEY} {filler}2", "other"])
        headers = {"Authorization": f"Bearer {KEY}"}
        reply = rig.post("/api/chat", json={"prompt": prompt}, headers=headers)
        assert reply.json()["ragsnap"]["nearest"]["differences"]
        assert KEY[:6] not in reply.text and KEY[-6:] not in reply.text


@pytest.mark.parametrize("status", [403, 500])
@pytest.mark.parametrize(
    "body",
    [
        json.dumps({"request": LONG, "error": {"echo": LONG, "message": CAUSE}, "id": LONG}),
        json.dumps({"detail": [{"input": LONG, "msg": CAUSE, "ctx": LONG}]}),
        json.dumps({"message": f"Bad key {KEY} for {LONG}: {CAUSE}", "usage": LONG}),
        json.dumps({"results": [{"text": LONG}], "errors": [CAUSE], "more": LONG}),
        f"Traceback (most recent call last):\n{LONG}\nValueError: {CAUSE}",
        f"<html><style>{LONG}</style><h1>{CAUSE}</h1><script>{LONG}</script></html>",
    ],
    ids=["nested", "validation", "message", "list", "traceback", "page"],
)
def test_a_long_failure_is_quoted_by_its_cause(rig, upstream, body, status):
    upstream.answer = lambda _: web.Response(status=status, text=body)
    rig.control.send(calls.restart_itemised("default", 0, {}, "a"))
    rig.post("/api/chat", json={}, headers={"Authorization": f"Bearer {KEY}"})
    receipt = rig.control.send(calls.receipt("default"))
    assert receipt.problems and (receipt.failures or status == 403)
    for each in (*receipt.problems, *receipt.failures):
        assert CAUSE in each.message and KEY[:6] not in each.message and len(each.message) < 400
