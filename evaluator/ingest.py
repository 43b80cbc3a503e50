"""Loads a folder of text files into LightRAG."""

import asyncio
from http import HTTPStatus
from pathlib import Path

from ..store.files import read_text
from ..traffic.errors import CheckFailed, InputError
from ..traffic.progress import Progress
from .run.proxy import client_session
from .targets.base import CaseError, Surroundings
from .targets.http import HttpError
from .targets.lightrag import LightRagClient

_SUFFIXES = (".md", ".txt")


async def ingest(folder: Path, url: str, key: str | None, progress: Progress) -> tuple[int, int]:
    """Add a folder's files, and wait until they are indexed.

    Return how many were added, and how many LightRAG already had.
    """
    files = sorted(
        f for f in folder.glob("*") if f.suffix.lower() in _SUFFIXES and not f.name.startswith(".")
    )
    if not files:
        raise InputError(f"{folder} holds no .md or .txt file.")
    texts = {file.name: read_text(file) for file in files}
    async with client_session() as session:
        client = LightRagClient(Surroundings(session, folder, url, {}, {}, []), key)
        try:
            tracks = []
            for name, text in texts.items():
                if track := await _insert(client, name, text):
                    tracks.append(track)
            for done, track in enumerate(tracks):
                progress("Indexing", done, len(tracks))
                await _indexed(client, track)
        except CaseError as error:
            raise CheckFailed(f"LightRAG did not take the documents: {error}") from None
        except (KeyError, TypeError, AttributeError):
            raise CheckFailed(f"{url} does not answer like LightRAG. Check --url.") from None
    return len(tracks), len(texts) - len(tracks)


async def _insert(client: LightRagClient, name: str, text: str) -> str | None:
    """Return the id that tracks the indexing, or None if LightRAG has the document already."""
    try:
        answer = await client.ask(
            "POST", "/documents/text", json={"text": text, "file_source": name}
        )
    except HttpError as error:
        # LightRAG has other conflicts too, and only its words tell a duplicate from them.
        if error.status == HTTPStatus.CONFLICT and "already" in error.said:
            return None
        raise
    return None if answer["status"] == "duplicated" else str(answer["track_id"])


async def _indexed(client: LightRagClient, track: str) -> None:
    while True:
        documents = (await client.ask("GET", f"/documents/track_status/{track}"))["documents"]
        for document in documents:
            if document["status"].lower() == "failed":
                raise CaseError(f"{document['file_path']} failed: {document.get('error_msg')}")
        if documents and all(document["status"].lower() == "processed" for document in documents):
            return
        await asyncio.sleep(0.5)
