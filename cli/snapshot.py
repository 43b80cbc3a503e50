"""`ragsnap snapshot ...`: the commands that look into a snapshot. `sharing` has the others."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

import click

from ..traffic.messages import gist
from ..traffic.text import count, period, printable
from . import options, output

if TYPE_CHECKING:
    from ..store.folder import Folder
    from ..store.fulltext.hits import Hit
    from ..store.summary import ListedExchange, SnapshotSummary


def folder_of(config_path: Path | None) -> "Folder":
    from ..proxy.config import load_config

    return load_config(config_path).folder


@click.group()
def snapshot() -> None:
    """Inspect, check and share snapshots.

    Wherever a command takes a snapshot S, it takes a name, an id prefix, a path or a URL.
    S@ID pins it to that id.
    """


@snapshot.command("list")
@options.config
@options.as_json
def list_(config_path: Path | None, as_json: bool) -> None:
    """List the snapshots in the folder."""
    from ..store.summary import summarise_all

    folder = folder_of(config_path)
    summaries = summarise_all(folder.files())
    if as_json:
        output.print_json(summaries)
    elif summaries:
        headings = ("name", "id", ">exchanges", ">size", "recorded", "")
        output.print_table(headings, map(_summary_row, summaries))
    else:
        output.note(
            f"There are no snapshots in {folder.path}. "
            "Record one with `ragsnap serve --mode record`."
        )


def _summary_row(summary: "SnapshotSummary") -> tuple[str, ...]:
    return (
        summary.name,
        summary.id[:12],
        f"{summary.exchanges:,}",
        output.size(summary.bytes),
        period(summary.oldest, summary.newest),
        "sealed" if summary.sealed else "",
    )


@snapshot.command()
@click.argument("name", metavar="S")
@options.config
@options.as_json
def show(name: str, config_path: Path | None, as_json: bool) -> None:
    """Show a snapshot's id, dates and upstreams."""
    from ..store.summary import summarise

    with folder_of(config_path).open(name) as file:
        summary = summarise(file)
    if as_json:
        output.print_json(summary)
        return
    sealed = ", sealed" if summary.sealed else ""
    facts = [
        ("name", summary.name),
        ("id", summary.id[:12]),
        ("file", f"{summary.path} ({output.size(summary.bytes)}{sealed})"),
        ("recorded", period(summary.oldest, summary.newest)),
        ("exchanges", f"{summary.exchanges:,} ({summary.provisional:,} provisional)"),
    ]
    for upstream, part in summary.upstreams.items():
        preset = part.preset or "none"
        facts.append((f"  {printable(upstream)}", f"{part.exchanges:,}, preset {preset}"))
    output.print_facts(facts)


@snapshot.command()
@click.argument("name", metavar="S")
@click.option("--upstream", metavar="NAME", help="Only this upstream's.")
@options.config
@options.as_json
def requests(name: str, upstream: str | None, config_path: Path | None, as_json: bool) -> None:
    """List the requests with their keys, oldest first."""
    from ..store.summary import listing

    with folder_of(config_path).open(name) as file:
        rows = listing(file, upstream)
    if as_json:
        output.print_json(rows)
    else:
        print_listing(rows)


def print_listing(rows: list["ListedExchange"], *, err: bool = False) -> None:
    with redirect_stdout(sys.stderr if err else sys.stdout):
        output.print_table(("key", "status", ">size", "request"), map(_listing_row, rows))


def _listing_row(row: "ListedExchange") -> tuple[str, ...]:
    status = f"{row.status} provisional" if row.provisional else str(row.status)
    body = gist(row.body.encode("utf-8", "replace"))
    request = f"{row.method} {row.upstream}{unquote(row.target)} {body}"
    if row.position:
        request += f" (answer {row.position + 1})"
    return row.key[:12], status, output.size(row.bytes), request


@snapshot.command()
@click.argument("name", metavar="S")
@click.argument("text")
@click.option("--upstream", metavar="NAME", help="Only in this upstream's exchanges.")
@options.config
@options.as_json
def search(
    name: str, text: str, upstream: str | None, config_path: Path | None, as_json: bool
) -> None:
    """Find words in requests and answers.

    Case and escapes do not count. The words must follow one another, and may be parts of longer
    words.
    """
    from ..store.fulltext import hits

    with folder_of(config_path).open(name) as file, output.progress() as progress:
        found = hits.search(file, text, upstream, progress)
    if as_json:
        output.print_json(found)
    elif found:
        for hit in found:
            _print_hit(hit)
        exchanges = count(len(found), "exchange")
        output.note(f"Found in {exchanges}. `ragsnap snapshot cat {name} KEY` prints an answer.")
    else:
        output.note(f"No exchange in {file.name} has '{text}'.")


def _print_hit(hit: "Hit") -> None:
    status = f"{hit.status} provisional" if hit.provisional else str(hit.status)
    number = f" (answer {hit.position + 1})" if hit.position else ""
    click.echo(f"{click.style(hit.key[:12], bold=True)}  {status}  {hit.request}{number}")
    for side, excerpt in hit.matches.items():
        match = click.style(printable(excerpt.match), fg="red", bold=True)
        click.echo(f"  {side:7}  {printable(excerpt.before)}{match}{printable(excerpt.after)}")


@snapshot.command()
@click.argument("name", metavar="S")
@click.argument("key")
@click.option(
    "--position",
    type=click.IntRange(1),
    help="Which answer of a sequence, from 1.  [default: the last]",
)
@click.option("--include", "-i", is_flag=True, help="Print the status and headers first.")
@click.option(
    "--request", "of_request", is_flag=True, help="Print the request in place of the answer."
)
@options.config
def cat(
    name: str,
    key: str,
    position: int | None,
    include: bool,
    of_request: bool,
    config_path: Path | None,
) -> None:
    """Print an answer's exact bytes. KEY may be a prefix."""
    from ..store.summary import exchange_at

    with folder_of(config_path).open(name) as file:
        exchange = exchange_at(file, key, position)
    message = exchange.request if of_request else exchange.answer
    if include or of_request:
        first_line = exchange.request if of_request else exchange.answer.status
        click.echo(printable(str(first_line)))
        for header, value in message.headers:
            click.echo(printable(f"{header}: {value}"))
        click.echo()
    sys.stdout.buffer.write(message.body)
    if sys.stdout.isatty() and not message.body.endswith(b"\n"):
        click.echo()


@snapshot.command()
@click.argument("name", metavar="S")
@options.config
@options.as_json
def verify(name: str, config_path: Path | None, as_json: bool) -> None:
    """Check every body and key. Exit status 1 on damage."""
    from ..store import verify as checks
    from ..store.snapshot import Snapshot

    with Snapshot(folder_of(config_path).find(name)) as file, file.steady():
        exchanges, snapshot_id = checks.verify(file), file.id()
    if as_json:
        output.print_json(
            {"ok": True, "name": file.name, "id": snapshot_id, "exchanges": exchanges}
        )
    else:
        click.echo(f"{file.name} is whole: {count(exchanges, 'exchange')}, id {snapshot_id[:12]}.")
