"""Random pipelines for `stateful.World`. Experiments import a copy, so it needs only the stdlib.

A program is a list of steps, each the name of a method of `Pipeline` and its arguments. With no
proxy, what it sees depends on the program alone, but for the samples and ids that servers make.
"""

import json
import os
import random
import re
import threading
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlencode

# Few words, so that steps, cases and versions often send identical requests.
WORDS = "Kündigung", "отпуск", "permit"
SERVER_MADE = re.compile(r"[a-z_]+_\d{12}")


def store_steps(rng, collection):
    """They start from an empty collection, so that what others left there does not count."""
    actions = rng.choices(
        ["upsert", "points", "delete", "query", "count"], [3, 1, 1, 4, 1], k=rng.randint(2, 5)
    )
    return [["store", collection, each, rng.choice(WORDS)] for each in ["clear", *actions, "query"]]


def task_steps(rng, name):
    """Steps that may run beside other tasks, since these have other collections and jobs."""
    word = rng.choice(WORDS)
    return rng.choice([
        store_steps(rng, name),
        store_steps(rng, name),
        [["sample", word]] * rng.randint(1, 3),
        [["crawl", f"https://{name}.example/{word}"]],
    ])  # fmt: skip


def some_steps(rng):
    word, words = rng.choice(WORDS), rng.choices(WORDS, k=rng.randint(1, 3))
    return rng.choice([
        task_steps(rng, "main"),
        task_steps(rng, "main"),
        [["together", [[["sample", word]]] * rng.randint(2, 4)]],
        [["together", [task_steps(rng, name) for name in "abc"[: rng.randint(2, 3)]]]],
        [["background", word]],
        [["converse", words]],
        [["follow_up", words]],
        [["form", each] for each in words],
    ])  # fmt: skip


def program(rng, parts):
    return [step for _ in range(parts) for step in some_steps(rng)]


def canonical(seen):
    """Number what servers made by first appearance. Two equal samples still show as equal."""
    names = {}
    return SERVER_MADE.sub(
        lambda found: f"#{names.setdefault(found[0], len(names))}",
        json.dumps(seen, ensure_ascii=False, indent=0),
    )


def exactly(seen):
    """All that was seen, but for which of the tasks in flight together got which sample."""
    return canonical(seen), sorted(SERVER_MADE.findall(json.dumps(seen)))


class Interrupted(Exception):
    pass


class Pipeline:
    def __init__(self, urls, stop_after=None, timing=0):
        self.urls, self.stop_after, self.timing = urls, stop_after, timing
        self.sent, self.samples, self.lock = 0, [], threading.Lock()
        self.opener = urllib.request.OpenerDirector()
        for name in ("Proxy", "HTTP", "HTTPRedirect", "HTTPDefaultError"):
            self.opener.add_handler(getattr(urllib.request, f"{name}Handler")())
        self.opener.add_handler(urllib.request.HTTPErrorProcessor())

    def run(self, steps, pause=lambda: None):
        return [pause() or getattr(self, name)(*arguments) for name, *arguments in steps]

    def send(self, service, path, data=None, method=None, **headers):
        with self.lock:
            if self.sent == self.stop_after:
                raise Interrupted
            self.sent += 1
        request = urllib.request.Request(self.urls[service] + path, data, headers, method=method)
        try:
            with self.opener.open(request, timeout=30) as reply:
                return reply.read().decode()
        except urllib.error.HTTPError as error:
            with error:
                raise OSError(f"{path}: {error.code} {error.read().decode()}") from None

    def ask(self, service, path, body=None, method=None):
        if body is None:
            return json.loads(self.send(service, path, method=method))
        headers = {"Content-Type": "application/json"}
        return json.loads(self.send(service, path, json.dumps(body).encode(), method, **headers))

    def together(self, tasks):
        """`timing` changes the order in which the tasks' requests arrive."""

        def task(number, steps):
            rng = random.Random(f"{self.timing} {number}")
            return self.run(steps, lambda: time.sleep(rng.choice([0, 0, 0.002, 0.008])))

        with ThreadPoolExecutor(len(tasks)) as pool:
            return list(pool.map(task, range(len(tasks)), tasks))

    def sample(self, prompt):
        reply = self.ask("openai", "/chat/completions", {"messages": [{"content": prompt}]})
        self.samples.append(query := reply["choices"][0]["message"]["content"])
        return self.ask("firecrawl", "/v2/search", {"query": query})

    def store(self, collection, action, text=""):
        if action == "clear":
            return self.ask("store", f"/{collection}", method="DELETE")
        body = {"query": {"top": 5}, "count": None}.get(action, {"text": text})
        method = "PUT" if action == "points" else None
        return self.ask("store", f"/{collection}/{action}", body, method)

    def wait_for(self, service, path):
        polls = []
        while len(polls) < 10:
            polls.append(self.ask(service, path))
            if polls[-1]["status"] == "completed":
                return polls
            if polls[-1]["status"] == "failed":
                break
        raise OSError(f"{path} is {polls[-1]['status']} after {len(polls)} polls")

    def crawl(self, url):
        job = self.ask("firecrawl", "/v2/crawl", {"url": url})
        return job, self.wait_for("firecrawl", f"/v2/crawl/{job['id']}")

    def background(self, text):
        job = self.ask("openai", "/responses", {"input": text, "background": True})
        return job, self.wait_for("openai", f"/responses/{job['id']}")

    def converse(self, texts):
        within = {"conversation": self.ask("openai", "/conversations", {})["id"]}
        return within, [self.ask("openai", "/responses", {"input": t, **within}) for t in texts]

    def follow_up(self, texts):
        replies = []
        for text in texts:
            after = {"previous_response_id": replies[-1]["id"]} if replies else {}
            replies.append(self.ask("openai", "/responses", {"input": text, **after}))
        return replies

    def form(self, text):
        return self.send("form", "/search", urlencode({"q": text}).encode())


def proxied(form):
    names = "openai", "firecrawl", "store"
    return {name: os.environ[f"RAGSNAP_{name.upper()}_URL"] for name in names} | {"form": form}


def documents(seen):
    """A case finds one document for each different line that it sees."""
    return [f"d{number}" for number in range(len(set(canonical(seen).splitlines())))]


def retrieve(prompt, version):
    """The target of experiments. It notes what each case that gets to its end has seen."""
    plan = json.loads(Path("plan.json").read_bytes())
    pipeline = Pipeline(proxied(plan["form"]), timing=plan["timing"])
    seen = pipeline.run(plan["programs"][version][prompt])
    with Path("seen.jsonl").open("a", encoding="utf-8") as log:
        print(json.dumps([version, prompt, seen]), file=log)
    return documents(seen)
