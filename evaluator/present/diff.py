"""The page of a diff between two snapshots, and of drift."""

from collections import Counter
from collections.abc import Mapping, Sequence
from urllib.parse import urlencode

from ...traffic.text import count, shorten
from ..reports.model import grade
from ..reports.numbers import score
from ..sources.diff import Diff, DiffSide, OtherChange, RankingChange
from ..sources.page_changes import PageChange
from . import blocks as b
from .layout import legible

Change = RankingChange | PageChange | OtherChange

# Each list of changes in a `Diff`, with its title.
PARTS = {"rankings": "Rankings", "pages": "Pages", "others": "Other requests"}

_ON_CONSOLE = 10  # changes of each part
_PAGE_LINES_ON_CONSOLE = 6
_MOVES_ON_CONSOLE = 5
_TONES = {
    "+": "good",
    "-": "poor",
    "back": "good",
    "gone": "poor",
    "changed": "fair",
    "around": "info",
}
_WHEN = {"-": "then: ", "+": "now: "}
_MINUS: b.Text = [b.Span("-", on=b.PLAIN), b.Span("−", on=b.HTML)]


def page(diff: Diff) -> b.Page:
    whole = [b.Section(title, changes(getattr(diff, part))) for part, title in PARTS.items()]
    not_asked = b.Section("Not asked again", changes(diff.skipped))
    return b.Page(
        f"From {diff.first.name} to {diff.second.name}",
        [
            *summary(diff),
            b.Section("", [*whole, not_asked], on=b.PAGES),
            b.Section("", _first_changes(diff), on=b.CONSOLE),
            b.Section("", [b.Paragraph(f"{diff.spending.in_words()}.")]) if diff.spending else None,
            b.Section("", [skipped(diff.skipped)], on=b.CONSOLE),
        ],
    )


def summary(diff: Diff) -> b.Blocks:
    """The links to the snapshots have the targets "first" and "second"."""
    stopped = b.Banner("Incomplete.", diff.stopped or "", tone="poor", on=b.PAGES)
    return [
        _side("first", diff.first),
        _side("second", diff.second),
        stopped if diff.stopped else None,
        b.Section("", [b.Paragraph(line) for line in _figures(diff)], look="banner"),
    ]


def changes(rows: Sequence[Change], sides: Mapping[str, str] | None = None) -> b.Blocks:
    """Draw changes of one part. `sides` names the two snapshots, to offer each exchange in."""
    rankings = [row for row in rows if isinstance(row, RankingChange)]
    if not rankings:
        return [b.Section("", [_change(row, sides=sides) for row in rows], look="panel")]

    def opened(change: RankingChange) -> b.Block:
        blocks = [_moves(change), _offer(change, sides)]
        return b.Details(shorten(change.query, 300), blocks, is_open=bool(sides))

    columns = [
        b.Column("Query", "query", kind="wide", cell=opened),
        b.Column("Gained", lambda row: len(row.gained)),
        b.Column("Lost", lambda row: len(row.lost)),
        b.Column("Moved", lambda row: len(row.moved)),
        b.Column("Overlap", "overlap", score),
        b.Column("RBO", "rbo", lambda rbo: b.Span(score(rbo), "pill", grade(rbo))),
    ]
    return [
        b.Table(rankings, columns, search="Filter by query or document"),
        b.Section("", [_change(row) for row in rankings], on=b.MARKDOWN),  # No cell opens there.
    ]


def skipped(requests: Sequence[OtherChange]) -> b.Block:
    """Count the requests that are not asked again, by their route and the reason."""
    kinds = Counter((change.route, change.what) for change in requests)
    shown = kinds.most_common(2 * _ON_CONSOLE)
    lines = [f"Skipped {number:,} × {route}: {reason}" for (route, reason), number in shown]
    if len(kinds) > len(shown):
        lines.append(f"Skipped {count(len(requests), 'request')} in all; --json lists them.")
    return b.Lines(lines)


def _side(which: str, side: DiffSide) -> b.Block:
    name = b.Span(side.name, link=b.Link("snapshot", which))
    recorded = f" (id {side.id[:12]}), recorded {side.recorded or 'never'}"
    return b.Paragraph([name, recorded], "quiet")


