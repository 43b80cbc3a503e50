"""`ragsnap experiment`: records the versions together, and scores them all on one snapshot."""

import asyncio
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from ...proxy.receipt import Step
from ...proxy.runs import Plan
from ...proxy.server import Options
from ...store.snapshot import Snapshot
from ...store.writer import create, seal
from ...traffic.errors import CheckFailed, InputError
from ...traffic.progress import Progress
from ..cases.load import ChosenColumns
from ..comparison.attribution import Attribution, attribute
from ..comparison.confounders import Labelled
from ..comparison.notices import notice
from ..comparison.verdict import ComparisonReport, compare
from ..judge.answers import AnswerJudge
from ..judge.client import Budget, Spent
from ..judgements.sample import Sample
from ..reports.model import Report
from ..reports.spending import Spending, cost_of_sources
from ..run.attempts import Settings, Trial, evaluate
from ..run.build import make_report
from ..run.proxy import proxy_for
from ..sources.drift import fresh_place
from .chosen_cases import CaseChoice, chosen_cases, report_at
from .experiment_file import ExperimentSpec, metric_for
from .experiment_report import ExperimentReport
from .frozen import frozen_snapshot
from .preflight import check_target
from .recording import ExperimentRecording
from .unprepared import Unprepared

_JUDGED_NOW = (
    "The frozen sources confound the versions, so this verdict is on today's, "
    "where all were recorded together."
)


@dataclass(frozen=True, slots=True)
class Steps:
    """What the flags of `ragsnap experiment` ask for."""

    record: bool = False
    live: bool = False
    into: str | None = None
    max_calls: int | None = None
    accept: tuple[str, ...] = ()
    approximate: bool = False
    snapshot: str | None = None  # in place of the one that the file names
    now: str | None = None  # what an earlier `live` recorded, to be replayed in its place
    judgements: Path | None = None
    sample: Path | None = None  # in place of the file's
    unlabelled: bool = False
    judge: bool = False  # also if the file does not ask for it
    dry_run: bool = False
    columns: ChosenColumns | None = None  # laid over the file's
    selection: CaseChoice = field(default_factory=CaseChoice)
    command: str = "ragsnap experiment FILE"  # with the flags that a later step needs too


