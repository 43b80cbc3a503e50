import asyncio
import subprocess
import sys

import aiohttp
import pytest

from ragsnap.proxy.control import calls
from ragsnap.proxy.control.client import ControlClient
from ragsnap.traffic.errors import CheckFailed, InputError
from support.standin import dead_url


@pytest.fixture(params=["from a command", "from an event loop"])
def send(request):
    async def on_session(client, call):
        async with aiohttp.ClientSession() as session:
            return await client.send_on(session, call)

    if request.param == "from a command":
        return ControlClient.send
    return lambda client, call: asyncio.run(on_session(client, call))


def test_a_switch_gives_the_new_receipt_and_the_counts_of_the_old(rig, send):
    rig.get("/api/x")
    switched = send(rig.control, calls.switch("default", "replay"))
    assert (switched.receipt.mode, switched.receipt.snapshot) == ("replay", "s")
    assert (switched.ended.mode, switched.ended.counts["recorded"]) == ("record", 1)
    variables = send(rig.control, calls.variables("default"))
    assert variables.settings["RAGSNAP_API_URL"] == f"{rig.url}/@default/api"


def test_a_conflict_is_a_failed_check_and_other_refusals_are_wrong_input(rig, send):
    snapshot_id = rig.status()["snapshot"]["id"]
    other_id = ("1" if snapshot_id.startswith("0") else "0") * 12
    with pytest.raises(CheckFailed, match=other_id):
        send(rig.control, calls.switch("default", "replay", f"s@{other_id}"))
    with pytest.raises(InputError, match="There is no run 'nobody'"):
        send(rig.control, calls.receipt("nobody"))
    with pytest.raises(InputError, match="The control API needs its token"):
        send(ControlClient(rig.url, "wrong"), calls.receipt("default"))


def test_an_address_without_a_proxy_is_wrong_input(upstream, send):
    with dead_url() as url, pytest.raises(InputError, match="No proxy is running"):
        send(ControlClient(url, None), calls.receipt("default"))
    with pytest.raises(InputError, match="is not a ragsnap proxy"):
        send(ControlClient(upstream.url, None), calls.receipt("default"))


def test_a_proxy_that_goes_away_is_a_failed_check(rig, stack, send):
    send(rig.control, calls.receipt("default"))
    stack.close()
    with pytest.raises(CheckFailed, match="stopped answering"):
        send(rig.control, calls.receipt("default"))


def test_status_imports_no_heavy_library(rig, monkeypatch):
    monkeypatch.setenv("RAGSNAP_TOKEN", rig.proxy.token)
    program = (
        "import sys; from ragsnap.cli.main import main\n"
        f"main(['status', '--proxy', {rig.url!r}], standalone_mode=False)\n"
        "print(sorted(sys.modules.keys() & {'aiohttp', 'pydantic', 'rich', 'sqlite3'}))"
    )
    printed = subprocess.check_output([sys.executable, "-c", program], encoding="utf-8")
    assert "no requests" in printed and printed.endswith("[]\n")
