import pytest

from ragsnap.proxy import Receipt
from ragsnap.proxy.control import calls

RECEIPT_KEYS = {
    *("run", "mode", "modes", "approximate", "models", "snapshot", "counts", "upstreams"),
    *("answers", "provisional", "oldest", "newest", "evidence", "hosts", "warnings"),
    *("problems", "unfinished", "matched", "batches", "strays", "unrecorded", "redirects"),
}


@pytest.fixture
def ask(rig):
    """Call a route of the run `job`, which has had one hit and the same miss twice."""
    rig.get("/api/x?q=alt")
    rig.switch("replay")
    rig.control.send(calls.restart_itemised("job", 0, {}, "a1"))
    for query in ("alt", "neu", "neu"):
        rig.get(f"/@job/api/x?q={query}")
    token = {"Authorization": f"Bearer {rig.proxy.token}"}
    return lambda method, below="": rig.request(
        method, f"/_ragsnap/runs/job{below}", headers=token
    ).json()


def test_every_route_gives_a_receipt_with_the_same_keys(ask):
    receipt = ask("GET")
    assert receipt.keys() == RECEIPT_KEYS | {"items", "failures", "steps"}
    assert ask("GET", "/settled") == receipt
    assert ask("GET", "/problems") == {"problems": receipt["problems"]}
    assert ask("PUT").keys() == RECEIPT_KEYS | {"notes", "ended", "stamp"}
    assert ask("DELETE").keys() == RECEIPT_KEYS


def test_a_receipt_is_the_same_after_its_trip_through_json(ask, rig, loop):
    receipt = Receipt.from_json(ask("GET"))
    assert receipt == loop.run(rig.proxy.runs.named("job").receipt())
    (miss,) = receipt.problems
    assert (miss.count, receipt.misses) == (2, (miss.message,))
    assert str(miss.nearest.differences[0]).endswith('recorded "alt", asked "neu"')
    assert [item.upstream for item in receipt.items] == ["api"]


def test_a_receipt_of_an_older_proxy_or_a_newer_one_is_read(ask):
    data = ask("GET") | {"unknown": 1}
    del data["problems"], data["unfinished"]
    assert Receipt.from_json(data).counts["miss"] == 2
