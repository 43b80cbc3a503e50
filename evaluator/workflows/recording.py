"""Records an experiment's versions into one snapshot, so that it replays them all."""

import logging
import os
import shlex
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from ...proxy.process import run_to_end
from ...proxy.receipt import UsedResponse
from ...store.snapshot import Snapshot
from ...traffic.errors import CheckFailed, InputError
from ...traffic.progress import Progress
from ...traffic.text import count
from ..cases.load import Case
from ..lightrag.fingerprint import Indexes
from ..run.attempts import Attempt, Settings, Trial, evaluate
from ..run.proxy import ProxyConnection
from ..targets.spec import Version
from ..targets.template import param_variables
from .experiment_file import ExperimentSpec
from .steady import on_one_index

_log = logging.getLogger("ragsnap")
_REUSED = (
    "%s was already recorded. If its set-up now makes another state, record into a new snapshot."
)
_AGAIN = "%s: recording %s again, since a later try replaced a failure in its sources."
_ROUNDS = 5  # A case that is recorded again tries its dead pages again, and one may answer.
_STOPPING = ("refused", "max_calls", "not_stored", "not_mcp")
_HOSTS_SHOWN = 5


def _not_recorded(hosts: Sequence[str]) -> str:
    listed = ", ".join(hosts[:_HOSTS_SHOWN])
    if len(hosts) > _HOSTS_SHOWN:
        listed += f" and {len(hosts) - _HOSTS_SHOWN} more"
    return (
        f"a case reached {listed} without being recorded, so it would not replay. "
        "To record pages, add --sites '*', or name the hosts, as a local or private one needs: "
        f"--sites {shlex.quote(hosts[0])}. To leave a host live, list it in `allow_hosts`."
    )


def _was_replaced(failure: UsedResponse, snapshot: Snapshot) -> bool:
    prefix, _, position = failure.request.partition(".")
    stored = snapshot.find(snapshot.key(prefix), int(position))
    return stored is not None and not stored.provisional


class ExperimentRecording:
    def __init__(
        self,
        spec: ExperimentSpec,
        settings: Settings,
        connection: ProxyConnection,
        path: Path,
        progress: Progress,
    ) -> None:
        self._spec, self._settings, self._connection = spec, settings, connection
        self._path, self._progress = path, progress
        self.trials: list[Trial] = []  # in the order of their recording
        self.stop: str | None = None  # why it ended early

    async def run(self, cases: Sequence[Case]) -> None:
        spec = self._spec
        # A set-up changes what all versions talk to, so with one they cannot take turns.
        groups = [[version] for version in spec.versions] if spec.setups else [spec.versions]
        for group in groups:
            trials = await self._record(cases, group)
            if self.stop:
                return
            self._warn_if_reused(trials[0])
        for _ in range(_ROUNDS):
            if not await self._record_outdated(cases):
                return

    async def _record(self, cases: Sequence[Case], versions: Sequence[Version]) -> list[Trial]:
        await self._set_up(versions[0])
        if versions[0] in self._spec.unprepared():
            # Its answers must stand after a set-up has changed the index.
            return await self._ask(cases, versions)
        indexes = Indexes(self._connection, self._spec.config, self._settings.secrets)
        return await on_one_index(indexes, versions, partial(self._ask, cases))

    async def _ask(self, cases: Sequence[Case], versions: Sequence[Version]) -> list[Trial]:
        trials = await evaluate(
            cases,
            versions,
            self._connection,
            self._settings,
            self._progress,
            stage="Recording",
            go_on=self._go_on,
        )
        self.trials += trials
        return trials

    def _go_on(self, attempt: Attempt) -> bool:
        reasons = [problem.message for problem in attempt.problems if problem.code in _STOPPING]
        if attempt.passed_hosts:
            reasons.append(_not_recorded(attempt.passed_hosts))
        self.stop = self.stop or next(iter(reasons), None)
        return self.stop is None

    async def _record_outdated(self, cases: Sequence[Case]) -> bool:
        """Record the cases that saw a failure which is gone, and say whether there were any.

        In replay they would get the success, and go on to requests that were never recorded.
        """
        found = False
        for version in self._spec.versions:
            # Without a set-up of its own, its state is lost once another one's has run.
            is_lost = self._spec.setups and version.label not in self._spec.setups
            names = set() if is_lost or self.stop else self._outdated(version)
            if names:
                _log.warning(_AGAIN, version.label, count(len(names), "case"))
                await self._record([case for case in cases if case.id in names], [version])
                found = True
        return found

    def _outdated(self, version: Version) -> set[str]:
        latest: dict[tuple[str, int], Attempt] = {}
        for trial in self.trials:
            if trial.version.label == version.label:
                latest |= trial.attempts
        failures = [(case, each) for (case, _), seen in latest.items() for each in seen.failures]
        with Snapshot(self._path) as snapshot:
            return {case for case, failure in failures if _was_replaced(failure, snapshot)}

    def _warn_if_reused(self, trial: Trial) -> None:
        """Warn if a set-up ran, and yet every answer of its version came from the snapshot."""
        version, counts = trial.version, trial.provenance.counts
        if version.label not in self._spec.setups or not version.own_upstreams:
            return
        if not any(counts[name]["recorded"] for name in version.own_upstreams if name in counts):
            _log.warning(_REUSED, version.label)

    async def _set_up(self, version: Version) -> None:
        params = version.target.params
        if not (argv := self._spec.setups.get(version.label or "")):
            return
        try:
            status = await run_to_end(argv, version.folder, os.environ | param_variables(params))
        except OSError as error:
            raise InputError(
                f"Cannot run the set-up of {version.label}, '{argv[0]}': {error.strerror}."
            ) from None
        if status:
            raise CheckFailed(
                f"The set-up of {version.label} ended with status {status}, so it was not recorded."
            )
