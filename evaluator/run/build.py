"""Scores a trial and makes its report."""

import subprocess
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from importlib.metadata import version as installed_version
from pathlib import Path
from statistics import fmean, median, stdev

from pydantic_core import to_jsonable_python

from ...traffic.credentials.public import public_text, public_value
from ...traffic.credentials.values import Secrets
from ...traffic.messages import iso_time
from ...traffic.text import count
from ..cases.load import Case, cases_hash
from ..matching import TEXT_RULES
from ..matching.documents import distinct, with_file_name
from ..metrics.ranking import judge
from ..metrics.table import JUDGE_METRICS, METRICS, by_the_judge, ranking_scores
from ..reports.caveats import (
    answer_notes,
    ceiling,
    endpoint_warnings,
    history_warnings,
    label_warnings,
    timing,
)
from ..reports.judged import judge_warnings
from ..reports.model import (
    FORMAT_VERSION,
    Configuration,
    Git,
    OtherScores,
    Repeat,
    Report,
    Result,
    ScorerUsed,
    mean_characters,
)
from ..reports.notices import Notice
from ..reports.prices import priced
from ..reports.scores import Means, Scores, as_fields, mean_of, means, metrics_of
from ..reports.sources import Sources
from ..reports.steps import ReportStep
from ..reports.summary import Slice, Summary
from ..reports.usage import Usage
from ..targets.base import Retrieved
from ..targets.spec import public_url
from .attempts import Attempt, Settings, Trial
from .hidden import Hidden
from .label_checks import name_warnings, never_retrieved, wrong_member
from .scorers import ScorerError
from .scoring import metric_to_grade, passage_starts, score, unscorable, with_grades

_NOT_RUN = Attempt(error="not run: the evaluation stopped early")
_BYPASSED = (
    "the pipeline sent nothing through the proxy, so its sources were not frozen. If its client "
    "ignores HTTPS_PROXY, give it RAGSNAP_<UPSTREAM>_URL as its base URL"
)
_MOST_WARNINGS = 20


def make_report(
    trial: Trial,
    cases: Sequence[Case],
    settings: Settings,
    *,
    expects_traffic: bool,
    metric: str | None = None,
    from_report: bool = False,
) -> Report:
    """Score a trial. With `expects_traffic`, going around the proxy makes every case an error.

    Cases that come `from_report` have all the names that they are to be scored by.
    """
    if any(case.names_are_ids for case in cases):
        settings = replace(settings, match="id")
    version, provenance = trial.version, trial.provenance
    bypassed = expects_traffic and not provenance.saw_traffic
    warnings = [Notice(code="proxy", text=warning) for warning in provenance.warnings]
    if provenance.saw_traffic and provenance.silent_cases:
        silent = provenance.silent_cases
        text = f"{count(silent, 'attempt')} sent nothing through the proxy."
        warnings.append(Notice(code="no_traffic", text=text, values={"attempts": silent}))
    known = version.secrets(settings.secrets)
    secrets = Hidden(known)
    results = []
    given: list[tuple[Case, Retrieved]] = []
    by_file_name = version.target.lightrag and settings.match != "id" and not from_report
    for case in map(_with_file_names, cases) if by_file_name else cases:
        attempts = [
            trial.attempts.get((case.id, repeat), _NOT_RUN) for repeat in range(settings.repeats)
        ]
        error = next((attempt.error for attempt in attempts if attempt.error), None)
        if error is None and bypassed:
            error = _BYPASSED
        result = _result(case, attempts, error, settings, secrets)
        if trial.judge and result.error is not None:
            owed = (name for name in trial.judge.prompts if METRICS[name].applies_to(case))
            result.reasons = dict.fromkeys(owed)
        results.append(result)
        given += [(case, each.retrieved) for each in attempts if each.retrieved]
    warnings += name_warnings(results, settings.match, of_lightrag=bool(version.target.lightrag))
    if more := len(warnings[_MOST_WARNINGS:]):
        text = f"And {more:,} more warnings."
        warnings[_MOST_WARNINGS:] = [Notice(code="more", text=text, values={"warnings": more})]
    warnings[:0] = never_retrieved(results, settings.match)
    warnings[:0] = wrong_member(given, settings.match)
    warnings[:0] = label_warnings(cases, judged=bool(trial.judge))
    if lightrag := version.target.lightrag_settings():
        warnings += history_warnings(cases)
        if lightrag.endpoint == "query":
            warnings += endpoint_warnings(cases)
    warnings += judge_warnings(results) if trial.judge else answer_notes(results)
    sources = provenance.sources(version, trial.last_receipt)
    metric = metric or _metric_by_default(cases, results, settings)
    summary = _summary(results, settings, metric, sources)

    # Messages, pages and exports are all made from the report, so keys are hidden here.
    for result in results:
        _hide_keys(result, known)
    for notice in warnings:  # Its values are counts, and the cases' own text.
        notice.text = public_text(notice.text, known)
    notes = {name: public_text(text, known) for name, text in version.notes.items()}
    return Report(
        format_version=FORMAT_VERSION,
        ragsnap_version=installed_version("ragsnap"),
        timestamp=datetime.now().astimezone().isoformat(timespec="seconds"),
        label=version.label and public_text(version.label, known),
        parameters=public_value(notes) | version.target.public(known)["params"],
        git=_git(version.folder),
        cases_hash=cases_hash(cases),
        configuration=_configuration(trial, settings, metric, known),
        summary=summary,
        warnings=[str(notice) for notice in warnings],
        notices=warnings,
        results=results,
        sources=sources,
    )


