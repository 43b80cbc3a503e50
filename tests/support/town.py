"""An invented town's web for agents: sites over TLS, a search API and a rule-based model."""

import base64
import json
import os
import re
import struct
import zlib
from contextlib import ExitStack, contextmanager

from aiohttp import web

from .standin import StandIn, begin_stream, dead_url

# The everyday word, the town hall's word, and what the town hall's page says.
TOPICS = [
    ("car", "parking", "A parking permit costs 40 crowns a year."),
    ("bins", "waste", "Waste is collected on Tuesdays."),
    ("swim", "pool", "The pool opens at seven."),
    ("books", "library", "The library lends for three weeks."),
    ("puppy", "dogs", "Dogs must be registered within a month."),
    ("wedding", "marriage", "A marriage needs four weeks of notice."),
    ("toddler", "nursery", "The nursery takes children from age one."),
    ("stall", "market", "The market is held on Saturdays."),
]
FILLER = "The clerk is glad to explain the rules to anyone who calls at the office in the morning."


class Town:
    """Every search also finds a site that answers 403, and one where nothing listens."""

    def __init__(self, serve, tls, dead):
        self.hall = serve(self._page("Town hall"), tls)
        self.paper = serve(self._page("Courier"), tls)
        self.forum = serve(self._page("Forum"), tls)
        self.closed = serve(lambda seen: web.Response(status=403, text="No robots."), tls)
        self.dead = dead.replace("http:", "https:")
        self.search = serve(self._search, None)
        self.model = serve(_model, None)
        self.paragraphs = 2
        self.everyday_words = set()  # Those by which the search finds the town hall's page too.

    def _page(self, site):
        def answer(seen):
            topic = seen.path.strip("/")
            fact = next((fact for _, word, fact in TOPICS if word == topic), "Nobody knows.")
            text = "".join(
                f"<p>{site} on {topic}, part {number}. {FILLER}</p>"
                for number in range(self.paragraphs)
            )
            return web.Response(
                text=f"<html><head><title>{site}: {topic}</title></head><body><article>"
                f"<p>{site} says: {fact}</p>{text}</article></body></html>",
                content_type="text/html",
                headers={"Set-Cookie": f"visit={os.urandom(4).hex()}"},
            )

        return answer

    def _search(self, seen):
        """Answer in Tavily's shape. The queries on one topic have pages in common."""
        words = set(re.findall(r"\w+", seen.json["query"].lower()))
        urls = []
        for everyday, official, _ in TOPICS:
            if official in words or everyday in words & self.everyday_words:
                urls.append(f"{self.hall.url}/{official}")
            if official in words:
                urls.append(f"{self.paper.url}/{official}")
            if words & {everyday, official}:
                urls.append(f"{self.forum.url}/{everyday}")
        urls += [f"{self.closed.url}/notice", f"{self.dead}/archive"]
        results = [{"url": url, "title": "Aldermoor", "content": "A page."} for url in urls]
        return {"query": seen.json["query"], "results": results, "request_id": os.urandom(4).hex()}

    def upstreams(self, **model_rules):
        """Clients that have Tavily's address built in are intercepted, and get the stand-in."""
        return {
            "tavily": {"url": self.search.url, "intercept": ["https://api.tavily.com"]},
            "openai": {"url": f"{self.model.url}/v1", **model_rules},
        }

    def cases(self):
        return [
            {
                "id": official,
                "prompt": f"What should I know about my {everyday} in Aldermoor?",
                "expected_documents": [f"{self.hall.url}/{official}"],
            }
            for everyday, official, _ in TOPICS
        ]


@contextmanager
def town(loop, tls):
    with ExitStack() as stack:

        def serve(answer, context):
            return stack.enter_context(loop.entered(StandIn(answer, context).serving()))

        yield Town(serve, tls, stack.enter_context(dead_url()))


def _urls(text):
    return list(dict.fromkeys(re.findall(r"https://127\.0\.0\.1:\d+/\w+", text)))


def _query(text):
    """Return the town hall's word for what the question is about."""
    question = re.findall(r"about my (\w+)", text)
    words = [official for everyday, official, _ in TOPICS if everyday in question]
    return " ".join([*words, "Aldermoor"])


