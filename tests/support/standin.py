"""Loopback services whose behaviour a test sets."""

import inspect
import json
import socket
import threading
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass

from aiohttp import web

# The least that a preset takes for a success, by the end of the path.
CHOICES = {"choices": [{"text": ""}]}
SUCCESSES = {
    "completions": CHOICES,
    "responses": {"output": []},
    "messages": {"stop_reason": "end_turn"},
    "embeddings": {"embedding": [0]},
    "search": {"results": []},
    "read": {"markdown": ""},
    "read_url": {"text": ""},
}


@dataclass
class Seen:
    method: str
    target: str
    headers: object
    body: bytes
    request: web.BaseRequest

    @property
    def path(self):
        return self.target.partition("?")[0]

    @property
    def json(self):
        return json.loads(self.body)


class StandIn:
    """By default every answer differs, so a replayed one is never mistaken for a fresh one."""

    def __init__(self, answer=None, tls=None):
        self.seen = []
        self.answer = answer or self._echo
        self.tls = tls

    def _echo(self, seen):
        shape = SUCCESSES.get(seen.path.rpartition("/")[2], {})
        return {"call": len(self.seen), "echo": seen.body.decode("latin-1"), **shape}

    @property
    def queries(self):
        """The requests to LightRAG's /query/data, without an evaluation's look at the index."""
        return [seen for seen in self.seen if seen.path == "/query/data"]

    async def _handle(self, request):
        body = await request.content.read()
        self.seen.append(
            seen := Seen(request.method, request.raw_path, request.headers, body, request)
        )
        reply = self.answer(seen)
        if inspect.isawaitable(reply):
            reply = await reply
        if isinstance(reply, tuple):
            return web.json_response(reply[1], status=reply[0])
        return reply if isinstance(reply, web.StreamResponse) else web.json_response(reply)

    @asynccontextmanager
    async def serving(self):
        server = web.Server(
            self._handle, access_log=None, auto_decompress=False, max_line_size=1 << 17
        )
        runner = web.ServerRunner(server, shutdown_timeout=0.05)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=self.tls, backlog=2048).start()
        self.port = runner.addresses[0][1]
        self.url = f"http{'s' * bool(self.tls)}://127.0.0.1:{self.port}"
        try:
            yield self
        finally:
            await runner.cleanup()


async def begin_stream(seen, content_type="text/event-stream", **headers):
    reply = web.StreamResponse(headers={"Content-Type": content_type, **headers})
    await reply.prepare(seen.request)
    return reply


@contextmanager
def scripted(script, *, read_first=True):
    """A server that gives each connection to `script`, for answers that aiohttp would not send."""
    listener = socket.create_server(("127.0.0.1", 0))

    def talk(connection):
        with suppress(OSError), connection:
            if read_first:
                connection.recv(1 << 16)
            script(connection) if callable(script) else connection.sendall(script)

    def accept():
        with suppress(OSError):
            while True:
                threading.Thread(target=talk, args=(listener.accept()[0],), daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    try:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
    finally:
        with suppress(OSError):
            listener.shutdown(socket.SHUT_RDWR)
        listener.close()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def dead_url():
    """A port that is ours and on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"