def _with_file_names(case: Case) -> Case:
    expected = type(case.expected_documents)(map(with_file_name, case.expected_documents))
    grades = {with_file_name(name): grade for name, grade in case.grades.items()}
    return case.model_copy(update={"expected_documents": expected, "grades": grades})


def _metric_by_default(cases: Sequence[Case], results: Sequence[Result], settings: Settings) -> str:
    """Where the counts keep F1 from "good", it would call a case poor that found everything."""
    judged = [name for name in JUDGE_METRICS if any(name in each.reasons for each in results)]
    metric = by_the_judge(metric_to_grade(cases, settings.scorers), judged)
    return "recall" if metric == "f1" and ceiling(results, metric, settings.match) else metric


def _hide_keys(result: Result, known: Sequence[str]) -> None:
    """Hide keys in what the target said. The case's own text stays, since it is asked again."""
    result.error = result.error and public_text(result.error, known)
    for step in result.steps or ():
        step.request = public_text(step.request, known)
        step.model_name = step.model_name and public_text(step.model_name, known)
    # A retrieved name is never altered on a guess: only a key that the target was given goes,
    # and a URL's signature.
    secrets = Hidden(known)
    rankings: list[Result | Repeat | OtherScores] = [result, *result.repeats]
    if other := result.over_chunks or result.over_all_files:
        rankings.append(other)
    for each in rankings:
        each.retrieved_documents = [secrets.scrub_text(name) for name in each.retrieved_documents]


def _configuration(
    trial: Trial, settings: Settings, metric: str, known: Sequence[str]
) -> Configuration:
    version, query = trial.version, {}
    if lightrag := version.target.lightrag_settings():
        query = lightrag.model_dump(include={"query_mode", "top_k", "chunk_top_k", "documents"})
        if lightrag.endpoint == "query":
            query |= {"endpoint": "query", "documents": "chunks"}
    return Configuration(
        **query,
        test_cases_path=settings.cases_path,
        k=settings.k,
        match=settings.match,
        text_rules=TEXT_RULES,
        metric=metric,
        repeats=settings.repeats,
        timeout=settings.timeout,
        concurrency=settings.concurrency,
        target=version.target.public(known),
        proxy_path=version.proxy_path and public_text(public_url(version.proxy_path), known),
        aliases=dict(version.aliases),
        setup=version.setup,
        judge=trial.judge,
        scorers={
            each.name: ScorerUsed(function=each.origin, hash=each.hash) for each in settings.scorers
        },
    )


def _result(
    case: Case, attempts: list[Attempt], error: str | None, settings: Settings, secrets: Secrets
) -> Result:
    asked = case.model_dump()
    # `reproduce` runs the scorers again, on the cases as the report has them.
    asked["extra"] = to_jsonable_python(case.extra, fallback=str) if settings.scorers else {}
    asked["steps"] = _steps(attempts)
    retrievals = [attempt.retrieved for attempt in attempts if attempt.retrieved is not None]
    for retrieved in retrievals:
        error = error or unscorable(case, retrieved, settings.scorers)
    no_figures = dict.fromkeys(scorer.name for scorer in settings.scorers)
    if error is not None:
        return Result(**asked, error=error, custom=no_figures)
    try:
        repeats = [
            score(case, each, settings.match, settings.k, secrets, settings.scorers)
            for each in retrievals
        ]
    except ScorerError as failure:
        return Result(**asked, error=str(failure), custom=no_figures)
    repeats = [with_grades(one, each.grades) for one, each in zip(repeats, attempts, strict=True)]
    figures = as_fields(means(repeats))
    sizes = [each.retrieved_characters for each in repeats]
    figures["retrieved_characters"] = None if None in sizes else mean_of(sizes)
    first, documents = retrievals[0], repeats[0].retrieved_documents
    times = [moment for attempt in attempts for moment in attempt.source_times]
    return Result(
        sources_recorded=(iso_time(min(times)), iso_time(max(times))) if times else None,
        **asked,
        **(dict(repeats[0]) | figures),
        passages=passage_starts(first, secrets),
        entity_count=first.entity_count,
        relationship_count=first.relationship_count,
        chunk_count=first.chunk_count,
        high_level_keywords=list(first.high_level_keywords),
        low_level_keywords=list(first.low_level_keywords),
        ranks=judge(case.expected_documents, documents, settings.match, case.grades).ranks,
        latency_ms=round(1000 * fmean(attempt.seconds for attempt in attempts), 2),
        repeats=repeats if len(repeats) > 1 else [],
        spread=_spread(repeats),
        over_chunks=_over(case, [each.chunk_documents for each in retrievals], settings),
        over_all_files=_over(case, [each.all_documents for each in retrievals], settings),
    )


