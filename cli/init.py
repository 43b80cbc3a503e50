"""The command that writes a starting point."""

import click

_NEXT_STEPS = {
    "lightrag": "Name your upstreams in it, then run `ragsnap serve --mode record`.",
    "agent": (
        "Put TAVILY_API_KEY and OPENAI_API_KEY in .env, "
        "then run `ragsnap experiment experiment.yaml --record`."
    ),
}


@click.command()
@click.argument("kind", type=click.Choice(list(_NEXT_STEPS)), default="lightrag")
def init(kind: str) -> None:
    """Write a ragsnap.yaml to start from.

    By default it is for LightRAG. `init agent` writes one for a web agent, with an experiment,
    cases and a small agent beside it. No file is overwritten.
    """
    from ..proxy.starter import write_starter

    click.echo(f"Wrote {', '.join(write_starter(kind))}. {_NEXT_STEPS[kind]}")
