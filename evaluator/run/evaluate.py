"""What `ragsnap eval` is asked to do: its flags, laid over RAGChecker's variables."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ...proxy.config import Config
from ...proxy.runs import Plan, first_plan
from ...proxy.server import Options
from ...proxy.variables import variables
from ...proxy.yamlfile import complaint, load_one
from ...traffic.errors import InputError
from ...traffic.progress import Progress
from ..cases import Case
from ..reports.build import make_report
from ..reports.model import Report
from ..targets.spec import LightRagSpec, TargetSpec
from .attempts import Settings, evaluate
from .proxy import Version, connected

_VARIABLES = {"url": "RAGCHECKER_LIGHTRAG_URL", "query_mode": "RAGCHECKER_QUERY_MODE", "top_k": "RAGCHECKER_TOP_K"}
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


def lightrag_specs(**flags: Any) -> list[LightRagSpec]:
    """One for each query mode."""
    found = variables()
    values = {name: found[variable] for name, variable in _VARIABLES.items() if variable in found}
    values |= {name: value for name, value in flags.items() if value is not None}
    modes = str(values.get("query_mode", "hybrid")).replace(",", " ").split() or [""]
    try:
        return [LightRagSpec.model_validate(values | {"query_mode": mode}) for mode in dict.fromkeys(modes)]
    except ValidationError as error:
        (name, *_), message = complaint(error, LightRagSpec)
        source = _VARIABLES[str(name)] if flags.get(str(name)) is None else f"--{str(name).replace('_', '-')}"
        raise InputError(f"{source}: {message.split(': ', 1)[-1]}") from None


@dataclass(frozen=True, slots=True)
class TargetFlags:
    file: Path | None = None
    command: str | None = None
    function: str | None = None
    watch_proxy: bool = False
    lightrag: dict[str, Any] = field(default_factory=dict)

    def versions(self, label: str | None, notes: dict[str, str]) -> list[Version]:
        given = {"--target": self.file, "--command": self.command, "--function": self.function}
        given[f"--{next((n for n, v in self.lightrag.items() if v is not None), '').replace('_', '-')}"] = "LightRAG"
        if len(named := [flag for flag, value in given.items() if value is not None and flag != "--"]) > 1:
            raise InputError(f"{named[0]} and {named[1]} describe different targets. Give one of them.")
        if self.file is not None:
            targets = [load_one(self.file).validated(TargetSpec)]
        elif self.command is not None or self.function is not None:
            try:
                targets = [TargetSpec.model_validate({"command": self.command, "function": self.function})]
            except ValidationError as error:
                raise InputError(f"--{complaint(error, TargetSpec)[1]}") from None
        else:
            targets = [TargetSpec(lightrag=spec) for spec in lightrag_specs(**self.lightrag)]
        versions = []
        for target in targets:
            mode = target.lightrag.query_mode if target.lightrag and len(targets) > 1 else None
            watched = target.model_copy(update={"watch_proxy": target.watch_proxy or self.watch_proxy})
            folder = self.file.parent if self.file else Path()
            versions.append(Version(" ".join(filter(None, (label, mode))) or None, watched, folder, notes))
        return versions


def own_plan(
    config: Config, snapshot: str | None, mode: str | None, live: tuple[str, ...], *, approximate: bool
) -> Plan | None:
    """Only the flags start a proxy of the evaluation's own; the config's `mode` and `snapshot` are for `serve`."""
    if approximate and mode == "record":
        raise InputError("--approximate is for replay: while recording, every new request gets a real answer.")
    if snapshot is None:
        if mode is not None or live or approximate:
            raise InputError(
                "--mode, --live and --approximate need --snapshot. Without it, `eval` talks to the URL as it is."
            )
        return None
    return first_plan(
        config.model_copy(update={"snapshot": snapshot, "mode": mode or "replay"}), live, approximate=approximate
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
    async with connected(config, versions, plan, proxy_url=proxy_url, options=options or Options()) as (link, placed):
        trials = await evaluate(cases, placed, link, settings, progress)
    return [make_report(trial, cases, settings, expects_traffic=link.expects_traffic) for trial in trials]
