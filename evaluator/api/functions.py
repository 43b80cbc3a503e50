"""Turns Python's arguments into the requests that the commands make of their flags."""

import logging
import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import Field, ValidationError

from ...store.userfiles.yamlfile import complaint
from ...traffic.errors import InputError
from ...traffic.progress import no_progress
from ...traffic.rules import Model, Several
from ...traffic.upstream import Seconds
from ..cases.load import Case, ChosenColumns
from ..comparison import verdict
from ..comparison.confounders import DAY, Labelled
from ..comparison.files import load_reports
from ..comparison.gates import Gates
from ..judgements.sample import Sample
from ..matching.documents import Match
from ..present.save import writable
from ..reports.load import load_report
from ..reports.model import Report
from ..run.attempts import Settings
from ..run.scorers import GivenScorers, ScoreFunction, load_scorers, origin_of
from ..targets.callables import CallingThread
from ..targets.factory import TargetFlags
from ..targets.spec import TargetSpec
from ..workflows.chosen_cases import CaseChoice
from ..workflows.evaluate import (
    EvalRequest,
    SourceFlags,
    graded_metric,
    judge_budget,
    run_evaluation,
)
from .results import ComparisonResult, EvaluationResult

PathLike = str | os.PathLike[str]
M = TypeVar("M", bound=Model)

_log = logging.getLogger("ragsnap")


class _EvaluateArguments(Model):
    """The arguments whose flags have their values checked by the command line."""

    mode: Literal["record", "replay"] | None
    k: Annotated[int, Field(ge=1)] | None
    match: Match | None
    case: Several[str]
    tag: Several[str]
    repeats: Annotated[int, Field(ge=1, le=1000)]
    timeout: Seconds
    concurrency: Annotated[int, Field(ge=1, le=256)] | None
    judge: bool
    max_calls: Annotated[int, Field(ge=0)] | None
    live: Several[str]
    sites: Several[str]
    columns: dict[str, Several[str]]


class _CompareArguments(Model):
    max_skew: Seconds
    accept: Several[Literal["live", "approximate"]]
    sample: Path | None


def evaluate(
    cases: PathLike | Iterable[Case | Mapping[str, Any]],
    target: Callable[..., Any] | PathLike | Mapping[str, Any],
    *,
    snapshot: PathLike | None = None,
    mode: Literal["record", "replay"] | None = None,
    scorers: GivenScorers | ScoreFunction | str = (),
    judge: bool = False,
    max_calls: int | None = None,
    metric: str | None = None,
    label: str | None = None,
    params: Mapping[str, Any] | None = None,
    case: str | Iterable[str] = (),
    tag: str | Iterable[str] = (),
    k: int | None = None,
    match: Match | None = None,
    repeats: int = 1,
    timeout: float | str = 300,
    concurrency: int | None = None,
    judgements: PathLike | None = None,
    unlabelled: bool = False,
    columns: ChosenColumns | None = None,
    live: str | Iterable[str] = (),
    approximate: bool = False,
    upstreams: Mapping[str, str] | None = None,
    sites: str | Iterable[str] = (),
    proxy: str | None = None,
    api_key: str | None = None,
    config: PathLike | None = None,
    output: PathLike | None = None,
) -> EvaluationResult:
    """Score a target on some cases, as `ragsnap eval` does, and return its report.

    `cases` is a file, a folder, or a list of dicts with a case file's keys. `target` is a callable
    that takes the prompt and `params`, LightRAG's URL, `"module:function"`, or a target file or its
    content. The other arguments are the command's flags. Only with `output` is the report saved.
    """
    given = _checked(
        _EvaluateArguments, mode=mode, k=k, match=match, repeats=repeats, timeout=timeout,
        concurrency=concurrency, live=_listed(live), sites=_listed(sites), columns=columns or {},
        judge=judge, max_calls=max_calls, case=_listed(case), tag=_listed(tag),
    )  # fmt: skip
    thread = CallingThread()
    if callable(target) and (given.concurrency or 1) > 1:
        _log.warning(
            "A callable is asked one case at a time. For more, name it as 'module:function'."
        )
    own = load_scorers([scorers] if callable(scorers) or isinstance(scorers, str) else scorers)
    folder = None if output is None else writable(Path(output))
    request = EvalRequest(
        cases=Path(cases) if isinstance(cases, str | os.PathLike) else cases,
        target=_target(target, params or {}, thread),
        api_key=api_key,
        label=label,
        notes={},
        sources=SourceFlags(
            snapshot=None if snapshot is None else os.fspath(snapshot),
            mode=given.mode,
            live=given.live,
            approximate=approximate,
            upstreams=tuple(f"{name}={url}" for name, url in (upstreams or {}).items()),
            sites=given.sites,
            proxy_url=proxy,
        ),
        settings=Settings(
            timeout=given.timeout,
            concurrency=1 if callable(target) else given.concurrency or 4,
            scorers=own,
        ),
        k=given.k,
        match=given.match,
        selection=CaseChoice(given.case, given.tag),
        repeats=given.repeats,
        metric=graded_metric(metric, (), own),
        gates=Gates(),
        config=None if config is None else Path(config),
        judgements=None if judgements is None else Path(judgements),
        unlabelled=unlabelled,
        columns=given.columns,
        judge=judge_budget(given.judge, given.max_calls),
    )
    (report,) = run_evaluation(request, no_progress, thread.run)
    result = EvaluationResult(**dict(report))
    if folder:
        result.save(folder)
    return result


