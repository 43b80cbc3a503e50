"""The tables of a comparison that have a row for each version: scores, usage and sources."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from pathlib import PurePath

from pydantic import JsonValue

from ...traffic.text import count
from ..comparison.leaderboard import VersionSummary, metrics_beside
from ..comparison.verdict import Comparison, ComparisonReport, LeaderboardRow
from ..metrics.table import METRICS
from ..reports.measures import Measure, Name, measures, remarks, worth_showing
from ..reports.model import model_labelled
from ..reports.notices import Notice, merged
from ..reports.numbers import score, whole
from ..targets.template import as_text
from .blocks import (
    CONSOLE,
    EVERYWHERE,
    PAGES,
    PLAIN,
    Block,
    Bullets,
    Column,
    Facts,
    Link,
    Paragraph,
    Section,
    Span,
    Table,
    Text,
    message,
)
from .render import pairs
from .verdict import pill, probability

_FEW_VERSIONS = 3
_LITTLE_MORE = 1.25


def _unnamed(version: VersionSummary) -> dict[str, JsonValue]:
    """Return the parameters that the label does not spell out, as that of a matrix does."""
    return {
        name: value
        for name, value in version.parameters.items()
        if f" {name}={as_text(value)} " not in f" {version.label} "
    }


def parameters(version: VersionSummary, but: Collection[str] = ()) -> str:
    return pairs({name: value for name, value in _unnamed(version).items() if name not in but})


def _in_common(versions: Sequence[VersionSummary]) -> dict[str, JsonValue]:
    first, *others = (_unnamed(version).items() for version in versions)
    return dict(pair for pair in first if all(pair in other for other in others))


def leaderboard(
    found: ComparisonReport,
    rows: Sequence[LeaderboardRow] | None = None,
    more: Sequence[Column] = (),
) -> Table:
    """Return the table of `rows`, by default all versions with the highest first."""
    return Table(found.leaderboard() if rows is None else rows, [*_columns(found), *more])


def _columns(found: ComparisonReport) -> Iterator[Column]:
    metric = found.metric
    yield Column(
        "Version", "version.label", kind="name", cell=partial(_name, _in_common(found.versions))
    )
    yield Column(
        "Verdict",
        lambda row: row.comparison.verdict if row.comparison else "baseline",
        lambda verdict: Span(verdict, tone="quiet") if verdict == "baseline" else pill(verdict),
        kind="text",
    )
    yield _figure(METRICS[metric].title, lambda version: version.means[metric], score)
    corrections = {each.is_corrected for each in found.comparisons if each.cases}
    title = found.scale.title + ", corrected" * (corrections == {True})
    yield Column(title, _paired(lambda each: each.delta), found.scale.figure)
    if len(corrections) > 1:
        yield Column("Judge", _judge, kind="text")
    yield Column("95% interval", _paired(lambda each: each.low), cell=_interval)
    corrected = len(found.comparisons) > 1
    yield Column("p (Holm)" if corrected else "p", _paired(lambda each: each.p), probability)
    yield Column("Won/tied/lost", _paired(lambda each: each.wins), cell=_outcomes)
    for other in metrics_beside(metric, found.versions):
        yield _figure(METRICS[other].title, partial(VersionSummary.beside, metric=other), score)
    if any(version.avg_retrieved_characters for version in found.versions):
        yield _figure("Retrieved characters", lambda each: each.avg_retrieved_characters, whole)


def _judge(row: LeaderboardRow) -> str:
    if row.comparison is None or row.comparison.judge is None:
        return ""
    return "corrected" if row.comparison.is_corrected else "unchecked"


def _name(common: Collection[str], row: LeaderboardRow) -> Text:
    version = row.version
    name = Span(version.label, link=Link("version", version.label))
    given = parameters(version, but=common)
    bracketed: Text = given and [Span("(", on=PLAIN), given, Span(")", on=PLAIN)]
    return [name, Span(bracketed, "small", "quiet")]


def _figure(
    title: str, of: Callable[[VersionSummary], float | None], show: Callable[[float | None], str]
) -> Column:
    return Column(title, lambda row: of(row.version), cell=lambda row: show(of(row.version)))


def _paired(of: Callable[[Comparison], float | None]) -> Callable[[LeaderboardRow], float | None]:
    return lambda row: of(row.comparison) if row.comparison and row.comparison.cases else None


def _interval(row: LeaderboardRow) -> str:
    each = row.comparison
    return each.scale.interval(each.low, each.high) if each and each.cases else ""


def _outcomes(row: LeaderboardRow) -> str:
    each = row.comparison
    return f"{each.wins}/{each.ties}/{each.losses}" if each and each.cases else ""


def bases(found: ComparisonReport) -> Paragraph:
    """Say how many cases each column of the leaderboard is over."""
    metrics: dict[str, list[str]] = {}
    for metric in (found.metric, *metrics_beside(found.metric, found.versions)):
        metrics.setdefault(_cases_behind(found, metric), []).append(metric)
    parts = [
        f"{', '.join(METRICS[name].in_sentence for name in names)} over {cases}"
        for cases, names in metrics.items()
    ]
    sized = any(version.avg_retrieved_characters for version in found.versions)
    characters = " Retrieved characters are the mean for a case." if sized else ""
    common = pairs(_in_common(found.versions))
    words = f"Means: {'; '.join(parts)}.{characters}{_labelled(found)}"
    return Paragraph(words + (common and f" Every version has {common}."), "quiet aside")


def _cases_behind(found: ComparisonReport, metric: str) -> str:
    """Each mean is over its version's own cases, which need not be the paired ones."""
    shown = [
        each for each in found.versions if metric == found.metric or each.beside(metric) is not None
    ]
    counts = [version.cases.get(metric, 0) for version in shown]
    words = count(max(counts), "case")
    if min(counts) < max(counts):
        words = f"{min(counts):,} to {words}, depending on the version"
    paired = [each.cases for each in found.comparisons]
    if metric == found.metric and min(paired) < max(counts):
        span = f"{min(paired):,}" + (f" to {max(paired):,}" if min(paired) < max(paired) else "")
        words += f", of which {span} can be paired"
    return words


