"""`ragsnap reports`."""

from pathlib import Path

import click

from . import options, output


@click.command()
@click.argument(
    "folder", required=False, type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@options.config
@options.as_json
def reports(folder: Path | None, config_path: Path | None, as_json: bool) -> None:
    """List reports with their labels, dates, scores, sources and judgements, oldest first.

    With no FOLDER, the whole project is searched.
    """
    from ..evaluator.clearing.listing import listed_reports
    from ..evaluator.clearing.project import search
    from ..evaluator.clearing.remove import Holdings
    from ..evaluator.reports.find import json_files
    from ..evaluator.workflows.evaluate import output_path
    from ..proxy.config import load_config

    config = load_config(config_path)
    project = search([output_path(folder)], [config.snapshots, output_path(folder)])
    holdings = Holdings(config, {}, (file.parent for file in project.snapshots))
    rows = listed_reports(json_files(folder) if folder else project.reports, holdings)
    if as_json:
        output.print_json([row.model_dump() for row in rows])
    elif rows:
        headings = "report", "date (UTC)", "label", ">cases", "result", "sources", "judgements"
        cells = (
            (
                row.path,
                row.date,
                row.label,
                row.cases or "",
                row.result,
                row.sources_here,
                row.judged_by,
            )
            for row in rows
        )
        output.print_table(headings, cells)
    else:
        output.note(f"There are no reports in {folder or project}. `ragsnap eval` writes one.")
