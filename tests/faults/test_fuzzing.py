"""Seeded mutations of valid input. A parser may refuse one with a message, and nothing worse."""

import json
import random
import time
import traceback
from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest

from ragsnap.evaluator.cases.load import load_cases
from ragsnap.evaluator.workflows.experiment_file import load_spec
from ragsnap.proxy.config import load_config
from ragsnap.store.folder import Folder
from ragsnap.store.sharing.transfer import import_
from ragsnap.store.snapshot import Snapshot
from ragsnap.store.summary import listing, summarise
from ragsnap.store.verify import verify
from ragsnap.traffic.errors import RagsnapError
from ragsnap.traffic.key import Matcher
from ragsnap.traffic.messages import Request
from ragsnap.traffic.progress import no_progress
from ragsnap.traffic.upstream import unaddressed
from support.command import ROOT, ragsnap
from support.data import FIXTURES

PIECES = [
    *(bytes([byte]) for byte in b"\0\t\r\n \"'\\{}[]:,;-#&*!|>%@?=/.$0\xff"),
    *b"null true -1 1e999 99999999999999999999999 {} [] \\ud800 \\u0000".split(),
    *b"api_key <<: &a *a !!binary --- %00 ..".split(),
    "ü я \u2028 \ufeff ² ٣".encode(),
]
VALUES = [
    None,
    True,
    -1,
    1.5,
    10**30,
    "",
    "x",
    "\ud800",
    "\0",
    "/../",
    "http://[",
    [],
    [[]],
    [None],
    {},
    {"a": None},
]


def mutated(data, chance):
    for _ in range(chance.choice([1, 1, 2, 5])):
        at, length = chance.randrange(len(data) + 1), chance.choice([0, 1, 1, 4, 20])
        other = chance.randrange(len(data) + 1)
        insert = chance.choice(
            [b"", chance.choice(PIECES), chance.choice(PIECES), data[other : other + 30]]
        )
        data = data[:at] + insert + data[at + length :]
    return data


def with_another_value(data, chance):
    """Still JSON, or JSON lines, so that the mutation gets past the syntax."""
    lines = data.splitlines() if data.startswith(b'{"ragsnap"') else [data]
    number = chance.randrange(len(lines))
    holder = root = [json.loads(lines[number])]
    key = 0
    while isinstance(node := holder[key], dict | list) and node and chance.random() < 0.9:
        holder, key = (
            node,
            chance.choice(list(node) if isinstance(node, dict) else range(len(node))),
        )
    holder[key] = chance.choice(VALUES)
    lines[number] = json.dumps(root[0]).encode()
    return b"\n".join(lines)


def keys():
    matcher = Matcher(unaddressed("firecrawl").matching())
    part = (
        b"--b\r\nContent-Disposition: form-data; name=\"%s\"; filename*=utf-8''a%%20b\r\n\r\n"
        b'{"api_key":"x"}\r\n'
    )
    document = '{"q":["ü",1.50e3,{"api_key":"0123456789abcdef"}],"origin":null}'
    bodies = {
        b"application/json": document.encode(),
        b"application/x-www-form-urlencoded": b"a=%C3%BC&password=0123456789abcdef&a",
        b"multipart/form-data; boundary=b": part % b"f" + part % b"api_key" + b"--b--\r\n",
    }
    seeds = [
        b"\n".join([kind, b"/a%2f?api_key=0123456789ab&q=1", b"Basic dTpw", body])
        for kind, body in bodies.items()
    ]

    def attempt(chance):
        *head, body = [*mutated(chance.choice(seeds), chance).split(b"\n", 3), b"", b"", b""][:4]
        kind, target, login = (line.decode("utf-8", "surrogateescape") for line in head)
        identity = matcher.identify(
            Request("a", "POST", target, (("content-type", kind), ("authorization", login)), body)
        )
        assert (
            matcher.key(identity.request) == identity.key
        )  # or `verify` would call the file damaged

    return attempt


def files(readers):
    def attempt(chance):
        name, seed, read = chance.choice(readers)
        Path(name).write_bytes(mutated(seed, chance))
        read(Path(name))

    return attempt


def configs():
    starter = (ROOT / "proxy/starter.yaml").read_bytes().replace(b"  # ", b"  ")
    rules = (
        b"upstreams:\n a:\n  url: http://h:1/b\n  price: 0,1 RUB\n"
        b"  failed: '@.a[0] == 1'\n  routes: [{path: /*}]\n"
    )
    experiment = (
        b"cases: c\nsnapshot: s\nversions:\n"
        b"- {name: a, lightrag: {top_k: 1}, matrix: {m: [1, 2]}, setup: a b}\n"
    )
    return files(
        [
            ("c.yaml", starter, load_config),
            ("c.yaml", rules, load_config),
            ("e.yaml", experiment, load_spec),
        ]
    )


def cases():
    table = (
        'Titel\nid;prompt;expected_documents;history\n1;"Größe; ""x""";a.pdf, b.pdf;["a"]\n2;b;c;\n'
    ).encode()
    return files(
        [
            (
                "c.yaml",
                (ROOT / "testcases/testcases.yaml").read_bytes()[-500:].partition(b"\n\n")[2],
                load_cases,
            ),
            ("c.csv", table, load_cases),
        ]
    )


def imports():
    sealed = (FIXTURES / "format-1.ragsnap").read_bytes()
    texts = [
        ragsnap("snapshot", "export", FIXTURES / "format-1.ragsnap", "-o", "-", "--format", f).data
        for f in ("jsonl", "har")
    ]
    texts[0] = b'{"ragsnap": 1}\n' + texts[0].partition(b"\n")[2]
    pages = {
        "created": "2026-01-01",
        "queries": [{"query": "q", "results": [{"url": "u", "content": "c"}]}],
    }
    texts += [(FIXTURES / "mitmproxy.har").read_bytes(), json.dumps(pages).encode()]
    used = [at for at, byte in enumerate(sealed) if byte]

    def attempt(chance):
        data = chance.choice([mutated, with_another_value])(chance.choice(texts), chance)
        if chance.random() < 0.3:
            data = bytearray(sealed)
            data[chance.choice(used)] = chance.randrange(256)
        Path("file").write_bytes(data)
        Path("snapshots/s.ragsnap").unlink(missing_ok=True)
        if data.startswith(b"SQLite"):
            for read in (summarise, listing):
                with suppress(RagsnapError), Snapshot(Path("file")) as foreign:
                    read(foreign)
        import_("file", "s", Folder(Path("snapshots")), {}, no_progress)
        with Snapshot(Path("snapshots/s.ragsnap")) as snapshot:
            try:
                verify(snapshot)
            except RagsnapError as error:
                raise AssertionError("an import wrote a damaged snapshot") from error

    return attempt


@pytest.mark.parametrize("seconds", [0, pytest.param(120, marks=pytest.mark.stress)])
@pytest.mark.parametrize("parser", [keys, configs, cases, imports])
def test_a_parser_refuses_with_a_message_or_succeeds(parser, seconds):
    attempt, end, findings = parser(), time.monotonic() + seconds, {}
    for seed in count():
        if seed >= 200 and time.monotonic() > end:
            break
        try:
            attempt(random.Random(seed))
        except RagsnapError:
            continue
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)
            ours = [
                frame
                for frame in place
                if "site-packages" not in frame.filename and str(ROOT) in frame.filename
            ][-1]
            findings.setdefault(
                f"{Path(ours.filename).name}:{ours.lineno} {type(error).__name__}",
                f"seed {seed}: {error!r:.200}",
            )
    assert not findings, json.dumps(findings, indent=1)
