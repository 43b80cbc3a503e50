"""Escapes text for a pull request, where GitHub and GitLab act on more than Markdown.

No escape stops them from notifying `@name` or linking `#12` and `www.example.org`. Code does.
"""

import re

from ...traffic.text import printable

# A table's cell ends at `|` even in code, and code ends at a backtick, so neither goes into it.
_CODE = r"(?<!\S)`[^`|]+`(?=[.,:;)]{0,4}(?: |$))"
# A request's body, whole or cut short, stays in one piece. It ends where the sentence goes on.
_JSON = r"""(?<!\S)\[?\{"[^`|]{1,600}?[}\]…](?=[.,:;)]{0,2}(?:$| [^\W\d_]))"""
_PIECES = re.compile(f"({_CODE}|{_JSON}|[ |`])")
_EDGES = re.compile(r"""([("'“„«]*)(.*?)([)"'”“».,:;?!…]{0,4})""")
_PLAIN = re.compile(r"[-+]?(?:[^\W_]|[.,'’=/-]|(?<=[^\W_])_(?=[^\W_]))*%?|\d\d:\d\d|\W\ufe0f?")
_REFERENCE = re.compile(r"www\.|[0-9a-f]{7}|[a-z]-\d|^/", re.IGNORECASE)  # as in GH-12
_LIST = re.compile(r"^[-+=](?![\d.])|^\d+[.)](?!\S)")
_SIGNS = re.compile(r"[\\`*_\[\]|#~$<>&]")


def inert(text: str) -> str:
    """Return the text as one line, with each word that is not known to be plain set as code."""
    line = "".join(map(_word, _PIECES.split(printable(" ".join(text.split())))))
    return _LIST.sub(lambda found: f"{found[0][:-1]}\\{found[0][-1]}", line)


def _word(word: str) -> str:
    if word.startswith("`"):  # Our own sentences set commands as code.
        return "&#96;" if word == "`" else word
    if word.startswith(('{"', '[{"')):
        return f"`{word}`"
    found = _EDGES.fullmatch(word)
    assert found is not None  # It fits any line.
    start, middle, end = found.groups()
    if _PLAIN.fullmatch(middle) and not _REFERENCE.search(middle):
        return _SIGNS.sub(r"\\\g<0>", word)
    return f"{start}`{middle}`{end}"
