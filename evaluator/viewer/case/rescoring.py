"""How to score a case's reports again, with the grades that were given here."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ....traffic.credentials.values import PLACEHOLDER
from ....traffic.text import printable
from ..reports.catalogue import catalogue
from ..workspace import Workspace
from .sides import CaseSide


@dataclass(frozen=True, slots=True)
class Rescoring:
    commands: list[str]
    flags: list[str]  # to add, for a report that does not hold its command
    other_files: list[str]  # that the reports were scored with

    @property
    def asks_anew(self) -> bool:
        return any(
            each.startswith("ragsnap eval") and " --snapshot " not in each for each in self.commands
        )

    @property
    def hides_keys(self) -> bool:
        return any(PLACEHOLDER in command for command in self.commands)


def rescoring(workspace: Workspace, sides: Sequence[CaseSide], file: Path) -> Rescoring:
    found, commands, flags = catalogue(workspace), [], []
    for side in sides:
        added = ["--judgements", str(file)]
        words, kind, later = side.report.command, "eval", None
        for experiment in found.experiments_with(side.name):
            made = experiment.report
            words, kind, later = made.command, "experiment", made.live_snapshot
        if words[:1] == [kind]:
            commands.append(printable(shlex.join(["ragsnap", *words, *added])))
        else:
            flags.append(printable(shlex.join([*added, *(["--now", later] if later else [])])))
    used = [side.report.judgements.path for side in sides if side.report.judgements]
    others = [path for path in used if not _names(Path(path), file)]
    return Rescoring(*(list(dict.fromkeys(each)) for each in (commands, flags, others)))


def _names(path: Path, file: Path) -> bool:
    """The report may have been made from a folder above this one, as the demo's are."""
    return (
        file.absolute().parts[-len(path.parts) :] == path.parts
        or path.absolute() == file.absolute()
    )
