"""The short Markdown of `--summary`, for a pull request.

It leaves out detail, and never a failure, a caution or a label.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

from ...store.files import write_text
from ...traffic.credentials.public import public_text
from ...traffic.text import count, first_few, shorten
from ..comparison.verdict import Comparison, ComparisonReport
from ..metrics.table import METRICS, ROUNDING
from ..reports import caveats, measures
from ..reports.model import Report, Result, model_labelled
from ..reports.notices import merged
from ..reports.numbers import score
from ..workflows.experiment_report import ExperimentReport
from . import blocks as b
from . import gate
from .comparison import scope, subject
from .layout import Layout, legible, shortfalls
from .leaderboard import bases, leaderboard
from .markdown import to_comment
from .reasons import objections
from .report import cautions
from .verdict import featured, verdicts

_MOST_CASES = 3
_MOST_VERSIONS = 5
_WIDTH = 160  # of what is said about one case
_WIDTH_OF_A_MISS = 800
_OF_THE_LEADERBOARD = ("Version", "Verdict", "Judge", "95% interval", "Won/tied/lost")

_Fact = tuple[str, b.Text | None]


def write_summary(path: Path, found: Sequence[Report] | ComparisonReport) -> None:
    """Of an evaluation's several reports, the failed ones come first."""
    if isinstance(found, ComparisonReport):
        pages = [_of_comparison(found)]
    else:
        pages = [*map(_of_report, sorted(found, key=_is_fine))]
    write_text(path, "\n".join(map(to_comment, pages)))


def write_no_result(path: Path, why: str) -> None:
    write_text(path, to_comment(b.Page("❌ No result", [b.Paragraph(public_text(why))])))


def _is_fine(report: Report) -> bool:
    return not report.errored and (report.gate is None or report.gate.passed)


def _of_report(report: Report) -> b.Page:
    warnings = _warnings(report)
    is_in_doubt = report.cautions or warnings or (report.gate and report.gate.warnings)
    sign = "❌" if not _is_fine(report) else "⚠️" if is_in_doubt else "✅" if report.gate else ""
    outcome = (
        f"{count(len(report.errored), 'case')} errored" if report.errored else "No gate was set"
    )
    outcome = gate.headline(report.gate) if report.gate else outcome
    scored = f"{len(report.results) - len(report.errored):,} of " * bool(report.errored)
    about = filter(None, [report.label, scored + count(len(report.results), "case")])
    usage = report.summary.usage
    cost = usage and " ".join([f"{measures.in_words(usage)}.", *measures.remarks(usage)])
    facts: list[_Fact] = [
        _errors(report),
        *(("Warning", b.message(each)) for each in warnings),
        *_worst_cases(report),
        ("Cost per case", b.message(cost or "unknown, since no call was seen.")),
        ("Sources", b.message(" ".join(report.sources.summary) if report.sources else "unknown")),
    ]
    blocks = [
        *cautions(report),
        b.Bullets(gate.findings(report.gate)) if report.gate else None,
        *_means(report),
        b.Facts(facts),
    ]
    return b.Page(f"{sign} {outcome} ({', '.join(about)})", blocks)


def _warnings(report: Report) -> list[str]:
    return merged(caveats.warnings_of(report))


def _errors(report: Report) -> _Fact:
    if not (errored := report.errored):
        return "", None
    # A miss ends in what differs, so a long request must not crowd that out.
    error, joint, cause = (errored[0].error or "").rpartition(" is not in snapshot ")
    words = _short(error) + joint + _short(cause, _WIDTH_OF_A_MISS if joint else _WIDTH)
    first = f"{_short(errored[0].id)}: {words}"
    return f"{count(len(errored), 'case')} errored", f"The means leave them out. {first}"


def _means(report: Report) -> Iterator[b.Block]:
    layout = Layout(report)
    deltas = {each.metric: each for each in report.gate.deltas} if report.gate else {}
    fallen = [metric for metric in deltas if deltas[metric].delta < 0]
    metrics = list(dict.fromkeys([*layout.main, layout.graded]))
    if not set(metrics) & set(fallen):  # The table must not hide that something fell.
        metrics += fallen

    def mean(metric: str) -> str:
        return " ".join(
            [score(report.summary.of(metric)), layout.text_size(metric), layout.over(metric)]
        )

    def change(metric: str) -> str:
        if (delta := deltas.get(metric)) is None:
            return "–"
        is_whole = delta.cases == report.summary.cases_with(metric)
        return gate.change(delta) + ("" if is_whole else f" over {count(delta.cases, 'case')}")

    def column(metric: str) -> b.Column:
        models = [
            *report.labelled_by(metric),
            *(deltas[metric].labelled_by if metric in deltas else ()),
        ]
        title = ", ".join(filter(None, [METRICS[metric].title, model_labelled(models)]))
        return b.Column(title, lambda row: row[1](metric))

    rows = [("Mean", mean), *([("Against the baseline", change)] if deltas else [])]
    yield b.Table(rows, [b.Column("", lambda row: row[0], kind="name"), *map(column, metrics)])


def _worst_cases(report: Report) -> list[_Fact]:
    if report.gate and (lost := report.gate.lost_cases):
        return _some([(each.id, f"lost {', '.join(each.lost)}") for each in lost], "lost something")
    metric = report.configuration.metric
    scored = [each for each in report.results if each.of(metric) is not None]
    short = [each for each in scored if _faults(each) or (each.of(metric) or 0) < ROUNDING]
    if not report.is_share(metric):  # 0 is no failure of a scorer's margin.
        short = [each for each in scored if _faults(each)]
    short.sort(key=lambda each: each.of(metric) or 0)
    title = METRICS[metric].in_sentence
    lines = [(r.id, "; ".join([f"{title} {score(r.of(metric))}", *_faults(r)])) for r in short]
    return _some(lines, "fell short")