def _target(target: object, params: Mapping[str, Any], thread: CallingThread) -> TargetFlags:
    if callable(target):
        name = origin_of(target).replace("<", "").replace(">", "")
        spec = _checked(TargetSpec, function=name, params=params)
        return TargetFlags(spec=spec.calling(target, thread))
    if isinstance(target, str) and "://" in target:
        target = {"lightrag": target}
    if isinstance(target, Mapping):
        merged = {**target, "params": {**target.get("params", {}), **params}}
        return TargetFlags(spec=_checked(TargetSpec, **merged))
    if not isinstance(target, str | os.PathLike):
        raise InputError(
            "The target is a callable, LightRAG's URL, 'module:function', or a target file or its "
            f"content as a dict. This is {type(target).__name__}."
        )
    if isinstance(target, str) and Path(target).suffix not in (".yaml", ".yml", ".json"):
        return TargetFlags(spec=_checked(TargetSpec, function=target, params=params))
    if params:
        raise InputError(f"{target} describes the target, so give `params` there.")
    return TargetFlags(file=Path(target))


def compare(
    old: Report | PathLike,
    new: Report | PathLike,
    *more: Report | PathLike,
    metric: str | None = None,
    max_skew: float | str = DAY,
    accept: str | Iterable[str] = (),
    sample: PathLike | None = None,
) -> ComparisonResult:
    """Compare each later report with the first, as `ragsnap compare` does.

    Each is a result of `evaluate`, or the path of a saved JSON report. `sample` is the
    filled-in file of `ragsnap sample`, by which a judge's verdict is corrected.
    """
    given = _checked(_CompareArguments, max_skew=max_skew, accept=_listed(accept), sample=sample)
    graded = Sample.read(given.sample) if given.sample else None
    sides = _sides([old, new, *more])
    found = verdict.compare(
        sides, metric, max_skew=given.max_skew, accept=given.accept, sample=graded
    )
    return ComparisonResult.of(found, sides)


def _sides(reports: list[Report | PathLike]) -> list[Labelled]:
    paths = [Path(each) for each in reports if isinstance(each, str | os.PathLike)]
    if len(paths) == len(reports):
        return load_reports(paths)
    sides = []
    for number, each in enumerate(reports):
        if isinstance(each, Report):
            sides.append(Labelled(each.label or ("new" if number else "old"), each))
        elif isinstance(each, str | os.PathLike):
            report = load_report(Path(each))
            sides.append(Labelled(report.label or Path(each).stem, report, os.fspath(each)))
        else:
            raise InputError(
                "`compare` takes results of `evaluate` and paths of JSON reports. "
                f"This is {type(each).__name__}."
            )
    times = Counter(side.label for side in sides)
    return [
        replace(side, label=f"{side.label} (#{number})") if times[side.label] > 1 else side
        for number, side in enumerate(sides, 1)
    ]


def _listed(values: str | Iterable[str]) -> list[str]:
    return [values] if isinstance(values, str) else list(values)


def _checked(model: type[M], **values: object) -> M:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise InputError(complaint(error, model)[1]) from None