def _labelled(found: ComparisonReport) -> str:
    """Say which of the leaderboard's figures are a model's."""
    titles: dict[str, list[str]] = {}
    for metric in (found.metric, *metrics_beside(found.metric, found.versions)):
        models = [name for each in found.versions for name in each.labelled_by.get(metric, ())]
        if models:
            titles.setdefault(model_labelled(models), []).append(METRICS[metric].title)
    words = "".join(f" {', '.join(names)}: {label}." for label, names in titles.items())
    if any(each.is_corrected for each in found.comparisons):
        words += " The means and won/tied/lost are the judge's alone, and are not corrected."
    return words


def usage(versions: Sequence[VersionSummary]) -> Section | None:
    """Return each version's means for a case, unless none of them saw a call."""
    names = worth_showing(*(version.usage for version in versions))
    if not names:
        return None
    notices = [
        Notice(code="usage_gap", text=remark, level="note", versions=[version.label])
        for version in versions
        for remark in (remarks(version.usage) if version.usage else ["No call was seen."])
    ]
    said = " ".join(merged(notices, [version.label for version in versions]))
    columns = {name: _usage_column(name) for name in names}
    brief = _usage_in_brief(versions, columns)
    table = Table(
        versions,
        [Column("Version", "label", kind="name"), *columns.values()],
        on=PAGES if brief else EVERYWHERE,
    )
    blocks = [table, Paragraph(brief, on=CONSOLE), Paragraph(message(said), "quiet aside")]
    return Section("Usage per case", blocks)


def _usage_in_brief(versions: Sequence[VersionSummary], columns: Mapping[Name, Column]) -> str:
    """Put the table of many versions in a line, if they differ in nothing but a little time."""
    if len(versions) <= _FEW_VERSIONS:
        return ""
    parts = []
    for name, column in columns.items():
        ordered = sorted(versions, key=lambda each: column.of(each) or 0)
        cells = list(dict.fromkeys(str(column.content(each)) for each in ordered))
        least, most = (column.of(each) or 0 for each in (ordered[0], ordered[-1]))
        if len(cells) > 1 and (name != "upstream time" or most > _LITTLE_MORE * least):
            return ""
        parts.append(f"{name} {' to '.join(dict.fromkeys([cells[0], cells[-1]]))}")
    return f"Every version: {', '.join(parts)}."


def _usage_column(name: Name) -> Column:
    def of(version: VersionSummary) -> Measure:
        return measures(version.usage)[name] if version.usage else Measure(name, {}, False)

    return Column(name.capitalize(), lambda each: of(each).value, cell=lambda each: str(of(each)))


def sources(found: ComparisonReport) -> Block:
    labels: dict[str, list[str]] = {}
    for version in found.versions:
        labels.setdefault(" ".join(version.sources), []).append(version.label)
    facts = [
        ("Every version" if len(labels) == 1 else ", ".join(some), message(words))
        for words, some in labels.items()
    ]
    return Section("Sources", [Facts([*facts, *_origins(found.versions)])], on=PAGES)


def _origins(versions: Sequence[VersionSummary]) -> Iterator[tuple[str, Text | Block]]:
    """Say what a reader needs to run it again, and which files to ask for."""

    def commit(version: VersionSummary) -> str | None:
        git = version.git
        return git.commit[:12] + " with changes" * bool(git.dirty) if git else None

    facts: dict[str, Callable[[VersionSummary], str | None]] = {
        "Cases": lambda version: version.cases_path,
        "Git commit": commit,
        "Reports": lambda version: version.path and PurePath(version.path).name,
    }
    for name, of in facts.items():
        known = {version.label: value for version in versions if (value := of(version))}
        if len(known) == len(versions) and len(set(known.values())) == 1:
            yield name, known[versions[0].label]
        else:
            lines = [f"{label}: {value}" for label, value in known.items()]
            yield name, Bullets(lines)
