"""Services that take several items in one request, and whose results say whose they are."""

import base64
import json
import random
import struct
from hashlib import sha256


def vector(item, model="m"):
    digest = sha256(json.dumps([item, model]).encode()).digest()
    return [byte / 256 for byte in digest[:8]]  # exact as float32


def listed(value):
    return [value] if isinstance(value, str) or isinstance(value[0], int) else value


class Batching:
    """Answers as OpenAI, Ollama, Tavily or Exa would, in another order wherever that is allowed."""

    def __init__(self):
        self.paid = []
        self.dead = set()
        self._random = random.Random(1)

    def __call__(self, seen):
        asked = seen.json
        items = listed(asked.get("input") or asked.get("urls") or asked.get("ids"))
        self.paid += items
        return getattr(self, seen.path.rpartition("/")[2])(asked, items)

    def _shuffled(self, entries):
        return self._random.sample(entries, len(entries))

    def embeddings(self, asked, items):
        vectors = [vector(item, asked["model"]) for item in items]
        if asked.get("encoding_format") == "base64":
            vectors = [base64.b64encode(struct.pack("<8f", *each)).decode() for each in vectors]
        data = [{"object": "embedding", "index": n, "embedding": v} for n, v in enumerate(vectors)]
        tokens = sum(map(len, items))
        usage = {"prompt_tokens": tokens, "total_tokens": tokens}
        return {"object": "list", "data": self._shuffled(data), "model": "m", "usage": usage}

    def embed(self, asked, items):
        vectors = [vector(item, asked["model"]) for item in items]
        return {"model": "m", "embeddings": vectors, "prompt_eval_count": 7 + len(self.paid)}

    def extract(self, asked, urls):
        urls = self._shuffled(urls)
        return {
            "results": [
                {"url": u, "raw_content": f"Текст {u}"} for u in urls if u not in self.dead
            ],
            "failed_results": [{"url": u, "error": "Failed"} for u in urls if u in self.dead],
            "response_time": self._random.random(),
        }

    def contents(self, asked, urls):
        urls = self._shuffled(urls)
        alive = [url for url in urls if url not in self.dead]
        return {
            "requestId": str(self._random.random()),
            "results": [{"id": u, "url": f"{u}/moved", "text": f"Текст {u}"} for u in alive],
            "statuses": [{"id": u, "status": "success" if u in alive else "error"} for u in urls],
            "costDollars": {"total": 0.001 * len(alive)},
        }
