"""`ragsnap snapshot ...`: looking into snapshots and moving them about."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

import click

from ..traffic.errors import InputError, RagsnapError
from ..traffic.messages import gist
from ..traffic.text import count, period, printable
from . import options, output

if TYPE_CHECKING:
    from ..store.folder import Folder
    from ..store.summary import Listed


def folder_of(config_path: Path | None) -> "Folder":
    from ..proxy.config import load_config

    return load_config(config_path).folder


@click.group()
def snapshot() -> None:
    """Inspect, check and share snapshots.

    Wherever a command takes a snapshot S, it takes a name, an id prefix, a path or a URL. S@ID pins it to that id.
    """


@snapshot.command("list")
@options.config
@options.as_json
def list_(config_path: Path | None, as_json: bool) -> None:
    """List the snapshots in the folder."""
    from ..store.snapshot import Snapshot
    from ..store.summary import summarise

    folder = folder_of(config_path)
    summaries = []
    for path in folder.files():
        try:
            with Snapshot(path) as file:
                summaries.append(summarise(file))
        except RagsnapError as error:
            output.note(f"Warning: {error}")
    if as_json:
        output.print_json(summaries)
    elif not summaries:
        output.note(
            f"There are no snapshots in {folder.path}. Record one with `ragsnap serve --mode record`."
        )
    else:
        output.print_table(
            ("name", "id", ">exchanges", ">size", "recorded", ""),
            (
                (s.name, s.id[:12], f"{s.exchanges:,}", output.size(s.bytes), period(s.oldest, s.newest),
                 "sealed" * s.sealed)
                for s in summaries
            ),
        )  # fmt: skip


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
    output.print_facts([
        ("name", summary.name),
        ("id", summary.id[:12]),
        ("file", f"{summary.path} ({output.size(summary.bytes)}{', sealed' * summary.sealed})"),
        ("recorded", period(summary.oldest, summary.newest)),
        ("exchanges", f"{summary.exchanges:,} ({summary.provisional:,} provisional)"),
        *(
            (f"  {printable(upstream)}", f"{part.exchanges:,}, preset {part.preset or 'none'}")
            for upstream, part in summary.upstreams.items()
        ),
    ])  # fmt: skip


@snapshot.command()
@click.argument("name", metavar="S")
@click.option("--upstream", metavar="NAME", help="Only this upstream's.")
@options.config
@options.as_json
def requests(name: str, upstream: str | None, config_path: Path | None, as_json: bool) -> None:
    """List the recorded requests with their keys."""
    from ..store.summary import listing

    with folder_of(config_path).open(name) as file:
        rows = listing(file, upstream)
    if as_json:
        output.print_json(rows)
    else:
        print_listing(rows)


def print_listing(rows: list["Listed"]) -> None:
    output.print_table(
        ("key", "status", ">size", "request"),
        (
            (row.key[:12], f"{row.status}{' provisional' * row.provisional}", output.size(row.bytes),
             f"{row.method} {row.upstream}{unquote(row.target)} {gist(row.body.encode('utf-8', 'replace'))}"
             + (f" (answer {row.position + 1})" if row.position else ""))
            for row in rows
        ),
    )  # fmt: skip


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
    with folder_of(config_path).open(name) as file:
        exchanges = list(file.exchanges(file.key(key)))
    if position is not None and position > len(exchanges):
        raise InputError(
            f"That request has {count(len(exchanges), 'answer')}. Give a lower --position."
        )
    exchange = exchanges[(position or 0) - 1]
    message = exchange.request if of_request else exchange.answer
    if include or of_request:
        first = str(exchange.request) if of_request else str(exchange.answer.status)
        click.echo(
            "\n".join(map(printable, [first, *(f"{n}: {v}" for n, v in message.headers), ""]))
        )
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
