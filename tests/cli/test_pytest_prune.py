from pathlib import Path

import pytest

from ragsnap.store.snapshot import Snapshot
from support.command import ragsnap
from support.forks import to_its_end
from support.pipelines import write, write_cases

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

TESTS = """
    import os, urllib.request, pytest
    from ragsnap.proxy import Session

    LATER = os.path.exists("later")

    def ask(session, *words):
        for word in words + (() if LATER else ("old",)):
            urllib.request.urlopen(session.url("api") + "/" + word).read()

    @pytest.fixture
    def breaks_at_the_end():
        yield
        assert not LATER

    def test_passes(ragsnap):
        ask(ragsnap, "a")

    def test_fails(ragsnap):
        ask(ragsnap, "a")
        assert not LATER

    def test_skips(ragsnap):
        ask(ragsnap, "a")
        if LATER:
            pytest.skip()

    @pytest.mark.xfail
    def test_xfails(ragsnap):
        ask(ragsnap, "a")
        assert not LATER

    def test_teardown(breaks_at_the_end, ragsnap):
        ask(ragsnap, "a")

    def test_silent(ragsnap):
        LATER or ask(ragsnap, "a")

    @pytest.mark.ragsnap("shared")
    @pytest.mark.parametrize("word", "ab")
    def test_shared(ragsnap, word):
        ask(ragsnap, word)
"""
SHARING = (
    TESTS[: TESTS.index("    def test_passes")] + TESTS[TESTS.index("    @pytest.mark.rags") :]
)
DIRECT = """
    from test_user import LATER, Session, ask

    def test_direct():
        with Session("shared", mode="replay" if LATER else "record") as session:
            ask(session, "c")
"""
PIPELINE = """
    import os, urllib.request

    def f(prompt):
        return [urllib.request.urlopen(os.environ["RAGSNAP_API_URL"] + "/" + prompt).reason]
"""
PRUNE = "--ragsnap-mode=record", "--ragsnap-prune"


@pytest.fixture(autouse=True)
def project(upstream, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    write("ragsnap.yaml", f"upstreams: {{api: '{upstream.url}'}}")


def pytest_says(*flags, answer=""):
    plugins = "-p", "xdist", "-p", "ragsnap.cli.pytest_plugin"
    _, out, err = to_its_end("pytest", *plugins, *flags, typed=answer.encode())
    assert b"INTERNALERROR" not in out and "Traceback" not in err, err
    return out.decode() + err


def holdings():
    found = {}
    for path in Path("snapshots").rglob("*.ragsnap"):
        with Snapshot(path) as snapshot:
            found[path.stem] = sorted(entry.request.target[1:] for entry in snapshot.entries())
    return found


@pytest.mark.parametrize("flags", [[], ["-n2"]])
def test_only_a_test_that_passed_prunes_its_snapshot(flags):
    write("test_user.py", TESTS)
    pytest_says("--ragsnap-mode=record")
    before = holdings()
    write("later", "")
    said = pytest_says(*PRUNE, *flags, answer="y\n")
    assert "api/old" in said and "test_fails did not pass" in said
    assert holdings() == before | {"test_passes": ["a"]}


def test_a_shared_snapshot_is_pruned_only_after_a_whole_run_and_a_yes():
    write("test_user.py", SHARING)
    write("test_direct.py", DIRECT)
    pytest_says("--ragsnap-mode=record")
    write_cases({"report": ["a"]})
    write("mine.py", PIPELINE)
    ragsnap("eval", "cases.yaml", "--function", "mine:f", "--snapshot", "shared", "--mode=record")
    next(Path("reports").glob("*.json")).rename("baseline.json")
    before = holdings()
    write("later", "")
    assert "Add --ragsnap-mode=record" in pytest_says("--ragsnap-prune")
    for narrowed in (["-k", "not direct", "-n1"], ["test_user.py"], ["--ignore=test_direct.py"]):
        assert "is kept whole" in pytest_says(*PRUNE, "--ragsnap-yes", *narrowed)
    assert "nothing was pruned" in pytest_says(*PRUNE, "--ragsnap-yes", "--setup-only")
    assert "add --ragsnap-yes" in pytest_says(*PRUNE)
    assert holdings() == before
    assert "keeps what it used" in pytest_says(*PRUNE, "--ragsnap-yes", "-n2")
    assert holdings() == {"shared": ["a", "b", "c", "report"]}
    assert "3 passed" in pytest_says()
