"""The files that a `setup` line names. An edit to one makes another state, as one to the line does.

Each state is recorded under an upstream whose name ends in a hash of those files.
"""

import logging
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from hashlib import file_digest, sha256
from itertools import pairwise
from pathlib import Path

from ...store.snapshot import Snapshot
from ..targets.template import param_variables, places

_log = logging.getLogger("ragsnap")
_LONGEST_STEM = 57  # An upstream's name has at most 64 characters.


def named_files(argv: Sequence[str], folder: Path) -> list[Path]:
    paths = dict.fromkeys(folder / word for word in _words(argv))
    found = []
    for path in paths:
        with suppress(OSError, ValueError):  # Not every word can be a path.
            if path.is_file():
                found.append(path)
    return found


def unused_params(names: Iterable[str], argv: Sequence[str], folder: Path) -> Iterator[str]:
    """Yield those that a set-up neither has as `{name}` nor reads from their variables."""
    filled = places(list(argv))
    for name in names:
        (variable,) = param_variables({name: ""})
        if name not in filled and not _mentions(argv, folder, variable):
            yield name


def _mentions(argv: Sequence[str], folder: Path, variable: str) -> bool:
    word = re.compile(rb"%b\b" % re.escape(variable.encode()))
    if word.search(" ".join(argv).encode()):
        return True
    for path in named_files(argv, folder):
        with suppress(OSError), path.open("rb") as file:
            if any(map(word.search, file)):
                return True
    return False


def _words(argv: Sequence[str]) -> Iterator[str]:
    """Yield what may be a path: also in `--config=a.yaml`, `sh -c './a.sh; b'` and `-m a.b`."""
    for before, argument in pairwise(["", *argv]):
        words = [argument]
        with suppress(ValueError):
            lexer = shlex.shlex(argument, posix=True, punctuation_chars=True)
            lexer.whitespace_split = True
            # What follows `>` is the set-up's output.
            words += [word for last, word in pairwise(["", *lexer]) if not last.endswith(">")]
        if before == "-m":
            words.append(argument.replace(".", "/") + ".py")
        for word in words:
            yield from (word, word.partition("=")[2])


def _digest(files: Sequence[Path]) -> str:
    whole = sha256()
    for path in files:
        with suppress(OSError), path.open("rb") as file:
            whole.update(file_digest(file, "sha256").digest())
    return whole.hexdigest()[:6]


@dataclass(frozen=True, slots=True)
class SetupState:
    """What a set-up makes of one upstream."""

    stem: str  # the upstream's name by the line alone
    files: Sequence[Path]
    name: str

    @classmethod
    def of(cls, stem: str, files: Sequence[Path]) -> "SetupState":
        return cls(stem, files, f"{_short(stem)}-{_digest(files)}" if files else stem)

    def recorded_as(self, snapshot: Snapshot) -> str:
        """Return the upstream to replay: this one or, if no file was edited since, the newest.

        A file may differ with no edit: the set-up itself wrote it, or it is not on this machine.
        """
        pattern = re.compile(rf"{self.stem}|{_short(self.stem)}-[0-9a-f]{{6}}")
        names = [name for name in snapshot.upstreams() if pattern.fullmatch(name)]
        if not names or self.name in names:
            return self.name
        if names == [self.stem]:
            return self.stem  # It was recorded with no word on the files.
        written = snapshot.path.stat().st_mtime_ns
        if edited := [path for path in self.files if path.stat().st_mtime_ns > written]:
            _log.warning(
                "A set-up names %s, which changed after the recording. `--record` records it anew.",
                " and ".join(map(str, edited)),
            )
            return self.name
        times = dict.fromkeys(names, 0)
        for each in snapshot.exchanges() if names[1:] else ():
            if (name := each.request.upstream) in times:
                times[name] = max(times[name], each.recorded_at)
        newest = max(times, key=times.__getitem__)
        _log.warning(
            "The files that a set-up names are not as they were when '%s' was recorded. "
            "That recording is replayed; if you edited one, run --record.",
            newest,
        )
        return newest


def _short(stem: str) -> str:
    return stem if len(stem) <= _LONGEST_STEM else stem[:25] + stem[-32:]
