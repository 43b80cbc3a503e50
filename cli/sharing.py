"""`ragsnap snapshot ...`: moving snapshots about, and making new ones from old."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..traffic.text import count
from . import clearing, options, output
from .snapshot import folder_of, print_listing, snapshot

if TYPE_CHECKING:
    from ..store.rivals import Prefer
    from ..store.writer import Written

__all__ = ["snapshot"]

_into = click.option("--into", required=True, metavar="S", help="The new snapshot.")
_prefer = click.option(
    "--prefer", type=click.Choice(["first", "newest"]), help="Which good answer wins a conflict."
)


def _print_written(written: "Written", verb: str, *, as_json: bool) -> None:
    if as_json:
        output.print_json(written)
    else:
        click.echo(
            f"{verb if written.new else 'Already here:'} {written.path} (id {written.id[:12]})."
        )


@snapshot.command()
@click.argument("name", metavar="S")
@click.option(
    "--output",
    "-o",
    "target",
    metavar="PATH|URL",
    default=".",
    help="A file, a folder, s3://bucket/prefix/, or - for stdout.  [default: here]",
)
@click.option(
    "--format",
    "form",
    type=click.Choice(["ragsnap", "jsonl", "har", "pages-json"]),
    help="[default: by the suffix of -o, or else ragsnap]",
)
@click.option(
    "--allow-keys", is_flag=True, help="Do not look for strings that are shaped like keys."
)
@options.config
@options.as_json
def export(
    name: str,
    target: str,
    form: str | None,
    allow_keys: bool,
    config_path: Path | None,
    as_json: bool,
) -> None:
    """Write a sealed copy to hand to a teammate, or a text form."""
    from ..proxy.config import load_config
    from ..store.sharing import transfer
    from ..store.snapshot import Snapshot

    config = load_config(config_path)
    with Snapshot(config.folder.find(name)) as file, output.progress(in_bytes=True) as progress:
        written = transfer.export(
            file, target, form, config.upstreams, progress, allow_keys=allow_keys
        )
    if target == transfer.STDOUT:
        return
    if as_json:
        output.print_json(written)
    else:
        click.echo(written.path)


@snapshot.command("import")
@click.argument("source", metavar="PATH|URL")
@click.option("--name", help="[default: the name it was exported under]")
@options.pipeline_requests
@options.upstreams
@options.config
@options.as_json
def import_(
    *,
    source: str,
    name: str | None,
    search_param: tuple[tuple[str, Any], ...],
    read_param: tuple[tuple[str, Any], ...],
    search_path: str | None,
    read_path: str | None,
    upstreams: tuple[str, ...],
    config_path: Path | None,
    as_json: bool,
) -> None:
    """Check a snapshot, jsonl, HAR or pages-json file, and copy it into the folder.

    It never overwrites a snapshot. A HAR's requests are assigned to upstreams by their URLs.
    pages-json holds no requests: the --search and --read flags say what your script sends.
    """
    from ..proxy.config import load_config
    from ..store.sharing import transfer
    from ..store.sharing.pages_json import Spelling

    config = load_config(config_path, upstreams=upstreams)
    spelling = Spelling(search_path, read_path, dict(search_param), dict(read_param))
    with output.progress(in_bytes=True) as progress:
        written = transfer.import_(
            source,
            name,
            config.folder,
            config.upstreams,
            progress,
            spelling=spelling,
            say=output.note,
        )
    _print_written(written, "Imported", as_json=as_json)


@snapshot.command()
@click.argument("first", metavar="A")
@click.argument("others", metavar="B...", nargs=-1, required=True)
@_into
@_prefer
@options.config
@options.as_json
def merge(
    first: str,
    others: tuple[str, ...],
    into: str,
    prefer: "Prefer",
    config_path: Path | None,
    as_json: bool,
) -> None:
    """Write the union of snapshots. Exit status 1 on a conflict."""
    from ..store import merge

    folder = folder_of(config_path)
    written = merge.merge(
        [folder.find(name) for name in (first, *others)], folder.place(into), prefer
    )
    _print_written(written, "Wrote", as_json=as_json)


@snapshot.command()
@click.argument("name", metavar="S")
@_into
@_prefer
@options.config
@options.as_json
def rekey(name: str, into: str, prefer: "Prefer", config_path: Path | None, as_json: bool) -> None:
    """Write a copy under the config's match rules. Exit status 1 on a conflict."""
    from ..proxy.config import load_config
    from ..store import rekey as rekeying

    config = load_config(config_path)
    with config.folder.open(name) as file:
        written = rekeying.rekey(file, config.folder.place(into), config.match_rules, prefer)
    _print_written(written, "Wrote", as_json=as_json)


@snapshot.command()
@click.argument("name", metavar="S")
@click.argument("keys", metavar="[KEY]...", nargs=-1)
@click.option("--upstream", metavar="NAME")
@click.option("--path", "paths", multiple=True, metavar="PATTERN", help="Such as '/documents/*'.")
@clearing.yes
@clearing.dry_run
@options.config
def forget(
    name: str,
    keys: tuple[str, ...],
    upstream: str | None,
    paths: tuple[str, ...],
    yes: bool,
    dry_run: bool,
    config_path: Path | None,
) -> None:
    """Remove the exchanges that meet all conditions, without a trace.

    It lists them and asks first. What is forgotten cannot be fetched again.
    """
    from ..store import forget
    from ..store.snapshot import Snapshot

    with Snapshot(folder_of(config_path).find(name, to_change=True)) as file:
        rows = forget.chosen(file, keys, upstream, paths)
    print_listing(rows)
    what = count(len(rows), "exchange")
    if not clearing.agreed(f"Forget {what} for good?", yes=yes, dry_run=dry_run):
        return
    snapshot_id = forget.forget(file.path, {bytes.fromhex(row.key) for row in rows})
    output.note(
        f"Forgot {what}; the id is now {snapshot_id[:12]}. Copies and exports still hold them."
    )


snapshot.add_command(clearing.prune)
snapshot.add_command(clearing.remove)


@snapshot.command("git-setup")
def git_setup() -> None:
    """Make git diff and merge snapshots. Run it once in each clone."""
    from ..store.sharing import git

    attributes = git.set_up()
    click.echo(f"git now shows snapshots as text, and merges them. Commit {attributes}.")


@snapshot.command("git-text", hidden=True)
@click.argument("path", type=options.PATH)
def git_text(path: Path) -> None:
    from ..store.sharing import jsonl
    from ..store.snapshot import Snapshot

    with Snapshot(path) as file, file.steady():
        jsonl.print_lines(jsonl.export_lines(file))


@snapshot.command("git-merge", hidden=True)
@click.argument("ours", type=options.PATH)
@click.argument("theirs", type=options.PATH)
@click.argument("base", type=options.PATH, required=False)
@click.option("--prefer", type=click.Choice(["first", "newest"]))
def git_merge(ours: Path, theirs: Path, base: Path | None, prefer: "Prefer") -> None:
    from ..store.sharing.git import merge_in_place

    merge_in_place(ours, theirs, base, prefer)
