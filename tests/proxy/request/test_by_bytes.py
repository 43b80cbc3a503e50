"""Looking a request up by its bytes gives what parsing it gives, whatever the file holds."""

import json
import random
import shutil
from dataclasses import replace
from datetime import datetime
from hashlib import sha256
from pathlib import Path

import pytest

from ragsnap.proxy.control import calls
from ragsnap.proxy.request import keys
from ragsnap.store.served.snapshot import ServedSnapshot
from ragsnap.store.snapshot import Snapshot
from ragsnap.traffic import shortcuts
from ragsnap.traffic.credentials.values import Known
from ragsnap.traffic.messages import Request
from ragsnap.traffic.protocols import batch_keys
from ragsnap.traffic.protocols.batch import Batch
from ragsnap.traffic.upstream import Service, Upstream, completed
from support.batches import Batching
from support.command import ragsnap
from support.format_1 import downgrade
from support.rig import outcome, sql

CHAT, EMBED = "/v1/chat/completions", "/v1/embeddings"
JSON = "application/json"
FILLER = "Größe und размер des Berichts. " * 70
PLAIN_THEN = "harmless-when-recorded-0123"  # Some readers know it as a secret.
KEY = "sk-" + "a1B2" * 6
WORDS = ["", "", "", "eins", "два", PLAIN_THEN, KEY, "sk-learn-in-2026-for-beginners", "trace-17"]
WORDS += ["api_key\u0431abcdefghijklmnop", 'a "/" \\ \x7f \U0001f600', "ragsnap: an item goes here"]
MEMBERS = [{}, {}, {}, {"user": "u1"}, {"api_key": "in-the-body-0123"}, {"own": "own-0123456789"}]
QUERIES = ["", "", "", "?v=1", "?api_key=in-the-query-0123", f"?note={KEY}"]
HEADERS = {
    "authorization": [None, "Bearer one-key-0123456789", f"Bearer {PLAIN_THEN}"],
    "accept": [None, JSON, "text/x-other"],
    "cookie": [None, None, "session=a1b2c3d4e5f6g7"],
    "x-tenant": [None, None, None, "a"],
    "content-type": [JSON, JSON, JSON, f"{JSON}; charset=utf-8", "text/plain"],
}
RULES = [
    {},
    {"match_headers": ["x-tenant", "accept"]},
    {"ignore": {"json": ["$.user"], "query": ["v"], "text": ["trace-[0-9]+"]}},
    {"ignore": {"json": ["$.input[?@ == 'eins']"]}},
    {"ignore": {"json": ["$.input[0]"]}},
    {"credentials": {"json": ["$.own"], "headers": ["x-tenant"]}},
    {"preset": "none"},
]


def some_headers(pick):
    chosen = {name: pick.choice(values) for name, values in HEADERS.items()}
    return tuple((name, value) for name, value in chosen.items() if value)


def some_request(pick, path=CHAT):
    texts = [pick.choice(WORDS) + pick.choice(["", f" {FILLER}"]) or "x" for _ in range(3)]
    messages = [{"role": "user", "content": text} for text in [*texts, FILLER]]
    document = {"input": texts} if path == EMBED else {"messages": messages}
    body = json.dumps({"model": "m", **document, **pick.choice(MEMBERS)}, ensure_ascii=False)
    if pick.random() < 0.2:
        body = body.replace("sk-", "\\u0073k-")
    return Request("openai", "POST", path + pick.choice(QUERIES), some_headers(pick), body.encode())


def service_with(rules, stored=None, known=()):
    local = completed("openai", Upstream.model_validate(rules))
    return Service("openai", local, stored, Known(known))


def essence(keyed, text):
    return keyed.key, keyed.request, keyed.secrets.scrub(text)


@pytest.mark.parametrize("rules", RULES)
def test_a_fingerprint_leads_to_what_parsing_gives(rules):
    pick, found = random.Random(str(rules)), 0
    recorder = service_with(rules)
    readers = [service_with(each, recorder.stored) for each in (rules, *RULES)]
    readers += [service_with(rules, recorder.stored, [PLAIN_THEN])] * 3
    for _ in range(80):
        request, repeat = some_request(pick), pick.choice([0, 0, 1])
        keyed = recorder.identify(request, repeat).identity
        derived = shortcuts.derive(keyed.key, keyed.request, recorder.stored).fingerprint
        assert shortcuts.sealed_fingerprint(keyed, recorder.stored) in (derived, None)
        for reader in readers:
            asked = pick.choice([request, replace(request, headers=some_headers(pick))])
            turn = pick.choice([repeat, repeat, 2])
            head = shortcuts.Head.of(reader, replace(asked, body=b""), turn)
            whole = head and head.fingerprint(sha256(asked.body).digest())
            is_stored = whole and shortcuts.sealed(whole, keyed.key) == derived
            if is_stored and (short := head.identify(asked.body, keyed.key)):
                long, text = reader.identify(asked, turn), " ".join(WORDS).encode()
                assert short.keys == long.keys
                assert essence(short.identity, text) == essence(long.identity, text)
                found += 1
    assert found > 10


