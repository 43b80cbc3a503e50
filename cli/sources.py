"""Commands that freeze sources and measure how they have moved."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..traffic.text import count, printable
from . import options, output

if TYPE_CHECKING:
    from ..evaluator.sources.diff import Diff
    from ..evaluator.sources.drift import DryRun
    from ..evaluator.sources.freeze import FreezeReport

_SHOWN = 10


@click.command()
@click.argument("queries", type=options.PATH)
@click.option("--upstream", required=True, metavar="NAME[=URL]", help="The search service.")
@click.option("--snapshot", required=True, metavar="S")
@click.option(
    "--top",
    type=click.IntRange(0),
    default=5,
    show_default=True,
    help="Pages to read for each query.",
)
@click.option("--reader", metavar="NAME[=URL]", help="Another upstream that reads the pages.")
@options.columns
@options.sites
@options.pipeline_requests
@options.max_calls
@options.dry_run
@options.concurrency
@options.config
@options.as_json
def freeze(
    *,
    queries: Path,
    columns: dict[str, list[str]],
    upstream: str,
    snapshot: str,
    top: int,
    reader: str | None,
    sites: tuple[str, ...],
    search_param: tuple[tuple[str, Any], ...],
    read_param: tuple[tuple[str, Any], ...],
    search_path: str | None,
    read_path: str | None,
    max_calls: int | None,
    dry_run: bool,
    concurrency: int,
    config_path: Path | None,
    as_json: bool,
) -> None:
    """Record a search for each query, and its top pages.

    QUERIES is a text file with one on each line, or a case file. Run it again to resume. A
    pipeline that rewrites its queries will not ask these: record it with `ragsnap experiment
    --record` instead. With --sites, pages are read from their own sites, with no reader.
    """
    from ..evaluator.cases.load import load_queries
    from ..evaluator.sources.freeze import Freezer, FreezeSpec
    from ..evaluator.workflows.evaluate import secrets
    from ..proxy.process import run_async

    order = FreezeSpec(
        queries=load_queries(queries, columns),
        upstream=upstream,
        top=top,
        reader=reader,
        sites=sites,
        search_path=search_path,
        read_path=read_path,
        search_params=dict(search_param),
        read_params=dict(read_param),
    )
    freezer = Freezer.of(order, snapshot, config_path)
    with output.resumable(), output.progress() as progress:
        if dry_run:
            frozen = freezer.dry_run()
        else:
            freezing = freezer.run(secrets(), max_calls, concurrency, progress)
            frozen = run_async(freezing)
    if as_json:
        output.print_json(frozen.model_dump())
    else:
        _print_frozen(frozen)
    if frozen.stopped:
        output.note(f"Stopped: {printable(frozen.stopped)}")
    if frozen.stopped or frozen.failures:
        output.note(
            "What was recorded is kept: run the same command to resume, and pay only for the rest."
        )
        raise SystemExit(1)
    output.note(
        "A pipeline that rewrites its queries will miss these. "
        "Record it with `ragsnap experiment --record`."
    )


def _print_frozen(frozen: "FreezeReport") -> None:
    if frozen.dry_run:
        queries = count(frozen.queries, "query", "queries")
        click.echo(f"{queries}: at most {frozen.spending.in_words('to make')}.")
        if frozen.from_sites:
            click.echo("Each redirect that a site answers with takes one call more.")
        _print_skipped_pages(frozen.skipped_pages)
        return
    facts = [
        ("snapshot", f"{frozen.snapshot} (id {(frozen.id or '')[:12]})"),
        ("queries", f"{frozen.searched:,} of {frozen.queries:,}"),
        ("pages", f"{frozen.pages:,} read, {len(frozen.dead_pages):,} dead"),
        ("calls", frozen.spending.in_words()),
    ]
    facts += [("failed", failure) for failure in frozen.failures[:_SHOWN]]
    output.print_facts(facts)
    _print_skipped_pages(frozen.skipped_pages)
    if frozen.dead_pages and not frozen.pages:
        suspect = "--read-path and --read-param"
        if frozen.from_sites:
            suspect = "the network and `outgoing_proxy`"
        output.note(f"Warning: every page is dead. Check {suspect}.")


def _print_skipped_pages(urls: list[str]) -> None:
    for url in urls[:_SHOWN]:
        click.echo(printable(f"Skipped {url}: its host is not in `sites` or --sites"))
    if len(urls) > _SHOWN:
        click.echo(f"Skipped {count(len(urls), 'page')} in all; --json lists them.")


@click.command()
@click.argument("name", metavar="S")
@click.option(
    "--sample",
    type=click.IntRange(1),
    metavar="N",
    help="Ask only N requests, the same ones each time.",
)
@click.option("--seed", type=int, default=0, show_default=True, help="Chooses the sample.")
@click.option("--into", metavar="S2", help="The new snapshot; name it again to resume.")
@click.option("--only", multiple=True, metavar="UPSTREAM", help="Ask this upstream alone.")
@click.option(
    "--fail-over",
    type=options.SHARE,
    metavar="SHARE",
    help="Exit status 1 if a greater share of requests changed: 0.2 or 20%.",
)
@options.max_calls
@options.dry_run
@options.concurrency
@options.upstreams
@options.sites
@options.pages
@options.config
@options.as_json
def drift(
    *,
    name: str,
    sample: int | None,
    seed: int,
    into: str | None,
    only: tuple[str, ...],
    fail_over: float | None,
    max_calls: int | None,
    dry_run: bool,
    concurrency: int,
    upstreams: tuple[str, ...],
    sites: tuple[str, ...],
    output_path: Path | None,
    config_path: Path | None,
    as_json: bool,
) -> None:
    """Ask the live upstreams again, into a new snapshot, and show what changed.

    Only routes that the local rules declare read-only are sent, and only pages whose hosts the
    config or --sites names.
    """
    from ..evaluator.sources import drift
    from ..evaluator.workflows.evaluate import secrets
    from ..proxy.config import load_config
    from ..proxy.process import run_async

    config = load_config(config_path, upstreams=upstreams, sites=sites)
    with config.folder.open(name) as snapshot, output.progress() as progress:
        chosen = drift.select(snapshot, config, sample=sample, seed=seed, only=only)
        if dry_run:
            _show_dry_run(chosen.dry_run(config), as_json=as_json)
            return
        fresh = drift.fresh_place(config, snapshot.path, "drift", into)
        if fresh.exists():
            output.note(f"Resuming {fresh.stem}: what it already holds is not asked again.")
        with output.resumable(lambda: f"--into {fresh.stem}"):
            asking = drift.drift(
                snapshot,
                chosen,
                fresh,
                config,
                secrets(),
                progress,
                max_calls=max_calls,
                concurrency=concurrency,
            )
            changes = run_async(asking)
    _show(changes, output_path, as_json=as_json)
    if changes.incomplete:
        if changes.stopped:
            output.note(f"Stopped: {printable(changes.stopped)}")
        else:
            output.note("Some requests could not be compared.")
        output.note(f"What was recorded is kept: resume with --into {fresh.stem}.")
        raise SystemExit(1)
    if fail_over is not None and changes.changed_share > fail_over:
        output.note(
            f"FAILED: {changes.changed_share:.1%} of the requests changed, "
            f"and --fail-over is {fail_over:.1%}."
        )
        raise SystemExit(1)


def _show_dry_run(planned: "DryRun", *, as_json: bool) -> None:
    if as_json:
        output.print_json(planned.model_dump())
    else:
        from ..evaluator.present.diff import skipped

        click.echo(f"At most {planned.spending.in_words('to make')}.")
        output.show([skipped(planned.skipped)])


@click.command()
@click.argument("first", metavar="A")
@click.argument("second", metavar="B")
@options.pages
@options.config
@options.as_json
def diff(
    first: str, second: str, output_path: Path | None, config_path: Path | None, as_json: bool
) -> None:
    """Show which rankings and pages differ between two snapshots."""
    from ..evaluator.sources import diff
    from ..proxy.config import load_config

    config = load_config(config_path)
    with config.folder.open(first) as a, config.folder.open(second) as b:
        changes = diff.diff(a, b, config)
    _show(changes, output_path, as_json=as_json)


def _show(changes: "Diff", folder: Path | None, *, as_json: bool) -> None:
    if as_json:
        output.print_json(changes.model_dump())
    else:
        from ..evaluator.present.diff import page

        output.show(page(changes).blocks)
    output.save_pages(changes, folder)


@click.command()
@click.argument("name", metavar="S")
@options.config
@options.as_json
def fidelity(name: str, config_path: Path | None, as_json: bool) -> None:
    """Show how far approximate answers agree with the recorded ones."""
    from ..evaluator.sources import fidelity as measuring
    from ..proxy.config import load_config

    config = load_config(config_path)
    with config.folder.open(name) as snapshot, output.progress() as progress:
        found = measuring.fidelity(snapshot, config, progress)
    if as_json:
        output.print_json(found.model_dump())
        return
    searches = count(found.searches, "search", "searches")
    skipped = f"; {found.unanswerable:,} more could not be" if found.unanswerable else ""
    click.echo(f"{searches} left out in turn and answered approximately{skipped}.\n")
    rows = {"its pages kept": found, "its own pages removed": found.without_its_pages}
    output.print_table(
        ("", ">overlap", ">RBO", ">same first result"),
        [
            (title, f"{row.overlap:.2f}", f"{row.rbo:.2f}", f"{row.same_first:.0%}")
            for title, row in rows.items()
        ],
    )
    click.echo(f"\n{click.wrap_text(found.caveat, 100)}")
