"""Flags that several commands share."""

from pathlib import Path

import click

MODE = click.Choice(["record", "replay", "live"])
PATH = click.Path(path_type=Path)

config = click.option(
    "--config", "config_path", type=PATH, help="The config file.  [default: ragsnap.yaml]"
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
upstreams = click.option(
    "--upstream", "upstreams", multiple=True, metavar="NAME=URL",
    help="Add an upstream, or change its URL. One named like a preset gets that preset.",
)  # fmt: skip
live = click.option(
    "--live", multiple=True, metavar="UPSTREAM", help="Keep this upstream live, whatever the mode."
)
proxy_url = click.option(
    "--proxy",
    "proxy_url",
    metavar="URL",
    help="The proxy to talk to.  [default: the one started in this folder]",
)
run_name = click.option(
    "--run", "run_name", default="default", show_default=True, help="Which run."
)
output = click.option(
    "--output", "-o", "output_path", type=PATH, metavar="DIR",
    help="The folder for reports.  [RAGCHECKER_OUTPUT_PATH; default: reports]",
)  # fmt: skip
concurrency = click.option(
    "--concurrency", type=click.IntRange(1, 256), default=4, show_default=True
)
approximate = click.option(
    "--approximate", is_flag=True, help="In replay, answer unseen searches from the frozen pages."
)
max_calls = click.option(
    "--max-calls", type=click.IntRange(0), help="Stop after this many upstream calls."
)
dry_run = click.option("--dry-run", is_flag=True, help="Say what would be asked, and ask nothing.")
pages = click.option(
    "--output",
    "-o",
    "output_path",
    type=PATH,
    metavar="DIR",
    help="Also write JSON, Markdown and HTML there.",
)


class _Duration(click.ParamType[float]):
    name = "duration"

    def convert(
        self, value: object, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        from ..traffic.upstream import seconds

        try:
            return seconds(value)
        except ValueError as error:
            self.fail(str(error), param, ctx)


DURATION = _Duration()
