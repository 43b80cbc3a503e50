"""`ragsnap eval`: from what was asked, laid over RAGChecker's variables, to reports."""

import logging
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from ...proxy.config import Config, load_config
from ...proxy.process import run_async
from ...proxy.runs import Plan, first_plan
from ...proxy.server import Options
from ...store.userfiles.environment import variables
from ...traffic.errors import InputError
from ...traffic.progress import Progress
from ..cases.load import Case, ChosenColumns
from ..comparison.gates import Gates, Limit
from ..judge.answers import AnswerJudge
from ..judge.client import Budget, Spent
from ..judgements.labels import labelled_cases
from ..lightrag.expected import warn_of_unindexed
from ..lightrag.fingerprint import Indexes
from ..metrics.table import metric_named
from ..reports.gate import GateResults
from ..reports.model import Report
from ..reports.notices import Notice
from ..run.attempts import Settings, Trial, evaluate
from ..run.build import make_report
from ..run.proxy import check_sites_apply, connected
from ..run.scorers import Scorer
from ..targets.factory import TargetFlags
from ..targets.spec import Version
from . import preflight, ragchecker
from .steady import on_one_index

API_KEY_VARIABLE = ragchecker.API_KEY

_log = logging.getLogger("ragsnap")


@dataclass(frozen=True, slots=True, kw_only=True)
class SourceFlags:
    """Where an evaluation's sources come from."""

    snapshot: str | None
    mode: Literal["record", "replay"] | None
    live: tuple[str, ...]
    approximate: bool
    upstreams: tuple[str, ...]
    proxy_url: str | None
    sites: tuple[str, ...] = ()

    @property
    def only_replays(self) -> bool:
        return self.snapshot is not None and self.mode != "record" and not self.live

    def own_plan(self, config: Config) -> Plan | None:
        """Return the plan for a proxy of the evaluation's own, if it is to have one.

        Only the flags start one: the config's `mode` and `snapshot` are for `serve`.
        """
        if self.approximate and self.mode == "record":
            raise InputError(
                "--approximate is for replay: "
                "while recording, every new request gets a real answer."
            )
        if self.snapshot is None:
            if self.mode is not None or self.live or self.approximate:
                raise InputError(
                    "--mode, --live and --approximate need --snapshot. "
                    "Without it, the target is asked as it is."
                )
            if self.sites:
                raise InputError(
                    "--sites needs --snapshot, which the pages are recorded into. "
                    "For a proxy that is already running, give --sites to `ragsnap serve`."
                )
            return None
        chosen = {"snapshot": self.snapshot, "mode": self.mode or "replay"}
        return first_plan(config.model_copy(update=chosen), self.live, approximate=self.approximate)


@dataclass(frozen=True, slots=True, kw_only=True)
class EvalRequest:
    """What `ragsnap eval` is asked to do. A None leaves the choice to a variable or a default."""

    cases: Path | Iterable[Case | Mapping[str, Any]] | None
    target: TargetFlags
    api_key: str | None
    label: str | None
    notes: Mapping[str, str]
    sources: SourceFlags
    settings: Settings
    repeats: int | None
    metric: str | None
    gates: Gates
    config: Path | None
    judgements: Path | None = None
    unlabelled: bool = False
    columns: ChosenColumns | None = None
    judge: Budget | None = None  # None leaves the judge out


@dataclass(frozen=True, slots=True)
class Evaluated:
    """One version's report, what the gates found in it, and where its JSON was saved."""

    report: Report
    gates: GateResults
    path: Path

    @property
    def passed(self) -> bool:
        return self.gates.passed and not self.report.errored


def cases_path(given: Path | None) -> Path:
    return given or Path(variables().get(ragchecker.CASES, "testcases/testcases.yaml"))


def output_path(given: Path | None) -> Path:
    return given or Path(variables().get(ragchecker.OUTPUT, "reports"))


def secrets(api_key: str | None = None) -> dict[str, str]:
    return variables() | ({API_KEY_VARIABLE: api_key} if api_key else {})


