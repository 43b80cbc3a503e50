"""RAGChecker's variables that shape a whole evaluation, and those that have no effect."""

from collections.abc import Iterator

from ...store.userfiles.environment import variables
from ...traffic.errors import InputError
from ..targets.factory import TargetFlags, setting_variables
from ..targets.spec import TargetSpec

API_KEY = "RAGCHECKER_LIGHTRAG_API_KEY"
CASES = "RAGCHECKER_TESTCASES_PATH"
OUTPUT = "RAGCHECKER_OUTPUT_PATH"
LABEL = "RAGCHECKER_RUN_LABEL"
REPEATS = "RAGCHECKER_RUNS_PER_TESTCASE"
_MODES = {"RAGCHECKER_QUERY_MODE", "RAGCHECKER_QUERY_MODES"}


def repeats() -> int:
    text = variables().get(REPEATS, "1").strip()
    if not text.isdecimal() or not 1 <= int(text) <= 1000:
        raise InputError(f"{REPEATS}: expected a whole number from 1 to 1000.")
    return int(text)


def unused_variables(flags: TargetFlags, target: TargetSpec) -> Iterator[str]:
    """Name the variables that are set in vain, but not their values, which may be keys.

    A variable that a flag overrides is not named, since that is what flags are for.
    """
    found = {name for name in variables() if name.startswith("RAGCHECKER_")}
    found -= {API_KEY, CASES, OUTPUT, LABEL, REPEATS, *target.key_variables()}
    read = setting_variables()
    of_lightrag = found & {*_MODES, *read.values()}
    if unknown := found - of_lightrag:
        yield f"Set, but not used by ragsnap: {', '.join(sorted(unknown))}."
    if target.lightrag is None:
        return
    if flags.file is not None and of_lightrag:
        names = ", ".join(sorted(of_lightrag))
        yield f"Set, but not used, since {flags.file} describes the target: {names}."
    elif flags.lightrag.query_mode is None and found >= _MODES:
        (unused,) = _MODES - {read["query_mode"]}
        yield f"Set, but not used, since {read['query_mode']} names the query modes: {unused}."
