from ragsnap.traffic.text import printable


def test_printed_text_cannot_steer_a_terminal():
    assert printable("ä\x1b[2J\nя") == "ä\\x1b[2J\\nя"
