"""A word is found wherever it stands in a long text, though that is searched in blocks."""

from ragsnap.traffic.patterns import _BLOCK_BYTES, holds_any

WORDS = ("web_search", "поиск в сети")


def test_a_word_is_found_across_the_end_of_a_block():
    plain = b"." * (3 * _BLOCK_BYTES)
    assert not holds_any(plain, WORDS)
    for word in WORDS:
        for at in (0, *range(_BLOCK_BYTES - 30, _BLOCK_BYTES + 2), len(plain)):
            assert holds_any(plain[:at] + word.encode() + plain[at:], WORDS)
