import pytest
from hypothesis import given
from hypothesis import strategies as st

from ragsnap.traffic.protocols.sse import Event, Parser, parse


@pytest.mark.parametrize(
    ("body", "events"),
    [
        (b"data: a\ndata:b\ndata\ndata:  c\n\n", [Event("a\nb\n\n c")]),
        (b"data: a\r\rdata: b\r\ndata: c\r\n\r\n", [Event("a"), Event("b\nc")]),
        (b"\xef\xbb\xbfdata: a\n\n\xef\xbb\xbfdata: b\n\n", [Event("a")]),
        (b": ping\n\ndata: a\n: data: b\nData: c\n\n", [Event("a")]),
        (b"event: lost\n\ndata: a\n\ndata: unfinished\n", [Event("a")]),
        (b"event: e\nid: 7\nretry: 30\ndata:\n\n", [Event("", "e", "7", 30)]),
        (b"id: \0\nretry: soon\ndata: \xff\n\n", [Event("\ufffd")]),
        ("data: я\u2028\x85\x0cü\n\n".encode(), [Event("я\u2028\x85\x0cü")]),
    ],
)
def test_a_stream_is_read_as_the_standard_says_wherever_it_is_cut(body, events):
    assert parse(body) == events
    parser = Parser()
    assert [event for byte in body for event in parser.feed(bytes([byte]))] == events


@given(st.text(st.characters(codec="utf-8", exclude_characters="\r")))
def test_an_event_is_read_as_it_was_written(data):
    events = [Event(data), Event(data, "note", "1", 5)]
    assert parse(b"".join(map(bytes, events))) == events


def test_a_type_cannot_smuggle_in_a_field():
    with pytest.raises(ValueError, match="line break"):
        bytes(Event("", "a\ndata: b"))
