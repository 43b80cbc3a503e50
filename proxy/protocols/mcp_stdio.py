"""Runs the MCP servers that the config gives a `command`, and asks them over stdin and stdout."""

import asyncio
import itertools
import os
import shutil
import signal
import sys
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ...store.userfiles.environment import variables
from ...traffic import limits
from ...traffic.credentials.values import Secrets
from ...traffic.messages import Request, Response, header
from ...traffic.protocols import jsonrpc, mcp, sse
from ...traffic.protocols.mcp import Query
from ...traffic.upstream import Service
from ..config import Config
from ..request.call import Failure
from ..request.source import Fetched
from ..request.upstream import UpstreamClient, too_slow
from ..runs import DEFAULT, Run

_DISCOVERY_SECONDS = 30
_EXIT_SECONDS = 1.0  # A server has this long to leave after each hint.
_LOG_BYTES = 8192
_QUOTED_CHARACTERS = 500


class _Place(NamedTuple):
    """A server keeps to the era of its first request, so each era has a process of its own."""

    upstream: str
    stateless: bool
    owner: Run | None


class RunServers(NamedTuple):
    """The servers that one run may ask."""

    servers: "StdioServers"
    owner: Run | None

    async def ask(self, service: Service, sent: Request, query: Query) -> Fetched:
        return await self.servers.ask(service, sent, query, self.owner)


