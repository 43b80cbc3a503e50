"""A loopback judge in OpenAI's chat shape, whose replies a test sets."""

import json
from contextlib import ExitStack
from pathlib import Path

from ragsnap.proxy.config import load_config
from ragsnap.proxy.session import LoopThread

from .standin import StandIn


def completion(content, finish_reason="stop", **message):
    """A whole answer, for a reply that is cut off or refused."""
    message = {"role": "assistant", "content": content, **message}
    return 200, {
        "object": "chat.completion",
        "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
        "usage": {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110},
    }


class StandInJudge:
    """Use it in a `with` block.

    `answer(schema_name, data)` returns a dict (the reply), a str (the reply's raw text), an int (an
    HTTP status to fail with) or a pair of status and body. The schema's name is its class's.
    """

    def __init__(self, answer, model="stand-in"):
        self.answer, self.model = answer, model
        self.asked = []  # pairs of a schema's name and the data
        self._server = StandIn(self._reply)
        self.seen = self._server.seen
        self._stack = ExitStack()

    def __enter__(self):
        loop = self._stack.enter_context(LoopThread())
        self._stack.enter_context(loop.entered(self._server.serving()))
        self.url = f"{self._server.url}/v1"
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self._stack.close()

    @property
    def calls(self):
        return len(self.seen)

    def _reply(self, seen):
        if seen.path != "/v1/chat/completions":
            return 404, {"error": {"message": "no such path"}}
        name = seen.json["response_format"]["json_schema"]["name"]
        data = json.loads(seen.json["messages"][-1]["content"])
        self.asked.append((name, data))
        reply = self.answer(name, data)
        if isinstance(reply, int):
            return reply, {"error": {"message": "the stand-in fails"}}
        if isinstance(reply, tuple):
            return reply
        return completion(reply if isinstance(reply, str) else json.dumps(reply))

    def configure(self, upstreams=None, *, upstream=None, judge=None, **settings):
        """Write ragsnap.yaml, and return the config. `upstream` and `judge` add to the judge's."""
        written = {
            "upstreams": {"grader": {"url": self.url, **(upstream or {})}, **(upstreams or {})},
            "judge": {"upstream": "grader", "model": self.model, **(judge or {})},
            **settings,
        }
        Path("ragsnap.yaml").write_text(json.dumps(written), encoding="utf-8")
        return load_config()
