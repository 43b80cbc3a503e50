"""The `ragsnap` command."""

import gc
import io
import sys
from typing import Any

import click

from ..traffic.errors import RagsnapError
from . import (
    cases,
    compare,
    evaluate,
    experiment,
    ingest,
    init,
    judge,
    pool,
    proxy,
    reports,
    reproduce,
    sample,
    sharing,
    sources,
    trace,
    view,
)
from .output import log_to_stderr, note, show


class _Main(click.Group):
    def __call__(self, *arguments: Any, **options: Any) -> Any:
        """Run as the program. Collecting among modules took a fifth of a short command's time."""
        gc.set_threshold(100_000, 20, 100)
        try:
            return super().__call__(*arguments, **options)
        finally:
            gc.freeze()

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except RagsnapError as error:
            note(f"Error: {error}")
            ctx.exit(error.exit_status)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # in the order of use


@click.group(
    cls=_Main, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(package_name="ragsnap")
def main() -> None:
    """Record what a RAG pipeline sees of the world, replay it exactly, and compare versions on it.

    Exit status: 0 fine, 1 a check failed, 2 the input was wrong.
    """
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a Windows pipe would otherwise choke on Russian
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True)
    log_to_stderr()


@click.command()
@click.option(
    "--serve",
    type=click.Choice(["then", "later"]),
    help="Only serve the invented web, in this state.",
)
def demo(serve: str | None) -> None:
    """See what ragsnap is for, with no key and no network.

    It leaves its config, cases and pipelines in a new folder, as a starting point.
    """
    from ..evaluator.demo import tour
    from ..evaluator.present.experiment import attribution
    from ..proxy.process import run_async

    if serve is not None:
        run_async(tour.serve_web(month_later=serve == "later", say=click.echo))
        return
    folder = tour.unused_folder()
    result, page = run_async(tour.run(folder, click.echo))
    for found in result.attributions:
        show(attribution(found, result.metric))
    click.echo(f"\nVerdict: {result.comparisons[0].verdict}")
    click.echo(f"Report:  {page}")
    again = f"ragsnap experiment experiment.yaml --judgements {tour.JUDGEMENTS}"
    click.echo(f"Next:    cd {folder} && {again}")
    click.echo(f"See why: cd {folder} && ragsnap view")
    raise SystemExit(1 if result.failed else 0)


for command in (
    init.init,
    demo,
    proxy.serve,
    proxy.mode,
    proxy.status,
    proxy.misses,
    proxy.run,
    sharing.snapshot,
    evaluate.eval_,
    ingest.ingest,
    cases.cases,
    sources.freeze,
    sources.drift,
    compare.compare,
    trace.trace,
    view.view,
    experiment.experiment,
    pool.pool,
    judge.judge,
    sample.sample,
    reproduce.reproduce,
    reports.reports,
):
    main.add_command(command)
sharing.snapshot.add_command(sources.diff)
sharing.snapshot.add_command(sources.fidelity)