class Experiment:
    def __init__(
        self, spec: ExperimentSpec, steps: Steps, secrets: Mapping[str, str], progress: Progress
    ) -> None:
        self._spec, self._steps, self._progress = spec, steps, progress
        file = spec.file
        judged = steps.judge or file.judge
        if steps.dry_run and not judged:
            raise InputError("--dry-run counts the judge's calls. Add --judge.")
        self._judge = AnswerJudge(spec.config, Budget(dry_run=steps.dry_run)) if judged else None
        if self._judge:
            for name in filter(None, [steps.snapshot or file.snapshot, steps.into, steps.now]):
                self._judge.keep_apart_from(name)
        self._chosen = chosen_cases(
            spec.folder / file.cases,
            report_at(spec.folder / file.cases),
            steps.selection,
            file.match,
            steps.judgements,
            unlabelled=steps.unlabelled,
            has_scorers=bool(spec.scorers) or judged,
            columns={**file.columns, **(steps.columns or {})},
        )
        self._cases = self._chosen.cases
        sample = steps.sample or (spec.folder / file.sample if file.sample else None)
        self._sample = Sample.read(sample) if sample else None
        self._metric = metric_for(self._cases, file.metric, spec.scorers, judged=judged)
        for version in spec.versions:
            check_target(self._cases, version.target, judged=judged)
        chosen = file.model_dump(include={"k", "match", "repeats", "timeout", "concurrency"})
        self._settings = Settings(file.cases, secrets=secrets, scorers=spec.scorers, **chosen)
        self.resume_with = "the same command"
        self._calls = 0
        self._counts: list[tuple[str, Counter[str]]] = []
        self._batches: list[Counter[str]] = []
        self._taken: list[Sequence[Step]] = []  # by each attempt

    @property
    def judge_spent(self) -> Spent | None:
        return self._judge.spent if self._judge else None

    async def dry_run(self) -> Spent | None:
        """Count the judge's calls, and make no call of any kind."""
        steps = self._steps
        if self._judge and (steps.record or steps.live):
            snapshots = 2 if steps.live or steps.now else 1
            attempts = snapshots * len(self._spec.versions) * self._settings.repeats
            return self._judge.at_most(self._cases, attempts)
        frozen = self._frozen()
        for path in filter(None, [frozen, self._recorded_later(frozen)]):
            await self._trials(path, "Replaying")
        return self.judge_spent

    async def run(self, keep: Callable[[Report], Path]) -> ExperimentReport:
        """Run the steps. `keep` saves each version's report, and says where."""
        steps = self._steps
        frozen = self._frozen()
        fresh = self._recorded_later(frozen)
        await Unprepared(self._spec, self._settings, frozen).check(
            self._cases, self._chosen.labelling.cases, record=steps.record, live=steps.live
        )
        if steps.record:
            frozen = await self._record(frozen)
        then = await self._replay(frozen, "Scoring")
        compared = self._compare(then, keep, "")
        judged_on, passed_over = frozen, []
        attributions: list[Attribution] = []
        problems: list[str] = []
        live_reports: list[str] = []
        if (steps.live or fresh) and any(report.errored for report in then):
            undone = "recorded live" if steps.live else "scored on the later sources"
            problems.append(f"Nothing was {undone}, because cases errored on the frozen sources.")
            if not steps.record:
                problems.append("If a version or a case is new, add --record.")
        elif steps.live or fresh:
            fresh = fresh or await self._record_today(frozen)
            now = await self._replay(fresh, "Scoring on today's sources")
            later = self._compare(now, keep, " (now)")
            live_reports = [version.path for version in later.versions if version.path]
            problems = [f"Now: {reason}" for each in later.comparisons for reason in each.reasons]
            if not problems:
                attributions = self._attribute(compared, later, then, now)
            if attributions and any(each.paired_now for each in attributions):
                passed_over = [version.path for version in compared.versions if version.path]
                compared, judged_on = later, fresh
                for comparison in later.comparisons:
                    comparison.add([notice("judged_now", _JUDGED_NOW)])

        with Snapshot(judged_on) as snapshot:
            snapshot_id = snapshot.id()
        return ExperimentReport(
            **dict(compared),
            timestamp=datetime.now().astimezone().isoformat(timespec="seconds"),
            snapshot=judged_on.stem,
            snapshot_id=snapshot_id,
            live_snapshot=fresh.stem if fresh else None,
            live_reports=live_reports,
            frozen_reports=passed_over,
            attributions=attributions,
            problems=problems,
            spending=self._spending(),
        )

    def _recorded_later(self, frozen: Path) -> Path | None:
        if self._steps.now is None:
            return None
        later = self._spec.config.folder.find(self._steps.now, progress=self._progress)
        if frozen.exists() and later.samefile(frozen):
            raise InputError("--now names the frozen snapshot. Name the one that --live recorded.")
        return later

    async def _record_today(self, frozen: Path) -> Path:
        fresh = fresh_place(self._spec.config, frozen, "live", self._steps.into)
        if not fresh.exists():
            self._hold_models_fixed(frozen, fresh)
        self.resume_with = f"--live --into {fresh.stem}"
        return await self._record(fresh)

    def _attribute(
        self,
        compared: ComparisonReport,
        later: ComparisonReport,
        then: list[Report],
        now: list[Report],
    ) -> list[Attribution]:
        """Split each version's difference from the first into its own and the sources' share."""
        found = []
        for number, frozen in enumerate(compared.comparisons, 1):
            paired_now = frozen.verdict == "confounded"
            fair = later.comparisons[number - 1] if paired_now else frozen
            pairs = (then[0], then[number]), (now[0], now[number])
            found.append(attribute(*pairs, fair, self._metric, paired_now=paired_now))
        return found

    def _frozen(self) -> Path:
        steps = self._steps
        return frozen_snapshot(self._spec, steps.snapshot, self._progress, record=steps.record)

    def _count(self, trials: list[Trial]) -> None:
        self._counts += [pair for trial in trials for pair in trial.provenance.counts.items()]
        self._batches += [trial.provenance.batch_items for trial in trials]
        self._taken += [each.steps or () for trial in trials for each in trial.attempts.values()]

    def _spending(self) -> Spending:
        return Spending.of(self._spec.config, self._calls, self._counts, self._batches, self._taken)

    def _calls_left(self) -> int | None:
        """The sources and the judge share one limit."""
        limit, judged = self._steps.max_calls, self.judge_spent
        return None if limit is None else limit - self._calls - (judged.calls if judged else 0)

    async def _record(self, path: Path) -> Path:
        """Record every version into a snapshot, and return the path of its sealed copy."""
        spec, options = self._spec, Options(max_calls=self._calls_left())
        async with proxy_for(
            spec.versions, spec.config, Plan("record", path), options
        ) as connection:
            recording = ExperimentRecording(spec, self._settings, connection, path, self._progress)
            await recording.run(self._cases)
            self._count(recording.trials)
            self._calls += connection.proxy.upstreams.calls.total()
        if recording.stop:
            raise CheckFailed(
                f"Recording stopped: {recording.stop}\n{self._spending().in_words()}. What was "
                f"recorded is kept: resume with {self.resume_with}, and pay only for the rest."
            )
        if self._chosen.partial:  # A sealed copy stands for a whole recording.
            return path
        spec.config.snapshots.mkdir(parents=True, exist_ok=True)
        with Snapshot(path) as snapshot:
            return Path(seal(snapshot, spec.config.snapshots).path)

    async def _trials(self, path: Path, stage: str) -> list[Trial]:
        with Snapshot(path) as snapshot:
            spec = self._spec.as_recorded(snapshot)
        async with proxy_for(
            spec.versions, spec.config, Plan("replay", path, approximate=self._steps.approximate)
        ) as connection:
            trials = await evaluate(
                self._cases, spec.versions, connection, self._settings, self._progress, stage=stage
            )
        if self._judge:
            self._judge.allow(self._calls_left())
            await self._judge.grade(trials, self._cases, self._settings, self._progress)
        return trials

    async def _replay(self, path: Path, stage: str) -> list[Report]:
        trials = await self._trials(path, stage)
        if not self._steps.record and not self._steps.live:
            self._count(trials)
        # In a thread, so that a scorer may start an event loop.
        reports = [
            await asyncio.to_thread(
                make_report,
                trial,
                self._cases,
                self._settings,
                expects_traffic=True,
                metric=self._metric,
            )
            for trial in trials
        ]
        return [self._chosen.state_in(report) for report in reports]

    def _compare(
        self, reports: list[Report], keep: Callable[[Report], Path], suffix: str
    ) -> ComparisonReport:
        labelled = []
        for report in reports:
            saved = keep(report.model_copy(update={"label": f"{report.label}{suffix}"}))
            labelled.append(Labelled(report.label or "", report, str(saved)))
        file = self._spec.file
        return compare(
            labelled,
            self._metric,
            max_skew=file.max_skew,
            accept=self._steps.accept,
            mend=self._mend(reports),
            sample=self._sample,
        )

    def _mend(self, reports: list[Report]) -> str:
        """Name the command that records all versions together, and what it will cost."""
        cost = cost_of_sources(self._spec.config, reports).as_estimate
        words = (
            f"`{self._steps.command} --live` records all versions together and gives their "
            f"verdict, for {cost}"
        )
        upstreams = [each for r in reports if r.sources for each in r.sources.upstreams.values()]
        if any(each.model for each in upstreams):
            words += ", and the models' calls where a prompt has changed"
        if unprepared := self._spec.unprepared():
            words += f". First give {unprepared[0].label} a `setup`"
        return f"{words}."

    def _hold_models_fixed(self, frozen: Path, fresh: Path) -> None:
        """Start the fresh snapshot with the models' answers, so that only sources can change.

        Each keeps its time and zone, by which the `clock` rule knows what "today" was in it.
        """
        with Snapshot(frozen) as snapshot:
            stored = snapshot.upstreams()
            rules = {name: self._spec.config.rules_for(each) for name, each in stored.items()}
            of_models = (
                each
                for each in snapshot.exchanges()
                if rules[each.request.upstream].is_model_call(each.request)
            )
            create(fresh, stored, of_models)
