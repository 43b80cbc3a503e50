"""A small agent with a model and a search service: it asks, searches, reads and answers."""

import json

from .pipelines import write

EVALUATE = ("--function", "agent:retrieve", "--snapshot", "web")

AGENT = """
    import json, os, urllib.request

    def post(upstream, path, body):
        url = os.environ[f"RAGSNAP_{upstream}_URL"] + path
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(url, json.dumps(body).encode(), headers)
        return json.load(urllib.request.urlopen(request))

    def retrieve(prompt, top=3):
        def chat():
            reply = post("OPENAI", "/chat/completions", {"model": "m", "messages": messages})
            messages.append(reply["choices"][0]["message"])
            return messages[-1]

        messages = [{"role": "system", "content": "Kurz."}, {"role": "user", "content": prompt}]
        query = json.loads(chat()["tool_calls"][0]["function"]["arguments"])
        urls = [each["url"] for each in post("TAVILY", "/search", query)["results"][:top]]
        pages = post("TAVILY", "/extract", {"urls": urls})["results"]
        documents = [{"url": page["url"], "text": page["raw_content"]} for page in pages]
        messages.append({"role": "tool", "content": " ".join(each["text"] for each in documents)})
        return {"documents": documents, "answer": chat()["content"]}
"""


def configure_agent(url):
    upstreams = {"openai": {"url": url}, "tavily": {"url": url, "price": "0.01 USD"}}
    write("ragsnap.yaml", json.dumps({"upstreams": upstreams}))


class Services:
    """Answers as the model and as Tavily. Every search finds all of `pages`, in their order."""

    def __init__(self, pages):
        self.pages = pages
        self.before_search = None

    async def __call__(self, seen):
        if seen.path == "/extract":
            read = [{"url": url, "raw_content": self.pages[url]} for url in seen.json["urls"]]
            return {"results": read, "failed_results": []}
        if seen.path == "/search":
            if self.before_search:
                await self.before_search()
            found = self.pages.items()
            return {"results": [{"url": u, "title": "Titel", "content": t[:80]} for u, t in found]}
        messages = seen.json["messages"]
        said = {"role": "assistant", "content": messages[-1]["content"][:200]}
        if messages[-1]["role"] == "user":
            arguments = json.dumps({"query": messages[-1]["content"]})
            call = {"id": "1", "function": {"name": "search", "arguments": arguments}}
            said |= {"content": None, "tool_calls": [call]}
        usage = {"prompt_tokens": 10 * len(messages), "completion_tokens": 5}
        return {"choices": [{"index": 0, "message": said}], "usage": usage}
