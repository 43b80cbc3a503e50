"""Finds what `eval` is to replay in an experiment's snapshot.

There each version has a recording of its own of what is under test, as in `lightrag-small`.
"""

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...proxy.config import Config
from ...proxy.runs import Plan
from ...store.snapshot import Snapshot
from ...traffic.errors import InputError
from ...traffic.text import first_few, printable
from ..cases.load import Case
from ..reports.model import Report
from ..run.attempts import Settings, evaluate
from ..run.proxy import behind_proxy, proxy_for
from ..targets.spec import Version
from .experiment_file import label_word, own_suffix, renamed

_log = logging.getLogger("ragsnap")
_CASES_TRIED = 5
_CHOOSE = "Choose one with --label and its version's name, or give that version's report as CASES."


async def as_recorded(
    version: Version,
    cases: Sequence[Case],
    config: Config,
    plan: Plan,
    settings: Settings,
    origin: Report | None,
) -> Version:
    """Point a version at its own recording. In any other snapshot, it stays as it is."""
    if plan.snapshot is None or plan.records:
        return version
    with Snapshot(plan.snapshot) as snapshot:
        stored = snapshot.upstreams().keys()
        own = [name for name in stored if name not in config.upstreams]
        if not any("-" in name for name in own):
            return version
        answering = set(snapshot.totals())
    own = [name for name in own if name in answering]
    if not version.target.is_recorded:
        live = plan.only.keys()
        return _with_aliases(version, config.upstreams.keys() - live, own, answering, origin)

    config, placed = (config, version) if version.proxy_path else behind_proxy(config, version)
    usual, kind = placed.own_upstreams[-1], version.target.kind
    names = [name for name in own if name.startswith(f"{kind}-")]
    if not names or usual in plan.only:
        return version
    tried = {name: renamed(placed, {usual: name}) for name in (usual, *names) if name in answering}
    trials = await _probed(cases, list(tried.values()), config, plan, settings)
    fitting = [name for name, fits in zip(tried, trials, strict=True) if fits]
    labelled = _of_label(version.label, kind, names)
    reported = origin.configuration.proxy_path or "" if origin else ""
    preferred = [
        [name for name in fitting if name == usual and not version.proxy_path],
        labelled,
        [name for name in fitting if reported.split("/")[1:2] == [name]],
        fitting,
    ]
    if not fitting and usual in answering and not labelled:
        return version  # Its misses show the nearest requests.
    found = next(filter(None, preferred), names)
    if len(found) > 1:
        fact = "answer these requests" if fitting else "are there, and none has these requests"
        raise InputError(
            f"{plan.snapshot} has a recording for each version of an experiment. "
            f"Several {fact}: {printable(first_few(found, 20))}. {_CHOOSE}"
        )
    if found != [usual]:
        _log.warning("Replaying '%s', which an experiment recorded for one version.", found[0])
    return tried[found[0]]


async def _probed(
    cases: Sequence[Case], versions: list[Version], config: Config, plan: Plan, settings: Settings
) -> list[bool]:
    """Tell which recordings of a service have its requests. Only the proxy is asked."""
    exact, once = Plan("replay", plan.snapshot), replace(settings, repeats=1)
    async with proxy_for(versions, config, exact) as connection:
        trials = await evaluate(cases[:_CASES_TRIED], versions, connection, once)
    return [any(each.error is None for each in trial.attempts.values()) for trial in trials]


def _with_aliases(
    version: Version,
    upstreams: set[str],
    own: list[str],
    answering: set[str],
    origin: Report | None,
) -> Version:
    """Give a command or a function the states that its version's set-up made."""
    aliases = {}
    reported = origin.configuration.aliases if origin else {}
    for upstream in sorted(upstreams):
        states = [name for name in own if name.startswith(f"{upstream[:30]}-")]
        found = [] if upstream in answering else _of_label(version.label, upstream[:30], states)
        found = found or [name for name in states if name == reported.get(upstream)]
        if len(found) == 1:
            aliases[upstream] = found[0]
            _log.warning("Replaying '%s' for '%s'.", found[0], upstream)
        elif states and upstream not in answering:
            listed = printable(first_few(found or states, 20))
            _log.warning("The snapshot has '%s' only as %s. %s", upstream, listed, _CHOOSE)
    return replace(version, aliases=aliases)


def _of_label(label: str | None, stem: str, names: Sequence[str]) -> list[str]:
    for pattern in _patterns(label) if label else ():
        if found := [name for name in names if re.fullmatch(f"{re.escape(stem)}-{pattern}", name)]:
            return found
    return []


def _patterns(label: str) -> Iterator[str]:
    yield re.escape(own_suffix(label, label))
    # The recording's own name will do as a label, with or without its stem.
    yield re.escape(label)
    yield re.escape(label.partition("-")[2])
    # A set-up adds hashes that cannot be known here, so the word must tell the whole label.
    word = label_word(label)
    if re.findall(r"[^\W_]+", label) == word.split("-"):
        yield rf"{word}(-[0-9a-f]{{6}}){{1,2}}"
