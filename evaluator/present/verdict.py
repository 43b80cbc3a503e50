"""What stands at the top of a comparison: the verdicts, their reasons, and each warning once."""

from collections import Counter
from collections.abc import Collection, Iterator
from typing import get_args

from ...traffic.text import count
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
    return [each for _, each in found.leaderboard() if each and each.sound][:1]


def summary(found: ComparisonReport) -> str | None:
    """Sum up many comparisons: how many got each verdict, and the claim of the highest."""
    if len(found.comparisons) <= _MOST_CLAIMS:
        return None
    verdicts = Counter(each.verdict for each in found.comparisons)
    counts = ", ".join(f"{verdicts[each]} {each}" for each in get_args(Verdict) if verdicts[each])
    lead = f"{count(len(found.comparisons), 'version')} against {found.versions[0].label}"
    highest = [f"The highest: {claim(each)}" for each in featured(found)]
    return " ".join([f"{lead}: {counts}.", *highest])


def verdicts(found: ComparisonReport, said_elsewhere: Collection[str] = ()) -> Iterator[Block]:
    """`said_elsewhere` are the reasons that another part of the page gives."""
    if words := summary(found):
        yield Banner("", message(words), tone="verdict")
        for verdict in ("invalid", "confounded"):
            if those := [each for each in found.comparisons if each.verdict == verdict]:
                reasons = [*map(message, _merged(found, those, "caution"))]
                labels = ", ".join(each.second for each in those)
                text = message(those[0].claim) if len(those) == 1 else ""
                yield Banner(f"{labels}: {verdict}.", text, reasons, _TONES[verdict])
    else:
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
    return merged(notices, [version.label for version in found.versions])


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
