"""What a request does to its service, which decides whether an answer to it can be used again.

    read    gives the same answer each time, so it is asked once
    sample  may give another answer each time, as a model does
    poll    watches something change
    write   changes what later requests get

Only what is known to be a read is one. A wrong guess at any other role costs a call.
"""

import re

from .context import Role
from .messages import Request
from .protocols import jsonrpc
from .upstream import Service

_WRITING_WORDS = frozenset({
    "add", "bulk", "clear", "click", "create", "delete", "edit", "fill", "goto", "insert",
    "navigate", "remove", "reset", "save", "set", "submit", "update", "upload", "upsert", "write",
})  # fmt: skip
_HELD_BY_SERVERS = ("collections", "conversations", "files", "sessions", "threads")
_WORD = re.compile(r"[A-Z]?[a-z]+")


def sounds_like_a_write(name: str) -> bool:
    """Guess from the name of a tool, or from the end of a path, for which there is no rule."""
    return any(word.lower() in _WRITING_WORDS for word in _WORD.findall(name))


def role_of(service: Service, request: Request) -> Role:
    route, method = service.upstream.route(request.method, request.path), request.method
    if route.writes(method):
        return "write"
    if route.kind == "sequence":
        return "sample" if route.sampled else "poll"
    if route.kind is not None:
        return "read"
    if route.sampled:
        return "sample"
    # A site's route says `reads_pages` of its forms too.
    reads_pages = route.reads_pages and service.protocol != "site"
    if route.read_only or route.search or route.read or reads_pages or service.batch(request):
        return "read"
    if method in ("GET", "HEAD", "OPTIONS"):
        return "poll"
    if service.protocol == "mcp":
        return "sample" if _mcp_method(request).startswith(("tools/call", "tasks/")) else "read"
    name = request.path.rstrip("/").rpartition("/")[2]
    makes = name in _HELD_BY_SERVERS and service.protocol != "site"
    return "write" if makes or sounds_like_a_write(name) else "sample"


def sees_writes(service: Service, request: Request) -> bool:
    """Say whether a write to the service may change this request's answer."""
    rules = service.upstream
    if service.protocol == "mcp":
        return _mcp_method(request).startswith(("tools/call", "tasks/", "resources/"))
    if rules.route(request.method, request.path).kind == "probe" or service.batch(request):
        return False
    return not (role_of(service, request) == "read" and rules.is_model_call(request))


def _mcp_method(request: Request) -> str:
    return str(jsonrpc.parsed(request.body).get("method"))
