"""`ragsnap pool`: the pages in some reports that nobody has judged, as rows to grade."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from hashlib import sha256
from math import fsum, log2
from pathlib import Path

from ...proxy.config import Config
from ...store.documents import PageText, TextKind
from ...store.lock import editing
from ...store.snapshot import Snapshot
from ...traffic.errors import InputError
from ...traffic.text import count, first_few, printable, shorten
from ...traffic.urls import identity
from ..cases.load import clean
from ..matching.documents import EXACT, Match, own_name, page_key
from ..metrics.ranking import judge
from ..reports.base import Record
from ..reports.find import Saved, find_reports, find_snapshots
from ..reports.model import Result
from ..targets.spec import TargetSpec
from .cells import spelt_out
from .sheet import Sheet, SheetRow
from .texts import best_text, frozen_texts, same_text

_log = logging.getLogger("ragsnap")


class Pooled(Record):
    path: str
    reports: int
    added: int  # rows
    ungraded: int  # rows of the whole file
    graded: int


@dataclass(slots=True)
class _Page:
    case: Result
    key: str
    expected: dict[str, set[PageText]]  # the texts of the documents that the case expects
    spellings: set[str] = field(default_factory=set)
    texts: set[PageText] = field(default_factory=set)
    weights: dict[int, float] = field(default_factory=dict)  # by report; a top rank weighs most

    def priority(self, reports: int) -> tuple[float, float, bytes]:
        """Put first the pages on which the reports differ most, and shuffle among equals."""
        least = min(self.weights.values()) if len(self.weights) == reports else 0.0
        most = max(self.weights.values())
        # Each page matters less to a case that expects many.
        decisive = (most - least) / (len(self.case.expected_documents) + 1)
        lot = sha256(ascii((self.case.id, self.key)).encode()).digest()
        return -round(decisive, 9), -round(most, 9), lot

    def same_as(self) -> str:
        """Return the expected document that has this page's text, if just one has."""
        alike = [name for name, texts in self.expected.items() if same_text(self.texts, texts)]
        return alike[0] if len(alike) == 1 else ""

    def entry(self) -> SheetRow:
        case = self.case
        history = spelt_out(case.history)
        text = best_text(self.texts, case.prompt)
        return SheetRow(
            case.id, min(self.spellings), case.prompt, text, history, same_as=self.same_as()
        )


def pool(
    paths: Sequence[Path],
    output: Path,
    config: Config,
    *,
    snapshots: Sequence[str] = (),
    delimiter: str | None = None,
) -> Pooled:
    """Add the unjudged pages to a judgements file. The rows that it has stay as they are."""
    Sheet.open(output)  # A wrong file is refused before the work.
    reports = find_reports(paths)
    pages = list(_unjudged_pages(reports))
    for path in find_snapshots(reports, config, snapshots) if pages else []:
        with Snapshot(path) as snapshot:
            _add_texts(pages, frozen_texts(snapshot, config.upstreams, _names(pages)))
    pages.sort(key=lambda page: page.priority(len(reports)))
    entries = [page.entry() for page in pages]
    with editing(output):  # People may have graded in it meanwhile.
        sheet = Sheet.open(output)
        _name_moved(entries, sheet, output)
        added = sheet.add(entries)
        named = sheet.name_pooled(versions_by_case(reports))
        if added or named or delimiter or not output.exists():
            sheet.save(delimiter)
    rows = sheet.entries()
    graded = sum(bool(row.grade) for row in rows)
    ungraded = len(rows) - graded
    return Pooled(
        path=str(output), reports=len(reports), added=added, ungraded=ungraded, graded=graded
    )


def rows_for(
    case: Result,
    documents: Sequence[str],
    reports: Sequence[Saved],
    frozen: Callable[[set[str]], Mapping[str, set[PageText]]],
) -> list[SheetRow]:
    """Return the rows that a pool of these reports would have for some of a case's documents."""
    results = [
        (number, result)
        for number, each in enumerate(reports)
        for result in each.report.results
        if result.id == case.id and (result.prompt, result.history) == (case.prompt, case.history)
    ]
    match, expected = reports[0].report.configuration.match, _expected_texts(results, reports)
    pages = []
    for document in documents:
        key = page_key(document, match)
        others = {name: texts for name, texts in expected.items() if page_key(name, match) != key}
        texts = {text for _, result in results for text in _passages(result, key, match)}
        pages.append(_Page(case, key, others, {clean(document)}, texts))
    _add_texts(pages, frozen(_names(pages)))
    return [replace(page.entry(), case=clean(case.id)) for page in pages]


def _names(pages: Sequence[_Page]) -> set[str]:
    return {name for page in pages for name in (*page.spellings, *page.expected)}


def _add_texts(pages: Sequence[_Page], texts: Mapping[str, set[PageText]]) -> None:
    for page in pages:
        page.texts |= texts.get(identity(min(page.spellings)), set())
        for name, known in page.expected.items():
            known |= texts.get(identity(name), set())


def versions_by_case(reports: Sequence[Saved]) -> dict[str, set[str]]:
    versions: dict[str, set[str]] = defaultdict(set)
    for saved in reports:
        name = _version(saved)
        for result in saved.report.results:
            if result.judges_pages:
                versions[result.id].add(name)
    return versions


