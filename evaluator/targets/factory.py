"""From the description of a target to one that can be asked."""

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from pydantic import ValidationError

from ...store.userfiles.environment import variables
from ...store.userfiles.yamlfile import complaint, load_one, problem_of
from ...traffic.errors import InputError
from .base import Surroundings, Target
from .callables import CallableTarget
from .http import HttpTarget
from .lightrag import LightRagTarget
from .process import CommandTarget, FunctionTarget
from .spec import LightRagSpec, TargetSpec, Version


def setting_variables() -> dict[str, str]:
    """Name the variable of each of LightRAG's settings.

    The query mode has two. The environment wins over `.env`, and within either the plural wins.
    """
    names = ("RAGCHECKER_QUERY_MODES", "RAGCHECKER_QUERY_MODE")
    present = [name for place in (os.environ, variables()) for name in names if place.get(name)]
    return {
        "url": "RAGCHECKER_LIGHTRAG_URL",
        "query_mode": present[0] if present else names[0],
        "top_k": "RAGCHECKER_TOP_K",
    }


@dataclass(frozen=True, slots=True, kw_only=True)
class LightRagFlags:
    """LightRAG's settings as the command line gave them, unchecked. None means not given."""

    url: str | None = None
    top_k: int | str | None = None
    chunk_top_k: int | str | None = None
    documents: str | None = None
    endpoint: str | None = None
    query_mode: str | None = None  # one, or several with commas between them

    def given(self) -> dict[str, str | int]:
        return {name: value for name, value in asdict(self).items() if value is not None}


def _flag(setting: str) -> str:
    return "--" + setting.replace("_", "-")


def lightrag_specs(flags: LightRagFlags) -> list[LightRagSpec]:
    """Lay the flags over RAGChecker's variables, and return one spec for each query mode."""
    found = variables()
    given = flags.given()
    names = setting_variables()
    inherited = {name: found[key] for name, key in names.items() if key in found}
    values = {**inherited, **given}
    modes = str(values.get("query_mode", "hybrid")).lower().replace(",", " ").split() or [""]
    try:
        specs = [
            LightRagSpec.model_validate(values | {"query_mode": mode})
            for mode in dict.fromkeys(modes)
        ]
    except ValidationError as error:
        fault = error.errors()[0]
        setting = str(fault["loc"][0])
        source = _flag(setting) if setting in given else names[setting]
        raise InputError(f"{source}: {problem_of(fault)}") from None
    if flags.documents == "all" and specs[0].endpoint == "query":
        raise InputError(
            "--documents all needs /query/data: /query names only the files of its chunks."
        )
    return specs


@dataclass(frozen=True, slots=True)
class TargetFlags:
    """The flags that describe a target. With none of them, it is LightRAG."""

    file: Path | None = None
    command: str | None = None
    function: str | None = None
    watch_proxy: bool = False
    lightrag: LightRagFlags = field(default_factory=LightRagFlags)
    spec: TargetSpec | None = None  # from Python, in place of the flags

    @property
    def names_none(self) -> bool:
        return self == TargetFlags()

    def versions(self, label: str | None, notes: Mapping[str, str]) -> list[Version]:
        """Return one version, or with several query modes one for each, labelled with its mode."""
        targets = self._targets()
        folder = self.file.parent if self.file else Path()
        versions = []
        for target in targets:
            name = label or None
            if target.lightrag and len(targets) > 1:
                mode = target.lightrag.query_mode
                name = f"{label} {mode}" if label else mode
            if self.watch_proxy:
                target = target.model_copy(update={"watch_proxy": True})
            versions.append(Version(name, target, folder, notes))
        return versions

    def _targets(self) -> list[TargetSpec]:
        if self.spec is not None:
            return [self.spec]
        self._check_one_kind()
        if self.file is not None:
            return [load_one(self.file).validated(TargetSpec)]
        if self.command is None and self.function is None:
            return [TargetSpec(lightrag=spec) for spec in lightrag_specs(self.lightrag)]
        try:
            return [TargetSpec.model_validate({"command": self.command, "function": self.function})]
        except ValidationError as error:
            _, message = complaint(error, TargetSpec)
            raise InputError(f"--{message}") from None

    def _check_one_kind(self) -> None:
        local = {"--target": self.file, "--command": self.command, "--function": self.function}
        named = [flag for flag, value in local.items() if value is not None]
        if settings := list(self.lightrag.given()):
            named.append(_flag(settings[0]))
        if len(named) > 1:
            raise InputError(
                f"{named[0]} and {named[1]} describe different targets. Give one of them."
            )


def open_target(spec: TargetSpec, around: Surroundings) -> Target:
    if spec.index and "X-Ragsnap-Run" in around.headers:
        around = replace(around, headers={**around.headers, "X-Ragsnap-Index": spec.index})
    if (settings := spec.lightrag_settings()) is not None:
        return LightRagTarget(settings, spec.params, around)
    if spec.http is not None:
        return HttpTarget(spec.http, spec.params, around)
    if spec.command is not None:
        return CommandTarget(spec.command, spec.params, around)
    if spec.in_process is not None:
        return CallableTarget(*spec.in_process, spec.params, around)
    assert spec.function is not None
    return FunctionTarget(spec.function, spec.params, around)
