"""Commands that start and steer the proxy."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from . import options, output

if TYPE_CHECKING:
    from ..proxy.server import Proxy

_mode = click.option("--mode", type=options.MODE, help="[default: replay]")
_snapshot = click.option(
    "--snapshot", metavar="S", help="A name, an id prefix, a path or a URL.  [default: default]"
)


@click.command()
@options.upstreams
@options.sites
@click.option("--listen", metavar="HOST:PORT", help="[default: 127.0.0.1:8790]")
@_mode
@_snapshot
@options.live
@options.approximate
@click.option(
    "--pace",
    type=click.Choice(["instant", "recorded"]),
    default="instant",
    show_default=True,
    help="How fast streams replay.",
)
@click.option(
    "--intercept",
    is_flag=True,
    help="Also act as HTTP_PROXY and HTTPS_PROXY, for hard-coded addresses.",
)
@click.option("--open", "open_", is_flag=True, help="Serve other machines without an access key.")
@click.option("--quiet", "-q", is_flag=True, help="Do not log each request.")
@click.option(
    "--log-format", type=click.Choice(["text", "json"]), default="text", show_default=True
)
@options.config
def serve(
    upstreams: tuple[str, ...],
    sites: tuple[str, ...],
    listen: str | None,
    mode: str | None,
    snapshot: str | None,
    live: tuple[str, ...],
    approximate: bool,
    pace: str,
    intercept: bool,
    open_: bool,
    quiet: bool,
    log_format: str,
    config_path: Path | None,
) -> None:
    """Start the proxy.

    Ctrl-C or SIGTERM finishes the requests in flight; a second one stops at once.
    """
    from ..proxy import monitoring
    from ..proxy.config import load_config
    from ..proxy.logstream import never_blocking, text_warning
    from ..proxy.process import run_async, serve_until_stopped
    from ..proxy.runs import first_plan
    from ..proxy.server import Options, Proxy
    from ..store.userfiles.environment import variables

    output.log_to_stderr(as_json=log_format == "json")
    config = load_config(
        config_path, upstreams=upstreams, listen=listen, mode=mode, snapshot=snapshot, sites=sites
    )
    token = variables().get("RAGSNAP_TOKEN")
    log_line = monitoring.json_line if log_format == "json" else monitoring.text_line
    observer = None if quiet else log_line
    chosen = Options(
        open=open_,
        paced=pace == "recorded",
        intercept=intercept or bool(config.sites),
        token=token,
        observer=observer,
    )
    with output.progress(in_bytes=True) as progress:
        proxy = Proxy(config, first_plan(config, live, progress, approximate=approximate), chosen)
    wording = monitoring.json_warning if log_format == "json" else text_warning
    with never_blocking("stdout"), never_blocking("stderr", wording):
        run_async(serve_until_stopped(proxy, _print_addresses, token_known=token is not None))


def _program(command: tuple[str, ...] | None) -> str:
    """Name a command without its arguments, which may hold a key."""
    return f"the command {command[0]}" if command else ""


def _print_addresses(proxy: "Proxy") -> None:
    from ..proxy.control.directions import directions

    run = proxy.run
    ways = directions(proxy.addresses(), run)
    snapshot = f", snapshot {run.snapshot.path}" if run.snapshot else ""
    click.echo(f"ragsnap is listening on {proxy.url} in mode {run.plan.mode}{snapshot}")
    rows = []
    for name, service in run.services.items():
        url = " or ".join(ways.base_urls.get(name, ["(through --intercept)"]))
        source = service.upstream.url or _program(service.upstream.command)
        if service.upstream.protocol == "site":
            source = ", ".join(proxy.config.sites)
        source = source or "(only in the snapshot)"
        preset = service.upstream.preset or "none"
        rows.append((name, url, run.plan.mode_of(name), source, preset))
    if rows:
        output.print_table(
            ("upstream", "base URL for its clients", "mode", "in front of", "preset"), rows
        )
    for name, service in run.services.items():
        if service.upstream.preset == "lightrag" and name not in proxy.own_urls:
            click.echo(
                f"LightRAG's web UI shows a false login page under /{name}. To use it through "
                "ragsnap, give the upstream its own `port` in the config, such as `port: 9630`."
            )
    if ways.export:
        click.echo("For clients with hard-coded addresses, set these in their shell alone:")
        click.echo(ways.export)


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
@_mode
@_snapshot
@options.upstreams
@options.sites
@options.live
@options.approximate
@click.option("--verbose", "-v", is_flag=True, help="Log each request.")
@options.config
@click.option(
    "--json",
    "as_json",
    is_flag=True,
    help="Print the receipt to stdout as JSON, after the command's output.",
)
def run(
    command: tuple[str, ...],
    mode: str | None,
    snapshot: str | None,
    upstreams: tuple[str, ...],
    sites: tuple[str, ...],
    live: tuple[str, ...],
    approximate: bool,
    verbose: bool,
    config_path: Path | None,
    as_json: bool,
) -> None:
    """Run a command behind a private proxy, without editing it.

    The exit status is the command's. If that is 0, it is 1 after a miss, a request that got no
    answer, or no traffic at all.
    """
    from ..proxy import monitoring
    from ..proxy.config import load_config
    from ..proxy.history import command_mark
    from ..proxy.intercept.roots import import_aiohttp_without_roots
    from ..proxy.runs import first_plan

    config = load_config(
        config_path, upstreams=upstreams, mode=mode, snapshot=snapshot, sites=sites
    )
    plan = first_plan(config, live, approximate=approximate, mark=command_mark(command))
    import_aiohttp_without_roots()  # after the plan, whose download from S3 may need them
    from ..proxy.process import run_async, run_command
    from ..proxy.server import Options, Proxy

    chosen = Options(intercept=True, observer=monitoring.text_line if verbose else None)
    result = run_async(run_command(Proxy.private(config, plan, chosen), command))
    if as_json:
        output.print_json(result.receipt.to_json())
    else:
        output.print_problems(result.receipt.problems[:20], err=True)
        output.print_receipt(result.receipt, err=True)
    if result.sent_nothing and result.status != 0:
        output.note(
            f"Error: the command ended with status {result.status} before sending anything to an "
            "upstream. Its own output may say why."
        )
    elif result.sent_nothing:
        output.note(
            "Error: the command sent nothing to an upstream through the proxy, so nothing was "
            "frozen. If its client ignores HTTPS_PROXY, give it RAGSNAP_<UPSTREAM>_URL as its "
            "base URL. For pages from any public site, add --sites '*'; a local or private one "
            "needs its name, as in --sites 127.0.0.1:8000."
        )
    if result.discarded:
        output.note(f"Nothing was recorded, so snapshot {result.receipt.snapshot} was not kept.")
    raise SystemExit(result.exit_status)


@click.command()
@click.argument("new_mode", metavar="record|replay|live", type=options.MODE)
@click.option("--snapshot", metavar="S", help="Switch the snapshot too.")
@click.option("--only", multiple=True, metavar="UPSTREAM", help="Switch this upstream alone.")
@options.run_name
@options.proxy_url
@options.config
@options.as_json
def mode(
    new_mode: str,
    snapshot: str | None,
    only: tuple[str, ...],
    run_name: str,
    proxy_url: str | None,
    config_path: Path | None,
    as_json: bool,
) -> None:
    """Switch a running proxy, and start a new receipt."""
    from ..proxy.control import calls
    from ..proxy.control.discovery import find_proxy

    proxy = find_proxy(proxy_url, config_path)
    switched = proxy.send(calls.switch(run_name, new_mode, snapshot, only))
    if as_json:
        output.print_json(switched.to_json())
    else:
        modes = output.modes_text(switched.receipt)
        click.echo(f"Now in mode {modes}, snapshot {output.snapshot_text(switched.receipt)}.")
    if (ended := switched.ended) and any(ended.counts.values()):
        output.note(f"Before, in mode {ended.mode}: {output.counts_text(ended.counts)}.")
    for note in switched.notes:
        output.note(f"Warning: {note}")


@click.command()
@options.run_name
@options.proxy_url
@options.config
@options.as_json
def status(run_name: str, proxy_url: str | None, config_path: Path | None, as_json: bool) -> None:
    """Show a running proxy's mode and receipt."""
    from ..proxy.control import calls
    from ..proxy.control.discovery import find_proxy

    receipt = find_proxy(proxy_url, config_path).send(calls.receipt(run_name))
    if as_json:
        output.print_json(receipt.to_json())
        return
    output.print_receipt(receipt)
    if receipt.counts["miss"] or receipt.counts["error"]:
        output.note("`ragsnap misses` explains the misses and errors.")


@click.command()
@options.run_name
@options.proxy_url
@options.config
@options.as_json
def misses(run_name: str, proxy_url: str | None, config_path: Path | None, as_json: bool) -> None:
    """Explain the requests that got no answer.

    Each miss is shown with the nearest recorded request. Exit status 1 if there was a miss.
    """
    from ..proxy.control import calls
    from ..proxy.control.discovery import find_proxy

    problems = find_proxy(proxy_url, config_path).send(calls.problems(run_name))
    missed = [problem for problem in problems if problem.is_miss]
    errors = [problem for problem in problems if not problem.is_miss]
    if as_json:
        output.print_json({"misses": missed, "errors": errors})
    else:
        output.print_problems(problems)
        if not missed:
            click.echo("No misses.")
    raise SystemExit(1 if missed else 0)
