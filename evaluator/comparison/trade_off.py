"""What a version takes in calls, tokens, cost and time, against another."""

from ..reports.measures import Name, measures, worth_showing
from ..reports.usage import Usage

_SAME = 0.05  # A ratio this near to 1 is not worth a figure.


def ratios(first: Usage, second: Usage) -> dict[Name, float]:
    """Divide the second's figures by the first's, wherever both are known in full."""
    before, after = measures(first), measures(second)
    found = {}
    for name in worth_showing(first, second):
        old, new = before[name], after[name]
        are_alike = old.is_whole and new.is_whole and old.amounts.keys() == new.amounts.keys()
        if are_alike and old.value and new.value is not None:
            found[name] = new.value / old.value
    return found


def ratios_in_words(found: dict[Name, float]) -> str:
    """Word them as in "2.0 times the tokens and about the same calls and cost"."""
    changed = [
        f"{ratio:,.{1 if ratio >= 2 else 2}f} times the {name}"
        for name, ratio in found.items()
        if abs(ratio - 1) >= _SAME
    ]
    if same := [name for name, ratio in found.items() if abs(ratio - 1) < _SAME]:
        return ", and ".join(filter(None, [", ".join(changed), f"about the same {_and(same)}"]))
    return _and(changed)


def _and(parts: list[str] | list[Name]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))