@pytest.mark.parametrize("rules", RULES[:-1])
def test_items_have_the_keys_of_requests_for_them_alone(rules):
    pick = random.Random(str(rules))
    matchers = [service_with(rules, known=known).matcher for known in ([], [PLAIN_THEN])]
    shape = service_with(rules).batch(Request("openai", "POST", EMBED))
    for _ in range(120):
        matcher = pick.choice(matchers)
        whole = matcher.identify(some_request(pick, EMBED))
        if (batch := Batch.of(whole.request, shape)) is None:
            continue  # A digest has cut an escape in two, and such a batch stays whole.
        alone = [matcher.identify(batch.with_items([item])) for item in batch.items]
        keyed = batch_keys.keyed_items(matcher, whole, batch, shape)
        assert [(e.key, e.request) for e in keyed] == [(e.key, e.request) for e in alone]


def answer(seen):
    if seen.path.endswith("embeddings"):
        return Batching()(seen)
    return {"choices": [{"message": {"content": sha256(seen.body).hexdigest()}}]}


def send(rig, request):
    return rig.post(f"/openai{request.target}", content=request.body, headers=request.headers)


def converse(rig, requests):
    for repeat, share in enumerate([requests, requests[:3]]):
        rig.control.send(calls.restart_itemised("default", repeat, {}, "0a"))
        for request in share:
            reply = send(rig, request)
            yield (
                reply.status_code,
                outcome(reply),
                reply.headers.get("x-ragsnap-match"),
                reply.text,
            )


def plain_chat(text):
    body = json.dumps({"model": "m", "messages": [{"role": "user", "content": f"{text} {FILLER}"}]})
    return Request("openai", "POST", CHAT, (("content-type", JSON),), body.encode())


def rewritten(*command):
    def change(file, _):
        ragsnap("snapshot", *(str(word).format(file) for word in command))
        return "copy"

    return change


def through_jsonl(file, _):
    ragsnap("snapshot", "export", file, "-o", "out.jsonl")
    text = Path("out.jsonl").read_text(encoding="utf-8")
    assert "fingerprint" not in text and "outline" not in text
    ragsnap("snapshot", "import", "out.jsonl", "--name", "copy")
    return "copy"


def without_items(file, _):
    ragsnap("snapshot", "forget", file, "--path", EMBED, "--yes")


def swapped(column):
    def change(file, pick):
        rows = sql(file, f"SELECT key, {column} FROM exchanges WHERE fingerprint NOT NULL")
        (one, first), (other, second) = pick.sample(rows, 2)
        for key, value in ((one, b"aside"), (other, first), (one, second)):
            where = b"aside" if column == "key" and value is second else key
            sql(file, f"UPDATE exchanges SET {column} = ? WHERE key = ?", value, where)

    return change


def altered(statement):
    def change(file, _):
        sql(file, statement)

    return change


CHANGES = {
    "as recorded": altered("SELECT 1"),
    "rekey": rewritten("rekey", "{}", "--into", "copy", "--config", "other.yaml"),
    "merge": rewritten("merge", "{}", "{}", "--into", "copy"),
    "import": through_jsonl,
    "forget": without_items,
    "format 1": lambda file, _: downgrade(file),
    "no shortcuts": altered(
        "UPDATE exchanges SET outline = NULL, fingerprint = 7 WHERE key < x'80'"
    ),
    "a later method": altered("UPDATE exchanges SET outline = x'0207' WHERE outline > x'01'"),
}
DAMAGE = {
    "other keys": swapped("key"),
    "other requests": swapped("request_body"),
    "other fingerprints": swapped("fingerprint"),
    "other rules": altered(
        """UPDATE upstreams SET rules = replace(rules, '"$.user"', '"$.model"')"""
    ),
    "broken bodies": altered("UPDATE bodies SET data = x'00' WHERE rowid % 5 = 0"),
}


