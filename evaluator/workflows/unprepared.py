"""Guards an experiment's versions that have no set-up, though others have one."""

from dataclasses import dataclass
from pathlib import Path

from ...proxy.runs import Plan
from ...store.snapshot import Snapshot
from ...traffic.errors import InputError
from ..cases.load import Case
from ..run.attempts import Settings, evaluate
from ..run.proxy import proxy_for
from ..targets.spec import Version
from .experiment_file import ExperimentSpec


@dataclass(frozen=True, slots=True)
class Unprepared:
    spec: ExperimentSpec
    settings: Settings
    frozen: Path

    async def check(
        self, cases: list[Case], every_case: list[Case], *, record: bool, live: bool
    ) -> None:
        """Refuse to record versions that have no set-up on the state that another one's left."""
        if not (versions := self.spec.unprepared()):
            return
        if live or (record and await self._left_behind(versions, cases)):
            raise InputError(
                f"{versions[0].label} has no `setup`, so it would now be recorded on the state "
                "that another version's set-up left behind. "
                "Give it a `setup` that makes its own state."
            )
        if (
            record
            and len(cases) < len(every_case)
            and await self._lacks_answers(versions, every_case)
        ):
            raise InputError(
                f"{versions[0].label} has no `setup`, so once another version's has run, its other "
                "cases could not be recorded. Record without --case and --tag, or give it a "
                "`setup` that makes its own state."
            )

    async def _left_behind(self, versions: list[Version], cases: list[Case]) -> bool:
        """Tell whether recording went on to other versions while these still lack answers."""
        if not self.frozen.exists():
            return False
        own = {name for version in versions for name in version.own_upstreams}
        with Snapshot(self.frozen) as snapshot:
            if snapshot.upstreams().keys() <= own:
                return False
        return await self._lacks_answers(versions, cases)

    async def _lacks_answers(self, versions: list[Version], cases: list[Case]) -> bool:
        if not self.frozen.exists():
            return True
        async with proxy_for(versions, self.spec.config, Plan("replay", self.frozen)) as connection:
            trials = await evaluate(cases, versions, connection, self.settings)
        return any(attempt.problems for trial in trials for attempt in trial.attempts.values())