def _version(saved: Saved) -> str:
    if saved.report.label:
        return saved.report.label
    if target := saved.report.configuration.target:
        with suppress(ValueError):  # A later release may have written it.
            return f"{shorten(str(TargetSpec.model_validate(target)), 80)} ({saved.path.name})"
    return saved.path.name


def _name_moved(entries: Sequence[SheetRow], sheet: Sheet, output: Path) -> None:
    there = {entry.key: entry for entry in sheet.entries()}
    moved = [entry for entry in entries if entry.same_as]
    if new := [entry for entry in moved if entry.key not in there]:
        _log.warning(
            "%s: `same_as` names an expected page with the same text for %s. Give such a page the "
            "grade of the expected one, and the two count once; if they differ, empty the cell.",
            output,
            count(len(new), "page"),
        )
    if old := [entry for entry in moved if entry.key in there and not there[entry.key].same_as]:
        _log.warning(
            "%s already had %s with the text of an expected page and no `same_as`, such as '%s'. "
            "If it is the same page, write '%s' in that column, or it is expected twice.",
            output,
            count(len(old), "row"),
            printable(old[0].document),
            printable(old[0].same_as),
        )


def _unjudged_pages(reports: Sequence[Saved]) -> Iterator[_Page]:
    _name_left_out(reports)
    by_case: dict[str, list[tuple[int, Result]]] = defaultdict(list)
    for number, each in enumerate(reports):
        for result in each.report.results:
            if result.judges_pages:
                by_case[result.id].append((number, result))
    for results in by_case.values():
        _check_one_question(results, reports)
        yield from _pages_of_case(results, reports)


def _name_left_out(reports: Sequence[Saved]) -> None:
    """Name each case once. One that expects nothing has no page to grade: all count against it."""
    results = [result for saved in reports for result in saved.report.results]
    pooled = {result.id for result in results if result.judges_pages}
    errored = [result.id for result in results if result.error is not None]
    by_text = [each.id for each in results if each.error is None and not each.expect_nothing]
    remarks = {
        "Left out %s for an error in a report: %s.": [n for n in errored if n not in pooled],
        "Left out %s scored by text or answer alone: %s.": [n for n in by_text if n not in pooled],
        "For %s with an error in a report, only the other reports' pages are pooled: %s.": [
            name for name in errored if name in pooled
        ],
    }
    for remark, found in remarks.items():
        if ids := list(dict.fromkeys(found)):
            _log.warning(remark, count(len(ids), "case"), printable(first_few(ids)))


def _check_one_question(results: Sequence[tuple[int, Result]], reports: Sequence[Saved]) -> None:
    first, case = results[0]
    for number, other in results:
        if (other.prompt, other.history) != (case.prompt, case.history):
            raise InputError(
                f"The case '{printable(case.id)}' asks one question in {reports[first].path} and "
                f"another in {reports[number].path}. Pool only reports on the same questions."
            )


def _pages_of_case(results: Sequence[tuple[int, Result]], reports: Sequence[Saved]) -> list[_Page]:
    # A later report may have been scored with more labels, so what any of them judges is judged.
    labels = {ascii((each.expected_documents, each.grades)): each for _, each in results}.values()
    fullest = max(labels, key=lambda each: len(each.expected_documents))
    expected = _expected_texts(results, reports)
    pages: dict[str, _Page] = {}
    for number, result in results:
        match = reports[number].report.configuration.match
        rankings = result.rankings
        shares: dict[str, list[float]] = defaultdict(list)
        for documents in rankings:
            places = set(range(len(documents)))
            for each in labels:
                judgement = judge(each.expected_documents, documents, match, each.grades)
                places.intersection_update(judgement.unjudged(len(documents)))
            for place in places:
                key = page_key(documents[place], match)
                page = pages.setdefault(key, _Page(fullest, key, expected))
                page.spellings.add(documents[place])
                shares[key].append(1 / log2(place + 2))
        for key, found in shares.items():
            pages[key].weights[number] = fsum(found) / len(rankings)
        for key in shares:
            pages[key].texts |= _passages(result, key, match)
    return list(pages.values())


def _expected_texts(
    results: Sequence[tuple[int, Result]], reports: Sequence[Saved]
) -> dict[str, set[PageText]]:
    """Return the documents that a case expects, each with what it retrieved of their text."""
    spellings: dict[str, str] = {}
    texts: dict[str, set[PageText]] = defaultdict(set)
    for number, result in results:
        match = reports[number].report.configuration.match
        own = list(map(own_name, result.expected_documents))
        judgement = judge(own, result.retrieved_documents, match, result.grades)
        found = [judgement.retrieved[place] for place in sorted(judgement.matching)]
        # A snapshot may hold an expected page that this case did not retrieve.
        for document in (*(name.removeprefix(EXACT) for name in own), *found):
            key = page_key(document, match)
            texts[spellings.setdefault(key, document)] |= _passages(result, key, match)
    return texts


def _passages(result: Result, key: str, match: Match) -> set[PageText]:
    texts = set()
    for passage in result.passages:
        if page_key(passage.document, match) == key:
            start, size = passage.start, passage.characters
            texts.add(PageText(TextKind.PASSAGE, start, characters=size))
            # `--judge` keeps the retrieved text whole, though not whose it is.
            whole = [t for t in result.judged_text if len(t) == size and t.startswith(start)]
            if len(whole) == 1:
                texts.add(PageText(TextKind.CHUNK, whole[0], result.prompt))
    return texts
