"""Switches and disks that fail, while many clients record."""

import asyncio
import ctypes
import itertools
import os
import random
import sys
from contextlib import suppress
from pathlib import Path

import aiohttp
import httpx
import pytest

from ragsnap.store.snapshot import Snapshot
from ragsnap.store.verify import verified
from support.command import ragsnap, serve
from support.rig import outcome

FILE = Path("snapshots/s.ragsnap")


def contents(path):
    with Snapshot(path) as snapshot:
        return {exchange.request.target: exchange.answer.body for exchange in verified(snapshot)}


async def under_load(url, numbers, received, meanwhile):
    """Ask new things from 32 clients during `meanwhile`. `received` gets each whole answer."""

    async def client(session):
        with suppress(aiohttp.ClientError):
            while not work.done():
                async with session.get(f"{url}/api{(target := f'/{next(numbers)}')}") as reply:
                    received[target] = reply.headers["X-Ragsnap"], await reply.read()

    async with aiohttp.ClientSession() as session:
        work = asyncio.create_task(meanwhile)
        await asyncio.gather(work, *(client(session) for _ in range(32)))


@pytest.mark.slow
def test_under_a_hundred_switches_no_answer_lands_in_the_wrong_snapshot(rig, upstream):
    chance, asked, received = random.Random(7), {}, {}
    plans = [("record", "s")] + [
        (chance.choice(["record", "replay", "live"]), chance.choice("sab")) for _ in range(100)
    ]
    for name in "abs":
        rig.switch("record", name)
    switched = [0, 0]  # the last plan that is surely in force, and the last that may be

    def numbers():
        for number in itertools.count():
            asked[f"/{number}"] = switched[0]
            yield number

    class Received(dict):
        def __setitem__(self, target, reply):
            received[target] = *reply, plans[asked[target] : switched[1] + 1]

    async def switch():
        for mode, name in plans[1:]:
            switched[1] += 1
            await asyncio.to_thread(rig.switch, mode, name)
            switched[0] += 1

    asyncio.run(under_load(rig.url, numbers(), Received(), switch()))
    rig.switch("replay")
    stored = {name: contents(Path(f"snapshots/{name}.ragsnap")) for name in "sab"}
    forwarded = {seen.target for seen in upstream.seen}
    assert {said for said, _, _ in received.values()} == {"recorded", "live", "miss"}
    for target, (said, body, possible) in received.items():
        holders = [name for name in stored if target in stored[name]]
        assert {"recorded": "record", "live": "live", "miss": "replay"}[said] in dict(possible)
        assert (target in forwarded) == (said != "miss") and len(holders) == (said == "recorded")
        assert all(
            ("record", name) in possible and stored[name][target] == body for name in holders
        )


def without_roots_power():
    if os.geteuid() == 0:
        assert ctypes.CDLL(None).prctl(24, 1) == 0  # PR_CAPBSET_DROP, CAP_DAC_OVERRIDE


@pytest.mark.skipif(sys.platform != "linux", reason="drops a Linux capability")
def test_in_a_read_only_folder_replay_works_and_nothing_is_claimed_as_recorded(upstream):
    flags = "--upstream", f"api={upstream.url}", "--mode", "record", "--snapshot", "s"
    with serve(*flags, preexec_fn=without_roots_power) as served:
        first = httpx.get(f"{served.url}/api/1").content
        FILE.parent.chmod(0o555)
        refused = httpx.get(f"{served.url}/api/2")
        assert (refused.status_code, outcome(refused)) == (
            507,
            "error",
        ) and "permissions" in refused.text
        FILE.parent.chmod(0o755)
        assert outcome(httpx.get(f"{served.url}/api/2")) == "recorded"
        ragsnap("mode", "live", "--snapshot", "s")
        FILE.parent.chmod(0o555)
        assert "permissions" in ragsnap("mode", "record", status=1).err
    FILE.chmod(0o444)
    with serve("--snapshot", "s", preexec_fn=without_roots_power) as served:
        assert httpx.get(f"{served.url}/api/1").content == first
    FILE.parent.chmod(0o755)
