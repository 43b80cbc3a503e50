"""The page of `ragsnap compare`, and the parts that an experiment and the viewer share."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

from ...traffic.text import count, shorten
from ..comparison.changed_cases import ChangedCase
from ..comparison.scale import Scale
from ..comparison.statistics import fewest_moves
from ..comparison.tags import TagDelta
from ..comparison.verdict import Comparison, ComparisonReport
from ..metrics.table import METRICS
from ..reports.numbers import score
from .blocks import (
    CONSOLE,
    EVERYWHERE,
    HTML,
    PAGES,
    Block,
    Blocks,
    Bullets,
    Column,
    Details,
    Link,
    Media,
    Page,
    Paragraph,
    Section,
    Span,
    Table,
    Text,
    message,
)
from .case_scores import cases, left_to_mend
from .layout import legible
from .leaderboard import bases, leaderboard, sources, usage
from .sweep import effects
from .verdict import claim, featured, left_unsaid, pill, probability, summary, verdicts

_CASES_ON_THE_CONSOLE = 5


def page(found: ComparisonReport) -> Page:
    lead = Paragraph(f"{scope(found)}. {found.scale.legend}", "quiet", on=PAGES)
    return Page(f"Comparison: {subject(found)}", [lead, *verdicts(found), *evidence(found)])


def subject(found: ComparisonReport) -> str:
    first, *others = found.versions
    second = others[0].label if len(others) == 1 else count(len(others), "version")
    return f"{second} against {first.label}"


def scope(found: ComparisonReport) -> str:
    """Say which cases the means are over: each version's own, paired or not."""
    title, paired = METRICS[found.metric].title, min(each.cases for each in found.comparisons)
    if all(version.cases.get(found.metric) == paired for version in found.versions):
        return f"{title} on {count(paired, 'paired case')}"
    pairs = f", of which {paired:,} can be paired" if len(found.comparisons) == 1 else ""
    return f"{title} on each version's own cases{pairs}"


def evidence(found: ComparisonReport) -> Blocks:
    """Return what follows the verdicts."""
    return [
        left_to_mend(found),
        effects(found),
        Section("Leaderboard", [leaderboard(found), bases(found)], title_on=PAGES),
        usage([row.version for row in found.leaderboard()]),
        *(_of_the_only(found.comparisons[0]) if len(found.comparisons) == 1 else [_of_each(found)]),
        sources(found),
        cases(found),
    ]


def _of_the_only(only: Comparison) -> Iterator[Block]:
    yield Section("By tag", [by_tag(only)])
    blocks = [_changed_cases(only, PAGES)]
    if only.sound:
        blocks.append(_changed_cases(only, CONSOLE, _CASES_ON_THE_CONSOLE))
    yield Section("The cases that changed most", blocks)


def _of_each(found: ComparisonReport) -> Section:
    """The console has room only for the tags of the featured versions."""
    shown, is_short = featured(found), not summary(found)
    folded_away = left_unsaid(found)
    blocks: list[Block] = []
    for _, each in found.leaderboard():
        if each is None:
            continue
        inside: list[Block] = [Paragraph(message(claim(each)))]
        inside.append(Bullets([*map(message, folded_away.get(each.second, ()))], on=HTML))
        inside.append(by_tag(each))
        inside.append(_changed_cases(each, PAGES if each in shown else HTML))
        heading: Text = [each.second, Span(":", on=("markdown",)), " ", pill(each.verdict)]
        blocks.append(Details(heading, inside, is_short, "version", on=PAGES))
        if each in shown:
            blocks.append(Section(f"{each.second}, by tag", [by_tag(each)], on=CONSOLE))
    return Section(f"Each version against {found.versions[0].label}", blocks, title_on=PAGES)


def by_tag(comparison: Comparison, most: int | None = None) -> Table:
    """Return a table whose rows are pairs of a tag and its figures."""
    scale = comparison.scale
    # Where people's grades correct the difference, it is not that of the judge's two means.
    whose, corrected = (" (judge)", ", corrected") if comparison.is_corrected else ("", "")
    columns = [
        Column(
            "Tag", lambda row: row[0], lambda tag: Span(tag, link=Link("tag", tag)), kind="name"
        ),
        Column("Verdict", lambda row: row[1].verdict, kind="text", cell=_tag_verdict),
        Column("Cases", lambda row: row[1].cases, "{:,}".format),
        Column(f"Before{whose}", lambda row: row[1].before, score),
        Column(f"After{whose}", lambda row: row[1].after, score),
        Column(scale.title + corrected, lambda row: row[1].delta, scale.figure),
        Column("95% interval", lambda row: row[1].low, cell=partial(_tag_interval, scale)),
        Column("p (Holm)", lambda row: row[1].p, cell=lambda row: probability(row[1].p)),
    ]
    return Table(list(islice(comparison.by_tag.items(), most)), columns)


def _tag_verdict(row: tuple[str, TagDelta]) -> Text:
    _, tag = row
    if tag.verdict == "too small":
        return pill(tag.verdict, f"too small to decide (needs {tag.needed} cases)")
    return pill(tag.verdict or "no verdict")


def _tag_interval(scale: Scale, row: tuple[str, TagDelta]) -> str:
    _, tag = row
    is_too_small = tag.cases < fewest_moves() or tag.verdict == "too small"
    return "–" if is_too_small else scale.interval(tag.low, tag.high)


def _changed_cases(
    comparison: Comparison, on: Media = EVERYWHERE, most: int | None = None
) -> Block:
    cases = comparison.changed_cases[:most]
    columns = [
        Column("Case", "id", kind="name", cell=_case),
        Column("Before", "before", score),
        Column("After", "after", cell=_after),
        Column("What changed", "documents", legible, kind="wide"),
    ]
    left = comparison.wins + comparison.losses - len(cases)
    more = Paragraph(f"and {left:,} more", "quiet") if cases and left > 0 else None
    return Section("", [Table(cases, columns, look="board changed"), more], on=on)


def one_line(text: str, width: int = 200) -> str:
    return shorten(" ".join(text.split()), width)


def _case(case: ChangedCase) -> Text:
    return [case.id, Span(one_line(case.prompt), "small", on=HTML)]


def _after(case: ChangedCase) -> Text:
    return Span(score(case.after), "pill", "good" if case.after > case.before else "poor")
