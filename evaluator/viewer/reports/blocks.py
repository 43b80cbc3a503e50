"""What the viewer adds to the blocks of a comparison and of an experiment: ways to the cases."""

from collections.abc import Sequence
from functools import partial

from ....traffic.text import count
from ...comparison.verdict import ComparisonReport, LeaderboardRow
from ...matching.documents import Match
from ...present import blocks as b
from ...present.comparison import by_tag, one_line
from ...present.experiment import outcome
from ...present.html import Links
from ...present.layout import legible
from ...present.leaderboard import bases, leaderboard, sources, usage
from ...present.sweep import effects
from ...reports.numbers import score
from ..rendering import link
from .cases import CaseRow
from .catalogue import ListedExperiment

_MOST_TAGS = 50
_TONES = {"won": "good", "lost": "poor", "tied": ""}


def scores(found: ComparisonReport) -> b.Blocks:
    """A stands above B, whichever is better."""
    (only,) = found.comparisons
    left = len(only.by_tag) - _MOST_TAGS
    more = b.Paragraph(
        f"{count(left, 'more tag')} can be found by searching the cases.", "quiet aside"
    )
    return [
        b.Section("Scores", [leaderboard(found, found.in_order()), bases(found)]),
        usage(found.versions),
        b.Section("By tag", [by_tag(only, _MOST_TAGS), more if left > 0 else None]),
    ]


def case_table(rows: Sequence[CaseRow], found: ComparisonReport, match: Match) -> b.Table:
    def side(name: str) -> b.Column:
        def of(row: CaseRow) -> float | None:
            result = row.a if name == "a" else row.b
            return result.of(found.metric) if result else None

        return b.Column(name.upper(), of, cell=lambda row: score(of(row)), sort=name)

    def change(row: CaseRow) -> b.Text:
        text = row.outcome if row.change is None else found.scale.figure(row.change)
        tone = _TONES.get(row.outcome, "errored")
        return b.Span(text, "pill", tone) if tone else text

    prompt = partial(_prompt, metric=found.metric, match=match)
    columns = [
        b.Column("Case", "case.id", _case_link, kind="name"),
        b.Column("Prompt, and what changed", "case.prompt", kind="wide", cell=prompt),
        side("a"),
        side("b"),
        b.Column(found.scale.title, "change", cell=change, sort="change"),
    ]
    return b.Table(rows, columns, look="board cases")


def _case_link(name: str) -> b.Text:
    return b.Span(one_line(name, 80), link=b.Link("case", name))


def _prompt(row: CaseRow, metric: str, match: Match) -> b.Text:
    tags: b.Text = [[" ", b.Span(tag, tone="tag", link=b.Link("tag", tag))] for tag in row.tags[:8]]
    remark = one_line(legible(row.note or row.what_changed(metric, match)), 240)
    tone = "fault" if row.outcome == "errored" else "quiet"
    return [one_line(row.case.prompt), tags, " ", b.Span(remark, "small", tone)]


def experiment(listed: ListedExperiment, rows: Sequence[LeaderboardRow]) -> tuple[b.Blocks, Links]:
    """Return the blocks, with these rows in the leaderboard, and the addresses of their links."""
    found, then, now = listed.report, listed.then, listed.now
    # An experiment's versions have different labels.
    places = {version.label: number for number, version in enumerate(found.versions)}

    def report(label: str) -> str | None:
        name = then[places[label]]
        return name and link("/reports/one", report=name)

    def ways(row: LeaderboardRow) -> b.Text:
        at = places[row.version.label]
        pairs = {"with the baseline" + " then" * bool(now): (then[0], then[at])} if at else {}
        if now:
            pairs |= {"with the baseline now": (now[0], now[at])} if at else {}
            pairs["then and now"] = then[at], now[at]
        to = partial(link, "/reports/compare", metric=found.metric)
        return [
            b.Span(text, tone="links", link=b.Link("view", to(a=one, b=other)))
            for text, (one, other) in pairs.items()
            if one and other
        ]

    gone = "Some of the experiment's reports are not in its folder, so their cases cannot be shown."
    cases = b.Column("Compare the cases", "version.label", kind="text", cell=ways)
    bar = (
        f"These verdicts allow for {len(found.comparisons)} comparisons. "
        "Two versions that are compared alone meet a lower bar."
    )
    board = [
        leaderboard(found, rows, [cases]),
        b.Embed("reports/pager"),
        bases(found),
        b.Paragraph(bar, "quiet aside") if len(found.comparisons) > 1 else None,
    ]
    blocks = [
        *outcome(found),
        b.Banner("", gone, tone="fair") if None in then + now else None,
        effects(found),
        b.Section("Leaderboard", board),
        usage([row.version for row in rows]),
        sources(found),
    ]
    return blocks, {"version": report, "view": str}
