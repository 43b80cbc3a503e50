import gc
import os
import ssl
from contextlib import ExitStack

import pytest
import trustme
from hypothesis import HealthCheck, settings

from ragsnap.proxy.runs import Plan
from ragsnap.proxy.server import Options, Proxy
from ragsnap.proxy.session import LoopThread
from support.rig import Rig, config_of
from support.scripts import configure
from support.standin import StandIn

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
# Collecting the tests leaves many objects that are no garbage, and need not be walked.
gc.set_threshold(50_000, 20, 100)


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    """An empty working folder, and none of the developer's keys or settings."""
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if name.startswith(("RAGSNAP_", "RAGCHECKER_")) or name.upper().endswith(
            ("_API_KEY", "_PROXY", "_BASE_URL")
        ):
            monkeypatch.delenv(name)
    monkeypatch.setenv("RAGSNAP_CACHE", str(tmp_path / "cache"))
    return tmp_path


@pytest.fixture
def loop():
    with LoopThread() as thread:
        yield thread


@pytest.fixture
def stack(loop):
    with ExitStack() as opened:
        yield opened


@pytest.fixture
def standin(loop, stack):
    return lambda answer=None, **options: stack.enter_context(
        loop.entered(StandIn(answer, **options).serving())
    )


@pytest.fixture
def upstream(standin):
    return standin()


@pytest.fixture
def start(loop, stack, here):
    def start_proxy(
        upstreams, mode="record", snapshot="s", settings=None, approximate=False, **options
    ):
        config = config_of(here / "snapshots", upstreams, **settings or {})
        plan = Plan(mode, snapshot and config.folder.place(snapshot), approximate=approximate)
        # Tests choose ports and access keys in the config, so the proxy keeps those.
        proxy = Proxy.private(config, plan, Options(**options), at_listen=True)
        rig = Rig(stack.enter_context(loop.entered(proxy)))
        stack.callback(rig.http.close)
        return rig

    return start_proxy


@pytest.fixture
def rig(start, upstream):
    """Recording into the snapshot `s`, with one upstream `api` that has no preset."""
    return start({"api": upstream.url})


@pytest.fixture
def tls():
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path("private.pem")
    return context


@pytest.fixture
def secure(standin, tls):
    service = standin(tls=tls)
    configure({"api": f"{service.url}/v1"})
    return service
