"""`ragsnap demo`."""

import click


@click.command()
def demo() -> None:
    """See what ragsnap is for, with no key and no network."""
    from ..evaluator.demo.story import tell
    from ..proxy.lifetime import run_async

    run_async(tell(click.echo))
