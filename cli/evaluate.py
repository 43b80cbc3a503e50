"""`ragsnap eval`."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

from . import options, output
from .again import Repeatable, command_again
from .pool import judgements_option, unlabelled_option
from .scores import print_dry_run, print_outcome, print_spent
from .summary import summary_option

if TYPE_CHECKING:
    from ..evaluator.comparison.gates import Limit
    from ..evaluator.judge.client import Spent
    from ..evaluator.matching.documents import Match

lightrag_url = click.option(
    "--url", help="LightRAG's URL.  [RAGCHECKER_LIGHTRAG_URL; default: http://localhost:9622]"
)
lightrag_key = click.option(
    "--api-key", help="LightRAG's API key or a login token.  [RAGCHECKER_LIGHTRAG_API_KEY]"
)


@click.command("eval", cls=Repeatable)
@click.argument("cases", required=False, type=options.PATH)
@lightrag_url
@lightrag_key
@click.option("--query-mode", multiple=True, metavar="Q[,Q...]",
              help="local, global, hybrid, naive or mix; a report for each.  "
                   "[RAGCHECKER_QUERY_MODES; default: hybrid]")  # fmt: skip
@click.option(
    "--top-k",
    metavar="N|server",
    help="LightRAG's limit on entities and relations; `server` sends none.  "
    "[RAGCHECKER_TOP_K; default: 10]",
)
@click.option(
    "--chunk-top-k", metavar="N|server", help="LightRAG's limit on chunks.  [default: server]"
)
@click.option(
    "--documents",
    type=click.Choice(["all", "chunks"]),
    help="Which of LightRAG's files count: those of the chunks, which its LLM reads, or also "
    "those that its graph names.  [default: chunks]",
)
@click.option(
    "--endpoint",
    metavar="query/data|query",
    help="Which of LightRAG's routes is scored. `query` also has the answer, which costs an LLM "
    "call.  [default: query/data]",
)
@options.local_target
@judgements_option
@unlabelled_option
@options.columns
@options.selection
@click.option("--snapshot", metavar="S", help="Run through a proxy of its own, on this snapshot.")
@click.option(
    "--mode", type=click.Choice(["record", "replay"]), help="With --snapshot.  [default: replay]"
)
@options.live
@options.approximate
@options.upstreams
@options.sites
@options.proxy_url
@click.option(
    "--watch-proxy",
    is_flag=True,
    help="The target gets its sources through the proxy's default run.",
)
@click.option(
    "--k",
    type=click.IntRange(1),
    help="The cut-off of nDCG and judged.  [default: the report's, or 10]",
)
@click.option(
    "--match",
    type=click.Choice(["contains", "exact", "id"]),
    help="[default: the report's, or contains]",
)
@click.option(
    "--metric",
    metavar="METRIC",
    help="What the reports grade cases by, such as recall, ndcg, text_recall or answer_correct.  "
    "[default: the first that a gate names, or f1, or else one that the cases can have]",
)
@options.scorers
@options.judge
@click.option(
    "--max-calls", type=click.IntRange(0), help="With --judge: make at most this many calls to it."
)
@options.judge_dry_run
@click.option(
    "--repeats",
    type=click.IntRange(1, 1000),
    help="Attempts at each case.  [RAGCHECKER_RUNS_PER_TESTCASE; default: 1]",
)
@options.concurrency
@click.option(
    "--timeout", type=options.DURATION, default="300s", show_default=True, help="For one attempt."
)
@click.option(
    "--label", help="A name for this version, shown in comparisons.  [RAGCHECKER_RUN_LABEL]"
)
@click.option(
    "--param",
    "params",
    type=options.PAIR,
    multiple=True,
    metavar="K=V",
    help="A note on this version, kept in the report.",
)
@click.option(
    "--fail-under",
    type=options.FLOOR,
    multiple=True,
    metavar="METRIC=X",
    help="Exit status 1 if the mean is lower.",
)
@click.option(
    "--baseline",
    type=options.PATH,
    help="A JSON report to check against. REPORT.json#MODE chooses one of its query modes.",
)
@click.option(
    "--max-drop",
    type=options.LIMIT,
    multiple=True,
    metavar="[METRIC=]X",
    help="How far below the baseline a mean may be. With no metric: recall, "
    "text_recall, answer_correct, abstained, the judge's and scorers, wherever cases have them.",
)
@click.option(
    "--save-baseline",
    type=options.FILE,
    help="If the run passes, write a report without the documents' text there, for --baseline.",
)
@click.option("--junit", type=options.PATH, help="Also write JUnit XML to this file.")
@summary_option
@click.option(
    "--trec", is_flag=True, help="Also write TREC run and qrels files beside the reports."
)
@options.output
@options.config
@options.as_json
def eval_(
    *,
    cases: Path | None,
    url: str | None,
    api_key: str | None,
    query_mode: tuple[str, ...],
    top_k: str | None,
    chunk_top_k: str | None,
    documents: str | None,
    endpoint: str | None,
    command: str | None,
    function: str | None,
    target: Path | None,
    judgements: Path | None,
    unlabelled: bool,
    columns: dict[str, list[str]],
    case_ids: tuple[str, ...],
    tags: tuple[str, ...],
    snapshot: str | None,
    mode: Literal["record", "replay"] | None,
    live: tuple[str, ...],
    approximate: bool,
    upstreams: tuple[str, ...],
    sites: tuple[str, ...],
    proxy_url: str | None,
    watch_proxy: bool,
    k: int | None,
    match: "Match | None",
    metric: str | None,
    scorers: tuple[str, ...],
    judge: bool,
    max_calls: int | None,
    dry_run: bool,
    repeats: int | None,
    concurrency: int,
    timeout: float,
    label: str | None,
    params: tuple[tuple[str, str], ...],
    fail_under: tuple["Limit", ...],
    baseline: Path | None,
    max_drop: tuple["Limit", ...],
    save_baseline: Path | None,
    junit: Path | None,
    summary: Path | None,
    trec: bool,
    output_path: Path | None,
    config_path: Path | None,
    as_json: bool,
) -> None:
    """Score the documents, the text and the answer that a pipeline gives for each case.

    CASES is a YAML or CSV file, a folder of them, or a JSON report [RAGCHECKER_TESTCASES_PATH;
    default: testcases/testcases.yaml]. Exit status 1 if a case errored or a gate failed.
    """
    from ..evaluator.comparison.gates import Gates
    from ..evaluator.present import exports
    from ..evaluator.present.save import save, writable
    from ..evaluator.present.summary import write_summary
    from ..evaluator.reports import baseline as baselines
    from ..evaluator.run.attempts import Settings
    from ..evaluator.run.scorers import load_scorers
    from ..evaluator.targets.factory import LightRagFlags, TargetFlags
    from ..evaluator.workflows import evaluate as asked
    from ..evaluator.workflows.chosen_cases import CaseChoice, report_at
    from ..evaluator.workflows.evaluate import (
        EvalRequest,
        Evaluated,
        SourceFlags,
        graded_metric,
        run_evaluation,
    )

    lightrag = LightRagFlags(
        url=url,
        top_k=top_k,
        chunk_top_k=chunk_top_k,
        documents=documents,
        endpoint=endpoint,
        query_mode=",".join(query_mode) or None,
    )
    own = load_scorers(scorers)
    request = EvalRequest(
        cases=cases,
        judgements=judgements,
        unlabelled=unlabelled,
        columns=columns,
        selection=CaseChoice(case_ids, tags),
        target=TargetFlags(target, command, function, watch_proxy, lightrag),
        api_key=api_key,
        label=label,
        notes=dict(params),
        sources=SourceFlags(
            snapshot=snapshot,
            mode=mode,
            live=live,
            approximate=approximate,
            upstreams=upstreams,
            sites=sites,
            proxy_url=proxy_url,
        ),
        settings=Settings(timeout=timeout, concurrency=concurrency, scorers=own),
        k=k,
        match=match,
        repeats=repeats,
        metric=graded_metric(metric, [*fail_under, *max_drop], own),
        gates=Gates.from_flags(fail_under, baseline, max_drop, [each.name for each in own]),
        config=config_path,
        judge=asked.judge_budget(judge, max_calls, dry_run),
    )
    versions = request.target.versions(label, request.notes)
    if save_baseline:
        origin = report_at(asked.cases_path(cases))
        is_partial = bool(case_ids or tags or (origin and origin.partial))
        baselines.check(save_baseline, len(versions), is_partial=is_partial)
    folder = asked.output_path(output_path)
    on_interrupt = output.resumable() if mode == "record" or judge else nullcontext()
    judged: list[Spent] = []
    with on_interrupt, output.progress() as progress:
        reports = run_evaluation(
            request, progress, before=lambda: writable(folder), on_judged=judged.append
        )
    if dry_run:
        print_dry_run(judged[0], as_json=as_json)
        return
    again = command_again(versions, asked.secrets(api_key))
    for report in reports:
        report.command = again
    outcomes = [
        Evaluated(each, request.gates.state_in(each), save(each, folder)) for each in reports
    ]

    for outcome in outcomes:
        if trec:
            exports.write_trec(outcome.path, outcome.report)
        print_outcome(outcome, to_stderr=as_json)
    for spent in judged:
        print_spent(spent)
    if junit:
        exports.write_junit(junit, outcomes)
    if save_baseline:
        output.note(baselines.save(save_baseline, reports[0], passed=outcomes[0].passed))
    if summary:
        write_summary(summary, reports)
    if as_json:
        dumped = [report.model_dump() for report in reports]
        output.print_json(dumped if len(dumped) > 1 else dumped[0])
    raise SystemExit(0 if all(outcome.passed for outcome in outcomes) else 1)
