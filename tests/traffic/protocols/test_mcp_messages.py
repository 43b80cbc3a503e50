import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ragsnap.traffic.messages import Request
from ragsnap.traffic.protocols import jsonrpc, mcp
from ragsnap.traffic.upstream import Upstream, completed

NAMES = st.sampled_from(["id", "a", '"id":', "}"])
VALUES = st.recursive(
    st.none() | st.integers() | st.text(' "{}:,\\idя'),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=3),
)


@given(st.dictionaries(NAMES, VALUES), VALUES, st.sampled_from([None, 2]))
def test_setting_a_member_changes_no_other(message, value, indent):
    changed = jsonrpc.with_member(json.dumps(message, indent=indent), ("id",), value)
    assert json.loads(changed) == message | {"id": value}


def test_of_a_repeated_member_the_one_that_clients_read_is_set():
    text = '{"id": 1, "params": null, "id": 2, "params": {"a": 1}}'
    changed = jsonrpc.with_member(jsonrpc.with_member(text, ("id",), "x"), ("params", "a"), 5)
    assert json.loads(changed) == {"id": "x", "params": {"a": 5}}


def test_an_answer_keeps_its_spelling_when_it_gets_another_id():
    result = '{"id": 7, "n": 0.10000000000000000001, "t": "ё\\u00e4"}'
    text = '{"result": ' + result + ', "jsonrpc": "2.0", "id": %s}'
    answer = mcp.addressed(mcp.as_json(text % 7), mcp.Query("x", "tools/call", {}))
    assert answer.body.decode() == text % '"x"'


@pytest.mark.parametrize(
    ("tool", "expected"),
    [("find_page", True), ("tavily_search", True), ("delete", False), ("status", False)],
)
def test_only_declared_tools_that_are_not_polled_are_read_only(tool, expected):
    tools = [
        {"name": "find_*", "read_only": True},
        {"name": "status", "read_only": True, "kind": "sequence"},
    ]
    rules = completed("mcp", Upstream.model_validate({"tools": tools}))
    body = str(mcp.Query(1, "tools/call", {"name": tool})).encode()
    assert rules.is_read_only(Request("mcp", "POST", "", (), body)) is expected
