"""What a server holds for a while, such as a job or a response, and the ids that name it."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qsl, unquote

from ..messages import Request, Response
from ..quality import documents
from . import jsonrpc

_ID_NAME = re.compile(r"(^|_)id$|[a-z]I[dD]$|^(ticket|requestState)$")
_FAILED = ("error", "errored", "failed", "failure")
_STOPPED = ("aborted", "canceled", "cancelled", "expired", "timed_out")
_DONE = ("complete", "completed", "done", "finished", "ok", "processed", "succeeded", "success")
_DEPTH = 3


def ids_given(answer: Response) -> set[str]:
    return {
        value
        for document in documents(answer)
        for name, value in _members(document)
        if _ID_NAME.search(name)
    }


def ids_quoted(request: Request) -> set[str]:
    """Return every value in a request that may be an id."""
    query = parse_qsl(request.target.partition("?")[2])
    return {
        *map(unquote, request.path.split("/")),
        *(value for _, value in query),
        *(value for _, value in _members(jsonrpc.parsed(request.body))),
    }


def has_failed(poll: Response, *, is_job: bool = True) -> bool:
    """Say whether the answer to a poll tells that its job has ended without a result.

    What may be no job at all, such as an order, can be `cancelled` and yet be an answer.
    """
    status = _status(poll)
    return status in _FAILED or (is_job and status in _STOPPED)


def is_unfinished(poll: Response) -> bool:
    return poll.status == 202 or _status(poll) not in (None, *_DONE)


def _status(poll: Response) -> str | None:
    match documents(poll):
        case [*_, {"status": str(status)} | {"result": {"status": str(status)}}]:
            return status.lower()
    return None


def _members(value: Any, depth: int = _DEPTH) -> Iterator[tuple[str, str]]:
    """Lists are left out: the ids in those are of results, which no server holds for a client."""
    if isinstance(value, dict) and depth:
        for name, member in value.items():
            if member and type(member) in (str, int):
                yield name, str(member)
            yield from _members(member, depth - 1)
