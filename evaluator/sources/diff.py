"""What changed between two snapshots, in the terms of retrieval."""

from collections.abc import Collection, Iterable
from statistics import fmean
from typing import Any, Literal, Self
from urllib.parse import unquote

from pydantic import Field

from ...proxy.config import Config
from ...store.snapshot import Snapshot
from ...traffic import exact_json, jsonpath
from ...traffic.content.chat.reading import compared
from ...traffic.content.exchange import cited_in, search_in
from ...traffic.context import Context
from ...traffic.difference import differences
from ...traffic.errors import LimitExceeded
from ...traffic.key import Matcher
from ...traffic.messages import Exchange, Request, describe, iso_time
from ...traffic.protocols.jsonrpc import called_tool
from ...traffic.protocols.pages import SITES, page_url
from ...traffic.quality import documents, is_event_stream, is_outage
from ...traffic.rules import Rules
from ...traffic.text import count, period, shorten
from ...traffic.urls import identity
from ..matching.documents import distinct
from ..reports.base import Record, Saveable
from ..reports.spending import Spending
from .page_changes import Change, PageChange, Respelled, SitePages, read_changes
from .rankings import overlap, rank_biased_overlap


class DiffSide(Record):
    name: str
    id: str
    recorded: str


class RankingChange(Change):
    query: str
    upstream: str
    gained: list[str]
    lost: list[str]
    moved: list[tuple[str, int, int]]
    overlap: float
    rbo: float


class OtherChange(Change):
    request: str
    what: str
    # These two group and sort what is shown, and are not in the JSON.
    route: str = Field(default="", exclude=True)
    one_sided: bool = Field(default=False, exclude=True)

    @classmethod
    def of(cls, request: Request, what: str, *, one_sided: bool = False) -> Self:
        place = f"{request.upstream}{unquote(request.path)}"
        if request.upstream == SITES:  # Pages are grouped by their site.
            place = "/".join(page_url(request).split("/")[:3])
        elif tool := called_tool(request.body):
            place += f" (tool {tool})"
        route = shorten(f"{request.method} {place}", 160)
        return cls(request=describe(request), what=what, route=route, one_sided=one_sided)


class Diff(Saveable):
    prefix = "diff"
    builder = "diff"

    first: DiffSide
    second: DiffSide
    added: int = 0
    removed: int = 0
    changed: int = 0
    unchanged: int = 0
    around: int = 0  # pages that differ only around their title, main text and comments
    failed: int = 0  # an outage on one side, which is neither
    searches: int = 0
    mean_overlap: float | None = None
    mean_rbo: float | None = None
    rankings: list[RankingChange] = Field(default_factory=list)
    pages: list[PageChange] = Field(default_factory=list)
    others: list[OtherChange] = Field(default_factory=list)
    # Only from `drift`:
    skipped: list[OtherChange] = Field(default_factory=list)
    unanswered: int = 0
    stopped: str | None = None
    spending: Spending | None = None

    @property
    def compared(self) -> int:
        return self.changed + self.around + self.unchanged

    @property
    def changed_share(self) -> float:
        return self.changed / max(1, self.compared)


def _side(snapshot: Snapshot) -> DiffSide:
    parts = snapshot.totals().values()
    oldest = iso_time(min(part.oldest for part in parts)) if parts else None
    newest = iso_time(max(part.newest for part in parts)) if parts else None
    return DiffSide(name=snapshot.name, id=snapshot.id(), recorded=period(oldest, newest))


def diff(
    first: Snapshot, second: Snapshot, config: Config, only: Collection[bytes] | None = None
) -> Diff:
    """Compare two snapshots, request by request.

    With `only`, just these keys of the first are compared, and one that the second lacks counts
    as unanswered.
    """
    with first.steady(), second.steady():
        return _diff(first, second, config, only)


