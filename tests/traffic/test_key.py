import gzip
import json
import re
from fractions import Fraction
from hashlib import sha256

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ragsnap.traffic.errors import LimitExceeded
from ragsnap.traffic.key import Matcher
from ragsnap.traffic.messages import Request
from ragsnap.traffic.upstream import Upstream, completed
from support.command import ROOT

FORM = "application/x-www-form-urlencoded"
SECRET = "sk-planted/0123456789+x"


def matcher(**rules):
    return Matcher(completed("api", Upstream.model_validate(rules)).matching())


PLAIN = matcher()


def identify(body="", kind="application/json", target="/", headers=(), using=PLAIN, method="POST"):
    data = body if isinstance(body, bytes) else body.encode("utf-8", "surrogatepass")
    return using.identify(Request("api", method, target, (("content-type", kind), *headers), data))


def key(*arguments, **options):
    return identify(*arguments, **options).key


numbers = st.builds(
    lambda digits, power: digits * Fraction(10) ** power, st.integers(), st.integers(-30, 30)
)
values = st.recursive(
    st.none() | st.booleans() | numbers | st.text(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3)
    ),
    max_leaves=8,
)


def spell(value, random):
    """One of the many texts that mean this value."""
    space = random.choice(["", " ", "\n\t"])
    if isinstance(value, dict):
        members = [
            f"{spell(name, random)}{space}:{spell(item, random)}" for name, item in value.items()
        ]
        return "{" + f",{space}".join(random.sample(members, len(members))) + "}"
    if isinstance(value, list):
        return "[" + f"{space},".join(spell(item, random) for item in value) + "]"
    if isinstance(value, Fraction):
        shift = random.randint(30, 40)
        spellings = [f"{value * 10**shift}e-{shift}", f"{value * 10**shift}.00E-{shift}"]
        return random.choice(spellings + [str(value), f"{value}.0"] * 2 * (value.denominator == 1))
    return json.dumps(value, ensure_ascii=random.random() < 0.5)


def typed(value):
    """Python thinks that True equals 1."""
    if isinstance(value, dict):
        return {name: typed(item) for name, item in value.items()}
    return [typed(item) for item in value] if isinstance(value, list) else (type(value), value)


@given(values, st.randoms(use_true_random=False))
def test_equal_json_values_have_one_key(value, random):
    assert key(spell(value, random)) == key(spell(value, random))


@given(values, values, st.randoms(use_true_random=False))
def test_unequal_json_values_never_share_a_key(one, other, random):
    assert (key(spell(one, random)) == key(spell(other, random))) == (typed(one) == typed(other))


@given(numbers, st.integers(-30, 30), st.randoms(use_true_random=False))
def test_numbers_that_differ_in_any_digit_differ(number, place, random):
    assert key(spell(number, random)) != key(spell(number + Fraction(10) ** place, random))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ('{"id":9007199254740992}', '{"id":9007199254740993}'),
        ("[0.1]", "[0.10000000000000001]"),
        ("[1e400]", "[2e400]"),
        (f"[{'1' * 5000}]", f"[{'1' * 4999}2]"),
        ('["a","b"]', '["b","a"]'),
        ('{"a":1}', '{"a":1,"b":null}'),
        ('{"a":1}', '{"a":true}'),
        ('{"a":1}', '{"a":"1"}'),
        ('{"a":1,"a":2}', '{"a":2}'),
        ('["\\ud800"]', '["\\ud801"]'),
        ('["ü"]', '["u\u0308"]'),
        ("{broken", "{broken "),
        ('{"schema":{"password":"string"}}', '{"schema":{}}'),
        ('{"properties":{"api_key":{"type":"string"}}}', '{"properties":{}}'),
    ],
    ids=lambda text: ascii(text[:30]),
)
def test_these_bodies_differ(one, other):
    assert key(one) != key(other)


def test_parameters_are_unordered_but_repeated_ones_keep_their_order():
    assert key(target="/s?a=1&b=x%20y") == key(target="/s?b=x+y&a=1")
    assert key("a=1&b=%C3%BC", FORM) == key("b=ü&a=1", FORM)
    assert key(target="/s?a=1&a=2") != key(target="/s?a=2&a=1")
    assert key(target="/s?q=%FF") != key(target="/s?q=%FE")
    assert key(target="/a%2Fb") == key(target="/a%2fb") != key(target="/a/b")


def test_only_named_headers_count():
    named = matcher(match_headers=["X-Loc-*"], ignore={"headers": ["x-loc-trace"]})
    assert key(headers=[("user-agent", "a")]) == key(headers=[("user-agent", "b")])
    assert key(headers=[("x-loc-city", "Köln")], using=named) != key(using=named)
    assert key(headers=[("x-loc-trace", "1")], using=named) == key(using=named)


def test_ignored_fields_do_not_count_but_are_stored():
    ignoring = matcher(ignore={"json": ["$.trace_id", "$.items[0,1]"], "query": "ts"})
    first = identify('{"trace_id":1,"items":[1,2,3]}', target="/?ts=1", using=ignoring)
    assert (
        first.key
        == key('{"items":[8,9,3]}', using=ignoring)
        != key('{"items":[1,2,4]}', using=ignoring)
    )
    assert b"trace_id" in first.request.body


