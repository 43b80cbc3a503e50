import itertools
from dataclasses import replace
from hashlib import sha256
from pathlib import Path, PureWindowsPath

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ragsnap.store.rows import stored_form
from ragsnap.store.schema import uri
from ragsnap.store.snapshot import Snapshot
from ragsnap.store.verify import verify
from ragsnap.traffic.errors import DamagedSnapshot
from ragsnap.traffic.messages import Response
from support.data import FIXTURES
from support.rig import sql
from support.snapshots import exchange, snapshot_of


def test_the_id_does_not_depend_on_order_or_time(here):
    names = itertools.count()

    @given(
        st.lists(st.text(max_size=5), unique=True, max_size=6), st.randoms(use_true_random=False)
    )
    def check(queries, random):
        shuffled = [
            exchange(query, at=random.randrange(10**9))
            for query in random.sample(queries, len(queries))
        ]
        assert snapshot_of(here / f"{next(names)}", *queries) == snapshot_of(
            here / f"{next(names)}", *shuffled
        )

    check()


def test_the_id_depends_on_all_that_decides_a_replay(here):
    one, two = exchange("q", b"1"), exchange("q", b"2", position=1)
    variants = [
        [one],
        [exchange("r", b"1")],
        [exchange("q", b"2")],
        [exchange("q", b"1", status=201)],
        [replace(one, answer=Response(200, (), b"1"))],
        [one, two],
        [replace(two, position=0), replace(one, position=1)],
    ]
    assert len({snapshot_of(here / str(n), *each) for n, each in enumerate(variants)}) == len(
        variants
    )


def test_a_stray_line_break_in_a_row_is_damage_and_gives_no_id(here):
    snapshot_of(path := here / "s.ragsnap", exchange("a"))
    sql(path, "UPDATE exchanges SET headers = '[' || char(12) || ']'")
    with Snapshot(path) as snapshot, pytest.raises(DamagedSnapshot):
        snapshot.id()


def test_what_is_written_is_what_is_found(here):
    snapshot_of(here / "s", written := exchange("Größe"))
    with Snapshot(here / "s") as snapshot:
        assert snapshot.find(written.key) == stored_form(written)
        assert list(snapshot.exchanges()) == [written]


def test_requests_gives_the_first_answer_of_each_request(here):
    snapshot_of(here / "s", exchange("q", b"1"), exchange("q", b"22", position=1), "r")
    with Snapshot(here / "s") as snapshot:
        firsts = [entry for entry in snapshot.entries() if entry.position == 0]
        assert len(firsts) == 2
        assert list(snapshot.requests()) == firsts
        assert list(snapshot.requests("another")) == []


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        (r"\\server\share\s.ragsnap", "file:////server/share/s.ragsnap?mode=ro"),
        (r"C:\my files\#1.ragsnap", "file:///C:/my%20files/%231.ragsnap?mode=ro"),
    ],
)
def test_a_windows_path_becomes_a_uri_without_an_authority(path, expected):
    assert uri(PureWindowsPath(path), "ro") == expected


@pytest.mark.parametrize("name", ["a?mode=rw", "a#b", "100%41", "my files", "Снимок"])
def test_a_snapshot_opens_whatever_its_path_holds(here, name):
    (here / name).mkdir()
    path = here / name / f"{name}.ragsnap"
    snapshot_id = snapshot_of(path, "q")
    # Two leading slashes are how the path of a share reaches SQLite.
    for spelling in (path, path.relative_to(here), Path(f"/{path}")):
        with Snapshot(spelling) as snapshot:
            assert snapshot.id() == snapshot_id


def test_two_recordings_of_the_same_answers_have_one_id(rig, upstream):
    upstream.answer = lambda seen: {"at": seen.path}
    ids = set()
    for order in ("abc", "cab"):
        rig.switch("record", order)
        for path in order:
            rig.get(f"/api/{path}")
        ids.add(rig.status()["snapshot"]["id"])
    assert len(ids) == 1


def test_the_format_1_fixture_opens_with_its_id_and_replays(start):
    path = FIXTURES / "format-1.ragsnap"
    with Snapshot(path) as snapshot:
        assert (verify(snapshot), snapshot.id()) == (
            6,
            "9a5440294b80641323ff26ee25f99631c5c554e35b6edb12aa89ecefae1dc31c",
        )
    rig = start({}, "replay", str(path))
    assert (
        rig.post(
            "/search/api/v1/search?b=2&a=1", json={"num": 5.0, "query": "Größe отпуска"}
        ).json()["call"]
        == 1
    )
    assert rig.post("/search/api/v1/read", json={"url": "https://dead.example"}).status_code == 404
    assert [rig.get("/search/api/v1/deep?ticket=1").json()["call"] for _ in range(3)] == [3, 4, 4]
    assert rig.post("/search/form", data={"q": "ü"}).json()["call"] == 5
    assert (
        rig.post("/search/upload", files={"f": ("a.bin", b"\xff\0", "image/png")}).content
        == b"data: \xff\n\n"
    )


def test_the_id_is_as_the_format_page_describes_it(here):
    snapshot_id = snapshot_of(
        here / "s", "other", *(exchange("poll", b"%d" % n, position=n) for n in range(12))
    )
    lines = [
        "ragsnap 1",
        *(
            f"{name} {rules}"
            for name, rules in sql(here / "s", "SELECT name, rules FROM upstreams")
        ),
    ]
    rows = sorted(sql(here / "s", "SELECT key, position, status, body, headers FROM exchanges"))
    lines += [
        f"{key.hex()} {position} {status} {body.hex()} {headers}"
        for key, position, status, body, headers in rows
    ]
    assert sha256("".join(f"{line}\n" for line in lines).encode()).hexdigest() == snapshot_id
