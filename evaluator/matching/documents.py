"""When a retrieved document is the expected one."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Literal

from ...traffic.content.lightrag import base_name, document_name
from ...traffic.urls import Address, has_route, identity, plain_name
from ...traffic.urls import address as written_address

if TYPE_CHECKING:
    from publicsuffixlist import PublicSuffixList

# `id` is for the ids of a BEIR test set: two match only if they are the same string.
Match = Literal["contains", "exact", "id"]

EXACT = "exact:"  # before a name, this stands for that very document and no other
_SAME_AS = " same_as:"  # within an expected name, this leads to another name of that document
_FILE = "file:"  # after `_SAME_AS`, this leads to the whole name of a file, without its folder
_FILE_SUFFIX = re.compile(r"\.\w{1,8}$")
_MOBILE = {"m", "mobile"}

# Any letter or mark of another script may be in a host. If a letter fitted both alternatives, each
# one would double the time that it takes to refuse a name.
_LABEL = r"(?:[A-Za-z0-9_-]|[^\x00-\x7f\s])+"
_HOST = re.compile(rf"(?:{_LABEL}\.)+(?P<suffix>(?=\D){_LABEL})(?::\d+)?")
_RESERVED_DOMAINS = {"example", "internal", "invalid", "local", "localhost", "test"}
# These top-level domains end the name of a file more often than that of a site.
_FILE_TYPES = {"cab", "dot", "java", "map", "md", "mov", "ps", "pub", "py", "rs", "sh", "tf", "zip"}
_SAME_LETTER = {"I": "[Iiı]", "i": "[Ii]", "ı": "[Iı]"}


@lru_cache(maxsize=1 << 16)
def folded(text: str) -> str:
    """Return the text without case or differences of Unicode form."""
    lower = unicodedata.normalize("NFKC", text).casefold()
    # The Turkish İ folds to an i with a second dot.
    return unicodedata.normalize("NFKC", lower.replace("i\u0307", "i"))


def as_id(name: str) -> str:
    """Return the one Unicode form in which cases keep their names."""
    return unicodedata.normalize("NFC", name)


@lru_cache(maxsize=1 << 16)
def address(url: str) -> Address | None:
    """Return a URL's address, on the site's usual host if it names the mobile one.

    A mobile page has another body, so only scores join the two, and snapshots never do.
    """
    found = written_address(url)
    if found is None or _MOBILE.isdisjoint(found.host.split(".")):
        return found
    name = found.host.partition(":")[0]
    site = _sites().privatesuffix(name) or name
    labels = found.host.split(".")
    below = name.count(".") - site.count(".")  # In `m.co.uk`, the letter is the site's own name.
    kept = [label for label in labels[:below] if label not in _MOBILE]
    return found._replace(host=".".join(kept + labels[below:]))


@cache
def _sites() -> "PublicSuffixList":
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList()


def _identity(document: str) -> str:
    name, written, usual = identity(document), written_address(document), address(document)
    return usual.host + name.removeprefix(written.host) if written and usual else name


def distinct(documents: Iterable[str]) -> list[str]:
    first: dict[str, str] = {}
    for document in filter(None, map(str.strip, documents)):
        first.setdefault(_identity(document), document)
    return list(first.values())


def also_named(expected: str, other: str) -> str:
    """Return one expected name that matches what either of the two does."""
    return f"{expected}{_SAME_AS}{other}"


def file_name(expected: str) -> str | None:
    """Return the name that LightRAG has for an expected file, if that is not the expected one."""
    path = own_name(expected).removeprefix(EXACT)
    name = document_name(path)
    return name if name != path and _FILE_SUFFIX.search(path) and not address(path) else None


def with_file_name(expected: str) -> str:
    """Let `Personal/Vertrag.md` also match `Vertrag.md`, for a target that keeps no folders."""
    name = file_name(expected)
    return also_named(without_file_name(expected), _FILE + name) if name else expected


def without_file_name(expected: str) -> str:
    return expected.partition(_SAME_AS + _FILE)[0]


def names_in(expected: str) -> list[str]:
    """Return the case's own name for a document, and then those that judgements have added."""
    return expected.split(_SAME_AS)


def own_name(expected: str) -> str:
    return names_in(expected)[0]


def expected_key(expected: str) -> str:
    """Return a key that is equal for two spellings of one expected name."""
    name = own_name(expected)
    return name if name.startswith(EXACT) else str(written_address(name) or folded(name))


def distinct_expected(names: Iterable[str]) -> list[str]:
    first: dict[str, str] = {}
    for name in names:
        first.setdefault(str(address(own_name(name)) or expected_key(name)), name)
    return list(first.values())


@lru_cache(maxsize=1 << 16)
def page_key(document: str, match: Match) -> str:
    """Return what is equal for two spellings of a document, also after a spreadsheet's saving."""
    return as_id(document) if match == "id" else _identity(" ".join(document.split()))


