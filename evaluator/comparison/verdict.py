"""`ragsnap compare`: each report against the first, case by case."""

import json
from collections.abc import Collection, Iterable, Sequence
from functools import partial
from math import inf
from pathlib import Path
from typing import Any, Literal, NamedTuple, cast

from pydantic import Field
from pydantic.alias_generators import to_camel

from ...traffic.text import count
from ..judgements.sample import Sample
from ..judgements.sample_rows import check_behind
from ..metrics.table import METRICS
from ..reports.base import Saveable
from ..reports.model import model_labelled
from ..reports.notices import Level
from ..reports.partial import Partial
from .case_scores import CaseScores, case_scores
from .changed_cases import ChangedCase, changed_cases
from .confounders import DAY, RECORD_TOGETHER, Labelled, chosen_metric
from .correction import detectable_by
from .judge_check import Correction, JudgeCheck, models_behind, sampled_metric
from .leaderboard import VersionSummary, summarised
from .notices import ComparisonNotice, notice
from .pairs import difference, more_text, paired, scoring_notes, text_sizes
from .rescoring import sides_alike
from .scale import Scale, Scaled
from .statistics import ALPHA, Estimate, detectable, estimate, fewest_moves, holm
from .sweep import Sweep, sweep
from .tags import TagDelta, TagVerdict, by_tag, correct_tags, judge_tags
from .trade_off import ratios, ratios_in_words
from .unjudged import Unjudged, unjudged
from .validity import Validity, validity

Verdict = Literal["better", "worse", "inconclusive", "confounded", "invalid"]


class Comparison(Scaled):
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
    partial: Partial | None = Field(default=None, exclude_if=lambda partial: partial is None)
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
    # Set if the figures rest on a model's grades. It says whether people's have corrected them.
    judge: JudgeCheck | None = Field(default=None, exclude_if=lambda judge: judge is None)
    reasons: list[str] = Field(default_factory=list)
    warnings: list[str] = Field(default_factory=list)
    notices: list[ComparisonNotice] = Field(default_factory=list)  # those two lists, as data
    changed_cases: list[ChangedCase] = Field(default_factory=list, alias="movers")
    by_tag: dict[str, TagDelta] = Field(default_factory=dict)

    @property
    def sound(self) -> bool:
        """Tell whether the difference, large or small, can be credited to the versions."""
        return self.verdict not in ("confounded", "invalid")

    @property
    def is_corrected(self) -> bool:
        return self.judge is not None and self.judge.corrected

    @property
    def failed(self) -> bool:
        return self.verdict in ("worse", "confounded", "invalid")

    def notices_of(self, level: Level) -> list[ComparisonNotice]:
        """Return the reasons, as "caution", or the warnings. An old file has only sentences."""
        known = {each.sentence: each for each in self.notices}
        if level == "caution":
            both = self.first, self.second
            return [known.get(each) or notice("unknown", each, *both) for each in self.reasons]
        return [known.get(each) or notice("unknown", each) for each in self.warnings]

    def add(self, notices: Iterable[ComparisonNotice]) -> None:
        for each in notices:
            self.notices.append(each)
            (self.reasons if each.level == "caution" else self.warnings).append(each.sentence)


class LeaderboardRow(NamedTuple):
    version: VersionSummary
    comparison: Comparison | None  # None for the first version


class ComparisonReport(Saveable):
    prefix = "compare"  # a subclass sets its own, as in `prefix = "experiment"`
    builder = "comparison"

    metric: str
    versions: list[VersionSummary]
    comparisons: list[Comparison]  # of each later version with the first
    sweep: Sweep | None = None
    case_scores: CaseScores | None = None  # of the leading version; null in an older file

    @property
    def failed(self) -> bool:
        return any(comparison.failed for comparison in self.comparisons)

    @property
    def scale(self) -> Scale:
        return self.comparisons[0].scale

    @property
    def leading(self) -> Comparison:
        """Return the comparison to act on: a proven gain before any other, and then the largest."""
        return max(
            self.comparisons,
            key=lambda each: (each.verdict == "better", each.sound, each.delta or 0),
        )

    def in_order(self) -> list[LeaderboardRow]:
        return list(map(LeaderboardRow, self.versions, [None, *self.comparisons]))

    def leaderboard(self) -> list[LeaderboardRow]:
        def place(row: LeaderboardRow) -> float:
            mean = row.version.means[self.metric]
            return inf if mean is None else -mean

        return sorted(self.in_order(), key=place)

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
    sample: Sample | None = None,
) -> ComparisonReport:
    """Compare each report with the first. Links to the reports start from the folder `pages`."""
    if sample and not metric:
        metric = sampled_metric(reports, sample)
    metric = chosen_metric(reports, metric)
    reports, rescored = sides_alike(reports, metric)
    first, *others = reports
    check = partial(validity, metric=metric, max_skew=max_skew, accept=accept, mend=mend)
    width = Scale.of([side.report for side in reports], metric).width
    comparisons = [_measured(first, other, metric, len(others), width, sample) for other in others]
    corrected = holm([1.0 if each.p is None else each.p for each in comparisons])
    for comparison, other, p in zip(comparisons, others, corrected, strict=True):
        if comparison.p is not None:
            comparison.p = p
        _judge(comparison, check(first, other), len(others))
        comparison.partial = other.report.partial or first.report.partial
        if comparison.partial and comparison.verdict != "invalid":
            comparison.claim = f"Partial, on {comparison.partial.share}: {comparison.claim}"
        if comparison.judge and comparison.verdict != "invalid":
            comparison.claim += f" {comparison.judge.in_words(comparison.scale)}"
        _weigh(comparison, first, other)
        notes = rescored + scoring_notes(first.report, other.report, metric)
        comparison.add(notice("scoring", text, first.label, other.label) for text in notes)
        if comparison.sound and (found := unjudged(first.report, other.report, metric)):
            comparison.unjudged = found
            comparison.claim += f" {found.in_words(comparison.is_corrected)}"
    _judge_tags([each for each in comparisons if each.sound])
    swept = sweep(reports, metric, check)
    if swept and swept.effects and any(each.unjudged for each in comparisons):
        swept.notes.append("These effects count the pages that nobody has judged as not relevant.")
    if swept and swept.effects:
        swept.labelled = model_labelled(models_behind([side.report for side in reports], metric))
    compared = ComparisonReport(
        metric=metric,
        versions=[summarised(side, first, pages) for side in reports],
        comparisons=comparisons,
        sweep=swept,
    )
    leading = others[comparisons.index(compared.leading)]
    compared.case_scores = case_scores(reports, leading, metric)
    return compared


