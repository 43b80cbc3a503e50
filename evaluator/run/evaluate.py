"""What `ragsnap eval` is asked to do: its flags, laid over RAGChecker's variables."""

from collections.abc import Sequence
from pathlib import Path

from ...proxy.config import Config
from ...proxy.runs import Plan, first_plan
from ...proxy.server import Options
from ...proxy.variables import variables
from ...traffic.errors import InputError
from ...traffic.progress import Progress
from ..cases import Case
from ..reports.build import make_report
from ..reports.model import Report
from ..targets.spec import Version
from .attempts import Settings, evaluate
from .proxy import connected

API_KEY_VARIABLE = "RAGCHECKER_LIGHTRAG_API_KEY"


def cases_path(given: Path | None) -> Path:
    return given or Path(variables().get("RAGCHECKER_TESTCASES_PATH", "testcases/testcases.yaml"))


def output_path(given: Path | None) -> Path:
    return given or Path(variables().get("RAGCHECKER_OUTPUT_PATH", "reports"))


def secrets(api_key: str | None = None) -> dict[str, str]:
    return variables() | ({API_KEY_VARIABLE: api_key} if api_key else {})


def pairs(given: Sequence[str], flag: str) -> dict[str, str]:
    if wrong := [pair for pair in given if not pair.partition("=")[0] or "=" not in pair]:
        raise InputError(f"{flag} takes NAME=VALUE, and got '{wrong[0]}'.")
    return dict(pair.split("=", 1) for pair in given)


def own_plan(
    config: Config,
    snapshot: str | None,
    mode: str | None,
    live: tuple[str, ...],
    *,
    approximate: bool,
) -> Plan | None:
    """Only the flags start a proxy of the evaluation's own; the config's `mode` and `snapshot` are for `serve`."""
    if approximate and mode == "record":
        raise InputError(
            "--approximate is for replay: while recording, every new request gets a real answer."
        )
    if snapshot is None:
        if mode is not None or live or approximate:
            raise InputError(
                "--mode, --live and --approximate need --snapshot. Without it, `eval` talks to the URL as it is."
            )
        return None
    return first_plan(
        config.model_copy(update={"snapshot": snapshot, "mode": mode or "replay"}),
        live,
        approximate=approximate,
    )


async def run_evaluation(
    cases: Sequence[Case],
    versions: Sequence[Version],
    settings: Settings,
    config: Config,
    plan: Plan | None,
    progress: Progress,
    *,
    proxy_url: str | None = None,
    options: Options | None = None,
) -> list[Report]:
    async with connected(
        config, versions, plan, proxy_url=proxy_url, options=options or Options()
    ) as (link, placed):
        trials = await evaluate(cases, placed, link, settings, progress)
    return [
        make_report(trial, cases, settings, expects_traffic=link.expects_traffic)
        for trial in trials
    ]
