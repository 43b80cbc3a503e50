"""Decides what becomes of each connection to the forward proxy, which listens on loopback only.

A request for an upstream's address joins the same path as one through its base URL, and so does
one for a site's page. Any other host is refused in replay and passed through otherwise, and the
receipt names it either way. Under a guard, other hosts are passed through in every mode.
"""

import asyncio
import logging
import re
import socket
import ssl
from base64 import b64decode
from collections.abc import Coroutine, Mapping
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import aiohttp
from aiohttp import web

from ...traffic.errors import RagsnapError
from ...traffic.messages import end_to_end
from ...traffic.protocols.pages import SITES, site_url
from ...traffic.urls import origin_of
from ..config import Config
from ..ports import Handler, http_server
from ..protocols.sites import page_client
from ..receipt import Problem
from ..request.access import is_loopback, matches
from ..request.call import Failure
from ..request.handler import UNKNOWN, RequestHandler
from ..request.replies import cut_connection, error_reply
from ..request.upstream import UpstreamClient
from ..runs import DEFAULT, Run, Runs
from .addresses import Origin, UpstreamAddress, intercepted, is_allowed
from .blocking import block, check_wanted
from .browser import is_chromium, is_makers, note_handshake
from .guard import Guard
from .hosts import is_private
from .misplaced import lacks_addresses, upstream_advice
from .reception import Reception
from .tunnel import Opening, dial, hand_over, splice

if TYPE_CHECKING:
    from .authority import Authority

_log = logging.getLogger("ragsnap")
_ESTABLISHED = b"HTTP/1.1 200 Connection established\r\n\r\n"
_AUTHORIZATION = re.compile(rb"\r\nproxy-authorization: *([^\r]*)", re.IGNORECASE)
_ABSOLUTE = re.compile(r"(https?://[^/?#]*)(.*)", re.IGNORECASE)
_CONNECT_SECONDS = 30


def refuse(run: Run, place: str, message: str) -> Failure:
    """Count a connection that was not made as a miss, and return the failure to answer with."""
    run.ledger.count(UNKNOWN, "miss")
    run.ledger.failed(place.encode(), Problem("miss", "", UNKNOWN, place, f"miss: {message}"))
    return Failure(403, "miss", f"miss: {message}")


def _distrusted(run: Run, origin: Origin) -> None:
    place = f"{origin[1]}:{origin[2]}"
    mend = "Have it read SSL_CERT_FILE, or give it the upstream's base URL."
    refuse(run, place, f"a client of {place} does not trust ragsnap's certificate. {mend}")


