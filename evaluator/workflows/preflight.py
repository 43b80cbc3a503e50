"""Refuses an evaluation that could not give what is asked of it, before any quota is spent."""

import re
from collections.abc import Iterable, Sequence

from ...traffic.errors import InputError
from ...traffic.text import first_few
from ..cases.load import Case
from ..comparison.gates import Gates
from ..matching.documents import file_name, folded, own_name
from ..metrics.table import METRICS
from ..reports.model import JudgeUsed
from ..run.scorers import Scorer
from ..run.scoring import possible_metrics
from ..targets.lightrag_params import check_notes, check_params
from ..targets.spec import TargetSpec, Version


def check(
    cases: Sequence[Case],
    versions: Sequence[Version],
    metric: str | None,
    gates: Gates,
    scorers: Sequence[Scorer] = (),
    judge: JudgeUsed | None = None,
) -> None:
    named = [metric, *gates.named] if metric else gates.named
    check_metrics(cases, named, scorers, judged=bool(judge))
    gates.check_judge(judge)
    for version in versions:
        if version.target.lightrag:
            check_params(version.target.params)
        check_notes(version.notes, version.target)
        check_target(cases, version.target, judged=bool(judge))


def check_judged(metric: str | None, *, judged: bool) -> None:
    if metric and METRICS[metric].by_judge and not judged:
        raise InputError(
            f"{metric} is graded by a model, which is asked only on request. Add --judge; in an "
            "experiment's file `judge: true`, and in Python `judge=True`."
        )


def check_metrics(
    cases: Sequence[Case],
    metrics: Iterable[str],
    scorers: Sequence[Scorer],
    *,
    judged: bool = False,
) -> None:
    possible = possible_metrics(cases, scorers, judged=judged)
    for metric in metrics:
        check_judged(metric, judged=judged)
        if metric not in possible:
            raise InputError(
                f"No case can have {metric}, which needs `{METRICS[metric].needs}`. "
                f"These cases can have: {', '.join(possible)}."
            )


def _check_paths(cases: Sequence[Case]) -> None:
    """Refuse two files that LightRAG cannot tell apart, or one would be found for the other."""
    first: dict[str, tuple[str, str]] = {}
    for case in cases:
        for path in map(own_name, (*case.expected_documents, *case.grades)):
            if case.names_are_ids or not (name := file_name(path)):
                continue
            other, where = first.setdefault(folded(name), (path, case.id))
            folders = (re.split(r"[/\\]+", folded(each))[-2::-1] for each in (path, other))
            if any(a != b for a, b in zip(*folders, strict=False) if "." not in (a, b)):
                raise InputError(
                    f"LightRAG knows both '{other}' ({where}) and '{path}' ({case.id}) as "
                    f"'{name}', and can hold only one of them. Rename one of the files."
                )


def check_target(cases: Sequence[Case], target: TargetSpec, *, judged: bool = False) -> None:
    """Check what a target's description tells. A function or a command must be run to know."""
    if target.lightrag:
        _check_paths(cases)
    with_answer = first_few([case.id for case in cases if case.expected_answer])
    if not with_answer and not judged:
        return
    purpose = f"to check `expected_answer` in ({with_answer})" if with_answer else "to judge"
    lightrag = target.lightrag_settings()
    if lightrag is not None and lightrag.endpoint != "query":
        raise InputError(
            f"LightRAG's /query/data gives no answer {purpose}."
            " Score /query with --endpoint query in `eval`, "
            "or with `endpoint: query` under `lightrag`."
        )
    if target.http is not None and target.http.answer is None:
        raise InputError(
            f"The HTTP target gives no answer {purpose}. "
            "Say where it is, as in `answer: $.response`."
        )
