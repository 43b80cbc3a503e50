"""`ragsnap reproduce`: runs a report's cases and settings again, on its snapshot."""

import asyncio
import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from statistics import fmean
from tempfile import TemporaryDirectory

from pydantic import ValidationError

from ...proxy.config import Config
from ...proxy.runs import Plan
from ...store.userfiles.environment import variables
from ...store.userfiles.text import read_text
from ...traffic.credentials.values import PLACEHOLDER
from ...traffic.errors import CheckFailed, InputError, suggestion
from ...traffic.messages import UPSTREAM_NAME
from ...traffic.progress import Progress
from ..judge.answers import AnswerJudge
from ..judge.client import Budget
from ..matching import TEXT_RULES
from ..metrics.table import METRICS
from ..reports.base import Record
from ..reports.load import load_report
from ..reports.model import Report
from ..run.attempts import Settings, evaluate
from ..run.build import make_report
from ..run.proxy import behind_proxy, proxy_for
from ..run.scorers import Scorer
from ..targets.spec import TargetSpec, Version
from ..targets.template import places
from .deviations import Deviation, deviations, differ
from .experiment_file import ExperimentSpec
from .held import Holder, copy_answers

_log = logging.getLogger("ragsnap")
_NOT_RECORDED = (
    "the judge's snapshot has none for this answer, and `reproduce` never asks a model. "
    "If the answer is the report's, copy or import that snapshot"
)
_NAME_YOUR_OWN = (
    "Name your own copy of it with --experiment FILE or, for a single version's report, with "
    "--target FILE, --function or --command."
)
_PROXY_PATH = re.compile(rf"/{UPSTREAM_NAME.pattern}([/?].*)?")


class _Listed(Record):
    label: str
    path: str | None = None
    means: dict[str, float | None]


class _Overview(Record):
    """What the report of `compare` or `experiment` says of the reports behind it."""

    versions: list[_Listed]
    snapshot_id: str | None = None  # Only an experiment's has one.
    live_snapshot: str | None = None
    frozen_reports: tuple[str, ...] = ()


def versions_in(path: Path) -> dict[Path, Report] | None:
    """Load the report of each version of an experiment. Return None for any other report."""
    try:
        overview = _Overview.model_validate_json(read_text(path))
    except ValidationError:
        return None
    if overview.snapshot_id is None or not overview.versions:
        files = ", ".join(listed.path or listed.label for listed in overview.versions)
        raise InputError(
            f"{path} is a comparison, whose reports may each have a snapshot and a target of "
            f"their own. Reproduce them one by one, and then `compare` them again: {files}"
        )
    if overview.live_snapshot and not overview.frozen_reports:
        _log.warning(
            "Only the scores on the frozen sources are replayed. For those on %s, reproduce the "
            "reports that --live wrote, one by one.",
            overview.live_snapshot,
        )
    reports = {}
    for listed in overview.versions:
        # An experiment writes its reports into one folder. This reads either kind of slash.
        file = path.parent / PureWindowsPath(listed.path or "").name
        if not file.is_file():
            raise InputError(
                f"The report of {listed.label}, {file.name}, is not beside {path}. Copy it there."
            )
        report = reports[file] = load_report(file)
        if report.sources is None or report.sources.snapshot is None:
            raise InputError(
                f"{listed.label} used nothing of the snapshot, so it cannot be reproduced. "
                "Reproduce the other versions' reports one by one."
            )
        if report.sources.snapshot.id != overview.snapshot_id or not _has_means(report, listed):
            raise CheckFailed(
                f"{file} does not have the snapshot and the scores that {path} gives for "
                f"{listed.label}. One of the two was edited or replaced."
            )
    return reports


def _has_means(report: Report, listed: _Listed) -> bool:
    for metric in report.known_metrics:
        scores = [score for result in report.results if (score := result.of(metric)) is not None]
        if metric in listed.means and differ(
            listed.means[metric], fmean(scores) if scores else None
        ):
            return False
    return True


def version_of(
    report: Report,
    path: Path,
    spec: ExperimentSpec | None,
    local: Version | None,
    mend: str = _NAME_YOUR_OWN,
) -> Version:
    """Choose the version to run again: the experiment's, the user's own, or the report's.

    A report is someone else's file, so it may describe requests to a replaying proxy, but nothing
    that runs.
    """
    settings = report.configuration
    if spec is not None:
        by_label = {version.label or "": version for version in spec.versions}
        label = (report.label or "").removesuffix(" (now)")
        if label not in by_label:
            raise InputError(
                f"The experiment has no version '{label}'. {suggestion(label, by_label)}"
            )
        version = by_label[label]
        if version.setup is None or not _PROXY_PATH.fullmatch(settings.proxy_path or "/none"):
            return version
        # The files of its set-up may have changed since, and the report says which state it had.
        return replace(version, aliases=settings.aliases, proxy_path=settings.proxy_path)
    if local is not None:
        return replace(local, aliases=settings.aliases)
    try:
        target = TargetSpec.model_validate(settings.target)
    except ValidationError:
        raise InputError(f"{path} does not describe its target.") from None
    if not target.is_recorded:
        raise InputError(
            f"The report's target is {target}, and ragsnap never runs what a report names. {mend}"
        )
    proxy_path = settings.proxy_path or _path_on_running_proxy(report, target)
    if not _PROXY_PATH.fullmatch(proxy_path):
        raise InputError(f"{path} does not say which upstream its target was.")
    return Version(report.label, _without_hidden_params(target), proxy_path=proxy_path)