def _answer(text):
    """Repeat the facts that were read. No two answers are equal, as with a sampling model."""
    facts = sorted(set(re.findall(r"(?:Town hall|Courier|Forum) says: [\w ]+\.", text)))
    return " ".join([*facts, "Sources:", *_urls(text), f"(sample {os.urandom(4).hex()})"])


def _calls(tools, turn, text):
    """Search in the first turn, read every result in the second, and then answer."""
    if turn == 0:
        return [(next(name for name in tools if "search" in name), {"query": _query(text)})]
    if turn == 1:
        return [("visit_webpage", {"url": url}) for url in _urls(text)]
    if "final_answer" in tools:
        return [("final_answer", {"answer": _answer(text)})]
    return []


def _words(turn, text):
    """Return what the model says where it calls no tool."""
    if "def visit_webpage(" in text:  # The agent wants its calls as code.
        calls = _calls(["web_search", "final_answer"], turn, text)
        lines = [f"print({name}(**{arguments!r}))" for name, arguments in calls]
        return "\n".join(["Thought: I go on.", "<code>", *lines, "</code>"])
    if "agent_role_prompt" in text:
        return json.dumps({"server": "Clerk", "agent_role_prompt": "You know the town."})
    if "google search queries" in text:
        return json.dumps([f"{_query(text)} {aspect}" for aspect in ("rules", "fees", "hours")])
    if "one web search query" in text:
        return _query(text)
    return _answer(text)


def _text(value):
    if isinstance(value, dict):
        return _text(list(value.values()))
    if isinstance(value, list):
        return "\n".join(map(_text, value))
    return str(value)


def _call_id():
    return f"call_{os.urandom(6).hex()}"


async def _chat(seen):
    asked = seen.json
    text = _text(asked["messages"])
    turn = sum(message["role"] == "assistant" for message in asked["messages"])
    tools = [tool["function"]["name"] for tool in asked.get("tools", [])]
    message = {"role": "assistant", "content": None}
    if tools and (calls := _calls(tools, turn, text)):
        message["tool_calls"] = [
            {
                "id": _call_id(),
                "type": "function",
                "function": {"name": name, "arguments": json.dumps(arguments)},
            }
            for name, arguments in calls
        ]
    else:
        message["content"] = _words(turn, text)
    head = {"id": f"chat-{os.urandom(4).hex()}", "created": 1, "model": asked["model"]}
    choice = {"index": 0, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
    if not asked.get("stream"):
        usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
        choices = [choice | {"message": message}]
        return head | {"object": "chat.completion", "choices": choices, "usage": usage}
    reply = await begin_stream(seen)
    event = head | {"object": "chat.completion.chunk", "choices": [choice | {"delta": message}]}
    await reply.write(f"data: {json.dumps(event)}\n\ndata: [DONE]\n\n".encode())
    return reply


def _response(asked):
    text = _text(asked["input"])
    made = {item["name"] for item in asked["input"] if item.get("type") == "function_call"}
    calls = _calls([tool["name"] for tool in asked["tools"]], len(made), text)
    output = [
        {
            "type": "function_call",
            "call_id": _call_id(),
            "name": name,
            "arguments": json.dumps(args),
        }
        for name, args in calls
    ]
    if not output:
        content = [{"type": "output_text", "text": _answer(text), "annotations": []}]
        message = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed"}
        output = [message | {"content": content}]
    head = {"id": f"resp_{os.urandom(4).hex()}", "object": "response", "created_at": 1}
    return head | {"model": asked["model"], "status": "completed", "output": output}


def _embeddings(asked):
    """All texts are alike, and no two are equally so."""
    data = []
    for index, item in enumerate(asked["input"]):
        vector = struct.pack("<2f", 1, zlib.crc32(str(item).encode()) / 2**32)
        data.append({"index": index, "embedding": base64.b64encode(vector).decode()})
    return {"object": "list", "model": asked["model"], "data": data}


def _model(seen):
    if seen.path.endswith("/embeddings"):
        return _embeddings(seen.json)
    if seen.path.endswith("/responses"):
        return _response(seen.json)
    return _chat(seen)
