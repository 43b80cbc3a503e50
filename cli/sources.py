"""Commands that freeze sources and measure how they have moved."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..traffic.text import count, printable
from . import options, output

if TYPE_CHECKING:
    from ..evaluator.sources.diff import Diff, OtherChange
    from ..evaluator.sources.freeze import Frozen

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
@click.option(
    "--search-param",
    multiple=True,
    metavar="K=V",
    help="As the pipeline sends it. V may be JSON; null omits K.",
)
@click.option("--read-param", multiple=True, metavar="K=V", help="The same, for reading a page.")
@click.option(
    "--search-path", metavar="PATH", help="Where the preset knows several, such as /v1/search."
)
@click.option("--read-path", metavar="PATH")
@options.max_calls
@options.dry_run
@options.concurrency
@options.config
@options.as_json
def freeze(
    queries: Path, upstream: str, snapshot: str, top: int, reader: str | None, **flags: Any
) -> None:
    """Record a search for each query, and its top pages.

    QUERIES is a text file with one on each line, or a case file. Run it again to resume. A pipeline that rewrites
    its queries will not ask these: record it with `ragsnap experiment --record` instead.
    """
    from ..evaluator.cases import load_queries
    from ..evaluator.run.evaluate import pairs, secrets
    from ..evaluator.sources import freeze
    from ..proxy.config import load_config
    from ..proxy.process import run_async

    config = load_config(
        flags["config_path"], upstreams=[each for each in (upstream, reader or "") if "=" in each]
    )
    order = freeze.Order(
        load_queries(queries),
        upstream.partition("=")[0],
        top,
        reader and reader.partition("=")[0],
        flags["search_path"],
        flags["read_path"],
        freeze.typed(pairs(flags["search_param"], "--search-param")),
        freeze.typed(pairs(flags["read_param"], "--read-param")),
    )
    freezer = freeze.Freezer(order, config, config.folder.find(snapshot, may_be_new=True))
    with output.resumable(), output.progress() as progress:
        if flags["dry_run"]:
            frozen = freezer.dry_run()
        else:
            frozen = run_async(
                freezer.run(secrets(), flags["max_calls"], flags["concurrency"], progress)
            )
    if flags["as_json"]:
        output.print_json(frozen.model_dump())
    else:
        _print_frozen(frozen)
    if frozen.stopped or frozen.failures:
        stopped = f"Stopped: {printable(frozen.stopped)}\n" if frozen.stopped else ""
        output.note(
            f"{stopped}What was recorded is kept: run the same command to resume, and pay only for the rest."
        )
        raise SystemExit(1)
    output.note(
        "A pipeline that rewrites its queries will miss these. Record it with `ragsnap experiment --record`."
    )


def _print_frozen(frozen: "Frozen") -> None:
    if frozen.dry_run:
        click.echo(
            f"{count(frozen.queries, 'query', 'queries')}: at most {frozen.spending.in_words('to make')}."
        )
        return
    output.print_facts([
        ("snapshot", f"{frozen.snapshot} (id {(frozen.id or '')[:12]})"),
        ("queries", f"{frozen.searched:,} of {frozen.queries:,}"),
        ("pages", f"{frozen.pages:,} read, {len(frozen.dead_pages):,} dead"),
        ("calls", frozen.spending.in_words()),
        *(("failed", failure) for failure in frozen.failures[:_SHOWN]),
    ])  # fmt: skip
    if frozen.dead_pages and not frozen.pages:
        output.note("Warning: every page is dead. Check --read-path and --read-param.")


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
    metavar="SHARE",
    help="Exit status 1 if a greater share of requests changed: 0.2 or 20%.",
)
@options.max_calls
@options.dry_run
@options.concurrency
@options.upstreams
@options.pages
@options.config
@options.as_json
def drift(name: str, into: str | None, fail_over: str | None, **flags: Any) -> None:
    """Ask the live upstreams again, into a new snapshot, and show what changed.

    Only routes that the local rules declare read-only are sent.
    """
    from ..evaluator.run.evaluate import secrets
    from ..evaluator.run.gates import fraction
    from ..evaluator.sources import drift
    from ..proxy.config import load_config
    from ..proxy.process import run_async

    limit = 1.0 if fail_over is None else fraction(fail_over, "--fail-over")
    config = load_config(flags["config_path"], upstreams=flags["upstreams"])
    with config.folder.open(name) as snapshot, output.progress() as progress:
        chosen = drift.select(
            snapshot, config, sample=flags["sample"], seed=flags["seed"], only=flags["only"]
        )
        if flags["dry_run"]:
            spending = chosen.spending(config)
            if flags["as_json"]:
                output.print_json(
                    {
                        "spending": spending.model_dump(),
                        "skipped": [c.model_dump() for c in chosen.skipped],
                    }
                )
            else:
                click.echo(f"At most {spending.in_words('to make')}.")
                _print_skipped(chosen.skipped)
            return
        fresh = drift.fresh_place(config, snapshot.path, "drift", into)
        if fresh.exists():
            output.note(f"Resuming {fresh.stem}: what it already holds is not asked again.")
        limits = {"max_calls": flags["max_calls"], "concurrency": flags["concurrency"]}
        with output.resumable(lambda: f"--into {fresh.stem}"):
            changes = run_async(
                drift.drift(snapshot, chosen, fresh, config, secrets(), progress, **limits)
            )
    _show(changes, "drift", flags["output_path"], as_json=flags["as_json"])
    if changes.stopped or changes.failed or changes.unanswered:
        why = (
            f"Stopped: {printable(changes.stopped)}"
            if changes.stopped
            else "Some requests could not be compared."
        )
        output.note(f"{why}\nWhat was recorded is kept: resume with --into {fresh.stem}.")
        raise SystemExit(1)
    if changes.changed_share > limit:
        output.note(
            f"FAILED: {changes.changed_share:.1%} of the requests changed, and --fail-over is {limit:.1%}."
        )
        raise SystemExit(1)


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
    _show(changes, "diff", output_path, as_json=as_json)


def _show(changes: "Diff", prefix: str, folder: Path | None, *, as_json: bool) -> None:
    if as_json:
        output.print_json(changes.model_dump())
    else:
        _print_diff(changes)
    output.write_pages(folder, prefix, changes, "diff", diff=changes)


def _print_diff(changes: "Diff") -> None:
    lines = [
        f"{side.name} (id {side.id[:12]}), recorded {side.recorded or 'never'}"
        for side in (changes.first, changes.second)
    ]
    lines += ["", *changes.in_words()]
    for ranking in changes.rankings[:_SHOWN]:
        lines += ["", f"{ranking.query}  (overlap {ranking.overlap:.2f}, RBO {ranking.rbo:.2f})"]
        lines += [f"  + {name}" for name in ranking.gained] + [
            f"  - {name}" for name in ranking.lost
        ]
        lines += [f"  {then} → {now}  {name}" for name, then, now in ranking.moved[:5]]
    for page in changes.pages[:_SHOWN]:
        lines += ["", f"{page.change}: {page.url}", *(f"  {line}" for line in page.diff[:6])]
    for other in changes.others[:_SHOWN]:
        lines += ["", other.request, f"  {other.what}"]
    if hidden := sum(
        len(part[_SHOWN:]) for part in (changes.rankings, changes.pages, changes.others)
    ):
        lines += ["", f"And {hidden:,} more; --output DIR or --json has them all."]
    if changes.spending:
        lines += ["", f"{changes.spending.in_words()}."]
    click.echo("\n".join(map(printable, lines)))
    _print_skipped(changes.skipped)


def _print_skipped(skipped: list["OtherChange"]) -> None:
    kinds = Counter(
        (" ".join(change.request.split("?")[0].split()[:2]), change.what) for change in skipped
    )
    for (route, reason), number in kinds.most_common(2 * _SHOWN):
        click.echo(printable(f"Skipped {number:,} × {route}: {reason}"))
    if len(kinds) > 2 * _SHOWN:
        click.echo(f"Skipped {count(len(skipped), 'request')} in all; --json lists them.")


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
    skipped = f"; {found.unanswerable:,} more could not be" * bool(found.unanswerable)
    click.echo(
        f"{count(found.searches, 'search', 'searches')} left out in turn and answered approximately{skipped}.\n"
    )
    rows = {"its pages kept": found, "its own pages removed": found.without_its_pages}
    output.print_table(
        ("", ">overlap", ">RBO", ">same first result"),
        [
            (title, f"{row.overlap:.2f}", f"{row.rbo:.2f}", f"{row.same_first:.0%}")
            for title, row in rows.items()
        ],
    )
    click.echo(f"\n{click.wrap_text(found.caveat, 100)}")
