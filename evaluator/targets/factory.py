"""From the description of a target to one that can be asked."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ...proxy.variables import variables
from ...proxy.yamlfile import complaint, load_one
from ...traffic.errors import InputError
from .base import Surroundings, Target
from .http import HttpTarget
from .lightrag import LightRagTarget
from .process import CommandTarget, FunctionTarget
from .spec import LightRagSpec, TargetSpec, Version

_VARIABLES = {
    "url": "RAGCHECKER_LIGHTRAG_URL",
    "query_mode": "RAGCHECKER_QUERY_MODE",
    "top_k": "RAGCHECKER_TOP_K",
}


def lightrag_specs(**flags: Any) -> list[LightRagSpec]:
    """One for each query mode."""
    found = variables()
    values = {name: found[variable] for name, variable in _VARIABLES.items() if variable in found}
    values |= {name: value for name, value in flags.items() if value is not None}
    modes = str(values.get("query_mode", "hybrid")).replace(",", " ").split() or [""]
    try:
        return [
            LightRagSpec.model_validate(values | {"query_mode": mode})
            for mode in dict.fromkeys(modes)
        ]
    except ValidationError as error:
        (name, *_), message = complaint(error, LightRagSpec)
        source = (
            _VARIABLES[str(name)]
            if flags.get(str(name)) is None
            else f"--{str(name).replace('_', '-')}"
        )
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
        given[
            f"--{next((n for n, v in self.lightrag.items() if v is not None), '').replace('_', '-')}"
        ] = "LightRAG"
        if (
            len(
                named := [
                    flag for flag, value in given.items() if value is not None and flag != "--"
                ]
            )
            > 1
        ):
            raise InputError(
                f"{named[0]} and {named[1]} describe different targets. Give one of them."
            )
        if self.file is not None:
            targets = [load_one(self.file).validated(TargetSpec)]
        elif self.command is not None or self.function is not None:
            try:
                targets = [
                    TargetSpec.model_validate({"command": self.command, "function": self.function})
                ]
            except ValidationError as error:
                raise InputError(f"--{complaint(error, TargetSpec)[1]}") from None
        else:
            targets = [TargetSpec(lightrag=spec) for spec in lightrag_specs(**self.lightrag)]
        versions = []
        for target in targets:
            mode = target.lightrag.query_mode if target.lightrag and len(targets) > 1 else None
            watched = target.model_copy(
                update={"watch_proxy": target.watch_proxy or self.watch_proxy}
            )
            folder = self.file.parent if self.file else Path()
            versions.append(
                Version(" ".join(filter(None, (label, mode))) or None, watched, folder, notes)
            )
        return versions


def open_target(spec: TargetSpec, around: Surroundings) -> Target:
    if (settings := spec.lightrag_settings()) is not None:
        return LightRagTarget(settings, spec.params, around)
    if spec.http is not None:
        return HttpTarget(spec.http, spec.params, around)
    if spec.command is not None:
        return CommandTarget(spec.command, spec.params, around)
    assert spec.function is not None
    return FunctionTarget(spec.function, spec.params, around)
