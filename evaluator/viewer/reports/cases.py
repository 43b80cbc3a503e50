"""The cases of a report or of a comparison, filtered and ordered as an address asks."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Literal, Self, cast, get_args

from aiohttp import web

from ....store.fulltext.query import plain
from ...comparison.changed_cases import changed_cases
from ...comparison.confounders import chosen_metric
from ...comparison.pairs import case_difference, difference, paired
from ...comparison.rescoring import scored_alike
from ...matching.documents import Match
from ...metrics.table import metric_named
from ...present.layout import Layout
from ...reports.model import Report, Result
from ...reports.scores import metrics_of
from ..rendering import PAGE_ROWS, link
from ..workspace import Workspace
from .catalogue import ListedReport, entry_of, labelled, states

# The cases of one report have their grade as their outcome.
Outcome = Literal["won", "lost", "tied", "good", "fair", "poor", "ungraded", "errored", "unpaired"]


@dataclass(frozen=True, slots=True)
class CaseFilter:
    """The parameters that choose a list of cases. Each case's link carries them on."""

    a: str
    b: str = ""
    metric: str = ""
    tag: str = ""
    q: str = ""
    show: str = ""  # an outcome
    sort: str = ""  # a metric, or in a comparison `a`, `b` or `change`; `-` puts the highest first

    @classmethod
    def of(cls, query: Mapping[str, str]) -> Self:
        given = {name: query.get(name, "") for name in cls.__dataclass_fields__}
        return cls(**given | {"a": query.get("report") or given["a"]})

    def case_link(self, case_id: str) -> str:
        return link("/reports/case", id=case_id, **asdict(self))

    def list_link(self, position: int = 0) -> str:
        """Return the address of the list's page that has the case at this position."""
        query = asdict(self) | {"page": position // PAGE_ROWS + 1 if position >= PAGE_ROWS else ""}
        if self.b:
            return link("/reports/compare", **query)
        return link("/reports/one", report=query.pop("a"), **query)


@dataclass(frozen=True, slots=True)
class CaseRow:
    case: Result  # as the later report has it, if it does
    a: Result | None
    b: Result | None
    tags: Sequence[str]
    outcome: Outcome
    text: str  # what a search looks in
    change: float | None = None
    note: str = ""  # why it has no change

    def what_changed(self, metric: str, match: Match) -> str:
        """Say what a case that was won or lost has gained or lost."""
        if not (self.change and self.a and self.b):
            return ""
        return changed_cases([(self.a, self.b)], metric, match)[0].documents


@dataclass(frozen=True)
class CaseList:
    rows: list[CaseRow]
    counts: Counter[str]  # of each outcome, among the cases that have the tag and the text

    @cached_property
    def positions(self) -> dict[str, int]:
        return {row.case.id: position for position, row in enumerate(self.rows)}

    def neighbours(self, case_id: str) -> tuple[str | None, str | None]:
        """Return the ids before and after a case. One that is not in the list has none."""
        position = self.positions.get(case_id)
        if position is None:
            return None, None
        before = self.rows[position - 1].case.id if position else None
        after = self.rows[position + 1].case.id if position + 1 < len(self.rows) else None
        return before, after


def metric_of(workspace: Workspace, choice: CaseFilter) -> str:
    """Return the metric that was asked for, or else the one that the commands would take."""
    if choice.metric:
        names = filter(None, (choice.a, choice.b))
        known = [each for name in names for each in workspace.report(name).known_metrics]
        return metric_named(choice.metric, known)
    if not choice.b:
        return workspace.report(choice.a).configuration.metric
    entries = _entries(workspace, choice)
    key = "metric", states(*entries)
    return workspace.cached(key, lambda: chosen_metric(labelled(workspace, *entries), None))


def case_list(workspace: Workspace, choice: CaseFilter) -> CaseList:
    """Return the cases of `CaseFilter.of(request.query)`. Each stage on the way is cached."""
    if choice.show not in ("", *get_args(Outcome)):
        outcomes = ", ".join(get_args(Outcome))
        raise web.HTTPBadRequest(text=f"`show` in the address must be one of {outcomes}.")
    entries, metric = _entries(workspace, choice), metric_of(workspace, choice)
    key = states(*entries), metric
    cases = sum(entry.cases for entry in entries)

    def every_row() -> list[CaseRow]:
        first, *second = (workspace.report(entry.name) for entry in entries)
        return _compared(first, second[0], metric) if second else _alone(first)

    def ordered() -> list[CaseRow]:
        return _ordered(workspace.cached(("rows", key), every_row, 500 * cases), choice, metric)

    def filtered() -> CaseList:
        return _filtered(workspace.cached(("order", key, choice.sort), ordered, 50 * cases), choice)

    return workspace.cached(("cases", key, choice), filtered, 50 * cases)


def _entries(workspace: Workspace, choice: CaseFilter) -> list[ListedReport]:
    names = [choice.a, choice.b] if choice.b else [choice.a]
    return [entry_of(workspace, name) for name in names]


def _alone(report: Report) -> list[CaseRow]:
    layout, rows = Layout(report), []
    for result in report.results:
        outcome = cast(Outcome, layout.tone(result))
        rows.append(CaseRow(result, result, None, result.tags, outcome, _text(result)))
    return rows


def _compared(first: Report, second: Report, metric: str) -> list[CaseRow]:
    first, second = scored_alike([first, second], metric).reports
    """Pair the cases as `compare` does, so that the counts here are those of its verdict."""
    pairs = paired(first, second, metric)
    changes = {new.id: difference(old, new, metric) for old, new in pairs}
    tagged_later = any(new.tags for _, new in pairs)
    olds, news = first.by_id(), second.by_id()
    rows = []
    for case_id, case in (olds | news).items():
        old, new, change = olds.get(case_id), news.get(case_id), changes.get(case_id)
        sides = [each for each in (old, new) if each]
        tags = case.tags if tagged_later or not pairs else sides[0].tags
        outcome, note = _outcome(old, new, change, first, second)
        rows.append(CaseRow(case, old, new, tags, outcome, _text(*sides), change, note))
    return rows


def _outcome(
    old: Result | None, new: Result | None, change: float | None, first: Report, second: Report
) -> tuple[Outcome, str]:
    if change == 0:
        return "tied", ""
    if change is not None:
        return "won" if change > 0 else "lost", ""
    for result in (new, old):
        if result and result.error is not None:
            return "errored", result.error
    if old is None or new is None:
        return "unpaired", "Only one of the reports has this case."
    cause = case_difference(old, new, first, second)
    return "unpaired", cause or "The case has no score in this metric."


def _text(*results: Result) -> str:
    parts = []
    for each in results:
        parts += [each.id, each.prompt, each.error or "", each.answer or "", each.notes or ""]
        parts += [*each.tags, *each.expected_documents, *each.retrieved_documents]
        parts += [*each.expected_answer, *(text for texts in each.expected_text for text in texts)]
    return plain("\n".join(dict.fromkeys(parts)))


def _ordered(rows: list[CaseRow], choice: CaseFilter, metric: str) -> list[CaseRow]:
    """Unless told, a report keeps its order, and a comparison starts with the largest changes."""
    by = choice.sort.removeprefix("-")
    if not by:
        return sorted(rows, key=lambda row: -abs(row.change or 0))
    columns = ("a", "b", "change") if choice.b else metrics_of(row.case for row in rows)
    if by not in columns:
        raise web.HTTPBadRequest(text=f"`sort` in the address must be one of {', '.join(columns)}.")
    sign = -1 if choice.sort.startswith("-") else 1
    scored_by = metric if choice.b else by

    def rank(row: CaseRow) -> tuple[bool, float]:
        result = row.b if by == "b" else row.a
        score = result.of(scored_by) if result else None
        value = row.change if by == "change" else score
        return value is None, sign * (value or 0)

    return sorted(rows, key=rank)


def _filtered(rows: list[CaseRow], choice: CaseFilter) -> CaseList:
    if choice.tag:
        rows = [row for row in rows if choice.tag in row.tags]
    for word in plain(choice.q).split():
        rows = [row for row in rows if word in row.text]
    counts: Counter[str] = Counter([row.outcome for row in rows])
    if choice.show:
        rows = [row for row in rows if row.outcome == choice.show]
    return CaseList(rows, counts)
