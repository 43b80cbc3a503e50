"""The real LightRAG server, with a rule-based stand-in for its model."""

import base64
import json
import math
import os
import re
import struct
import subprocess
import zlib
from collections import Counter
from contextlib import contextmanager, suppress

import httpx

from .command import ROOT
from .rig import eventually
from .standin import begin_stream, free_port

VENV = ROOT / ".venv-lightrag"
VOCABULARY = VENV / "vocabulary/llama_index/core/_static/tiktoken_cache"
DIMENSIONS = 1024
MODES = ("local", "global", "hybrid", "naive", "mix")


def _vector(text):
    """A hashed bag of word beginnings, which is a crude stemmer."""
    counts = Counter(
        zlib.crc32(word[:6].encode()) % DIMENSIONS for word in re.findall(r"\w{4,}", text.lower())
    )
    weights = (
        [math.sqrt(counts[index]) for index in range(DIMENSIONS)] if counts else [1.0] * DIMENSIONS
    )
    length = math.hypot(*weights)
    return base64.b64encode(
        struct.pack(f"<{DIMENSIONS}f", *(weight / length for weight in weights))
    ).decode()


def _nouns(text, most):
    return [word for word, _ in Counter(re.findall(r"\b[A-ZÄÖÜ]\w{5,}", text)).most_common(most)]


def _completion(messages):
    prompt, last = "\n".join(message["content"] for message in messages), messages[-1]["content"]
    if "high_level_keywords" in prompt:
        question = prompt.rpartition("User Query:")[2].strip().splitlines()[0]
        return json.dumps(
            {
                "high_level_keywords": [question],
                "low_level_keywords": _nouns(question, 5) or [question],
            }
        )
    if "<|#|>" in prompt:
        passages = re.findall(r"```\n(.*?)\n```", last, re.DOTALL)
        text = " ".join(passages[-1].split()) if passages and len(messages) <= 2 else ""
        names = _nouns(text, 3)
        lines = [f"entity<|#|>{name}<|#|>concept<|#|>{text[:300]}" for name in names]
        lines += [
            f"relation<|#|>{names[0]}<|#|>{other}<|#|>{other}<|#|>{text[:300]}"
            for other in names[1:]
        ]
        return "\n".join([*lines, "<|COMPLETE|>"])
    return f"Antwort {zlib.crc32(prompt.encode()):08x} auf: {last[:80]}"


async def model(seen):
    """An OpenAI-compatible answer for `StandIn`."""
    asked = seen.json
    usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
    if seen.path.endswith("/embeddings"):
        texts = [asked["input"]] if isinstance(asked["input"], str) else asked["input"]
        data = [
            {"object": "embedding", "index": i, "embedding": _vector(text)}
            for i, text in enumerate(texts)
        ]
        return {"object": "list", "model": asked["model"], "data": data, "usage": usage}
    text = _completion(asked["messages"])
    head = {"id": f"chat-{os.urandom(4).hex()}", "created": 1, "model": asked["model"]}
    if not asked.get("stream"):
        choice = {
            "index": 0,
            "finish_reason": "stop",
            "message": {"role": "assistant", "content": text},
        }
        return head | {"object": "chat.completion", "choices": [choice], "usage": usage}
    reply = await begin_stream(seen)
    for word in re.findall(r"\S+\s*", text):
        event = head | {
            "object": "chat.completion.chunk",
            "choices": [{"index": 0, "delta": {"content": word}}],
        }
        await reply.write(f"data: {json.dumps(event)}\n\n".encode())
    await reply.write(b"data: [DONE]\n\n")
    return reply


@contextmanager
def lightrag(folder, model_url, **settings):
    """Yields its URL. `model_url` ends in /v1. A setting of None is left at LightRAG's default."""
    folder.mkdir(exist_ok=True)
    (folder / ".env").touch()
    port = free_port()
    environment = {
        "PATH": os.environ["PATH"],
        "HOST": "127.0.0.1",
        "PORT": str(port),
        "PYTHONHASHSEED": "0",
        "TIKTOKEN_CACHE_DIR": str(VOCABULARY),
        "ENABLE_LLM_CACHE": "false",
        "MAX_GLEANING": "0",
        "MAX_PARALLEL_INSERT": "8",
        "COSINE_THRESHOLD": "0.05",
        "RERANK_BY_DEFAULT": "false",
        "LLM_MODEL": "standin",
        "EMBEDDING_MODEL": "standin-embed",
        "EMBEDDING_DIM": str(DIMENSIONS),
        **settings,
    }
    environment = {name: value for name, value in environment.items() if value is not None}
    for role in ("LLM", "EMBEDDING"):
        environment |= {f"{role}_BINDING": "openai", f"{role}_BINDING_HOST": model_url}
        environment[f"{role}_BINDING_API_KEY"] = "dummy"
    url = f"http://127.0.0.1:{port}"

    def is_up():
        assert process.poll() is None, (folder / "log").read_text(encoding="utf-8")[-3000:]
        with suppress(httpx.TransportError):
            return httpx.get(f"{url}/auth-status").is_success

    with (folder / "log").open("wb") as log:
        command = [VENV / "bin" / "lightrag-server"]
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
        try:
            eventually(is_up, 120)
            yield url
        finally:
            process.terminate()
            process.wait(60)


def index(client, texts, pause=2):
    """Insert the texts, poll until they are indexed, and return each polled answer."""
    inserted = client.post(
        "/documents/texts", json={"texts": list(texts.values()), "file_sources": list(texts)}
    )
    track = inserted.raise_for_status().json()["track_id"]
    polled = []

    def done():
        polled.append(client.get(f"/documents/track_status/{track}"))
        states = [document["status"].lower() for document in polled[-1].json()["documents"]]
        assert "failed" not in states, polled[-1].text[:2000]
        return states.count("processed") == len(texts)

    eventually(done, 600, pause=pause)
    return [inserted, *polled]