def _judge_tags(comparisons: Sequence[Comparison]) -> None:
    """A tag that every case has is the comparison itself, and no further test."""
    parts = []
    for each in comparisons:
        for tag in each.by_tag.values():
            if tag.cases < each.cases:
                parts.append(tag)
            else:
                tag.p, tag.verdict = each.p, cast("TagVerdict", each.verdict)
    judge_tags(parts)


def _measured(
    first: Labelled,
    second: Labelled,
    metric: str,
    comparisons: int,
    bound: float,
    sample: Sample | None,
) -> Comparison:
    names: dict[str, Any] = {"metric": metric, "first": first.label, "second": second.label}
    names["score_range"] = bound
    names["total_cases"] = len(first.report.by_id() | second.report.by_id())
    if models := models_behind([first.report, second.report], metric):
        names["judge"] = JudgeCheck(models=models)
    pairs = paired(first.report, second.report, metric)
    if not pairs:
        return Comparison(**names)
    differences = [difference(old, new, metric) for old, new in pairs]
    found = estimate(differences, bound)
    comparison = Comparison(
        **(names | found.model_dump()),
        p_uncorrected=found.p,
        cases=len(pairs),
        wins=sum(value > 0 for value in differences),
        ties=differences.count(0),
        losses=sum(value < 0 for value in differences),
        characters=text_sizes(pairs),
        movers=changed_cases(pairs, metric, second.report.configuration.match),
        by_tag=by_tag(pairs, metric, comparisons, bound),
    )
    if sample:
        _correct(comparison, first, second, sample, comparisons)
    if not comparison.is_corrected:
        shares = [each / bound for each in differences]
        comparison.detectable = bound * detectable(shares, comparisons)
    return comparison


def _correct(
    comparison: Comparison, first: Labelled, second: Labelled, sample: Sample, among: int
) -> None:
    """Put the corrected figures in the place of the judge's, if the sample allows."""
    metric, labels = comparison.metric, (first.label, second.label)
    if comparison.judge is None or not check_behind(metric):
        text = f"{sample.path} is not used, since no grade of a model's can move {metric}."
        advice = "To compare by the judge's grades, choose their metric."
        comparison.add([notice("sample_unused", text, *labels, advice=advice)])
        return
    correction = Correction(first.report, second.report, metric, sample)
    comparison.add(correction.notices(*labels))
    if not correction.graded_cases:
        return
    comparison.judge = JudgeCheck(
        models=comparison.judge.models,
        corrected=True,
        sample=str(sample.path),
        graded_cases=correction.graded_cases,
        agreement=correction.agreement(),
        uncorrected=Estimate.model_validate(comparison, from_attributes=True),
    )
    found = correction.estimate()
    comparison.delta, comparison.low, comparison.high = found.delta, found.low, found.high
    comparison.p = comparison.p_uncorrected = found.p
    comparison.detectable = detectable_by(found, among)
    correct_tags(comparison.by_tag, correction)


def _judge(comparison: Comparison, found: Validity, comparisons: int) -> None:
    """Fill in the verdict, and the claim that it allows."""
    comparison.add([*found.reasons, *found.warnings])
    comparison.approximate = found.approximate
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
    scale = comparison.scale
    span = scale.interval(comparison.low, comparison.high)
    size = f"{scale.amount(comparison.delta)} of {title}; 95% interval {span}"
    if comparison.approximate:
        size = f"an estimated {size}"
    if comparison.is_corrected:
        size = f"corrected to {size}"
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
        if comparisons > 1 and (comparison.low or 0) * (comparison.high or 0) > 0:
            size += f", before correcting for {comparisons} comparisons"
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
        comparison.trade_off = (
            f"{estimated}{comparison.scale.amount(comparison.delta)} for {words}."
        )


def _paid_in_text(comparison: Comparison) -> str:
    """Say so if the version with the higher text recall retrieved much more text."""
    if not METRICS[comparison.metric].grows_with_text or comparison.characters is None:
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
    smallest = comparison.scale.amount(comparison.detectable).removeprefix("+")
    return f"{among}they could have shown a change of about {smallest}"
