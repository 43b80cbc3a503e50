"""`ragsnap ingest`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..traffic.text import count, printable
from . import options, output
from .evaluate import lightrag_key, lightrag_url

if TYPE_CHECKING:
    from ..evaluator.lightrag.outcomes import Ingested


@click.command()
@click.argument("folder", type=options.PATH)
@lightrag_url
@lightrag_key
@click.option(
    "--sync",
    is_flag=True,
    help="Also take subfolders and every type that LightRAG accepts, and replace changed files.",
)
@click.option(
    "--delete", is_flag=True, help="With --sync, list and then remove documents that have no file."
)
@click.option("--yes", is_flag=True, help="Let --delete remove most of the index.")
@options.as_json
def ingest(
    folder: Path,
    url: str | None,
    api_key: str | None,
    sync: bool,
    delete: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """Load a folder into LightRAG, and say what became of each file.

    Without --sync, it adds the .md and .txt files at the top of the folder. What failed before is
    tried again. The exit status is 1 if a file failed, or if LightRAG is left with its old text.
    """
    from ..evaluator.lightrag.ingest import IngestRequest, run_ingest
    from ..evaluator.targets.factory import LightRagFlags, lightrag_specs
    from ..evaluator.targets.spec import DEFAULT_URL
    from ..evaluator.workflows.evaluate import API_KEY_VARIABLE, secrets
    from ..proxy.process import run_async

    request = IngestRequest(
        folder=folder,
        url=lightrag_specs(LightRagFlags(url=url))[0].url or DEFAULT_URL,
        key=secrets(api_key).get(API_KEY_VARIABLE),
        sync=sync,
        delete=delete,
        confirmed=yes,
    )
    with output.progress() as progress:
        done = run_async(run_ingest(request, progress, output.note))
    if as_json:
        output.print_json(done.to_json())
    else:
        _print(done)
    raise SystemExit(0 if done.ok else 1)


def _print(done: "Ingested") -> None:
    from ..evaluator.lightrag.outcomes import IngestOutcome

    width = max(map(len, IngestOutcome))
    for file in done.files:
        outcome = click.style(file.outcome.ljust(width), fg=None if file.ok else "red")
        line = f"{file.path}: {file.reason}" if file.reason else file.path
        click.echo(f"{outcome}  {printable(line)}")
    counts = done.counts
    added, known = counts.pop(IngestOutcome.INDEXED, 0), counts.pop(IngestOutcome.UNCHANGED, 0)
    summary = f"Indexed {count(added, 'document')}; LightRAG already had {known}."
    if counts:
        others = {outcome.value: counts[outcome] for outcome in IngestOutcome}
        summary += f" Besides: {output.counts_text(others)}."
    click.echo(summary)