def _diff(
    first: Snapshot, second: Snapshot, config: Config, only: Collection[bytes] | None
) -> Diff:
    result = Diff(first=_side(first), second=_side(second))
    old_upstreams, new_upstreams = first.upstreams(), second.upstreams()
    rules = {
        name: config.rules_for(stored) for name, stored in (new_upstreams | old_upstreams).items()
    }
    # Where the match rules differ, one request has two keys.
    rekeyed = {
        name: Matcher(new.rules)
        for name, new in new_upstreams.items()
        if name in old_upstreams and new.rules != old_upstreams[name].rules
    }
    sites = SitePages(first, second)
    respelled = Respelled(first, second, rules)
    paired: set[bytes] = set()
    for entry in first.requests():
        if only is not None and entry.key not in only:
            continue
        name = entry.request.upstream
        key = rekeyed[name].identify(entry.request).key if name in rekeyed else entry.key
        if new := list(second.exchanges(key)):
            paired.add(key)
            old = list(first.exchanges(entry.key))
            if only is not None:  # The request was asked again once, so there is no sequence.
                old, new = before_writes(old)[-1:], new[-1:]
            old, new = sorted(old, key=_turn), sorted(new, key=_turn)
            if rules[name].protocol == "site":
                _count_page(result, sites.change(old[-1], new[-1]))
            else:
                _compare(result, old, new, rules[name])
        elif only is None:
            result.removed += 1
            respelled.note(entry)
            change = OtherChange.of(entry.request, "only in the first", one_sided=True)
            result.others.append(change.between(entry, None))
        else:
            result.unanswered += 1
    if only is None:
        for entry in second.requests():
            if entry.key not in paired:
                result.added += 1
                result.pages += respelled.changes(entry)
                change = OtherChange.of(entry.request, "only in the second", one_sided=True)
                result.others.append(change.between(None, entry))

    if result.searches:
        same = [1.0] * (result.searches - len(result.rankings))
        result.mean_overlap = fmean(same + [change.overlap for change in result.rankings])
        result.mean_rbo = fmean(same + [change.rbo for change in result.rankings])
    result.rankings.sort(key=lambda change: (change.rbo, change.query))
    result.pages.sort(key=lambda each: (each.change != "gone", each.change == "around", each.url))
    result.others.sort(key=lambda change: (change.one_sided, change.request))
    return result


def before_writes(answers: Iterable[Exchange]) -> list[Exchange]:
    """Leave out the answers that saw a run's own writes, which asking again would not repeat."""
    return [each for each in answers if not (each.context and each.context.follows_writes)]


def _turn(exchange: Exchange) -> tuple[object, ...]:
    """Answers are stored as they arrive. In this order, two recordings' pair up."""
    context = exchange.context or Context(nth=exchange.position)
    return context.follows_writes, context.vary, context.repeat, context.nth


def _count_page(result: Diff, change: PageChange | None) -> None:
    if change is None:
        result.unchanged += 1
        return
    result.pages.append(change)
    if change.change == "around":
        result.around += 1
    else:
        result.changed += 1


def _compare(result: Diff, old: list[Exchange], new: list[Exchange], rules: Rules) -> None:
    """Compare all answers to one request, which counts once however many of them differ.

    Of two sequences, the last answers are compared with each other, and the others by position.
    """
    outcomes = set()
    for number, (then, now) in enumerate(zip(old[:-1], new[:-1], strict=False), 1):
        outcomes.add(_compare_answers(result, then, now, rules, f"answer {number}: "))
    label = "the last answer: " if max(len(old), len(new)) > 1 else ""
    outcomes.add(_compare_answers(result, old[-1], new[-1], rules, label))
    if len(old) != len(new):
        lengths = f"{count(len(old), 'answer')} → {count(len(new), 'answer')}"
        result.others.append(OtherChange.of(old[0].request, lengths).between(old[-1], new[-1]))
        if "failed" not in outcomes:  # An outage cuts a sequence short, or draws it out.
            outcomes.add("changed")
    if "changed" in outcomes:
        result.changed += 1
    elif "failed" in outcomes:
        result.failed += 1
    else:
        result.unchanged += 1


