"""Snapshots made without a proxy."""

import json

from ragsnap.store.writer import create
from ragsnap.traffic.key import Matcher
from ragsnap.traffic.messages import Exchange, Request, Response
from ragsnap.traffic.upstream import StoredUpstream, unaddressed

JSON = (("content-type", "application/json"),)
SEARCH = StoredUpstream("search", "srezai", unaddressed("srezai").matching())
_MATCHER = Matcher(SEARCH.rules)


def exchange(
    asked, answer=None, *, path="/api/v1/search", status=200, at=1_790_000_000, position=0
):
    asked = {"query": asked} if isinstance(asked, str) else asked
    identity = _MATCHER.identify(Request("search", "POST", path, JSON, json.dumps(asked).encode()))
    body = (
        answer
        if isinstance(answer, bytes)
        else json.dumps({"for": asked} if answer is None else answer).encode()
    )
    return Exchange(
        identity.key, identity.request, Response(status, JSON, body), at, status >= 400, position
    )


def snapshot_of(path, *exchanges):
    """Returns its id."""
    return create(
        path,
        {"search": SEARCH},
        [exchange(each) if isinstance(each, str) else each for each in exchanges],
    )
