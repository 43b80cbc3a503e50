"""`--summary`, and what keeps CI from showing an earlier run's result."""

from pathlib import Path
from typing import Any

import click

from ..traffic.errors import RagsnapError
from . import options

_UNFINISHED = "The run stopped early, or has not ended yet. See its log."


def _markdown_file(ctx: click.Context, param: click.Parameter, path: Path | None) -> Path | None:
    """The file is replaced at once, so a report or a device must not be taken for it."""
    if path is None:
        return None
    is_markdown = path.suffix.lower() in ("", ".md", ".markdown", ".txt")
    if not is_markdown or (path.exists() and not path.is_file()):
        raise click.BadParameter(f"it writes Markdown, and not to {path}. Name a file: summary.md.")
    return path.resolve()


summary_option = click.option(
    "--summary", type=options.FILE, callback=_markdown_file,
    help="Also write a short Markdown summary to this file, for a pull request.",
)  # fmt: skip


def _no_result(path: Path | None, why: str) -> None:
    if path is not None:
        from ..evaluator.present.summary import write_no_result

        write_no_result(path, why)


class Summarised(click.Command):
    """Its summary says that there is no result until there is one, even if it is killed."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, list(args))
        except click.UsageError as error:
            lenient = click.Context(self, resilient_parsing=True, ignore_unknown_options=True)
            super().parse_args(lenient, args)
            _no_result(lenient.params.get("summary"), error.format_message())
            raise

    def invoke(self, ctx: click.Context) -> Any:
        from ..evaluator.present.junit import noting_errors

        path = ctx.params["summary"]
        _no_result(path, "A dry run scores nothing." if ctx.params.get("dry_run") else _UNFINISHED)
        try:
            with noting_errors(ctx.params["junit"]):
                return super().invoke(ctx)
        except RagsnapError as error:
            _no_result(path, str(error))
            raise
