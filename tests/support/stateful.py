"""Simulated services that remember what they were asked. Each is a StandIn's answer."""

from collections import defaultdict
from contextlib import ExitStack, contextmanager
from itertools import count
from urllib.parse import parse_qs

from aiohttp import web

from .scripts import configure as configure_with_ca
from .standin import StandIn


class Jobs:
    """A job ends at its third poll. The first `failures` jobs fail."""

    def __init__(self, prefix):
        self.ids = (f"{prefix}_{number:012}" for number in count(1))
        self.known, self.started, self.failures = {}, 0, 0

    def start(self, subject):
        self.started += 1
        ending = "failed" if self.started <= self.failures else "completed"
        self.known[job := next(self.ids)] = subject, ending, count(1)
        return job

    def poll(self, job, meanwhile):
        subject, ending, polls = self.known[job]
        return (meanwhile, None) if next(polls) < 3 else (ending, subject)


class Model:
    """OpenAI's API. No two samples are equal, and a response quotes its whole conversation."""

    def __init__(self):
        self.samples, self.ids, self.said, self.jobs = count(1), count(1), {}, Jobs("resp_bg")

    def forget(self):
        self.said.clear()
        self.jobs.known.clear()

    def __call__(self, seen):
        if seen.path.endswith("/conversations"):
            self.said[conversation := f"conv_{next(self.ids):012}"] = []
            return {"id": conversation, "object": "conversation"}
        if seen.method == "GET":
            return self.poll(seen.path.rpartition("/")[2])
        if seen.path.endswith("/responses"):
            return self.respond(seen.json)
        return {"choices": [{"message": {"content": f"sample_{next(self.samples):012}"}}]}

    def poll(self, job):
        if job not in self.jobs.known:
            return 404, {"error": {"message": f"Response with id '{job}' not found."}}
        status, subject = self.jobs.poll(job, "in_progress")
        error = {"code": "server_error", "message": "Failed."} if status == "failed" else None
        return {"id": job, "status": status, "error": error, "output_text": subject}

    def respond(self, asked):
        if asked.get("background"):
            return {"id": self.jobs.start(asked["input"]), "status": "queued", "error": None}
        earlier = asked.get("conversation") or asked.get("previous_response_id")
        if earlier and earlier not in self.said:
            message = f"Previous response with id '{earlier}' not found."
            return 400, {"error": {"message": message, "code": "previous_response_not_found"}}
        said = [*self.said.get(earlier, []), asked["input"]]
        self.said[response := f"resp_{next(self.ids):012}"] = said
        if "conversation" in asked:
            self.said[earlier] = said
        return {
            "id": response,
            "status": "completed",
            "output": [],
            "output_text": " / ".join(said),
        }


class Crawler:
    """Firecrawl's search and crawl."""

    def __init__(self):
        self.jobs = Jobs("job")

    def __call__(self, seen):
        if seen.path == "/v2/search":
            return {"success": True, "data": {"web": [{"title": seen.json["query"], "url": "u"}]}}
        if seen.method == "POST":
            return {"success": True, "id": self.jobs.start(seen.json["url"])}
        if (job := seen.path.rpartition("/")[2]) not in self.jobs.known:
            return 404, {"success": False, "error": "Job not found"}
        status, subject = self.jobs.poll(job, "scraping")
        return {"success": True, "status": status, "data": subject}


class Store:
    """Collections of texts at /NAME. No preset describes it."""

    def __init__(self):
        self.collections = defaultdict(set)

    def __call__(self, seen):
        name, _, action = seen.path[1:].partition("/")
        texts = self.collections[name]
        if seen.method == "DELETE":
            texts.clear()
        elif action in ("upsert", "points"):
            texts.add(seen.json["text"])
        elif action == "delete":
            texts.discard(seen.json["text"])
        else:
            return {"count": len(texts)} if action == "count" else {"texts": sorted(texts)}
        return {"ok": True}


class Form:
    """A site whose form leads to /results, which shows what was sent last."""

    def __init__(self):
        self.query = None

    def __call__(self, seen):
        if seen.method == "POST":
            [self.query] = parse_qs(seen.body.decode())["q"]
            return web.Response(status=303, headers={"Location": "/results"})
        return web.Response(text=f"<p>Treffer für {self.query}</p>", content_type="text/html")


class World:
    """All of them, each on a port of its own."""

    def __init__(self):
        self.model, self.crawler = Model(), Crawler()
        answers = {"openai": self.model, "firecrawl": self.crawler, "store": Store()}
        self.services = {name: StandIn(each) for name, each in (answers | {"form": Form()}).items()}

    @contextmanager
    def serving(self, loop):
        """Also writes the config. The form is a site, and the others are upstreams."""
        with ExitStack() as stack:
            for service in self.services.values():
                stack.enter_context(loop.entered(service.serving()))
            self.urls = {name: service.url for name, service in self.services.items()}
            upstreams = {name: url for name, url in self.urls.items() if name != "form"}
            configure(upstreams, sites=[f"127.0.0.1:{self.services['form'].port}"])
            yield self

    def forget(self):
        """Jobs, conversations and responses expire."""
        self.model.forget()
        self.crawler.jobs.known.clear()


def configure(upstreams, **settings):
    configure_with_ca(upstreams, ca_file=None, **settings)
