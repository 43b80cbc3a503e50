"""An experiment's file: the cases, the snapshot, the metric and the versions."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from itertools import product, takewhile
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field, JsonValue, ValidationError

from ...proxy.config import CONFIG_FILE, Config, load_config
from ...proxy.yamlfile import complaint, load_one
from ...traffic.errors import InputError
from ...traffic.rules import Model, Several
from ...traffic.upstream import Seconds
from ..metrics import Match, Metric, metric_named
from ..reports.render import pairs
from ..run.proxy import behind_proxy
from ..targets.spec import Argv, TargetSpec, Version
from ..targets.template import as_text, fill_text
from .confounders import DAY

_MOST_VERSIONS = 200


def _metric(name: object) -> Metric:
    try:
        return metric_named(str(name))
    except InputError as error:
        raise ValueError(error) from None


class VersionSpec(TargetSpec):
    name: str
    matrix: dict[str, Annotated[list[JsonValue], Field(min_length=1)]] = Field(default_factory=dict)
    setup: Argv | None = None


class ExperimentFile(Model):
    cases: str
    snapshot: str
    versions: list[VersionSpec]
    metric: Annotated[Metric, BeforeValidator(_metric)] = "recall"
    k: Annotated[int, Field(ge=1)] = 10
    match: Match = "contains"
    repeats: Annotated[int, Field(ge=1, le=1000)] = 1
    timeout: Seconds = 300.0
    concurrency: Annotated[int, Field(ge=1, le=256)] = 4
    max_skew: Seconds = DAY
    setup_changes: Several[str] | None = (
        None  # the upstreams that a set-up alters; by default, every LightRAG
    )


@dataclass(frozen=True, slots=True)
class Design:
    file: ExperimentFile
    folder: Path
    config: Config  # with an upstream for each service that is a target, and for each state that a set-up makes
    versions: list[Version]
    setups: dict[str, tuple[str, ...]]  # by label

    def unprepared(self) -> list[Version]:
        """Those before the first set-up that need the state which it destroys."""
        first = (
            takewhile(lambda version: version.label not in self.setups, self.versions)
            if self.setups
            else ()
        )
        return [version for version in first if version.proxy_path or version.aliases]


def load_design(
    path: Path, config_path: Path | None = None, upstreams: tuple[str, ...] = ()
) -> Design:
    document = load_one(path)
    file = document.validated(ExperimentFile)
    beside = path.parent / CONFIG_FILE
    config = load_config(config_path or (beside if beside.exists() else None), upstreams=upstreams)
    versions: list[Version] = []
    setups = {}
    for number, spec in enumerate(file.versions):
        for values in product(*spec.matrix.values()):
            chosen = dict(zip(spec.matrix, values, strict=True))
            label = " ".join(
                [spec.name, *(f"{name}={as_text(value)}" for name, value in chosen.items())]
            )
            described = spec.model_dump(include=set(TargetSpec.model_fields), exclude_none=True)
            try:
                target = TargetSpec.model_validate(described | {"params": spec.params | chosen})
            except ValidationError as error:
                raise document.error(
                    ("versions", number, "matrix"), complaint(error, TargetSpec)[1]
                ) from None
            if any(version.label == label for version in versions):
                raise document.error(
                    ("versions", number), f"two versions are called '{label}'. Rename one."
                )
            if len(versions) == _MOST_VERSIONS:
                raise document.error(
                    ("versions", number), f"this makes more than {_MOST_VERSIONS} versions."
                )
            versions.append(Version(label, target, path.parent))
            if spec.setup:
                setups[label] = tuple(fill_text(word, target.params) for word in spec.setup)
    if len(versions) < 2:
        raise document.error(
            ("versions",), "an experiment needs two versions or more, or a `matrix`."
        )

    lightrags = [
        name for name, upstream in config.upstreams.items() if upstream.preset == "lightrag"
    ]
    changed = (lightrags if file.setup_changes is None else file.setup_changes) if setups else ()
    placed = []
    made_by: tuple[
        str, ...
    ] = ()  # a version with no set-up runs on the state that the last one left
    for version in versions:
        made_by = setups.get(version.label or "", made_by)
        config, version = _with_own_upstreams(config, version, changed, made_by)
        placed.append(version)
    return Design(file, path.parent, config, placed, setups)


def _with_own_upstreams(
    config: Config, version: Version, changed: Sequence[str], made_by: Sequence[str]
) -> tuple[Config, Version]:
    """What is under test is recorded apart for each version. Otherwise the second would get the first's answers."""
    label = version.label or ""
    word = re.sub(r"[^A-Za-z0-9]+", "-", label)[:24].strip("-")
    # An edited set-up makes another state, which the old answers must not stand for.
    state = " ".join([label, *made_by, *([pairs(version.target.params)] if made_by else [])])
    suffix = word if word == state else f"{word}-{sha256(state.encode()).hexdigest()[:6]}"
    if version.target.is_recorded:
        return behind_proxy(config, version, f"{version.target.kind}-{suffix}")
    aliases = {name: f"{name[:30]}-{suffix}" for name in changed}
    copies = {
        alias: config.upstream(name).model_copy(update={"port": None})
        for name, alias in aliases.items()
    }
    return config.model_copy(update={"upstreams": config.upstreams | copies}), replace(
        version, aliases=aliases
    )