def _compare_answers(
    result: Diff, old: Exchange, new: Exchange, rules: Rules, label: str
) -> Literal["changed", "unchanged", "failed"]:
    request = old.request
    for side in (old, new):
        if side.provisional and is_outage(request, side.answer, rules):
            outage = f"{label}an outage ({side.answer.status})"
            result.others.append(OtherChange.of(request, outage).between(old, new))
            return "failed"
    pages = list(read_changes(old, new, rules))
    result.pages += pages
    explained = bool(pages)
    sources = cited_in(old, rules), cited_in(new, rules)
    if any(sources) and old.answer.status == new.answer.status:
        result.searches += 1  # A model words each answer anew, so only its sources can drift.
        change = _ranking_change(request, "", *sources)
        result.rankings += [change.between(old, new)] if change else []
        return "changed" if change else "unchanged"
    then, now = search_in(old, rules), search_in(new, rules)
    if then is not None and now is not None:
        result.searches += 1
        query = f"{then.query} ({then.mode})" if then.mode else then.query
        if change := _ranking_change(request, query, then.ranking, now.ranking):
            result.rankings.append(change.between(old, new))
            explained = True
    what = None if explained else other_change(old, new, rules)
    if what:
        if then is not None and now is not None:
            what = f"the same documents; {what}"
        result.others.append(OtherChange.of(request, f"{label}{what}").between(old, new))
    return "changed" if explained or what else "unchanged"


def _ranking_change(
    request: Request, query: str, then: list[str], now: list[str]
) -> RankingChange | None:
    then, now = distinct(then), distinct(now)
    before = {identity(name): rank for rank, name in enumerate(then, 1)}
    after = {identity(name): rank for rank, name in enumerate(now, 1)}
    if before == after:
        return None
    moved = []
    for rank, name in enumerate(now, 1):
        old_rank = before.get(identity(name))
        if old_rank is not None and old_rank != rank:
            moved.append((name, old_rank, rank))
    return RankingChange(
        query=query or describe(request),
        upstream=request.upstream,
        gained=[name for name in now if identity(name) not in before],
        lost=[name for name in then if identity(name) not in after],
        moved=moved,
        overlap=overlap(list(before), list(after)),
        rbo=rank_biased_overlap(list(before), list(after)),
    )


def _lasting(exchange: Exchange, rules: Rules) -> Any:
    """Return the answer without its volatile fields, or a model's reply joined."""
    answer, streamed = exchange.answer, is_event_stream(exchange.answer.headers)
    batch = rules.route(exchange.request.method, exchange.request.path).batch
    # An item's share of a total depends on the batch that it came in.
    shares = [f"$.{path}" for path in batch.totals] if batch else []
    try:
        values = documents(answer) if streamed else [exact_json.loads(answer.body)]
        for value in values:
            exact_json.survey(value)
            for path in (*rules.volatile.paths, *shares):
                jsonpath.remove(path, value)
    except (ValueError, LimitExceeded):
        values = []
    if not values:
        return answer.body.decode("utf-8", "surrogateescape")
    if rules.protocol == "mcp":  # What comes before the response is only progress.
        return values[-1]
    if reply := compared(answer, rules.volatile.paths):
        return reply
    return [value for value in values if value != {}] if streamed else values[0]


def other_change(old: Exchange, new: Exchange, rules: Rules) -> str | None:
    if old.answer.status != new.answer.status:
        return f"status {old.answer.status} → {new.answer.status}"
    # An error's text often has an id in it.
    if old.answer.body == new.answer.body or old.answer.status >= 400:
        return None
    found = differences({"json": _lasting(old, rules)}, {"json": _lasting(new, rules)})
    said = [f"{d.field}: {d.recorded} → {d.asked}" for d in found[:3]]
    return "; ".join([*said, "and more"] if found[3:] else said) or None
