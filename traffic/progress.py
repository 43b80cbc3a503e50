"""How slow work tells the command that shows it how far it is."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""A callback that is told a stage, how much of it is done, and its total."""


def no_progress(stage: str, done: int, total: int) -> None:
    pass
