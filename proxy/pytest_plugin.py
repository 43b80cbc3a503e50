"""The `ragsnap` fixture.

pytest loads this in every project that has ragsnap installed, so it imports little.
"""

import re
import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import pytest

if TYPE_CHECKING:
    from .session import Session


class Opened(NamedTuple):
    """What the fixture opened for a test."""

    session: "Session"
    snapshot: Path | None
    is_own: bool  # no other test has that snapshot
    config: Path | None


OPENED = pytest.StashKey[Opened]()
_SESSION = pytest.StashKey["Session"]()
_REPORTED = pytest.StashKey[tuple[str, ...]]()
_LOCK_SECONDS = 1800
_MEND = "Run pytest with --ragsnap-mode=record to record what is missing."


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("ragsnap")
    group.addoption(
        "--ragsnap-mode",
        choices=["replay", "record", "live"],
        default="replay",
        help="default: replay",
    )
    group.addoption(
        "--ragsnap-snapshot", help="one snapshot for all tests (default: one for each test)"
    )
    group.addoption("--ragsnap-config", help="default: ragsnap.yaml in pytest's root folder")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "ragsnap(snapshot, **options): arguments for the ragsnap fixture's Session"
    )


@pytest.fixture(autouse=True)
def _ragsnap_for_its_marker(request: pytest.FixtureRequest) -> None:
    """A test that has the marker must never run unfrozen."""
    if request.node.get_closest_marker("ragsnap"):
        request.getfixturevalue("ragsnap")


def _own_snapshot(test: pytest.Item, config_path: Path | None) -> Path:
    from .config import load_config

    module, _, name = test.nodeid.partition("::")
    name = name.replace("::", ".")
    # Parameters may hold anything, and some file systems ignore case.
    if not re.fullmatch(r"[\w.]{1,80}", name):
        name = re.sub(r"[^\w.]+", "_", name)[:70] + sha256(name.encode()).hexdigest()[:8]
    folder = test.config.rootpath / load_config(config_path).snapshots
    return folder / module.removesuffix(".py").replace("/", ".") / f"{name}.ragsnap"


def _config_path(config: pytest.Config) -> Path | None:
    if given := config.getoption("ragsnap_config"):
        return Path(given)
    usual = config.rootpath / "ragsnap.yaml"
    return usual if usual.exists() else None


def _arguments(test: pytest.Item) -> dict[str, Any]:
    """Gather the Session's arguments. The marker nearest to the test wins, and the flags lose."""
    arguments = {
        "mode": test.config.getoption("ragsnap_mode"),
        "config": _config_path(test.config),
        "snapshot": test.config.getoption("ragsnap_snapshot"),
    }
    for marker in reversed(list(test.iter_markers("ragsnap"))):
        if marker.args:
            arguments["snapshot"] = marker.args[0]
        arguments.update(marker.kwargs)
    if arguments["snapshot"] is None and arguments["mode"] != "live":
        arguments["snapshot"] = own = _own_snapshot(test, arguments["config"])
        if arguments["mode"] == "replay" and not own.exists():
            pytest.fail(f"This test has no snapshot {own}. {_MEND}", pytrace=False)
    return {"set_environment": True, **arguments}


def _opened(test: pytest.Item, session: "Session", arguments: dict[str, Any]) -> Opened:
    from ..store.reference import Reference
    from .config import load_config

    config = Path(arguments["config"]).absolute() if arguments["config"] else None
    named = str(arguments["snapshot"])
    reference = Reference.parse(named)
    if arguments["mode"] != "record" or reference.is_url or reference.pin:
        return Opened(session, None, False, config)  # Only what is recorded into may change.
    path = load_config(config).folder.find(named).resolve()
    return Opened(session, path, path == _own_snapshot(test, config).resolve(), config)


@pytest.fixture
def ragsnap(request: pytest.FixtureRequest) -> Iterator["Session"]:
    """Start a proxy for this test alone.

    `ragsnap.url("search")` is a base URL, and the usual variables are set.
    """
    from ..store.lock import Locked
    from ..traffic.errors import RagsnapError
    from .session import Session

    deadline = time.monotonic() + _LOCK_SECONDS
    with ExitStack() as stack:
        while _SESSION not in request.node.stash:
            try:
                arguments = _arguments(request.node)
                allow_misses = arguments.pop("allow_misses", False)
                session = stack.enter_context(Session(**arguments, allow_misses=True))
                request.node.stash[_SESSION] = session
                if request.config.getoption("ragsnap_prune", False):
                    request.node.stash[OPENED] = _opened(request.node, session, arguments)
            except RagsnapError as error:
                # Under xdist, tests that share a snapshot take turns at recording.
                if not isinstance(error, Locked) or time.monotonic() > deadline:
                    raise pytest.fail.Exception(str(error), pytrace=False) from None
                time.sleep(0.05)
        if allow_misses:
            del request.node.stash[_SESSION]
        yield session
    if _SESSION in request.node.stash:
        _fail_on_misses(request.node)  # those of other fixtures' teardown


def _fail_on_misses(test: pytest.Item) -> None:
    misses = test.stash[_SESSION].receipt().misses
    new = [miss for miss in misses if miss not in test.stash.get(_REPORTED, ())]
    test.stash[_REPORTED] = misses
    if new:
        raise pytest.fail.Exception("\n".join([*new, _MEND]), pytrace=False) from None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, object, object]:
    """A miss is the failure to show, whatever the test made of it."""
    try:
        return (yield)
    finally:
        if _SESSION in item.stash:
            _fail_on_misses(item)
