"""The size of a file that holds long conversations, against the text that was said in them.

Each conversation has 200 turns and 400 KB of text in UTF-8, in which no paragraph comes twice. It
is recorded through the proxy, from an upstream that answers as OpenAI or Anthropic would.
"""

import http.client
import json
import random
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import chain
from pathlib import Path
from queue import SimpleQueue
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from harness import HEADERS, RAGSNAP, Server, heading, ragsnap, row, timed
from workload import languages

TURNS, TEXT_BYTES = 200, 400_000
ANSWER_SHARE = 0.3  # The rest of a turn is what the user or a tool said.
GERMAN, RUSSIAN, ENGLISH = range(3)
PATHS = {"openai": "/openai/chat/completions", "anthropic": "/anthropic/v1/messages"}


class Turn(NamedTuple):
    path: str
    request: bytes
    content_type: str
    pieces: list[bytes]  # of the answer


@dataclass(frozen=True)
class Conversation:
    vendor: str
    language: int
    escaped: bool = False  # as \u0434
    restless: bool = False  # with a clock at its start, and cache markers that move
    streamed: bool = False
    window: int = 2 * TURNS  # the most messages in one request

    def texts(self) -> list[str]:
        """What was said, by turns. English fills up where a language has too little text."""
        own = languages()[self.language]
        english = [] if self.language == ENGLISH else languages()[ENGLISH][::-1]
        words = iter(" ".join(own + english).split())
        texts, size = [], 0
        for turn in range(TURNS):
            for share in (1 - ANSWER_SHARE, 1):
                said = []
                while size < (turn + share) * TEXT_BYTES / TURNS:
                    said.append(next(words))
                    size += len(said[-1].encode()) + 1
                texts.append(" ".join(said))
        return texts

    def turns(self) -> Iterator[Turn]:
        texts, pick = self.texts(), random.Random(repr(self))
        for turn in range(TURNS):
            request = self._request(texts[: 2 * turn + 1], turn)
            text = texts[2 * turn + 1]
            reply = {"id": f"msg_{pick.randbytes(12).hex()}", "model": request["model"]}
            if self.streamed:
                kind, pieces = "text/event-stream", self._stream(reply, text)
            else:
                kind, pieces = "application/json", [self._json(reply | self._answer(text, turn))]
            yield Turn(PATHS[self.vendor], self._json(request), kind, pieces)

    def _json(self, value: object) -> bytes:
        return json.dumps(value, ensure_ascii=self.escaped).encode()

    def _request(self, texts: list[str], turn: int) -> dict[str, Any]:
        system = "You are a research assistant. Answer from the sources, and cite them."
        if self.restless:
            system = f"It is 2026-03-02 {9 + turn // 60:02}:{turn % 60:02}. {system}"
        messages: list[dict[str, Any]] = [
            {"role": "assistant" if number % 2 else "user", "content": text}
            for number, text in enumerate(texts)
        ][-self.window :]
        request = {"model": "a-model", "max_tokens": 1024, "stream": self.streamed}
        if self.vendor == "openai":
            return request | {"messages": [{"role": "system", "content": system}, *messages]}
        for message in messages:
            message["content"] = [{"type": "text", "text": message["content"]}]
        if self.restless:
            for message in (messages[len(messages) // 2], messages[-1]):
                message["content"][0]["cache_control"] = {"type": "ephemeral"}
        return request | {"system": system, "messages": messages}

    def _answer(self, text: str, turn: int) -> dict[str, Any]:
        if self.vendor == "openai":
            message = {"role": "assistant", "content": text, "refusal": None}
            return {
                "object": "chat.completion",
                "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
                "usage": {"prompt_tokens": 500 * turn, "completion_tokens": len(text) // 4},
            }
        return {
            "type": "message",
            "role": "assistant",
            "content": [{"type": "text", "text": text}],
            "stop_reason": "end_turn",
            "usage": {"input_tokens": 500 * turn, "output_tokens": len(text) // 4},
        }

    def _stream(self, reply: dict[str, Any], text: str) -> list[bytes]:
        """OpenAI's stream, with an event for every four characters."""
        events = []
        for start in range(0, len(text), 4):
            delta = {"content": text[start : start + 4]}
            choice = {"index": 0, "delta": delta, "finish_reason": None}
            chunk = reply | {"object": "chat.completion.chunk", "choices": [choice]}
            events.append(b"data: %s\n\n" % self._json(chunk))
        return [*events, b"data: [DONE]\n\n"]


FILES = {
    "English, OpenAI": [Conversation("openai", ENGLISH)],
    "German, OpenAI, streamed": [Conversation("openai", GERMAN, streamed=True)],
    "German, Anthropic, with a clock and cache markers": [
        Conversation("anthropic", GERMAN, restless=True)
    ],
    "Russian in escapes, OpenAI, with a clock": [
        Conversation("openai", RUSSIAN, escaped=True, restless=True)
    ],
    "English, only the last 50 turns in a request": [Conversation("openai", ENGLISH, window=99)],
    "three languages, interleaved": [
        Conversation("openai", GERMAN, escaped=True, restless=True),
        Conversation("anthropic", RUSSIAN, escaped=True, restless=True),
        Conversation("openai", ENGLISH),
    ],
}

_due: SimpleQueue[Turn] = SimpleQueue()


class _Model(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        turn = _due.get()
        self.send_response(200)
        self.send_header("Content-Type", turn.content_type)
        self.end_headers()
        for piece in turn.pieces:
            self.wfile.write(piece)
            time.sleep(0.0005)  # so that each event arrives alone, and gets a chunk time

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def model(folder: Path) -> Iterator[None]:
    with ThreadingHTTPServer(("127.0.0.1", 0), _Model) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        config = {"upstreams": {vendor: {"preset": vendor, "url": url} for vendor in PATHS}}
        (folder / "ragsnap.yaml").write_text(json.dumps(config), encoding="utf-8")
        yield
        server.shutdown()


def talk(proxy: Server, conversations: list[Conversation], *, recording: bool) -> None:
    with closing(http.client.HTTPConnection("127.0.0.1", proxy.port, timeout=60)) as connection:
        for turn in chain(*zip(*(each.turns() for each in conversations), strict=True)):
            if recording:
                _due.put(turn)
            connection.request("POST", turn.path, turn.request, HEADERS)
            if connection.getresponse().read() != b"".join(turn.pieces):
                sys.exit(f"A wrong answer from {proxy.process.args!r}")


def measure(folder: Path, what: str, conversations: list[Conversation]) -> None:
    working, sealed = folder / "snapshots" / "talk.ragsnap", folder / "sealed.ragsnap"
    with model(folder), ragsnap(folder, "talk", "--mode", "record") as proxy:
        talk(proxy, conversations, recording=True)
    export = timed([RAGSNAP, "snapshot", "export", "talk", "-o", sealed], folder)
    with ragsnap(folder, sealed) as proxy:
        talk(proxy, conversations, recording=False)
    text = sum(len(text.encode()) for each in conversations for text in each.texts())
    size = sealed.stat().st_size
    detail = (
        f"{size / 1e6:.2f} MB, sealed in {export.seconds:.1f} s; "
        f"{working.stat().st_size / 1e6:.1f} MB as recorded"
    )
    row(f"sealed conversation / its text: {what}", size / text, detail)


if __name__ == "__main__":
    heading()
    for what, conversations in FILES.items():
        with TemporaryDirectory() as scratch:
            measure(Path(scratch), what, conversations)