def test_text_compares_by_bytes_and_json_sent_by_curl_by_value():
    assert key('{"a":1}', "text/plain") != key('{"a": 1}', "text/plain")
    assert key('{"a": 1}', FORM) == key('{"a":1}')


def test_a_compressed_request_matches_a_plain_one():
    assert key(gzip.compress(b'{"a":1}'), headers=[("content-encoding", "gzip")]) == key('{"a":1}')


def upload(boundary, *parts):
    body = "".join(
        f"--{boundary}\r\nContent-Disposition: form-data; {h}\r\n\r\n{text}\r\n"
        for h, text in parts
    )
    return f"{body}--{boundary}--\r\n", f"multipart/form-data; boundary={boundary}"


def test_uploads_compare_by_their_parts():
    file, note = ('name="f"; filename="отчёт.txt"', "x\r\n"), ('name="n"', "1")
    assert key(*upload("one", file, note)) == key(*upload("two", note, file))
    assert key(*upload("one", file)) != key(*upload("one", (file[0], "x\n")))
    assert key(*upload("one", file)) != key(
        *upload("one", ('name="f"; filename="отчет.txt"', file[1]))
    )


@pytest.mark.parametrize(
    "ask",
    [
        lambda secret: identify(target=f"/s?q=1&API_KEY={secret.replace('+', '%2B')}"),
        lambda secret: identify(json.dumps({"q": 1, "auth": {"api_key": secret}})),
        lambda secret: identify(json.dumps({"api_key": secret}), "text/plain"),
        lambda secret: identify(f'{{"api_key": "{secret}"}}\n{{"a": 1}}\n', "application/x-ndjson"),
        lambda secret: identify(f'{{"q":"Größe","apikey":"{secret}",}}'.encode("latin-1")),
        lambda secret: identify(*upload("b", ('name="meta"', json.dumps({"api_key": secret})))),
        lambda secret: identify(f"user=u&password={secret.replace('+', '%2B')}", FORM),
        lambda secret: identify(*upload("b", ('name="api_key"', secret), ('name="q"', "1"))),
    ],
)
def test_credentials_are_neither_keyed_nor_kept(ask):
    identity = ask(SECRET)
    assert identity.key == ask("another-key-0123456789").key
    assert "0123456789" not in repr(identity.request)
    assert PLAIN.key(identity.request) == identity.key


@pytest.mark.parametrize(
    "ask",
    [
        lambda secret: identify(
            f'{{"t":"{secret}"}}', target=f"/{secret}/s", headers=[("x-api-key", secret)]
        ),
        lambda secret: identify(
            json.dumps([secret]).replace("/", "\\/"),
            headers=[("authorization", f"Bearer {secret}")],
        ),
    ],
)
def test_a_credential_that_recurs_outside_its_place_is_keyed_but_not_kept(ask):
    identity = ask(SECRET)
    assert identity.key != ask("another-key-0123456789").key
    assert "0123456789" not in repr(identity.request)
    assert PLAIN.key(identity.request) == identity.key


def test_text_inside_a_string_is_no_place_for_a_credential():
    def lines(value):
        text = json.dumps({"text": f"use 'api_key': '{value}' or \"api_key\": \"{value}\""})
        return identify(f"{text}\n{{}}\n", "application/x-ndjson").key

    assert lines("a") != lines("b")


@pytest.mark.parametrize("depth", [129, 100_000])
def test_json_nested_past_the_limit_is_refused(depth):
    assert key('{"api_key":"x","a":' + "[" * 127 + "]" * 127 + "}")
    with pytest.raises(LimitExceeded, match="128 levels"):
        key("[" * depth + "]" * depth)


def test_the_key_is_as_the_format_page_describes_it():
    documented = re.search(
        r'```json\n(\{"headers".*)\n',
        (ROOT / "docs/reference/format.md").read_text(encoding="utf-8"),
    )[1]
    body, kind = upload("b", ('name="f"; filename="a.txt"\r\nContent-Type: text/plain', "hi"))
    request = Request("web", "POST", "/up", (("content-type", kind),), body.encode())
    assert PLAIN.identify(request).key == sha256(documented.encode()).digest()


def test_a_body_that_redaction_turns_into_json_keeps_its_key():
    identity = identify(b'{"q": 1, "api_key": "caf\xe9"}')
    assert PLAIN.key(identity.request) == identity.key


def test_ignored_text_does_not_reach_the_hash_of_a_large_upload():
    matcher = Matcher(Upstream.model_validate({"ignore": {"text": "[0-9a-f]{32}"}}).matching())

    def key(content):
        body, kind = upload("b", ('name="file"', content))
        body = body if isinstance(body, bytes) else body.encode()
        return matcher.identify(Request("api", "POST", "/", (("content-type", kind),), body)).key

    assert key("x" * 70_000) != key("y" * 70_000)
    assert key("id " + "a" * 32) == key("id " + "b" * 32)
