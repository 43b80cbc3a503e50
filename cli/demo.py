"""`ragsnap demo`."""

import click

from .compare import print_attribution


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
    from ..evaluator.demo import story
    from ..proxy.process import run_async

    if serve is not None:
        run_async(story.serve_web(month_later=serve == "later", say=click.echo))
        return
    findings, page = run_async(story.tell(folder := story.unused_folder(), click.echo))
    for found in findings.attributions:
        print_attribution(found)
    click.echo(f"\nVerdict: {findings.comparisons[0].verdict}")
    click.echo(f"Report:  {page}")
    click.echo(f"Next:    cd {folder} && ragsnap experiment experiment.yaml")
    raise SystemExit(1 if findings.failed else 0)
