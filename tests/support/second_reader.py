"""A reader of snapshots that follows docs/reference/format.md, and uses none of ragsnap's code.

It computes the keys of JSON requests that have no query, no fractions and only top-level members
to ignore.
"""

import json
import sqlite3
import sys
from collections import Counter
from contextlib import closing
from fnmatch import fnmatchcase
from hashlib import sha256

import re2

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

ON_A_BASE = bytes.fromhex("502a4d1820000000")


class SecondReader:
    def __init__(self, path):
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as db:
            db.row_factory = sqlite3.Row
            assert db.execute("PRAGMA application_id").fetchone()[0] == 0x52534E50
            assert db.execute("PRAGMA user_version").fetchone()[0] <= 3
            self.rules = dict(db.execute("SELECT name, rules FROM upstreams ORDER BY name"))
            self.exchanges = db.execute("SELECT * FROM exchanges ORDER BY key, position").fetchall()
            self.bodies = {row["hash"]: row for row in db.execute("SELECT * FROM bodies")}

    def has_base(self, digest):
        return self.bodies[digest]["data"].startswith(ON_A_BASE)

    def body(self, digest):
        _, size, data = self.bodies[digest]
        prefix = None
        if self.has_base(digest):
            base, data = data[8:40], data[40:]
            assert not self.has_base(base)
            prefix = zstd.ZstdDict(self.body(base), is_raw=True).as_prefix
        body = zstd.decompress(data, zstd_dict=prefix)
        assert (len(body), sha256(body).digest()) == (size, digest)
        return body

    def id(self):
        answers = Counter(row["key"] for row in self.exchanges)
        lines = ["ragsnap 1", *(f"{name} {rules}" for name, rules in self.rules.items())]
        for row in self.exchanges:
            key, body = row["key"].hex(), row["body"].hex()
            fields = [key, row["position"], row["status"], body, row["headers"]]
            if (context := dict(row).get("context")) is not None:
                fields.append(context)
            if dict(row).get("runs") is not None and answers[row["key"]] > 1:
                fields.append(row["runs"])
            lines.append(" ".join(map(str, fields)))
        return sha256("".join(f"{line}\n" for line in lines).encode()).hexdigest()

    def fingerprint(self, row):
        rules = sha256(self.rules[row["upstream"]].encode()).digest()
        kind = dict(json.loads(row["request_headers"]))["content-type"].partition(";")[0]
        head = self.key(row, with_body=False)
        whole = b"\1" + sha256(rules + head + row["request_body"] + kind.encode()).digest()
        return whole[:17] + sha256(whole + row["key"]).digest()[:15]

    def replay(self, keys):
        """Yield the answers to one run's requests, in a file that has no rivals and no races."""
        states, turns = {}, Counter()
        for key in keys:
            rows = [row for row in self.exchanges if row["key"] == key]
            state = states.get(rows[0]["upstream"], "")
            by_turn = {}
            for row in rows:
                context = json.loads(row["context"] or json.dumps({"nth": row["position"]}))
                if context.get("after", "") == state:
                    by_turn[context.get("nth", 0)] = row, context
            row, context = by_turn[min(turns[key, state], max(by_turn))]
            turns[key, state] += 1
            states[row["upstream"]] = context.get("leaves", state)
            yield self.body(row["body"])

    def key(self, row, with_body=True):
        rules = json.loads(self.rules[row["upstream"]])
        headers = {}
        for name, value in json.loads(row["request_headers"]):
            if any(fnmatchcase(name, each) for each in [*rules["headers"], "x-ragsnap-repeat"]):
                headers.setdefault(name, []).append(value)
        asked = json.loads(self.body(row["request_body"]))
        kept = {name: asked[name] for name in asked if f"$.{name}" not in rules["ignore"]["json"]}
        patterns = rules["ignore"].get("text", [])
        keyed = {
            "upstream": row["upstream"],
            "method": row["method"],
            "path": _without(patterns, row["target"].decode()),
            "query": {},
            "headers": headers,
        }
        if with_body:
            keyed["json"] = _without(patterns, kept)
        return sha256(json.dumps(keyed, sort_keys=True, separators=(",", ":")).encode()).digest()


def _without(patterns, value):
    if isinstance(value, dict):
        return {name: _without(patterns, each) for name, each in value.items()}
    if isinstance(value, list):
        return [_without(patterns, each) for each in value]
    if isinstance(value, str):
        for pattern in patterns:
            value = re2.sub(pattern, "", value)
    return value
