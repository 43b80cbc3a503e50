"""What stands at the top of a comparison: the verdicts, their reasons, and each warning once."""

from collections import Counter
from collections.abc import Collection, Iterator
from typing import get_args

from ...traffic.text import count, first_few
from ..comparison.notices import folded
from ..comparison.verdict import Comparison, ComparisonReport, Verdict
from ..reports.notices import Level, merged
from .blocks import Banner, Block, Span, Warnings, message

_MOST_CLAIMS = 2  # More comparisons than these are summed up.
_TONES = {
    "better": "good",
    "matters": "good",
    "worse": "poor",
    "confounded": "fair",
    "invalid": "poor",
}


def pill(verdict: str | None, words: str = "") -> Span:
    return Span(words or verdict or "", "pill", _TONES.get(verdict or "", "errored"))


def probability(p: float | None) -> str:
    return "–" if p is None else f"{p:.4f}"


def claim(comparison: Comparison) -> str:
    return " ".join(filter(None, [comparison.claim, comparison.trade_off]))


def featured(found: ComparisonReport) -> list[Comparison]:
    """Return the comparisons to show in full: all of a few, or the highest of many."""
    if len(found.comparisons) <= _MOST_CLAIMS:
        return found.comparisons
    return [found.leading] if found.leading.sound else []


def choice(found: ComparisonReport) -> str:
    """Say what to do. A higher mean that may be luck is no reason to change."""
    leading = found.leading
    partial = f", going by {leading.partial.share} only" if leading.partial else ""
    if leading.verdict == "better":
        return f"Choose {leading.second}{partial}."
    if not leading.sound:
        return "Nothing can be chosen yet."
    others = "other" if all(each.sound for each in found.comparisons) else "comparable"
    return f"Keep {leading.first}{partial}: no {others} version is shown to be better."


def summary(found: ComparisonReport) -> str | None:
    """Sum up many comparisons: what to choose, why, and how many got each verdict."""
    if len(found.comparisons) <= _MOST_CLAIMS:
        return None
    return f"{choice(found)} {' '.join(_grounds(found))}"


def _grounds(found: ComparisonReport) -> Iterator[str]:
    for each in featured(found):
        if each.verdict != "better":
            yield f"The nearest: {each.claim}"
            continue
        yield claim(each).replace(f"{each.second} is better", "It is better", 1)
        if tied := [
            other.second
            for other in found.comparisons
            if other is not each and (other.verdict, other.delta) == ("better", each.delta)
        ]:
            yield f"The gain is the same with {first_few(tied, 3)}."
    verdicts = Counter(each.verdict for each in found.comparisons)
    counts = ", ".join(f"{verdicts[each]} {each}" for each in get_args(Verdict) if verdicts[each])
    yield f"{count(len(found.comparisons), 'version')} against the baseline: {counts}."


def verdicts(found: ComparisonReport, said_elsewhere: Collection[str] = ()) -> Iterator[Block]:
    """`said_elsewhere` are the reasons that another part of the page gives."""
    tone = f"verdict {'good' * (found.leading.verdict == 'better')}"
    if len(found.comparisons) > _MOST_CLAIMS:
        yield Banner(choice(found), items=[*map(message, _grounds(found))], tone=tone)
        for verdict in ("invalid", "confounded"):
            if those := [each for each in found.comparisons if each.verdict == verdict]:
                reasons = [*map(message, _merged(found, those, "caution"))]
                labels = ", ".join(each.second for each in those)
                text = message(those[0].claim) if len(those) == 1 else ""
                yield Banner(f"{labels}: {verdict}.", text, reasons, _TONES[verdict])
    else:
        if found.sweep and len(found.comparisons) > 1:
            yield Banner(choice(found), tone=tone)
        for each in found.comparisons:
            lead = each.verdict.capitalize() + "."
            if len(found.comparisons) > 1 and not each.sound:
                lead = f"{each.second}: {each.verdict}."
            reasons = [message(line) for line in each.reasons if line not in said_elsewhere]
            tone = f"verdict {_TONES.get(each.verdict, '')}"
            yield Banner(lead, message(claim(each)), reasons, tone)
    if losses := _worse_in_a_tag(found):
        yield Banner("Worse in a tag", items=losses, tone="fair")
    yield Warnings(_merged(found, found.comparisons, "warning"))


def _merged(found: ComparisonReport, comparisons: list[Comparison], level: Level) -> list[str]:
    notices = [notice for each in comparisons for notice in each.notices_of(level)]
    labels = [version.label for version in found.versions]
    is_many = len(found.comparisons) > _MOST_CLAIMS
    return merged(folded(notices, labels) if is_many else notices, labels)


def left_unsaid(found: ComparisonReport) -> dict[str, list[str]]:
    """Return each version's reasons and warnings for which a like one stands at the top."""
    unsaid: dict[str, list[str]] = {}
    levels: tuple[Level, ...] = "caution", "warning"
    for level in levels:
        said = " ".join(_merged(found, found.comparisons, level))
        for each in found.comparisons:
            lines = [str(notice) for notice in each.notices_of(level) if notice.text not in said]
            unsaid.setdefault(each.second, []).extend(lines)
    return unsaid


def _by(comparison: Comparison) -> str:
    if comparison.judge is None:
        return ""
    return f"; {comparison.judge.label}, {'corrected' if comparison.is_corrected else 'unchecked'}"


def _worse_in_a_tag(found: ComparisonReport) -> list[str]:
    """Name each loss in a tag that the version's own verdict does not show."""
    return [
        f"{each.second} is worse on the tag {name} ({each.scale.amount(tag.delta)}{_by(each)})."
        for each in found.comparisons
        for name, tag in each.by_tag.items()
        if tag.verdict == "worse" and each.verdict != "worse"
    ]
