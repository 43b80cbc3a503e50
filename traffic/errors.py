"""Every error that ragsnap reports on purpose.

RagsnapError
├── InputError          exit status 2: the message names the cause and the mend
│   └── LimitExceeded
└── CheckFailed         exit status 1
    ├── DamagedSnapshot
    └── WriteFailed
"""

from collections.abc import Iterable

from .text import printable


class RagsnapError(Exception):
    """An error whose message is complete without a traceback."""

    exit_status = 1

    def __str__(self) -> str:
        # A message quotes files and answers, and none of them may steer a terminal.
        return "\n".join(map(printable, super().__str__().split("\n")))


class InputError(RagsnapError):
    """A flag, a file or a request was wrong."""

    exit_status = 2


class LimitExceeded(InputError):
    """Something is larger or deeper than `limits` allows."""


class CheckFailed(RagsnapError):
    """The input was understood, and the answer is no."""


class DamagedSnapshot(CheckFailed):
    """A snapshot does not hold what it says it holds."""


class WriteFailed(CheckFailed):
    """The disk did not take a write."""


def suggestion(word: str, choices: Iterable[str]) -> str:
    """Return a sentence that offers the nearest choice, or else lists them all."""
    from difflib import get_close_matches

    known = {choice.lower(): choice for choice in sorted(choices)}
    if nearest := get_close_matches(word.lower(), known, n=1):
        return f"Did you mean '{known[nearest[0]]}'?"
    return f"Choose from: {', '.join(list(known.values())[:30])}." if known else ""
