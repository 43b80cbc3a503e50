"""`ragsnap view`."""

import threading
from pathlib import Path

import click

from . import options, output


@click.command()
@click.argument("reports", required=False, type=click.Path(exists=True, path_type=Path))
@click.option(
    "--listen", metavar="HOST:PORT", default="127.0.0.1:0", help="[default: a free local port]"
)
@click.option("--no-browser", is_flag=True, help="Only print the link.")
@click.option(
    "--judgements",
    type=options.FILE,
    help="The file that your grades go into.  "
    "[default: the one that the report was scored with, or judgements.csv]",
)
@click.option(
    "--sample",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Open at this sheet of `ragsnap sample`, to grade it. Comparisons use it too.  "
    "[default: sample.csv, if it is there]",
)
@options.config
def view(
    *,
    reports: Path | None,
    listen: str,
    no_browser: bool,
    judgements: Path | None,
    sample: Path | None,
    config_path: Path | None,
) -> None:
    """Browse this folder's reports, snapshots and proxy.

    REPORTS is the folder of reports [default: reports].
    """
    import webbrowser

    from ..evaluator.viewer import app
    from ..evaluator.viewer.workspace import SAMPLE, Workspace
    from ..evaluator.workflows.evaluate import output_path
    from ..proxy.config import load_config
    from ..proxy.process import run_async

    def announce(link: str) -> None:
        click.echo(link)
        output.note("Open this link. Ctrl-C stops the viewer.")
        if not no_browser:
            # Some browsers do not return until they are closed.
            threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()

    place = Workspace(output_path(reports), load_config(config_path), judgements, sample or SAMPLE)
    # Whoever comes to grade should not pass the judge's scores on the way.
    run_async(app.view(place, listen, "/sample" if sample else "/", announce))
