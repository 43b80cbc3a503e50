"""`ragsnap reports`."""

from pathlib import Path

import click

from . import options, output


@click.command()
@click.argument(
    "folder", required=False, type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@options.as_json
def reports(folder: Path | None, as_json: bool) -> None:
    """List reports with their labels, dates, scores, sources and judgements, oldest first.

    FOLDER is the folder of reports [default: reports].
    """
    from ..evaluator.clearing.listing import listed_reports
    from ..evaluator.workflows.evaluate import output_path

    folder = output_path(folder)
    rows = listed_reports(folder)
    if as_json:
        output.print_json([row.model_dump() for row in rows])
    elif rows:
        headings = "report", "date (UTC)", "label", ">cases", "result", "sources", "judgements"
        cells = (
            (row.path, row.date, row.label, row.cases or "", row.result, row.sources, row.judged_by)
            for row in rows
        )
        output.print_table(headings, cells)
    else:
        output.note(f"There are no reports in {folder}. `ragsnap eval` writes one.")
