"""Answers the start-up hooks' questions, as `hooked` describes, and serves those that come in."""

import asyncio
import re
import socket
from base64 import b64decode, b64encode
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import orjson

from ...traffic.protocols.pages import SITES
from ...traffic.urls import origin_of
from ..config import Config
from ..receipt import Bypass
from ..request.access import is_loopback
from ..request.call import Failure
from ..runs import Run
from .addresses import is_allowed
from .blocking import check_wanted
from .doors import open_door, speaks, visitor, web_scheme
from .hooked import WEB_PORTS, HookQuestion, Way, is_this_machine, program_of, serves_itself, way_to

if TYPE_CHECKING:
    from .forward import ForwardProxy

_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----([^-]*)-----END CERTIFICATE-----")


@lru_cache(maxsize=4)
def _authorities(trust_file: Path, _size: int) -> str:
    """Pick ragsnap's own certificates out of the roots, so that a client trusts nothing more."""
    found = _CERTIFICATE.finditer(trust_file.read_text(encoding="latin-1"))
    return "\n".join(each[0] for each in found if b"ragsnap throwaway" in b64decode(each[1]))


class Reception:
    def __init__(self, config: Config, forward: "ForwardProxy", *, guarded: bool) -> None:
        self._config, self._forward, self._guarded = config, forward, guarded
        self._doors: set[int] = set()

    async def answer(self, transport: asyncio.Transport, received: bytes) -> None:
        try:
            answer = await self._answer(HookQuestion(**orjson.loads(received.partition(b" ")[2])))
        except Failure as failure:
            answer = {"refused": str(failure)}
        except (ValueError, TypeError, OSError) as error:
            answer = {"refused": f"cannot make this connection: {error}"}
        except BaseException:
            transport.close()
            raise
        if not transport.is_closing():
            transport.write(orjson.dumps(answer))
            transport.close()

    async def _answer(self, asked: HookQuestion) -> dict[str, Any]:
        host, port = asked.host, asked.port
        if asked.about == "door":
            return {"door": port} if port in self._doors else {}
        if ":" not in host:
            host = origin_of(f"http://{host}")[1]
        if self._forward.is_own(("http", host, port)):
            return {}
        authorization = f"Basic {b64encode(asked.login.encode()).decode()}"
        run = await self._forward.run_of(authorization)
        if asked.about == "connected":
            await self._note(run, host, asked)
            return {}
        upstreams = self._forward.addresses(run)
        way = await way_to(self._config, run, upstreams, (host, port), guarded=self._guarded)
        here = [each for each in upstreams if (each.host, each.port) == (host, port)]
        if here and self._forward.passes_unread(run, here):
            run.ledger.met(f"{host}:{port}", "passed")
            return {}
        if not here:
            check_wanted(self._config, run, host, port, "", {})
        if way == "refused" and port == 443 and self._forward.needs_look(run, host, port, False):
            way = "https"  # The miss can then name the flag that mends it.
        if way == "refused" and port:
            self._forward.admit_stranger(run, ("https", host, port))
        if asked.about == "name":
            if way == "direct" or host == "localhost":
                return {}
            is_needless = here or "replay" in (run.plan.mode, run.plan.mode_of(SITES))
            return {"look_up": "no" if is_needless else "try"}
        if way != "direct":
            door, file = open_door(), self._forward.trust_file
            self._doors.add(door.getsockname()[1])
            self._forward.begin(self._serve(door, way, run, host, asked, authorization))
            authorities = _authorities(file, file.stat().st_size) if file else ""
            return {"door": door.getsockname()[1], "authorities": authorities}
        if is_this_machine(host):
            return {"mention": True}
        if port in WEB_PORTS:
            self._forward.admit_stranger(run, (WEB_PORTS[port], host, port))
        if not (self._guarded and port in WEB_PORTS):
            await self._note(run, host, asked)
        return {}

    async def _note(self, run: Run, host: str, asked: HookQuestion) -> None:
        """Name a live source, by its address where that is known, as the watch does."""
        port, pid, address = asked.port, asked.pid, asked.address or host
        names = ["127.0.0.1", "localhost", host] if is_loopback(host) else [host, address]
        bypass = Bypass("127.0.0.1" if address == "localhost" else address, port, program_of(pid))
        if is_this_machine(host) and await asyncio.to_thread(serves_itself, pid, port):
            return
        allowed = any(is_allowed(self._config.allow_hosts, name, port) for name in names)
        run.ledger.bypasses.add(bypass, allowed=allowed)

    async def _serve(
        self,
        door: socket.socket,
        way: Way,
        run: Run,
        host: str,
        asked: HookQuestion,
        authorization: str,
    ) -> None:
        with suppress(OSError, Failure), await visitor(door) as client:
            scheme: str | None = way
            if way == "unknown":
                passing = partial(self._note, run, host, replace(asked, address=""))
                scheme = await web_scheme(client, host, asked.port, passing, web=asked.web)
            if scheme is not None and await speaks(client):
                origin = scheme, host, asked.port
                await self._forward.take(client, run, origin, authorization)
