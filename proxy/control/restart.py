"""The commands that would bring a proxy back as it is now, for when it has stopped."""

import shlex
from argparse import ArgumentParser
from collections.abc import Sequence
from functools import lru_cache

from ...store.folder import is_name
from ...traffic.credentials.public import public_words
from ..config import Config
from ..runs import DEFAULT, Plan, Run

_MOST_RUNS = 10


def restart_commands(config: Config, runs: Sequence[Run], argv: Sequence[str]) -> list[str]:
    """Return `ragsnap serve`, and then each switch that its flags cannot express."""
    default = next(run.plan for run in runs if run.name == DEFAULT)
    started = ["ragsnap", "serve", *_lasting_flags(tuple(argv), tuple(config.secret_values()))]
    commands = [[*started, "--mode", default.mode, *_snapshot(config, default)]]
    commands += _exceptions(default, [])
    # A named run that comes back by itself takes the default run's plan.
    apart = [run for run in runs if run.plan.is_open_ended and _differ(run.plan, default)]
    for run in apart[:_MOST_RUNS]:
        named = ["--run", run.name]
        commands.append(["ragsnap", "mode", run.plan.mode, *named, *_snapshot(config, run.plan)])
        commands += _exceptions(run.plan, named)
    return [shlex.join(words) for words in commands]


@lru_cache(1)
def _lasting_flags(argv: tuple[str, ...], secrets: tuple[str, ...]) -> list[str]:
    """Return the flags of `serve` that no switch changes, without credentials."""
    if "serve" not in argv:
        return []
    switchable = ArgumentParser(add_help=False, allow_abbrev=False)
    for flag in ("--mode", "--snapshot", "--live"):
        switchable.add_argument(flag, nargs="?")
    return public_words(switchable.parse_known_args(argv[argv.index("serve") + 1 :])[1], secrets)


def _differ(one: Plan, other: Plan) -> bool:
    return (one.mode, one.snapshot, one.only) != (other.mode, other.snapshot, other.only)


def _snapshot(config: Config, plan: Plan) -> list[str]:
    if plan.snapshot is None:
        return []
    name = plan.snapshot.stem
    is_named = is_name(name) and config.folder.place(name) == plan.snapshot
    return ["--snapshot", name if is_named else str(plan.snapshot.absolute())]


def _exceptions(plan: Plan, named: list[str]) -> list[list[str]]:
    return [
        ["ragsnap", "mode", mode, *named, "--only", upstream]
        for upstream, mode in plan.only.items()
        if mode != plan.mode
    ]
