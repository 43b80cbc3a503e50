"""`ragsnap experiment`."""

import shlex
from pathlib import Path

import click

from ..traffic.errors import InputError
from ..traffic.text import printable
from . import options, output
from .again import Repeatable, command_again
from .compare import accept_option, junit_option, show
from .pool import judgements_option, unlabelled_option
from .sample import sample_option
from .scores import print_dry_run, print_spent
from .summary import summary_option


@click.command(cls=Repeatable)
@click.argument("file", type=options.PATH)
@click.option(
    "--snapshot", metavar="S", help="A name, an id prefix, a path or a URL.  [default: the file's]"
)
@click.option("--record", is_flag=True, help="Record what the snapshot lacks, then seal it.")
@click.option(
    "--live", is_flag=True, help="Also record into a fresh snapshot, and tell pipeline from drift."
)
@click.option("--into", metavar="S", help="The fresh snapshot of --live; name it again to resume.")
@click.option(
    "--now", metavar="S", help="As --live, but only replay this snapshot that --live recorded."
)
@judgements_option
@sample_option
@unlabelled_option
@options.columns
@options.selection
@options.scorers
@options.judge
@options.judge_dry_run
@options.approximate
@options.max_calls
@accept_option
@junit_option
@summary_option
@options.upstreams
@options.sites
@options.output
@options.config
@options.as_json
def experiment(
    *,
    file: Path,
    snapshot: str | None,
    record: bool,
    live: bool,
    into: str | None,
    now: str | None,
    judgements: Path | None,
    sample: Path | None,
    unlabelled: bool,
    columns: dict[str, list[str]],
    case_ids: tuple[str, ...],
    tags: tuple[str, ...],
    scorers: tuple[str, ...],
    judge: bool,
    dry_run: bool,
    approximate: bool,
    max_calls: int | None,
    accept: tuple[str, ...],
    junit: Path | None,
    summary: Path | None,
    upstreams: tuple[str, ...],
    sites: tuple[str, ...],
    output_path: Path | None,
    config_path: Path | None,
    as_json: bool,
) -> None:
    """Score the versions that a YAML file names, all on one snapshot.

    With no flag it only replays. Exit status 1 if a verdict is worse, confounded or invalid.
    """
    from ..evaluator.present.junit import write_verdicts
    from ..evaluator.present.save import save, writable
    from ..evaluator.present.summary import write_summary
    from ..evaluator.workflows import evaluate as asked
    from ..evaluator.workflows.chosen_cases import CaseChoice
    from ..evaluator.workflows.experiment import Experiment, Steps
    from ..evaluator.workflows.experiment_file import load_spec
    from ..proxy.process import run_async
    from ..traffic.credentials.public import public_text

    if into and not live:
        raise InputError("--into names the fresh snapshot of --live. Add --live, or leave it out.")
    if now and live:
        raise InputError("--now replays what --live recorded earlier. Give only one of the two.")
    if approximate and now:
        raise InputError("--approximate would blur the drift that --now measures. Leave it out.")
    if approximate and (record or live):
        raise InputError(
            "--approximate only replays: --record and --live get a real answer to every request."
        )
    kept = [("--snapshot", snapshot), ("--config", config_path), ("--judgements", judgements)]
    kept += [("--sample", sample)]
    kept += [("--upstream", each) for each in upstreams] + [("--sites", each) for each in sites]
    kept += [("--accept", each) for each in accept] + [("--scorer", each) for each in scorers]
    kept += [("--columns", f"{key}={name}") for key, names in columns.items() for name in names]
    part = [("--case", each) for each in case_ids] + [("--tag", each) for each in tags]
    kept += part
    words = [str(word) for flag, value in kept if value for word in (flag, value)]
    words += ["--unlabelled"] if unlabelled else []
    words += ["--judge"] if judge else []
    steps = Steps(
        command=public_text(shlex.join(["ragsnap", "experiment", str(file), *words])),
        record=record,
        live=live,
        into=into,
        now=now,
        max_calls=max_calls,
        accept=accept,
        approximate=approximate,
        snapshot=snapshot,
        judgements=judgements,
        sample=sample,
        unlabelled=unlabelled,
        columns=columns,
        selection=CaseChoice(case_ids, tags),
        judge=judge,
        dry_run=dry_run,
    )
    with output.progress() as progress:
        spec = load_spec(file, config_path, upstreams, sites, scorers)
        planned = Experiment(spec, steps, asked.secrets(), progress)
        if dry_run and (needed := run_async(planned.dry_run())):
            print_dry_run(needed, as_json=as_json)
            return
        folder = writable(asked.output_path(output_path))
        with output.resumable(lambda: planned.resume_with):
            found = run_async(planned.run(lambda report: save(report, folder)))
        later = ["--now", into or found.live_snapshot] if live and found.live_snapshot else []
        found.command = [*command_again(spec.versions, asked.secrets(), but=["--live"]), *later]
        page = save(found, folder).with_suffix(".html")
    show(found, as_json=as_json)
    if as_json:
        for problem in found.problems:
            output.note(printable(problem))
    used = f"{found.snapshot} (id {found.snapshot_id[:12]})"
    output.note(f"\nSnapshot {used}; {found.spending.in_words()}.")
    if planned.judge_spent:
        print_spent(planned.judge_spent)
    if live and found.live_snapshot:
        again = shlex.join(word for pair in part for word in pair)
        again = f"--now {found.live_snapshot} {again}".strip()
        output.note(printable(f"To score today's sources again for free: {again}"))
    output.note(f"Report: {page} (and .json, .md)")
    if unlabelled:
        output.note(f"To label what was retrieved: ragsnap pool {page.with_suffix('.json')}")
    if junit:
        write_verdicts(junit, found, found.problems)
    if summary:
        write_summary(summary, found)
    raise SystemExit(1 if found.failed else 0)
