"""What must hold of each parser for any bytes, with a valid input and some words to start from."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from ragsnap.evaluator.judgements.grades import read_grades
from ragsnap.evaluator.judgements.labels import labelled_cases
from ragsnap.evaluator.judgements.sheet import Sheet, SheetRow
from ragsnap.traffic import exact_json
from ragsnap.traffic.bodies import as_text
from ragsnap.traffic.credentials.answers import redact_answer, restore_answer
from ragsnap.traffic.credentials.public import public_text
from ragsnap.traffic.credentials.values import PLACEHOLDER, Known
from ragsnap.traffic.errors import InputError, LimitExceeded
from ragsnap.traffic.inexact.clock import Moment
from ragsnap.traffic.inexact.dates import mentions
from ragsnap.traffic.inexact.outline import Tolerance, outline
from ragsnap.traffic.messages import Request, Response
from ragsnap.traffic.protocols import jsonrpc, mcp, sse
from ragsnap.traffic.upstream import Service, unaddressed

_STREAM = (("content-type", sse.MEDIA_TYPE),)
_JSON = (("content-type", "application/json"),)
_STATELESS = {"progressToken": "t", "io.modelcontextprotocol/protocolVersion": "2026-07-28"}
_KNOWN = "Zq7x/0123456789+Wv"
_SERVICE = Service("api", unaddressed(None), None, Known([_KNOWN]))
_CASES = "id,prompt,expected_documents\nq1,Größe?,a.pdf\nq2,Срок,https://example.org/a\n"


def check_sse(data):
    """A stream has the same events however it is cut, and each is read as it is written."""
    events = sse.parse(data)
    for size in (1, 2, 7):
        parser = sse.Parser()
        pieces = [data[start : start + size] for start in range(0, len(data), size)]
        assert [event for piece in pieces for event in parser.feed(piece)] == events
        parser.unfinished()
    assert sse.parse(b"".join(map(bytes, events))) == events


def check_dates(data):
    """Any text has an outline, and its dates follow each other."""
    text = as_text(data)
    found = list(mentions(text))
    assert all(0 <= each.start < each.end <= len(text) for each in found)
    assert all(one.end <= other.start for one, other in pairwise(found))
    view, moment = {"json": [text]}, Moment(1_772_366_400, 10_800)  # 2026-03-01 15:00 in Moscow
    assert len(outline(view, Tolerance(True), moment).dates) == len(found)
    outline(view, Tolerance(True, ("\n", ", ")), moment)


def check_jsonrpc(data):
    """A request is refused or can be stored. A response gets the client's id, and no other loss."""
    jsonrpc.called_tool(data)
    try:
        query = mcp.query_in(exact_json.loads(data))
    except (ValueError, LimitExceeded):
        query = None
    if query is not None:
        stored = str(query.as_stored())
        assert str(mcp.query_in(exact_json.loads(stored.encode())).as_stored()) == stored

    plain = mcp.Query("mine", "tools/list", {})
    for answer in (Response(200, (), data), Response(200, _STREAM, b"data: %s\n\n" % data)):
        stateless = mcp.addressed(answer, replace(plain, params={"_meta": _STATELESS}))
        if (result := mcp.result_in(stateless)) is not None:
            assert "resultType" in result
        if response := mcp.response_in(answer):
            got = json.loads(mcp.response_in(mcp.addressed(answer, plain)), parse_constant=str)
            assert got == json.loads(response, parse_constant=str) | {"id": "mine"}


def check_judgements(data):
    """A file is refused with a message or is read. Setting one grade changes no other."""
    cases, table = Path("cases.csv"), Path("grades.csv")
    cases.write_text(_CASES, encoding="utf-8")
    for file in (table, Path("grades.txt")):
        file.write_bytes(data)
        with suppress(InputError):
            labelled_cases(cases, "exact", file)

    def grades():
        return [(row.case, row.document, row.grade, row.same_as) for row in read_grades(table)]

    try:
        before = grades()
    except InputError:
        return
    sheet = Sheet.open(table)
    sheet.grade([SheetRow("one more", "b.pdf", grade="3")])
    sheet.save()
    assert grades() == [*before, ("one more", "b.pdf", 3, "")]


def check_vectors(data):
    """Both ways to read JSON give the same, or both refuse. `~` stands for many numbers."""

    def spellings(loads):
        try:
            value = loads(data.replace(b"~", b"0.12500000, " * 20))
            exact_json.survey(value)
        except (ValueError, LimitExceeded):
            return None
        return exact_json.dumps(value), exact_json.dumps(value, canonical=False)

    assert spellings(exact_json.loads_with_vectors) == spellings(exact_json.loads)


