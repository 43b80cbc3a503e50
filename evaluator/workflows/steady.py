"""Evaluates versions on one state of LightRAG's index."""

import logging
from collections.abc import Awaitable, Callable, Sequence

from ...traffic.errors import CheckFailed
from ...traffic.text import first_few
from ..lightrag.fingerprint import Indexes
from ..run.attempts import Trial
from ..targets.spec import Version

_log = logging.getLogger("ragsnap")
_TRIES = 2


async def on_one_index(
    indexes: Indexes,
    versions: Sequence[Version],
    ask: Callable[[Sequence[Version]], Awaitable[list[Trial]]],
) -> list[Trial]:
    """Return the trials of `ask`. If an index changed meanwhile, all versions are asked again."""
    before = await indexes.stamped(versions)
    for _ in range(_TRIES):
        trials = await ask(before)
        if not any(version.target.index for version in before):
            return trials
        after = await indexes.stamped(versions)
        pairs = zip(before, after, strict=True)
        if all(new.target.index in (None, old.target.index) for old, new in pairs):
            _say_what_was_recorded_again(trials)
            return trials
        _log.warning("LightRAG's index changed while it was being asked.")
        before = after
    raise CheckFailed(
        "LightRAG's index keeps changing, so its answers would mix states. "
        "Run the same command again when nothing is being ingested or deleted."
    )


def _say_what_was_recorded_again(trials: Sequence[Trial]) -> None:
    again = [trial for trial in trials if trial.version.target.index and _has_older_answers(trial)]
    if again:
        _log.warning(
            "The snapshot's answers for %s are from another state of LightRAG's index, or an "
            "unknown one. They were recorded again on the present one, and the old ones are kept.",
            first_few([trial.version.label or "these cases" for trial in again]),
        )


def _has_older_answers(trial: Trial) -> bool:
    """Tell whether a new answer came to lie behind more of them than its repeats account for."""
    repeats = len({repeat for _, repeat in trial.attempts})
    steps = [step for attempt in trial.attempts.values() for step in attempt.steps or ()]
    return any(step.outcome == "recorded" and step.position >= repeats for step in steps)