async def _nothing(*_):
    return None


@pytest.mark.parametrize("change", CHANGES | DAMAGE)
def test_a_proxy_answers_and_logs_the_same_with_and_without_shortcuts(
    change, start, upstream, monkeypatch
):
    pick, upstream.answer = random.Random(change), answer
    rules = {"url": upstream.url, "ignore": {"json": ["$.user"]}}
    Path("other.yaml").write_text(json.dumps({"upstreams": {"openai": RULES[2]}}), "utf-8")
    requests = [plain_chat(text) for text in ("eins", "два", "drei", PLAIN_THEN)]
    requests += [some_request(pick, path) for path in (CHAT, CHAT, CHAT, EMBED, EMBED)]
    recorder = start({"openai": rules})
    list(converse(recorder, [*requests, plain_chat(f"It is {datetime.now():%Y-%m-%d %H:%M}.")]))
    shutil.copy(recorder.file, file := recorder.file.with_stem("changed"))
    name = (CHANGES | DAMAGE)[change](file, pick) or "changed"

    monkeypatch.setenv("OPENAI_API_KEY", PLAIN_THEN)
    requests += [replace(each, headers=some_headers(pick)) for each in requests[:3]]
    if change not in DAMAGE:  # Without its index, `clock` would read each damaged request.
        requests.append(plain_chat(f"It is {datetime.now():%d.%m.%Y %H:%M}."))
    by_bytes, found = keys._by_bytes, []

    async def counted(*arguments):
        found.append(await by_bytes(*arguments))
        return found[-1]

    def replayed():
        events = []
        rig = start({"openai": rules}, "replay", name, observer=events.append)
        replies = list(converse(rig, requests))
        assert PLAIN_THEN not in repr([events, replies, rig.control.problems("default")])
        return [
            (*reply, e.key, e.request, e.problem) for reply, e in zip(replies, events, strict=True)
        ]

    monkeypatch.setattr(keys, "_by_bytes", counted)
    short = replayed()
    monkeypatch.setattr(keys, "_by_bytes", _nothing)
    monkeypatch.setattr(ServedSnapshot, "read_ahead", _nothing)
    monkeypatch.setattr(batch_keys, "_by_template", lambda *_: None)
    monkeypatch.setattr(Snapshot, "has_all_outlines", lambda *_: False)
    for one, other in zip(short, replayed(), strict=True):
        assert one == other
    if change not in DAMAGE:
        assert all(found[:3]) or change in ("format 1", "no shortcuts")
        assert short[len(requests) - 1][1:3] == ("hit", "clock")
        ragsnap("snapshot", "verify", name)


@pytest.fixture
def forged(start, upstream):
    """A file whose fingerprint for the first request leads to the second's answer."""
    upstream.answer = answer
    rig = start({"openai": upstream.url})
    first, second = plain_chat("eins"), plain_chat("zwei")
    right, _ = (send(rig, each).text for each in (first, second))
    shutil.copy(rig.file, file := rig.file.with_stem("forged"))
    service = rig.proxy.run.services["openai"]
    head = shortcuts.Head.of(service, replace(first, body=b""), 0)
    key = service.identify(second, 0).identity.key
    false = shortcuts.sealed(head.fingerprint(sha256(first.body).digest()), key)
    sql(file, "UPDATE exchanges SET fingerprint = CASE WHEN key = ? THEN ? END", key, false)
    return file, first, right


def test_verify_finds_a_false_shortcut_and_a_copy_drops_it(forged):
    file, *_ = forged
    assert "does not match its fingerprint" in ragsnap("snapshot", "verify", file, status=1).err
    ragsnap("snapshot", "export", file, "-o", "copy.ragsnap")
    ragsnap("snapshot", "verify", "copy.ragsnap")
    sql(file, "UPDATE exchanges SET fingerprint = NULL, outline = x'0155'")
    assert "does not match its outline" in ragsnap("snapshot", "verify", file, status=1).err


def test_a_false_fingerprint_reaches_neither_a_pinned_file_nor_another(forged, start):
    file, request, right = forged
    rig = start({}, "replay", "forged")
    send(rig, request)
    rig.switch("replay", "s")
    assert send(rig, request).text == right
    with Snapshot(file) as snapshot:
        rig.switch("replay", f"forged@{snapshot.id()[:12]}")
    assert send(rig, request).text == right
