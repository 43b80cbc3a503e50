"""A request's long arrays of numbers take a quicker way to the key, which must be the same key."""

import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ragsnap.traffic import exact_json
from ragsnap.traffic.difference import differences
from ragsnap.traffic.key import Matcher
from ragsnap.traffic.messages import Request
from ragsnap.traffic.upstream import Upstream, completed

FILLER = "0.125, " * 40
NUMBER = r"-?(0|[1-9][0-9]{0,24}|10{0,24})(\.0{0,70}[0-9]{1,20}0{0,3})?([eE][-+]?[0-9]{1,3})?"
numbers = st.from_regex(NUMBER, fullmatch=True) | st.sampled_from(["0", "-0", "0.0", "-0.0"])


def vector(seed, size=300):
    pick = random.Random(seed)
    return [pick.gauss(0, 0.02) for _ in range(size)]


def matcher(**rules):
    return Matcher(completed("api", Upstream.model_validate(rules)).matching())


def request(document):
    body = json.dumps(document).encode()
    return Request("api", "POST", "/", (("content-type", "application/json"),), body)


def spellings(parse, text):
    try:
        value = parse(text.encode())
    except ValueError:
        return None
    return exact_json.dumps(value), exact_json.dumps(value, canonical=False)


def assert_read_alike(text):
    assert spellings(exact_json.loads_with_vectors, text) == spellings(exact_json.loads, text)


@given(st.lists(numbers, min_size=1), st.lists(numbers, min_size=1))
def test_any_numbers_are_spelt_as_they_are_one_by_one(first, last):
    assert_read_alike(f'{{"v": [{",".join(first)}, {FILLER}{" ,".join(last)}\n]}}')


@pytest.mark.parametrize(
    "text",
    [
        f'["[{FILLER}1]", [{FILLER}2], "\\"[{FILLER}3]\\\\", [{FILLER}4]]',
        f'[NaN, [{FILLER}1], "NaN", -Infinity, [{FILLER}2], NaN]',
        f"[[{FILLER}1e999], [{FILLER}NaN], [{FILLER}null]]",
        *[f"[{FILLER}{end}]" for end in ("", "01", "1 2", "1.", ".5", "1,,2", "-", "+1", "\f1")],
        f"[1[{FILLER}1]]",
        f"[-[{FILLER}1]]",
        f"{{[{FILLER}1]: 2}}",
        json.dumps(vector(1, 20_000)),
    ],
    ids=lambda text: text.replace(FILLER, "…")[:40],
)
def test_what_only_looks_like_a_vector_is_read_as_ever(text):
    assert_read_alike(text)


def test_a_vector_is_not_parsed_number_by_number():
    parsed = exact_json.loads_with_vectors(request({"vector": vector(1)}).body)
    assert isinstance(parsed["vector"], exact_json.Vector)


@pytest.mark.parametrize("path", ["$.v[0]", "$.*[0]", '$.v[0,"a"]', "$[?@[0] > 5]"])
def test_a_rule_still_reaches_into_a_vector(path):
    rules = matcher(ignore={"json": [path]})
    one, other = (request({"v": [first, *vector(1)]}) for first in (6, 7))
    assert rules.identify(one).key == rules.identify(other).key
    assert matcher().identify(one).key != matcher().identify(other).key


def test_credentials_beside_a_vector_are_removed_and_its_numbers_kept():
    token = "sk-proj-0123456789abcdefghijABCDEFGHIJ"
    sent = request({"v": vector(1), "note": token, "w": vector(2), "api_key": "k" * 20})
    stored = matcher().identify(sent).request.body
    assert token.encode() not in stored
    assert json.loads(stored).keys() == {"v", "note", "w"}
    assert json.loads(stored)["w"] == vector(2)


def test_another_vector_is_one_difference_and_hides_no_other():
    views = (matcher().view(request({"vector": vector(n), "with_payload": n})) for n in (1, 2))
    assert [each.field for each in differences(*views)] == ["$.vector", "$.with_payload"]