class StdioServers:
    """A server starts when a request first needs it, so replay starts none."""

    def __init__(self, upstreams: UpstreamClient, config: Config) -> None:
        self._upstreams = upstreams
        # This is read now, before a `Session` points the environment at this very proxy.
        self._environment = dict(os.environ)
        if any(upstream.command for upstream in config.upstreams.values()):
            self._environment |= variables()
        self._running: dict[_Place, _Server] = {}
        self._starting: defaultdict[_Place, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._owners: set[tuple[str, Run]] = set()

    def of(self, run: Run, service: Service, *, writes: bool) -> RunServers:
        """From its first write on, a case has a process to itself, and sees no other's state."""
        owning = service.name, run
        if writes and run.name != DEFAULT and not run.plan.is_open_ended:
            if owning not in self._owners:
                run.on_end.push_async_callback(self._stop_own, service.name, run)
            self._owners.add(owning)
        return RunServers(self, run if owning in self._owners else None)

    async def _stop_own(self, upstream: str, run: Run) -> None:
        self._owners.remove((upstream, run))
        for place in [_Place(upstream, stateless, run) for stateless in (False, True)]:
            self._starting.pop(place, None)
            if server := self._running.pop(place, None):
                await server.stop()

    async def ask(
        self, service: Service, sent: Request, query: Query, owner: Run | None
    ) -> Fetched:
        await self._upstreams.admit(service.name)
        place = _Place(service.name, query.stateless_version is not None, owner)
        async with self._starting[place]:
            server = await self._server(place, service)
            if not place.stateless and server.greeting is None:
                version = header(sent.headers, mcp.VERSION_HEADER) or mcp.HANDSHAKE_VERSIONS[0]
                if query.method == mcp.INITIALIZE:
                    return Fetched(await server.shake_hands(query.as_stored()))
                answer = await server.shake_hands(Query.handshake(version))
                if server.greeting is None:
                    raise server.failure("opened no session", mcp.response_in(answer) or "")
            if query.method == mcp.DISCOVER and place.stateless:
                return Fetched(await server.discover(query))
        if query.method == mcp.INITIALIZE and server.greeting is not None:
            return Fetched(server.greeting)
        return Fetched(await server.ask(query))

    async def close(self) -> None:
        await asyncio.gather(*(server.stop() for server in self._running.values()))

    async def _server(self, place: _Place, service: Service) -> "_Server":
        server = self._running.get(place)
        if server is None or server.has_ended:
            keys = Secrets(service.suspects.values)
            server = self._running[place] = _Server(service, await self._start(service), keys)
        return server

    async def _start(self, service: Service) -> asyncio.subprocess.Process:
        assert service.upstream.command is not None
        program, *arguments = service.upstream.command
        try:
            return await asyncio.create_subprocess_exec(
                shutil.which(program) or program,  # On Windows, `npx` is npx.cmd.
                *arguments,
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.PIPE,
                env=self._environment,
                limit=limits.BODY_BYTES,
                start_new_session=True,  # Ctrl-C must not end a call that is being recorded.
            )
        except OSError as error:
            message = (
                f"cannot start `{program}` for the MCP server '{service.name}': "
                f"{error.strerror}. Check its `command`."
            )
            raise Failure(502, "unreachable", message) from None


@dataclass(slots=True)
class _Waiting:
    response: asyncio.Future[str]
    progress: list[str] = field(default_factory=list)


class _Server:
    """One process. All clients share it, so their queries are numbered anew."""

    def __init__(
        self, service: Service, process: asyncio.subprocess.Process, keys: Secrets
    ) -> None:
        self._service, self._process, self._keys = service, process, keys
        self._ids = itertools.count(1)
        self._waiting: dict[int, _Waiting] = {}
        self._log = b""
        self._ending = asyncio.Event()
        self._life = asyncio.create_task(self._live())
        self.greeting: Response | None = None  # its answer to `initialize`

    @property
    def has_ended(self) -> bool:
        return self._ending.is_set()

    async def shake_hands(self, handshake: Query) -> Response:
        answer = await self.ask(handshake)
        if mcp.result_in(answer) is not None:
            self._write(mcp.INITIALIZED)
            self.greeting = answer
        return answer

    async def discover(self, query: Query) -> Response:
        """An older server says no, says nothing or dies. Its client then needs another process."""
        try:
            answer = await self.ask(query, at_most=_DISCOVERY_SECONDS)
        except Failure as failure:
            await self.stop()
            raise Failure(502, "no_discovery", str(failure)) from None
        if mcp.result_in(answer) is None and not self._waiting:
            await self.stop()
        return answer

    async def ask(self, query: Query, at_most: float = float("inf")) -> Response:
        number, upstream = next(self._ids), self._service.upstream
        waiting = self._waiting[number] = _Waiting(asyncio.get_running_loop().create_future())
        ends: list[asyncio.Future[Any]] = [waiting.response, self._life]
        try:
            self._write(str(query.numbered(number)))
            await asyncio.wait(
                ends, timeout=min(upstream.timeout, at_most), return_when=asyncio.FIRST_COMPLETED
            )
        finally:
            del self._waiting[number]
        if not waiting.response.done():
            if not self._life.done():
                raise too_slow(self._service.name, upstream)
            what = f"ended with status {self._process.returncode} before it answered"
            raise self.failure(what, self._log.decode(errors="replace"))
        response = waiting.response.result()
        if not waiting.progress:
            return mcp.as_json(response)
        events = mcp.as_events([*waiting.progress, response])
        return Response(200, (("content-type", sse.MEDIA_TYPE),), events)

    def failure(self, what: str, said: str) -> Failure:
        message = f"the MCP server '{self._service.name}' {what}."
        if words := " ".join(self._keys.scrub_text(said).split()):
            message += f" Its last words: {words[-_QUOTED_CHARACTERS:]}"
        return Failure(502, "unreachable", message)

    async def stop(self) -> None:
        self._ending.set()
        await asyncio.shield(self._life)

    def _write(self, text: str) -> None:
        assert self._process.stdin is not None
        if not self._process.stdin.is_closing():
            self._process.stdin.write(text.encode() + b"\n")

    async def _live(self) -> None:
        readers = [asyncio.create_task(self._read()), asyncio.create_task(self._read_log())]
        # A child that outlives the server keeps the pipes open, so their end is not enough.
        while self._process.returncode is None and not self.has_ended:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._ending.wait(), 0.25)
        self._ending.set()
        await _end_with_children(self._process)
        await asyncio.wait(readers, timeout=_EXIT_SECONDS)
        for reader in readers:
            reader.cancel()

    async def _read(self) -> None:
        assert self._process.stdout is not None
        try:
            async for line in self._process.stdout:
                text = line.decode(errors="replace").strip()
                self._receive(text, jsonrpc.parsed(text))
        except ValueError:
            self._log += f"\n(ragsnap: a message is larger than {limits.body_limit()}.)".encode()
        finally:
            self._ending.set()

    def _receive(self, text: str, message: dict[str, Any]) -> None:
        match message:
            case {"method": _, "id": _}:
                self._write(mcp.reply_to_server(message))
            case {"method": "notifications/progress", "params": {"progressToken": int(number)}}:
                if waiting := self._waiting.get(number):
                    waiting.progress.append(text)
            case {"id": int(number)} if jsonrpc.is_response(message):
                if (waiting := self._waiting.get(number)) and not waiting.response.done():
                    waiting.response.set_result(text)

    async def _read_log(self) -> None:
        assert self._process.stderr is not None
        while piece := await self._process.stderr.read(_LOG_BYTES):
            self._log = (self._log + piece)[-_LOG_BYTES:]


async def _end_with_children(process: asyncio.subprocess.Process) -> None:
    """Close its input, then terminate, then kill. `npx` and the like run the server as a child."""
    import psutil

    family: list[psutil.Process] = []
    if process.returncode is None:
        with suppress(psutil.Error):
            parent = psutil.Process(process.pid)
            family = [parent, *parent.children(recursive=True)]
    assert process.stdin is not None
    process.stdin.close()
    for end in (psutil.Process.terminate, psutil.Process.kill):
        with suppress(TimeoutError):
            await asyncio.wait_for(process.wait(), _EXIT_SECONDS)
        for member in family:
            with suppress(psutil.Error):
                end(member)
    if sys.platform != "win32":
        with suppress(OSError):  # Orphans are no one's children, but they are still in its group.
            os.killpg(process.pid, signal.SIGKILL)