def _figures(diff: Diff) -> list[str]:
    compared = count(diff.compared, "request")
    words = [
        f"{diff.changed:,} of {compared} changed ({diff.changed_share:.0%}); "
        f"{diff.added:,} added, {diff.removed:,} removed."
    ]
    if diff.searches:
        words.append(
            f"{len(diff.rankings):,} of {count(diff.searches, 'ranking')} changed: "
            f"mean overlap {diff.mean_overlap:.2f}, rank-biased overlap {diff.mean_rbo:.2f}."
        )
    kinds = Counter(page.change for page in diff.pages)
    around = kinds.pop("around", 0)
    if kinds:
        listed = ", ".join(f"{kinds[kind]:,} {kind}" for kind in sorted(kinds))
        words.append(f"Pages: {listed}.")
    if around:
        words.append(
            f"Besides, {count(around, 'page differs', 'pages differ')} only outside the title, "
            "main text and comments."
        )
    if diff.failed or diff.unanswered:
        requests = count(diff.failed + diff.unanswered, "request")
        words.append(f"Not compared, for an outage or no answer: {requests}.")
    return words


def _first_changes(diff: Diff) -> b.Blocks:
    parts: list[list[Change]] = [getattr(diff, part) for part in PARTS]
    blocks = [_change(row, brief=True) for rows in parts for row in rows[:_ON_CONSOLE]]
    if hidden := sum(len(rows[_ON_CONSOLE:]) for rows in parts):
        blocks.append(b.Paragraph(f"And {hidden:,} more; --output DIR or --json has them all."))
    return [b.Section("", [block]) for block in blocks]


def _change(
    change: Change, *, brief: bool = False, sides: Mapping[str, str] | None = None
) -> b.Block:
    match change:
        case RankingChange():
            title = f"{change.query}  (overlap {change.overlap:.2f}, RBO {change.rbo:.2f})"
            return b.Details(title, [_moves(change, _MOVES_ON_CONSOLE if brief else None)])
        case PageChange():
            word = "outside the main text" if change.change == "around" else change.change
            kind = b.Span(word, "pill", _TONES[change.change])
            named: b.Text = [kind, b.Span(":", on=b.PLAIN), " ", _name(change.url)]
            lines = change.diff[: _PAGE_LINES_ON_CONSOLE if brief else None]
            if not lines:  # HTML has nothing to open, and Markdown still needs the heading.
                line = [
                    b.Paragraph(named, on=b.HTML),
                    _offer(change, sides),
                    b.Details(named, [], on=b.PLAIN),
                ]
                return b.Section("", line)
            toned = [b.Span(line, tone=_TONES.get(line[:1], "")) for line in lines]
            # Markdown has no colours, and does not wrap code.
            worded = [_WHEN[line[0]] + line[1:] if line[:1] in _WHEN else line for line in lines]
            drawn = [b.Lines(toned, on=b.CONSOLE + b.HTML), b.Bullets(worded, on=b.MARKDOWN)]
            return b.Details(named, [*drawn, _offer(change, sides)], is_open=True)
        case OtherChange():
            return b.Details(
                change.request,
                [b.Paragraph(change.what, "quiet"), _offer(change, sides)],
                is_open=True,
            )


def _offer(change: Change, sides: Mapping[str, str] | None) -> b.Block | None:
    """Link to the exchanges. Only the viewer can open them, and it gives `sides`."""
    if not sides:
        return None
    words: list[b.Text] = []
    for side, (key, position) in change.exchanges.items():
        address = urlencode({"snapshot": sides[side], "key": key, "position": position})
        words.append(" or " if words else "Open the exchange in ")
        words.append(b.Span(sides[side], link=b.Link("exchange", address)))
    return b.Paragraph(words, "quiet")


def _moves(change: RankingChange, most: int | None = None) -> b.Block:
    lines: list[b.Text] = [b.Span(["+ ", _name(name)], tone="good") for name in change.gained]
    lines += [b.Span([_MINUS, " ", _name(name)], tone="poor") for name in change.lost]
    lines += [[f"{then} → {now}  ", _name(name)] for name, then, now in change.moved[:most]]
    return b.Lines(lines)


def _name(document: str) -> b.Text:
    """Plain text keeps a URL's escapes, so that it can be copied."""
    return [b.Span(document, on=b.PLAIN), b.Span(legible(document), on=b.HTML)]
