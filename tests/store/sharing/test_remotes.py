from pathlib import Path

import httpx
import pytest
from aiohttp import web

from support.command import ragsnap, serve
from support.data import FIXTURES
from support.rig import outcome
from support.standin import scripted

FIXTURE = FIXTURES / "format-1.ragsnap"


def run(*command, status=0):
    return ragsnap("snapshot", *command, status=status)


def nothing_arrived():
    return not list(Path("snapshots").glob("*"))


def test_a_url_is_checked_and_fetched_once(standin, monkeypatch, here):
    monkeypatch.setenv("RAGSNAP_CACHE", str(here / "cache"))
    files = standin(lambda _: web.Response(body=FIXTURE.read_bytes()))
    url = f"{files.url}/web-{run('show', FIXTURE, '--json').json['id'][:12]}.ragsnap"
    for _ in range(2):
        with serve("--snapshot", url) as served:
            assert outcome(httpx.get(f"{served.url}/search/api/v1/deep?ticket=1")) == "hit"
    assert len(files.seen) == 1
    for wrong in (f"{url}@000000000000", f"{files.url}/web-000000000000.ragsnap?signature=secret"):
        for command in ("import", "show"):
            refusal = run(command, wrong, status=1).err
            assert "not the pinned id" in refusal and "secret" not in refusal
    assert nothing_arrived()
    assert "format-1.ragsnap" in run("import", url).out


def test_a_download_that_breaks_off_leaves_nothing():
    data = FIXTURE.read_bytes()
    with scripted(
        b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(data), data[:9000])
    ) as url:
        assert "left nothing behind" in run("import", f"{url}/web.ragsnap", status=1).err
    assert nothing_arrived()


@pytest.mark.parametrize("command", ["import", "show"])
def test_a_bad_download_or_url_is_named_as_the_user_wrote_it(command, standin, monkeypatch, here):
    monkeypatch.setenv("RAGSNAP_CACHE", str(here / "cache"))
    url = standin(lambda _: web.Response(text="Please log in. " * 20)).url + "/web.ragsnap"
    assert f"{url} is not a ragsnap snapshot" in run(command, url, status=2).err
    assert "http://[ is not a valid URL" in run(command, "http://[", status=2).err
