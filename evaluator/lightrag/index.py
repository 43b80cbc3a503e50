"""LightRAG's routes under /documents. Adding and deleting go on in its background."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from http import HTTPStatus
from itertools import count
from pathlib import Path
from typing import Any

import aiohttp

from ...traffic.content.lightrag import document_name
from ...traffic.errors import CheckFailed, InputError
from ..targets.base import Surroundings
from ..targets.http import HttpError
from ..targets.lightrag import LightRagClient
from .files import TEXT_TYPES, File

_POLL_SECONDS = 0.25
# A document that is unfinished after this many polls of an idle pipeline has been dropped.
_IDLE_POLLS = 120
_PAGE_SIZE = 200  # the most that LightRAG allows
# LightRAG 1.4 has no route that lists its types.
_USUAL_TYPES = TEXT_TYPES | {".docx", ".pdf", ".pptx", ".xlsx"}


class NotTaken(Exception):
    """LightRAG refused or dropped one file. The message says why."""


@dataclass(frozen=True, slots=True)
class IndexedDocument:
    """LightRAG's record of a document, or of a failed attempt to add one."""

    id: str
    name: str
    status: str
    track: str  # the id of the request that added it
    length: int
    summary: str  # the first 250 characters
    error: str
    original: str | None  # the id of the document that has its text, if it was refused for that
    chunks: int | None = None
    updated: str | None = None

    @property
    def is_indexed(self) -> bool:
        return self.status == "processed"

    @property
    def is_finished(self) -> bool:
        return self.status in ("processed", "failed")


def _document(record: Any) -> IndexedDocument:
    return IndexedDocument(
        id=record["id"],
        name=document_name(record["file_path"] or "unknown_source"),
        status=record["status"].lower(),
        track=record.get("track_id") or "",
        length=record["content_length"],
        summary=record["content_summary"],
        error=record.get("error_msg") or "",
        original=(record.get("metadata") or {}).get("original_doc_id"),
        chunks=record.get("chunks_count"),
        updated=record.get("updated_at"),
    )


class LightRagIndex:
    def __init__(
        self,
        session: aiohttp.ClientSession,
        url: str,
        key: str | None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        self._outcomes: list[str] = []
        self._client = LightRagClient(
            Surroundings(session, Path(), url, headers or {}, {}, self._outcomes), key
        )

    async def _ask(self, method: str, route: str, **content: Any) -> Any:
        self._outcomes.clear()
        try:
            return await self._client.ask(method, f"/documents/{route}", **content)
        finally:
            # A proxy that records forwards all of these routes, so only replay hits or misses.
            if {"hit", "miss", "approximate"}.intersection(self._outcomes):
                raise InputError(
                    "The URL is a ragsnap proxy that is replaying, so nothing reaches LightRAG. "
                    "Give LightRAG's own address as --url, or run `ragsnap mode record`."
                )

    async def documents(self) -> list[IndexedDocument]:
        found: list[IndexedDocument] = []
        for page in count(1):
            query = {"page": page, "page_size": _PAGE_SIZE, "sort_field": "id"}
            answer = await self._ask("POST", "paginated", json=query)
            found += map(_document, answer["documents"])
            if not answer["pagination"]["has_next"]:
                break
        return found

    async def accepted_types(self) -> Collection[str]:
        try:
            answer = await self._ask("GET", "supported_file_types")
        except HttpError as error:
            if error.status in (HTTPStatus.NOT_FOUND, HTTPStatus.METHOD_NOT_ALLOWED):
                return _USUAL_TYPES
            raise
        return frozenset(answer["supported_extensions"])

    async def add(self, file: File, name: str) -> str:
        """Hand a file over under this name, and return the id that tracks its indexing."""
        while True:
            try:
                answer = await self._send(file, name)
            except HttpError as error:
                # LightRAG takes nothing while it deletes or scans, or while its queue is full.
                may_pass = error.status in (HTTPStatus.CONFLICT, HTTPStatus.TOO_MANY_REQUESTS)
                if not (may_pass and await self.is_busy()):
                    raise NotTaken(f"LightRAG refused it: {error}") from None
                await self.idle()
            else:
                if answer["status"] != "success":
                    raise NotTaken(f"LightRAG refused it: {answer['message']}")
                return str(answer["track_id"])

    async def _send(self, file: File, name: str) -> Any:
        if file.is_plain:
            text = {"text": file.content.decode(), "file_source": name}
            return await self._ask("POST", "text", json=text)
        form = aiohttp.FormData(quote_fields=False)  # LightRAG would keep the % escapes
        form.add_field("file", file.content, filename=name)
        return await self._ask("POST", "upload", data=form)

    async def finished(self, track: str) -> IndexedDocument:
        """Wait until the document of a request is indexed or has failed."""
        idle_polls = 0
        while idle_polls < _IDLE_POLLS:
            answer = await self._ask("GET", f"track_status/{track}")
            for document in map(_document, answer["documents"]):
                if document.is_finished:
                    return document
            idle_polls = 0 if await self.is_busy() else idle_polls + 1
            await asyncio.sleep(_POLL_SECONDS)
        raise NotTaken("LightRAG took it and is not working on it; see LightRAG's log")

    async def delete(self, documents: Sequence[IndexedDocument]) -> None:
        """Delete documents, and wait until they are gone."""
        if not documents:
            return
        # LightRAG's copy of an upload would block the next one. Other files there are the user's.
        uploaded = [each.id for each in documents if each.track.startswith("upload")]
        others = [each.id for each in documents if not each.track.startswith("upload")]
        await self._delete(uploaded, with_files=True)
        await self._delete(others, with_files=False)
        ids = {*uploaded, *others}
        if left := [each.name for each in await self.documents() if each.id in ids]:
            raise CheckFailed(
                f"LightRAG did not delete {', '.join(left)}. See its log, and ingest again."
            )

    async def _delete(self, ids: list[str], *, with_files: bool) -> None:
        if not ids:
            return
        request = {"doc_ids": ids, "delete_file": with_files}
        for _ in range(_IDLE_POLLS):
            await self.idle()
            if (await self._ask("DELETE", "delete_document", json=request))["status"] != "busy":
                break
            await asyncio.sleep(_POLL_SECONDS)
        await self.idle()

    async def idle(self) -> None:
        """Wait until LightRAG has nothing to do."""
        while True:
            if not await self.is_busy():
                return
            await asyncio.sleep(_POLL_SECONDS)

    async def is_busy(self) -> bool:
        status = await self._ask("GET", "pipeline_status")
        return bool(status["busy"] or status.get("scanning"))
