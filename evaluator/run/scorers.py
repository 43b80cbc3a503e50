"""Users' own metrics: functions of a case and of what the target gave for it.

A scorer is named by a flag, an experiment's file or a caller in Python. No report ever names one.
"""

import inspect
import math
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass, field
from decimal import Decimal
from functools import partial
from hashlib import sha256
from importlib.machinery import PathFinder
from itertools import chain
from numbers import Real
from pathlib import Path
from typing import Any

from ...traffic.errors import InputError
from ...traffic.text import shorten
from ..cases.load import Case
from ..metrics.table import built_in_named
from ..targets.worker import describe, imported

_LARGEST = 1e100  # Beyond this, the sums and squares of a comparison could overflow.
_own_modules: set[str] = set()  # those that were imported from a folder for their scorers


@dataclass(frozen=True, slots=True)
class Output:
    """What a target gave for one case."""

    documents: list[str]  # their names, best first, each once
    answer: str | None = None
    texts: list[str] = field(default_factory=list)  # the retrieved passages

    def __getitem__(self, name: str) -> Any:
        return getattr(self, name)


ScoreFunction = Callable[[Case, Output], object]
# A mapping names each scorer, as a lambda needs.
GivenScorers = Iterable[str | ScoreFunction] | Mapping[str, str | ScoreFunction]


class ScorerError(Exception):
    """A scorer gave no figure. The case is errored."""


@dataclass(frozen=True, slots=True)
class Scorer:
    name: str
    function: ScoreFunction
    origin: str  # as in `module:function`

    @property
    def hash(self) -> str | None:
        """Tell one wording of the function, and the plain values bound to it, from another."""
        function, bound = self.function, []
        while isinstance(function, partial):
            bound += [*function.args, *chain(*sorted(function.keywords.items()))]
            function = function.func
        if (code := getattr(function, "__code__", None)) is None:
            return None
        if inspect.isfunction(function):
            bound += inspect.getclosurevars(function).nonlocals.values()
        # A lambda's source is its whole line, and a script on stdin has none.
        wording = repr((code.co_code, code.co_names, _plain(code.co_consts)))
        if code.co_name != "<lambda>":
            with suppress(OSError, TypeError):
                wording = inspect.getsource(function)
        return sha256((wording + _plain(bound)).encode()).hexdigest()[:12]

    def score(self, case: Case, output: Output) -> float | None:
        try:
            with redirect_stdout(sys.stderr):  # What it prints must not break `--json`.
                value = self.function(case.model_copy(deep=True), output)
        except (Exception, SystemExit) as error:
            problem = shorten(describe(error, [__file__]), 600)
            raise ScorerError(f"the scorer {self.name} raised {problem}") from None
        return None if value is None else self._figure(value)

    def _figure(self, value: Any) -> float:
        if getattr(value, "shape", None) == ():  # one of NumPy's or PyTorch's numbers
            value = value.item()
        wanted = "a finite number or None"
        if isinstance(value, Real | Decimal):
            with suppress(OverflowError, ValueError):
                figure = float(value)
                if abs(figure) <= _LARGEST:
                    return figure
                if math.isfinite(figure):
                    wanted = f"a number within ±{_LARGEST:g}"
        got = f"{shorten(repr(value), 80)} ({type(value).__name__})"
        raise ScorerError(f"the scorer {self.name} returned {got}, and must return {wanted}")


def _plain(values: Iterable[object]) -> str:
    """Any other value may print its address, or change from case to case."""
    return "".join(repr(each) for each in values if isinstance(each, str | int | float))


def load_scorers(
    given: GivenScorers, folder: Path = Path(), *, beside: Iterable[Scorer] = ()
) -> tuple[Scorer, ...]:
    """Import and check the scorers, so that a mistake costs no quota. Modules lie in `folder`."""
    while _own_modules:  # In a notebook, the file may have been edited since.
        sys.modules.pop(_own_modules.pop(), None)
    named = given.items() if isinstance(given, Mapping) else ((None, each) for each in given)
    scorers = {scorer.name: scorer for scorer in beside}
    for name, each in named:
        function = _imported(each, folder) if isinstance(each, str) else each
        origin = each if isinstance(each, str) else origin_of(each)
        scorer = Scorer(name or re.split("[:.]", origin)[-1], function, origin)
        _check(scorer)
        first = scorers.setdefault(scorer.name, scorer)
        if first.function != function and first.origin != each:
            raise InputError(
                f"Two scorers are called '{scorer.name}': {first.origin} and {origin}. Rename one."
            )
    return tuple(scorers.values())


def origin_of(function: object) -> str:
    """Name any callable as `module:name`, in the same way in every run."""
    while isinstance(function, partial):
        function = function.func
    named: Any = function if hasattr(function, "__qualname__") else type(function)
    return f"{named.__module__}:{named.__qualname__}"


def _imported(spec: str, folder: Path) -> ScoreFunction:
    if not re.fullmatch(r".+:[\w.]+", spec):
        raise InputError(
            f"The scorer '{spec}' is not of the form MODULE:FUNCTION, as in mine:cites_sources."
        )
    _claim_module(spec, folder)
    before = list(sys.path)
    try:
        with redirect_stdout(sys.stderr):
            return imported(spec, folder)
    except (Exception, SystemExit) as error:
        raise InputError(f"Cannot use the scorer {spec}: {describe(error, [__file__])}") from None
    finally:
        # The folder goes last, or its statistics.py would be found when ragsnap next imports that.
        sys.path[:] = dict.fromkeys([*before, *sys.path])


def _claim_module(spec: str, folder: Path) -> None:
    """Note a module of the folder, or refuse it if Python would hand back another of its name."""
    module = spec.rpartition(":")[0]
    if module.endswith(".py"):
        folder, module = (folder / module).parent, Path(module).stem
    module = module.partition(".")[0]
    found = PathFinder.find_spec(module, [str(folder.absolute())])
    if found is None or found.origin is None:
        return
    if module not in sys.modules:
        _own_modules.add(module)
        return
    loaded = getattr(sys.modules[module], "__file__", None)
    if loaded is None or Path(loaded).resolve() != Path(found.origin).resolve():
        raise InputError(
            f"Cannot use the scorer {spec}: another module called '{module}' is in use already. "
            "Rename your file."
        )


def _check(scorer: Scorer) -> None:
    form = "A scorer is a function `f(case, output)` that returns a number or None."
    if not callable(scorer.function):
        raise InputError(f"The scorer {scorer.origin} is not a function. {form}")
    if not scorer.name.isidentifier():
        raise InputError(
            f"'{scorer.name}' cannot name a metric. Name the scorer as a function is named, as in "
            'scorers={"cites_sources": lambda case, output: ...}.'
        )
    if taken := built_in_named(scorer.name):
        raise InputError(
            f"The scorer {scorer.origin} has the name of the built-in metric {taken}. "
            f"Rename it, as in my_{scorer.name}."
        )
    if inspect.iscoroutinefunction(scorer.function):
        raise InputError(
            f"The scorer {scorer.origin} is async. Call it from a plain one, with asyncio.run."
        )
    try:
        with suppress(ValueError):  # Some built-in functions have no signature.
            inspect.signature(scorer.function).bind("case", "output")
    except TypeError as error:
        raise InputError(f"Cannot call the scorer {scorer.origin}: {error}. {form}") from None
