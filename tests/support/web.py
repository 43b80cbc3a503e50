"""A search service in srezai's shape, with a quota and pages that can change."""

from .pipelines import write

FREEZE = "freeze", "queries.txt", "--upstream", "search", "--snapshot", "s"
A, B, C = (f"https://{name}.example/" for name in "abc")


class Web:
    def __init__(self):
        self.answered = []
        self.quota = None
        self.rankings = {}
        self.texts = {}

    def ranking(self, query):
        number = sum(query.encode())
        return self.rankings.get(query) or [
            f"https://site.example/{(number + step) % 150}" for step in range(0, 70, 7)
        ]

    def __call__(self, seen):
        if self.quota is not None and len(self.answered) >= self.quota:
            return 429, {"error": "Spent for today.", "code": "rate_limited", "reason": "quota"}
        asked, old = seen.json, seen.path.startswith("/v1/")
        self.answered.append(asked.get("query") or asked["url"])
        if "query" in asked:
            urls = self.ranking(asked["query"])[: asked.get("num", 10)]
            results = [
                {"url": url, "title": "Titel", "snippet" if old else "content": "Auszug"}
                for url in urls
            ]
            return {"results": results, "meta": {"tookMs": len(self.answered)}}
        text = self.texts.get(asked["url"], f"Текст {asked['url']}. Zweiter Satz.")
        if text is None:
            return 502, {"error": f"dead ({len(self.answered)})", "code": "site_error"}
        return {"url": asked["url"], "text" if old else "markdown": text}


def configured(standin, answer=None, more=""):
    """Writes a ragsnap.yaml whose upstream `search` is a stand-in, and returns that."""
    service = standin(answer or Web())
    write(
        "ragsnap.yaml",
        f"upstreams:\n  search: {{url: '{service.url}', preset: srezai, price: 0.10 RUB}}\n{more}",
    )
    return service
