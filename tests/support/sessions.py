"""A client in a session, as a script would have it."""

from contextlib import contextmanager

import httpx

from ragsnap.proxy import Session


@contextmanager
def client(mode, upstream, snapshot="s", **options):
    with (
        Session(snapshot, mode=mode, **options) as session,
        httpx.Client(base_url=session.url(upstream), trust_env=False, verify=False) as http,
    ):
        yield http


def played(mode, upstream, script, **options):
    with client(mode, upstream, **options) as http:
        return script(http)
