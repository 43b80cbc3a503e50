from pathlib import Path

import httpx
import pytest
from aiohttp import web

from support.command import ragsnap, serve
from support.data import FIXTURES
from support.rig import outcome
from support.snapshots import snapshot_of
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


@pytest.mark.parametrize("has_etags", [True, False])
def test_an_unpinned_url_is_checked_for_changes(standin, has_etags):
    ids = [snapshot_of(Path(f"{number}.ragsnap"), str(number)) for number in range(2)]
    now, sent = 0, []

    def serving(seen):
        if now is None:
            return 503, {}
        if has_etags and seen.headers.get("If-None-Match") == f'"{now}"':
            return web.Response(status=304)
        sent.append(now)
        headers = {"ETag": f'"{now}"'} if has_etags else {}
        return web.Response(body=Path(f"{now}.ragsnap").read_bytes(), headers=headers)

    url = f"{standin(serving).url}/web.ragsnap"
    first, again = (run("show", url, "--json") for _ in range(2))
    assert (again.json["id"], again.err, len(sent)) == (ids[0], "", 1 if has_etags else 2)
    now = 1
    changed = run("show", url, "--json")
    assert changed.json["id"] == ids[1] and f"its id was {ids[0][:12]}" in changed.err
    assert run("show", first.json["path"], "--json").json["id"] == ids[0]
    now = None
    offline = run("show", url, "--json")
    assert offline.json["id"] == ids[1] and "may be out of date" in offline.err
