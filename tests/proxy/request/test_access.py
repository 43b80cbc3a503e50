import pytest

from ragsnap.proxy.runs import Plan
from ragsnap.proxy.server import Proxy
from ragsnap.traffic.errors import InputError
from support.rig import config_of, outcome

KEY = "srz_live_0123456789abcdef"


@pytest.mark.parametrize("method", ["GET", "PUT", "DELETE"])
def test_the_control_api_refuses_all_but_its_own_client(rig, method):
    token = {"Authorization": f"Bearer {rig.proxy.token}"}

    def status(headers):
        return rig.request(
            method, "/_ragsnap/runs/default", headers=headers, json={"mode": "live"}
        ).status_code

    assert (status({}), status({"Authorization": "Bearer wrong"})) == (401, 401)
    assert (
        status(token | {"Host": "rebound.example"})
        == status(token | {"Origin": "https://page.example"})
        == 403
    )
    assert rig.status()["mode"] == "record"
    assert rig.get("/_ragsnap/health").status_code == 200


@pytest.mark.parametrize(
    "name", ["../out", "../out.ragsnap", "a/b", "a\\b", "..", ".hidden", "x" * 300, "a\0b"]
)
def test_a_snapshot_name_cannot_leave_the_folder(rig, here, name):
    token = {"Authorization": f"Bearer {rig.proxy.token}"}
    reply = rig.request(
        "PUT", "/_ragsnap/runs/default", headers=token, json={"mode": "record", "snapshot": name}
    )
    assert reply.status_code == 400
    assert [file.name for file in here.rglob("*.ragsnap")] == ["s.ragsnap"]


def test_a_target_cannot_name_another_host(start, upstream, standin):
    other = standin()
    rig = start({"api": upstream.url})
    there = other.url.removeprefix("http://")
    for target in (
        f"/api//{there}/",
        f"/api@{there}/",
        f"/api?@{there}/",
        f"/api/\\{there}",
        f"{other.url}/api/x",
    ):
        rig.raw(f"GET {target}")
    assert (len(upstream.seen), other.seen) == (3, [])
    assert rig.get("/api/x", headers={"X-Ragsnap-Run": "../x"}).status_code == 400
    assert rig.get("/api/x", headers={"Host": "rebound.example"}).status_code == 403


def test_other_machines_need_an_access_key_or_open(start, upstream, here):
    with pytest.raises(InputError, match="--open"):
        Proxy(config_of(here, {}, listen="0.0.0.0:0"), Plan("replay", None))
    rig = start({"api": upstream.url}, settings={"access_key": KEY})
    assert (rig.get("/api/x").status_code, rig.get("/~wrong/api/x").status_code) == (401, 401)
    assert outcome(rig.get("/api/x", headers={"X-Ragsnap-Key": KEY})) == "recorded"
    assert outcome(rig.get(f"/~{KEY}/@run/api/x")) == "hit"
    assert KEY not in str(upstream.seen[0].headers)
