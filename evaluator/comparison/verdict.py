"""`ragsnap compare`: each report against the first, case by case."""

import json
from collections import Counter
from collections.abc import Collection, Sequence
from functools import partial
from math import inf
from pathlib import Path
from typing import Any, Literal, get_args

from pydantic import Field
from pydantic.alias_generators import to_camel

from ...traffic.text import count
from ..metrics.table import METRICS
from ..present.measures import UsageTable, ratios, ratios_in_words
from ..reports.base import Record, Saveable
from ..reports.numbers import points
from .changed_cases import Mover, movers
from .confounders import DAY, RECORD_TOGETHER, Doubts, Labelled, chosen_metric, doubts
from .leaderboard import VersionSummary, entrant, metrics_beside
from .pairs import difference, more_text, paired, scoring_notes, text_sizes
from .statistics import ALPHA, detectable, estimate, fewest_moves, holm
from .sweep import Sweep, sweep
from .tags import TagDelta, by_tag, judge_tags
from .unjudged import Unjudged, unjudged

Verdict = Literal["better", "worse", "inconclusive", "confounded", "invalid"]

_MOST_CLAIMS = 2  # More comparisons than these are summed up.


class Comparison(Record):
    metric: str
    first: str
    second: str
    verdict: Verdict = "invalid"
    claim: str = ""
    delta: float | None = None  # second minus first; null if no case can be paired
    low: float | None = None
    high: float | None = None
    p: float | None = None  # Holm-corrected, where several versions are compared
    p_uncorrected: float | None = None
    detectable: float | None = None
    approximate: bool = False
    cases: int = 0  # those that both reports scored in the metric
    total_cases: int = 0
    wins: int = 0
    ties: int = 0
    losses: int = 0
    characters: tuple[float, float] | None = None  # retrieved for a case, by first and second
    # The second's calls, tokens, cost and upstream time over the first's, where both are known.
    usage_ratios: dict[str, float] = Field(default_factory=dict)
    trade_off: str | None = None  # those ratios in a sentence
    unjudged: Unjudged | None = None  # null if no unjudged page can move the difference
    reasons: list[str] = Field(default_factory=list)
    warnings: list[str] = Field(default_factory=list)
    movers: list[Mover] = Field(default_factory=list)
    by_tag: dict[str, TagDelta] = Field(default_factory=dict)

    @property
    def sound(self) -> bool:
        """Tell whether the difference, large or small, can be credited to the versions."""
        return self.verdict not in ("confounded", "invalid")

    @property
    def in_words(self) -> str:
        return f"{self.claim} {self.trade_off}" if self.trade_off else self.claim

    @property
    def moved(self) -> int:
        return self.wins + self.losses

    @property
    def failed(self) -> bool:
        return self.verdict in ("worse", "confounded", "invalid")

    @property
    def interval(self) -> str:
        if self.low is None or self.high is None:
            return "–"
        return f"{points(self.low)} to {points(self.high)}"


