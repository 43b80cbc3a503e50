"""`ragsnap eval`, and the command that loads a corpus for it."""

from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from ..traffic.text import count, printable
from . import options, output

if TYPE_CHECKING:
    from ..evaluator.reports.model import Report
    from ..evaluator.run.gates import GateResults

F = TypeVar("F", bound=Callable[..., Any])

_url = click.option(
    "--url", help="LightRAG's URL.  [RAGCHECKER_LIGHTRAG_URL; default: http://localhost:9622]"
)
_api_key = click.option(
    "--api-key", help="LightRAG's API key or a login token.  [RAGCHECKER_LIGHTRAG_API_KEY]"
)


def _local_target(command: F) -> F:
    for option in reversed([
        click.option("--command", metavar="'ARGV'", help="Evaluate a command: prompt on stdin, documents on stdout."),
        click.option("--function", metavar="MODULE:NAME", help="Evaluate a Python function."),
        click.option("--target", type=options.PATH, help="Evaluate what this YAML file describes."),
    ]):  # fmt: skip
        command = option(command)
    return command


@click.command("eval")
@click.argument("cases", required=False, type=options.PATH)
@_url
@_api_key
@click.option("--query-mode", multiple=True, metavar="Q[,Q...]",
              help="local, global, hybrid, naive or mix; a report for each.  "
                   "[RAGCHECKER_QUERY_MODE; default: hybrid]")  # fmt: skip
@click.option(
    "--top-k",
    type=int,
    help="LightRAG's limit on entities and relations.  [RAGCHECKER_TOP_K; default: 10]",
)
@click.option("--chunk-top-k", type=int, help="LightRAG's limit on chunks.")
@click.option(
    "--documents",
    type=click.Choice(["all", "chunks"]),
    help="Which of LightRAG's files count.  [default: all]",
)
@_local_target
@click.option("--snapshot", metavar="S", help="Run through a proxy of its own, on this snapshot.")
@click.option(
    "--mode", type=click.Choice(["record", "replay"]), help="With --snapshot.  [default: replay]"
)
@options.live
@options.approximate
@options.upstreams
@options.proxy_url
@click.option(
    "--watch-proxy",
    is_flag=True,
    help="The target gets its sources through the proxy's default run.",
)
@click.option(
    "--k", type=click.IntRange(1), default=10, show_default=True, help="The cut-off of nDCG."
)
@click.option(
    "--match", type=click.Choice(["contains", "exact"]), default="contains", show_default=True
)
@click.option(
    "--repeats",
    type=click.IntRange(1, 1000),
    default=1,
    show_default=True,
    help="Attempts at each case.",
)
@options.concurrency
@click.option(
    "--timeout", type=options.DURATION, default="300s", show_default=True, help="For one attempt."
)
@click.option("--label", help="A name for this version, shown in comparisons.")
@click.option(
    "--param",
    "params",
    multiple=True,
    metavar="K=V",
    help="A note on this version, kept in the report.",
)
@click.option(
    "--fail-under", multiple=True, metavar="METRIC=X", help="Exit status 1 if the mean is lower."
)
@click.option("--baseline", type=options.PATH, help="A JSON report to check against.")
@click.option(
    "--max-drop",
    multiple=True,
    metavar="[METRIC=]X",
    help="How far below the baseline a mean may be.",
)
@click.option("--junit", type=options.PATH, help="Also write JUnit XML to this file.")
@click.option(
    "--trec", is_flag=True, help="Also write TREC run and qrels files beside the reports."
)
@options.output
@options.config
@options.as_json
def eval_(cases: Path | None, **flags: Any) -> None:
    """Score the documents that a pipeline retrieves for each case.

    CASES is a YAML or CSV file, or a folder of them [RAGCHECKER_TESTCASES_PATH; default:
    testcases/testcases.yaml]. Exit status 1 if a case errored or a gate failed.
    """
    from ..evaluator.cases import load_cases
    from ..evaluator.reports import exports, render
    from ..evaluator.run import evaluate as asked
    from ..evaluator.run.attempts import Settings
    from ..evaluator.run.gates import Gates
    from ..evaluator.targets.factory import TargetFlags
    from ..proxy.config import load_config
    from ..proxy.process import run_async

    lightrag = {name: flags[name] for name in ("url", "top_k", "chunk_top_k", "documents")}
    lightrag["query_mode"] = ",".join(flags["query_mode"]) or None
    target = TargetFlags(
        flags["target"], flags["command"], flags["function"], flags["watch_proxy"], lightrag
    )
    versions = target.versions(flags["label"], asked.pairs(flags["params"], "--param"))
    gates = Gates.from_flags(flags["fail_under"], flags["baseline"], flags["max_drop"])
    config = load_config(flags["config_path"], upstreams=flags["upstreams"])
    plan = asked.own_plan(
        config, flags["snapshot"], flags["mode"], flags["live"], approximate=flags["approximate"]
    )
    loaded = load_cases(path := asked.cases_path(cases))
    chosen = {name: flags[name] for name in ("k", "match", "repeats", "timeout", "concurrency")}
    settings = Settings(str(path), secrets=asked.secrets(flags["api_key"]), **chosen)
    folder = render.writable(asked.output_path(flags["output_path"]))

    with (
        output.resumable() if flags["mode"] == "record" else nullcontext(),
        output.progress() as progress,
    ):
        work = asked.run_evaluation(
            loaded, versions, settings, config, plan, progress, proxy_url=flags["proxy_url"]
        )
        reports = run_async(work)

    checked = [(report, gates.check(report)) for report in reports]
    for report, findings in checked:
        saved = render.save(report, folder)
        if flags["trec"]:
            exports.write_trec(saved, report)
        _print_report(report, findings, saved, to_stderr=flags["as_json"])
    if flags["junit"]:
        exports.write_junit(flags["junit"], checked)
    if flags["as_json"]:
        output.print_json(
            [r.model_dump() for r in reports] if len(reports) > 1 else reports[0].model_dump()
        )
    raise SystemExit(
        0 if all(findings.passed and not report.errored for report, findings in checked) else 1
    )