def _steps(attempts: list[Attempt]) -> list[ReportStep] | None:
    """Return the steps of the attempt that the result tells of: one that failed, or the first."""
    shown = next((attempt for attempt in attempts if attempt.error), attempts[0])
    if shown.steps is None:
        return None
    return list(priced(shown.steps))


def _over(case: Case, rankings: list[list[str] | None], settings: Settings) -> OtherScores | None:
    """Score the files of LightRAG's that were not chosen. There is a ranking for each repeat."""
    judgements = [
        judge(case.expected_documents, distinct(each), settings.match, case.grades)
        for each in rankings
        if each is not None
    ]
    if not judgements or not (case.judges_documents or case.expect_nothing):
        return None
    repeats = []
    for each in judgements:
        scores = ranking_scores(each, settings.k) if case.judges_documents else {}
        if case.expect_nothing:
            scores["abstained"] = float(not each.retrieved)
        repeats.append(Scores(**as_fields(scores)))
    return OtherScores(
        **as_fields(means(repeats)), retrieved_documents=list(judgements[0].retrieved)
    )


def _spread(rows: Sequence[Scores]) -> Scores | None:
    if len(rows) < 2:
        return None
    columns = {metric: [row.of(metric) for row in rows] for metric in metrics_of(rows)}
    known = {name: [x for x in column if x is not None] for name, column in columns.items()}
    return Scores(**as_fields({name: stdev(xs) for name, xs in known.items() if len(xs) > 1}))


def _slice(results: Sequence[Result]) -> Slice:
    figures = means(results)
    counts = {name: sum(each.of(name) is not None for each in results) for name in figures}
    return Slice(
        **as_fields(figures),
        total_test_cases=len(results),
        errored_test_cases=sum(result.error is not None for result in results),
        scored_test_cases={METRICS[name].key: cases for name, cases in counts.items() if cases},
        avg_retrieved_characters=mean_characters(results),
    )


def _by_tag(results: Sequence[Result]) -> dict[str, Slice]:
    tagged: dict[str, list[Result]] = {}
    for result in results:
        for tag in dict.fromkeys(result.tags):
            tagged.setdefault(tag, []).append(result)
    return {tag: _slice(tagged[tag]) for tag in sorted(tagged)}


def _summary(results: list[Result], settings: Settings, metric: str, sources: Sources) -> Summary:
    repeats = settings.repeats
    scored = [result for result in results if result.error is None]
    spread = None
    if scored and repeats > 1:
        rounds = [means(result.repeats[n] for result in scored) for n in range(repeats)]
        spread = _spread([Scores(**as_fields(each)) for each in rounds])
    over_chunks = [result.over_chunks for result in scored if result.over_chunks]
    over_all = [result.over_all_files for result in scored if result.over_all_files]
    steps = [result.steps for result in scored if result.steps is not None]
    return Summary(
        **dict(_slice(results)),
        by_tag=_by_tag(results),
        median_latency_ms=median(result.latency_ms or 0 for result in scored) if scored else None,
        latency_of=timing(sources) if scored else None,
        spread=spread,
        over_chunks=Means(**as_fields(means(over_chunks))) if over_chunks else None,
        over_all_files=Means(**as_fields(means(over_all))) if over_all else None,
        ceiling=ceiling(scored, metric, settings.match),
        usage=Usage.of(steps, len(results), repeats, sources),
    )


def _git(folder: Path) -> Git | None:
    def ask(*arguments: str) -> str:
        done = subprocess.run(
            ["git", *arguments], cwd=folder, capture_output=True, check=True, timeout=20
        )
        return done.stdout.decode("utf-8", "replace").strip()

    try:
        return Git(
            commit=ask("rev-parse", "HEAD"), dirty=bool(ask("status", "--porcelain", "-uno"))
        )
    except (OSError, subprocess.SubprocessError):
        return None
