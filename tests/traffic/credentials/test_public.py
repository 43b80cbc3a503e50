import pytest

from ragsnap.traffic.credentials.public import (
    public_text,
    public_value,
    public_words,
    secret_values,
)

KEY = "k3y+0123/456789abc"
HIDDEN = "RAGSNAP_REDACTED"


@pytest.mark.parametrize(
    "template",
    [
        "401 Client Error for url: https://api.example/s?q=1&api_key={}",
        "Max retries exceeded with url: /s?API-KEY={}&q=1 (refused)",
        "cannot reach postgres://{}@db.example/x",
        "python run.py --api-key={} --top 3",
        "got {{'api_key': '{}', 'n': 3}}",
        "Authorization: Bearer {}",
        "https://maps.example/?key={}",
    ],
)
def test_a_credential_in_a_message_is_hidden_and_the_rest_is_kept(template):
    secret = "user:geheim" if "postgres" in template else KEY
    assert public_text(template.format(secret)) == template.format(HIDDEN)


@pytest.mark.parametrize(
    "text", ["wrong api_key: check it", "?key=colour&max_tokens=100", "Größe: 12 см", "a:b@c"]
)
def test_ordinary_text_is_left_alone(text):
    assert public_text(text) == text


def test_a_known_value_is_hidden_in_any_spelling():
    assert public_text("bad k3y%2b0123%2F456789abc!", [KEY]) == f"bad {HIDDEN}!"


def test_a_value_loses_its_credentials_at_any_depth():
    value = {"top_k": 3, "llm": {"API_KEY": ["x"], "note": f"with {KEY}"}, "tavily_key": KEY}
    assert public_value(value) == {
        "top_k": 3,
        "llm": {"API_KEY": [HIDDEN], "note": f"with {HIDDEN}"},
        "tavily_key": HIDDEN,
    }
    assert secret_values({"OPENAI_API_KEY": KEY, "HOME": "/home/user1234567"}) == [KEY]


def test_the_word_after_a_credentials_flag_is_hidden_however_short():
    command = [
        "rag",
        "--api-key",
        "abc123",
        "--password",
        "x",
        "--key",
        "colour",
        "--q",
        "{prompt}",
    ]
    hidden = [
        word for word, shown in zip(command, public_words(command), strict=True) if word != shown
    ]
    assert hidden == ["abc123", "x"]