def print_errored(report: "Report") -> None:
    if errored := report.errored:
        whose = f"{report.label}: " if report.label else ""
        output.note(
            printable(
                f"{whose}{len(errored)} of {count(len(report.results), 'case')} errored, with no score:"
            )
        )
        by_cause: dict[str | None, list[str]] = {}
        for result in errored:
            by_cause.setdefault(result.error, []).append(result.id)
        for cause, ids in list(by_cause.items())[:5]:
            output.note(
                printable(f"  {ids[0]}{f' and {len(ids) - 1} more' * (len(ids) > 1)}: {cause}")
            )


def _print_report(
    report: "Report", findings: "GateResults", saved: Path, *, to_stderr: bool
) -> None:
    from ..evaluator.metrics import METRICS, TITLES
    from ..evaluator.reports.render import score

    print_errored(report)
    for warning in report.warnings:
        output.note(printable(f"Warning: {warning}"))
    summary = report.summary
    means = [
        f"{TITLES[metric]} {score(summary.of(metric))}"
        + (f" ± {score(summary.spread.of(metric))}" if summary.spread else "")
        for metric in METRICS
    ]
    output.print_facts(
        [
            ("version", report.label),
            (
                "cases",
                f"{len(report.results) - len(report.errored):,} of {len(report.results):,} scored",
            ),
            ("scores", "  ".join(means)),
            *(
                ("" if n else "sources", line)
                for n, line in enumerate(report.sources.summary if report.sources else ())
            ),
            *(("passed" if check.passed else "FAILED", check.message) for check in findings.checks),
            *(("baseline", note) for note in findings.notes),
            ("reports", f"{saved.with_suffix('.html')} (and .json, .md)"),
        ],
        err=to_stderr,
    )


@click.command()
@click.argument("folder", type=options.PATH)
@_url
@_api_key
def ingest(folder: Path, url: str | None, api_key: str | None) -> None:
    """Load a folder's .md and .txt files into LightRAG, and wait until they are indexed."""
    from ..evaluator import ingest as loading
    from ..evaluator.run import evaluate as asked
    from ..evaluator.targets.factory import lightrag_specs
    from ..evaluator.targets.spec import DEFAULT_URL
    from ..proxy.process import run_async

    address = lightrag_specs(url=url)[0].url or DEFAULT_URL
    key = asked.secrets(api_key).get(asked.API_KEY_VARIABLE)
    with output.progress() as progress:
        added, known = run_async(loading.ingest(folder, address, key, progress))
    click.echo(f"Indexed {count(added, 'document')}; LightRAG already had {known}.")


@click.command()
@click.argument("report_path", metavar="REPORT.json", type=options.PATH)
@click.option("--snapshot", metavar="S", help="[default: the one with the report's id]")
@click.option(
    "--experiment",
    type=options.PATH,
    help="Take the target from this file's version of the report's label.",
)
@_local_target
@options.config
@options.as_json
def reproduce(
    report_path: Path, snapshot: str | None, experiment: Path | None, **flags: Any
) -> None:
    """Run a report's cases again in replay. Exit status 1 unless they are identical.

    A command or function that the report names is never run: name your own copy of it.
    """
    from ..evaluator.compare.experiment_file import load_design
    from ..evaluator.reports.model import load_report
    from ..evaluator.run import reproduce
    from ..evaluator.targets.factory import TargetFlags
    from ..proxy.config import load_config
    from ..proxy.process import run_async

    report = load_report(report_path)
    design = load_design(experiment, flags["config_path"]) if experiment else None
    config = design.config if design else load_config(flags["config_path"])
    named = [flags[name] for name in ("target", "command", "function")]
    local = TargetFlags(*named).versions(report.label, {})[0] if any(named) else None
    file = reproduce.snapshot_of(report, report_path, config, snapshot)
    version = reproduce.version_of(report, report_path, design, local)
    with output.progress() as progress:
        deviations = run_async(reproduce.reproduce(report, version, file, config, progress))
    if flags["as_json"]:
        output.print_json(
            {"identical": not deviations, "cases": len(report.results), "differing": deviations}
        )
    elif deviations:
        click.echo(
            f"Not identical: {count(len(deviations), 'difference')} in {count(len(report.results), 'case')}."
        )
        click.echo("\n".join(printable(f"  {each.id}: {each.what}") for each in deviations))
    else:
        click.echo("identical")
    raise SystemExit(1 if deviations else 0)