class ComparisonReport(Saveable):
    prefix = "compare"  # a subclass sets its own, as in `prefix = "experiment"`
    template = "compare"

    metric: str
    versions: list[VersionSummary]
    comparisons: list[Comparison]  # of each later version with the first
    sweep: Sweep | None = None

    @property
    def failed(self) -> bool:
        return any(comparison.failed for comparison in self.comparisons)

    @property
    def beside(self) -> list[str]:
        return metrics_beside(self.metric, self.versions)

    @property
    def has_text(self) -> bool:
        return any(version.avg_retrieved_characters for version in self.versions)

    @property
    def usage_table(self) -> UsageTable:
        return UsageTable([(version.label, version.usage) for version, _ in self.leaderboard()])

    @property
    def scope(self) -> str:
        """Say which cases the means are over: each version's own, paired or not."""
        title, paired = METRICS[self.metric].title, min(each.cases for each in self.comparisons)
        if all(version.cases.get(self.metric) == paired for version in self.versions):
            return f"{title} on {count(paired, 'paired case')}"
        pairs = f", of which {paired:,} can be paired" if len(self.comparisons) == 1 else ""
        return f"{title} on each version's own cases{pairs}"

    @property
    def bases(self) -> str:
        """Say how many cases each column of the leaderboard is over."""
        metrics: dict[int, list[str]] = {}
        for metric in (self.metric, *self.beside):
            cases = max(version.cases.get(metric, 0) for version in self.versions)
            metrics.setdefault(cases, []).append(METRICS[metric].in_sentence)
        parts = [f"{', '.join(names)} over {count(n, 'case')}" for n, names in metrics.items()]
        return f"Means: {'; '.join(parts)}."

    @property
    def summary(self) -> str | None:
        """Sum up many comparisons: how many got each verdict, and the claim of the highest."""
        if len(self.comparisons) <= _MOST_CLAIMS:
            return None
        verdicts = Counter(each.verdict for each in self.comparisons)
        provenance = [f"{verdicts[each]} {each}" for each in get_args(Verdict) if verdicts[each]]
        summary = (
            f"{len(self.comparisons)} versions against {self.versions[0].label}: "
            f"{', '.join(provenance)}."
        )
        return " ".join([summary, *(f"The highest: {each.in_words}" for each in self.featured)])

    @property
    def featured(self) -> list[Comparison]:
        """Return the comparisons to show in full: all of a few, or the highest of many."""
        if len(self.comparisons) <= _MOST_CLAIMS:
            return self.comparisons
        return [each for _, each in self.leaderboard() if each and each.sound][:1]

    @property
    def worse_in_a_tag(self) -> list[str]:
        """Name each loss in a tag that the version's own verdict does not show."""
        return [
            f"{each.second} is worse on the tag {name} ({points(tag.delta)} points)."
            for each in self.comparisons
            for name, tag in each.by_tag.items()
            if tag.verdict == "worse" and each.verdict != "worse"
        ]

    def leaderboard(self) -> list[tuple[VersionSummary, Comparison | None]]:
        rows = zip(self.versions, [None, *self.comparisons], strict=True)

        def place(row: tuple[VersionSummary, Comparison | None]) -> float:
            mean = row[0].means[self.metric]
            return inf if mean is None else -mean

        return sorted(rows, key=place)

    def flattened(self) -> dict[str, Any]:
        """With two versions, the one comparison's keys are at the top too."""
        if len(self.comparisons) == 1:
            return self.comparisons[0].model_dump() | self.model_dump()
        return self.model_dump()

    def as_json(self) -> str:
        return json.dumps(self.flattened(), indent=2, ensure_ascii=False) + "\n"


def compare(
    reports: Sequence[Labelled],
    metric: str | None = None,
    *,
    max_skew: float = DAY,
    accept: Collection[str] = (),
    pages: Path | None = None,
    mend: str = RECORD_TOGETHER,
) -> ComparisonReport:
    """Compare each report with the first. Links to the reports start from the folder `pages`."""
    metric = chosen_metric(reports, metric)
    first, *others = reports
    doubted = partial(doubts, metric=metric, max_skew=max_skew, accept=accept, mend=mend)
    comparisons = [_measured(first, other, metric, len(others)) for other in others]
    corrected = holm([1.0 if each.p is None else each.p for each in comparisons])
    for comparison, other, p in zip(comparisons, others, corrected, strict=True):
        if comparison.p is not None:
            comparison.p = p
        _judge(comparison, doubted(first, other), len(others))
        _weigh(comparison, first, other)
        comparison.warnings += scoring_notes(first.report, other.report, metric)
        if comparison.sound and (found := unjudged(first.report, other.report, metric)):
            comparison.unjudged = found
            comparison.claim += f" {found.in_words()}"
    judge_tags([tag for each in comparisons if each.sound for tag in each.by_tag.values()])
    swept = sweep(reports, metric, doubted)
    if swept and swept.effects and any(each.unjudged for each in comparisons):
        swept.notes.append("These effects count the pages that nobody has judged as not relevant.")
    return ComparisonReport(
        metric=metric,
        versions=[entrant(side, first, pages) for side in reports],
        comparisons=comparisons,
        sweep=swept,
    )


