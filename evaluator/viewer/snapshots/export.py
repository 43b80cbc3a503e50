"""The download of a sealed copy, as `ragsnap snapshot export` writes it."""

import asyncio
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote

from aiohttp import web

from ....store.sharing import transfer
from ....store.sharing.leaks import first_leaks
from ....traffic.credentials.suspects import Leak
from ....traffic.progress import no_progress
from ..rendering import WORKSPACE, rendered
from ..workspace import Workspace

routes = web.RouteTableDef()

_MOST_LEAKS = 20
_PIECE_BYTES = 1 << 20


@routes.get("/snapshots/export", allow_head=False)
async def download(request: web.Request) -> web.StreamResponse:
    workspace, name = request.app[WORKSPACE], request.query.get("snapshot", "")
    # The command's warning about keys would go to a terminal that nobody is looking at.
    if request.query.get("keys") != "allow" and (
        found := await asyncio.to_thread(_leaks, workspace, name)
    ):
        values = {"name": name, "leaks": found[:_MOST_LEAKS], "has_more": found[_MOST_LEAKS:]}
        return rendered(request, "snapshots/keys", values)
    with TemporaryDirectory() as folder:
        return await _sent(request, await asyncio.to_thread(_sealed, workspace, name, folder))


def _leaks(workspace: Workspace, name: str) -> list[Leak]:
    with workspace.open(name) as snapshot:
        return first_leaks(snapshot, workspace.config.upstreams, _MOST_LEAKS + 1)


def _sealed(workspace: Workspace, name: str, folder: str) -> Path:
    with workspace.open(name) as snapshot:
        written = transfer.export(
            snapshot, folder, "ragsnap", workspace.config.upstreams, no_progress, allow_keys=True
        )
    return Path(written.path)


async def _sent(request: web.Request, path: Path) -> web.StreamResponse:
    """Send the file before its folder is removed, which a `FileResponse` would not."""
    disposition = f"attachment; filename*=UTF-8''{quote(path.name, safe='')}"
    response = web.StreamResponse(headers={"Content-Disposition": disposition})
    response.content_type = "application/octet-stream"
    response.content_length = (await asyncio.to_thread(path.stat)).st_size
    with await asyncio.to_thread(path.open, "rb") as file, suppress(ConnectionError):
        await response.prepare(request)
        while piece := await asyncio.to_thread(file.read, _PIECE_BYTES):
            await response.write(piece)
    return response
