"""The CLI's side of the control API. It imports little, so that `ragsnap mode` feels instant."""

import json
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit

from ...store.reference import Reference
from ...traffic.errors import CheckFailed, InputError


def snapshot_fields(snapshot: str | None) -> dict[str, str]:
    """A path is made absolute, since the proxy may run in another folder."""
    if snapshot is None:
        return {}
    reference = Reference.parse(snapshot)
    if not reference.is_path:
        return {"snapshot": snapshot}
    path = Path(reference.where).expanduser()
    bare = (
        path.name == reference.where and not path.exists()
    )  # a file name from the snapshots folder
    return {"path": snapshot if bare else str(reference._replace(where=str(path.absolute())))}


class ControlClient(NamedTuple):
    url: str
    token: str | None

    def status(self, run: str) -> dict[str, Any]:
        return self._send("GET", f"runs/{quote(run, safe='')}")

    def problems(self, run: str) -> list[dict[str, Any]]:
        return list(self._send("GET", f"runs/{quote(run, safe='')}/problems")["problems"])

    def switch(
        self, run: str, mode: str, snapshot: str | None, only: tuple[str, ...]
    ) -> dict[str, Any]:
        modes = {"only": dict.fromkeys(only, mode)} if only else {"mode": mode}
        return self._send(
            "PUT", f"runs/{quote(run, safe='')}", {**modes, **snapshot_fields(snapshot)}
        )

    def _send(self, method: str, route: str, body: object = None) -> dict[str, Any]:
        parts = urlsplit(self.url)
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        try:
            connection = (HTTPSConnection if parts.scheme == "https" else HTTPConnection)(
                parts.netloc, timeout=300
            )
            connection.request(
                method, f"/_ragsnap/{route}", json.dumps(body) if body else None, headers
            )
            response = connection.getresponse()
            reply = dict(json.loads(response.read()))
            connection.close()
        except OSError:
            raise InputError(
                f"No proxy is running at {self.url}. Start one with `ragsnap serve`, or name it with --proxy."
            ) from None
        except (HTTPException, ValueError, TypeError):
            reply = {}
        if not reply.keys() & {"run", "problems", "error"}:
            raise InputError(f"{self.url} is not a ragsnap proxy. Name the proxy with --proxy.")
        if response.status != 200:
            message = str(reply["error"]).removeprefix("ragsnap: ")
            raise (CheckFailed if response.status == 409 else InputError)(
                message[:1].upper() + message[1:]
            )
        return reply