def _measured(first: Labelled, second: Labelled, metric: str, comparisons: int) -> Comparison:
    names: dict[str, Any] = {"metric": metric, "first": first.label, "second": second.label}
    names["total_cases"] = len(first.report.by_id() | second.report.by_id())
    pairs = paired(first.report, second.report, metric)
    if not pairs:
        return Comparison(**names)
    differences = [difference(old, new, metric) for old, new in pairs]
    found = estimate(differences)
    return Comparison(
        **(names | found.model_dump()),
        p_uncorrected=found.p,
        detectable=detectable(differences, comparisons),
        cases=len(pairs),
        wins=sum(value > 0 for value in differences),
        ties=differences.count(0),
        losses=sum(value < 0 for value in differences),
        characters=text_sizes(pairs),
        movers=movers(pairs, metric, second.report.configuration.match),
        by_tag=by_tag(pairs, metric, comparisons),
    )


def _judge(comparison: Comparison, found: Doubts, comparisons: int) -> None:
    """Fill in the verdict, and the claim that it allows."""
    comparison.warnings = found.warnings
    comparison.approximate = found.approximate
    comparison.reasons = found.invalid or found.confounded
    if found.invalid or comparison.delta is None or comparison.p is None:
        comparison.verdict = "invalid"
        comparison.claim = (
            "Nothing may be claimed: not every case was scored, in the same way, for both versions."
        )
        return
    first, second = comparison.first, comparison.second
    title = METRICS[comparison.metric].in_sentence
    if comparison.cases < comparison.total_cases:
        title += f", on the {comparison.cases:,} of {comparison.total_cases:,} cases that have it"
    size = f"{points(comparison.delta)} points of {title}; 95% interval {comparison.interval}"
    if comparison.approximate:
        size = f"an estimated {size}"
    if found.confounded:
        comparison.verdict = "confounded"
        comparison.claim = (
            f"The difference ({size}) may come from the sources, "
            f"so it cannot be credited to {second}."
        )
    elif comparison.p < ALPHA:
        comparison.verdict = "better" if comparison.delta > 0 else "worse"
        comparison.claim = f"{second} is {comparison.verdict} than {first} ({size})."
        comparison.claim += _paid_in_text(comparison)
    else:
        comparison.verdict = "inconclusive"
        cases = count(comparison.cases, "case")
        reach = _reach(comparison, comparisons)
        comparison.claim = f"{cases} cannot tell {second} from {first} ({size}); {reach}."


def _weigh(comparison: Comparison, first: Labelled, second: Labelled) -> None:
    """Say what the second version took, against the first. Only a proven change is priced."""
    before, after = first.report.summary.usage, second.report.summary.usage
    if not (comparison.sound and before and after):
        return
    if not before.cases == after.cases == comparison.total_cases:
        return  # The means are over different cases.
    if not (found := ratios(before, after)):
        return
    comparison.usage_ratios = {to_camel(name.replace(" ", "_")): found[name] for name in found}
    words = ratios_in_words(found)
    if comparison.verdict == "inconclusive" or comparison.delta is None:
        comparison.trade_off = f"{comparison.second} takes {words}."
    else:
        estimated = "An estimated " if comparison.approximate else ""
        comparison.trade_off = f"{estimated}{points(comparison.delta)} points for {words}."


def _paid_in_text(comparison: Comparison) -> str:
    """Say so if the version with the higher text recall retrieved much more text."""
    if comparison.metric != "text_recall" or comparison.characters is None:
        return ""
    first, second = comparison.characters
    if comparison.verdict == "better":
        winner, words = comparison.second, more_text(second, first)
    else:
        winner, words = comparison.first, more_text(first, second)
    return f" But {winner} retrieved {words}, and more text holds more passages." if words else ""


def _reach(comparison: Comparison, comparisons: int) -> str:
    """Say what an inconclusive comparison could have shown."""
    among = f"among {comparisons} comparisons, " if comparisons > 1 else ""
    needed = fewest_moves(comparisons)
    if comparison.cases < needed:
        return f"{among}that takes at least {needed} cases, however large the change"
    assert comparison.detectable is not None  # Any comparison with paired cases has it.
    smallest = 100 * comparison.detectable
    return f"{among}they could have shown a change of about {smallest:.1f} points"