def _without_hidden_params(target: TargetSpec) -> TargetSpec:
    """Drop the parameters whose place in the request was hidden as a key. Replay needs none."""
    if target.http is None:
        return target
    used = places([target.http.url, target.http.body])
    params = {name: value for name, value in target.params.items() if name in used}
    return target.model_copy(update={"params": params})


def _path_on_running_proxy(report: Report, target: TargetSpec) -> str:
    """Work out the target's path for a report that was made through `ragsnap serve`."""
    name = next(iter(report.sources.upstreams), "") if report.sources else ""
    origin_and_name = rf"^https?://[^/]+(/{re.escape(name)}(?=[/?]|$))?"
    rest = re.sub(origin_and_name, "", target.url or "")
    return f"/{name}{rest}"


def not_recomputed(report: Report, scorers: Sequence[Scorer]) -> list[str]:
    """Name the report's scorers that the user has not given. A report cannot run its own."""
    given = {scorer.name for scorer in scorers}
    return [name for name in report.known_metrics if name not in METRICS and name not in given]


def _recorded_judge(report: Report, config: Config) -> AnswerJudge | None:
    """Return the report's judge as the local snapshot has it. It is never called."""
    used = report.configuration.judge
    if used is None or config.judge is None:
        return None
    own = config.model_copy(update={"judge": config.judge.model_copy(update={"model": used.model})})
    prompts = AnswerJudge(own, Budget(dry_run=True)).used.prompts
    alike = [name for name in prompts if prompts[name] == used.prompts.get(name)]
    return AnswerJudge(own, Budget(dry_run=True), alike)


def not_judged_again(report: Report, config: Config) -> list[str]:
    """Name the judge's metrics for which the config has no judge, or another rubric."""
    judge = _recorded_judge(report, config)
    alike = judge.used.prompts if judge else {}
    return [name for name in report.metrics if METRICS[name].by_judge and name not in alike]


async def reproduce(
    report: Report,
    version: Version,
    held: Holder,
    config: Config,
    progress: Progress,
    scorers: Sequence[Scorer] = (),
) -> list[Deviation]:
    skipped = not_recomputed(report, scorers) + _under_other_rules(report)
    skipped += not_judged_again(report, config)
    again = await _replayed(report, version, held.path, config, progress, scorers)
    found = deviations(report, again, skipped)
    if found and not held.is_same and report.approximate:
        _log.warning(
            "The report's approximate answers came from all the pages of its snapshot, and %s "
            "has changed since. Only the snapshot with the report's id is sure to give them again.",
            held.path,
        )
    elif found and held.is_whole and not held.is_same and _evidence(again) != _evidence(report):
        # What was recorded since may have been served in place of the report's answers.
        with TemporaryDirectory(prefix="ragsnap-") as folder:
            only = Path(folder, held.path.name)
            copy_answers(held, report, only)
            again = await _replayed(report, version, only, config, progress, scorers)
        if not again.errored:
            found = deviations(report, again, skipped)
    if again.errored and PLACEHOLDER in version.target.model_dump_json():
        _log.warning(
            "The report hides a value of its target as a key. If the request needs that value, "
            "name your own copy of the target with --target FILE."
        )
    return found


def _evidence(report: Report) -> str | None:
    return report.sources.evidence if report.sources else None


async def _replayed(
    report: Report,
    version: Version,
    snapshot: Path,
    config: Config,
    progress: Progress,
    scorers: Sequence[Scorer],
) -> Report:
    try:
        cases = [result.case() for result in report.results]
    except ValidationError:
        raise InputError("The report's cases are not whole, so they cannot be run again.") from None
    chosen = report.configuration
    settings = Settings(
        k=chosen.k, match=chosen.match, repeats=chosen.repeats, timeout=max(chosen.timeout or 0, 60)
    )
    used = [scorer for scorer in scorers if scorer.name in report.known_metrics]
    settings = replace(settings, secrets=variables(), scorers=used)
    judge = _recorded_judge(report, config)
    if chosen.documents in ("all", "chunks"):  # The default may have been another at the time.
        version = replace(version, target=version.target.counting(chosen.documents))
    if version.proxy_path is None:  # The user's own copy of a service is not asked live either.
        recorded_as = UPSTREAM_NAME.match((chosen.proxy_path or "").removeprefix("/"))
        config, version = behind_proxy(config, version, recorded_as[0] if recorded_as else None)
    plan = Plan("replay", snapshot, approximate=report.approximate)
    async with proxy_for([version], config, plan) as connection:
        (trial,) = await evaluate(
            cases, [version], connection, settings, progress, stage="Replaying"
        )
    if judge:
        await judge.grade([trial], cases, settings, progress, unanswered=_NOT_RECORDED)
    return await asyncio.to_thread(
        make_report, trial, cases, settings, expects_traffic=True, from_report=True
    )


def _under_other_rules(report: Report) -> list[str]:
    if report.configuration.text_rules == TEXT_RULES:
        return []
    metrics = [name for name in report.metrics if "text_rules" in METRICS[name].depends_on]
    if metrics:
        _log.warning(
            "Not checked, since the report matched passages and answers by other rules: %s. "
            "The texts and answers themselves are compared.",
            ", ".join(metrics),
        )
    return metrics
