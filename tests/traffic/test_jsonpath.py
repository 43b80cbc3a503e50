"""What must not depend on the version of the JSONPath library, because keys depend on it."""

import pytest

from ragsnap.traffic import exact_json, jsonpath, limits


@pytest.mark.parametrize(
    ("path", "document", "left", "removed"),
    [
        ("$.a", {"a": 1, "b": 2}, {"b": 2}, [1]),
        ("$..key", {"key": 1, "b": [{"key": 2, "c": 3}]}, {"b": [{"c": 3}]}, [1, 2]),
        ("$..a", {"a": {"a": 1}}, {}, [1, {}]),
        ("$[0,2]", [0, 1, 2, 3], [1, 3], [2, 0]),
        ("$[1,1]", [0, 1, 2], [0, 2], [1]),
        ("$[0,-1]", [0, 1, 2], [1], [2, 0]),
        ("$[2,-1]", [0, 1, 2], [0, 1], [2]),
        ("$[::-2]", [0, 1, 2], [1], [2, 0]),
        ("$[-1].a", [{"a": 1}, {"a": 2}], [{"a": 1}, {}], [2]),
        ("$[?@.ad == true]", [{"ad": True}, {"ad": 1}], [{"ad": 1}], [{"ad": True}]),
        ("$.ключ", {"ключ": 1, "größe": 2}, {"größe": 2}, [1]),
        ("$['a-b']", {"a-b": 1}, {}, [1]),
        ("$.a.b", {"a": "text"}, {"a": "text"}, []),
        ("$", {"a": 1}, {"a": 1}, []),
    ],
)
def test_remove_deletes_what_is_selected_and_nothing_else(path, document, left, removed):
    assert jsonpath.remove(path, document) == removed
    assert document == left


def test_remove_keeps_values_of_other_types():
    document = {"api_key": "secret", "schema": {"api_key": {"type": "string"}}}
    assert jsonpath.remove("$..api_key", document, only=lambda value: isinstance(value, str)) == [
        "secret"
    ]
    assert document == {"schema": {"api_key": {"type": "string"}}}


def test_a_credential_is_found_as_deep_as_a_request_may_be_nested():
    document = {"api_key": "secret"}
    for _ in range(limits.JSON_DEPTH - 1):
        document = {"inner": document}
    assert jsonpath.find("$..api_key", document) == ["secret"]
    assert jsonpath.remove("$..api_key", document) == ["secret"]
    assert jsonpath.find("$..api_key", document) == []


@pytest.mark.parametrize(
    ("condition", "answer", "expected"),
    [
        ("@.error && @.error != null", '{"error": "down"}', True),
        ("@.error && @.error != null", '{"error": null}', False),
        ("@.error", '{"error": false}', True),
        ("@.success == false", '{"success": 0}', False),
        ("@.code == 200", '{"code": 200.0}', True),
        ("@.code >= 400", '{"code": "500"}', False),
        ("@.errors[0]", '{"errors": []}', False),
        ("@.pages[?@.error]", '{"pages": [{}, {"error": "gone"}]}', True),
        ("match(@.code, 'a|b')", '{"code": "ab"}', False),
        ("match(@.code, 'a|b')", '{"code": "b"}', True),
        ("match(@.code, 'a|b')", '{"code": 1}', False),
        ("search(@, 'blocked')", '"you are blocked"', True),
        ("length(@.results) == 0", '{"results": []}', True),
        ("!@.results", "{}", True),
    ],
)
def test_a_condition_holds_as_the_rfc_says(condition, answer, expected):
    assert jsonpath.holds((condition,), [exact_json.loads(answer.encode())]) is expected


def test_a_service_may_have_many_conditions():
    conditions = tuple(f"@.code == {code} && @.error" for code in range(60))
    assert jsonpath.holds(conditions, [{"code": 59, "error": "down"}])
    assert not jsonpath.holds(conditions, [{"code": 60, "error": "down"}])


@pytest.mark.parametrize(
    "path", ["", "results", "$.", "$[", "$[?]", "$[?nothing(@)]", "$[99999999999999999999]"]
)
def test_what_is_no_path_is_refused_with_an_example(path):
    with pytest.raises(ValueError, match="is not a JSONPath such as"):
        jsonpath.checked(path)
