"""An experiment's file: the cases, the snapshot, the metric and the versions."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from itertools import product, takewhile
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, JsonValue, ValidationError

from ...proxy.config import CONFIG_FILE, Config, load_config
from ...store.snapshot import Snapshot
from ...store.userfiles.yamlfile import complaint, load_one
from ...traffic.credentials.public import public_text, public_value
from ...traffic.errors import InputError
from ...traffic.rules import Model, Several
from ...traffic.upstream import Seconds
from ..cases.load import Case
from ..comparison.confounders import DAY
from ..comparison.pairs import can_have, default_metric
from ..matching.documents import Match
from ..metrics.table import JUDGE_METRICS, METRICS, by_the_judge, metric_named
from ..run.proxy import behind_proxy, check_sites_apply
from ..run.scorers import Scorer, load_scorers
from ..run.scoring import metric_to_grade
from ..targets.lightrag_params import check_params
from ..targets.spec import Argv, TargetSpec, Version
from ..targets.template import as_text, fill_text
from .preflight import check_judged
from .setups import SetupState, named_files, unused_params

_MOST_VERSIONS = 200


def _sites(patterns: tuple[str, ...]) -> tuple[str, ...]:
    try:
        return Config.model_validate({"sites": patterns}).sites
    except ValidationError as error:
        raise ValueError(complaint(error, Config)[1]) from None


class VersionSpec(TargetSpec):
    name: str
    matrix: dict[str, Annotated[list[JsonValue], Field(min_length=1)]] = Field(default_factory=dict)
    setup: Argv | None = None


class ExperimentFile(Model):
    cases: str
    columns: dict[str, Several[str]] = Field(default_factory=dict)
    snapshot: str
    versions: list[VersionSpec]
    metric: str | None = None
    scorers: Several[str] = ()  # each as `module:function`
    judge: bool = False
    sample: str | None = None  # people's grades, which correct the judge's
    k: Annotated[int, Field(ge=1)] = 10
    match: Match = "contains"
    documents: Literal["all", "chunks"] | None = None  # for each LightRAG that does not say
    repeats: Annotated[int, Field(ge=1, le=1000)] = 1
    timeout: Seconds = 300.0
    concurrency: Annotated[int, Field(ge=1, le=256)] = 4
    max_skew: Seconds = DAY
    sites: Annotated[Several[str], AfterValidator(_sites)] = ()  # beside the config's
    # These are the upstreams that a set-up alters. The default is every LightRAG.
    setup_changes: Several[str] | None = None


@dataclass(frozen=True, slots=True)
class ExperimentSpec:
    file: ExperimentFile
    folder: Path
    # It has an upstream for each service that is a target, and for each state that a set-up makes.
    config: Config
    versions: list[Version]
    setups: dict[str, tuple[str, ...]]  # by label
    states: dict[str, SetupState]  # by the name of their upstream
    scorers: Sequence[Scorer] = ()

    def as_recorded(self, snapshot: Snapshot) -> "ExperimentSpec":
        """Point each version at the state of its set-up that this snapshot is to replay."""
        names = {name: state.recorded_as(snapshot) for name, state in self.states.items()}
        copies = {new: self.config.upstreams[old] for old, new in names.items()}
        config = self.config.model_copy(update={"upstreams": self.config.upstreams | copies})
        return replace(self, config=config, versions=[renamed(v, names) for v in self.versions])

    def unprepared(self) -> list[Version]:
        """Return the versions before the first set-up that need the state which it destroys."""
        if not self.setups:
            return []
        first = takewhile(lambda version: version.label not in self.setups, self.versions)
        return [version for version in first if version.proxy_path or version.aliases]


def load_spec(
    path: Path,
    config_path: Path | None = None,
    upstreams: tuple[str, ...] = (),
    sites: tuple[str, ...] = (),
    scorers: tuple[str, ...] = (),
) -> ExperimentSpec:
    document = load_one(path)
    file = document.validated(ExperimentFile)
    try:
        of_file = load_scorers(file.scorers, path.parent)
    except InputError as error:
        raise document.error(("scorers",), f"scorers: {error}") from None
    all_scorers = load_scorers(scorers, beside=of_file)
    try:
        if file.metric is not None:
            named = metric_named(file.metric, [scorer.name for scorer in all_scorers])
            file = file.model_copy(update={"metric": named})
    except InputError as error:
        raise document.error(("metric",), f"metric: {error}") from None
    beside = path.parent / CONFIG_FILE
    if config_path is None and beside.exists():
        config_path = beside
    config = load_config(config_path, upstreams=upstreams, sites=file.sites + sites)
    versions: list[Version] = []
    setups = {}
    if file.documents and not any(spec.lightrag for spec in file.versions):
        raise document.error(
            ("documents",), "`documents` chooses among LightRAG's files, and no version is one."
        )
    for number, spec in enumerate(file.versions):
        for key in ("params", "matrix") if spec.lightrag else ():
            try:
                check_params(unused_params(getattr(spec, key), spec.setup or (), path.parent))
            except InputError as error:
                raise document.error(("versions", number, key), str(error)) from None
        for values in product(*spec.matrix.values()):
            chosen = dict(zip(spec.matrix, values, strict=True))
            label = _label(spec, chosen)
            described = spec.model_dump(include=set(TargetSpec.model_fields), exclude_none=True)
            if spec.lightrag:  # Its defaults stay unset, for `counting`.
                described["lightrag"] = spec.lightrag
            try:
                target = TargetSpec.model_validate(described | {"params": spec.params | chosen})
            except ValidationError as error:
                _, message = complaint(error, TargetSpec)
                raise document.error(("versions", number, "matrix"), message) from None
            if any(version.label == label for version in versions):
                raise document.error(
                    ("versions", number), f"two versions are called '{label}'. Rename one."
                )
            if len(versions) == _MOST_VERSIONS:
                raise document.error(
                    ("versions", number), f"this makes more than {_MOST_VERSIONS} versions."
                )
            if file.documents:
                target = target.counting(file.documents)
            versions.append(Version(label, target, path.parent))
            if spec.setup:
                setups[label] = tuple(fill_text(word, target.params) for word in spec.setup)
    if len(versions) < 2:
        raise document.error(
            ("versions",), "an experiment needs two versions or more, or a `matrix`."
        )

    if sites or file.sites:
        check_sites_apply(versions)

    changed = _changed_by_setups(file, config) if setups else []
    placed = []
    made_by: tuple[str, ...] = ()
    setup = None
    files: list[Path] = []
    states: dict[str, SetupState] = {}
    for version in versions:
        # A version with no set-up runs on the state that the last one left.
        if version.label in setups:
            made_by = setups[version.label]
            files = named_files(made_by, path.parent)
            setup = sha256(repr([version.label, made_by]).encode()).hexdigest()[:12]
        config, version = _with_own_upstreams(config, version, changed, made_by)
        own = [SetupState.of(name, files) for name in version.own_upstreams if made_by]
        states |= {state.name: state for state in own}
        names = {state.stem: state.name for state in own}
        by_state = {names.get(name, name): each for name, each in config.upstreams.items()}
        config = config.model_copy(update={"upstreams": by_state})
        placed.append(replace(renamed(version, names), setup=setup))
    return ExperimentSpec(file, path.parent, config, placed, setups, states, all_scorers)


def renamed(version: Version, names: dict[str, str]) -> Version:
    """Give some of a version's own upstreams other names."""
    path = version.proxy_path and re.sub(
        r"(?<=^/)[\w-]+", lambda found: names.get(found[0], found[0]), version.proxy_path
    )
    aliases = {name: names.get(alias, alias) for name, alias in version.aliases.items()}
    return replace(version, proxy_path=path, aliases=aliases)


