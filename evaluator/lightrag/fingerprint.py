"""A fingerprint of LightRAG's index, which tells the answers of one state from those of another.

It is a hash of the list of documents. The question goes straight to LightRAG, never through a
proxy: there it would be recorded, or miss.
"""

import asyncio
import json
import logging
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from hashlib import sha256
from urllib.parse import urljoin

import aiohttp

from ...proxy.config import Config
from ...proxy.runs import DEFAULT
from ...traffic.errors import RagsnapError
from ...traffic.urls import below
from ..run.proxy import OwnProxy, ProxyConnection, behind_proxy, client_session
from ..targets.base import CaseError
from ..targets.http import filled_headers
from ..targets.spec import Version
from .index import IndexedDocument, LightRagIndex

_log = logging.getLogger("ragsnap")
_PATIENCE_SECONDS = 30
# What a server raises that is down, refuses the key, or is no LightRAG.
UNLISTED = (CaseError, RagsnapError, OSError, LookupError, TypeError, AttributeError)


class Indexes:
    """Looks at the indexes behind an evaluation's versions."""

    def __init__(
        self, connection: ProxyConnection, config: Config, secrets: Mapping[str, str]
    ) -> None:
        self._connection, self._config, self._secrets = connection, config, secrets

    async def stamped(self, versions: Sequence[Version]) -> list[Version]:
        """Return the versions, each with the present fingerprint of its index if it has one."""
        known: dict[object, str | None] = {}
        stamped = []
        for version in versions:
            place = version.target.index_place, version.setup
            if place not in known:
                known[place] = await self._fingerprint(version)
            stamped.append(replace(version, target=version.target.on_index(known[place])))
        return stamped

    async def _fingerprint(self, version: Version) -> str | None:
        with suppress(*UNLISTED):
            async with self._opened(version) as index:
                if index is not None:
                    # A set-up indexes anew each time, which must not cost a new recording.
                    return _hashed(await _settled(index), dated=version.setup is None)
        return None

    @asynccontextmanager
    async def _opened(self, version: Version) -> AsyncIterator[LightRagIndex | None]:
        target = version.target
        url = await self._address(version) if target.index_place else None
        settings = target.lightrag_settings()
        key = self._secrets.get(settings.api_key_env) if settings else None
        headers = filled_headers(target.http, self._secrets) if target.http else {}
        async with client_session() as session:
            if url is None or await may_be_a_proxy(session, url):
                yield None
            else:
                yield LightRagIndex(session, url, key, headers)

    async def _address(self, version: Version) -> str | None:
        """Return LightRAG's own address, unless the proxy replays it or the address is unknown."""
        url = version.target.url
        if version.target.is_recorded and (receipt := await self._connection.receipt(DEFAULT)):
            config, path = self._config, version.proxy_path
            if isinstance(self._connection, OwnProxy):
                config = self._connection.proxy.config
            elif not (path := below(self._connection.url or "", url or "")):
                config, placed = behind_proxy(config, version)  # It has a port of its own.
                path = placed.proxy_path
            name, slash, rest = (path or "").removeprefix("/").partition("/")
            upstream = config.upstreams.get(name)
            if receipt.modes.get(name, receipt.mode) == "replay" or not (upstream and upstream.url):
                return None
            url = f"{upstream.url.rstrip('/')}{slash}{rest}"
        return url and url.removesuffix("/query/data")


async def _settled(index: LightRagIndex) -> list[IndexedDocument]:
    """List the documents, once LightRAG has finished with those that it is working on."""
    async with asyncio.timeout(_PATIENCE_SECONDS):
        documents = await index.documents()
        if all(each.is_finished for each in documents) or not await index.is_busy():
            return documents
    _log.warning("LightRAG is still indexing. Waiting, so that all cases meet one index.")
    await index.idle()
    async with asyncio.timeout(_PATIENCE_SECONDS):
        return await index.documents()


def _hashed(documents: Sequence[IndexedDocument], *, dated: bool) -> str:
    """Only its time shows an edit that keeps a document's length and beginning."""
    facts = [
        [each.name, each.status, each.length, each.summary, each.chunks, dated and each.updated]
        for each in documents
        if each.status != "failed"
    ]
    return sha256("".join(sorted(map(json.dumps, facts))).encode()).hexdigest()[:16]


async def may_be_a_proxy(session: aiohttp.ClientSession, url: str) -> bool:
    try:
        async with (
            asyncio.timeout(_PATIENCE_SECONDS),
            session.get(urljoin(url, "/_ragsnap/health"), allow_redirects=False) as reply,
        ):
            return b"ragsnap" in await reply.read() and reply.status != 404
    except aiohttp.ClientError:
        return True