def _faults(result: Result) -> list[str]:
    missed = [f"missed {first_few(names, 2)}"] if (names := shortfalls(result)) else []
    return [*missed, *objections(result)]


def _some(cases: Sequence[tuple[str, str]], what: str, total: int = 0) -> list[_Fact]:
    facts: list[_Fact] = [(_short(name), _short(words)) for name, words in cases[:_MOST_CASES]]
    total = total or len(cases)
    if total > len(facts):
        facts.append(("In all", f"{count(total, 'case')} {what}; see the full report."))
    return facts


def _short(text: str, width: int = _WIDTH) -> str:
    return shorten(" ".join(legible(text).split()), width)


def _of_comparison(found: ComparisonReport) -> b.Page:
    top = list(verdicts(found))
    warnings = [line for each in top if isinstance(each, b.Warnings) for line in each.lines]
    banners = [each for each in top if not isinstance(each, b.Warnings)]
    facts: list[_Fact] = [
        *_on_todays_sources(found),
        *(("Warning", b.message(each)) for each in warnings),
        *_losses(found),
        *_costs(found),
        *_sources(found),
    ]
    tags = [tag.verdict for each in found.comparisons for tag in each.by_tag.values()]
    is_clear = not warnings and "worse" not in tags and all(map(_is_firm, found.comparisons))
    is_better = any(each.verdict == "better" for each in found.comparisons)
    sign = "❌" if found.failed else "⚠️" if not is_clear else "✅" if is_better else ""
    return b.Page(f"{sign} {subject(found)}", [*banners, *_board(found), b.Facts(facts)])


def _is_firm(comparison: Comparison) -> bool:
    """Tell whether grades that people have yet to give cannot overturn the verdict."""
    if comparison.judge and not comparison.is_corrected:
        return False
    return comparison.unjudged is None or comparison.unjudged.low > 0


def _board(found: ComparisonReport) -> Iterator[b.Block]:
    """Show the highest versions, the first, and each that failed."""
    ranked = found.leaderboard()
    rows = [
        row
        for place, row in enumerate(ranked)
        if place < _MOST_VERSIONS or row.comparison is None or row.comparison.failed
    ]
    titles = (*_OF_THE_LEADERBOARD, METRICS[found.metric].title, found.scale.title)
    columns = leaderboard(found).columns
    yield b.Table(rows, [each for each in columns if each.title.split(", ")[0] in titles])
    more = (
        f" Not shown: {count(left, 'lower version')}." if (left := len(ranked) - len(rows)) else ""
    )
    yield b.Paragraph(f"{scope(found)}. {found.scale.legend}{more}")
    if any(version.labelled_by.get(found.metric) for version in found.versions):
        yield bases(found)


def _on_todays_sources(found: ComparisonReport) -> Iterator[_Fact]:
    if isinstance(found, ExperimentReport):
        for problem in found.problems:
            yield "Pipeline and drift could not be told apart", b.message(problem)
        for each in found.attributions:
            yield f"{each.second} on today's sources ({found.live_snapshot})", b.message(each.claim)


def _losses(found: ComparisonReport) -> list[_Fact]:
    """List the losses of the worst version that failed, or else of the highest."""
    failed = [each for each in found.comparisons if each.verdict == "worse"]
    highest = sorted(featured(found), key=lambda each: -(each.delta or 0))
    chosen = sorted(failed, key=lambda each: each.delta or 0) or [c for c in highest if c.sound]
    return _lost_by(chosen[0], named=len(found.comparisons) > 1) if chosen else []


def _lost_by(comparison: Comparison, *, named: bool) -> list[_Fact]:
    whose = f" in {comparison.second}" * named
    lines = [
        (each.id, f"{score(each.before)} → {score(each.after)}{whose}; {each.documents}")
        for each in comparison.changed_cases
        if each.after < each.before
    ]
    return _some(lines, f"got worse{whose}", comparison.losses)


def _costs(found: ComparisonReport) -> Iterator[_Fact]:
    shown = {found.versions[0].label, *(each.second for each in featured(found))}
    costs, gaps = [], []
    for version in found.versions:
        if version.label in shown:
            usage = version.usage
            costs.append(f"{version.label}: {measures.in_words(usage) if usage else 'unknown'}.")
            gaps += measures.remarks(usage) if usage else []
    yield "Cost per case", b.message(" ".join([*costs, *dict.fromkeys(gaps)]))
    if isinstance(found, ExperimentReport):
        yield "This run", f"{found.spending.in_words()}."


def _sources(found: ComparisonReport) -> Iterator[_Fact]:
    """Say each sentence once, and name the versions unless it holds for all."""
    holders: dict[str, list[str]] = {}
    for version in found.versions:
        for sentence in dict.fromkeys(version.sources):
            holders.setdefault(sentence, []).append(version.label)
    groups: dict[tuple[str, ...], list[str]] = {}
    for sentence, labels in holders.items():
        groups.setdefault(tuple(labels), []).append(sentence)
    for some, sentences in groups.items():
        whose = "" if len(some) == len(found.versions) else f" of {first_few(some, 3)}"
        yield f"Sources{whose}", b.message(" ".join(sentences))