def check_credentials(data):
    """A stored request keeps its key and gives back its text, and so does an echo, whole or split.

    `~` stands for a secret of the environment.
    """
    text = as_text(data).replace("~", _KNOWN)
    public_text(text)
    if PLACEHOLDER in text:  # Such a digest counts as its value.
        return
    body = json.dumps({"prompt": text}).encode()
    keyed = _SERVICE.identify(Request("api", "POST", "/chat", _JSON, body), 0).identity
    assert _SERVICE.matcher.identify(keyed.request).key == keyed.key
    assert keyed.secrets.restore(keyed.request.body) == body
    deltas = [json.dumps({"delta": text[at : at + 5]}) for at in range(0, len(text), 5)]
    stream = "".join(f"data: {each}\n\n" for each in deltas).encode()
    for echo in (Response(200, _JSON, body), Response(200, _STREAM, stream)):
        stored = redact_answer(echo, _SERVICE.upstream, keyed.secrets)
        assert restore_answer(stored, keyed.secrets).body == echo.body
        assert _KNOWN.encode() not in stored.body + keyed.request.body


class Target(NamedTuple):
    check: Callable[[bytes], None]
    seeds: list[str]
    words: str  # for the fuzzer to insert, with a space between them


TARGETS = {
    "sse": Target(
        check_sse,
        ['\ufeff: hi\r\nevent: a\rid: 1\nretry: 5\ndata: {"ё": 1}\ndata\n\ndata: [DONE]\r\n\r\n'],
        "data: event: id: retry: message \r\n \n\n \ufeff \u2028 \x85",
    ),
    "dates": Target(
        check_dates,
        [
            "2026-03-01T15:00:00.5+03:00, 20260301, 3/1/26 3:00 p.m. EST",
            "So., den 1. März 2026 um 13:00 Uhr MEZ\nSun Mar 1st 12:00:00 UTC 2026",
            "воскресенье, 1-го марта 2026 г. в 15:00 МСК, 01.03.2026 (вс)",
        ],
        "Friday September августа of am Z -15:00 29:59 31.02. 0000 ſ İ ı K ᲂ ٣ ² \xa0",
    ),
    "jsonrpc": Target(
        check_jsonrpc,
        [
            '{"id":1,"method":"tools/call","params":{"name":"a","_meta":{"progressToken":1.0}}}',
            '{"jsonrpc":"2.0","id":1,"result":{"tools":[],"ttlMs":5}}',
            '{"method":"notifications/progress","params":{"progressToken":1}}',
        ],
        '"id":2, "result":1, "result":{}, "error":{}, "params":[], "params":{}, "_meta":0, '
        "initialize null NaN 1e999 \\ud800 \\u0069 \ufeff \n\ndata:",
    ),
    "judgements": Target(
        check_judgements,
        [
            "case,prompt,document,grade,same_as\nq1,Größe?,a.pdf,1,\nq1,,'=c.pdf,1,a.pdf\n",
            'Titel\r\nid;url;score;text\r\nq2;https://example.org/b?a=1;2,0;"Срок\n""1"""\r\n',
            "query-id corpus-id score\nq1 0 a%20b.pdf 2\nq2 Q0 http://example.org/ -1\n",
        ],
        "case document grade same_as history sep=; q1 q2 https:// [ ] %C2%A0 %E2%80%8B ??? \ufeff",
    ),
    "vectors": Target(
        check_vectors,
        ['{"v":[-0,1.50,~1e5,0.0,100],"s":"[~1]\\"","w":[NaN,[0.001,~-12.5E-3]]}'],
        '[~ ~1] -0, -0.0 1e999 0.00000000000000000000 99999999999999999999 NaN -Infinity \\" \\\n',
    ),
    "credentials": Target(
        check_credentials,
        [
            f"sk-{'a1' * 10}\ntvly-{'b' * 16}%20fc-{'0' * 32},AKIA{'A' * 16} ~ xoxb-{'c' * 10}",
            f'eyJ{"e" * 8}.eyJ{"f" * 8}.{"g" * 8} "api_key": "{"h1" * 9}" Bearer {"i" * 20}',
            "postgresql://alice:geheim%2B0123456789@db/app?password=a%2Fb&sig=0123456789abcdef",
            "u=https%3A%2F%2Fa%3Ab%40c%3Fapi_key%3D0123456789%252Babcdef",
            "-----BEGIN PRIVATE KEY-----\nMIIE+vQ/IBADANBg\n-----END PRIVATE KEY-----",
        ],
        "sk- AIza eyJ :// @ ?sig= &password= api_key %3A %2F %40 %25 \\u002B \\/ ~ _1to2_ ё &amp;",
    ),
}