class ForwardProxy:
    def __init__(
        self,
        config: Config,
        runs: Runs,
        handler: RequestHandler,
        upstreams: UpstreamClient,
        own_ports: Mapping[int, str | None],
        guard: Guard | None = None,
    ) -> None:
        """`own_ports` maps each port of the reverse proxy to the one upstream it serves, if any."""
        self._config, self._runs, self._handler, self._upstreams = config, runs, handler, upstreams
        self._own_ports = own_ports
        self._guard = guard
        self._folder = TemporaryDirectory(prefix="ragsnap-")
        self._tasks: set[asyncio.Task[None]] = set()
        self._authority: Authority | None = None  # for the upstreams' hosts
        self._site_authority: Authority | None = None
        self._reception = Reception(config, self, guarded=guard is not None)
        self._warned: set[str] = set()
        self.trust_file: Path | None = None
        # One server holds every connection, so that stopping it stops them all.
        self.server = http_server(self._plain)

    def addresses(self, run: Run) -> list[UpstreamAddress]:
        return list(self._guard.addresses if self._guard else intercepted(run))

    async def create_authority(self) -> None:
        run = self._runs.named(DEFAULT)
        if hosts := {each.host for each in self.addresses(run) if each.scheme == "https"}:
            self._authority = self._trusted_authority(hosts)
        self.prepare_for_pages(run)

    def prepare_for_pages(self, run: Run) -> None:
        """An authority for every host exists only once a run needs it."""
        is_needed = run.has_pages or lacks_addresses(run)
        if is_needed and self._site_authority is None and self._guard is None:
            self._site_authority = self._trusted_authority(None)

    def _trusted_authority(self, hosts: set[str] | None) -> "Authority | None":
        try:
            from .authority import Authority
        except ImportError:  # It is named when it is needed, since most clients use their base URL.
            return None
        authority = Authority(hosts, Path(self._folder.name))
        self.trust_file = authority.add_to_trust_file(self._config.ca_file)
        return authority

    def protocol(self) -> asyncio.Protocol:
        return Opening(self._opened)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        self._folder.cleanup()

    def _opened(self, transport: asyncio.Transport, received: bytes) -> None:
        if received.startswith(b"CONNECT "):
            self.begin(self._connect(transport, received))
        elif received.startswith(b"HOOK "):
            self.begin(self._reception.answer(transport, received))
        else:
            hand_over(transport, self.server(), received)

    def begin(self, work: Coroutine[Any, Any, None]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)

    async def take(self, client: socket.socket, run: Run, origin: Origin, login: str) -> None:
        """Serve a connection that a hook has turned from `origin`, and that sent no CONNECT."""
        context = self._context(run, origin) if origin[0] == "https" else None
        try:
            await asyncio.get_running_loop().connect_accepted_socket(
                lambda: self._serving(partial(self._handle, origin, login)),
                client.dup(),
                ssl=context,
            )
        except OSError:
            _distrusted(run, origin)

    def _serving(self, handler: Handler) -> asyncio.Protocol:
        """A connection of our server that has a handler of its own."""
        self.server.request_handler, usual = handler, self.server.request_handler
        try:
            return self.server()
        finally:
            self.server.request_handler = usual

    async def run_of(self, authorization: str) -> Run:
        try:
            name, _, password = b64decode(authorization.partition(" ")[2]).decode().partition(":")
        except ValueError:
            name = password = ""
        if self._config.access_key is not None and not matches(password, self._config.access_key):
            raise Failure(
                407, "access_key", "put the access key into the proxy's URL, as its password."
            )
        try:
            return self._runs.get(name or DEFAULT) or await self._runs.join(name)
        except RagsnapError as error:
            raise Failure(400, "bad_run", str(error)) from None

    def is_own(self, origin: Origin) -> bool:
        return is_loopback(origin[1]) and origin[2] in self._own_ports

    def _is_site(self, run: Run, origin: Origin) -> bool:
        """In replay, a snapshot with pages answers for every host, since that dials none."""
        _, host, port = origin
        if not run.has_pages or self._guard or is_allowed(self._config.allow_hosts, host, port):
            return False
        return run.plan.mode_of(SITES) == "replay" or self._config.records_site(site_url(*origin))

    def needs_look(self, run: Run, host: str, port: int, browser: bool) -> bool:
        """Say whether it takes a stranger's request, and not just its host, to say what it is."""
        if self._guard or is_allowed(self._config.allow_hosts, host, port):
            return False
        may_be_background = browser and is_makers(host)
        if may_be_background and self._site_authority is None and run.plan.mode == "replay":
            raise block(run, host, port)
        return self._site_authority is not None and (may_be_background or lacks_addresses(run))

    def _warn_of_passing(self, host: str, place: str) -> None:
        if place not in self._warned:
            self._warned.add(place)
            flag = f"--sites {place}" if is_private(host) else f"--sites {host}, or --sites '*'"
            _log.warning(
                "%s is passed through unrecorded, so this recording will not replay. To record "
                "its pages, add %s. To keep it live, list it in `allow_hosts`.",
                place,
                flag,
            )

    def admit_stranger(self, run: Run, origin: Origin, advice: str | None = None) -> None:
        _, host, port = origin
        place = f"{host}:{port}"
        allowed = self._guard is not None or is_allowed(self._config.allow_hosts, host, port)
        verdict = "allowed" if allowed else "refused" if run.plan.mode == "replay" else "passed"
        run.ledger.met(place, verdict)
        if verdict == "passed" and run.plan.mode == "record":
            self._warn_of_passing(host, place)
        if verdict == "refused":
            mend = (
                advice or "Record it with --sites or as an upstream, or list it in `allow_hosts`."
            )
            bases = [each.base for each in self.addresses(run) if each.origin == origin]
            what = f"a path outside {bases[0]} on {place}" if bases else place
            raise refuse(
                run,
                place,
                f"{what} is no upstream's address, so replay refused to reach it. {mend}",
            )

    def _outgoing(self, origin: Origin) -> str | None:
        if is_loopback(origin[1]):
            return None
        return self._guard.usual_proxy(origin) if self._guard else self._config.outgoing_proxy

    def passes_unread(self, run: Run, here: list[UpstreamAddress]) -> bool:
        """Tell whether a guard lets HTTPS pass that it cannot read without the extra `tls`."""
        if self._guard is None or self._authority is not None:
            return False
        return all(
            each.scheme == "https" and run.plan.mode_of(each.upstream) != "replay" for each in here
        )

    async def _connect(self, transport: asyncio.Transport, received: bytes) -> None:
        head, _, early = received.partition(b"\r\n\r\n")
        found = _AUTHORIZATION.search(head)
        authorization = found[1].decode("latin-1") if found else ""
        try:
            _, host, port = origin_of("https://" + head.split()[1].decode("ascii"))
            run = await self.run_of(authorization)
            here = [each for each in self.addresses(run) if (each.host, each.port) == (host, port)]
            schemes = {each.scheme for each in here}
            browser = is_chromium(head.decode("latin-1"))
            if not here and not self.is_own(("http", host, port)):
                check_wanted(
                    self._config, run, host, port, "", {"user-agent": head.decode("latin-1")}
                )
                # Node tunnels plain HTTP too, and only the port tells that from TLS.
                scheme = "http" if port == 80 else "https"
                is_read = self._is_site(run, (scheme, host, port))
                schemes = (
                    {scheme} if is_read or self.needs_look(run, host, port, browser) else set()
                )
            origin = "https" if "https" in schemes else "http", host, port
            if here and self.passes_unread(run, here):
                run.ledger.met(f"{host}:{port}", "passed")
                await self._tunnel(transport, origin, early)
            elif "https" in schemes:
                await self._intercept_tls(
                    transport, run, origin, partial(self._handle, origin, authorization), browser
                )
            elif schemes or self.is_own(origin):
                transport.write(_ESTABLISHED)
                hand_over(
                    transport, self._serving(partial(self._handle, origin, authorization)), early
                )
            else:
                self.admit_stranger(run, origin)
                await self._tunnel(transport, ("https", host, port), early)
        except (Failure, OSError, ValueError, IndexError, RuntimeError) as error:
            if not transport.is_closing():
                status, reason = (
                    (error.status, str(error))
                    if isinstance(error, Failure)
                    else (502, "no connection")
                )
                reason = " ".join(
                    reason.split()
                )  # clients show a CONNECT's reason phrase, and never its body
                transport.write(
                    f"HTTP/1.1 {status} ragsnap: {reason}\r\nContent-Length: 0\r\n\r\n".encode(
                        "ascii", "replace"
                    )
                )
                transport.close()

    async def _tunnel(self, transport: asyncio.Transport, origin: Origin, early: bytes) -> None:
        _, host, port = origin
        async with asyncio.timeout(_CONNECT_SECONDS):
            server, greeting = await dial(host, port, self._outgoing(origin))
        transport.write(_ESTABLISHED)
        await splice(transport, early, server, greeting)

    def _context(self, run: Run, origin: Origin) -> ssl.SSLContext:
        place = f"{origin[1]}:{origin[2]}"
        authority = self._authority
        if self._site_authority and not (authority and authority.signs_for(origin[1])):
            authority = self._site_authority
        if authority is None:
            raise refuse(
                run,
                place,
                f"HTTPS to {place} can be recorded only with ragsnap's extra `tls` installed. "
                "Install it, or give the client the upstream's base URL.",
            )
        return authority.context(origin[1])

    async def _intercept_tls(
        self,
        transport: asyncio.Transport,
        run: Run,
        origin: Origin,
        handler: Handler,
        browser: bool,
    ) -> None:
        context = self._context(run, origin)
        transport.write(_ESTABLISHED)
        protocol = self._serving(handler)
        try:
            secured = await asyncio.get_running_loop().start_tls(
                transport, protocol, context, server_side=True
            )
        except OSError as error:
            if browser:
                return note_handshake(run, f"{origin[1]}:{origin[2]}", error)
            _distrusted(run, origin)
        else:
            if browser:
                note_handshake(run, f"{origin[1]}:{origin[2]}", None)
            if secured is not None:
                protocol.connection_made(secured)

    async def _plain(self, client: web.BaseRequest) -> web.StreamResponse:
        try:
            absolute = _ABSOLUTE.fullmatch(client.raw_path)
            origin = origin_of(absolute[1] if absolute else "")
        except ValueError:
            return error_reply(
                Failure(400, "bad_target", "this port is for HTTP_PROXY, and is no base URL.")
            )
        return await self._handle(origin, client.headers.get("Proxy-Authorization", ""), client)

    async def _handle(
        self, origin: Origin, authorization: str, client: web.BaseRequest
    ) -> web.StreamResponse:
        target = (
            absolute[2] if (absolute := _ABSOLUTE.fullmatch(client.raw_path)) else client.raw_path
        )
        try:
            run = await self.run_of(
                authorization
            )  # for each request, since a run is restarted between cases
            if self.is_own(origin):
                return await self._handler.handle(
                    client, self._own_ports[origin[2]], target, run.name
                )
            if fitting := [each for each in self.addresses(run) if each.covers(origin, target)]:
                best = max(fitting, key=lambda each: len(each.base))
                rest = target.removeprefix(best.base)
                return await self._handler.serve(client, run, best.upstream, best.base, rest)
            check_wanted(self._config, run, origin[1], origin[2], target, client.headers)
            if self._is_site(run, origin):
                return await self._serve_page(client, run, origin, target)
            advice = await upstream_advice(run, client.method, site_url(*origin) + target)
            self.admit_stranger(run, origin, advice)
        except Failure as failure:
            return error_reply(failure, outcome="miss" if failure.code == "miss" else "error")
        return await self._pass_through(client, origin, target)

    async def _serve_page(
        self, client: web.BaseRequest, run: Run, origin: Origin, target: str
    ) -> web.StreamResponse:
        url = f"{site_url(*origin)}/{target.removeprefix('/')}"
        before = page_client.set(client)
        try:
            return await self._handler.serve(client, run, SITES, "", f"/{url}")
        finally:
            page_client.reset(before)

    async def _pass_through(
        self, client: web.BaseRequest, origin: Origin, target: str
    ) -> web.StreamResponse:
        scheme, host, port = origin
        base = f"{scheme}://[{host}]:{port}" if ":" in host else f"{scheme}://{host}:{port}"
        headers = end_to_end(tuple((name.lower(), value) for name, value in client.headers.items()))
        body = client.content if client.body_exists else None
        reply = None
        try:
            async with self._upstreams.send(
                client.method, base, target, headers, body, self._outgoing(origin)
            ) as answer:
                passed = end_to_end(
                    tuple((name.lower(), value) for name, value in answer.headers.items())
                )
                reply = web.StreamResponse(status=answer.status, headers=passed)
                await reply.prepare(client)
                async for piece in answer.content.iter_any():
                    await reply.write(piece)
        except (aiohttp.ClientError, OSError, ValueError):
            return (
                cut_connection(client)
                if reply
                else error_reply(Failure(502, "unreachable", f"cannot reach {base}."))
            )
        return reply