def metric_for(
    cases: Sequence[Case],
    wanted: str | None,
    scorers: Sequence[Scorer] = (),
    *,
    judged: bool = False,
) -> str:
    """Choose the metric. One that no case can have is refused before any quota is spent."""
    check_judged(wanted, judged=judged)
    of_judge = JUDGE_METRICS if judged else ()
    if not any(case.is_labelled for case in cases):
        if wanted and METRICS[wanted].needs is None:
            return wanted
        return by_the_judge(metric_to_grade(cases, scorers), of_judge)
    metric = wanted or by_the_judge(default_metric(cases), of_judge)
    if not any(can_have(case, metric) for case in cases):
        raise InputError(
            f"No case expects what {metric} scores. In the experiment's file, "
            f"leave `metric` out or set it to {default_metric(cases)}."
        )
    return metric


def _label(spec: VersionSpec, chosen: dict[str, JsonValue]) -> str:
    """Name a version by its values in the matrix, and a key by its place there, as `api_key#2`."""
    words = [spec.name]
    for name, value in chosen.items():
        if public_value({name: value}) == {name: value}:
            words.append(f"{name}={as_text(value)}")
        else:
            words.append(f"{name}#{spec.matrix[name].index(value) + 1}")
    return public_text(" ".join(words))


def _changed_by_setups(file: ExperimentFile, config: Config) -> Sequence[str]:
    if file.setup_changes is not None:
        return file.setup_changes
    return [name for name, upstream in config.upstreams.items() if upstream.preset == "lightrag"]


def label_word(label: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "-", label)[:24].strip("-")


def own_suffix(label: str, state: str) -> str:
    """Return how the names of a version's own upstreams end."""
    word = label_word(label)
    return word if word == state else f"{word}-{sha256(state.encode()).hexdigest()[:6]}"


def _with_own_upstreams(
    config: Config, version: Version, changed: Sequence[str], made_by: Sequence[str]
) -> tuple[Config, Version]:
    """Record what is under test apart for each version, so that none gets another's answers."""
    label = version.label or ""
    # An edited set-up makes another state, which the old answers must not stand for.
    state = label
    if made_by:
        params = (f"{name}={as_text(value)}" for name, value in version.target.params.items())
        state = " ".join([label, *made_by, ", ".join(params)])
    suffix = own_suffix(label, state)
    if version.target.is_recorded:
        return behind_proxy(config, version, f"{version.target.kind}-{suffix}")
    aliases = {name: f"{name[:30]}-{suffix}" for name in changed}
    copies = {
        alias: config.upstream(name).model_copy(update={"port": None})
        for name, alias in aliases.items()
    }
    config = config.model_copy(update={"upstreams": config.upstreams | copies})
    return config, replace(version, aliases=aliases)
