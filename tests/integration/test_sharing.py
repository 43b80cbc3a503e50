import asyncio
import json
import os
import random
import re
import shutil
from contextlib import suppress
from pathlib import Path

import aiohttp
import fsspec
import pytest

from support.command import ROOT, ragsnap, serve, spawned
from support.pipelines import write
from support.programs import breaking_after, running
from support.rig import eventually
from support.snapshots import exchange, snapshot_of
from support.standin import free_port, scripted

pytestmark = pytest.mark.integration


@pytest.fixture
def s3(here, monkeypatch):
    """SeaweedFS on loopback, with one bucket. Yields its port and a client."""
    ports = {
        f"{part}.port{kind}": free_port()
        for part in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    }
    identity = {
        "name": "t",
        "credentials": [{"accessKey": "test", "secretKey": "test-secret"}],
        "actions": ["Admin"],
    }
    write("weed/s3.json", json.dumps({"identities": [identity]}))
    command = [
        ROOT / ".venv-programs/bin/weed",
        "server",
        "-dir=.",
        "-ip=127.0.0.1",
        "-master.telemetry=false",
    ]
    command += [
        "-master.volumeSizeLimitMB=64",
        "-volume.max=50",
        "-s3",
        "-s3.config=s3.json",
        "-s3.port.iceberg=0",
    ]
    port = ports["s3.port"]
    settings = {
        "ACCESS_KEY_ID": "test",
        "SECRET_ACCESS_KEY": "test-secret",
        "DEFAULT_REGION": "us-east-1",
    }
    settings |= {"ENDPOINT_URL": f"http://127.0.0.1:{port}", "EC2_METADATA_DISABLED": "true"}
    for name, value in settings.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    with running(
        [*command, *(f"-{name}={number}" for name, number in ports.items())],
        port,
        here / "weed/log",
    ):
        store = fsspec.filesystem("s3", skip_instance_cache=True, use_listings_cache=False)

        def ready():
            with suppress(OSError):
                store.makedirs("team", exist_ok=True)
                store.pipe("team/ready", b"1")
                return True

        eventually(ready, 60, pause=0.5)
        yield port, store


def test_a_snapshot_travels_through_s3_whole_or_not_at_all(s3, here):
    port, store = s3
    noise = random.Random(1)
    snapshot_id = snapshot_of(
        Path("web.ragsnap"), *(exchange(str(n), noise.randbytes(1 << 20)) for n in range(40))
    )
    url = f"s3://team/snaps/web-{snapshot_id[:12]}.ragsnap"
    with scripted(breaking_after(1 << 20, port), read_first=False) as relay:
        flaky = os.environ | {"AWS_ENDPOINT_URL": relay, "AWS_MAX_ATTEMPTS": "1"}
        spawned("snapshot", "export", "web.ragsnap", "-o", "s3://team/snaps/", env=flaky, status=1)
        assert not store.exists(url)
        assert (
            ragsnap("snapshot", "export", "web.ragsnap", "-o", "s3://team/snaps/").out.strip()
            == url
        )
        assert "left nothing behind" in spawned("snapshot", "import", url, env=flaky, status=1).err
    assert list(Path("snapshots").iterdir()) == []
    assert ragsnap("snapshot", "import", url, "--json").json["id"] == snapshot_id
    assert (
        ragsnap("snapshot", "export", "web", "-o", "s3://team/snaps", "--json").json["new"] is False
    )
    assert "does not exist" in ragsnap("snapshot", "import", "s3://team/none.ragsnap", status=2).err
    assert url.rpartition("/")[2] in ragsnap("snapshot", "import", "s3://team/snaps/", status=2).err


def test_an_unpinned_object_is_checked_for_changes(s3):
    _, store = s3
    url = "s3://team/latest.ragsnap"
    for name in ("first", "second"):
        snapshot_id = snapshot_of(Path(f"{name}.ragsnap"), name)
        store.put_file(f"{name}.ragsnap", url)
        fetched, again = (ragsnap("snapshot", "show", url, "--json") for _ in range(2))
        assert fetched.json["id"] == again.json["id"] == snapshot_id
        assert ("has changed" in fetched.err, again.err) == (name == "second", "")


def test_three_replicas_behind_nginx_outlive_the_death_of_one(stack, here):
    snapshot_of(Path("web.ragsnap"), *map(str, range(1000)))
    sealed = ragsnap("snapshot", "export", "web.ragsnap").out.strip()
    replicas = [stack.enter_context(serve("--snapshot", sealed, "--quiet")) for _ in range(3)]
    front = free_port()
    ports = {"8790": front} | {f"880{n}": replica.port for n, replica in enumerate(replicas, 1)}
    documented = re.search(
        r"```nginx\n(.*?)```",
        (ROOT / "docs/how-to/sharing.md").read_text(encoding="utf-8"),
        re.DOTALL,
    )[1]
    site = re.sub(r"\b8\d{3}\b", lambda port: str(ports[port[0]]), documented)
    paths = "".join(
        f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    write(
        "nginx.conf",
        "daemon off; master_process off; pid pid; events {} "
        f"http {{ access_log off; {paths} {site} }}",
    )
    nginx = shutil.which("nginx") or "/usr/sbin/nginx"
    stack.enter_context(
        running([nginx, "-p", here, "-c", "nginx.conf", "-e", "stderr"], front, here / "nginx.log")
    )
    numbers, right = iter(range(10_000)), []

    async def client(session):
        for number in numbers:
            if number == 3000:
                assert (
                    ragsnap("status", "--proxy", replicas[0].url, "--json").json["counts"]["hit"]
                    > 500
                )
                replicas[0].process.kill()
            asked = {"query": str(number % 1000)}
            async with session.post(
                f"http://127.0.0.1:{front}/search/api/v1/search", json=asked
            ) as reply:
                right.append(await reply.read() == json.dumps({"for": asked}).encode())

    async def load():
        async with aiohttp.ClientSession() as session:
            await asyncio.gather(*(client(session) for _ in range(16)))

    asyncio.run(load())
    assert right.count(True) == 10_000 and replicas[0].process.poll() is not None
