"""`ragsnap eval`: from what was asked, laid over RAGChecker's variables, to reports."""

import logging
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from ...proxy.config import Config, load_config
from ...proxy.process import run_async
from ...proxy.runs import Plan, first_plan
from ...proxy.server import Options
from ...store.userfiles.environment import variables
from ...traffic.errors import InputError
from ...traffic.progress import Progress
from ...traffic.text import printable
from ..cases.load import Case, ChosenColumns
from ..comparison.gates import Gates, Limit
from ..judge.answers import AnswerJudge
from ..judge.client import Budget, Spent
from ..lightrag.expected import warn_of_unindexed
from ..lightrag.fingerprint import Indexes
from ..matching.documents import Match
from ..metrics.table import metric_named
from ..reports.find import snapshot_name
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
from .chosen_cases import CaseChoice, chosen_cases, report_at, warn_of_other_scores
from .recorded_as import as_recorded
from .reproduce import version_of
from .steady import on_one_index

API_KEY_VARIABLE = ragchecker.API_KEY

_NAME_YOUR_OWN = "Name your own copy of it with --target FILE, --function or --command."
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
    k: int | None = None
    match: Match | None = None
    repeats: int | None
    metric: str | None
    gates: Gates
    config: Path | None
    judgements: Path | None = None
    unlabelled: bool = False
    columns: ChosenColumns | None = None
    judge: Budget | None = None  # None leaves the judge out
    selection: CaseChoice = field(default_factory=CaseChoice)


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
    given = cases_path(None) if request.cases is None else request.cases
    origin = report_at(given)
    versions = _versions(request, given, origin)
    settings = _settings(request, given, origin)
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
    scorers = settings.scorers
    chosen = chosen_cases(
        given,
        origin,
        request.selection,
        settings.match,
        request.judgements,
        unlabelled=request.unlabelled,
        has_scorers=bool(scorers or judge),
        columns=request.columns,
    )
    cases = chosen.cases
    if origin:
        warn_of_other_scores(origin, [each.name for each in scorers], judged=bool(judge))
    preflight.check(
        cases, versions, request.metric, request.gates, scorers, judge.used if judge else None
    )
    if plan:
        versions = [run(as_recorded(v, cases, config, plan, settings, origin)) for v in versions]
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
        chosen.state_in(report)
    return reports


def _versions(request: EvalRequest, given: object, origin: Report | None) -> list[Version]:
    """Return the versions that the flags describe or, to be replayed only, the report's service."""
    label = variables().get(ragchecker.LABEL) if request.label is None else request.label
    sources = request.sources
    if origin is None:
        return request.target.versions(label, request.notes)
    target = origin.configuration.target or {}
    is_local = "function" in target or "command" in target
    is_recorded = origin.configuration.proxy_path and sources.only_replays
    if request.target.names_none and (is_local or is_recorded):
        own = version_of(origin, Path(str(given)), None, None, mend=_NAME_YOUR_OWN)
        if not sources.only_replays:  # A report never chooses where a request goes.
            raise InputError(f"{given} does not describe its target. {_NAME_YOUR_OWN}")
        return [replace(own, label=label or origin.label, notes=request.notes)]
    if sources.snapshot is None and origin.sources and origin.sources.snapshot:
        made_on = printable(snapshot_name(origin))
        _log.warning("%s was made on %s. To replay that, add --snapshot.", given, made_on)
    versions = request.target.versions(label, request.notes)
    if label is None and len(versions) == 1 and versions[0].target.public() == target:
        # A snapshot tells the samples of two versions apart by their labels.
        return [replace(versions[0], label=origin.label)]
    return versions


def _settings(request: EvalRequest, given: object, origin: Report | None) -> Settings:
    """What no flag says is as in the report. Its repeats count only where they cost no quota."""
    then = origin.configuration if origin else request.settings
    repeats = then.repeats if origin and request.sources.only_replays else None
    return replace(
        request.settings,
        cases_path=str(given) if isinstance(given, Path) else "",
        k=request.k or then.k,
        match=request.match or then.match,
        repeats=request.repeats or repeats or ragchecker.repeats(),
        secrets=secrets(request.api_key),
    )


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
