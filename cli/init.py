"""The command that writes a starting point."""

from pathlib import Path

import click

from ..traffic.errors import InputError


@click.command()
def init() -> None:
    """Write a ragsnap.yaml to start from."""
    from importlib.resources import files

    from ..store.files import write_text

    path = Path("ragsnap.yaml")
    if path.exists():
        raise InputError(f"{path} already exists. Edit it, or remove it first.")
    write_text(path, (files("ragsnap.proxy") / "starter.yaml").read_text(encoding="utf-8"))
    click.echo(f"Wrote {path}. Name your upstreams in it, then run `ragsnap serve --mode record`.")
