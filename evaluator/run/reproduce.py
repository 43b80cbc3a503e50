"""`ragsnap reproduce`: runs a report's cases and settings again, on its snapshot."""

import logging
import re
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import ValidationError

from ...proxy.config import Config
from ...proxy.runs import Plan
from ...store.folder import Folder
from ...store.snapshot import Snapshot
from ...traffic.errors import InputError, suggestion
from ...traffic.messages import UPSTREAM_NAME
from ...traffic.progress import Progress
from ..compare.experiment_file import Design
from ..metrics import METRICS, ROUNDING
from ..reports.build import make_report
from ..reports.model import Report, Result
from ..targets.spec import TargetSpec, Version
from .attempts import Settings, evaluate
from .proxy import proxy_for

_log = logging.getLogger("ragsnap")
_PROXY_PATH = re.compile(rf"/{UPSTREAM_NAME.pattern}([/?].*)?")


@dataclass(frozen=True, slots=True)
class Deviation:
    """A case, or the summary, that came out otherwise than in the report."""

    id: str
    what: str


def snapshot_of(report: Report, path: Path, config: Config, given: str | None) -> Path:
    """Find the snapshot that a report was made on, unless the user has given one."""
    wanted = report.sources.snapshot if report.sources and report.sources.mode != "live" else None
    if wanted is None:
        raise InputError(
            f"{path} was not made on a snapshot, so it cannot be reproduced. Use `eval --snapshot`."
        )
    if given is not None:
        found = config.folder.find(given)
        with Snapshot(found) as snapshot:
            if snapshot.id() != wanted.id:
                _log.warning(
                    "%s is not the report's snapshot, whose id is %s.", given, wanted.id[:12]
                )
        return found
    places = dict.fromkeys(
        [config.snapshots, Path(), path.parent, path.parent.parent / "snapshots"]
    )
    for folder in places:
        if found_here := Folder(folder).with_id(wanted.id):
            return found_here
    raise InputError(
        f"No snapshot with the report's id {wanted.id[:12]} is in {config.snapshots}, here or "
        "beside the report. Copy or import it, or name one with --snapshot."
    )


def version_of(report: Report, path: Path, design: Design | None, local: Version | None) -> Version:
    """Choose the version to run again: the experiment's, the user's own, or the report's.

    A report is someone else's file, so it may describe requests to a replaying proxy, but nothing
    that runs.
    """
    settings = report.configuration
    if design is not None:
        by_label = {version.label or "": version for version in design.versions}
        label = (report.label or "").removesuffix(" (now)")
        if label not in by_label:
            raise InputError(
                f"The experiment has no version '{label}'. {suggestion(label, by_label)}"
            )
        return by_label[label]
    if local is not None:
        return replace(local, aliases=settings.aliases)
    try:
        target = TargetSpec.model_validate(settings.target)
    except ValidationError:
        raise InputError(f"{path} does not describe its target.") from None
    if not target.is_recorded:
        raise InputError(
            f"The report's target is {target}, and ragsnap never runs what a report names. Name "
            "your own copy of it with --experiment FILE, --target FILE, --function or --command."
        )
    proxy_path = settings.proxy_path or _path_on_running_proxy(report, target)
    if not _PROXY_PATH.fullmatch(proxy_path):
        raise InputError(f"{path} does not say which upstream its target was.")
    return Version(report.label, target, proxy_path=proxy_path)


def _path_on_running_proxy(report: Report, target: TargetSpec) -> str:
    """Work out the target's path for a report that was made through `ragsnap serve`."""
    name = next(iter(report.sources.upstreams), "") if report.sources else ""
    origin_and_name = rf"^https?://[^/]+(/{re.escape(name)}(?=[/?]|$))?"
    rest = re.sub(origin_and_name, "", target.url or "")
    return f"/{name}{rest}"


async def reproduce(
    report: Report, version: Version, snapshot: Path, config: Config, progress: Progress
) -> list[Deviation]:
    try:
        cases = [result.case() for result in report.results]
    except ValidationError:
        raise InputError("The report's cases are not whole, so they cannot be run again.") from None
    chosen = report.configuration
    settings = Settings(
        k=chosen.k, match=chosen.match, repeats=chosen.repeats, timeout=max(chosen.timeout or 0, 60)
    )
    plan = Plan("replay", snapshot, approximate=report.approximate)
    async with proxy_for([version], config, plan) as link:
        (trial,) = await evaluate(cases, [version], link, settings, progress, stage="Replaying")
    again = make_report(trial, cases, settings, expects_traffic=True)
    pairs = zip(report.results, again.results, strict=True)
    found = [Deviation(old.id, what) for old, new in pairs if (what := _deviation(old, new))]
    if not found and any(
        _differ(report.summary.of(metric), again.summary.of(metric)) for metric in METRICS
    ):
        found.append(Deviation("summary", "its means are not those of the cases"))
    return found


def _differ(one: float | None, other: float | None) -> bool:
    if one is None or other is None:
        return one != other
    return abs(one - other) > ROUNDING


def _deviation(old: Result, new: Result) -> str | None:
    if new.error is not None:
        what = "errored" if old.error is None else "errored again"
        return f"{what}: {new.error}"
    if old.error is not None:
        return "errored in the report, and is scored now"
    moved = [f"{m} {old.of(m)} → {new.of(m)}" for m in METRICS if _differ(old.of(m), new.of(m))]
    if old.retrieved_documents != new.retrieved_documents:
        moved.insert(0, f"retrieved {old.retrieved_documents[:5]} → {new.retrieved_documents[:5]}")
    return "; ".join(moved[:3]) or None
