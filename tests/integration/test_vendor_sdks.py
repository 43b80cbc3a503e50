"""The real SDKs of Gemini, Bedrock, Cohere and Qdrant, against loopback stand-ins."""

import hmac
import json
import os
import re
from hashlib import sha256
from itertools import count
from pathlib import Path
from urllib.parse import quote

import pytest
from aiohttp import web

from ragsnap.traffic.protocols import eventstream
from support.command import ROOT
from support.rig import everything_in
from support.scripts import configure, run

pytestmark = pytest.mark.integration

PROGRAM = ROOT / ".venv-sdks/bin/python", Path(__file__).parent / "agents/with_sdks.py"
KEY = "dummy-key-of-the-recording"
WORDS = ["Kündi", "gung, отпуск"]


@pytest.fixture(autouse=True)
def no_cloud(here, monkeypatch):
    for name in [each for each in os.environ if each.startswith(("AWS_", "GOOGLE_", "CO_"))]:
        monkeypatch.delenv(name)
    settings = {
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CSM_ENABLED": "false",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "NO_GCE_CHECK": "true",
        "HF_HUB_OFFLINE": "1",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "DUMMY": KEY,
        "TEXTS": "a bb ccc",
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, value)


def events(*documents):
    text = "".join(f"data: {json.dumps(each)}\r\n\r\n" for each in documents)
    return web.Response(text=text, content_type="text/event-stream")


def is_signed(seen):
    """Check a Signature Version 4, which any change to the host, path or body would break."""
    pattern = r"Credential=dummy/(\S+), SignedHeaders=(\S+), Signature=(\w+)"
    scope, names, signature = re.search(pattern, seen.headers["Authorization"]).groups()
    headers = "".join(f"{name}:{seen.headers[name]}\n" for name in names.split(";"))
    parts = seen.method, quote(seen.path), "", headers, names, sha256(seen.body).hexdigest()
    digest = sha256("\n".join(parts).encode()).hexdigest()
    signed = f"AWS4-HMAC-SHA256\n{seen.headers['X-Amz-Date']}\n{scope}\n{digest}"
    key = f"AWS4{KEY}".encode()
    for part in (*scope.split("/"), signed):
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex() == signature


class Vendors:
    """No two samples or counts are equal, and a text's vector is its length."""

    def __init__(self):
        self.samples, self.counts, self.points = count(1), count(1), set()

    def gemini(self, seen):
        def said(text, **more):
            content = {"role": "model", "parts": [{"text": text}]}
            return {"candidates": [{"content": content, **more}]}

        match seen.path.rpartition(":")[2]:
            case "generateContent":
                return said(str(next(self.samples)), finishReason="STOP")
            case "streamGenerateContent":
                return events(said(WORDS[0]), said(WORDS[1], finishReason="STOP"))
            case "countTokens":
                return {"totalTokens": next(self.counts)}
            case "predict":
                vectors = [{"values": [len(each["content"])]} for each in seen.json["instances"]]
                return {"predictions": [{"embeddings": each} for each in vectors]}
        texts = [each["content"]["parts"][0]["text"] for each in seen.json["requests"]]
        return {"embeddings": [{"values": [len(text)]} for text in texts]}

    vertex = gemini

    def bedrock(self, seen):
        if not is_signed(seen):
            return 403, {"message": "The request signature does not match."}
        if seen.path.endswith("/invoke"):
            return {"embedding": [len(seen.json["inputText"])], "inputTextTokenCount": 1}
        usage = {"usage": {"inputTokens": 1, "outputTokens": 2, "totalTokens": 3}}
        if seen.path.endswith("/converse"):
            message = {"role": "assistant", "content": [{"text": str(next(self.samples))}]}
            return {"output": {"message": message}, "stopReason": "end_turn", **usage}
        frames = [
            ("messageStart", {"role": "assistant"}),
            *(("contentBlockDelta", {"contentBlockIndex": 0, "delta": {"text": w}}) for w in WORDS),
            ("messageStop", {"stopReason": "end_turn"}),
            ("metadata", usage),
        ]
        body = b"".join(
            eventstream.framed(
                {":message-type": "event", ":event-type": kind}, json.dumps(payload).encode()
            )
            for kind, payload in frames
        )
        return web.Response(body=body, content_type=eventstream.MEDIA_TYPE)

    def cohere(self, seen):
        if seen.path == "/v2/embed":
            texts = seen.json["texts"]
            vectors = {"float": [[len(text)] for text in texts]}
            return {"id": "e", "embeddings": vectors, "texts": texts}
        if seen.path == "/v2/rerank":
            return {"results": [{"index": n, "relevance_score": n / 2} for n in (2, 0, 1)]}
        if not seen.json["stream"]:
            content = [{"type": "text", "text": str(next(self.samples))}]
            message = {"role": "assistant", "content": content}
            return {"id": "c", "finish_reason": "COMPLETE", "message": message}
        deltas = [{"message": {"content": {"text": word}}} for word in WORDS]
        return events(
            *({"type": "content-delta", "index": 0, "delta": each} for each in deltas),
            {"type": "message-end", "delta": {"finish_reason": "COMPLETE"}},
        )

    def qdrant(self, seen):
        result = {"operation_id": next(self.counts), "status": "completed"}
        match seen.path.rpartition("/")[2]:
            case "query":
                hits = [{"id": each, "version": 1, "score": 1} for each in sorted(self.points)]
                result = {"points": hits}
            case "points":
                self.points |= {each["id"] for each in seen.json["points"]}
            case "batch":
                self.points |= {p["id"] for p in seen.json["operations"][0]["upsert"]["points"]}
                result = [result]
            case "delete":
                self.points -= set(seen.json["points"])
        return {"result": result, "status": "ok", "time": 0.001}


CHAT = {"samples": ["1", "2"], "stream": WORDS, "vectors": [[1], [2], [3]]}
SEEN = {
    "gemini": CHAT | {"tokens": [1, 1]},
    "vertex": CHAT | {"tokens": [1, 1]},
    "bedrock": CHAT,
    "cohere": CHAT | {"ranks": [2, 0, 1]},
    "qdrant": [[], [], [1], [1, 2], [2]],
}


@pytest.mark.parametrize("vendor", SEEN)
def test_an_sdk_records_and_replays(vendor, standin, tls, here, monkeypatch):
    service = standin(getattr(Vendors(), vendor), tls=tls)
    configure({vendor: {"url": service.url, "preset": vendor.replace("vertex", "gemini")}})
    command = *PROGRAM, vendor, service.url
    assert run("record", *command, "leave").json == SEEN[vendor]
    calls = len(service.seen)

    monkeypatch.setenv("DUMMY", "dummy-key-of-a-teammate")
    monkeypatch.setenv("TEXTS", "ccc a bb")
    regrouped = SEEN[vendor] if vendor == "qdrant" else SEEN[vendor] | {"vectors": [[3], [1], [2]]}
    assert run("replay", *command, "leave").json == regrouped

    assert "ragsnap: miss" in run("replay", *command, "rent", status=1).json
    assert len(service.seen) == calls
    assert KEY.encode() not in everything_in(next(here.glob("snapshots/s.*")))
