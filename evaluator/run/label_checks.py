"""Warns of expected names that may not match what their author meant."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from ...traffic.content.lightrag import base_name
from ...traffic.urls import address, plain_name
from ..cases.load import Case
from ..matching.documents import Match, folded, loose_address, matches, names_in, own_name
from ..metrics.ranking import judge
from ..reports.model import Result
from ..reports.notices import Notice
from ..targets.base import Retrieved

_MOST_LISTED = 20
# Among shorter names, one letter's difference is more often another name than a typo.
_SHORTEST_WITH_TYPO = 5
_LONGEST_WITH_TYPO = 200
_SUFFIX = re.compile(r"\.[a-z][a-z0-9]{1,4}$")
_ENDS_A_FILE = re.compile(r"\.[a-z][a-z0-9]{1,4}(?=[\s,;|、+&'\"]|$)")
_QUOTED_LIST = re.compile(r"[\[({]\s*['\"].*['\"],?\s*[\])}]", re.DOTALL)
_SECOND_URL = re.compile(r"[\s,;|、]https?://")
# What tells the members of a series apart: `part_12`, `plan_b`, `terms_de`.
_SERIAL = re.compile(r"\d+|(?<![^\W_])[^\W\d_]{1,2}(?![^\W_])")

_EXACT = "`eval --match exact`, or `match: exact` in an experiment"


def name_warnings(
    results: Sequence[Result], match: Match, *, of_lightrag: bool
) -> Iterator[Notice]:
    """Yield the warnings about single cases."""
    for result in results:
        if result.error is None:
            yield from _doubtful_matches(result, match)
        paths = [name for name in result.expected_documents if all(map(_is_path, names_in(name)))]
        if paths and of_lightrag:
            yield Notice(
                code="name_is_path",
                text=f"{result.id}: '{paths[0]}' can never be found, "
                "since LightRAG's documents are base names.",
                values={"case": result.id, "name": paths[0]},
            )


def _is_path(name: str) -> bool:
    return "/" in name or "\\" in name


def _doubtful_matches(result: Result, match: Match) -> Iterator[Notice]:
    judgement = result.judgement(match)
    mend = "All count as expected."
    if match == "contains":
        mend = f"Spell it out, or use {_EXACT}."
    for name, files in judgement.ambiguous().items():
        examples = ", ".join(files[:3])
        yield Notice(
            code="ambiguous_name",
            text=f"{result.id}: '{name}' matches {len(files)} documents ({examples}).",
            advice=mend,
            values={"case": result.id, "name": name, "documents": len(files)},
        )
    for name, document in judgement.inside_words().items():
        yield Notice(
            code="name_inside_word",
            text=f"{result.id}: '{name}' counts as found in '{document}', inside a longer word or "
            "number.",
            advice=f"If that is wrong, use {_EXACT}.",
            values={"case": result.id, "name": name},
        )


def never_retrieved(results: Sequence[Result], match: Match) -> Iterator[Notice]:
    """List the names that no case retrieved and that look like several names or a typo."""
    case_of = _missed(results)
    if not case_of:
        return
    if match == "id":
        yield from _other_ids(results)
        return
    pool = _Pool(results, match)
    missed = [name for name in case_of if _plain(name) not in pool.names]

    several = (name for name in missed if _looks_like_several(name, pool) and not pool.has(name))
    if listed := _listing(f"'{name}' in {case_of[name]}" for name in several):
        yield Notice(
            code="several_names",
            text=f"No case retrieved these expected names, and each looks like several: {listed}.",
            advice="Write them as a list, or in a CSV cell with ; between them.",
        )
    near = _near([name for name in missed if not _looks_like_several(name, pool)], pool)
    typos = (name for name in missed if name in near and not pool.has(name))
    if listed := _listing(f"'{name}' in {case_of[name]} (near '{near[name]}')" for name in typos):
        yield Notice(
            code="name_typo",
            text=f"No case retrieved these expected names, and each looks like a typo: {listed}.",
        )


def _other_ids(results: Sequence[Result]) -> Iterator[Notice]:
    """Ids have no typos, but a target may give them in another form, such as `184.txt`."""
    judged = (name for each in results for name in (*each.expected_documents, *each.grades))
    ids = {name for each in judged for name in names_in(each)}
    retrieved = [name for each in results for name in each.retrieved_documents]
    if retrieved and ids.isdisjoint(retrieved):
        yield Notice(
            code="other_ids",
            text=f"Nothing that was retrieved is an id of the test set: it has '{min(ids)}', and "
            f"the target gave '{retrieved[0]}'.",
            advice="Have the target return the ids as they are.",
        )


def wrong_member(given: Iterable[tuple[Case, Retrieved]], match: Match) -> Iterator[Notice]:
    """Warn if documents with several names never match by the one that counts, but by another."""
    warning = None
    for case, retrieved in given:
        others = retrieved.other_names
        if judge(case.expected_documents, [each.document for each in others], match).matching:
            return
        found = judge(case.expected_documents, [each.name for each in others], match).matching
        if found and not warning:
            other = others[min(found)]
            warning = Notice(
                code="wrong_member",
                text=f"{case.id}: '{other.document}' does not count as found, though its "
                f"`{other.member}`, '{other.name}', is expected.",
                advice="Only one of a document's names is scored, "
                f"so have the target give `{other.member}` alone.",
                values={"case": case.id, "member": other.member},
            )
    if warning:
        yield warning


def _missed(results: Sequence[Result]) -> dict[str, str]:
    """Return the names that no case which expects them found, each with the first such case."""
    missed: dict[str, str] = {}
    found = set()
    for result in results:
        for name, rank in result.ranks.items():
            if rank is None:
                missed.setdefault(own_name(name), result.id)
            else:
                found.add(own_name(name))
    return {name: case for name, case in missed.items() if name not in found}


def _listing(entries: Iterable[str]) -> str:
    listed = list(islice(entries, _MOST_LISTED + 1))
    if len(listed) > _MOST_LISTED:
        listed[-1] = "and more"
    return ", ".join(listed)


def _plain(name: str) -> str:
    return folded(plain_name(name))


class _Pool:
    """All that any case retrieved, in any repeat."""

    def __init__(self, results: Sequence[Result], match: Match) -> None:
        self._match = match
        documents: list[str] = []
        for result in results:
            documents += result.retrieved_documents
            for repeat in result.repeats:
                documents += repeat.retrieved_documents
        self._texts = {each: _plain(each).replace("ı", "i") for each in dict.fromkeys(documents)}
        # The whole names under which a document could be expected.
        self.names: dict[str, str] = {}
        for document in self._texts:
            text = _plain(document)
            self.names.setdefault(text, document)
            self.names.setdefault(base_name(text), document)
            if found := address(document):
                self.names.setdefault(found.host, document)
        self.words = {
            word: document
            for name, document in self.names.items()
            for word in re.findall(r"[^\W\d_]+", name)
        }

    def has(self, name: str) -> bool:
        """Say whether the name matches any document. This reads them all, so ask it last."""
        as_text = folded(name).replace("ı", "i")
        as_address = folded(str(loose_address(name) or name)).replace("ı", "i")
        return any(
            matches(name, document, self._match)
            for document, text in self._texts.items()
            if as_text in text or as_address in text
        )


def _looks_like_several(name: str, pool: _Pool) -> bool:
    text = folded(name)
    if _QUOTED_LIST.fullmatch(text) or _SECOND_URL.search(text):
        return True
    if address(name) and len(text.split()) == 1:
        return False  # a URL may hold any separator
    if re.search(r"[;|\n\t]", text):
        return True
    suffixes = _ENDS_A_FILE.findall(text)
    # `Node.js user guide.pdf` is one name, so two suffixes alone are not enough.
    if len(suffixes) > len(set(suffixes)) or len(suffixes) == len(text.split()) > 1:
        return True
    parts = [part.strip() for part in re.split(r"[,、+&]| (?:and|und|и) ", text)]
    if len(parts) == 1:
        return False
    return len(suffixes) > 1 or all(part in pool.names or part in pool.words for part in parts)


def _near(names: Sequence[str], pool: _Pool) -> dict[str, str]:
    """Pair names with documents a slip away from them. An index spares comparing all with all."""
    index: dict[str, dict[str, list[str]]] = {}
    for name in names:
        text = _plain(name)
        series = index.setdefault(_series(text), {})
        for variant in _variants(text):
            series.setdefault(variant, []).append(name)

    near: dict[str, str] = {}
    for text, document in pool.names.items():
        if series := index.get(_series(text), {}):
            for variant in _variants(text):
                for name in series.pop(variant, ()):
                    near.setdefault(name, document)
    # A partial name, such as `polcy`, is near one word of a document.
    for word, document in pool.words.items():
        if series := index.get(_series(word), {}):
            for variant in _variants(word):
                for name in series.pop(variant, ()):
                    if name.isalpha():
                        near.setdefault(name, document)
    return near


def _series(text: str) -> str:
    serials = _SERIAL.findall(_SUFFIX.sub("", text))
    return " ".join(
        serial.lstrip("0") for serial in serials if serial.isdigit() or serial.isascii()
    )


def _variants(text: str) -> set[str]:
    """Return the bare letters of a name, with and without its suffix, and with each left out.

    Two names share one of these if a letter was added, dropped, changed or swapped.
    """
    whole, stem = _letters(text), _letters(_SUFFIX.sub("", text))
    variants = {whole}
    # One character of Chinese says about as much as two letters.
    width = len(stem) + sum(unicodedata.east_asian_width(letter) == "W" for letter in stem)
    if _SHORTEST_WITH_TYPO <= width <= _LONGEST_WITH_TYPO:
        variants.add(stem)
        variants.update(whole[:place] + whole[place + 1 :] for place in range(len(whole)))
    return variants - {""}


def _letters(text: str) -> str:
    """Drop accents, spaces and punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFD", text))