def graded_metric(
    named: str | None, limits: Sequence[Limit], scorers: Sequence[Scorer] = ()
) -> str | None:
    """Choose what cases are graded by: the metric that was named, or else the first gate's.

    None leaves the choice to the cases.
    """
    if named is None:
        named = next((limit.metric for limit in limits if limit.metric), None)
    return None if named is None else metric_named(named, [scorer.name for scorer in scorers])


def judge_budget(judge: bool, max_calls: int | None, dry_run: bool = False) -> Budget | None:
    if not judge and (max_calls is not None or dry_run):
        raise InputError("--max-calls and --dry-run are for the judge's calls. Add --judge.")
    return Budget(max_calls, dry_run) if judge else None


def run_evaluation(
    request: EvalRequest,
    progress: Progress,
    run: Callable[[Coroutine[Any, Any, Any]], Any] = run_async,
    *,
    before: Callable[[], object] = lambda: None,
    on_judged: Callable[[Spent], object] = lambda spent: _log.info("%s", spent),
) -> list[Report]:
    """Score each version. All input is checked, last by `before`, and only then is quota spent.

    A dry run tells `on_judged` what the judge would need, and makes no report.
    """
    label = variables().get(ragchecker.LABEL) if request.label is None else request.label
    versions = request.target.versions(label, request.notes)
    unused = list(ragchecker.unused_variables(request.target, versions[0].target))
    for warning in unused:
        _log.warning(warning)
    sources = request.sources
    config = load_config(request.config, upstreams=sources.upstreams, sites=sources.sites)
    plan = sources.own_plan(config)
    if sources.sites:
        check_sites_apply(versions)
    judge = AnswerJudge(config, request.judge) if request.judge else None
    if judge and sources.snapshot:
        judge.keep_apart_from(sources.snapshot)
    given = cases_path(None) if request.cases is None else request.cases
    scorers = request.settings.scorers
    labelling = labelled_cases(
        given,
        request.settings.match,
        request.judgements,
        unlabelled=request.unlabelled,
        has_scorers=bool(scorers or judge),
        columns=request.columns,
    )
    cases = labelling.cases
    preflight.check(
        cases, versions, request.metric, request.gates, scorers, judge.used if judge else None
    )
    settings = replace(
        request.settings,
        cases_path=str(given) if isinstance(given, Path) else "",
        repeats=request.repeats or ragchecker.repeats(),
        secrets=secrets(request.api_key),
    )
    dry_run = request.judge is not None and request.judge.dry_run
    if judge and dry_run and not sources.only_replays:
        on_judged(judge.at_most(cases, len(versions) * settings.repeats))
        return []
    if not dry_run:
        before()

    trials, expects_traffic = run(
        _trials(cases, versions, settings, config, plan, request, progress)
    )
    if judge:
        run(judge.grade(trials, cases, settings, progress, expects_traffic=expects_traffic))
        on_judged(judge.spent)
    if dry_run:
        return []
    # Outside the event loop, so that a scorer may start one.
    reports = [
        make_report(trial, cases, settings, expects_traffic=expects_traffic, metric=request.metric)
        for trial in trials
    ]
    run(warn_of_unindexed(reports, trials, config, settings))
    for report in reports:
        for warning in unused:
            report.warn(Notice(code="unused_setting", text=warning))
        labelling.state_in(report)
    return reports


async def _trials(
    cases: Sequence[Case],
    versions: Sequence[Version],
    settings: Settings,
    config: Config,
    plan: Plan | None,
    request: EvalRequest,
    progress: Progress,
) -> tuple[list[Trial], bool]:
    """Ask every case, and say whether its traffic was meant to come through a proxy."""
    proxy_url = request.sources.proxy_url
    connecting = connected(config, versions, plan, proxy_url=proxy_url, options=Options())
    async with connecting as (connection, placed):
        trials = await on_one_index(
            Indexes(connection, config, settings.secrets),
            placed,
            lambda stamped: evaluate(cases, stamped, connection, settings, progress),
        )
    return trials, connection.expects_traffic