def exact_name(document: str, match: Match) -> str:
    """Return a name that matches no other document, as `1.pdf` or a site's start page would."""
    found = address(document)
    return document if match == "id" or (found and found.page) else f"{EXACT}{document}"


@lru_cache(maxsize=1 << 16)
def loose_address(name: str) -> Address | None:
    """Return what the name means as an address. `example.org/faq` needs no scheme."""
    if found := address(name):
        return found
    found = address(f"https://{name}")
    if found is None or "@" in name.partition("/")[0] or not _HOST.fullmatch(found.host):
        return None
    return found


@cache
def _public_suffixes() -> "PublicSuffixList":
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList(accept_unknown=False, accept_encoded_idn=False, only_icann=True)


@lru_cache(maxsize=1 << 16)
def _may_be_a_file(host: str) -> bool:
    suffix = host.rpartition(".")[2]
    if suffix in _RESERVED_DOMAINS or ":" in suffix:
        return False
    return suffix in _FILE_TYPES or _public_suffixes().publicsuffix(host) is None


def _is_at(expected: str, wanted: Address, found: Address) -> bool:
    if wanted.page or has_route(expected):
        return wanted == found
    return found.host == wanted.host or found.host.endswith(f".{wanted.host}")


def is_domain(expected: str, document: str) -> bool:
    """Say whether the name matches the document as the whole site that it lies on."""
    if (found := address(document)) is None:
        return False
    name = own_name(expected)
    wanted = loose_address(name)
    return bool(wanted and not wanted.page and _is_at(name, wanted, found))


def matches(expected: str, document: str, match: Match) -> bool:
    if _SAME_AS in expected:
        return any(matches(name, document, match) for name in names_in(expected))
    if match == "id":
        return as_id(expected) == as_id(document)
    if expected.startswith(EXACT):
        return page_key(expected.removeprefix(EXACT), match) == page_key(document, match)
    if expected.startswith(_FILE) and expected == base_name(expected):
        return _is_named(expected.removeprefix(_FILE), document, "exact")
    is_url = address(expected) is not None
    found = loose_address(document) if is_url else address(document)
    if found is None:
        return _is_named(expected, document, match)
    wanted = loose_address(expected)
    if wanted is None:
        written = str(written_address(document))
        is_named = _is_named(expected, written, match) or _is_named(expected, str(found), match)
        return is_named or _is_file_of(expected, found, match)
    if _is_at(expected, wanted, found):
        return True
    # `bericht.odt` has the form of a domain, so it is tried as both.
    return not is_url and _may_be_a_file(wanted.host) and _is_file_of(expected, found, match)


def _is_file_of(expected: str, found: Address, match: Match) -> bool:
    path = found.page.partition("?")[0]
    return _is_named(expected, found.page, match) or _is_named(expected, path, match)


def _is_named(expected: str, document: str, match: Match) -> bool:
    name, text = folded(expected), folded(document)
    if "ı" in name or "ı" in text:
        return _is_named_in_turkish(expected, document, match)
    if match == "contains":
        return name in text
    return name in (text, base_name(text))


def _is_named_in_turkish(expected: str, document: str, match: Match) -> bool:
    """I is the capital of both i and ı, yet `sınır` and `sinir` are different words."""

    def folded_but_for_i(text: str) -> str:
        return "I".join(map(folded, unicodedata.normalize("NFKC", text).split("I")))

    letters = folded_but_for_i(expected)
    name = re.compile("".join(_SAME_LETTER.get(each, re.escape(each)) for each in letters))
    text = folded_but_for_i(document)
    if match == "contains":
        return bool(name.search(text))
    return bool(name.fullmatch(text) or name.fullmatch(base_name(text)))


def splits_a_word(expected: str, document: str) -> bool:
    """Say whether the name occurs only inside longer words or numbers, as `1.pdf` in `11.pdf`."""
    name = folded(expected).replace("ı", "i")
    written = unicodedata.normalize("NFKC", plain_name(document))
    if name == base_name(folded(written)):
        return False
    text, edges = "", {0}
    for word in _words(written):
        text += folded(word).replace("ı", "i")
        edges.add(len(text))
    is_whole = any(text.startswith(name, edge) and edge + len(name) in edges for edge in edges)
    return name in text and not is_whole


def _words(text: str) -> list[str]:
    """Cut at punctuation, at a change of script and at the capital in `VacationPolicy`."""
    words: list[str] = []
    for place, letter in enumerate(text):
        before, after = text[place - 1 : place], text[place + 1 : place + 2]
        is_hump = letter.isupper() and (before.islower() or after.islower())
        if before and _script(letter) and _script(letter) == _script(before) and not is_hump:
            words[-1] += letter
        else:
            words.append(letter)
    return words


@lru_cache(maxsize=1 << 12)
def _script(letter: str) -> str | None:
    """Return the first word of a letter's Unicode name, such as LATIN, CJK or THAI."""
    if letter.isdigit():
        return "DIGIT"
    if not unicodedata.category(letter).startswith(("L", "M")):
        return None
    return re.split("[ -]", unicodedata.name(letter, "UNNAMED"))[0]
